"""Counts the rows in the layers of cells along a set's faces, against those that a fit expects."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from untruncate._arrays import Floats, Ints
from untruncate.errors import EstimationError
from untruncate.families import Family, Gaussian, GaussianFamily, Law, Settings
from untruncate.families.cells import cell_scores
from untruncate.families.product import ProductLaw
from untruncate.goodness import as_recorded, recorded_draws
from untruncate.learners.faces import Layers
from untruncate.learners.partial_layers import net_shortfall
from untruncate.sample import Sample
from untruncate.sets import Box, Halfspace, Set

#: The least shift of a layer's mean, in its standard deviations, that shows a face to be askew.
_LOPSIDED = 0.12
_FEWEST_DRAWS, _DRAWS_PER_ROW, _MOST_ROWS = 10_000, 4, 100_000
#: The scores of a law with more parameters are too dear to compute for every draw.
_MOST_SCORES = 70
_QUICK_COLUMNS = 5


class Count(NamedTuple):
    """What the rows say of one layer."""

    #: The share of its rows that it lacks.
    shortfall: float
    stderr: float
    #: Whether it is fuller at one end or in the middle: the edge is askew or curved.
    lopsided: bool


def count_layers(
    layers: Layers, gone: Floats, faces: Ints, sample: Sample, family: Family, settings: Settings
) -> dict[int, Count]:
    """For the next layer at each of `faces`. Raises EstimationError if what is left has no fit."""
    inside = sample.within(working := layers.without(gone))
    if inside.moments.rows < 2 * sample.dim + 5 or (inside.moments.min == inside.moments.max).any():
        raise EstimationError("too few cells are left")
    simple = _has_quick_mass(working, sample, family)
    rough = replace(settings, solver="newton", tolerance=settings.tolerance if simple else 0.1)
    law = family.fit_within(inside, working, rough).law
    if faces.size == 0:
        return {}
    if isinstance(law, ProductLaw) and isinstance(working, Box):
        pairs = (np.append(face, faces[layers.opposite(face)[faces]]) for face in faces)
        rows = inside.preview(_FEWEST_DRAWS)
        return {int(at[0]): _count_in_column(layers, gone, at, inside, rows, law) for at in pairs}
    rows = inside.preview(_MOST_ROWS // (5 if simple else 1))
    size = _FEWEST_DRAWS + (
        0 if simple else min(_DRAWS_PER_ROW * len(rows), 4_000_000 // sample.dim)
    )
    draws = recorded_draws(law, working, sample.grid, size, settings)
    seen, drawn = (layers.beyond(points, gone + 1, faces) for points in (rows, draws))
    exact = _exact_deficits(layers, gone, faces, inside, law, settings) if simple else None
    both, rests = sample.with_rows(np.vstack([draws, rows])), []
    for at, terms in enumerate(_absorbed_terms(law, layers, faces, both)):
        # The fit absorbs part of a shortfall. What is left of the layer's indicator shows the rest.
        slopes = np.linalg.lstsq(terms[:_FEWEST_DRAWS], drawn[at, :_FEWEST_DRAWS])[0]
        rests.append(np.append(drawn[at], seen[at]) - terms @ slopes)
    of_draws, of_rows = np.hsplit(np.array(rests), [size])
    deficits, variance = of_draws.mean(axis=1) - of_rows.mean(axis=1), 1 / size + 1 / len(rows)
    if exact is not None:
        deficits, variance = exact, 1 / inside.moments.rows
    counts = {}
    for at, face in enumerate(faces.tolist()):
        pair = np.append(at, np.flatnonzero(layers.opposite(face)[faces]))
        shortfall = net_shortfall(deficits[pair], np.atleast_2d(np.cov(of_draws[pair])), variance)
        lopsided = layers.normals is not None and _apart(
            rows[seen[at]], draws[drawn[at]], layers.drift(draws[:_FEWEST_DRAWS], face)
        )
        counts[face] = Count(*shortfall, lopsided)
    return counts


def _count_in_column(
    layers: Layers, gone: Floats, pair: Ints, inside: Sample, rows: Floats, law: ProductLaw
) -> Count:
    """Exactly, since a box leaves columns independent. `pair` is a face and any that faces it."""
    column = pair[0] % inside.dim
    values, step = inside.rows[:, column], inside.grid.step[column]
    lower, upper = _ends(layers.without(gone), inside, column)
    inner = [_ends(layers.one_further(gone, face), inside, column) for face in pair]
    # Cells that no row is near can be merged.
    middles = np.unique(rows[:, column])
    edges = np.concatenate([middles - step / 2, middles + step / 2, *inner])
    edges = np.sort(edges[(lower + step / 4 < edges) & (edges < upper - step / 4)])
    edges = np.concatenate([[lower], edges[np.diff(edges, prepend=lower) > step / 4], [upper]])
    shares, scores = law.between_edges(column, edges)
    in_layer = np.column_stack(
        [(edges[1:] < low + step / 4) | (edges[:-1] > high - step / 4) for low, high in inner]
    )
    seen = np.array([(values < low) | (values > high) for low, high in inner])
    terms = np.sqrt(shares)[:, None] * np.column_stack([np.ones(len(shares)), scores])
    rests = np.sqrt(shares)[:, None] * in_layer
    rests -= terms @ np.linalg.lstsq(terms, rests)[0]
    deficits = shares @ in_layer - seen.mean(axis=1)
    outer = (rows[:, column] < inner[0][0]) | (rows[:, column] > inner[0][1])
    lopsided = _apart(rows[outer], rows, np.where(np.arange(inside.dim) == column, np.inf, 0))
    return Count(*net_shortfall(deficits, rests.T @ rests, 1 / len(values)), lopsided)


def _ends(box: Set, sample: Sample, column: int) -> Floats:
    """Of the exact values that round into a box."""
    aligned = sample.grid.align(box)[0]
    assert isinstance(aligned, Box)
    return np.transpose(aligned.limits(sample.dim))[column]


def _has_quick_mass(within: Set, sample: Sample, family: Family) -> bool:
    """If so, the draws are needed only for rough figures."""
    if isinstance(within, Box):
        return bool(within.columns_used(sample.dim).sum() <= _QUICK_COLUMNS)
    plane = isinstance(sample.grid.align(within, gaussian=True)[0], Halfspace)
    return plane and isinstance(family, GaussianFamily)


def _exact_deficits(
    layers: Layers, gone: Floats, faces: Ints, inside: Sample, law: Law, settings: Settings
) -> Floats:
    """Each layer's share of the mass, less its share of all the rows."""
    log_masses, n = [], inside.moments.rows
    for within in (layers.without(gone), *(layers.one_further(gone, face) for face in faces)):
        own, aligned, _ = as_recorded(law, within, inside.grid)
        log_masses.append(own.log_mass(aligned, tolerance=0.02 / n**0.5, seed=settings.seed))
    seen = np.count_nonzero(layers.beyond(inside.values, gone + 1, faces) & inside.kept, axis=1)
    return -np.expm1(np.subtract(log_masses[1:], log_masses[0])) - seen / n


