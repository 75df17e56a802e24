"""Intervals that follow the skew of a regression's likelihood.

It is nearly a parabola in (coefficients, 1) / sigma^2, so Fieller's theorem gives each bound.
"""

import numpy as np
lazy from scipy.special import chdtri, stdtrit

from untruncate._arrays import Floats
from untruncate.regression.solution import Solution
from untruncate.results.base import critical_value


def profile_bounds(solution: Solution, level: float) -> Floats:
    """A layer in doubt can hide the truth on one side only, so only that side reaches further."""
    values, sides = solution.values, []
    directions, lacking, likely, stderr = solution.biases()

    def added(sizes: Floats) -> Floats:
        """To each parameter's variance, its covariance with sigma, and sigma's variance."""
        own, of_sigma = directions * sizes, directions[-1] * sizes
        return np.array([own * own, own * of_sigma, 0 * own + of_sigma**2]).sum(axis=2)

    cov = solution.cov
    sampling = np.array([cov.diagonal(), cov[-1], np.full(len(values), cov[-1, -1])])
    sampling -= added(lacking)
    for side in (-1, 1):
        reach, hidden = _reach(solution, level, side), side * directions > 0
        shifts = np.array([hidden * directions @ likely, hidden * directions[-1] @ likely])
        plain = _bound(values, 0 * shifts, sampling, side * reach)
        biased = _bound(values, shifts, sampling + added(hidden * stderr), side * reach)
        sides.append(side * np.maximum(side * plain, side * biased))
    return np.column_stack(sides)


def _reach(solution: Solution, level: float, side: int) -> Floats:
    """In standard errors. A variance that comes out low also makes its own error look small."""
    if not solution.freedom.size:
        return np.full(len(solution.values), critical_value(level))
    freedom = 8 / np.maximum(side * solution.skew, 1e-3) ** 2
    of_variance = (freedom / chdtri(freedom, (1 + level) / 2) - 1) * np.sqrt(freedom / 2)
    return np.maximum(stdtrit(solution.freedom, (1 + level) / 2), of_variance)


def _bound(values: Floats, shifts: Floats, moments: Floats, reach: Floats) -> Floats:
    """`shifts` move each parameter, and sigma along with it, to first order."""
    (own, with_sigma, of_sigma), sigma = moments, values[-1]
    precision = 1 - 2 * shifts[1] / sigma
    with np.errstate(divide="ignore", invalid="ignore"):
        move = shifts[0] / precision
        tilt = 2 * move / sigma
        spread = np.sqrt(own + 2 * tilt * with_sigma + tilt**2 * of_sigma)
        rise = 2 * reach * np.sqrt(of_sigma) / (sigma * precision)
        lean = 2 * reach * (with_sigma + tilt * of_sigma) / (spread * sigma * precision)
        room = 1 - rise**2 + lean**2
        shrink = np.where((room > 0) & (precision > 0), np.sqrt(np.abs(room)) - lean, 0)
        bounds = values + move + reach * spread / np.maximum(shrink * precision, 0.0)
        bounds[-1] = sigma / np.sqrt(np.maximum(precision * (1 - rise), 0)[-1])
    return bounds
