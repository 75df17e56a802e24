"""The multivariate lognormal law: a Gaussian on the logs of the rows and of the set."""

import dataclasses
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np

from untruncate._arrays import Bools, Floats, Names, frozen
from untruncate._native import core
from untruncate.families.base import Estimate, Family, Integral, Law, Settings
from untruncate.families.cells import CellUncertainty, cell_scores, is_wide, total_log_density
from untruncate.families.frame import Frame
from untruncate.families.framed_family import fit_in_frame, refuse_fixed_moments
from untruncate.families.framed_law import integrate_in_frame, integration_work
from untruncate.families.gaussian import Gaussian, GaussianFamily
from untruncate.families.latent_cells import LatentCells, fit_in_cells, latent_scores
from untruncate.families.positive import require_positive, wild_positive_rows
from untruncate.rounding import Grid
from untruncate.sample import Sample
from untruncate.screening import Profile, require_spread
from untruncate.sets import Everything, Set
from untruncate.sets.log_scale import logs_of


class LogNormal(Law):
    """The law of exp(z) for z from `Gaussian(log_mean, log_cov)`, which is kept as `logs`."""

    _fields = ("log_mean", "log_cov")
    logs: Gaussian
    log_mean: Floats
    log_cov: Floats

    def __init__(self, log_mean: Any = 0.0, log_cov: Any = 1.0) -> None:
        logs = Gaussian(log_mean, log_cov)
        self._set(logs=logs, log_mean=logs.mean, log_cov=logs.cov, dim=logs.dim)

    @classmethod
    def of(cls, logs: Law) -> Self:
        return cls(logs.mean, logs.cov)

    @cached_property
    def mean(self) -> Floats:  # type: ignore[override]
        with np.errstate(over="ignore"):
            return frozen(np.exp(self.log_mean + self.log_cov.diagonal() / 2))

    @cached_property
    def cov(self) -> Floats:  # type: ignore[override]
        with np.errstate(over="ignore", invalid="ignore"):
            return frozen(np.outer(self.mean, self.mean) * np.expm1(self.log_cov))

    def parameters(self) -> Floats:
        return self.logs.parameters()

    def labels(self, names: Names) -> list[str]:
        return [f"log_{label}" for label in self.logs.labels(names)]

    def with_parameters(self, values: Floats) -> Self:
        return self.of(self.logs.with_parameters(values))

    def extremes(self, push: Callable[[Floats], Floats]) -> Floats:
        return self.logs.extremes(push)

    def scores(self, rows: Floats) -> Floats:
        return self.logs.scores(np.log(rows))

    def log_mass_gradient(self, within: Set, seed: int = 0) -> Floats:
        return self.logs.log_mass_gradient(logs_of(within), seed)

    def _log_density(self, rows: Floats, n_threads: int) -> Floats:
        impossible = rows <= 0
        logs = np.log(np.where(impossible, 1, rows))
        with np.errstate(invalid="ignore"):
            densities = self.logs._log_density(logs, n_threads) - logs.sum(axis=1)
        return np.where(impossible.any(axis=1), -np.inf, densities)

    def _integrate_within(
        self, within: Set, *, tolerance: float, with_moments: bool, seed: int, n_threads: int
    ) -> Integral:
        options: dict[str, Any] = {"tolerance": tolerance, "seed": seed, "n_threads": n_threads}
        if not with_moments:
            return self.logs._integrate_within(logs_of(within), with_moments=False, **options)
        if isinstance(within, Everything):
            return Integral(0, 0, self.mean, self.cov, np.zeros(self.dim), np.zeros_like(self.cov))
        if self.dim == 1:
            frame, theta = _line(np.exp(self.log_mean)), np.array([0, -0.5 / self.log_cov[0, 0]])
            return integrate_in_frame(frame, theta, within, with_moments=True, **options)
        native, work = logs_of(within).native(self.dim), integration_work(tolerance)
        found = core.lognormal_moments(self.logs.native(), native, tolerance, work, seed, n_threads)
        return Integral(*found)

    def _sample_within(self, within: Set, out: Floats, seed: int, n_threads: int) -> None:
        self.logs._sample_within(logs_of(within), out, seed, n_threads)
        np.exp(out, out=out)

    def _chain_within(self, within: Set, out: Floats, **options: Any) -> None:
        self.logs._chain_within(logs_of(within), out, **options)
        np.exp(out, out=out)

    def _cdf_within(self, within: Set, values: Floats, n_threads: int) -> Floats:
        with np.errstate(divide="ignore"):
            return self.logs._cdf_within(logs_of(within), np.log(np.maximum(values, 0)), n_threads)

    def _ppf_within(self, within: Set, levels: Floats, n_threads: int) -> Floats:
        return np.exp(self.logs._ppf_within(logs_of(within), levels, n_threads))


