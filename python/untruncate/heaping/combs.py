"""Finds the evenly spaced cells whose counts stand above their neighbours'."""

import math
from typing import NamedTuple

import numpy as np

from untruncate._arrays import Floats, Ints
from untruncate.heaping.levels import with_drift
from untruncate.heaping.tally import Contrast, Tally

#: How many cells apart heaps may lie.
_PERIODS = (*range(2, 13), 15, 20, 24, 25, 30, 40, 50, 60, 100, 200, 250, 500, 1000)
#: Heaps exceed their neighbours by this factor, and those among other heaps by the second.
_SURPLUS, _FURTHER_SURPLUS = 1.1, 1.02
#: The z scores that prove heaps: which nest with proven ones, as tens do among fives; which lie on
#: round values; and any others.
_NESTED, _ROUND, _ANYWHERE = 3.3, 4.0, 7.0
#: And where the cells are themselves heaps, for every other one.
_HINTED = 2.0
#: Without the largest heap the rest keep this z score, and it is at most so many times as high.
_WITHOUT_ONE, _LIKE_THE_REST = 3.0, 3.0
#: Of the counts' roughness beyond chance, the share that heaps may leave unexplained.
_UNEXPLAINED = 0.15
#: The lower neighbour of a heap holds at least this share of the higher one.
_CLIFF = 0.5
_MOST_COMBS = 8


class Comb(NamedTuple):
    """The cells that leave `phase` when divided by `period`, and the share of them to keep."""

    period: int
    phase: int
    share: float


def shares_under(combs: tuple[Comb, ...], cells: Ints) -> Floats:
    shares = np.ones(len(cells))
    for period, phase, share in combs:
        shares[cells % period == phase] *= share
    return np.minimum(shares, 1)


def widest_period(combs: tuple[Comb, ...]) -> int:
    """A comb that hardly changes its cells only mends the others."""
    periods = [own.period for own in combs if own is combs[0] or not 0.8 < own.share < 1.25]
    # Heaps on twos and on fives may hide those on tens.
    return common if (common := math.lcm(*periods)) == 2 * max(periods) else max(periods)


def find_combs(tally: Tally, zero: int | None) -> tuple[Comb, ...]:
    """`zero` is the cell of the value 0, if that lies on the grid."""
    before = tally.contrast(shares := np.ones(len(tally.cells))).scores
    if not _has_rhythm(before):
        return ()
    combs: tuple[Comb, ...] = ()
    while len(combs) < _MOST_COMBS and (comb := _next_comb(tally, shares, combs, zero)):
        combs = _refitted(tally, (*combs, comb))
        shares = with_drift(tally, shares_under(combs, tally.cells), widest_period(combs))
    after, count = tally.contrast(shares).scores, len(before)
    # Next to a cut the counts are rough for another reason.
    allowed = max(_UNEXPLAINED * (before @ before - count), 5 * np.sqrt(count))
    return combs if np.sort(after**2)[:-3].sum() - count < allowed else ()


def every_other_heap(tally: Tally, zero: int | None) -> tuple[Comb, ...]:
    """Among heaps, as on fives, it takes little to show that those on tens stand higher."""
    if zero is None:
        return ()
    inner, contrast = _inner(tally, 2), tally.contrast(np.ones(len(tally.cells)))
    even = (tally.cells[inner] - zero) % 2 == 0
    seen, usual, scatter = (own[inner[even]].sum() for own in contrast)
    if seen - usual < _HINTED * np.sqrt(4 / 3 * scatter + 1) or seen < _FURTHER_SURPLUS * usual:
        return ()
    return (Comb(2, zero % 2, float(usual / seen)),)


def _refitted(tally: Tally, combs: tuple[Comb, ...]) -> tuple[Comb, ...]:
    """Each comb takes its share from those of its cells that no sparser one holds."""
    cells, inner = tally.cells, _inner(tally, widest_period(combs))
    members = np.array([cells[inner] % own.period == own.phase for own in combs])
    periods = np.array([own.period for own in combs])
    for i in np.tile(np.argsort(periods), 2).tolist():
        at = inner[members[i] & ~members[periods > periods[i]].any(axis=0)]
        seen, usual, _ = (own[at].sum() for own in tally.contrast(shares_under(combs, cells)))
        if seen and usual:
            refit = combs[i]._replace(share=float(combs[i].share * usual / seen))
            combs = (*combs[:i], refit, *combs[i + 1 :])
    return combs


