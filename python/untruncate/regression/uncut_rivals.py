"""Whether a guessed limit on the response is only where a duration or a count starts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
lazy from scipy.optimize import minimize_scalar
lazy from scipy.special import gammainc, gammaln

from untruncate._arrays import Floats
from untruncate.estimation.uncut_rivals import Rival, on_enough_rows, side_of_zero, winner
from untruncate.regression.check import typical_rows
from untruncate.regression.likelihood import Model, Rows, within_limits
from untruncate.regression.limits import between
from untruncate.regression.routes import Outcome
from untruncate.regression.screening import Data
from untruncate.sample import Moments

_MOST_COVARIATES, _STEPS = 50, 30


def uncut_rival(outcome: Outcome, survivors: Data) -> Rival | None:
    """A gamma or a Poisson regression with a log link that fits better than the cut Gaussian."""
    data, solution, named = outcome.data, outcome.solution, (survivors.terms.response,)
    side = side_of_zero(Moments.of(survivors.rows.response[:, None]))[0]
    if not (side and data.rows.intercept) or len(data.terms.covariates) > _MOST_COVARIATES:
        return None
    rows = _with_first_cell(data.rows, survivors.rows)
    if not rows.step and (side * rows.response).min() <= 0:
        return None  # No density holds an exact zero, or the rows of one that were spread.

    def contest(most: int) -> Iterator[Rival]:
        some = replace(rows.take(typical_rows(rows, most, survey=data.survey)), weights=None)
        # Unlike the rivals, the cut model was fitted to other rows as well.
        handicap = len(solution.values) / 2 * (data.survey or most < solution.n_rows)
        loglik = _cut_loglik(some, solution.model(some)) + handicap
        design = np.column_stack([np.ones(len(some)), some.covariates - some.centre[:-1]])
        basis, sizes = np.linalg.qr(design)[0], side * some.response
        yield Rival(_gamma_loglik(basis, sizes, some.step) - loglik, "gamma", named)
        if some.step == 1 and (first := sizes.min()) in (0, 1):
            # Unlike rounded values, counts have a whole first cell.
            yield Rival(_gamma_loglik(basis, sizes + 0.5 - first, 1) - loglik, "gamma", named)
            means = _log_linear_means(basis, sizes, power=1)
            poisson = np.sum(sizes * np.log(means) - means - gammaln(sizes + 1))
            yield Rival(poisson - loglik, "poisson", named)

    n_params = min(outcome.n_params, len(data.terms.columns))
    return winner(on_enough_rows(contest, solution.n_rows), solution.log_mass, n_params)


def _with_first_cell(fitted: Rows, survivors: Rows) -> Rows:
    """A fit may have left out the cell next to a constant limit, as only partly filled."""
    lower, upper = fitted.lower[:1], fitted.upper[:1]
    if not (fitted.step and (fitted.lower == lower).all() and (fitted.upper == upper).all()):
        return fitted
    rows = replace(survivors, lower=lower, upper=upper)
    return rows if len(np.unique(rows.response[~between(rows, 0.0)])) == 1 else fitted


def _cut_loglik(rows: Rows, model: Model) -> float:
    """One cell outside the limits is as full as it is seen to be."""
    if not rows.step or (inside := between(rows, 0.0)).all():
        return rows.sums(model).loglik
    means, outer = rows.fitted(model), np.full(len(rows), rows.response[~inside][0])

    def in_cells(values: Floats) -> Floats:
        low, high = (values[:, None] + sign * rows.step / 2 for sign in (-1, 1))
        return within_limits(low, high, means, model.sigma)[0]

    in_limits, in_outer = (
        within_limits(rows.lower, rows.upper, means, model.sigma)[0],
        in_cells(outer),
    )
    best = minimize_scalar(
        lambda fill: np.logaddexp(in_limits, fill + in_outer).sum() - fill * np.sum(~inside),
        bounds=(-15, 5),
    )
    return float(np.sum(in_cells(rows.response) - np.log(rows.step)) - best.fun)


def _gamma_loglik(basis: Floats, sizes: Floats, step: float) -> float:
    """A rounded row has the mean density of its cell."""
    inside = np.maximum(sizes, step / 4)
    means = _log_linear_means(basis, inside, power=2)
    ends = np.maximum(sizes + np.array([[-0.5], [0.5]]) * step, 0) / means
    ratios = inside / means
    unlikeness, logs = np.mean(ratios - np.log(ratios)), np.mean(np.log(inside))

    def loss(log_shape: float) -> float:
        shape = np.exp(log_shape)
        if not step:
            return float(gammaln(shape) + logs + shape * (unlikeness - log_shape))
        below, above = gammainc(shape, shape * ends)
        return float(-np.mean(np.log((above - below + 1e-16) / step)))

    best = minimize_scalar(loss, bounds=(-3, 6), method="bounded", options={"xatol": 1e-3})
    return float(-len(sizes) * best.fun)


def _log_linear_means(basis: Floats, sizes: Floats, *, power: int) -> Floats:
    """By Fisher scoring, for a variance in proportion to this power of the mean."""
    logs = np.full(len(sizes), np.log(sizes.mean()))
    for _ in range(_STEPS):
        weighted = basis.T * (means := np.exp(logs)) ** (2 - power)
        move = basis @ np.linalg.lstsq(weighted @ basis, weighted @ (sizes / means - 1))[0]
        logs += move / max(largest := np.abs(move).max(), 1)
        if largest < 1e-3:
            break
    return np.exp(logs)
