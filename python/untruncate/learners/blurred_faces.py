"""A second look at a set that was learned on a coarse grid, by the likelihood of the cells.

The other learners take a blurred face for a soft one, and a fit absorbs much of one that they miss.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families import Family, GaussianFamily, Settings
from untruncate.learners.base import LearnedSet, with_winner
from untruncate.learners.blurred_start import FAVOUR, starts_at_an_edge
from untruncate.learners.cell_contest import CellContest, Faces
from untruncate.learners.face_search import FaceSearch
from untruncate.learners.faces import faces_of, finite_faces, with_faces
from untruncate.learners.gates.model import describe_faces
from untruncate.learners.gates.rows import tied_columns
from untruncate.learners.rounded_edges import THINNED
from untruncate.learners.scales import short_scales
from untruncate.sample import Sample
from untruncate.sets import Box, Everything, Polytope, Set
from untruncate.sets.log_scale import OnLogScale

_MOST_COLUMNS, _MOST_FACES, _ROWS_PER_COLUMN = 10, 4, 30
_MOST_ROWS = 20_000
#: Gates seldom miss a Gaussian's face in more rows than that, and this many place them.
_GAUSSIAN_ROWS = 4000
#: More columns get fewer rows.
_FULL_COLUMNS = 4
#: In log likelihood.
_CLEAR = 4.0
#: A face at this cosine to one that was already found is on the same edge.
_SAME_EDGE = 0.8
_UNPROVEN = (
    "Some rows are lacking, as at a flat edge that was applied before rounding, but another family "
    'could explain that too. If they were cut there, name the shape, as in within="polytope".'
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
    """`learned`, or flat faces that explain the cells better. If `sceptical`, they need proof."""
    found, most_faces = learned.survival_set, min(most_faces, _MOST_FACES)
    normals, offsets = finite_faces(found, sample.dim)
    trusted = isinstance(family, GaussianFamily) and len(sample.values) > _MOST_ROWS
    if (trusted and not isinstance(found, Polytope)) or len(offsets) > most_faces:
        return learned
    if learned.selection is not None or not _has_even_cells(sample, family, sceptical=sceptical):
        return learned
    if (contest := _contest(learned, sample, family, settings)) is None:
        return learned
    search, used = FaceSearch(contest, settings.seed), contest.within(_claimed(learned, sample))
    # A box's ramps are its outer cells, which were judged already.
    model = search.placed(normals, offsets) if isinstance(found, Polytope) else None
    if isinstance(found, OnLogScale):  # Flat faces look curved there, and take more numbers.
        model = search.grown(contest.plain, min(learned.n_params // sample.dim, most_faces))
    cut_first = model is not None and model.loglik > _loglik_if_sharp(contest, found) + _CLEAR
    if not cut_first and (trusted or not search.finds_rows_lacking(used)):
        return learned
    model = search.grown(model or search.placed(normals, offsets), most_faces)
    n_params = len(model) * sample.dim
    # Faces that were cut first are better placed by their ramps, so they need only hold their own.
    needed = -2 * _CLEAR if cut_first else _CLEAR + 2 * max(n_params - learned.n_params, 0)
    if not model or (lead := used.lead(model)) < needed:
        return learned
    survival, working = search.to_the_feet(model, sample.values), search.full_cells(model, sample)
    proven = _beat_smooth_shapes(contest, model, normals, _margin(family, sceptical=sceptical))
    if proven and sceptical and not (cut_first and len(model) == len(offsets)):
        proven = not search.finds_rows_lacking(contest.within(working), beyond_doubt=True) and (
            not isinstance(found, Everything) or _beats_skew(contest, model, family)
        )
    if not (proven and _can_be_fitted(sample.within(working))):
        return replace(learned, suspect=learned.suspect or survival, cautions=(_UNPROVEN,))
    ranked = with_winner(learned.candidates, describe_faces(len(model)), max(lead, 0))
    return LearnedSet(survival, working, n_params, ranked, notes=(THINNED,))


def _claimed(learned: LearnedSet, sample: Sample) -> Set:
    """Where the cells should be full. A box that retreats past one layer hides its wrong shape."""
    found, working = learned.survival_set, learned.fitted_in
    if not (isinstance(found, Box) and isinstance(working, Box)):
        return working
    outer, inner = (faces_of(own, sample.dim)[1] for own in (found, working))
    deepest = np.where(np.isfinite(outer), outer + np.tile(sample.grid.step, 2), inner)
    return with_faces(found, np.minimum(inner, deepest))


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
    most = _GAUSSIAN_ROWS if isinstance(family, GaussianFamily) else _MOST_ROWS
    rows = sample.preview(most * _FULL_COLUMNS // max(sample.dim, _FULL_COLUMNS))
    room = 0.15 + 0.6 * sample.relative_steps().max()
    region = learned.survival_set.shrunk(-room, sample.grid.off_zero(rows))
    some = replace(sample, values=rows[region.contains(rows)])
    # Any law near the rows' will do, since the contest tilts it.
    for within in (learned.fitted_in, learned.survival_set, Everything()):
        if _can_be_fitted(inside := some.within(within)):
            with suppress(EstimationError):
                law = family.fit_within(inside, within, replace(settings, tolerance=1.0)).law
                return CellContest(some.values, law, region, sample.grid, settings)
    return None


def _loglik_if_sharp(contest: CellContest, within: Set) -> float:
    """If the set was applied to the recorded values."""
    strays = int(np.count_nonzero(~within.contains(contest.rows)))
    return contest.within(within).plain.loglik - (core.STRAY_COST + 1) * strays


def _margin(family: Family, *, sceptical: bool) -> float:
    """By which a new face must beat a smooth shape: less if the family or the shape was named."""
    return _CLEAR / 2 * family.replaceable if sceptical else -_CLEAR


def _beat_smooth_shapes(contest: CellContest, model: Faces, known: Floats, margin: float) -> bool:
    """Whether each face but those along `known` normals does better than a change of shape."""
    edges = [contest.white_plane(normal, 0)[:-1] for normal in known]
    return all(
        model.loglik > contest.bent(model.without(face), normal).loglik + margin
        for face, normal in enumerate(model.planes[:-1].T)
        if not any(edge @ normal > _SAME_EDGE for edge in edges)
    )


def _beats_skew(contest: CellContest, model: Faces, family: Family) -> bool:
    normals = contest.in_units(model)[0]
    chance = (contest.space.dim - 1) / 2 if family.replaceable else -FAVOUR
    return any(
        starts_at_an_edge(contest.rows @ normal, widths, chance, gaussian=family.replaceable)
        for normal, widths in zip(normals, np.abs(normals) * contest.step, strict=True)
        if widths.any()
    )
