"""Finds the round values that a column heaps on, and how much of each is a surplus."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from untruncate._arrays import Bools, Floats, Ints
from untruncate.heaping.combs import Comb, every_other_heap, find_combs, shares_under, widest_period
from untruncate.heaping.levels import mended
from untruncate.heaping.tally import Tally
from untruncate.rounding import FIRM_ROWS
from untruncate.sample import Sample
from untruncate.screening import Profile, tied_columns

#: Heaps are sought on so many rows, and measured on so many.
_FIRST_ROWS, _MOST_ROWS = 20_000, 5_000_000
_MOST_CELLS, _NEAR_ZERO = 20_000, 5.5
#: In standard deviations: the widest cells whose counts still show a trend.
_WIDEST_STEP = 0.8
#: With a smaller share left, the values follow no such pattern. The second holds for so many rows.
_LEAST_LEFT, _LEAST_OF_MANY, _MANY = 0.1, 0.025, 400
#: The rows on the heaps are fitted only if they are this many times as many: they say less,
#: and much less if they fill few cells or must be levelled in their turn.
_COARSER_COST, _UNSURE_COST, _FEW_CELLS = 2, 20, 8
#: In steps. Exact values that merely lie near the heaps are not part of them.
_ON_GRID, _AMONG_EXACT = 0.01, 1e-6
#: A pile exceeds the heaps before it by this factor, with this z score.
_PILE, _CLEAR_PILE = 1.15, 2.5
#: The share of the rows that lie beyond the last plain one, and the plain rows expected among them.
_COARSENED, _SURELY_SEEN = 0.02, 15
_ALL = (Comb(1, 0, 0.0),)


@dataclass(frozen=True, eq=False)
class Heaps:
    """The share of the rows on each value of one column that leaves a single precision."""

    origin: float
    step: float
    #: The widest rounding, and one of its values.
    width: float
    anchor: float
    #: Between these values lie all the rows but strays and thin tails.
    ends: tuple[float, float]
    column: int = 0
    combs: tuple[Comb, ...] = ()
    #: In place of the combs, for each cell between the ends.
    between_ends: Floats = field(default_factory=lambda: np.empty(0))
    #: The share to keep of values off the grid.
    elsewhere: float = 1.0
    #: The lowest and the highest value if rows were censored there, or NaN. Those are all kept.
    piles: tuple[float, float] = (np.nan, np.nan)
    #: What all the roundings together add to the variance, if the column was not cut.
    added_variance: float = 0.0

    def cells(self, values: Floats) -> tuple[Ints, Bools]:
        """Each value's nearest cell, and whether it lies on the grid."""
        places = np.clip(np.nan_to_num((values - self.origin) / self.step), -1e15, 1e15)
        cells, slack = np.rint(places), _AMONG_EXACT if self.combs == _ALL else _ON_GRID
        return cells.astype(np.intp), np.abs(places - cells) < slack + 2e-7 * np.abs(
            values
        ) / self.step

    @property
    def uncut(self) -> tuple[float, float]:
        """The ends, less the cells that are set aside whole."""
        if not (kept := self.between_ends > 0).any():
            return self.ends
        return self.ends[0] + self.step * kept.argmax(), self.ends[1] - self.step * kept[
            ::-1
        ].argmax()

    def shares(self, values: Floats) -> Floats:
        cells, on_grid = self.cells(values)
        shares = shares_under(self.combs, cells)
        cells -= self.cells(np.array(self.ends))[0][0]
        between = (cells >= 0) & (cells < len(self.between_ends))
        shares[between] = self.between_ends[cells[between]]
        return np.where(np.isin(values, self.piles), 1, np.where(on_grid, shares, self.elsewhere))


class _Column(NamedTuple):
    values: Floats
    counts: Ints
    epsilon: float
    #: The lower and the upper limits of some rows, if they differ by row.
    limits: Floats | None
    #: Whether the rule is known.
    known: bool

    def only(self, mask: Bools) -> _Column:
        return self._replace(values=self.values[mask], counts=self.counts[mask])


