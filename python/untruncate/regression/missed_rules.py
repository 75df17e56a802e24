"""A second look at a regression's learned set, for the plain rules that its searches miss."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.goodness import MISFIT_LEVEL
from untruncate.learners import AutoLearner, HalfspaceLearner, Learner, PolytopeLearner
from untruncate.learners.faces import both, finite_faces
from untruncate.learners.plain_rules import (
    CLEAR,
    FURTHER,
    MENDED,
    MOST_RULES,
    PlainRule,
    RuleScan,
    is_worth_a_look,
    only_approximates,
)
from untruncate.learners.skew import gradual_start_gain
from untruncate.regression.edge_evidence import unrounded
from untruncate.regression.likelihood import Rows
from untruncate.regression.limits import between
from untruncate.regression.log_scale import gain_on_log_scale
from untruncate.regression.routes import (
    WORTH_SEARCHING,
    Options,
    Outcome,
    conditional_in,
    in_limits,
    with_learned_edge,
)
from untruncate.regression.screening import Data
from untruncate.sets import Set

_DRAWS, _MOST_COPIES, _TRIES = 12_000, 8, 20


def with_missed_rules(outcome: Outcome, data: Data, learner: Learner, options: Options) -> Outcome:
    """`outcome`, or the fit to `data` in a set that accounts for what it leaves empty."""
    dim, seed = len(data.terms.columns), options.settings.seed
    flat = isinstance(learner, HalfspaceLearner | PolytopeLearner)
    if not (flat or isinstance(learner, AutoLearner)) or outcome.cautions:
        return outcome
    if options.covariates == "gaussian" or not is_worth_a_look(len(data.rows), dim, gaussian=False):
        return outcome
    enough = not is_worth_a_look(len(data.rows), dim, gaussian=True)
    if enough and outcome.check(seed, most=len(data.rows)).pvalue > WORTH_SEARCHING:
        return outcome
    best, first_lead = outcome, 0.0
    # A rule shows in which rows exist, not in their survey weights.
    plain = replace(data, rows=replace(data.rows, weights=None)) if data.survey else data
    look = _Look(plain, replace(options, cov_type="model"))
    with suppress(EstimationError, ValueError):
        for _ in range(MOST_RULES + 1):
            needed = FURTHER if first_lead else CLEAR
            lead, rule = look.strongest(best, needed, flat=flat)
            if rule is None or lead < needed:
                if best is outcome or best.check(seed).pvalue > MENDED:
                    return best
                break
            first_lead = first_lead or lead
            within, size = look.with_rule(best, rule)
            if isinstance(learner, HalfspaceLearner) and len(finite_faces(within, dim)[1]) > 1:
                break
            if not flat and not best.n_params and not look.beats_skew(best, lead):
                break
            best = _fitted_in(within, size, data, options)
    return replace(outcome, declined_lead=first_lead * (first_lead > -np.log(MISFIT_LEVEL)))


class _Look:
    def __init__(self, data: Data, options: Options) -> None:
        self._data, self._options, self._columns = data, options, data.joined()
        self._rng = np.random.default_rng(options.settings.seed)

    def strongest(
        self, outcome: Outcome, needed: float, *, flat: bool
    ) -> tuple[float, PlainRule | None]:
        """The rule that gains most past its cost, by the likelihood itself."""
        old, dim = outcome.survival_set, self._columns.shape[1]
        survivors, draws = self._columns[old.contains(self._columns)], self._draws(outcome)
        scan = RuleScan(survivors, draws, len(outcome.data.rows) / len(draws), np.arange(dim))
        if not (rules := scan.hopeful(needed, flat=flat, logs=False)):
            return 0.0, None
        base = self._loglik(old)
        leads = [self._loglik(both(old, rule.as_set(), dim)) - base - rule.cost for rule in rules]
        return max(leads), rules[np.argmax(leads)]

    def with_rule(self, outcome: Outcome, rule: PlainRule) -> tuple[Set, int]:
        """The set and its count of numbers."""
        joined = both(outcome.survival_set, rule.as_set(), self._columns.shape[1])
        if only_approximates(self._loglik(joined) - self._loglik(rule.as_set()), outcome.n_params):
            return rule.as_set(), rule.n_params
        return joined, outcome.n_params + rule.n_params

    def beats_skew(self, uncut: Outcome, gain: float) -> bool:
        rows = unrounded(self._data.rows)
        residuals = rows.response - rows.fitted(uncut.solution.model(rows))
        of_logs = gain_on_log_scale(self._data.rows, self._data.terms.names)
        return gain > max(of_logs, *(gradual_start_gain(side * residuals) for side in (1, -1)))

    def _draws(self, outcome: Outcome) -> Floats:
        """Copies of the fitted rows with new responses. One that seldom passes keeps its own."""
        rows = outcome.data.rows
        rows = rows.take(
            np.tile(np.arange(len(rows)), np.clip(_DRAWS // len(rows), 1, _MOST_COPIES))
        )
        model = outcome.solution.model(rows)
        means, response, waiting = rows.fitted(model), rows.response.copy(), np.arange(len(rows))
        for _ in range(_TRIES):
            drawn = means[waiting] + model.sigma * self._rng.standard_normal(len(waiting))
            if rows.step:
                drawn = (
                    rows.response[0] + np.round((drawn - rows.response[0]) / rows.step) * rows.step
                )
            passed = between(replace(rows.take(waiting), response=drawn), 0.0)
            response[waiting[passed]], waiting = drawn[passed], waiting[~passed]
            if not len(waiting):
                break
        return np.column_stack([rows.covariates, response])

    def _loglik(self, within: Set) -> float:
        """Of all rows, where those outside the set are strays."""
        inside = within.contains(self._columns)
        try:
            fit = conditional_in(self._data.take(inside), within, self._options).solution
        except EstimationError:
            return -np.inf
        if inside.all():
            return fit.loglik
        strays: Rows = self._data.rows.take(~inside)
        sums = strays.unlimited().sums(fit.model(strays))
        return fit.loglik + sums.loglik - core.STRAY_COST * sums.weight


def _fitted_in(within: Set, n_params: int, data: Data, options: Options) -> Outcome:
    survivors = within.contains(data.joined())
    outcome = conditional_in(data.take(survivors), within, options)
    if step := (rows := outcome.data.rows).step:
        # The outermost cells may have been cut through.
        inner = replace(rows, lower=rows.lower + step, upper=rows.upper - step)
        inner = replace(inner, upper=np.maximum(inner.lower, inner.upper))
        used = replace(outcome.data, rows=inner).take(between(inner, 0.0))
        outcome = in_limits(used, within, options)
    return with_learned_edge(outcome, data, survivors, n_params)
