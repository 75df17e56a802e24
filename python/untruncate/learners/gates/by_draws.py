"""Judging a set by draws from its fit, where gates would spend themselves on something else.

That is the shapes of the cells on a coarse grid, or those of a family that gates cannot hold.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from untruncate._arrays import Floats
from untruncate.errors import EstimationError
from untruncate.families import Family, GaussianFamily, Settings
from untruncate.goodness import FitCheck
from untruncate.learners.base import Candidate, LearnedSet
from untruncate.learners.gates.directions import MAX_COLUMNS, extend_directions
from untruncate.learners.gates.holes import HoleFinder
from untruncate.learners.gates.model import NO_TRUNCATION, Model, Shapes, coefficient_penalty
from untruncate.learners.gates.rows import LearningRows, learning_rows
from untruncate.learners.gates.simple import SimpleSet, rows_and_draws, simple_sets
from untruncate.learners.gates.space import GaussianSpace
from untruncate.learners.halfspace import likelihood_gain
from untruncate.learners.rounded_edges import settle_rounded_edges
from untruncate.learners.scales import without_scale_ends
from untruncate.sample import Sample
from untruncate.sets import Set

_COMPARED_ROWS = 50_000


def simple_set_by_draws(sample: Sample, family: Family, settings: Settings) -> LearnedSet | None:
    """A box or a halfspace with real edges, if rows recorded from its fit would be like these."""
    if sample.dim > MAX_COLUMNS and not isinstance(family, GaussianFamily):
        return None
    rng = np.random.default_rng(settings.seed)
    rows = learning_rows(sample, family, rng)
    if not rows.enough:
        return None

    def score(within: Set, n_params: int) -> float:
        gain = likelihood_gain(sample, family, LearnedSet(within), settings)
        return gain - coefficient_penalty(len(sample.values)) * n_params

    passed_over: list[LearnedSet] = []
    for found in simple_sets(sample, family, settings, rows):
        learned = found.learned
        if not (found.exact and _leaves_no_gap(found, sample, rows, family, settings, rng)):
            passed_over.append(learned)
            continue
        # A halfspace must not stand in for a box that explains the rows better.
        beaten = any(
            score(box.survival_set, box.n_params) > score(learned.survival_set, learned.n_params)
            for box in passed_over
        )
        if not beaten and 0 < (own := score(learned.fitted_in, learned.n_params)) < np.inf:
            ranked = Candidate(found.name, own, "chosen"), Candidate(NO_TRUNCATION, 0.0)
            learned = replace(learned, candidates=ranked)
            gaussian = isinstance(family, GaussianFamily)
            return without_scale_ends(learned, sample) if gaussian else learned
    return None


def _leaves_no_gap(
    found: SimpleSet,
    sample: Sample,
    rows: LearningRows,
    family: Family,
    settings: Settings,
    rng: np.random.Generator,
) -> bool:
    space, directions, further = GaussianSpace(rows.dithered), np.eye(sample.dim), 0
    if isinstance(family, GaussianFamily):
        # Rounding alone can carry an oblique edge into one more direction, so that is compared too.
        own, white = found.directions(space), space.sample(rows.dithered)
        directions = extend_directions(white, own, rng, settings.n_threads)
        further = directions.shape[1] - own.shape[1]
        if further > (found.name == "halfspace") or directions.shape[1] > MAX_COLUMNS:
            return False
    view = _View(space, directions, last_is_further=bool(further))
    return _is_like_its_draws(sample, found.learned.fitted_in, family, settings, view, rng)


def shows_a_gap(sample: Sample, within: Set, family: Family, settings: Settings) -> bool:
    """Whether rows recorded from the fit in a set would fill some place that these leave empty."""
    view = _View(GaussianSpace(sample.preview(_COMPARED_ROWS)), np.eye(sample.dim))
    rng = np.random.default_rng(settings.seed)
    return not _is_like_its_draws(sample, within, family, settings, view, rng)


class _View(NamedTuple):
    space: GaussianSpace
    directions: Floats
    last_is_further: bool = False


def _is_like_its_draws(
    sample: Sample,
    within: Set,
    family: Family,
    settings: Settings,
    view: _View,
    rng: np.random.Generator,
) -> bool:
    rough = replace(settings, tolerance=0.1)
    try:
        seen, drawn = rows_and_draws(sample, within, family, rough, most=_COMPARED_ROWS)
    except EstimationError:
        return False

    def placed(points: Floats) -> Floats:
        """Ties are broken alike on both sides, so the cells' shapes cancel."""
        spread = points + sample.grid.step * (rng.random(points.shape) - 0.5)
        return np.asfortranarray(view.space.standardise(spread) @ view.directions)

    seen, drawn = placed(seen), placed(drawn)
    if view.last_is_further and FitCheck.comparing(seen[:, -1:], drawn[:, -1:], [""]).pvalue < 0.01:
        return False
    cloud = drawn, np.full(len(drawn), 1 / len(drawn))
    ungated = Model(np.empty(0), view.directions, view.directions)
    finder = HoleFinder(ungated, seen, cloud, rng, settings.n_threads, doubt=2)
    return not finder.starts(Shapes())


def settle_gates(
    learned: LearnedSet, sample: Sample, family: Family, settings: Settings
) -> LearnedSet:
    """Gates see cells filled at random, so they follow cells that a rule only cut through."""
    if not sample.grid.coarse.any() or learned.working_set is None:
        return learned
    return settle_rounded_edges(learned, sample, family, settings)
