"""Rows that pile up at a column's lowest or highest value, as under censoring."""

from dataclasses import dataclass

import numpy as np

from untruncate._arrays import Bools, Floats
from untruncate.sample import Sample
from untruncate.screening import Profile
from untruncate.sets import Box

#: With fewer rows, a pile that the profile misses moves no estimate by much.
_FEWEST_ROWS = 1000
#: The largest share of the rows that such a pile holds, its own cell included.
_SLIGHT = 0.1
_WIDE = 25
#: A pile is suspected on so many rows and confirmed on so many, by these z scores.
_FIRST_ROWS, _HINT, _MOST_ROWS, _CLEAR = 8192, 1.0, 300_000, 3.5
#: How many values further in may be as heaped as the last: on an even grid, and off one.
_NEXT_CELLS, _NEXT_VALUES = 7, 50
#: Factors by which a count may exceed the highest of those, or their trend, and be no pile.
_HEAPED, _OFF_TREND, _OFF_PARABOLA = 1.5, 1.2, 1.1
#: Cells that show a parabola and test it, and the top of the longest usual rating scale.
_FEWEST_CELLS, _TOP_RATING = 4, 10
#: Rows in a cell: more than a fading tail ends with.
_ABRUPT = 5
#: So many rows may lie beyond a pile, for each one in it.
_STRAYS = 0.05
_LINE, _RATIOS = np.array([1.0, -2, 1]), np.array([1.0, -1, 1, -1])


@dataclass(frozen=True)
class PileUp:
    """Rows that were censored: set to a limit rather than dropped."""

    column: str
    #: None if each row is at a limit of its own.
    value: float | None
    rows: int

    def __str__(self) -> str:
        value = "their own limit" if self.value is None else f"{self.value:g}"
        return (
            f"{self.rows} rows pile up at {self.column} = {value}. That is censoring, not "
            "truncation: values beyond the limit were replaced by it. The fit leaves these rows "
            "out and treats the rest as truncated there; a Tobit model would use their count too."
        )


def pile_ups(
    sample: Sample, profile: Profile, *, of_counts: bool = False, by_row: Floats | None = None
) -> tuple[Box | None, list[PileUp]]:
    """The box that leaves censored rows out, and what it leaves out.

    `by_row` holds the limits of each row, with the columns on its last axis.
    """
    seen = sample.unweighted()
    if of_counts:
        limits = _top_coded_counts(seen)
    else:
        limits = np.array([profile.low_pile, profile.high_pile])
        limits = np.where(np.isnan(limits), _slight_piles(seen, profile), limits)
    steps = np.ones(sample.dim) if of_counts else sample.grid.step
    if by_row is not None:
        for side, j in np.argwhere(~np.isnan(limits) & (steps > 0)):
            # Limits among the next cells put steps in their counts, which then show no trend.
            cells = (1 - 2 * side) * (by_row[..., j] - limits[side, j]) / steps[j]
            if ((cells > 0) & (cells < _FEWEST_CELLS - 0.75)).any():
                limits[side, j] = np.nan
    if np.isnan(limits).all():
        return None, []
    piles = []
    for side, j in np.argwhere(~np.isnan(limits)):
        at_limit = sample.only(sample.values[:, j] == limits[side, j]).moments.weight
        piles.append(PileUp(sample.names[j], float(limits[side, j]), round(at_limit)))
    gap = np.maximum(
        steps / 2,
        1e-9 * profile.spread + 1e-14 * np.abs(profile.median),
    )
    lower, upper = limits[0] + gap, limits[1] - gap
    return Box(np.nan_to_num(lower, nan=-np.inf), np.nan_to_num(upper, nan=np.inf)), piles


def at_own_limits(
    values: Floats, limits: Floats, widths: Floats, step: float, weights: Floats | None = None
) -> Bools:
    """The rows on one side's limits, if they pile up there. On a grid those lie between cells."""
    depths = np.abs(limits - values) - step / 2
    on_limit, limited = depths <= step / 2, np.isfinite(depths)
    limited &= widths > (_FEWEST_CELLS - 0.5) * step  # Narrower ones would thin the next cells.
    if not (on_limit & limited).any():
        return on_limit & limited
    counts = _counts_inward(depths[limited], step, None if weights is None else weights[limited])
    piled = (
        _excess(counts, step) > _CLEAR
        if step
        else counts[0] >= _ABRUPT * max(counts[1:], default=np.inf)
    )
    return on_limit & piled


