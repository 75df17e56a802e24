"""Edges that were applied before the values were rounded, and so look blurred."""

import dataclasses

import numpy as np

from untruncate._arrays import Floats
from untruncate.errors import EstimationError
from untruncate.families import Family, Settings
from untruncate.goodness import recorded_draws
from untruncate.learners.base import LearnedSet
from untruncate.rounding import with_offsets
from untruncate.sample import Sample
from untruncate.sets import Box, Polytope, Set


def settle_rounded_edges(
    learned: LearnedSet, sample: Sample, family: Family, settings: Settings
) -> LearnedSet:
    """Moves each face of the working set past the layers of rows that rounding has thinned.

    A rule on exact values cuts through cells, and a cell that is only partly filled biases the fit.
    Leaving it out costs variance, so that is done only where the count shows it.
    """
    working = learned.fitted_in
    if not sample.grid or family.discrete or not isinstance(working, Box | Polytope):
        return learned
    normals, offsets = faces_of(working, sample.dim)
    blur = np.abs(normals) @ sample.grid.step
    along = np.array([sample.grid.step_along(normal) for normal in normals])
    layer = np.where(along > 0, along, np.sqrt(normals**2 @ sample.grid.step**2) / 2)
    deepest, moved = offsets + blur, offsets.copy()
    rough = dataclasses.replace(settings, solver="newton", tolerance=0.1)
    for _ in range(6):
        if not (movable := np.isfinite(offsets) & (moved + layer / 2 < deepest)).any():
            break
        inside = sample.within(working)
        try:
            law = family.fit_within(inside, working, rough).law
            count = min(100 * len(inside.rows), 4_000_000 // sample.dim)
            draws = recorded_draws(law, working, sample.grid, count, settings)
        except EstimationError:
            break
        rows = inside.preview(200_000)
        seen, expected = (
            (points @ normals.T < moved + layer).mean(axis=0) for points in (rows, draws)
        )
        left = np.zeros(len(moved))
        for face in np.flatnonzero(movable):
            left[face] = _variance_left(draws[:20_000] @ normals[face], moved[face] + layer[face])
        noise = np.sqrt(left / len(rows) + expected * (1 - expected) / len(draws))
        if not (thinned := movable & (seen < expected - 2.2 * noise)).any():
            break
        moved[thinned] += layer[thinned]
        working = with_faces(working, moved)
    return (
        learned if (moved == offsets).all() else dataclasses.replace(learned, working_set=working)
    )


def _variance_left(heights: Floats, depth: float) -> float:
    """Of a row's being in the first layer, once a fitted mean and variance have absorbed part."""
    powers = np.vander((heights - heights.mean()) / (heights.std() or 1), 3)
    first = (heights < depth).astype(np.float64)
    return float(np.mean((first - powers @ np.linalg.lstsq(powers, first)[0]) ** 2))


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
