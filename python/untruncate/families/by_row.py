"""The fit of any family to rows that each had limits of their own."""

from typing import NamedTuple

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.families.base import Estimate, Family, Settings
from untruncate.families.cells import total_log_density
from untruncate.families.column import Column, block_diagonal, distinct_limits, interval_moments
from untruncate.families.frame import Frame
from untruncate.families.framed_family import (
    fit_by_scoring,
    starting_point,
)
from untruncate.families.lognormal import from_logs, log_sample
from untruncate.sample import Sample
from untruncate.sets import Box, Everything
from untruncate.uncertainty import DenseUncertainty, invert_information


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
        logs = log_sample(sample)
        with np.errstate(divide="ignore"):
            lower, upper = np.log(np.maximum([lower, upper], 0))
        return from_logs(fit_by_row(family.of_logs, logs, lower, upper, settings), logs)
    frame = family.frame(sample, Box(lower.min(axis=0), upper.max(axis=0)))
    solve = _by_groups if frame.margin is None else _by_columns
    found = solve(frame, sample, frame.rows(lower), frame.rows(upper), settings)
    weights = np.ones(len(lower)) if sample.row_weights is None else sample.row_weights
    cov = invert_information(found.information)
    if sample.survey:
        scores = (found.observed - found.expected) * weights[:, None]
        cov = cov @ (scores.T @ scores) @ cov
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
    frame: Frame, sample: Sample, lower: Floats, upper: Floats, settings: Settings
) -> _Solution:
    lower, upper, which = distinct_limits(lower, upper)
    weights = np.bincount(which, sample.row_weights).astype(np.float64)
    support = None if frame.support is None else frame.view(Everything())
    groups = core.Groups(lower, upper, weights, support)
    theta, share = fit_by_scoring(groups, frame, sample, starting_point(frame, sample), settings)
    run = (1 << 18, settings.seed, settings.n_threads)
    log_mass, means, information = groups.moments(frame.native, theta, *run)
    loglik = total_log_density(frame.law(theta), sample) - weights @ log_mass
    observed = core.scores_of(frame.native, theta, frame.rows(sample.rows))
    by_row = log_mass[which], means[which], observed
    return _Solution(theta, loglik, weights.sum() * information, *by_row, share)
