"""Random Gaussians with boxes and halfspaces of a chosen mass."""

import numpy as np
from scipy import optimize, special

import untruncate as ut


def random_gaussian(dim: int, rng: np.random.Generator) -> ut.Gaussian:
    """Standard deviations from 0.5 to 2 along random axes."""
    axes = np.linalg.qr(rng.standard_normal((dim, dim)))[0] * np.exp(rng.uniform(-0.7, 0.7, dim))
    return ut.Gaussian(rng.standard_normal(dim), axes @ axes.T)


def banded_gaussian(dim: int) -> ut.Gaussian:
    """Covariance 0.5^|i - j|, on which the peers are usually timed."""
    lags = np.abs(np.subtract.outer(np.arange(dim), np.arange(dim)))
    return ut.Gaussian(np.zeros(dim), 0.5**lags)


def random_halfspace(law: ut.Gaussian, mass: float, rng: np.random.Generator) -> ut.Halfspace:
    normal = rng.standard_normal(law.dim)
    sd = np.sqrt(normal @ law.cov @ normal)
    return ut.Halfspace(normal, normal @ law.mean - sd * special.ndtri(mass))


def box_of_mass(law: ut.Gaussian, mass: float, below: np.ndarray, above: np.ndarray) -> ut.Box:
    """Each face cuts off a tail in proportion to its entry in `below` or `above`."""
    sd, largest = np.sqrt(law.cov.diagonal()), (below + above).max()

    def box(cut: float) -> ut.Box:
        tails = special.ndtri(np.array([below, above]) * cut / largest)
        return ut.Box(law.mean + sd * tails[0], law.mean - sd * tails[1])

    def excess(cut: float) -> float:
        return law.log_mass(box(cut), tolerance=3e-3) - np.log(mass)

    return box(optimize.brentq(excess, 1e-6, 0.999, rtol=1e-3))


def random_box(law: ut.Gaussian, mass: float, rng: np.random.Generator) -> ut.Box:
    """Up to five columns are cut on one side, and a third of those lightly on the other too."""
    tails = np.zeros((2, law.dim))
    for column in rng.permutation(law.dim)[: rng.integers(1, 6)]:
        tails[rng.permutation(2), column] = rng.uniform(0.5, 1) * np.array(
            [1, 0.03 * (rng.random() < 1 / 3)]
        )
    return box_of_mass(law, mass, *tails)


def full_box(law: ut.Gaussian, mass: float) -> ut.Box:
    """Every column cut on both sides."""
    return box_of_mass(law, mass, np.full(law.dim, 2.0), np.ones(law.dim))


SHAPES = {"halfspace": random_halfspace, "box": random_box}