@cell_scores.register
def _scores_of_logs(law: LogNormal, sample: Sample) -> Floats:
    return latent_scores(law.logs, sample, logs=True)


@total_log_density.register
def _total_from_logs(law: LogNormal, sample: Sample) -> float:
    return LatentCells(sample, law.logs, logs=True).under(law.logs)[2]


class LogNormalFamily(Family):
    name = "lognormal"
    alternatives = ("gamma", "weibull", "pareto")
    of_logs = GaussianFamily()

    def frame(self, sample: Sample, within: Set) -> Frame:
        if sample.dim > 1:
            return super().frame(sample, within)
        return _line(np.exp(log_sample(sample).moments.mean))

    def validate(self, sample: Sample, settings: Settings) -> None:
        refuse_fixed_moments(self, settings)
        require_positive(sample, self.name)
        require_spread(log_sample(sample).moments, sample.names)

    def wild_rows(self, sample: Sample, profile: Profile) -> Bools | None:
        return wild_positive_rows(sample, profile)

    def fit_within(self, sample: Sample, within: Set, settings: Settings) -> Estimate:
        aligned, _ = sample.grid.align(within)
        if sample.grid and sample.dim == 1:
            return fit_in_frame(self.frame(sample, aligned), sample, aligned, settings)
        logs, region = log_sample(sample), logs_of(aligned)
        if not sample.grid:
            return from_logs(self.of_logs.fit_within(logs, region, settings), logs)
        cells = LatentCells(sample, logs.moments, logs=True)
        estimate = fit_in_cells(self.of_logs, cells.under, logs, region, settings)
        law = LogNormal.of(estimate.law)
        errors = CellUncertainty.if_wide(estimate.uncertainty, law, aligned, sample, settings)
        return dataclasses.replace(estimate, law=law, uncertainty=errors)

    def expected_beyond(
        self, sample: Sample, limits: Floats, candidates: Floats, settings: Settings
    ) -> Floats:
        if is_wide(sample):
            return super().expected_beyond(sample, limits, candidates, settings)
        with np.errstate(divide="ignore"):
            faces = np.log(np.maximum([limits, candidates], 0))
        return self.of_logs.expected_beyond(log_sample(sample), faces[0], faces[1], settings)


def log_sample(sample: Sample) -> Sample:
    """The logs of the kept rows, taken as exact."""
    logs = np.log(sample.grid.off_zero(sample.rows))
    grid, weights = Grid.none(sample.dim), sample.row_weights
    return dataclasses.replace(sample, values=logs, grid=grid, weights=weights, keep=None)


def from_logs(estimate: Estimate, logs: Sample) -> Estimate:
    """A Gaussian fit to `logs` as a lognormal one."""
    loglik = estimate.loglik - logs.moments.weight * logs.moments.mean.sum()
    return dataclasses.replace(estimate, law=LogNormal.of(estimate.law), loglik=loglik)


def _line(unit: Floats) -> Frame:
    def law(theta: Floats) -> LogNormal:
        return LogNormal(np.log(unit) - theta[0] / (2 * theta[1]), -0.5 / theta[1])

    return Frame(core.Product(core.Normal(logarithmic=True), 1), np.zeros(1), unit, law)
