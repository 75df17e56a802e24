"""The fit of any family to rows that each had limits of their own."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.families.base import Estimate, Family, Settings
from untruncate.families.cells import (
    cell_scores,
    is_wide,
    kept_positive,
    mean_score_of_cells,
    total_log_density,
)
from untruncate.families.column import Column, block_diagonal, distinct_limits, interval_moments
from untruncate.families.frame import Frame
from untruncate.families.framed_family import (
    fit_by_scoring,
    starting_point,
)
from untruncate.families.gaussian import Gaussian, points_with
from untruncate.families.latent_cells import LatentCells
from untruncate.families.lognormal import LogNormal, log_sample
from untruncate.sample import Moments, Sample
from untruncate.sets import Box, Everything
from untruncate.uncertainty import DenseUncertainty, invert_information, survey_covariance

#: With fewer, the scores of the rows are too noisy a measure of the information in their cells.
_ROWS_PER_PARAM = 5


class _Solution(NamedTuple):
    theta: Floats
    loglik: float
    information: Floats
    #: By row: the log mass within its limits, the mean score there, and its own score.
    log_mass: Floats
    expected: Floats
    observed: Floats
    monte_carlo_share: float = 0.0


def fit_by_row(
    family: Family, sample: Sample, lower: Floats, upper: Floats, settings: Settings
) -> Estimate:
    """The limits are those of the exact values, a row for each kept row.

    The mass is Horvitz and Thompson's: each row stands for 1 / (its chance) of the population.
    """
    if family.of_logs is not None and sample.dim > 1:
        rows = log_sample(sample)
        with np.errstate(divide="ignore"):
            lower, upper = np.log(np.maximum([lower, upper], 0))
        of_logs = family.of_logs.frame(rows, Everything())
        frame = replace(of_logs, law=lambda theta: LogNormal.of(of_logs.law(theta)))
    else:
        rows, frame = sample, family.frame(sample, Box(lower.min(axis=0), upper.max(axis=0)))
    limits = frame.rows(lower), frame.rows(upper)
    if frame.margin is None:
        found = _by_groups(frame, sample, rows, *limits, settings)
    else:
        found = _by_columns(frame, sample, *limits, settings)
    weights = np.ones(len(lower)) if sample.row_weights is None else sample.row_weights
    cov = invert_information(found.information)
    if sample.survey:
        scores = (found.observed - found.expected) * weights[:, None]
        cov = survey_covariance(cov, scores.T @ scores, weights)
    cov *= 1 + found.monte_carlo_share
    least = found.log_mass.min()
    stands_for = weights * np.exp(least - found.log_mass)
    log_mass = least + np.log(weights.sum() / stands_for.sum())
    everywhere = core.Groups(frame.view(Everything()))
    whole = everywhere.moments(frame.native, found.theta, 1 << 14, settings.seed, 1)[1][0]
    gradient = stands_for @ found.expected / stands_for.sum() - whole
    uncertainty = DenseUncertainty(frame.carry(found.theta, cov))
    law = frame.law(found.theta)
    stderr = float(np.sqrt(gradient @ cov @ gradient))
    return Estimate(law, log_mass, found.loglik, uncertainty, found.monte_carlo_share, stderr)


def _by_columns(
    frame: Frame, sample: Sample, lower: Floats, upper: Floats, settings: Settings
) -> _Solution:
    fits, masses, expected, observed = [], [], [], []
    for j in range(sample.dim):
        column, limits = Column.of(sample, frame, j), (lower[:, [j]], upper[:, [j]])
        fits.append(fit := column.fit(frame.margin, *limits))
        log_mass, means = interval_moments(frame.margin, fit.theta, *limits, settings.n_threads)
        masses.append(log_mass)
        expected.append(means)
        observed.append(column.scores(frame.margin, fit.theta))
    theta, loglik = np.concatenate([fit.theta for fit in fits]), sum(fit.loglik for fit in fits)
    information = block_diagonal([fit.information for fit in fits])
    by_row = np.sum(masses, axis=0), np.hstack(expected), np.hstack(observed)
    return _Solution(theta, loglik, information, *by_row)


def _by_groups(
    frame: Frame, sample: Sample, rows: Sample, lower: Floats, upper: Floats, settings: Settings
) -> _Solution:
    """`rows` are those of `sample` as the frame takes them, which may be as logs."""
    lower, upper, which = distinct_limits(lower, upper)
    weights = np.bincount(which, sample.row_weights).astype(np.float64)
    support = None if frame.support is None else frame.view(Everything())
    groups = core.Groups(lower, upper, weights, support)
    start = starting_point(frame, rows)
    theta, share = fit_by_scoring(
        groups, frame, rows, _e_step(frame, sample, start), start, settings
    )
    run = (1 << 18, settings.seed, settings.n_threads)
    log_mass, means, information = groups.moments(frame.native, theta, *run)
    law, expected, information = frame.law(theta), means[which], weights.sum() * information
    loglik = total_log_density(law, sample) - weights @ log_mass
    if is_wide(sample):
        observed = cell_scores(law, sample) @ frame.jacobian(theta, invert_information(information))
        gaps = Moments.of(observed - expected, sample.row_weights)
        observed -= gaps.mean
        if len(observed) > _ROWS_PER_PARAM * len(theta):
            information = kept_positive(gaps.weight * gaps.cov)
    else:
        observed = core.scores_of(frame.native, theta, frame.rows(rows.rows))
    return _Solution(theta, loglik, information, log_mass[which], expected, observed, share)


def _e_step(frame: Frame, sample: Sample, start: Floats) -> Callable[[Floats], Floats] | None:
    def latent(theta: Floats) -> Any:
        law = frame.law(theta)
        return law.logs if isinstance(law, LogNormal) else law

    logs = isinstance(frame.law(start), LogNormal)
    if not isinstance(rough := latent(start), Gaussian) or not sample.grid:
        return mean_score_of_cells(frame, sample)
    cells = LatentCells(sample, rough, logs=logs)

    def mean_score(theta: Floats) -> Floats:
        return frame.statistics(points_with(*cells.under(latent(theta))[:2])).mean(axis=0)

    return mean_score
