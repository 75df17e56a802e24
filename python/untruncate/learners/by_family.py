"""Running a learner in the way that suits the family."""

import dataclasses
from typing import Any

import numpy as np

from untruncate._native import core
from untruncate.families import Family, GaussianFamily, ParetoFamily, Settings, resolve_family
from untruncate.families.lognormal import log_sample
from untruncate.learners.abrupt_ends import with_abrupt_ends_settled
from untruncate.learners.auto import AutoLearner
from untruncate.learners.base import LearnedSet, Learner, UserLearner
from untruncate.learners.blurred_faces import with_blurred_faces
from untruncate.learners.box import BoxLearner
from untruncate.learners.gates.by_draws import settle_gates, shows_a_gap, simple_set_by_draws
from untruncate.learners.gates.learner import GateLearner
from untruncate.learners.gates.model import Shapes
from untruncate.learners.halfspace import HalfspaceLearner, likelihood_gain
from untruncate.learners.missed_rules import with_missed_rules
from untruncate.learners.polytope import PolytopeLearner
from untruncate.learners.soft_start import soft_or_sharp
from untruncate.sample import Sample
from untruncate.sets import Box, Everything
from untruncate.sets.log_scale import exponentials_of
from untruncate.uneven_ends import UnevenEnds

#: So few rows cannot pay for curved pieces, but a face is as sharp to a Gaussian on the values.
_FEW_ROWS = 10_000
#: In standard deviations.
_NARROW = 0.15


