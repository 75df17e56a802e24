"""Where single heaps stand higher or lower than their comb says."""

import numpy as np
from numpy.polynomial import Polynomial

from untruncate._arrays import Bools, Floats
from untruncate.heaping.tally import Tally

#: The chi-square from which heaps are taken to grow or fade along the column, and the share of
#: their differences that this must explain.
_DRIFTS, _SMOOTH = 8, 0.7
#: A cut end has cells at least this full, as a share of the fullest.
_ABRUPT = 0.15
#: A cell is empty but for strays below this share of those further in, and cut below the second.
_EMPTY, _PARTIAL = 0.05, 0.85


def mended(tally: Tally, shares: Floats, period: int) -> Floats:
    """The share to keep of each cell, if the widest heaps lie `period` cells apart."""
    margin = 1 + period // 2
    shares = with_drift(tally, shares, period)
    own, beside, _ = contrast = tally.contrast(shares)
    ends = np.r_[:margin, -margin:0]
    # A cut before the rounding takes part of the heap next to it.
    short = ends[(shares[ends] < 1) & (contrast.scores[ends] < -1.5) & (own[ends] > 0)]
    is_heap, level = shares < 1, tally.counts * shares
    for end, inner in ((1, 2), (-2, -3)):  # The last cell may be a pile.
        beside[end] = min(beside[end], level[inner])
    short = short[beside[short] > own[short]]
    shares[short] = np.minimum(shares[short] * beside[short] / own[short], 1)
    for inward in (slice(None), slice(None, None, -1)):
        if is_heap[inward][0]:
            shares[inward][0] /= _excess((level / tally.admitted)[inward])
        shares[inward][: _stranded(level[inward], is_heap[inward], margin)] = 0
    return shares


def with_drift(tally: Tally, shares: Floats, period: int) -> Floats:
    """People round large values more often, so heaps may grow along the column."""
    margin = 1 + period // 2
    own, beside, _ = tally.contrast(shares)
    at = margin + np.flatnonzero(((shares < 1) & (beside >= 5) & (own > 0))[margin:-margin])
    if len(at) < 3:
        return shares
    logs, weights = np.log(beside[at] / own[at]), np.sqrt(beside[at] / (0.5 + shares[at]))
    factors, explained = np.ones(len(shares)), _SMOOTH * np.sum((logs * weights) ** 2) - 2 * len(at)
    for degree in range(1, 2 + (len(at) > 4)):
        curve = Polynomial.fit(at, logs, degree, w=weights)
        if (gain := np.sum((curve(at) * weights) ** 2) - _DRIFTS * degree) > max(explained, 0):
            reached = np.clip(np.arange(len(shares)), at[0] - 2 * margin, at[-1] + 2 * margin)
            factors, explained = np.exp(curve(reached)), gain
    return np.where(shares < 1, np.minimum(shares * factors, 1), 1)


def _excess(level: Floats) -> float:
    """The factor by which the first cell is clearly too full, as a ten may be among fives."""
    near, far = level[1:4].mean(), level[4:7].mean()
    expected = max(near * (near / max(far, 1)) ** (2 / 3), level[1], 1)
    return float(level[0] / expected) if level[0] > 1.1 * expected + 2.5 * expected**0.5 else 1.0


def _stranded(level: Floats, is_heap: Bools, margin: int) -> int:
    """How many cells at the start lie beyond a cut, and hold only rows that were rounded there."""
    if (full := level[: margin + 2].max()) < _ABRUPT * level.max():
        return 0
    first = int(np.argmax(~is_heap & (level > _EMPTY * full)))
    if first > margin or first + 2 >= len(level) or not is_heap[:first].any():
        return 0
    edge, inner, further = level[first : first + 3]
    expected = inner * min(inner / max(further, 1), 1)
    is_partial = edge < _PARTIAL * expected - 3 * np.sqrt(expected)
    return first if is_partial or not is_heap[first - 1] else first - 1