def _absorbed_terms(law: Law, layers: Layers, faces: Ints, points: Sample) -> Iterable[Floats]:
    """For each face, functions whose means the fit matches: its scores, or those that matter."""
    many = isinstance(law, Gaussian) or len(law.parameters()) > _MOST_SCORES
    if layers.normals is not None and many:
        return (_powers(points.rows @ normal) for normal in layers.normals[faces])
    return [recorded_scores(law, points)] * len(faces)


def recorded_scores(law: Law, points: Sample) -> Floats:
    """A constant, and the law's scores scaled to unit spread."""
    # A Gaussian's scores over a cell are close to quadratics in its middle.
    scores = law.scores(points.rows) if isinstance(law, Gaussian) else cell_scores(law, points)
    scores = np.nan_to_num(scores, posinf=0, neginf=0)  # A cell may lie where the law has no mass.
    return np.column_stack([np.ones(len(scores)), scores / (scores.std(axis=0) + 1e-300)])


def _powers(heights: Floats) -> Floats:
    heights = (heights - heights.mean()) / (heights.std() or 1)
    return np.array([np.ones(len(heights)), heights, heights**2]).T


def _apart(rows: Floats, draws: Floats, allowed: Floats) -> bool:
    """Whether some column's means or spreads differ by more than chance and the `allowed` gap."""
    dim = rows.shape[1]
    if dim == 1 or min(len(rows), len(draws)) < 5 * dim:
        return False
    least, centre, allowed = 1e-9 * np.abs(draws[0]), draws.mean(axis=0), np.tile(allowed, 2)
    rows, draws = (np.hstack([own, np.abs(own - centre)]) for own in (rows, draws))
    spread = draws.std(axis=0)
    varies = spread > np.tile(least, 2)
    gaps = (np.abs(rows.mean(axis=0) - draws.mean(axis=0)) - allowed)[varies] / spread[varies]
    chance = (3.5 + np.log(dim) / 2) * np.sqrt(1 / len(rows) + 1 / len(draws))
    return bool((gaps > max(chance, _LOPSIDED)).any())
