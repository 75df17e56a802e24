"""Edges that were applied before the values were rounded, and so look blurred."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from untruncate._arrays import Bools, Floats
from untruncate.errors import EstimationError
from untruncate.families import Family, Law, Settings
from untruncate.goodness import recorded_draws
from untruncate.learners.base import DoubtfulLayer, LearnedSet
from untruncate.learners.partial_layers import FIRST, NEXT, judge_layer
from untruncate.rounding import with_offsets
from untruncate.sample import Sample
from untruncate.sets import Box, Everything, Polytope, Set

_MOST_ROUNDS = 6
#: The least shift of a layer's mean, in its standard deviations, that shows a face to be askew.
_LOPSIDED = 0.12
#: A law with more parameters is represented, at each flat face, by two moments of the heights.
_MOST_SCORES = 70


class _Layers:
    """The layers of cells along each flat face of a set, or along all of a curved one."""

    def __init__(self, within: Set, sample: Sample) -> None:
        self._within, grid = within, sample.grid
        self.normals = None
        if isinstance(within, Box | Polytope):
            self.normals, self._offsets = faces_of(within, sample.dim)
            half = np.sqrt(self.normals**2 @ grid.step**2) / 2
            along = np.array([grid.step_along(normal) for normal in self.normals])
            whole = along * np.maximum(np.round(half / np.where(along > 0, along, 1)), 1)
            self._depths = np.where(along > 0, whole, half)
            blur = np.abs(self.normals) @ grid.step * np.isfinite(self._offsets)
            #: How many layers of each face rounding can thin.
            self.blurred = np.round(blur / np.where(blur > 0, self._depths, 1))
        else:
            self._rows = grid.off_zero(sample.preview(2000))
            precision = np.linalg.pinv(sample.moments.cov).diagonal()
            self._depths = np.array([np.max(grid.step * np.sqrt(precision)) / 2])
            self.blurred = np.array([3.0])

    def without(self, counts: Floats) -> Set:
        """The set less so many layers at each face."""
        if not counts.any():
            return self._within
        if self.normals is None:
            return self._within.shrunk(float(counts @ self._depths), self._rows)
        return with_faces(self._within, self._offsets + counts * self._depths)

    def beyond(self, points: Floats, counts: Floats) -> Bools:
        """For each point and face, whether it is outside once so many layers are gone."""
        if self.normals is None:
            return ~self.without(counts).contains(points)[:, None]
        return points @ self.normals.T < self._offsets + counts * self._depths

    def drift(self, points: Floats, face: int) -> Floats:
        """How far each column's mean moves across half a layer of a flat face."""
        assert self.normals is not None
        heights = (points - points.mean(axis=0)) @ self.normals[face]
        return np.abs(heights @ points) / (heights @ heights + 1e-300) * self._depths[face] / 2


class _Count(NamedTuple):
    """What the rows say of one layer."""

    #: The share of its rows that it lacks.
    shortfall: float
    stderr: float
    #: Whether it is fuller at one end, as when the face is askew.
    lopsided: bool


def settle_rounded_edges(
    learned: LearnedSet, sample: Sample, family: Family, settings: Settings
) -> LearnedSet:
    """Moves the working set past the layers of cells that rounding has thinned."""
    if not sample.grid or family.discrete or isinstance(learned.survival_set, Everything):
        return learned
    layers = _Layers(learned.fitted_in, sample)
    deepest, lacking = layers.blurred.copy(), np.ones(len(layers.blurred))
    gone = tried = np.zeros(len(deepest))
    doubts: dict[int, float] = {}
    for _ in range(_MOST_ROUNDS):
        try:
            counts = _count(layers, tried, tried < deepest, sample, family, settings)
        except EstimationError:
            break  # Too little would be left, so the thinned layers stay, and stay in doubt.
        gone, tried, doubts = tried, tried.copy(), {}
        for face, (shortfall, stderr, lopsided) in counts.items():
            chance = NEXT if gone[face] else FIRST
            thinned, doubts[face] = judge_layer(shortfall, stderr, chance, lacking[face])
            if thinned or lopsided:
                tried[face], lacking[face] = gone[face] + 1, 1 if lopsided else doubts[face]
                deepest[face] = max(deepest[face], lopsided * (tried[face] + 1))
        if (tried == gone).all():
            break
    working, survival = layers.without(gone), _to_the_foot(learned.survival_set, sample)
    return replace(
        learned,
        survival_set=survival,
        working_set=None if working is survival else working,
        doubtful_layers=tuple(
            DoubtfulLayer(layers.without(gone + np.eye(len(gone))[face]), share)
            for face, share in doubts.items()
        ),
    )


