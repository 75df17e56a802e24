"""The rows that a fit works on, with their weights, their grid and their moments."""

import copy
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from untruncate._arrays import Bools, Floats, Ints, Names
from untruncate._native import core
from untruncate.rounding import Grid
from untruncate.sets import Everything, Set
from untruncate.survey import undoing_the_design

_NO_WEIGHTS, _NO_MASK = np.empty(0), np.empty(0, dtype=bool)
#: Frequency weights are expanded into at most about this many rows.
_MOST_EXPANDED = 2_000_000


class Moments(NamedTuple):
    """Weighted mean, covariance (divisor `weight`) and range of some rows."""

    rows: int
    weight: float
    squared_weight: float
    mean: Floats
    cov: Floats
    min: Floats
    max: Floats

    @staticmethod
    def of(
        values: Floats, weights: Floats | None = None, keep: Bools | None = None, n_threads: int = 1
    ) -> Moments:
        weights, keep = (
            _NO_WEIGHTS if weights is None else weights,
            _NO_MASK if keep is None else keep,
        )
        return Moments(*core.moments_of(values, weights, keep, n_threads).fields())

    def native(self) -> Any:
        return core.Moments(*self)

    def merged(self, other: Moments) -> Moments:
        if not self.weight > 0:
            return other
        total = self.native()
        total.merge(other.native())
        return Moments(*total.fields())


def transformed(rows: Floats, centre: Floats, matrix: Floats, n_threads: int = 1) -> Floats:
    """`(rows - centre) @ matrix`, column-major, with no other copy of the rows."""
    out = np.empty((len(rows), matrix.shape[1]), order="F")
    if len(rows):
        core.transform_rows(rows, centre, matrix.T, out, n_threads)
    return out


class Split(NamedTuple):
    """A sample divided by a survival set and a working set inside it."""

    used: Sample
    #: The rows between the two edges, if there are any.
    margin: Sample | None
    #: The positions of the rows outside the survival set.
    strays: Ints