def _slight_piles(sample: Sample, profile: Profile) -> Floats:
    """Those that the profile's rows are too few to show, though they bias a long table."""
    limits = np.full((2, sample.dim), np.nan)
    if sample.moments.weight < _FEWEST_ROWS:
        return limits
    columns, moments = _first_rows(sample).T, sample.moments
    ratings = (profile.step == 1) & (moments.min >= 0) & (moments.max <= _TOP_RATING)
    for side, ends in enumerate((columns.min(axis=1), columns.max(axis=1))):
        ties, inward = np.count_nonzero(columns == ends[:, None], axis=1), 1 - 2 * side
        # The profile has judged a larger share, which may also be the end of a steep law.
        slight = ties < _SLIGHT * columns.shape[1]
        for j in np.flatnonzero((ties > 1) & (slight | (profile.step > 0))).tolist():
            step = profile.step[j]
            first = inward * (columns[j] - ends[j])
            if ties[j] < _ABRUPT and not _excess(_counts_inward(first, step), step) > _HINT:
                continue
            depths = inward * (sample.column(j).preview(_MOST_ROWS)[:, 0] - ends[j])
            counts = _counts_inward(depths[(inside := depths >= -step / 2)], step)
            score = _excess(counts, step) if slight[j] else -np.inf
            if step and (len(counts) > _NEXT_CELLS or not ratings[j]):
                score = max(score, _off_parabola(counts))
            if score > _CLEAR and (~inside).sum() < _STRAYS * counts[0]:
                limits[side, j] = ends[j]
    return limits


def _top_coded_counts(sample: Sample) -> Floats:
    """As in "8 or more". A Poisson's tally of k is its rate over k times that of k - 1."""
    limits = np.full((2, sample.dim), np.nan)
    tops, first = sample.moments.max, _first_rows(sample)
    tied = np.count_nonzero(first == tops, axis=0) > 1
    for j in np.flatnonzero(tied & (tops - sample.moments.min >= 2)).tolist():
        values, top = sample.column(j).preview(_MOST_ROWS)[:, 0], tops[j]
        # A cut that also involves other columns can only raise this rate above the one at the top.
        between = values[(values > values.min()) & (values < top)]
        counts = np.array([values == top, values == top - 1, values < top - 1]).sum(axis=1)
        tallies = np.append(counts, len(between)).astype(float)
        usual = np.log(between.mean() / top) if len(between) else 0.0
        if _off_trend(tallies, _RATIOS, usual) > _CLEAR:
            limits[1, j] = top
    return limits


def _first_rows(sample: Sample) -> Floats:
    """Fewer of a wide table, where copying them would take as long as the fit."""
    return sample.preview(max(_FIRST_ROWS * _WIDE // max(sample.dim, _WIDE), _FEWEST_ROWS))


def _counts_inward(depths: Floats, step: float, weights: Floats | None = None) -> Floats:
    """Of the rows at depth zero, and at each of the next cells or values."""
    weights = np.ones(len(depths)) if weights is None else weights
    if step:
        near = depths < (_NEXT_CELLS + 0.5) * step
        return np.bincount(np.rint(depths[near] / step).astype(int), weights[near]).astype(float)
    which = np.unique(depths, return_inverse=True)[1]
    return np.bincount(which, weights)[: _NEXT_VALUES + 1].astype(float)


def _excess(counts: Floats, step: float) -> float:
    """The z score by which the first count is too high."""
    if len(counts) <= _NEXT_CELLS:
        return -np.inf  # It may be the end of a rating scale.
    last, near, middle, far = counts[:4]
    expected = max(counts[1:].max(), near**2 / max(middle, 1) if step else 0)
    # Square roots of Poisson counts have standard deviation one half.
    scores = [2 * (last**0.5 - (_HEAPED * expected) ** 0.5)]
    if step and near < far:
        # In a tail, the logs of the counts follow a line, or a parabola that bends down.
        scores += [_off_trend(counts, _LINE), _off_parabola(counts)]
    return float(max(scores))


def _off_parabola(counts: Floats) -> float:
    """Against the longest run of cells further in whose log counts rise along a parabola."""
    for cells in range(len(counts) - 1, _FEWEST_CELLS - 1, -1):
        inner = counts[1 : cells + 1]
        if inner.min() < _ABRUPT or inner[0] >= inner[2]:
            continue
        terms = np.vander(np.arange(1, cells + 1), 3, increasing=True) * np.sqrt(inner)[:, None]
        logs, cov = np.log(inner) * np.sqrt(inner), np.linalg.inv(terms.T @ terms)
        curve = cov @ terms.T @ logs
        if np.sum((logs - terms @ curve) ** 2) < 2 * cells - 2:
            excess = np.log(max(counts[0], 1) / _OFF_PARABOLA) - curve[0]
            return float(excess / np.sqrt(cov[0, 0] + 1 / max(counts[0], 1)))
    return -np.inf


def _off_trend(counts: Floats, contrast: Floats, usual: float = 0.0) -> float:
    if (counts := counts[: len(contrast)]).min() < 2:
        return -np.inf
    excess = contrast @ np.log(counts) - usual - np.log(_OFF_TREND)
    return float(excess / np.sqrt(contrast**2 @ (1 / counts)))
