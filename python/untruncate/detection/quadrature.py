"""Nodes and weights that integrate polynomials against any continuous SciPy law.

The law is read as its quantile function of a normal deviate z. In z the tails of every law with
moments decay like a Gaussian's, and a density that is infinite at an end does no harm.
"""

import warnings
from collections.abc import Callable

import numpy as np
lazy from scipy.special import ndtr

from untruncate._arrays import Floats

type Quantiles = Callable[[Floats], Floats]

#: Tail probabilities down to 1e-127.
_REACH = 24.0
#: Lobatto's rule. Its nodes include a cell's ends, so that no jump can hide between cells.
_HIGHEST = np.polynomial.Legendre.basis(6)
_NODES = np.concatenate([[-1], _HIGHEST.deriv().roots().real, [1]])
_WEIGHTS = 2 / (42 * _HIGHEST(_NODES) ** 2)
#: Picks out a cell's highest Legendre coefficient, which is tiny where the quantiles are smooth.
_ROUGHNESS = _WEIGHTS * _HIGHEST(_NODES)
_ROUNDS = 30
_SPLITS_PER_ROUND = 12


def quantile_nodes(lower: Quantiles, upper: Quantiles) -> tuple[Floats, Floats, Floats]:
    """Rising nodes, their weights, and the probability below each.

    `lower` and `upper` invert the two tails. Cells are halved around kinks and gaps. Nodes so far
    out that the law cannot compute them are left off.
    """

    def quantiles(z: Floats) -> Floats:
        x = np.empty_like(z)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            x[z < 0], x[z >= 0] = lower(ndtr(z[z < 0])), upper(ndtr(-z[z >= 0]))
        return x

    def deviates(cells: Floats) -> Floats:
        return cells[:, :1] + cells[:, 1:] * _NODES

    edges = np.sinh(np.linspace(-1, 1, 257) * np.arcsinh(_REACH / 4)) * 4
    cells = np.column_stack([(edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2])
    x = quantiles(deviates(cells))
    tolerance = 1e-12 * np.ptp(quantiles(np.array([-2.0, 2.0])))
    for _ in range(_ROUNDS):
        with np.errstate(invalid="ignore", over="ignore"):
            error = np.abs(x @ _ROUGHNESS) * cells[:, 1] * np.exp(-(cells[:, 0] ** 2) / 2)
        error[~np.isfinite(error) | (np.abs(cells[:, 0]) > 6)] = 0
        worst = np.argsort(error)[-_SPLITS_PER_ROUND:]
        worst = worst[error[worst] > tolerance]
        if len(worst) == 0:
            break
        middle, half = cells[worst].T / [[1], [2]]
        halves = np.column_stack([np.append(middle - half, middle + half), np.tile(half, 2)])
        cells = np.vstack([np.delete(cells, worst, axis=0), halves])
        x = np.vstack([np.delete(x, worst, axis=0), quantiles(deviates(halves))])
    order = np.argsort(cells[:, 0])
    z = deviates(cells[order])
    weights = cells[order, 1:] * _WEIGHTS * np.exp(-z * z / 2)
    # Neighbouring cells share a node.
    weights[1:, 0] += weights[:-1, -1]
    x, z, weights = (values[:, :-1].ravel() for values in (x[order], z, weights))
    kept = _rising_run(x, z, 1e7 * tolerance)
    nodes, levels = np.maximum.accumulate([x[kept], ndtr(z[kept])], axis=1)
    return nodes, weights[kept] / weights[kept].sum(), levels


def _rising_run(x: Floats, z: Floats, slack: float) -> slice:
    """The stretch around the median on which the quantiles are finite and do not fall."""
    with np.errstate(invalid="ignore"):
        steps = np.diff(x)
    broken = np.flatnonzero(~np.isfinite(steps) | (steps < -slack))
    below, above = broken[z[broken] < 0], broken[z[broken] >= 0]
    first, last = below.max(initial=-1) + 1, above.min(initial=len(x) - 1)
    if z[first] > -5 or z[last] < 5:
        raise ValueError(
            "the background's quantiles are not finite and rising; check its parameters"
        )
    return slice(first, last + 1)


def finite_moments(nodes: Floats, weights: Floats, most: int) -> int:
    """The highest k up to `most` whose moment of order 2k owes nothing to the outermost nodes."""
    centre = nodes[np.searchsorted(np.cumsum(weights), 0.5)]
    with np.errstate(divide="ignore"):
        log_distances, log_weights = np.log(np.abs(nodes - centre)), np.log(weights)
    for degree in range(1, most + 1):
        terms = log_weights + 2 * degree * log_distances
        if max(terms[0], terms[-1]) > terms.max() - np.log(1e3):
            return degree - 1
    return most
