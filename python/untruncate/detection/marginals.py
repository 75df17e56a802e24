"""The law of one column, as plain arrays."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import numpy as np
lazy from scipy.special import ndtri

from untruncate._arrays import Floats, Immutable, frozen, numbers
from untruncate._native import core
from untruncate._options import fraction

MAX_DEGREE: int = core.detect.MAX_DEGREE


class Finite(Immutable):
    """A law on finitely many `values`, equally likely unless `probabilities` are given."""

    values: Floats
    probabilities: Floats

    def __init__(self, values: Any, probabilities: Any = None) -> None:
        values = numbers("values", values, ndim=1)
        if probabilities is None:
            probabilities = np.full(len(values), 1 / len(values))
        shares = numbers("probabilities", probabilities, ndim=1)
        if len(shares) != len(values) or shares.min() < 0 or abs(shares.sum() - 1) > 1e-6:
            raise ValueError("probabilities must be one for each value, not negative, and sum to 1")
        atoms, position = np.unique(values[shares > 0], return_inverse=True)
        masses = np.bincount(position, shares[shares > 0])
        self._set(values=frozen(atoms), probabilities=frozen(masses / masses.sum()))

    def __repr__(self) -> str:
        if len(self.values) > 6:
            return f"{len(self.values)} values from {self.values[0]:g} to {self.values[-1]:g}"
        pairs = zip(self.values, self.probabilities, strict=True)
        return "{" + ", ".join(f"{value:g}: {share:.3g}" for value, share in pairs) + "}"


def bits(p: float = 0.5) -> Finite:
    """The law that gives 1 with probability `p`, and otherwise 0."""
    p = fraction("p", p)
    return Finite([0, 1], [1 - p, p])


@dataclass(frozen=True, eq=False)
class Marginal:
    """A law as plain arrays: quadrature nodes with weights, and a table of its quantiles."""

    kind: Literal["normal", "continuous", "discrete"]
    label: str
    nodes: Floats
    weights: Floats
    #: As the C++ Marginal takes them; for a normal law, `values` is its mean and sd.
    values: Floats
    levels: Floats = field(default_factory=lambda: np.empty(0))
    #: The highest degree for which the law has the moments.
    max_degree: int = MAX_DEGREE

    @property
    def is_fair_coin(self) -> bool:
        return len(self.nodes) == 2 and abs(self.weights[0] - self.weights[1]) < 1e-15

    def recurrence(self, degree: int) -> tuple[Floats, ...]:
        """Shift, back and scale of the orthonormal polynomials, each of shape (degree, 1)."""
        if self.kind != "normal":
            return core.detect.orthonormal_basis(self.nodes, self.weights, degree)
        # Rounded nodes would blur a law whose mean is many sd from 0.
        mean, sd = self.values
        roots = sd * np.sqrt(np.arange(degree + 1.0))[:, None]
        return np.full((degree, 1), mean), roots[:-1], 1 / roots[1:]

    def fourth_moments(self, degree: int) -> Floats:
        """E p_j^4 for j from 1 to `degree`; huge or infinite where the law has none."""
        basis = core.detect.Recurrence(*self.recurrence(degree))
        with np.errstate(over="ignore", invalid="ignore"):
            values = core.detect.evaluate_basis(self.nodes[:, None], basis)
            return np.nan_to_num(self.weights @ np.square(values * values), nan=np.inf)

    def central_range(self, tail: float) -> tuple[float, float]:
        """The limits beyond each of which lies the probability `tail`."""
        if self.kind == "normal":
            mean, sd = self.values
            return mean + sd * ndtri(tail), mean - sd * ndtri(tail)
        cells = np.searchsorted(self.levels, [tail, 1 - tail]) - [1, self.kind == "discrete"]
        return self.values[cells[0]], self.values[cells[1]]

    def native(self) -> Any:
        if self.kind == "normal":
            return core.detect.Marginal(mean=self.values[0], sd=self.values[1])
        return core.detect.Marginal(values=self.values, levels=self.levels)


def normal(mean: float = 0.0, sd: float = 1.0) -> Marginal:
    nodes, weights = _hermite_rule()
    label = f"normal(mean={mean:g}, sd={sd:g})"
    return Marginal("normal", label, mean + sd * nodes, weights, np.array([mean, sd]))


def uniform(low: float, high: float) -> Marginal:
    nodes, weights = _legendre_rule()
    label, ends = f"uniform({low:g}, {high:g})", np.array([low, high], dtype=float)
    nodes = low + (high - low) * nodes
    return Marginal("continuous", label, nodes, weights, ends, np.array([0.0, 1.0]))


@cache
def _hermite_rule() -> tuple[Floats, Floats]:
    """Exact for the fourth power of every polynomial in use, as is the next."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(2 * MAX_DEGREE + 1)
    return nodes, weights / weights.sum()


@cache
def _legendre_rule() -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(2 * MAX_DEGREE + 1)
    return (nodes + 1) / 2, weights / 2