@dataclass(frozen=True, eq=False)
class Sample:
    """`values` may be the caller's memory, so leaving rows out sets `keep` and copies nothing."""

    values: Floats
    names: Names
    grid: Grid
    #: Frequencies, or survey weights scaled to average one.
    weights: Floats | None = None
    survey: bool = False
    keep: Bools | None = None
    n_threads: int = 1

    @staticmethod
    def plain(values: Floats, names: Names, n_threads: int = 1) -> Sample:
        """Exact, unweighted rows."""
        return Sample(values, names, Grid.none(len(names)), n_threads=n_threads)

    @property
    def dim(self) -> int:
        return self.values.shape[1]

    @cached_property
    def moments(self) -> Moments:
        return Moments.of(self.values, self.weights, self.keep, self.n_threads)

    def moments_of(self, transform: Callable[[Floats], Floats]) -> Moments:
        """The moments of `transform(rows)`, which is called on blocks of kept rows."""
        total = None
        for first in range(0, len(self.values), 1 << 16):
            span = slice(first, first + (1 << 16))
            kept = slice(None) if self.keep is None else self.keep[span]
            weights = None if self.weights is None else self.weights[span][kept]
            part = Moments.of(transform(self.values[span][kept]), weights, None, self.n_threads)
            total = part if total is None else total.merged(part)
        assert total is not None
        return total

    @property
    def effective_rows(self) -> float:
        """The number of unweighted rows that would be as informative."""
        moments = self.moments
        return moments.weight**2 / moments.squared_weight if self.survey else moments.weight

    def relative_steps(self, among: Bools | slice = slice(None)) -> Floats:
        """Each of these columns' step, in standard deviations of it given the others of them."""
        cov = self.moments.cov[among][:, among]
        sd = np.sqrt(np.maximum(cov.diagonal(), 1e-300))
        precision = np.linalg.pinv(cov / sd / sd[:, None], hermitian=True)
        return self.grid.step[among] / sd * np.sqrt(np.abs(precision.diagonal()))

    @property
    def kept(self) -> Bools:
        return np.ones(len(self.values), dtype=bool) if self.keep is None else self.keep

    @cached_property
    def rows(self) -> Floats:
        """The kept rows; a copy if some were left out."""
        return self.values if self.keep is None else self.values[self.keep]

    @property
    def row_weights(self) -> Floats | None:
        return (
            self.weights if self.weights is None or self.keep is None else self.weights[self.keep]
        )

    def on_grid(self, grid: Grid) -> Sample:
        """The same rows with another grid, and no need to find their moments again."""
        twin = copy.copy(self)
        object.__setattr__(twin, "grid", grid)
        return twin

    def with_moments(self, moments: Moments) -> Sample:
        """The same rows, standing for values with these moments."""
        twin = copy.copy(self)
        object.__setattr__(twin, "moments", moments)
        return twin

    def unweighted(self) -> Sample:
        """The rows as they were seen: counted by frequency, but without survey weights."""
        return dataclasses.replace(self, weights=None, survey=False) if self.survey else self

    def in_memory(self) -> Sample:
        """All the rows, or those that stand in for them."""
        return self

    def with_rows(self, rows: Floats) -> Sample:
        """Other rows on the same grid."""
        return Sample(rows, self.names, self.grid, n_threads=self.n_threads)

    def column(self, j: int) -> Sample:
        grid = Grid(self.grid.step[[j]], self.grid.origin[[j]], self.grid.spread[[j]])
        return dataclasses.replace(
            self, values=self.values[:, [j]], names=self.names[j : j + 1], grid=grid
        )

    def only(self, mask: Bools) -> Sample:
        """Leaves out the rows of `values` that `mask` does not mark."""
        keep = mask if self.keep is None else mask & self.keep
        unchanged = keep.all() if self.keep is None else np.array_equal(keep, self.keep)
        return self if unchanged else dataclasses.replace(self, keep=keep)

    def inside(self, within: Set) -> Bools:
        """Which rows of `values`, kept or not, lie in a set."""
        return within.native(self.dim).contains(self.values, self.n_threads)

    def within(self, within: Set) -> Sample:
        return self if isinstance(within, Everything) else self.only(self.inside(within))

    def split(self, survival: Set | None, working: Set | None) -> Split:
        """None stands for a set that the rows are known to lie in."""
        survivors = self if survival is None else self.within(survival)
        used = survivors if working is None else survivors.within(working)
        strays = (
            np.empty(0, np.intp)
            if survivors is self
            else np.flatnonzero(self.kept & ~survivors.kept)
        )
        return Split(used, None if used is survivors else survivors.only(~used.kept), strays)

    def expanded(self) -> Floats:
        """The kept rows, each as often as it was seen."""
        if (weights := self.row_weights) is None or self.survey:
            return self.rows
        counts = weights * min(1.0, _MOST_EXPANDED / weights.sum())
        return np.repeat(self.rows, np.ceil(counts).astype(np.intp), axis=0)

    def for_learning(self) -> Sample:
        """Unweighted rows with no mask."""
        rows, weights = self.expanded(), self.row_weights
        if (
            self.survey
            and weights is not None
            and (like := undoing_the_design(rows, weights)) is not None
        ):
            rows = rows[like]
        if (originals := original_rows(rows)) is not None:
            rows = rows[originals]
        if rows is self.values and self.weights is None:
            return self
        return self.with_rows(rows)

    def preview(self, most: int) -> Floats:
        """A copy of up to `most` kept rows that stand for all of them, weights included."""
        if self.weights is None and self.keep is None:
            return core.spread_rows(self.values, most)
        if self.weights is None:
            kept = np.flatnonzero(self.kept)
            return self.values[kept[core.spread_positions(len(kept), most)]]
        totals = np.cumsum(self.weights * self.kept)
        # Survey rows repeat when resampled; taking fewer keeps them nearly independent.
        count = max(1, min(most, int(self.effective_rows / (3 if self.survey else 1))))
        return self.values[np.searchsorted(totals, _spread(count, totals[-1]), side="right")]


def original_rows(rows: Floats) -> Ints | None:
    """One position for each distinct row, if some rows are copies, as in a bootstrap sample.

    Copies would make each chance gap between rows look real. Coarse values repeat too, but then
    they also tie in one column without tying in all.
    """
    if rows.shape[1] == 1:
        return None
    some = core.spread_rows(rows, 2048)
    ordered = np.sort(some[:, :20], axis=0)
    ties = (ordered[1:] == ordered[:-1]).sum(axis=0)
    finest = int(ties.argmin())
    if ties[finest] == 0 or len(some) - ties[finest] < 20:
        return None
    some = some[np.argsort(some[:, finest])]
    if (some[1:] == some[:-1]).all(axis=1).sum() < ties[finest]:
        return None
    return np.sort(np.unique(rows[:, finest], return_index=True)[1])


def _spread(count: int, total: float) -> Floats:
    """A point in each of `count` equal parts of [0, total), jittered against periodic orders."""
    offsets = np.arange(count) * 0.6180339887498949 % 1 if count < total else 0.5
    return (np.arange(count) + offsets) * (total / max(count, 1))
