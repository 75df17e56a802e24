"""Exponential families that a user gives by a statistic and a sampler."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from untruncate._arrays import Floats, Names, numbers
from untruncate._native import core
from untruncate.families.base import Estimate, Law, Settings, empty_draws
from untruncate.families.frame import Frame
from untruncate.families.framed_family import FramedFamily
from untruncate.families.framed_law import FramedLaw
from untruncate.sample import Sample
from untruncate.sets import Set

#: Draws behind a cdf or a quantile.
_EMPIRICAL_DRAWS = 1 << 18


class CustomFamily(FramedFamily):
    """The densities `h(x) * exp(theta @ t(x) - A(theta))`.

    Args:
        statistic: Takes rows of shape (n, d) and returns t, of shape (n, k).
        sample: `sample(theta, n, rng)` returns n untruncated draws, given a NumPy Generator.
        start: Any valid theta.
        admits: Whether a theta is valid. Those that are must form a convex set. By default all are.
        log_partition: A. Without it there is no `logpdf`, and `loglik` is relative to `start`.
        log_base: The log of h for each row; 0 by default.
        names: Labels for theta.
        discrete: Whether the values are counts.
    """

    name = "custom"

    def __init__(
        self,
        statistic: Callable[[Floats], Any],
        sample: Callable[[Floats, int, np.random.Generator], Any],
        start: Any,
        *,
        admits: Callable[[Floats], Any] | None = None,
        log_partition: Callable[[Floats], float] | None = None,
        log_base: Callable[[Floats], Any] | None = None,
        names: Sequence[str] | None = None,
        discrete: bool = False,
    ) -> None:
        if not (callable(statistic) and callable(sample)):
            raise TypeError("statistic and sample must be functions")
        self._statistic, self._sample, self._admits = statistic, sample, admits
        self.log_partition, self.log_base, self.discrete = log_partition, log_base, discrete
        self.start = numbers("start", start, ndim=1)
        self.names = tuple(names or (f"theta{k}" for k in range(len(self.start))))
        if len(self.names) != len(self.start):
            raise ValueError(f"there are {len(self.names)} names for {len(self.start)} parameters")
        if not self.admits(self.start):
            raise ValueError("start is not admitted")
        self.dim = np.size(sample(self.start.copy(), 2, np.random.default_rng(0))) // 2
        self.statistics(self._draws(self.start, 3, 0))

    def law(self, theta: Any) -> CustomLaw:
        """The member with these natural parameters."""
        return CustomLaw(self, theta)

    def admits(self, theta: Floats) -> bool:
        return self._admits is None or bool(np.all(self._admits(np.array(theta))))

    def statistics(self, rows: Floats) -> Floats:
        return _checked("statistic", self._statistic(np.array(rows)), len(rows), len(self.start))

    def _draws(self, theta: Floats, count: int, seed: int) -> Floats:
        draws = self._sample(np.array(theta), count, np.random.default_rng(seed))
        return _checked("sample", draws, count, self.dim)

    def _frame(self) -> Frame:
        functions: tuple[Any, ...] = (self.statistics, self._draws, self.admits, self.log_partition)
        native = core.SampledFamily(self.dim, self.start, *functions)
        return Frame(
            native, np.zeros(self.dim), np.ones(self.dim), self.law, self.start, base=self.log_base
        )

    def frame(self, sample: Sample, within: Set) -> Frame:
        return self._frame()

    def validate(self, sample: Sample, settings: Settings) -> None:
        super().validate(sample, settings)
        if sample.dim != self.dim:
            raise ValueError(f"the family draws {self.dim} columns, but X has {sample.dim}")
        if sample.moments.rows <= len(self.start):
            raise ValueError(
                f"too few rows: {sample.moments.rows} for {len(self.start)} parameters"
            )

    def fit_within(self, sample: Sample, within: Set, settings: Settings) -> Estimate:
        # Plain draws converge far more slowly than quasi-random points do.
        tolerance = min(10 * settings.tolerance, 1.0)
        return super().fit_within(
            sample, within, dataclasses.replace(settings, tolerance=tolerance)
        )

    def notes(self, law: Law) -> tuple[str, ...]:
        relative = "The log-likelihood is relative to the untruncated member `start`."
        return () if self.log_partition else (relative,)


class CustomLaw(FramedLaw):
    """A member of a `CustomFamily`. Everything about it is estimated from draws."""

    family: CustomFamily
    theta: Floats

    def __init__(self, family: CustomFamily, theta: Any) -> None:
        theta = numbers("theta", theta, ndim=1)
        if len(theta) != len(family.start) or not family.admits(theta):
            raise ValueError(f"theta = {theta} is not a member of the family")
        self._set(family=family, theta=theta, dim=family.dim)
        self._set(normalised=family.log_partition is not None)

    def member(self) -> tuple[Frame, Floats]:
        return self.family._frame(), self.theta

    def parameters(self) -> Floats:
        return self.theta

    def labels(self, names: Names) -> list[str]:
        return list(self.family.names)

    def with_parameters(self, values: Floats) -> Self:
        return type(self)(self.family, values)

    def _log_density(self, rows: Floats, n_threads: int) -> Floats:
        family, finite = self.family, np.asarray(np.isfinite(rows).all(axis=1))
        densities = np.full(len(rows), np.nan)
        theta = self.theta if self.normalised else self.theta - family.start
        log_partition = family._frame().native.log_partition(self.theta)
        base = np.zeros(finite.sum())
        if self.normalised and family.log_base is not None:
            base += np.ravel(family.log_base(rows[finite]))
        densities[finite], possible = base, finite.copy()
        possible[finite] = base > -np.inf
        if possible.any():
            densities[possible] += family.statistics(rows[possible]) @ theta - log_partition
        return densities

    def _sorted_draws(self, within: Set, n_threads: int) -> Floats:
        draws = empty_draws(_EMPIRICAL_DRAWS, 1)
        self._sample_within(within, draws, 0, n_threads)
        return np.sort(draws[:, 0])

    def _cdf_within(self, within: Set, values: Floats, n_threads: int) -> Floats:
        ranks = np.searchsorted(self._sorted_draws(within, n_threads), values[:, 0], side="right")
        return np.where(np.isnan(values[:, 0]), np.nan, ranks / _EMPIRICAL_DRAWS)

    def _ppf_within(self, within: Set, levels: Floats, n_threads: int) -> Floats:
        draws, known = self._sorted_draws(within, n_threads), np.nan_to_num(levels[:, 0])
        return np.quantile(draws, known, method="inverted_cdf") + 0 * levels[:, 0]

    def to_dict(self) -> dict[str, Any]:
        """The family's functions cannot be saved, so this cannot be read back."""
        return {"kind": "custom", "theta": self.theta.tolist()}

    def __repr__(self) -> str:
        return f"CustomLaw(theta={np.array2string(self.theta, precision=6, separator=', ')})"


def _checked(function: str, output: Any, rows: int, columns: int) -> Floats:
    table = np.asarray(output, dtype=np.float64)
    if table.shape != (rows, columns) and (columns > 1 or table.shape != (rows,)):
        raise ValueError(f"{function} returned shape {table.shape}, not {(rows, columns)}")
    if not np.isfinite(table).all():
        raise ValueError(f"{function} returned NaN or infinity")
    return table.reshape(rows, columns)
