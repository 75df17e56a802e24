"""The same model for the log of the response, as a rival and as a stand-in."""

from dataclasses import replace

import numpy as np

from untruncate._arrays import Names
from untruncate.errors import EstimationError
from untruncate.regression.likelihood import Rows, fit_rows, within_limits
from untruncate.regression.solution import Solution


def logged(rows: Rows) -> Rows:
    """Raises ValueError unless the model has an intercept and the response is positive."""
    if not (rows.intercept and (rows.response > rows.step).all()):
        raise ValueError("the response has no log scale")
    with np.errstate(divide="ignore"):
        lower, upper, logs = (
            np.log(np.maximum(y, 0)) for y in (rows.lower, rows.upper, rows.response)
        )
    centre = np.append(rows.centre[:-1], logs.mean())
    return replace(rows, response=logs, centre=centre, lower=lower, upper=upper, step=0.0)


def gain_on_log_scale(rows: Rows, terms: Names) -> float:
    """How much more likely unweighted rows are under the same model of log y."""
    try:
        logs = logged(rows)
        (model, sums), plain = fit_rows(logs, terms), fit_rows(rows, terms)[1].loglik
    except EstimationError, ValueError:
        return -np.inf
    if not rows.step:
        return float(sums.loglik - logs.response.sum() - plain)
    # Next to a limit, the densities at the cells' middles would overstate their chances.
    cells = [np.log(rows.response + side * rows.step / 2)[:, None] for side in (-1, 1)]
    in_cells, in_limits = (
        within_limits(low, high, logs.fitted(model), model.sigma)[0].sum()
        for low, high in (cells, (logs.lower, logs.upper))
    )
    return float(in_cells - in_limits - len(rows) * np.log(rows.step) - plain)


def nearest_line(of_logs: Solution, logs: Rows) -> Solution:
    """What least squares on y would give at these covariates, had no y been cut off.

    The covariance is carried over from that of the log model by the delta method.
    """
    spread = of_logs.values[-1]
    means = np.exp(logs.fitted(of_logs.model(logs)) + spread**2 / 2)
    weights = np.ones(len(logs)) if logs.weights is None else logs.weights
    shares = weights / weights.sum()
    scale = logs.covariates.std(axis=0)
    design = np.column_stack([np.ones(len(logs)), (logs.covariates - logs.centre[:-1]) / scale])
    # Takes coefficients of `design` to the data's units.
    to_units = np.diag(np.append(1, 1 / scale))
    to_units[0, 1:] = -logs.centre[:-1] / scale
    weighted = design.T * shares
    projector = np.linalg.solve(weighted @ design, weighted)
    line = projector @ means
    off_line, squares = means - design @ line, means**2 * np.expm1(spread**2)
    sigma = np.sqrt(shares @ (squares + off_line**2))

    from_units = np.linalg.inv(to_units)
    jacobian = np.empty((len(line) + 1,) * 2)
    jacobian[:-1, :-1] = to_units @ (projector * means) @ design @ from_units
    jacobian[:-1, -1] = spread * to_units @ line
    jacobian[-1, :-1] = weighted @ (squares + off_line * means) @ from_units / sigma
    jacobian[-1, -1] = spread * (sigma + shares @ means**2 * np.exp(spread**2) / sigma)
    return replace(
        of_logs,
        values=np.append(to_units @ line, sigma),
        cov=jacobian @ of_logs.cov @ jacobian.T,
        loglik=of_logs.loglik - float(weights @ logs.response),
        likelihood="log scale",
    )
