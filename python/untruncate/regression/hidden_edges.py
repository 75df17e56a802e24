"""Signs of an edge that the check misses, because the fitted line has absorbed most of it.

That happens under two parallel edges, or one that leans mostly on the covariates.
"""

import numpy as np
lazy from scipy.special import chdtrc, ndtri

from untruncate._arrays import Floats
from untruncate.learners.gates.directions import extend_directions
from untruncate.learners.gates.rows import tied_columns
from untruncate.regression.check import typical_rows, uniform_residuals
from untruncate.regression.likelihood import Model, Rows

_FEWEST_ROWS, _MOST_ROWS, _MOST_COLUMNS = 200, 10_000, 30
#: Allows for the directions having been chosen with the residuals in view.
_CHOICE = 10
#: Of the power iteration.
_STARTS, _STEPS = 15, 8
#: The shares of the rows, at each end of a direction, whose residuals are averaged.
_ENDS = np.array([0.02, 0.1])


def hidden_edge_pvalue(rows: Rows, model: Model, seed: int = 0, *, survey: bool = False) -> float:
    """Of the residuals, along the directions in which they and the covariates are least Gaussian.

    It errs high under the model, but is no exact test.
    """
    rows = rows.take(typical_rows(rows, _MOST_ROWS, survey=survey))
    if len(rows) < _FEWEST_ROWS or not 0 < rows.covariates.shape[1] <= _MOST_COLUMNS:
        return 1.0
    noise = ndtri(np.clip(uniform_residuals(rows, model, seed), 1e-6, 1 - 1e-6))
    columns = np.column_stack([rows.covariates[:, ~tied_columns(rows.covariates)], noise])
    if columns.shape[1] == 1 or not np.isfinite(noise).all():
        return 1.0
    white = np.linalg.qr(columns - columns.mean(axis=0))[0] * np.sqrt(len(rows))
    none, rng = np.empty((white.shape[1], 0)), np.random.default_rng(seed)
    directions = extend_directions(np.asfortranarray(white), none, rng, rows.n_threads)
    pvalues = [_pvalue_along(white, own) for own in directions.T if abs(own[-1]) < 0.999]
    return min(_CHOICE * min(pvalues) * len(pvalues), 1.0) if pvalues else 1.0


def _pvalue_along(white: Floats, direction: Floats) -> float:
    """Each test function has mean zero given the covariates, whatever their law."""
    noise, lean = white[:, -1], direction[-1]
    along = np.clip(white[:, :-1] @ direction[:-1], -4, 4)
    height, low, high = along + lean * noise, *np.quantile(along, [_ENDS, 1 - _ENDS])
    cubic = height**3 - along**3 - 3 * along * lean**2
    quartic = height**4 - along**4 - 6 * (along * lean) ** 2 - 3 * lean**4
    ends = np.hstack([along[:, None] <= low, along[:, None] >= high]) * noise[:, None]
    fitted = np.column_stack([noise, noise * along, noise**2 - 1])
    functions = np.column_stack([cubic, quartic, ends])
    functions -= fitted @ np.linalg.lstsq(fitted, functions)[0]
    explained = functions @ np.linalg.lstsq(functions, np.ones(len(noise)))[0]
    return float(chdtrc(functions.shape[1], explained.sum()))


def bend_of(centred: Floats, residuals: Floats) -> Floats:
    """Each row's place, in sd, along the direction in which the residuals rise most like a cubic.

    Two parallel edges push the residuals up at one end of it and down at the other.
    """
    basis, triangle = np.linalg.qr(centred)
    white, residuals = basis * np.sqrt(len(basis)), residuals - residuals.mean()
    residuals = residuals - basis @ (basis.T @ residuals)
    # They also narrow the covariates across them, which makes the least spread a good guess.
    narrowest = np.linalg.svd(triangle)[0][:, -1]
    ways = np.column_stack(
        [narrowest, np.random.default_rng(0).normal(size=(len(narrowest), _STARTS))]
    )
    for _ in range(_STEPS):
        places = white @ (ways / np.linalg.norm(ways, axis=0))
        tamed = np.clip(places, -3, 3)
        rises = residuals @ tamed**3
        ways = white.T @ (residuals[:, None] * tamed**2 * (tamed == places))
    best = np.abs(rises).argmax()
    return np.sign(rises[best]) * places[:, best]
