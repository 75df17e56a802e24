"""Where a cut lies in a column on an uneven grid, as after a change of units or under heaping.

Taken as exact, the outermost value would put a whole cell's rows on the edge itself.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from untruncate._arrays import Bools, Floats, Ints
from untruncate.sample import Sample
from untruncate.screening import tied_columns

#: With fewer rows on the outermost value than this, or than the root of their number, its cell is
#: lost in the sampling error.
_FEWEST_ROWS = 30
#: A column with fewer is more likely a code.
_FEWEST_VALUES = 8
#: The values that show the density at an end: those within so many sd, and at least so many.
_REACH, _NEAREST = 0.6, 3
#: So many rows may lie beyond an end, for each one on it.
_STRAYS = 0.05
_MOST_ROWS = 200_000
#: An end is placed to about this share of its cell, which more rows do not improve.
PLACING_ERROR = 0.2
NOTE = (
    "A column lies on an uneven grid. The rows on its outermost value were spread over the stretch "
    "that their count fills, and the limit is taken to lie at the end of that."
)


class _End(NamedTuple):
    column: int
    #: The column's distinct values, and their places on the even grid that they came from, if any.
    values: Floats
    evened: Floats
    #: 0 for the lower end. The rest is in `inward * x`, which rises from the end.
    side: int
    value: float
    start: float
    stop: float

    @property
    def inward(self) -> int:
        return 1 - 2 * self.side


@dataclass(frozen=True)
class UnevenEnds:
    ends: tuple[_End, ...] = ()

    @staticmethod
    def of(sample: Sample) -> UnevenEnds:
        """Those of the columns that have ties but no step."""
        seen = sample.unweighted()
        if seen.moments.weight < _FEWEST_ROWS * _FEWEST_VALUES:
            return UnevenEnds()
        ends = []
        for j in np.flatnonzero(tied_columns(seen) & (sample.grid.step == 0)).tolist():
            values, counts = np.unique(seen.column(j).preview(_MOST_ROWS), return_counts=True)
            least = max(_FEWEST_ROWS, counts.sum() / seen.moments.weight**0.5)
            if len(values) < _FEWEST_VALUES or counts.max() < least:
                continue
            evened = _evened(values, counts)
            for side, way in enumerate((1, -1)):
                if (first := _outermost(counts[::way], least)) is None:
                    continue
                if cell := _outer_cell((way * evened[::way])[first:], counts[::way][first:]):
                    ends.append(_End(j, values, evened, side, way * values[::way][first], *cell))
        return UnevenEnds(tuple(ends))

    def __bool__(self) -> bool:
        return bool(self.ends)

    def among(self, columns: Bools) -> UnevenEnds:
        return UnevenEnds(tuple(end for end in self.ends if columns[end.column]))

    def at(self, limits: Floats) -> UnevenEnds:
        """Those that lie next to one of these limits, lower ones first."""
        return UnevenEnds(tuple(end for end in self.ends if _is_next_to(end, limits)))

    def moved(self, limits: Floats) -> Floats:
        """Limits on the recorded values as limits on the exact ones."""
        moved = np.array(limits)
        for end in self.at(limits).ends:
            moved[end.side, end.column] = end.inward * end.start
        return moved

    def inner_limits(self, dim: int) -> list[Floats]:
        """For each end, the limits that leave out its cell alone."""
        tables = [np.full((2, dim), [[-np.inf], [np.inf]]) for _ in self.ends]
        for table, end in zip(tables, self.ends, strict=True):
            table[end.side, end.column] = end.inward * end.stop
        return tables

    def spread(self, values: Floats, weights: Floats | None = None) -> Floats:
        """A copy, with the rows on each end in random order across its cell."""
        given, values, rng = values, values.copy(), np.random.default_rng(0)
        for end in self.ends:
            column = given[:, end.column]
            moves = np.interp(column, end.values, end.evened - end.values, left=0, right=0)
            values[:, end.column] = column + moves
        for end in self.ends:
            rows = rng.permutation(np.flatnonzero(end.inward * given[:, end.column] == end.value))
            sizes = np.ones(len(rows)) if weights is None else weights[rows]
            places = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
            values[rows, end.column] = end.inward * (end.start + (end.stop - end.start) * places)
        return values


def tightest(*limits: Floats) -> Floats:
    return np.array([np.max(limits, axis=0)[0], np.min(limits, axis=0)[1]])


def _is_next_to(end: _End, limits: Floats) -> bool:
    """A strict limit lies on the value before the end, about a cell away."""
    gap = end.value - end.inward * limits[end.side, end.column]
    return bool(gap < 2 * (end.stop - end.start))


def _evened(values: Floats, counts: Ints) -> Floats:
    """Inches stay within half a step of an even grid when they are rounded to centimetres."""
    common = np.flatnonzero(counts >= min(_FEWEST_ROWS, counts.max() / 10))
    places, evened = np.arange(common[0], common[-1] + 1), values.copy()
    if len(places) > _NEAREST:
        step, origin = np.polyfit(places, values[places], 1)
        if np.abs(origin + step * places - values[places]).max() < 0.6 * step:
            evened[places] = origin + step * places
    return evened


def _outermost(counts: Ints, least: float) -> int | None:
    """The first count of at least `least`, if only strays come before it."""
    first = int(np.argmax(counts >= least))
    return first if counts[:first].sum() <= _STRAYS * counts[first] else None


def _outer_cell(values: Floats, counts: Ints) -> tuple[float, float] | None:
    """The stretch that the rows on the first of some rising values fill."""
    sd = np.cov(values, fweights=counts, ddof=0) ** 0.5
    near = max(int(np.searchsorted(values, values[0] + _REACH * sd)), _NEAREST + 1)
    if len(values) < near or counts[1:near].mean() < 2:
        return None
    # However the rows were rounded, about half of a value's own lie below it.
    ranks = (np.cumsum(counts) - counts / 2)[1:near]
    curve = np.polynomial.Polynomial.fit(values[1:near], ranks, 2, w=np.sqrt(counts[1:near]))
    places = np.linspace(2 * values[0] - values[3], values[1], 400)
    start, stop = np.interp([0, counts[0]], np.maximum.accumulate(curve(places)), places)
    return (float(start), float(stop)) if start < stop else None
