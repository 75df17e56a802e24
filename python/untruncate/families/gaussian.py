"""The Gaussian law and its family."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np

from untruncate._arrays import Bools, Floats, Names, frozen, numbers, positive_definite
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families.base import Estimate, Family, Integral, Law, Settings, column_labels
from untruncate.families.cells import CellUncertainty, cell_scores, total_log_density
from untruncate.families.frame import Frame
from untruncate.families.gaussian_cells import (
    CellInformation,
    gaussian_e_step,
    needs_cells,
    require_three_cells,
    unaffordable_cells,
    wide_cells,
)
from untruncate.families.gaussian_extremes import gaussian_extremes
from untruncate.families.gaussian_uncertainty import GaussianUncertainty
from untruncate.families.latent_cells import fit_in_cells, latent_scores
from untruncate.rounding import Grid
from untruncate.sample import Sample
from untruncate.screening import FEWEST_VALUES, Profile, require_spread, wild_rows
from untruncate.sets import Set
from untruncate.solvers import PSGD

#: Points times dimensions that an integral may use at the default tolerance: about half a second.
_INTEGRATION_WORK = 3e7


class Gaussian(Law):
    """N(mean, cov). A number or a vector as `cov` gives variances, not standard deviations."""

    _fields = ("mean", "cov")

    def __init__(self, mean: Any = 0.0, cov: Any = 1.0) -> None:
        if np.ndim(mean) == 0 and np.ndim(cov) > 0:
            mean = np.full(len(cov), mean)
        mean = numbers("mean", mean, ndim=1)
        self._set(mean=mean, cov=positive_definite("cov", cov, len(mean)), dim=len(mean))

    @classmethod
    def from_native(cls, law: Any) -> Self:
        """Wraps a C++ Gaussian, which needs no checking."""
        wrapped = cls.__new__(cls)
        wrapped._set(mean=frozen(law.mean), cov=frozen(law.cov), dim=len(law.mean))
        return wrapped

    def native(self) -> Any:
        return core.Gaussian(self.mean, self.cov)

    def parameters(self) -> Floats:
        return np.concatenate([self.mean, self.cov[np.triu_indices(self.dim)]])

    def labels(self, names: Names) -> list[str]:
        variances = column_labels("var", names)
        return column_labels("mean", names) + [
            variances[i] if i == j else f"cov[{names[i]}, {names[j]}]"
            for i, j in zip(*np.triu_indices(self.dim), strict=True)
        ]

    def with_parameters(self, values: Floats) -> Self:
        return type(self)(*self._unpack(values))

    def _unpack(self, values: Floats) -> tuple[Floats, Floats]:
        cov = np.empty((self.dim, self.dim))
        upper = np.triu_indices(self.dim)
        cov[upper] = cov.T[upper] = values[self.dim :]
        return values[: self.dim], cov

    def extremes(self, push: Callable[[Floats], Floats]) -> Floats:
        return gaussian_extremes(self.mean, self.cov, push)

    def scores(self, rows: Floats) -> Floats:
        precision = np.linalg.inv(self.cov)
        pulls = (rows - self.mean) @ precision
        i, j = np.triu_indices(self.dim)
        return np.hstack([pulls, (pulls[:, i] * pulls[:, j] - precision[i, j]) / (1 + (i == j))])

    def log_mass_gradient(self, within: Set, seed: int = 0) -> Floats:
        # It is the mean score in the set.
        inside = self._integrate_within(
            within, tolerance=1e-3, with_moments=True, seed=seed, n_threads=1
        )
        return self.scores(points_with(inside.mean, inside.cov)).mean(axis=0)

    def _log_density(self, rows: Floats, n_threads: int) -> Floats:
        return self.native().log_density(rows, n_threads)

    def _integrate_within(
        self, within: Set, *, tolerance: float, with_moments: bool, seed: int, n_threads: int
    ) -> Integral:
        work = _INTEGRATION_WORK * np.clip(1e-5 / tolerance, 0.3, 100)
        return Integral(
            *self.native().integrate(
                within.native(self.dim), tolerance, work, with_moments, seed, n_threads
            )
        )

    def _sample_within(self, within: Set, out: Floats, seed: int, n_threads: int) -> None:
        self.native().sample(within.native(self.dim), out, seed, n_threads)

    def _chain_within(
        self, within: Set, out: Floats, *, burn_in: int, thin: int, seed: int, n_threads: int
    ) -> None:
        self.native().sample_gibbs(within.native(self.dim), out, seed, burn_in, thin, n_threads)

    def _cdf_within(self, within: Set, values: Floats, n_threads: int) -> Floats:
        return self._line(within).cdf(values, n_threads)

    def _ppf_within(self, within: Set, levels: Floats, n_threads: int) -> Floats:
        return self._line(within).quantile(levels, n_threads)

    def _line(self, within: Set) -> Any:
        return core.GaussianLine(self.mean[0], np.sqrt(self.cov[0, 0]), within.native(1))


cell_scores.register(Gaussian, latent_scores)


@total_log_density.register
def _with_normal_errors(law: Gaussian, sample: Sample) -> float:
    blurred = core.Gaussian(law.mean, law.cov + np.diag(sample.grid.variance))
    logs = blurred.log_density(sample.rows, sample.n_threads)
    return float(np.average(logs, weights=sample.row_weights) * sample.moments.weight)


def points_with(mean: Floats, cov: Floats) -> Floats:
    """A few points with these moments, which is all that a quadratic's mean depends on."""
    arms = np.sqrt(len(mean)) * np.linalg.cholesky(cov).T
    return mean + np.vstack([arms, -arms])


