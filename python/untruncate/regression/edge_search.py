"""Choosing the limits on the response that the rows support."""

from contextlib import suppress
from itertools import product
from math import comb

import numpy as np

from untruncate.errors import EstimationError
from untruncate.regression.check import check_regression
from untruncate.regression.edge_evidence import (
    beats_skew,
    could_end_at_a_limit,
    edge_penalty,
    is_sharp,
    judge,
    starts_abruptly,
)
from untruncate.regression.edge_placing import EdgePlacer
from untruncate.regression.edges import Trial, restricted
from untruncate.regression.hidden_edges import hidden_edge_pvalue
from untruncate.regression.likelihood import Model, Rows, fit_rows, maximise

_SEARCH_ROWS, _CHECKED_ROWS = 8000, 200_000


def learn_edges(
    rows: Rows, plain: Model, *, degree: int, most: int, sceptical: bool = False
) -> Trial:
    """Adds up to `most` sharp edges to the least-squares model `plain` while they pay.

    If `sceptical`, they must also prove that they are not the short tail of skewed noise.
    """
    few, room = _subsample(rows), _Room(rows)
    degrees = range(1 + degree * (rows.covariates.shape[1] > 0))
    best = uncut = judge((), rows, plain)
    for _ in range(most):
        leader, failure = best, None
        # An edge skews the residuals away from itself.
        likelier = 1 if np.mean((few.response - few.fitted(plain)) ** 3) > 0 else -1
        for own, side in product(degrees, (likelier, -likelier)):
            if not (room.is_left(leader, own) if own else could_end_at_a_limit(best, rows, side)):
                continue
            try:
                trial = _best_addition(best, rows, few, side, own, sceptical)
                leader = trial if trial is not None and trial.score > leader.score else leader
            except EstimationError as error:
                failure = error
        if leader is best:
            if failure is not None:
                raise failure
            break
        best = _revisit(leader, rows) if len(leader.edges) > 1 else leader
    return uncut if sceptical and best.edges and not beats_skew(best, uncut, rows) else best


class _Room:
    """Saves a long table the search for a sloped edge that too little misfit is left to pay for."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self._checked = rows, rows.thinned(_CHECKED_ROWS)
        self._pvalues: dict[float, float] = {}

    def is_left(self, trial: Trial, degree: int) -> bool:
        if len(self._rows) <= _SEARCH_ROWS:
            return True
        if trial.score not in self._pvalues:
            inner = restricted(trial.edges, self._checked)
            check = check_regression(inner, trial.model, most=len(inner))
            hidden = hidden_edge_pvalue(inner, trial.model)
            self._pvalues[trial.score] = min(check.pvalue, hidden)
        size = comb(self._rows.covariates.shape[1] + degree, degree)
        needed = edge_penalty(size, len(self._rows)) * len(self._checked) / len(self._rows)
        # A missing edge adds a tenth or more of its gain to the check's chi-square; this is the
        # p-value of half that.
        level = np.clip(np.exp(-needed / 40), 1e-3, 0.1 if trial.edges else 1)
        return bool(self._pvalues[trial.score] < level)


def _subsample(rows: Rows) -> Rows:
    few = rows.thinned(max(_SEARCH_ROWS, 200 * rows.covariates.shape[1]))
    if len(few) < len(rows):
        try:
            fit_rows(few, ("",) * (rows.covariates.shape[1] + rows.intercept))
        except ValueError, EstimationError:
            return rows  # It missed a rare level.
    return few


def _best_addition(
    base: Trial, rows: Rows, few: Rows, side: int, degree: int, sceptical: bool
) -> Trial | None:
    """Raises EstimationError if there is a sharp edge within which no Gaussian model fits."""
    if degree == 0 and any(edge.side == side and edge.degree == 0 for edge in base.edges):
        return None
    search = EdgePlacer(few if degree else rows, base, side, degree)
    if not search.feasible:
        return None
    trials = [search.run(pull) for pull in search.starts()]
    best = max(trials, key=lambda trial: trial.score)
    if degree and len(few) < len(rows):
        penalty = edge_penalty(best.edges[-1].n_params, len(few))
        if -np.inf < best.score < judge(base.edges, few, base.model).score - penalty / 2:
            return None
        best = EdgePlacer(rows, base, side, degree).resume(best)
    if not is_sharp(best, rows):
        return None
    if best.score == -np.inf:
        if sceptical and not starts_abruptly(best.edges[-1], rows):
            return None
        maximise(restricted(best.edges, rows).sums, base.model)
    return best


def _revisit(trial: Trial, rows: Rows) -> Trial:
    """Refits or drops the earlier edges, placed under a model that lacked the latest."""
    for _ in trial.edges[1:]:
        first, others = trial.edges[0], Trial(trial.edges[1:], trial.model, trial.score)
        trial = Trial((*others.edges, first), trial.model, trial.score)
        again = EdgePlacer(rows, others, first.side, first.degree).resume(trial)
        trial = max(trial, again, key=lambda option: option.score)
    for spare in trial.edges[:-1]:
        fewer = tuple(edge for edge in trial.edges if edge is not spare)
        with suppress(EstimationError):
            model = maximise(restricted(fewer, rows).sums, trial.model, tolerance=1e-6)[0]
            trial = max(trial, judge(fewer, rows, model), key=lambda option: option.score)
    return trial