def _inner(tally: Tally, period: int) -> Ints:
    """A cut may have taken part of the heap next to it, and the last cell may be a pile."""
    margin = max(2, (period + 1) // 2)
    return np.arange(margin, len(tally.cells) - margin)


def _has_rhythm(scores: Floats) -> bool:
    """A quick look that most columns fail."""
    power = np.abs(np.fft.rfft(scores, 4 * len(scores))) ** 2 / len(scores)
    return bool(power.max() > 5 + np.log(len(scores)))


def _next_comb(
    tally: Tally, shares: Floats, combs: tuple[Comb, ...], zero: int | None
) -> Comb | None:
    """The one that departs most from its neighbours, once `combs` have left `shares`."""
    cells, best, highest = tally.cells, None, (False, 0.0)
    contrast = tally.contrast(shares)
    # At the top of a smooth hill a cell stands a little above its neighbours too.
    slight = min(_FURTHER_SURPLUS + 0.5 / tally.variance, _SURPLUS)
    for period in (own for own in _PERIODS if own * (1 if combs else 2) < len(cells) - 2):
        # The ramp that a cut leaves among the proven heaps would pass for a heap of another comb.
        crosses = combs and period % combs[0].period
        inner = _inner(tally, max(period, widest_period(combs) + 3) if crosses else period)
        phases = cells[inner] % period
        seen, usual, scatter = (np.bincount(phases, own[inner], period) for own in contrast)
        # With every other cell, each neighbour is counted from both sides.
        scores = (seen - usual) / np.sqrt(scatter * (4 / 3 if period == 2 else 1) + 1)
        thinned = np.bincount(phases, shares[inner] == 1, period) == 0
        # A heap stands above its neighbours; a cell that was thinned too much lies below.
        is_off = np.maximum(seen, usual) > _FURTHER_SURPLUS * np.minimum(seen, usual)
        needed = _needed(period, combs, zero)
        nested = (needed == _NESTED) | (period == 2 and bool(combs))
        stands_out = seen > np.where(nested, slight, _SURPLUS) * usual
        scores = np.where(thinned, np.abs(scores) * is_off, scores * stands_out) - needed
        # While the counts are still rough, any period explains some of that. Nested ones go first.
        nested &= scores > 0
        phase = int((np.where(nested, scores, 0) if nested.any() else scores).argmax())
        if (rank := (nested[phase], scores[phase])) > highest and seen[phase] > 0:
            at = _off_cliffs(tally.counts, inner[phases == phase])
            if combs or (len(at) > 1 and _are_alike(contrast, at) and _are_peaks(tally.counts, at)):
                best = Comb(period, phase, float(usual[phase] / seen[phase]))
                highest = rank
    return best


def _needed(period: int, combs: tuple[Comb, ...], zero: int | None) -> Floats:
    """The z score for each phase."""
    needed = np.full(period, _ANYWHERE)
    if zero is not None:
        needed[zero % period] = _ROUND
    for comb in combs:
        if max(period, comb.period) % (shorter := min(period, comb.period)) == 0:
            needed[comb.phase % shorter :: shorter] = _NESTED
        if period == comb.period and period % 2 == 0:  # As fives lie between tens.
            needed[(comb.phase + period // 2) % period] = _NESTED
    needed[[comb.phase for comb in combs if comb.period == period]] = np.inf
    return needed


def _off_cliffs(counts: Floats, at: Ints) -> Ints:
    """A cell at the edge of a gap stands above the mean of its neighbours too."""
    low, high = np.sort([counts[at - 1], counts[at + 1]], axis=0)
    return at[low > _CLIFF * high - 2 * np.sqrt(high + 1)]


def _are_alike(contrast: Contrast, at: Ints) -> bool:
    """One value that is truly common, such as 12 years of school, is no sign of rounding."""
    top = at[(contrast.own - contrast.beside)[at].argmax()]
    seen, usual, scatter = (own[at[at != top]].sum() for own in contrast)
    shared = seen - usual > _WITHOUT_ONE * np.sqrt(scatter + 1)
    # Few rows beside the largest heap say little about its height.
    most_beside = contrast.beside[top] + 2 * np.sqrt(contrast.beside[top] + 1)
    return bool(shared and contrast.own[top] * usual < _LIKE_THE_REST * seen * most_beside)


def _are_peaks(counts: Floats, at: Ints) -> bool:
    """A rule with a gap leaves peaks too, but the trend on one side leads up to each."""
    at = at[(at > 1) & (at < len(counts) - 2)]
    far_below, below, own, above, far_above = (counts[at + by] for by in range(-2, 3))
    beside = (below + above) / 2
    # The higher of two noisy trends exceeds the true one by this much.
    trend = np.maximum(2 * below - far_below, 2 * above - far_above) - 1.3 * np.sqrt(beside)
    return bool((own - trend).sum() > (own - beside).sum() / 2)