class GaussianFamily(Family):
    name = "gaussian"
    alternatives = ("lognormal",)
    replaceable = True
    fewest_values = FEWEST_VALUES

    def cautions(self, sample: Sample) -> tuple[str, ...]:
        return unaffordable_cells(sample)

    def frame(self, sample: Sample, within: Set) -> Frame:
        centre, scale = sample.moments.mean, np.sqrt(sample.moments.cov.diagonal())
        native: Any
        if sample.dim > 1:
            native = core.GaussianFamily(sample.dim)
        else:
            native = core.Product(core.Normal(logarithmic=False), 1)

        def law(theta: Floats) -> Gaussian:
            if sample.dim == 1:
                return Gaussian(
                    centre - scale * theta[0] / (2 * theta[1]), scale**2 / -2 / theta[1]
                )
            member = native.law(theta)
            return Gaussian(centre + scale * member.mean, member.cov * np.outer(scale, scale))

        return Frame(native, centre, scale, law)

    def validate(self, sample: Sample, settings: Settings) -> None:
        require_spread(sample.moments, sample.names, full_cov=settings.cov is None)

    def wild_rows(self, sample: Sample, profile: Profile) -> Bools | None:
        return wild_rows(sample, profile)

    def fit_within(self, sample: Sample, within: Set, settings: Settings) -> Estimate:
        aligned, alignment = sample.grid.align(within, gaussian=True)
        options = _native_options(sample, settings, alignment)
        used, width = np.zeros(sample.dim, dtype=bool), 0.0
        if alignment > 0.99:
            require_three_cells(sample, used := aligned.columns_used(sample.dim), settings)
            width = sample.relative_steps(used).max(initial=0)
            options.cells, options.cell_shares = wide_cells(sample, used, width)
        if needs_cells(sample, used):
            try:
                self.validate(sample, settings)
            except ValueError as error:  # In a learner's part of the rows, two columns may agree.
                raise EstimationError(str(error)) from None
            with suppress(EstimationError):  # Counts need not be any Gaussian's cells.
                return self._fit_cells(sample, sample.grid.align(within)[0], settings)
        if isinstance(settings.solver, PSGD):
            settings.solver.native(
                sample.effective_rows, settings.min_mass, settings.seed
            ).apply_to(options)
        found = core.fit_gaussian(
            sample.moments.native(), aligned.native(sample.dim), options, settings.n_threads
        )
        law = Gaussian.from_native(found.law)
        cells = CellInformation.of(found, sample.grid, used, width)
        uncertainty = GaussianUncertainty.of(found, sample, aligned, settings, cells)
        return Estimate(law, found.log_mass, found.loglik, uncertainty, found.monte_carlo_share)

    def _fit_cells(self, sample: Sample, aligned: Set, settings: Settings) -> Estimate:
        middles = replace(sample, grid=Grid.none(sample.dim)).with_moments(sample.moments)
        e_step, share = gaussian_e_step(sample)
        found = fit_in_cells(self, e_step, middles, aligned, settings)
        errors = CellUncertainty.if_wide(found.uncertainty, found.law, aligned, sample, settings)
        return replace(found, uncertainty=errors, monte_carlo_share=found.monte_carlo_share + share)

    def expected_beyond(
        self, sample: Sample, limits: Floats, candidates: Floats, settings: Settings
    ) -> Floats:
        options = _native_options(
            sample, Settings(mean=settings.mean, cov=settings.cov, seed=settings.seed), 1.0
        )
        return core.gaussian_expected_beyond(
            sample.rows, limits, candidates, options, settings.n_threads
        )


def _native_options(sample: Sample, settings: Settings, alignment: float) -> Any:
    mean, cov, diagonal = settings.mean, settings.cov, isinstance(settings.cov, str)
    if diagonal and cov != "diagonal":
        raise ValueError(f'cov must be a matrix to hold fixed, or "diagonal", not {cov!r}')
    if mean is not None:
        mean = numbers("mean", np.full(sample.dim, mean) if np.ndim(mean) == 0 else mean, ndim=1)
        if len(mean) != sample.dim:
            raise ValueError(f"mean has {len(mean)} entries, but X has {sample.dim} columns")
    return core.GaussianFitOptions(
        mean,
        None if cov is None or diagonal else positive_definite("cov", cov, sample.dim),
        diagonal,
        settings.native_mass(),
        sample.grid.variance,
        alignment,
        sample.effective_rows,
        settings.tolerance,
        settings.seed,
    )
