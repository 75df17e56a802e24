"""A second look at a set that was learned on a coarse grid, by the likelihood of the cells.

The other learners see a blurred face as a soft one, and a fit absorbs much of a face that they miss.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families import Family, GaussianFamily, Settings
from untruncate.learners.base import LearnedSet
from untruncate.learners.blurred_start import starts_at_an_edge
from untruncate.learners.cell_contest import CellContest, Faces
from untruncate.learners.face_search import (
    LOG, DEBUG,
    as_sharp_as_rounding,
    full_cells,
    grown,
    lacking_caps,
    lead,
    placed,
    polytope_of,
)
from untruncate.learners.faces import faces_of
from untruncate.learners.gates.rows import tied_columns
from untruncate.learners.rounded_edges import THINNED
from untruncate.learners.scales import short_scales
from untruncate.sample import Sample
from untruncate.sets import Box, Everything, Polytope, Set

_MOST_COLUMNS, _MOST_FACES, _ROWS_PER_COLUMN = 10, 4, 30
#: Gates see a Gaussian's faces well once the rows are many.
_MOST_ROWS, _MOST_GAUSSIAN_ROWS = 20_000, 4000
#: In log likelihood.
_CLEAR = 4.0
_UNPROVEN = (
    "The rows thin out as they would at flat edges that were applied before rounding, but also as "
    'other laws do. If they were cut, name the shape, as in within="polytope".'
)


def with_blurred_faces(
    learned: LearnedSet,
    sample: Sample,
    family: Family,
    settings: Settings,
    *,
    most_faces: int,
    sceptical: bool,
) -> LearnedSet:
    """`learned`, or flat faces that explain the cells better. `sceptical`: an edge needs proof."""
    LOG.clear()
    found, most_faces = learned.survival_set, min(most_faces, _MOST_FACES)
    normals, offsets = _finite_faces(found, sample.dim)
    if len(offsets) > most_faces or not _has_even_cells(sample, family, sceptical=sceptical):
        return learned
    if learned.selection is not None or not (contest := _contest(learned, sample, family, settings)):
        return learned
    rng, used = np.random.default_rng(settings.seed), contest.within(learned.fitted_in)
    plain = used.fit(contest.start)

    def lead_in_use(model: Faces) -> float:
        return used.fit(model, 0).loglik - plain.loglik

    LOG.update(k0=len(offsets), was=type(found).__name__, accept=False, k=-1)
    model = placed(contest, normals, offsets) if isinstance(found, Polytope) else None
    cut_first = model is not None and model.loglik > _if_sharp(contest, found) + _CLEAR
    LOG.update(cut_first=cut_first)
    if not cut_first and not lacking_caps(used, plain, rng):
        return learned
    model = grown(contest, model or placed(contest, normals, offsets), most_faces, rng)
    n_params = len(model) * sample.dim
    needed = -2 * _CLEAR if cut_first else _CLEAR + max(n_params - learned.n_params, 0)
    LOG.update(lead=round(lead_in_use(model), 1), k=len(model))
    if DEBUG: print(LOG)
    if not model or lead_in_use(model) < needed or not as_sharp_as_rounding(contest, model):
        return learned
    survival, working = _down_to_the_feet(contest, model, sample), full_cells(contest, model, len(sample.values))
    if sceptical and isinstance(found, Everything) and not _proves_an_edge(contest, model, family):
        if learned.suspect is not None:
            return learned
        return replace(learned, suspect=survival, notes=(*learned.notes, _UNPROVEN))
    if not _can_be_fitted(sample.within(working)):
        return learned
    LOG["accept"] = True
    return LearnedSet(survival, working, n_params, learned.candidates, notes=(THINNED,))


def _finite_faces(within: Set, dim: int) -> tuple[Floats, Floats]:
    if not isinstance(within, Box | Polytope):
        return np.empty((0, dim)), np.empty(0)
    normals, offsets = faces_of(within, dim)
    return normals[np.isfinite(offsets)], offsets[np.isfinite(offsets)]


def _has_even_cells(sample: Sample, family: Family, *, sceptical: bool) -> bool:
    """Whether the grid is coarse, and rounded draws can be like the rows."""
    if family.discrete or not sample.grid.coarse.any() or not 1 < sample.dim <= _MOST_COLUMNS:
        return False
    uneven = tied_columns(sample.preview(2000)) & (sample.grid.step == 0)
    return not uneven.any() and not (sceptical and short_scales(sample).any())


def _can_be_fitted(sample: Sample) -> bool:
    moments = sample.moments
    return moments.rows >= _ROWS_PER_COLUMN * sample.dim and bool((moments.min < moments.max).all())


def _contest(
    learned: LearnedSet, sample: Sample, family: Family, settings: Settings
) -> CellContest | None:
    rows = sample.preview(_MOST_GAUSSIAN_ROWS if isinstance(family, GaussianFamily) else _MOST_ROWS)
    room = 0.15 + 0.6 * sample.relative_steps().max()
    region = learned.survival_set.shrunk(-room, sample.grid.off_zero(rows))
    rows, rough = rows[region.contains(rows)], replace(settings, tolerance=1.0)
    some = replace(sample, values=rows)
    # Any law near the rows' will do, since the contest tilts it.
    for within in (learned.fitted_in, learned.survival_set, Everything()):
        if _can_be_fitted(inside := some.within(within)):
            with suppress(EstimationError):
                law = family.fit_within(inside, within, rough).law
                return CellContest(rows, law, region, sample.grid, settings)
    return None


def _if_sharp(contest: CellContest, within: Set) -> float:
    """The log likelihood if the set was applied to the recorded values."""
    strays = np.count_nonzero(~within.contains(contest.rows))
    return contest.within(within).fit(contest.start).loglik - (core.STRAY_COST + 1) * strays


def _proves_an_edge(contest: CellContest, model: Faces, family: Family) -> bool:
    normals, chance = contest.in_units(model)[0], (contest.space.dim - 1) / 2
    return any(
        starts_at_an_edge(contest.rows @ normal, widths, chance, gaussian=family.replaceable)
        for normal, widths in zip(normals, np.abs(normals) * contest.step, strict=True)
        if widths.any()
    )


def _down_to_the_feet(contest: CellContest, model: Faces, sample: Sample) -> Set:
    """Each face at the lowest row that its ramp accounts for."""
    normals, offsets = contest.in_units(model)
    reach = np.minimum(np.abs(normals) @ contest.step / 2, 4.5 * contest.blur(normals)) + 0.1
    feet = []
    for normal, lowest in zip(normals, offsets - reach, strict=True):
        heights = sample.values @ normal
        feet.append(heights.min(where=heights >= lowest, initial=np.inf) - 1e-6)
    return polytope_of(normals, np.array(feet))
