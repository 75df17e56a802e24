"""Where single heaps stand higher or lower than their comb says."""

import numpy as np
lazy from numpy.polynomial import Polynomial

from untruncate._arrays import Bools, Floats, Ints
from untruncate.heaping.tally import Tally

#: The chi-square from which heaps are taken to grow or fade along the column, and the share of
#: their differences that this must explain.
_DRIFTS, _SMOOTH = 8, 0.7
#: The z score from which a heap is levelled by its own neighbours.
_OFF = 3.0
#: A cut end has cells at least this full, as a share of the fullest.
_ABRUPT = 0.15
#: A tail is steep where two cells hold under this share of the next two.
_STEEP = 0.5
#: Below these shares of the cells further in, one is empty but for strays, and partly cut.
_EMPTY, _PARTIAL = 0.02, 0.92
_BEND_CELLS = 12
_BOTH_WAYS = (slice(None), slice(None, None, -1))
#: The share by which the trend of the next cells may miss the first.
_SLACK = 0.05


def mended(tally: Tally, shares: Floats, period: int, *, known: bool) -> Floats:
    """The share to keep of each cell, if the widest heaps lie `period` cells apart.

    A `known` rule applies to the recorded values; any other may have come before the rounding.
    """
    margin = 1 + period // 2
    shares = with_drift(tally, shares, period)
    is_heap, level = shares < 1, tally.counts * shares
    own, beside, variance = tally.contrast(shares)
    smooth = level / tally.admitted
    # The outermost cells may be piles, or partly cut.
    for inward in _BOTH_WAYS:
        plain = _plain_cells(smooth[inward], is_heap[inward], margin)
        for cell in {1, *(plain[:1] + 1).tolist()} if len(plain) > 1 else {1}:
            if cell <= min(margin + 1, len(level) - 6):
                beside[inward][cell] = tally.admitted[inward][cell] * _led_up_to(
                    smooth[inward][cell:]
                )
    scores = (own - beside) / np.sqrt(variance + 1)
    off = np.abs(scores) > _OFF
    # A cut before the rounding takes part of the heap next to it.
    ends = np.r_[:margin, -margin:0]
    off[ends] |= (scores[ends] < -_OFF / 2) & (not known)
    # Of two heaps side by side, the one that is wrong makes the other look wrong too.
    off &= (
        is_heap
        & (own > 0)
        & (np.abs(scores) >= np.abs(scores * is_heap)[_beside(len(off))].max(axis=0))
    )
    shares[off] = np.minimum(shares[off] * beside[off] / own[off], 1)
    for inward in _BOTH_WAYS:
        end, expected = level[inward][0], _led_up_to(smooth[inward]) * tally.admitted[inward][0]
        if is_heap[inward][0] and smooth[inward][1:3].sum() < _STEEP * smooth[inward][3:5].sum():
            shares[inward][0] = _share_in_tail(level[inward], shares[inward][0], period)
        elif is_heap[inward][0] and _is_off_trend(end, expected, known=known):
            shares[inward][0] = min(shares[inward][0] * expected / end, 1)
        if not known:
            shares[inward][: _ramp(smooth[inward], is_heap[inward], margin)] = 0
    return shares


def _is_off_trend(end: float, expected: float, *, known: bool) -> bool:
    """A heap may be a ten among fives, or the one on top of the hill, which stands out least."""
    slack, noise = _SLACK * expected, np.sqrt(expected + 1)
    too_low = known and 0 < end < expected - slack - 4 * noise  # Otherwise it may have been cut.
    return bool(too_low or end > expected + slack + 2.5 * noise)


def _beside(count: int) -> Ints:
    return np.clip(np.arange(count) + np.array([[-1], [1]]), 0, count - 1)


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
    return float(near * (near / far) ** 0.6 * np.exp(3 * _bend(level[1:-1])))


def _bend(level: Floats) -> float:
    """The second derivative of the logs near the start, which a cut Gaussian's spread bounds."""
    counts = level[:_BEND_CELLS] + 0.5
    if len(counts) < 4:
        return 0.0
    bend = 2 * np.polyfit(np.arange(len(counts)), np.log(counts), 2, w=np.sqrt(counts))[0]
    return float(np.clip(bend, -1 / np.cov(np.arange(len(level)), aweights=level + 0.5), 0))


def _share_in_tail(level: Floats, share: float, period: int) -> float:
    """Of a heap that ends a steep tail: most of it was rounded there from further in."""
    if not level[0] > 0:
        return share
    coarse, rows = (1 / share - 1) / period, level[0] / share
    reach = np.clip(period / 2 + 0.5 - np.arange(1, len(level)), 0, 1)
    return float(np.clip((1 - coarse * (reach @ level[1:]) / rows) / (1 + coarse), 0, share))


def _ramp(level: Floats, is_heap: Bools, margin: int) -> int:
    """How many of the first cells a cut before the rounding has reached, if some are heaps."""
    plain = _plain_cells(level, is_heap, margin)
    if len(plain) < 2 or plain[0] > 2 * margin + 2 or plain[1] + 6 > len(level):
        return 0
    if level[plain[1]] < _ABRUPT * level.max():
        return 0
    # Such a cut passes through one cell of the finest rows, and leaves those further in whole.
    outer, inner = (_led_up_to(level[own:]) for own in plain[:2])
    if (cut := _is_partial(level[plain[0]], outer)) and _is_partial(level[plain[1]], 0.8 * inner):
        return 0
    first = int(plain[int(cut)])
    reached = any(_is_partial(own, level[first]) for own in level[:first])
    return first if reached and is_heap[:first].any() else 0


def _plain_cells(level: Floats, is_heap: Bools, margin: int) -> Ints:
    return np.flatnonzero(~is_heap & (level > _EMPTY * level[: 2 * margin + 2].max()))


def _is_partial(count: float, expected: float) -> bool:
    return bool(count < _PARTIAL * expected - 2 * np.sqrt(expected))
