"""Fitting any family that has a C++ frame: by columns if the set allows, else by reweighting."""

from contextlib import suppress
from typing import Any

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families.base import Estimate, Family, Settings
from untruncate.families.cells import CellUncertainty, mean_score_of_cells, total_log_density
from untruncate.families.column import EVERYWHERE, Column, block_diagonal
from untruncate.families.frame import Frame
from untruncate.sample import Sample
from untruncate.sets import Set
from untruncate.solvers import PSGD
from untruncate.uncertainty import DenseUncertainty, given_known, invert_information


class FramedFamily(Family):
    """A family that needs to supply only its `frame`."""

    def validate(self, sample: Sample, settings: Settings) -> None:
        refuse_fixed_moments(self, settings)

    def fit_within(self, sample: Sample, within: Set, settings: Settings) -> Estimate:
        aligned, _ = sample.grid.align(within)
        return fit_in_frame(self.frame(sample, aligned), sample, aligned, settings)


def refuse_fixed_moments(family: Family, settings: Settings) -> None:
    if settings.mean is not None or settings.cov is not None:
        raise ValueError(f"mean and cov can be held fixed for a Gaussian, not for {family.name}")


def fit_in_frame(frame: Frame, sample: Sample, aligned: Set, settings: Settings) -> Estimate:
    """`aligned` is the set of exact values, before any rounding."""
    view = frame.view(aligned)
    descends = isinstance(settings.solver, PSGD)
    if frame.margin is not None and settings.native_mass() is None and not descends:
        columns = [Column.of(sample, frame, j) for j in range(sample.dim)]
        guess = np.concatenate([column.guess(frame.margin) for column in columns])
        if not frame.native.admits(guess):
            raise EstimationError("the likelihood has no finite maximum: a column is constant")
        if ranges := frame.native.independent_ranges(guess, view):
            return _fit_by_columns(frame, columns, ranges, aligned)
    theta, share = _solve(frame, sample, view, settings)
    return estimate_at(frame, theta, sample, aligned, settings, share)


def estimate_at(
    frame: Frame, theta: Floats, sample: Sample, aligned: Set, settings: Settings, share: float
) -> Estimate:
    """Completes a solver's `theta`, whose Monte Carlo variance is `share` of the sampling one."""
    law, weight = frame.law(theta), sample.moments.weight
    # An error in the log mass enters the log likelihood once per row.
    tolerance = max(3 * np.sqrt(settings.tolerance) / weight, 3e-5)
    options: dict[str, Any] = {"seed": settings.seed, "n_threads": settings.n_threads}
    log_mass = law.log_mass(aligned, tolerance=tolerance, **options)
    groups = core.Groups(frame.view(aligned))
    _, inside, information = groups.moments(frame.native, theta, 1 << 16, *options.values())
    cov = invert_information(weight * information)
    carried = frame.jacobian(theta, cov)
    if settings.mass is not None:
        cov = given_known(cov, inside[0] - frame.native.mean_statistic(theta))
    loglik = total_log_density(law, sample) - weight * log_mass
    exact = DenseUncertainty(carried @ cov @ carried.T)
    uncertainty = CellUncertainty.if_wide(exact, law, aligned, sample, settings)
    return Estimate(law, log_mass, loglik, uncertainty, share)


def starting_point(frame: Frame, sample: Sample) -> Floats:
    """The fit that ignores truncation, or some member if there is none."""
    if frame.margin is None:
        with suppress(EstimationError):
            return frame.native.match_moments(sample.moments_of(frame.statistics).mean)
        assert frame.start is not None
        return frame.start
    parts = []
    for j in range(sample.dim):
        column = Column.of(sample, frame, j)
        try:
            parts.append(column.fit(frame.margin, *EVERYWHERE).theta)
        except EstimationError:
            parts.append(column.guess(frame.margin))
    return np.concatenate(parts)


def _fit_by_columns(frame: Frame, columns: list[Column], ranges: Any, aligned: Set) -> Estimate:
    fits = [
        column.fit(frame.margin, *np.transpose([pairs], (2, 0, 1)))
        for column, pairs in zip(columns, ranges, strict=True)
    ]
    theta = np.concatenate([fit.theta for fit in fits])
    cov = block_diagonal([invert_information(fit.information) for fit in fits])
    law, loglik = frame.law(theta), sum(fit.loglik for fit in fits)
    return Estimate(law, law.log_mass(aligned), loglik, DenseUncertainty(frame.carry(theta, cov)))


def _solve(frame: Frame, sample: Sample, view: Any, settings: Settings) -> tuple[Floats, float]:
    start, run = starting_point(frame, sample), (settings.seed, settings.n_threads)
    retarget: Any = mean_score_of_cells(frame, sample)
    if not frame.natural:
        if settings.native_mass() is not None or isinstance(settings.solver, PSGD):
            raise ValueError(
                'mass, min_mass and solver="psgd" need an exponential family, which this one is not'
            )
        return fit_by_scoring(core.Groups(view), frame, sample, retarget, start, settings)
    if retarget is None or frame.margin is None:
        moments = sample.moments_of(frame.statistics)
        invert_information(moments.cov)
    target = moments.mean if retarget is None else retarget(start)
    if isinstance(settings.solver, PSGD):
        options = settings.solver.native(sample.effective_rows, settings.min_mass, settings.seed)
        options.retarget = retarget
        bounds = (
            core.ParameterSet.exponential(sample.dim, options.min_mass)
            if type(frame.margin) is core.Exponential
            else core.ParameterSet.general(start, options.min_mass)
        )
        return core.fit_by_psgd(
            frame.native, view, target, start, bounds, options, settings.n_threads
        )
    limits = (sample.effective_rows, settings.tolerance, settings.native_mass())
    return core.fit_by_reweighting(frame.native, view, target, start, *limits, retarget, *run)


def fit_by_scoring(
    groups: Any, frame: Frame, sample: Sample, retarget: Any, start: Floats, settings: Settings
) -> tuple[Floats, float]:
    """`retarget` is the E step, or None for exact rows."""
    weights = np.empty(0) if sample.weights is None else sample.row_weights
    rows = frame.rows(sample.rows)
    run = (sample.effective_rows, settings.seed, settings.n_threads)
    return groups.fit(frame.native, rows, weights, retarget, start, *run)
