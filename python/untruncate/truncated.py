"""A law restricted to a set."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from untruncate._arrays import Floats, Immutable, frozen
from untruncate._data import as_points
from untruncate._options import (
    RandomState,
    fraction,
    one_of,
    resolve_seed,
    resolve_threads,
    whole_number,
)
from untruncate.families.base import Integral, Law, empty_draws
from untruncate.sets import Oracle, Set
from untruncate.sets.oracle import is_compiled


def as_set(within: Any) -> Set | None:
    """A set, or an oracle made of a function; None for anything else."""
    if isinstance(within, Set):
        return within
    return Oracle(within) if callable(within) or is_compiled(within) else None


class Truncated(Immutable):
    """`law` given that the row lies in `survival_set`.

    Mass and moments are exact where the set depends on one linear form. Elsewhere they are
    integrated on first use, aiming at a relative standard error of `tolerance` for the mass and 20
    times that for moments; `mass_error`, `mean_error` and `cov_error` say what was reached.
    """

    law: Law
    survival_set: Set
    _tolerance: float
    _seed: int
    _n_threads: int | None

    def __init__(
        self,
        law: Law,
        survival_set: Set | Callable[[Floats], Any],
        *,
        tolerance: float = 1e-5,
        rng: RandomState = 0,
        n_threads: int | None = None,
    ) -> None:
        within = as_set(survival_set)
        if not isinstance(law, Law):
            raise TypeError(f"law must be a law such as ut.Gaussian, not {type(law).__name__}")
        if within is None:
            raise TypeError(
                f"survival_set must be a set or a function, not {type(survival_set).__name__}"
            )
        if within.dim not in (None, law.dim):
            raise ValueError(
                f"the law has dimension {law.dim}, but the set has dimension {within.dim}"
            )
        resolve_threads(n_threads)
        self._set(law=law, survival_set=within, _tolerance=fraction("tolerance", tolerance))
        self._set(_seed=resolve_seed(rng), _n_threads=n_threads)

    @property
    def dim(self) -> int:
        return self.law.dim

    def _threads(self, n_threads: int | None = None) -> int:
        return resolve_threads(self._n_threads if n_threads is None else n_threads)

    def _integrate(self, tolerance: float, *, with_moments: bool) -> Integral:
        return self.law._integrate_within(
            self.survival_set,
            tolerance=tolerance,
            with_moments=with_moments,
            seed=self._seed,
            n_threads=self._threads(),
        )

    @cached_property
    def _mass(self) -> Integral:
        return self._integrate(self._tolerance, with_moments=False)

    @cached_property
    def _moments(self) -> Integral:
        return self._integrate(20 * self._tolerance, with_moments=True)

    @property
    def log_mass(self) -> float:
        """The log of `mass`, which stays accurate where that underflows."""
        return min(float(self._mass.log_mass), 0.0)

    @property
    def mass(self) -> float:
        """The share of the law that lies in the set."""
        return float(np.exp(self.log_mass))

    @property
    def log_mass_error(self) -> float:
        return float(self._mass.log_mass_error)

    @property
    def mass_error(self) -> float:
        return self.mass * self.log_mass_error

    @property
    def mean(self) -> Floats:
        return frozen(self._moments.mean)

    @property
    def cov(self) -> Floats:
        return frozen(self._moments.cov)

    @property
    def mean_error(self) -> Floats:
        return frozen(self._moments.mean_error)

    @property
    def cov_error(self) -> Floats:
        return frozen(self._moments.cov_error)

    def sample(
        self,
        n: int,
        *,
        rng: RandomState = None,
        method: str = "exact",
        burn_in: int = 200,
        thin: int = 2,
        n_threads: int | None = None,
    ) -> Floats:
        """`n` draws, in an array of shape (n, dim).

        They are exact and independent. `method="gibbs"` runs Markov chains instead, for polytopes
        too small to hit; `burn_in` and `thin` count their sweeps.
        """
        out, seed, threads = empty_draws(n, self.dim), resolve_seed(rng), self._threads(n_threads)
        if one_of("method", method, ("exact", "gibbs")) == "exact":
            self.law._sample_within(self.survival_set, out, seed, threads)
            return out
        burn_in, thin = (
            whole_number("burn_in", burn_in, minimum=0),
            whole_number("thin", thin, minimum=1),
        )
        self.law._chain_within(
            self.survival_set, out, burn_in=burn_in, thin=thin, seed=seed, n_threads=threads
        )
        return out

    def logpdf(self, X: Any, *, n_threads: int | None = None) -> Floats:
        """The log density of each row: minus infinity outside the set, NaN for a row with NaN."""
        rows, threads = as_points(X, self.dim, self.survival_set.names), self._threads(n_threads)
        self.law._require_density()
        result = self.law._log_density(rows, threads)
        undefined = np.flatnonzero(np.isnan(result))
        result -= self.log_mass
        result[~self.survival_set.native(self.dim).contains(rows, threads)] = -np.inf
        result[undefined] = np.where(np.isnan(rows[undefined]).any(axis=1), np.nan, -np.inf)
        return result[0] if np.isscalar(X) else result

    def pdf(self, X: Any, *, n_threads: int | None = None) -> Floats:
        return np.exp(self.logpdf(X, n_threads=n_threads))

    def cdf(self, x: Any) -> Floats:
        """P(value <= x), in one dimension. The result has the shape of `x`."""
        return self._elementwise("cdf", self.law._cdf_within, x)

    def ppf(self, q: Any) -> Floats:
        """The inverse of `cdf`."""
        levels = np.asarray(q, dtype=np.float64)
        if (
            np.fmin.reduce(levels, None, initial=0) < 0
            or np.fmax.reduce(levels, None, initial=1) > 1
        ):
            raise ValueError("q must lie between 0 and 1")
        return self._elementwise("ppf", self.law._ppf_within, levels)

    def _elementwise(
        self, name: str, function: Callable[[Set, Floats, int], Floats], x: Any
    ) -> Floats:
        if self.dim != 1:
            raise ValueError(
                f"{name} needs a one-dimensional law, and this one has {self.dim} columns"
            )
        column = np.ascontiguousarray(x, dtype=np.float64).reshape(-1, 1)
        return function(self.survival_set, column, self._threads()).reshape(np.shape(x))[()]

    def __repr__(self) -> str:
        return f"Truncated({self.law!r}, {self.survival_set!r})"
