"""A `Sample` whose moments come from passes over chunks."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from untruncate._arrays import Bools, Floats, Ints
from untruncate._data import as_table, complete_rows
from untruncate.chunked.source import Chunks
from untruncate.heaping import Thinning
from untruncate.sample import Moments, Sample, Split
from untruncate.screening import refuse_outside
from untruncate.sets import Everything, Set


class Screen(NamedTuple):
    """What each chunk's rows must pass before a set is applied."""

    nan_policy: str
    #: Rows outside this are wild, and listed as strays.
    plausible: Set = Everything()
    #: Rows outside any of these are left out silently.
    filters: tuple[Set, ...] = ()
    thinning: Thinning = Thinning()

    def read(self, chunk: Any) -> tuple[Floats, Bools, Bools]:
        """The rows, which of them pass, and which are wild."""
        table = as_table(chunk)
        complete = complete_rows(table, self.nan_policy, "a chunk of X")
        usable = np.ones(len(table.values), dtype=bool) if complete is None else complete
        wild = usable & ~inside(self.plausible, table.values)
        if self.thinning:
            usable[usable] = self.thinning.copies(table.values[usable]) > 0
        for within in self.filters:
            usable &= inside(within, table.values)
        return table.values, usable & ~wild, wild


def inside(within: Set, rows: Floats) -> Bools:
    return within.native(rows.shape[1]).contains(rows, 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class ChunkedSample(Sample):
    """`values` and `keep` are those of a subsample, which stands in wherever a few rows will do."""

    chunks: Chunks
    screen: Screen
    #: A set that is given, and whether rows outside it are an error.
    known: Set | None = None
    strict: bool = False

    @cached_property
    def moments(self) -> Moments:
        return self.moments_of(np.asarray)

    def moments_of(self, transform: Callable[[Floats], Floats]) -> Moments:
        return chunked_moments(self.chunks, self.screen, transform)

    @cached_property
    def rows(self) -> Floats:
        raise ValueError("this needs all rows in memory at once, so it does not take Dask input")

    def in_memory(self) -> Sample:
        return Sample(self.values, self.names, self.grid, keep=self.keep)

    def preview(self, most: int) -> Floats:
        return self.in_memory().preview(most)

    def within(self, within: Set) -> ChunkedSample:
        screen = self.screen._replace(filters=(*self.screen.filters, within))
        return dataclasses.replace(self, keep=self.kept & self.inside(within), screen=screen)

    def split(self, survival: Set | None, working: Set | None) -> Split:
        """One pass gives the working set's moments, the rows around its edge, and the strays."""
        sets = [within or Everything() for within in (survival or self.known, working)]
        moments, margins, outside, wild = zip(
            *self.chunks.map(_split, self.screen, *sets), strict=True
        )
        if self.known is not None and self.strict:
            refuse_outside(self.chunks.positions(outside), sum(self.chunks.counts))
        strays = np.union1d(self.chunks.positions(outside), self.chunks.positions(wild))
        used = self.within(sets[0]).within(sets[1])
        used.__dict__["moments"] = functools.reduce(Moments.merged, moments)
        margin = Sample(np.concatenate(margins), self.names, self.grid)
        return Split(used, margin if len(margin.values) else None, strays)

    def band(self, outer: Set, inner: Set) -> Floats:
        """All rows between two sets."""
        return np.concatenate(
            [own[1] for own in self.chunks.map(_split, self.screen, outer, inner)]
        )


def chunked_moments(
    chunks: Chunks, screen: Screen, transform: Callable[[Floats], Floats] = np.asarray
) -> Moments:
    return functools.reduce(Moments.merged, chunks.map(_moments, screen, transform))


def _moments(chunk: Any, screen: Screen, transform: Callable[[Floats], Floats]) -> Moments:
    rows, usable, _ = screen.read(chunk)
    return Moments.of(transform(rows[usable]))


def _split(
    chunk: Any, screen: Screen, outer: Set, inner: Set
) -> tuple[Moments, Floats, Ints, Ints]:
    rows, usable, wild = screen.read(chunk)
    survives, used = inside(outer, rows), inside(inner, rows)
    moments = Moments.of(rows, keep=usable & survives & used)
    outside = np.flatnonzero((usable | wild) & ~survives)
    return moments, rows[usable & survives & ~used], outside, np.flatnonzero(wild)
