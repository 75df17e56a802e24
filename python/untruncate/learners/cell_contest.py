"""Rounded rows against draws from a fit, rounded alike. See learn/blurred_faces.hpp."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.families import Law, Settings
from untruncate.families.base import empty_draws
from untruncate.learners.gates.space import GaussianSpace
from untruncate.learners.layer_counts import recorded_scores
from untruncate.rounding import Grid
from untruncate.sample import Sample
from untruncate.sets import Set

_DRAWS_PER_ROW, _STEPS = 5, 20


@dataclass(frozen=True, eq=False)
class Faces:
    """A tilt of the draws' law, and flat faces in coordinates in which the rows are white."""

    tilt: Floats
    #: A column per face: a normal of length one, and an offset.
    planes: Floats
    #: The blur of each face beyond the rounding's, as a standard deviation.
    softness: Floats
    loglik: float = -np.inf

    def __len__(self) -> int:
        return len(self.softness)

    def adding(self, plane: Floats, softness: float) -> Faces:
        planes = np.column_stack([self.planes, plane])
        return Faces(self.tilt, planes, np.append(self.softness, softness))

    def without(self, face: int) -> Faces:
        return Faces(self.tilt, np.delete(self.planes, face, 1), np.delete(self.softness, face))


class _Cells(NamedTuple):
    middles: Floats
    #: The middles in white coordinates, and the terms of the tilt there.
    places: Floats
    terms: Floats
    seen: Floats
    drawn: Floats


class CellContest:
    def __init__(self, rows: Floats, law: Law, region: Set, grid: Grid, settings: Settings) -> None:
        """The draws fill `region`, which should hold the rows with room to spare."""
        draws = empty_draws(_DRAWS_PER_ROW * len(rows), law.dim)
        law._sample_within(region, draws, settings.seed ^ 2, settings.n_threads)
        cells = np.vstack([rows, grid.round(draws)])
        seen = np.repeat([1.0, 0.0], [len(rows), len(draws)])
        drawn = 1 - seen
        if grid.step.all():
            cells, which = grid.distinct_cells(cells)
            seen, drawn = np.bincount(which, seen), np.bincount(which, drawn)
        scores = recorded_scores(law, Sample(cells, ("",) * law.dim, grid))
        self.rows, self.step, self.space = rows, grid.step, GaussianSpace(rows)
        self._cells = _Cells(cells, self.space.standardise(cells), scores, seen, drawn)
        self._n_threads = settings.n_threads

    @cached_property
    def _native(self) -> Any:
        sides = (self.step[:, None] * self.space.scaling).T
        return core.CellContest(*self._cells[1:], sides)

    def within(self, within: Set) -> CellContest:
        """The contest on the cells in a set. A model means the same in both."""
        inside = within.contains(self._cells.middles)
        return self._with(_Cells(*(part[inside] for part in self._cells)))

    def bent(self, model: Faces, normal: Floats) -> Faces:
        """The fit when the law may also have any skew and tail weight along a white normal."""
        heights = np.clip(self._cells.places @ normal, -5, 5)
        terms = np.column_stack([self._cells.terms, heights**3, heights**4])
        start = replace(model, tilt=np.append(model.tilt, [0, 0]))
        return self._with(self._cells._replace(terms=terms)).fit(start)

    def _with(self, cells: _Cells) -> CellContest:
        twin = copy.copy(self)
        twin._cells = cells
        for cached in ("_native", "plain"):
            vars(twin).pop(cached, None)
        return twin

    @property
    def start(self) -> Faces:
        """The draws' own law."""
        tilt = -np.log(_DRAWS_PER_ROW) * np.eye(self._cells.terms.shape[1])[0]
        return Faces(tilt, np.empty((self.space.dim + 1, 0)), np.empty(0))

    @cached_property
    def plain(self) -> Faces:
        """The best fit with no faces."""
        return self.fit(self.start)

    def lead(self, model: Faces) -> float:
        """How much better a model, as it stands, explains these cells than a law alone does."""
        return self.fit(model, 0).loglik - self.plain.loglik

    def fit(self, model: Faces, steps: int = _STEPS) -> Faces:
        tilt, planes, loglik = self._native.fit(
            model.tilt, model.planes, model.softness, steps, self._n_threads
        )
        return Faces(tilt, planes / np.linalg.norm(planes[:-1], axis=0), model.softness, loglik)

    def emptiest_caps(self, model: Faces, directions: Floats) -> tuple[Floats, Floats]:
        """Along each column of `directions`, an offset and the shortfall below it, as a z score."""
        offsets, scores = self._native.emptiest_caps(
            model.tilt, model.planes, model.softness, directions, self._n_threads
        )
        return offsets, scores

    def white_plane(self, normal: Floats, offset: float) -> Floats:
        white = np.linalg.solve(self.space.scaling, normal)
        return np.append(white, offset - normal @ self.space.centre) / np.linalg.norm(white)

    def in_units(self, model: Faces) -> tuple[Floats, Floats]:
        """`normals @ x >= offsets`, with heights in standard deviations of the rows."""
        normals = (self.space.scaling @ model.planes[:-1]).T
        return normals, model.planes[-1] + normals @ self.space.centre

    def blur(self, normals: Floats) -> Floats:
        """The standard deviation of the rounding error in the heights along each normal."""
        return np.linalg.norm(normals * self.step, axis=-1) / 12**0.5
