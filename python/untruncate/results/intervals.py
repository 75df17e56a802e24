"""Intervals that follow a lopsided likelihood, and figures derived from a fit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from untruncate._arrays import Floats, Names
from untruncate.errors import EstimationError
from untruncate.families import Gaussian, Law
from untruncate.uncertainty import Uncertainty


class Figure(NamedTuple):
    label: str
    estimate: float
    lower: float
    upper: float


def profile_bounds(law: Law, uncertainty: Uncertainty, reach: float) -> Floats:
    """Profile intervals of the parabola that fits the log likelihood in natural parameters."""
    return law.extremes(uncertainty.pusher(reach))


def percentile_bounds(refits: Floats, level: float) -> Floats:
    """From bootstrap refits, a row each. One that failed could have been beyond either end."""
    tail = (1 - level) / 2 - np.isnan(refits[:, 0]).mean()
    if tail <= 0:
        raise EstimationError("too many resamples have no finite maximum to bound the parameters")
    return np.nanquantile(refits, [tail, 1 - tail], axis=0).T


def share_figures(
    log_mass: float, stderr: float, rows: float, reach: float, uncounted: float = 0.0
) -> list[Figure]:
    """The share kept and the rows never seen, given the standard error of the log of the share.

    The estimate may have overlooked the `uncounted` share of the population.
    """
    # On the scale log(-log(share)) the estimate is near normal, and the bounds stay in (0, 1).
    stretch = np.exp(min(reach * stderr / -log_mass, 50)) if log_mass < 0 else 1.0
    shares = np.exp(log_mass * np.array([1, stretch, 1 / stretch]))
    shares[1] *= 1 - uncounted
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        unseen, most, fewest = rows * (1 / shares - 1)
        # Even with the share known, the count is negative binomial.
        scatter = reach * np.sqrt(unseen / shares[0])
        fewest = unseen - np.hypot(unseen - fewest, scatter)
        most = unseen + np.hypot(most - unseen, scatter)
    return [
        Figure("share kept", *shares),
        Figure("rows never seen", unseen, max(fewest, 0.0), most),
    ]


def correlation_figures(
    law: Law, names: Names, uncertainty: Uncertainty, reach: float, bounds: Callable[[], Floats]
) -> list[Figure]:
    """Each pair's, with an interval on Fisher's z scale. `bounds` gives those of the parameters."""
    first, second = np.triu_indices(law.dim, 1)
    if law.dim == 1 or not np.isfinite(law.cov).all() or not law.cov[first, second].any():
        return []

    def fisher_z(member: Law) -> Floats:
        sd = np.sqrt(member.cov.diagonal())
        return np.arctanh(member.cov[first, second] / (sd[first] * sd[second]))

    z = fisher_z(law)
    if isinstance(law, Gaussian):
        variances = _gaussian_z_variances(law, np.tanh(z), uncertainty)
    else:
        gradients = law._differences(fisher_z)
        variances = np.einsum("pi,pq,qi->i", gradients, uncertainty.matrix(), gradients)
    values = np.tanh(z[:, None] + reach * np.outer(np.sqrt(np.maximum(variances, 0)), [0, -1, 1]))
    if isinstance(law, Gaussian):
        # Where a covariance has no bound, one direction holds all the variance.
        own = bounds()[law.dim :][np.not_equal(*np.triu_indices(law.dim))]
        values[:, 1:] = np.where(np.isinf(own), np.sign(own), values[:, 1:])
    return [
        Figure(f"corr[{names[i]}, {names[j]}]", *row)
        for i, j, row in zip(first, second, values, strict=True)
    ]


def _gaussian_z_variances(law: Gaussian, correlations: Floats, uncertainty: Uncertainty) -> Floats:
    """A Gaussian's correlation depends on three parameters, so the full matrix is never formed."""
    position = np.zeros((law.dim, law.dim), dtype=np.intp)
    position[np.triu_indices(law.dim)] = np.arange(law.dim, len(law.parameters()))
    variance, result = law.cov.diagonal(), []
    for i, j, r in zip(*np.triu_indices(law.dim, 1), correlations, strict=True):
        gradient = np.array(
            [(variance[i] * variance[j]) ** -0.5, -r / 2 / variance[i], -r / 2 / variance[j]]
        )
        block = uncertainty.block(position[[i, i, j], [j, i, j]])
        result.append(gradient @ block @ gradient / (1 - r**2) ** 2)
    return np.array(result)
