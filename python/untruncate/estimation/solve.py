"""From rows and a settled set to a checked `Fit`."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from untruncate._arrays import Floats, Ints, frozen
from untruncate.errors import EstimationError
from untruncate.estimation.misfit import (
    answer_despite_misfit,
    explain_failure,
    in_doubt,
    is_unbounded,
    uncorrected,
    without_extrapolation,
    without_false_cut,
)
from untruncate.estimation.uncut_rivals import uncut_rival
from untruncate.families import Estimate, Family, Gaussian, Settings
from untruncate.families.cells import cell_scores, is_wide, total_log_density
from untruncate.goodness import CHECKED_ROWS, check_fit
from untruncate.learners import AutoLearner, LearnedSet, Learner
from untruncate.results.fit import Fit
from untruncate.results.recipe import Recipe
from untruncate.sample import Sample, Split
from untruncate.sets import Everything
from untruncate.uncertainty import (
    MOST_DENSE,
    BiasedUncertainty,
    DenseUncertainty,
    InflatedUncertainty,
    edge_inflation,
    survey_covariance,
)

_TINY_MASS = 1e-3


def fit_learned(
    sample: Sample,
    found: LearnedSet,
    family: Family,
    settings: Settings,
    *,
    learner: Learner | None,
    check: bool,
    rescue: bool = True,
) -> Fit:
    """Fits within a set that is settled. With `check`, a misfit may change the answer.

    With `rescue` too, a set that has no fit is examined for the cause, which can be slow.
    """

    def attempt(own_family: Family, own_set: LearnedSet = found) -> Fit:
        rows = sample if own_set is found or learner is None else sample.within(found.survival_set)
        if own_family is not family:
            own_family.validate(rows, settings)
            own_set = replace(own_set, declined_lead=0.0)  # That was over the first family.
        return _fit_once(rows, own_set, own_family, settings, learner, check=check)

    guessed = isinstance(learner, AutoLearner)
    try:
        result = attempt(family)
    except EstimationError as error:
        if not (check and rescue):
            raise
        if guessed and (plain := _without_the_edge(sample, found, family, settings, learner)):
            return plain
        raise explain_failure(error, family, attempt) from None
    if in_doubt(result):
        result = answer_despite_misfit(result, family, attempt, guessed=guessed)
    if not (check and guessed) or isinstance(found.survival_set, Everything):
        return result
    uncut = partial(attempt, family, LearnedSet(Everything()))
    if family.replaceable and is_unbounded(result):
        return without_extrapolation(result, uncut())
    unproven = family.alternatives and result.misfit is None and settings.mass is None
    if unproven and (rival := uncut_rival(result, sample, family, found)):
        reason = rival.as_misfit(f"{family.name} family")
        return without_false_cut(result, reason, uncut() if family.replaceable else None)
    return result


def _without_the_edge(
    sample: Sample, found: LearnedSet, family: Family, settings: Settings, learner: Learner | None
) -> Fit | None:
    """For a guessed edge with no finite maximum: an answer, if the family is to blame.

    If a member that keeps almost nothing does fit, the rows may be a far tail of the family, and
    the failure stands. Otherwise, or if coarse cells blur it, the edge proves no truncation.
    """
    if settings.native_mass() is not None or settings.solver != "newton" or not family.replaceable:
        return None
    with suppress(EstimationError):
        bounded = fit_learned(
            sample, found, family, replace(settings, min_mass=1e-4), learner=learner, check=True
        )
        if bounded.rejected is not None:
            return bounded
        if bounded.misfit is None and not sample.grid.coarse.any():
            return None
    plain = _fit_once(
        sample,
        LearnedSet(Everything(), candidates=found.candidates),
        family,
        settings,
        learner,
        check=True,
    )
    reason = (
        f"Misfit: the rows end at a sharp edge, but no {family.name} law fits behind it. "
        "Try another family, or transform the columns. Shown"
    )
    return uncorrected(plain, found.survival_set, reason)


def _fit_once(
    sample: Sample,
    found: LearnedSet,
    family: Family,
    settings: Settings,
    learner: Learner | None,
    *,
    check: bool,
) -> Fit:
    # A known set's rows were tested on the way in.
    parts = sample.split(None if learner is None else found.survival_set, found.working_set)
    used = parts.used
    try:
        if used is not sample:
            family.validate(used, settings)
    except ValueError as error:
        raise EstimationError(
            f"the rows inside {found.fitted_in} cannot be fitted: {error}"
        ) from None
    estimate = found.estimate or family.fit_within(used, found.fitted_in, settings)
    preview, verdict = frozen(used.preview(CHECKED_ROWS)), None
    if check:
        with suppress(EstimationError):  # An oracle of tiny mass can be fitted but not drawn from.
            verdict = check_fit(
                used,
                preview,
                estimate.law,
                found.fitted_in,
                settings,
                found.selection,
                rule=found.suspect or found.survival_set,
            ).with_rival(found.declined_lead, sample.moments.weight)
    totals = _totals(estimate, parts, found, blurred=learner is not None and bool(sample.grid))
    in_layer = np.array([own.sign * ~own.inner.contains(preview) for own in found.doubtful_layers])
    layer_shares = in_layer.sum(axis=-1) / len(preview)
    return Fit(
        _with_full_uncertainty(estimate, used, found, preview, in_layer),
        family=family.name,
        names=sample.names,
        survival_set=found.survival_set.named(sample.names),
        learned=learner is not None,
        strays=frozen(parts.strays, np.intp),
        resolution=frozen(sample.grid.step),
        check=verdict,
        selection=found.selection,
        notes=(*found.notes, *family.notes(estimate.law)),
        _candidates=found.candidates,
        _recipe=Recipe(
            family,
            settings,
            sample.grid,
            found.fitted_in,
            preview,
            learner,
            share_used=used.moments.weight / totals["n_rows"],
            layer_shares=layer_shares,
            log_mass=estimate.log_mass,
        ),
        **totals,
    )


def _totals(
    estimate: Estimate, parts: Split, found: LearnedSet, *, blurred: bool
) -> dict[str, float]:
    """The estimate's figures, carried from the working set out to the survival set.

    The mass and the log likelihood are left for `Fit` to integrate unless they come for free.
    """
    used, margin = parts.used.moments.weight, parts.margin
    totals = {"n_rows": used, "_log_density": estimate.loglik + used * estimate.log_mass}
    if estimate.log_mass_stderr is not None:
        totals["_log_mass_stderr"] = estimate.log_mass_stderr
    if found.working_set is None:
        return totals | {"log_mass": estimate.log_mass, "loglik": estimate.loglik}
    if margin is not None:
        totals["n_rows"] += margin.moments.weight
        totals["_log_density"] += total_log_density(estimate.law, margin)
    if blurred and margin is not None:
        totals |= {"_working_log_mass": estimate.log_mass, "_working_loglik": estimate.loglik}
    # A blurred edge has no one position and a tiny set is hard to hit, but rows can be counted.
    if (blurred and margin is not None) or estimate.log_mass < np.log(_TINY_MASS):
        totals["log_mass"] = min(estimate.log_mass + np.log(totals["n_rows"] / used), 0.0)
    return totals


def _with_full_uncertainty(
    estimate: Estimate, sample: Sample, found: LearnedSet, preview: Floats, in_layer: Ints
) -> Estimate:
    def scores_of(rows: Floats) -> Floats:
        # But for a Gaussian, a cell's middle may lie off the support.
        if is_wide(sample) or (sample.grid and not isinstance(estimate.law, Gaussian)):
            return cell_scores(estimate.law, sample.with_rows(rows))
        return estimate.law.scores(rows)

    uncertainty = estimate.uncertainty
    if sample.survey and sample.weights is not None:
        bread, centre = uncertainty.matrix(), sample.moments_of(scores_of).mean
        scores = replace(sample, weights=sample.weights**2).moments_of(scores_of)
        meat = scores.weight * (scores.cov + np.outer(scores.mean - centre, scores.mean - centre))
        uncertainty = DenseUncertainty(survey_covariance(bread, meat, sample.weights[sample.kept]))
    factor = edge_inflation(found.n_params, sample.effective_rows) + estimate.monte_carlo_share
    uncertainty = InflatedUncertainty(uncertainty, factor)
    if found.doubtful_layers and len(estimate.law.parameters()) <= MOST_DENSE:
        own, sizes = scores_of(preview), np.array([layer.doubt for layer in found.doubtful_layers])
        pulls = (in_layer @ (own - own.mean(axis=0))).T * sample.moments.weight / len(preview)
        uncertainty = BiasedUncertainty(uncertainty, estimate.uncertainty, pulls, sizes)
    return replace(estimate, uncertainty=uncertainty)
