"""The ways from screened rows to a solution: within known limits, a known set, or a learned one."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from untruncate._arrays import Bools, Ints
from untruncate.errors import EstimationError
from untruncate.families import Settings
from untruncate.goodness import FitCheck
from untruncate.learners import (
    AutoLearner,
    BoxLearner,
    HalfspaceLearner,
    Learner,
    PolynomialLearner,
    PolytopeLearner,
)
from untruncate.learners.partial_layers import OVERFULL, too_few_cells
from untruncate.regression import joint
from untruncate.regression.check import check_regression
from untruncate.regression.edge_evidence import working_rows
from untruncate.regression.edge_search import learn_edges
from untruncate.regression.edges import edges_as_set, inside, limits_of
from untruncate.regression.hidden_edges import hidden_edge_pvalue
from untruncate.regression.likelihood import fit_rows
from untruncate.regression.limits import set_limits, without_empty_cells
from untruncate.regression.rounded_limits import at_foot_of_ramp, with_doubts
from untruncate.regression.sandwich import score_covariance
from untruncate.regression.screening import Data
from untruncate.regression.solution import Solution
from untruncate.results import Fit
from untruncate.sets import Box, Everything, Set
from untruncate.uncertainty import edge_inflation

#: The shapes that the conditional likelihood can learn: the degree and number of flat edges.
_EDGES: dict[type, dict[str, Any]] = {
    BoxLearner: {"degree": 0, "most": 2},
    HalfspaceLearner: {"degree": 1, "most": 1},
    PolytopeLearner: {"degree": 1, "most": 8},
    PolynomialLearner: {"degree": 1, "most": 1},
    AutoLearner: {"degree": 1, "most": 4, "sceptical": True},
}
#: A response with fewer distinct values ends abruptly whether or not it was cut.
_FEWEST_LEVELS = 5
_FEW_LEVELS = (
    "The response takes too few values for an edge to be seen, so none was sought. If it was cut, "
    "give lower or upper."
)
#: Covariates that a flat edge and a quadratic one may involve.
_MOST_SLOPES, _MOST_CURVED = 200, 10
#: Below this p-value the edges may have missed something, and a longer search is worth its time.
WORTH_SEARCHING = 0.05


@dataclass(frozen=True)
class Options:
    #: "auto", "gaussian" or "any".
    covariates: str
    #: "model", "robust" or "cluster".
    cov_type: str
    settings: Settings
    #: The limits that leave out censored rows, whatever else limits the response.
    uncensored: tuple[float, float]
    #: Whether the response may be taken to lie on an uneven grid.
    may_spread: bool = False


@dataclass(frozen=True, eq=False)
class Outcome:
    solution: Solution
    survival_set: Set
    #: The rows that were fitted, with their limits.
    data: Data
    strays: Ints
    #: About edges that the rounding leaves in too much doubt.
    cautions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    #: How many numbers describe a learned set, and the gain of a rule that was not believed.
    n_params: int = 0
    declined_lead: float = 0.0

    def check(self, seed: int, **options: Any) -> FitCheck:
        rows, data = self.data.rows, self.data
        model = self.solution.model(rows)
        return check_regression(
            rows, model, survey=data.survey, clusters=data.clusters, seed=seed, **options
        ).with_rival(self.declined_lead, len(rows))

    def doubt(self, seed: int) -> float:
        """A p-value against the edges being all that there are."""
        rows = self.data.rows
        hidden = hidden_edge_pvalue(rows, self.solution.model(rows), seed, survey=self.data.survey)
        return min(self.check(seed, most=50_000).pvalue, hidden)


def in_limits(data: Data, within: Set, options: Options) -> Outcome:
    """The conditional fit to rows that carry their limits."""
    rows = data.rows
    if np.isfinite(options.uncensored).any():
        low, high = options.uncensored
        rows = replace(rows, lower=np.maximum(rows.lower, low), upper=np.minimum(rows.upper, high))
    lower, upper = np.broadcast_arrays(rows.lower, rows.upper)
    rows = replace(rows, lower=np.array(lower), upper=np.array(upper))
    data = replace(data, rows=rows)
    data.require_enough()
    model, sums = fit_rows(rows, data.terms.names)
    meat = totals = None
    if options.cov_type != "model":
        meat, totals = score_covariance(
            rows, model, sums.information, survey=data.survey, clusters=data.clusters
        )
    solution = Solution.of(rows, model, sums, meat)
    if totals is not None:
        solution = solution.in_clusters(rows, sums, totals)
    return Outcome(solution, within, data, np.empty(0, np.intp))


def in_set(data: Data, within: Set, options: Options) -> Outcome:
    """For rows that all lie in the set."""
    return _sharpened(conditional_in(data, within, options), within, options)


def learned(data: Data, learner: Learner, options: Options) -> Outcome:
    """Flat edges first. If the rows cast doubt on those, curved ones are tried as well."""
    shape, count = _EDGES.get(type(learner)), len(data.terms.covariates)
    if len(np.unique(data.rows.thinned(2000).response)) < _FEWEST_LEVELS:
        return replace(in_limits(data, Everything(), options), cautions=(_FEW_LEVELS,))
    if shape is None or options.covariates == "gaussian":
        return _by_joint_search(data, learner, options)
    shape = shape | {"most": min(shape["most"], learner.most_faces or shape["most"])}
    if shape["degree"] and count > _MOST_SLOPES:
        raise ValueError(
            f"an edge can be learned over at most {_MOST_SLOPES} covariates, not {count}. Give "
            'lower or upper, or within="box" for unknown limits on the response alone'
        )
    attempts = [partial(_by_edges, data, shape, options)]
    if shape["degree"] and options.covariates == "auto" and joint.obstacle(data) is None:
        attempts.append(partial(_by_joint_search, data, learner, options))
    if isinstance(learner, AutoLearner | PolynomialLearner) and 0 < count <= _MOST_CURVED:
        attempts.append(partial(_by_edges, data, shape | {"degree": 2, "most": 2}, options))
    best, best_pvalue, failures = None, -1.0, []
    for attempt in attempts:
        try:
            outcome = attempt()
        except EstimationError as error:
            failures.append(error)
            continue
        # Finding nothing does not answer an edge that was found but could not be fitted.
        if failures and best is None and isinstance(outcome.survival_set, Everything):
            continue
        pvalue = outcome.doubt(options.settings.seed) if attempts[1:] else 1
        if pvalue > 5 * best_pvalue:
            best, best_pvalue = outcome, pvalue
        if best_pvalue > WORTH_SEARCHING:
            break
    if best is None:
        raise failures[0]
    return best


def conditional_in(data: Data, within: Set, options: Options) -> Outcome:
    rows = data.rows
    scale = (
        1.0 if isinstance(within, Box) else fit_rows(rows.unlimited(), data.terms.names)[0].sigma
    )
    limits = set_limits(within, data.joined(), scale, rows.n_threads)
    limited = rows.limited(*limits)
    # A limit on a value of the grid may be a strict one.
    ends = zip(limits, (limited.lower, limited.upper), strict=True)
    with np.errstate(invalid="ignore"):
        on_grid = tuple(np.abs(given - aligned) > 0.499 * rows.step for given, aligned in ends)
    return in_limits(replace(data, rows=without_empty_cells(limited, on_grid)), within, options)


def _by_edges(data: Data, shape: dict[str, Any], options: Options) -> Outcome:
    rows = data.rows
    plain = data.without_design().rows
    if plain.weights is not None:
        counts = np.ceil(plain.weights * min(1.0, 1e6 / plain.weights.sum())).astype(np.intp)
        plain = replace(plain, weights=None).take(np.repeat(np.arange(len(plain)), counts))
    trial = learn_edges(plain, fit_rows(plain, data.terms.names)[0], **shape)
    edges, kept, layers = working_rows(trial, plain)
    if len(kept) != len(rows):
        kept = inside(edges, rows)
    used = data.take(kept)
    found = tuple(at_foot_of_ramp(edge, rows) for edge in trial.edges)
    outcome = in_limits(
        used.limited(*limits_of(edges, used.rows)), edges_as_set(found, rows), options
    )
    outcome = _sharpened(outcome, edges_as_set(edges, rows), options)
    outcome = with_learned_edge(outcome, data, inside(found, rows), sum(e.n_params for e in edges))
    outcome = replace(outcome, notes=(OVERFULL,) * any(layer.heaped for layer in layers))
    if not (doubts := [doubt for own in layers if not own.left_out for doubt in own.doubts]):
        return outcome
    fitted = outcome.data.rows
    cells = np.median(np.ravel(fitted.upper - fitted.lower)) / rows.step
    return replace(
        outcome,
        solution=with_doubts(outcome.solution, doubts, fitted),
        cautions=too_few_cells(data.terms.response, cells),
    )


def with_learned_edge(outcome: Outcome, data: Data, survivors: Bools, n_params: int) -> Outcome:
    """A fit to some of the `survivors` of `data`, carried out to them all."""
    n_rows = data.rows.count(survivors)
    solution = outcome.solution.among(n_rows)
    solution = replace(solution, cov=edge_inflation(n_params, n_rows) * solution.cov)
    return replace(outcome, solution=solution, strays=data.positions[~survivors], n_params=n_params)


def _sharpened(outcome: Outcome, working: Set, options: Options) -> Outcome:
    """The joint Gaussian's solution in place of the conditional one, where that is sound."""
    data, told = outcome.data, options.covariates == "gaussian"
    if told:
        _require_joint(data, options)
    elif isinstance(working, Box | Everything) or not (
        _joint_is_open(data, options) and joint.is_promising(outcome.solution)
    ):
        return outcome
    try:
        fit = joint.fit_jointly(data, working, options.settings)
    except EstimationError:
        if told:
            raise
        return outcome
    return _with_joint(outcome, fit, options)


