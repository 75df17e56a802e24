"""Takes a set that was learned on a subsample, and settles it on all rows."""

import dataclasses
from collections.abc import Callable

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.learners.base import LearnedSet
from untruncate.sample import Moments
from untruncate.sets import Box, Everything, Halfspace, Set

#: Rows of the subsample, per number that describes the edge, that a safe margin should hold.
_MARGIN_ROWS = 40


def settle(
    found: LearnedSet, subsample: Floats, band_of: Callable[[Set, Set], Floats], *, exact: bool
) -> LearnedSet:
    """`band_of(outer, inner)` gathers all rows between two sets; `exact` says none is rounded.

    The subsample places the edge to within a few of its own rows. That is too coarse for the
    precision of all rows, so a flat edge is found again among the rows near it. Any other edge is
    only moved inward, by enough that the working set lies inside the true one.
    """
    within = found.survival_set
    if isinstance(within, Everything) or within.opaque:
        return found
    if found.estimate is not None:
        raise ValueError('a soft edge needs all rows in memory; pass edge="sharp" for Dask input')
    if not exact and isinstance(within, Box | Halfspace):
        return found  # On a grid the subsample already shows the last cell.
    rows = subsample[within.contains(subsample)]
    depth, wanted = 1e-5, min(_MARGIN_ROWS * (found.n_params + 5), len(rows) // 50)
    while (~found.fitted_in.shrunk(depth, rows).contains(rows)).sum() < wanted and depth < 0.3:
        depth *= 1.5
    inner = found.fitted_in.shrunk(depth, rows)
    if not isinstance(within, Box | Halfspace):
        return dataclasses.replace(found, working_set=inner)
    band = band_of(within.shrunk(-depth, rows), inner)
    if isinstance(within, Box):
        return dataclasses.replace(found, survival_set=_settle_box(within, band), working_set=None)
    normal, offset, inward, _ = core.learn_halfspace(
        band, Moments.of(rows).native(), within.normal, 1
    )
    scale = np.linalg.norm(normal) / np.linalg.norm(within.normal)
    best, working = (Halfspace(normal / scale, at / scale) for at in (offset, inward))
    return dataclasses.replace(found, survival_set=best, working_set=working)


def _settle_box(box: Box, band: Floats) -> Box:
    limits = np.array(box.limits(band.shape[1]))
    for side, j in np.argwhere(np.isfinite(limits)):
        sign = 1 - 2 * side
        lowest = np.sort(sign * band[:, j])[: core.edge_window(len(band))]
        limits[side, j] = sign * lowest[core.count_strays(lowest, len(band), 0)]
    return Box(*limits)
