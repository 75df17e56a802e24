"""The picture of a regression."""

from statistics import NormalDist
from typing import Any

import numpy as np

from untruncate._figures import EDGE, POPULATION, SEEN, UNSEEN, new_figure
from untruncate.regression.check import uniform_residuals
from untruncate.regression.likelihood import Model, Rows


def plot_regression(rows: Rows, model: Model, response: str) -> Any:
    fitted, uniform = rows.fitted(model), uniform_residuals(rows, model)
    figure, (fit, quantiles) = new_figure(2)
    span = np.array([fitted.min(), fitted.max()])
    fit.plot(fitted, rows.response, ".", color=SEEN, markersize=3, label="recorded rows")
    fit.plot(span, span, color=POPULATION, label="population mean")
    band = span - 1.96 * model.sigma, span + 1.96 * model.sigma
    fit.fill_between(span, *band, color=UNSEEN, alpha=0.4, zorder=0, label="95% of the population")
    view = fit.get_ylim()
    ends = np.where(rows.lower < rows.upper, [rows.lower, rows.upper], np.nan)
    if np.isfinite(ends).any():
        at, limits = map(np.ravel, np.broadcast_arrays(fitted[:, None], ends))
        fit.plot(at, limits, "_", color=EDGE, alpha=0.4, zorder=1, markersize=4, label="limits")
    fit.set(xlabel="fitted population mean", ylabel=response.replace("$", r"\$"), ylim=view)
    fit.legend(frameon=False)

    normal = np.vectorize(NormalDist().inv_cdf)
    expected = normal((np.arange(len(uniform)) + 0.5) / len(uniform))
    quantiles.axline((0, 0), slope=1, color=POPULATION)
    quantiles.plot(expected, normal(np.sort(uniform).clip(1e-9, 1 - 1e-9)), ".", color=SEEN)
    quantiles.set(xlabel="normal quantile", ylabel="residual's quantile within its limits")
    return figure