def _count(
    layers: _Layers, gone: Floats, wanted: Bools, sample: Sample, family: Family, settings: Settings
) -> dict[int, _Count]:
    """Compares the next layer of each wanted face with a fit to all that is left."""
    if not wanted.any() and not gone.any():
        return {}
    inside = sample.within(working := layers.without(gone))
    if inside.moments.rows < 2 * sample.dim + 5 or (inside.moments.min == inside.moments.max).any():
        raise EstimationError("too few cells are left")
    law = family.fit_within(inside, working, replace(settings, solver="newton", tolerance=0.1)).law
    if not wanted.any():
        return {}
    rows = inside.preview(200_000)
    size = min(30 * len(rows), 4_000_000 // sample.dim)
    draws = recorded_draws(law, working, sample.grid, size, settings)
    seen, expected = (layers.beyond(points, gone + 1) for points in (rows, draws))
    some, counts = sample.grid.off_zero(draws[:10_000]), {}
    for face in np.flatnonzero(wanted).tolist():
        # The fit absorbs part of a shortfall: what is left of the layer's variance shows how much.
        terms, first = _absorbing_terms(law, some, layers, face), expected[: len(some), face]
        left = np.mean((first - terms @ np.linalg.lstsq(terms, first)[0]) ** 2)
        if left > 1e-9:
            share = expected[:, face].mean()
            noise = np.sqrt(left / len(rows) + share * (1 - share) / len(draws))
            lopsided = layers.normals is not None and _apart(
                rows[seen[:, face]], draws[expected[:, face]], layers.drift(some, face)
            )
            counts[face] = _Count((share - seen[:, face].mean()) / left, noise / left, lopsided)
    return counts


def _apart(rows: Floats, draws: Floats, allowed: Floats) -> bool:
    """Whether some column's means differ by more than chance and the `allowed` gap."""
    dim = rows.shape[1]
    if dim == 1 or min(len(rows), len(draws)) < 5 * dim:
        return False
    spread = draws.std(axis=0)
    varies = spread > 1e-9 * np.abs(draws[0])
    gaps = (np.abs(rows.mean(axis=0) - draws.mean(axis=0)) - allowed)[varies] / spread[varies]
    chance = (3.5 + np.log(dim) / 2) * np.sqrt(1 / len(rows) + 1 / len(draws))
    return bool((gaps > max(chance, _LOPSIDED)).any())


def _absorbing_terms(law: Law, points: Floats, layers: _Layers, face: int) -> Floats:
    if layers.normals is not None and len(law.parameters()) > _MOST_SCORES:
        heights = points @ layers.normals[face]
        return np.vander((heights - heights.mean()) / (heights.std() or 1), 3)
    scores = law.scores(points)
    return np.column_stack([np.ones(len(points)), scores / (scores.std(axis=0) + 1e-300)])


def _to_the_foot(within: Set, sample: Sample) -> Set:
    """An edge may rest partway up a ramp, but the rows below it there are not strays."""
    if isinstance(within, Box):
        return within
    layers, rows = _Layers(within, sample), sample.preview(50_000)
    added = np.zeros(len(layers.blurred))
    for _ in range(_MOST_ROUNDS):
        above, here, below = (layers.beyond(rows, way - added).sum(axis=0) for way in (1, 0, -1))
        # Strays are about a thousandth as dense as the rows inside.
        if not (
            ramp := (added < layers.blurred) & (here - below > 0.01 * (above - here) + 2)
        ).any():
            break
        added += ramp
    return layers.without(-added)


def faces_of(within: Box | Polytope, dim: int) -> tuple[Floats, Floats]:
    """`normals @ x >= offsets`; a box's open sides have an offset of minus infinity."""
    if isinstance(within, Polytope):
        return within.normals, within.offsets
    lower, upper = within.limits(dim)
    return np.vstack([np.eye(dim), -np.eye(dim)]), np.append(lower, -upper)


def with_faces(like: Set, offsets: Floats) -> Box | Polytope:
    if isinstance(like, Polytope):
        return with_offsets(like, offsets)
    lower, minus_upper = np.split(offsets, 2)
    return Box(lower, -minus_upper)
