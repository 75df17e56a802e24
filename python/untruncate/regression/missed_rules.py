"""A second look at a regression's learned set, for the plain rules that its searches miss."""

from dataclasses import replace
from functools import partial

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.learners import AutoLearner, Learner
from untruncate.learners.faces import both, finite_faces, is_allowed
from untruncate.learners.plain_rules import MOST_ROWS, RuleScan, is_worth_a_look, only_approximates
from untruncate.learners.second_look import MENDED, mend
from untruncate.learners.skew import gradual_start_gain
from untruncate.regression.edge_evidence import unrounded
from untruncate.regression.likelihood import Rows, spread_rows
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
_SCANNED_ROWS = 100_000


def with_missed_rules(outcome: Outcome, data: Data, learner: Learner, options: Options) -> Outcome:
    """`outcome`, or the fit to `data` in a set that accounts for what it leaves empty."""
    if not (learner.most_faces or isinstance(learner, AutoLearner)) or outcome.cautions:
        return outcome
    if options.covariates == "gaussian" or not _needs_a_look(outcome, data, options.settings.seed):
        return outcome
    seen, start = data.without_design(), outcome
    plain = replace(options, cov_type="model") if data.survey else options
    try:
        if data.survey:
            start = _fitted_in(outcome.survival_set, outcome.n_params, seen, plain)
        best, lead = mend(start, lambda own: _Look(own, seen, plain, learner.most_faces))
        if best is start:
            best = outcome
        elif data.survey:
            best = _fitted_in(best.survival_set, best.n_params, data, options)
    except EstimationError, ValueError:
        return outcome  # The rows inside some rule cannot identify the slopes.
    return replace(best, declined_lead=lead) if lead else best


def _needs_a_look(outcome: Outcome, data: Data, seed: int) -> bool:
    n, dim = len(data.rows), len(data.terms.columns)
    # Several edges can follow a closed curve well enough to pass the check, and still leave a bias.
    compound = outcome.n_params > dim
    if not is_worth_a_look(min(n, MOST_ROWS) if compound else n, dim, gaussian=False):
        return False
    few = is_worth_a_look(n, dim, gaussian=True)
    several = compound or len(finite_faces(outcome.survival_set, dim)[1]) > 1
    return few or several or outcome.check(seed, most=n).pvalue <= WORTH_SEARCHING


class _Look:
    def __init__(
        self, outcome: Outcome, data: Data, options: Options, most_faces: int | None
    ) -> None:
        self._outcome, self._data, self._most_faces = outcome, data, most_faces
        self._refit = partial(_fitted_in, data=data, options=options)
        self._options, self._columns = replace(options, cov_type="model"), data.joined()
        self._rng = np.random.default_rng(options.settings.seed + outcome.n_params)

    def strongest_lead(self, needed: float) -> float:
        """By the likelihood itself."""
        outcome, dim = self._outcome, self._columns.shape[1]
        old, fitted = outcome.survival_set, outcome.data.rows.thinned(_SCANNED_ROWS)
        survivors, draws = self._columns[old.contains(self._columns)], self._draws(fitted)
        share = len(fitted) / len(outcome.data.rows)
        survivors = survivors[spread_rows(len(survivors), round(share * len(survivors)))]
        scan = RuleScan(survivors, draws, len(fitted) / len(draws), np.arange(dim))
        if not (rules := scan.hopeful(needed, flat=self._most_faces is not None, logs=False)):
            return 0.0
        logliks = [self._loglik(both(old, rule.as_set(), dim)) for rule in rules]
        best = int(np.argmax([own - rule.cost for own, rule in zip(logliks, rules, strict=True)]))
        self._rule, self._joined_loglik = rules[best], logliks[best]
        self._lead = logliks[best] - self._loglik(old) - rules[best].cost
        return self._lead

    def with_strongest(self) -> Outcome | None:
        old, dim = self._outcome, self._columns.shape[1]
        if self._most_faces is None and not old.n_params and self._lead <= self._gain_of_skew():
            return None
        within, size = self._rule.as_set(), self._rule.n_params
        if not only_approximates(self._joined_loglik - self._loglik(within), old.n_params):
            within, size = both(old.survival_set, within, dim), old.n_params + size
        return self._refit(within, size) if is_allowed(within, dim, self._most_faces) else None

    def is_mended(self) -> bool:
        return self._outcome.check(self._options.settings.seed).pvalue > MENDED

    def _gain_of_skew(self) -> float:
        rows = unrounded(self._data.rows)
        residuals = rows.response - rows.fitted(self._outcome.solution.model(rows))
        of_logs = gain_on_log_scale(self._data.rows, self._data.terms.names)
        return max(of_logs, *(gradual_start_gain(side * residuals) for side in (1, -1)))

    def _draws(self, rows: Rows) -> Floats:
        """Copies of the fitted rows with new responses. One that seldom passes keeps its own."""
        rows = rows.take(
            np.tile(np.arange(len(rows)), np.clip(_DRAWS // len(rows), 1, _MOST_COPIES))
        )
        model = self._outcome.solution.model(rows)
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