def learn_set(learner: Learner, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
    found = _searched(learner, sample, family, settings)
    if isinstance(learner, GateLearner | BoxLearner | HalfspaceLearner):
        found = with_abrupt_ends_settled(found, sample, family, settings)
    return found


def _searched(learner: Learner, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
    found = _learn_once(learner, sample, family, settings)
    if not isinstance(learner, AutoLearner | HalfspaceLearner | PolytopeLearner):
        return _with_lead_confirmed(found, sample, family, settings)
    most, automatic = learner.most_faces or Shapes.max_gates, isinstance(learner, AutoLearner)
    found = _by_their_ramps(found, sample, family, settings, most_faces=most, sceptical=automatic)
    found = _with_lead_confirmed(found, sample, family, settings)
    return with_missed_rules(found, sample, family, settings, most_faces=learner.most_faces)


def _with_lead_confirmed(
    found: LearnedSet, sample: Sample, family: Family, settings: Settings
) -> LearnedSet:
    if not found.declined_lead or isinstance(family, GaussianFamily):
        return found
    # Gates also gain by making up for a stand-in, or for cells that were filled in by guess.
    inexact = family.stand_in is not None or sample.grid.coarse.any()
    confirmed = not inexact or shows_a_gap(sample, found.fitted_in, family, settings)
    return found if confirmed else dataclasses.replace(found, declined_lead=0.0)


def _by_their_ramps(
    found: LearnedSet, sample: Sample, family: Family, settings: Settings, **options: Any
) -> LearnedSet:
    better = with_blurred_faces(found, sample, family, settings, **options)
    reshaped = better.n_params != found.n_params and better.n_params > sample.dim
    if not reshaped or isinstance(family, GaussianFamily):
        return better
    # The first look tilted a law that was far off, which is inexact in cells near zero.
    return with_blurred_faces(better, sample, family, settings, **options)


def _learn_once(learner: Learner, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
    soft = settings.edge == "soft"
    as_given = isinstance(family, GaussianFamily) or isinstance(learner, UserLearner)
    one_column = not as_given and sample.dim == 1 and not family.discrete
    if line := one_column and family.frame(sample, Everything()).margin is not None:
        if found := _soft_start(learner, sample, family, settings):
            return found
        soft, settings = False, dataclasses.replace(settings, edge="sharp")
    gridded = bool(sample.grid) if family.of_logs else sample.grid.coarse.any()
    inexact = gridded or (family.stand_in is not None and not line)
    by_draws = isinstance(learner, AutoLearner) and inexact and not soft
    if by_draws and (found := simple_set_by_draws(sample, family, settings)):
        return found
    # Gates would spend themselves on the cell that holds a Pareto's scale.
    if (
        by_draws
        and isinstance(family, ParetoFamily)
        and not shows_a_gap(sample, Everything(), family, settings)
    ):
        return LearnedSet(Everything())
    if line and family.of_logs is not None and isinstance(learner, GateLearner):
        found = _on_logs(learner, sample, family, settings)
        # Near zero the logs of the cells lie far apart, and the space between them is no gap.
        false = sample.grid.coarse.any() and _score(found, sample, family, settings) < 0
        return LearnedSet(Everything()) if false else found
    if as_given or line:
        return (_with_gates(learner, sample) if soft else learner).learn(sample, family, settings)
    if soft and (family.of_logs or family.stand_in):
        raise ValueError(f'edge="soft" needs a single column for the {family.name} family')
    if soft:
        return _with_gates(learner, sample).learn(sample, family, settings)
    if family.of_logs is not None and not isinstance(learner, BoxLearner):
        return _on_either_scale(learner, sample, family, settings)
    if family.stand_in is not None and not isinstance(learner, BoxLearner | HalfspaceLearner):
        family = resolve_family(family.stand_in)
    return learner.learn(sample, family, settings)


def _with_gates(learner: Learner, sample: Sample) -> Learner:
    """The learner of the same shape that can fit a soft edge."""
    if isinstance(learner, HalfspaceLearner):
        return PolytopeLearner(max_faces=1)
    if isinstance(learner, BoxLearner) and sample.dim == 1:
        return PolytopeLearner(max_faces=2)
    if not isinstance(learner, GateLearner):
        raise ValueError('edge="soft" needs within="auto", "halfspace", "polytope" or "polynomial"')
    return learner


def _soft_start(
    learner: Learner, sample: Sample, family: Family, settings: Settings
) -> LearnedSet | None:
    """One column's soft edge, or the box that was its rival if a box is what was asked for."""
    automatic = isinstance(learner, AutoLearner | BoxLearner | HalfspaceLearner)
    if settings.edge == "soft" or (settings.edge == "auto" and family.only_falls and automatic):
        box = BoxLearner().learn(sample, family, dataclasses.replace(settings, edge="sharp"))
        found = soft_or_sharp(sample, family, settings, box)
        if found is not box or isinstance(learner, BoxLearner):
            return found
    return None


def _on_logs(learner: Learner, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
    assert family.of_logs is not None
    logs = log_sample(sample)
    # The logs of a grid are an uneven one. Wide cells are settled afterwards.
    if ends := UnevenEnds.of(logs).among(sample.grid.step < _NARROW * sample.grid.spread):
        logs = logs.with_rows(ends.spread(logs.values))
    found = learner.learn(logs, family.of_logs, settings)
    working = None if found.working_set is None else exponentials_of(found.working_set)
    best = exponentials_of(found.survival_set)
    found = dataclasses.replace(found, survival_set=best, working_set=working)
    return settle_gates(found, sample, family, settings)


def _on_either_scale(
    learner: Learner, sample: Sample, family: Family, settings: Settings
) -> LearnedSet:
    """A flat cut may be flat in the logs, as a ratio is, or in the values, as a sum is."""
    found = _on_logs(learner, sample, family, settings)
    flat_shape = isinstance(learner, AutoLearner | HalfspaceLearner | PolytopeLearner)
    # An automatic search that ends in a box has found no oblique edge to be sharp.
    settled = isinstance(learner, AutoLearner) and isinstance(found.survival_set, Everything | Box)
    if settled and isinstance(found.survival_set, Everything):
        return _plane_taken_for_soft(found, sample, family, settings) or found
    if not flat_shape or settled or len(sample.rows) < 10 * sample.dim:
        return found
    options = [found, HalfspaceLearner().learn(sample, family, settings)]
    if isinstance(learner, PolytopeLearner):
        # Several faces that are flat in the values are curved in the logs.
        options.append(_on_logs(AutoLearner(), sample, family, settings))
        if len(sample.rows) <= _FEW_ROWS:
            options.append(learner.learn(sample, GaussianFamily(), settings))
    return max(options, key=lambda option: _score(option, sample, family, settings))


def _plane_taken_for_soft(
    found: LearnedSet, sample: Sample, family: Family, settings: Settings
) -> LearnedSet | None:
    """To gates on the logs, a plane in the values is soft. So is one in the logs of wide cells."""
    if not sample.grid.coarse.any():  # Otherwise this was tried first.
        return simple_set_by_draws(sample, family, settings)
    if found.suspect is None:
        return None
    plane = _on_logs(HalfspaceLearner(), sample, family, settings)
    gains = _score(plane, sample, family, settings) > 0
    return plane if gains and not shows_a_gap(sample, plane.fitted_in, family, settings) else None


def _score(option: LearnedSet, sample: Sample, family: Family, settings: Settings) -> float:
    if isinstance(option.survival_set, Everything):
        return 0.0
    strays = len(sample.rows) - sample.inside(option.survival_set).sum()
    gain = likelihood_gain(sample, family, option, settings)
    return gain - core.STRAY_COST * strays - option.n_params * np.log(len(sample.rows)) / 2
