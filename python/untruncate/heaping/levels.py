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
    is_heap, level = shares < 1, tally.counts * shares
    own, beside, variance = tally.contrast(shares)
    smooth = level / tally.admitted
    # The outermost cells may be piles, or partly cut.
    beside[[1, -2]] = tally.admitted[[1, -2]] * (_led_up_to(smooth[1:]), _led_up_to(smooth[-2::-1]))
    # A cut before the rounding takes part of the heap next to it.
    ends = np.r_[:margin, -margin:0]
    scores = (own - beside)[ends] / np.sqrt(variance[ends] + 1)
    off = ends[is_heap[ends] & (own[ends] > 0) & ((scores < -1.5) | (scores > 3))]
    shares[off] = np.minimum(shares[off] * beside[off] / own[off], 1)
    for inward in (slice(None), slice(None, None, -1)):
        end, expected = level[inward][0], _led_up_to(smooth[inward]) * tally.admitted[inward][0]
        if is_heap[inward][0] and end > 1.1 * expected + 2.5 * np.sqrt(expected + 1):
            shares[inward][0] *= expected / end  # It may be a ten among fives.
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


def _led_up_to(level: Floats) -> float:
    """What the next cells suggest for the first."""
    near, far = level[1:3].mean() + 0.5, level[3:6].mean() + 0.5
    return float(near * (near / far) ** 0.6)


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