def _with_joint(outcome: Outcome, fit: Fit, options: Options) -> Outcome:
    told = options.covariates == "gaussian"
    if not told and not (_joint_is_open(outcome.data, options) and joint.looks_gaussian(fit)):
        return outcome
    solution = joint.read_off(fit, outcome.solution, outcome.data)
    return (
        replace(outcome, solution=solution)
        if told or joint.agree(solution, outcome.solution)
        else outcome
    )


def _joint_is_open(data: Data, options: Options) -> bool:
    plain_errors = options.cov_type == ("robust" if data.survey else "model")
    uncensored = bool(np.isinf(options.uncensored).all())
    return options.covariates != "any" and plain_errors and uncensored and not joint.obstacle(data)


def _require_joint(data: Data, options: Options) -> None:
    if not _joint_is_open(data, options):
        reason = joint.obstacle(data) or "it has no robust or clustered errors and no censoring"
        raise ValueError(f'covariates="gaussian" cannot be used: {reason}')


def _by_joint_search(data: Data, learner: Learner, options: Options) -> Outcome:
    """Learns the set as `fit` would, which takes the covariates to be Gaussian."""
    advice = (
        'Use within="auto" or a named shape, which need assume nothing about the covariates, '
        "or give the set"
    )
    if options.covariates == "gaussian":
        _require_joint(data, options)
    if reason := joint.obstacle(data) or 'covariates is "any"' * (options.covariates == "any"):
        raise ValueError(
            f"this kind of set is learned from a joint Gaussian, but {reason}. {advice}"
        )
    fit = joint.fit_jointly(data, learner, options.settings)
    if fit.check is not None and fit.check.misfit and options.covariates != "gaussian":
        raise EstimationError(
            f"this kind of set is learned from a joint Gaussian, which the rows do not follow "
            f"(worst in {fit.check.worst}). {advice}"
        )
    survivors = np.ones(len(data.rows), dtype=bool)
    survivors[fit.strays] = False
    # Cells along the edge may be only partly filled.
    working = fit._recipe.working_set if data.rows.step and fit._recipe else fit.survival_set
    used = survivors & working.contains(data.joined())
    outcome = conditional_in(data.take(used), working, options)
    outcome = replace(outcome, survival_set=fit.survival_set)
    cut = not isinstance(fit.survival_set, Everything)
    outcome = with_learned_edge(outcome, data, survivors, cut * len(data.terms.columns))
    return _with_joint(outcome, fit, options)