def find_heaps(
    sample: Sample,
    epsilon: float,
    *,
    limited: Bools | None = None,
    may_coarsen: bool = True,
    by_row: Floats | None = None,
) -> tuple[Heaps, ...]:
    """In the columns that a known rule has `limited`, or in all if the rule is unknown.

    `may_coarsen` allows the heaps to be kept and the rest set aside.
    `by_row` holds the lower and the upper limits of each row, with the columns on its last axis.
    """
    seen, found, known = sample.unweighted(), [], limited is not None
    if not len(tied := np.flatnonzero(tied_columns(seen) & (True if limited is None else limited))):
        return ()
    first = seen.preview(max(_FIRST_ROWS * 10 // max(sample.dim, 10), 2000))
    for j in tied.tolist():
        limits = None if by_row is None else preview_of_limits(seen, by_row[..., j], _FIRST_ROWS)
        column = _Column(*np.unique(first[:, j], return_counts=True), epsilon, limits, known)
        if (heaps := _of_column(column, may_coarsen)) and len(first) < seen.moments.weight:
            tallied = np.unique(seen.column(j).preview(_MOST_ROWS), return_counts=True)
            heaps = _of_column(_Column(*tallied, epsilon, limits, known), may_coarsen) or heaps
        if heaps:
            found.append(replace(heaps, column=j))
    return tuple(found)


def preview_of_limits(sample: Sample, limits: Floats, most: int) -> Floats:
    """The lower and the upper ones of the rows that an unweighted preview holds."""
    return replace(sample.unweighted(), values=limits.T).preview(most).T


def _of_column(column: _Column, may_coarsen: bool) -> Heaps | None:
    values, counts = column.values, column.counts
    if len(values) < 8 or ((grid := _levelled(column)) is not None and not grid.combs):
        return None
    if (fine := grid or _among_exact_values(column)) is None:
        return None
    options = [(fine, 1.0)]
    for on_heaps in _coarser_grids(fine, values) if may_coarsen else ():
        if coarse := _levelled(column.only(on_heaps), of_heaps=True):
            # Few cells can hide the heaps among the heaps.
            few = np.ptp(coarse.ends) < _FEW_CELLS * coarse.step
            unsure = few or coarse.combs or coarse.width < 0.99 * fine.width
            cost = _UNSURE_COST if unsure else _COARSER_COST
            options.append((replace(coarse, elsewhere=0.0), cost))
    if any(_coarsens_with_size(own, column) for own, _ in options):
        return None
    if not (options := [own for own in options if _leaves_one_grid(own[0], column)]):
        return None
    best = max(options, key=lambda own: own[0].shares(values) @ counts / own[1])[0]
    piles = _pile(fine, column, 0), _pile(fine, column, -1)
    return replace(best, piles=piles, added_variance=_added_variance(fine, column))


def _coarsens_with_size(heaps: Heaps, column: _Column) -> bool:
    """As significant figures do: beyond some size, no row lies between the heaps."""
    plain = replace(heaps, between_ends=np.empty(0)).shares(column.values) == 1
    sizes, counts = np.abs(column.values), column.counts
    # Two values there may be a pile, or heaps that spilt over a cut.
    beyond = np.sort(counts[sizes > sizes[plain].max(initial=0)])[:-2].sum() / counts.sum()
    return bool(beyond > _COARSENED and beyond * counts[plain].sum() > _SURELY_SEEN)


def _coarser_grids(heaps: Heaps, values: Floats) -> Iterator[Bools]:
    """Marks the values on each grid that holds nothing but heaps, as twos and fives may."""
    if heaps.combs == _ALL:
        yield heaps.shares(values) < 1
        return
    period, (cells, on_grid) = round(heaps.width / heaps.step), heaps.cells(values)
    (anchor,), _ = heaps.cells(np.array([heaps.anchor]))
    found: list[int] = []
    for width in (own for own in range(2, period + 1) if period % own == 0):
        heaped = shares_under(heaps.combs, anchor + np.arange(0, period, width)).max() < 1
        if heaped and all(width % finer for finer in found):
            found.append(width)
            yield on_grid & ((cells - anchor) % width == 0)


def _added_variance(heaps: Heaps, column: _Column) -> float:
    """A row that was rounded to v steps lies on a multiple of w with the chance gcd(v, w) / w."""
    period, (cells, on_grid) = round(heaps.width / heaps.step), heaps.cells(column.values)
    widths = 1 + np.flatnonzero(period % np.arange(1, period + 1) == 0)
    on_multiple = (cells - heaps.cells(np.array([heaps.anchor]))[0]) % widths[:, None] == 0
    seen = (on_multiple & on_grid) @ column.counts / column.counts.sum()
    shares = np.linalg.solve(np.gcd.outer(widths, widths), seen * widths)
    return float(shares @ (widths * heaps.step) ** 2 / 12)


def _grid_of(column: _Column) -> Heaps | None:
    """Whatever the counts on it, which a profile would take as a sign of an uneven grid."""
    values, counts = column.values, column.counts
    if len(values) < 4:
        return None
    profile = Profile.of(np.repeat(values, np.minimum(counts, 4))[:, None], column.epsilon)
    if not (step := float(profile.step[0])):
        return None
    totals, origin = np.cumsum(counts), float(profile.origin[0])
    low, high = values[np.searchsorted(totals, totals[-1] * np.array([0.002, 0.998]))]
    if values[0] == 0 and low < _NEAR_ZERO * step:
        low = 0.0  # A thin tail ends there with a heap.
    return Heaps(origin, step, step, origin, (float(low), float(high)))


def _among_exact_values(column: _Column) -> Heaps | None:
    if (grid := _levelled(column.only(column.counts > 2))) is None:
        return None
    heaps = replace(grid, combs=_ALL, between_ends=np.empty(0))
    exact = heaps.shares(column.values) > 0
    return heaps if exact.sum() > 0.7 * column.counts[exact].sum() else None


def _levelled(column: _Column, *, of_heaps: bool = False) -> Heaps | None:
    """The values' grid, with the shares that bring each heap down to its neighbours."""
    if (grid := _grid_of(column)) is None:
        return None
    if (tally := _tally(grid, column)) is None:
        return grid
    (zero,), (on_grid,) = grid.cells(np.zeros(1))
    anchor = int(zero) if on_grid else None
    combs = find_combs(tally, anchor)
    if of_heaps and not combs:
        combs = every_other_heap(tally, anchor)
    if not combs:
        return grid
    period = widest_period(combs)
    spilt = grid if column.known else replace(grid, ends=_with_spill(grid, combs, column))
    if spilt.ends != grid.ends and (wider := _tally(spilt, column)):
        grid, tally = spilt, wider
    return replace(
        grid,
        combs=combs,
        between_ends=mended(tally, shares_under(combs, tally.cells), period, known=column.known),
        width=period * grid.step,
        anchor=grid.origin + shares_under(combs, np.arange(period)).argmin() * grid.step,
    )


def _with_spill(grid: Heaps, combs: tuple[Comb, ...], column: _Column) -> tuple[float, float]:
    """The ends, out to any small heap that the rounding has left beyond a cut."""
    cells, on_grid = grid.cells(column.values)
    reach = (widest_period(combs) / 2 + 0.1) * grid.step
    near = (column.values > grid.ends[0] - reach) & (column.values < grid.ends[1] + reach)
    firm = near & on_grid & (shares_under(combs, cells) < 1) & (column.counts >= FIRM_ROWS)
    values = np.append(column.values[firm], grid.ends)
    return float(values.min()), float(values.max())


def _tally(grid: Heaps, column: _Column) -> Tally | None:
    """Between the ends, unless the cells are too few or too many to show heaps."""
    (first, last), _ = grid.cells(np.array(grid.ends))
    if not 6 <= last - first <= _MOST_CELLS:
        return None
    cells, on_grid = grid.cells(column.values)
    bulk, span = on_grid & (cells >= first) & (cells <= last), np.arange(first, last + 1)
    counts = np.bincount(cells[bulk] - first, column.counts[bulk], len(span)).astype(float)
    inward = np.array([[0.49], [-0.49]]) * grid.step
    limits = None if column.limits is None else grid.cells(column.limits + inward)[0]
    tally = Tally.of(span, counts, limits)
    return None if tally.variance < _WIDEST_STEP**-2 else tally


def _leaves_one_grid(heaps: Heaps, column: _Column) -> bool:
    left = heaps.shares(column.values) * column.counts
    if left.sum() < (_LEAST_OF_MANY if left.sum() > _MANY else _LEAST_LEFT) * column.counts.sum():
        return False
    totals = np.rint(np.cumsum(left) * min(1, 2048 / left.sum()))
    rows = np.repeat(column.values, np.diff(totals, prepend=0).astype(np.intp))
    return heaps.combs == _ALL or bool(Profile.of(rows[:, None], column.epsilon).step[0])


def _pile(heaps: Heaps, column: _Column, end: int) -> float:
    """The value at this end, if it is a heap that stands far higher than those further in."""
    values, counts = column.values, column.counts
    plain = replace(heaps, between_ends=np.empty(0)).shares(values) == 1
    widths = np.abs(values - values[end]) / heaps.width
    if plain[end] or (count := min(3, int(widths.max() + 0.5))) < 2:
        return np.nan
    # Each heap is set against the plain rows up to half a width inward of it.
    past = widths - np.arange(count)[:, None]
    tops = (np.abs(past) < 1e-6) @ counts + 0.5
    stretches = (plain & (past > 0) & (past < 0.501)) @ counts + 0.5
    heights, variances = np.log(tops / stretches), 1 / tops + 1 / stretches
    scores = (heights[0] - heights[1:] - np.log(_PILE)) / np.sqrt(variances[0] + variances[1:])
    return float(values[end]) if scores.min() > _CLEAR_PILE else np.nan
