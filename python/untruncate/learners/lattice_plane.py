"""The halfspace that best parts the cells that hold rows from those that should, but do not.

In few columns the rows' hull has long facets that follow the grid, and need not follow the rule.
"""

from dataclasses import replace

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families import Family, Settings
from untruncate.goodness import recorded_draws
from untruncate.learners.base import LearnedSet
from untruncate.sample import Sample
from untruncate.sets import Halfspace

_MOST_COLUMNS, _MOST_CELLS, _ROWS = 3, 3000, 50_000
_ROUNDS, _TRIALS = 6, 40
#: In log likelihood. A plane along the grid is the likelier rule, so it keeps a near tie.
_CLEAR_GAIN = 4.0


def between_the_cells(
    learned: LearnedSet, sample: Sample, family: Family, settings: Settings
) -> LearnedSet:
    plane, grid = learned.survival_set, sample.grid
    few_cells = 1 < sample.dim <= _MOST_COLUMNS and grid.step.all() and grid.coarse.any()
    if not (few_cells and isinstance(plane, Halfspace)):
        return learned
    try:
        cells, worth = _cells_near(plane, sample, family, settings)
    except EstimationError:
        return learned
    if not 1 < len(cells) <= _MOST_CELLS:
        return learned
    rng, spread = np.random.default_rng(settings.seed), np.sqrt(sample.moments.cov.diagonal())
    reach = np.linalg.norm(plane.normal * grid.step) / 2
    best, gain = plane, worth[~plane.contains(cells)].sum() + _CLEAR_GAIN
    for size in reach * 0.5 ** np.arange(_ROUNDS):
        normals = best.normal + size * rng.standard_normal((_TRIALS, sample.dim)) / spread
        heights = normals @ cells.T
        order = np.argsort(heights, axis=1)
        gains = np.cumsum(worth[order], axis=1)[:, :-1]
        trial, last = np.unravel_index(gains.argmax(), gains.shape)
        if gains[trial, last] > gain:
            edge = heights[trial, order[trial, last : last + 2]].mean()
            scale = abs(normals[trial, np.argmax(np.abs(normals[trial]) * spread)])
            best, gain = Halfspace(normals[trial] / scale, edge / scale), gains[trial, last]
    return learned if best is plane else LearnedSet(best, n_params=sample.dim)


def _cells_near(
    plane: Halfspace, sample: Sample, family: Family, settings: Settings
) -> tuple[Floats, Floats]:
    """The cells along a plane, and the log likelihood that leaving out each would gain."""
    grid, inside = sample.grid, sample.within(plane)
    law = family.fit_within(inside, plane, replace(settings, solver="newton", tolerance=0.3)).law
    reach, rows = 1.5 * float(np.abs(plane.normal) @ grid.step), sample.preview(_ROWS)
    wider = Halfspace(plane.normal, plane.offset - reach)
    draws = recorded_draws(law, wider, grid, 2 * len(rows) + 10_000, settings)
    expected = plane.contains(rows).sum() / max(int(plane.contains(draws).sum()), 1)
    points = np.vstack([draws, rows])
    worth = np.repeat([expected, -core.STRAY_COST], [len(draws), len(rows)])
    near = np.abs(points @ plane.normal - plane.offset) <= reach
    cells, which = grid.distinct_cells(points[near])
    return cells, np.bincount(which, worth[near]) * len(sample.values) / len(rows)
