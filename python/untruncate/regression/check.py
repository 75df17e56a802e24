"""Whether the response looks Gaussian, with a linear mean and one variance, within its limits."""

from dataclasses import replace

import numpy as np
lazy from scipy.special import chdtrc

from untruncate._arrays import Floats, Ints
from untruncate._native import core
from untruncate.goodness import CHECKED_ROWS, FitCheck
from untruncate.regression.likelihood import Model, Rows, within_limits
from untruncate.regression.sandwich import cluster_totals
from untruncate.rounding import Grid
from untruncate.sample import Sample

#: A group of test functions needs this many independent rows for each function.
_ROWS_PER_FUNCTION = 15


def typical_rows(rows: Rows, most: int, *, survey: bool = False) -> Ints:
    """The positions of up to `most` rows that stand for all of them, weights included."""
    if rows.weights is None:
        return core.spread_positions(len(rows), most)
    positions = np.arange(len(rows), dtype=np.float64)[:, None]
    weighted = Sample(positions, ("row",), Grid.none(1), rows.weights, survey)
    return weighted.preview(most)[:, 0].astype(np.intp)


def uniform_residuals(rows: Rows, model: Model, seed: int = 0) -> Floats:
    """Each response's quantile within its limits. A rounded one is put anywhere in its cell."""
    fitted = rows.fitted(model)
    whole = within_limits(rows.lower, rows.upper, fitted, model.sigma)[0]

    def share_below(values: Floats) -> Floats:
        upper = np.minimum(rows.upper, values[:, None])
        return np.exp(within_limits(rows.lower, upper, fitted, model.sigma)[0] - whole)

    if not rows.step:
        return share_below(rows.response)
    start, end = (share_below(rows.response + side * rows.step / 2) for side in (-1, 1))
    return start + (end - start) * np.random.default_rng(seed).random(len(rows))


def check_regression(
    rows: Rows,
    model: Model,
    *,
    survey: bool = False,
    clusters: Floats | None = None,
    most: int = CHECKED_ROWS,
    seed: int = 0,
) -> FitCheck:
    """Conditional moment tests (Newey 1985) on Legendre polynomials of the uniform residuals.

    Each function is cleared of its part along the scores, which allows for the fitted parameters.
    All are bounded, so one row cannot raise an alarm.
    """
    picked = typical_rows(rows, most, survey=survey)
    rows = rows.take(picked)
    rows = replace(rows, covariates=np.asfortranarray(rows.covariates))
    groups = _test_functions(rows, model, seed)
    functions, scores = np.vstack([group.T for group in groups.values()]).T, rows.scores(model)
    scores /= np.sqrt(np.einsum("ij,ij->j", scores, scores)) + 1e-300
    gram = scores.T @ scores + 1e-12 * np.eye(scores.shape[1])
    functions -= (np.linalg.solve(gram, scores.T @ functions).T @ scores.T).T
    if clusters is not None:
        functions = cluster_totals(functions, clusters[picked])
    totals, products = functions.sum(axis=0), functions.T @ functions
    pvalues, end = {}, 0
    for name, group in groups.items():
        span = slice(end, end := end + group.shape[1])
        variances, axes = np.linalg.eigh(products[span, span])
        varied = variances > 1e-6 * len(rows)
        if 0 < varied.sum() <= (len(functions) - scores.shape[1]) / _ROWS_PER_FUNCTION:
            statistic = ((totals[span] @ axes[:, varied]) ** 2 / variances[varied]).sum()
            pvalues[name] = float(chdtrc(varied.sum(), statistic))
    if not pvalues:
        return FitCheck(1.0, "nothing: there are too few rows to tell")
    worst = min(pvalues, key=pvalues.__getitem__)
    return FitCheck(
        float(-np.expm1(len(pvalues) * np.log1p(-min(pvalues[worst], 1 - 1e-16)))), worst
    )


def _test_functions(rows: Rows, model: Model, seed: int) -> dict[str, Floats]:
    u = (2 * uniform_residuals(rows, model, seed) - 1)[:, None]
    square = u * u
    level, spread = u, 1.5 * square - 0.5
    shape = np.hstack([u * (2.5 * square - 1.5), square * (4.375 * square - 3.75) + 0.375])
    groups = {"the shape of the residuals": shape}
    if rows.covariates.shape[1]:
        mean, each = _squashed(rows.fitted(model)[:, None]), _squashed(rows.covariates[:, :20])
        groups["the spread of the residuals along the fit"] = spread * np.hstack([mean, mean**2])
        groups["the straightness of the fit"] = level * np.hstack([mean**2, mean**2 * mean])
        if each.shape[1] > 1:
            groups["the spread of the residuals along the covariates"] = spread * each
            curved = ((each > each.min(axis=0)) & (each < each.max(axis=0))).any(axis=0)
            groups["the straightness in each covariate"] = level * each[:, curved] ** 2
    return {name: group for name, group in groups.items() if group.shape[1]}


def _squashed(columns: Floats) -> Floats:
    centred = columns - columns.mean(axis=0)
    sd = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    return np.clip(centred / np.where(sd > 0, sd, 1), -2.5, 2.5)
