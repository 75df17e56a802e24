"""A lognormal in several rounded columns, by EM on the logs of the cells."""

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.families.base import Estimate, Settings
from untruncate.families.cells import WIDE
from untruncate.families.gaussian import GaussianFamily, Restate
from untruncate.rounding import Grid
from untruncate.sample import Moments, Sample
from untruncate.sets import Set

#: Each takes the E step on all the rows. Between them, a few rows stand in for the rest.
_MOST_ROUNDS, _FEW_ROWS = 8, 1024
#: In standard errors of the rows' moments.
_SETTLED = 0.05


def fit_logs_of_cells(sample: Sample, logs: Sample, within: Set, settings: Settings) -> Estimate:
    """`logs` are those of the cells' middles, and `within` is the set of exact logs."""
    grid, mean, cov = sample.grid, logs.moments.mean, logs.moments.cov
    rows, weights, few = sample.rows, sample.row_weights, None
    if grid.step.all():
        rows, which = grid.distinct_cells(rows)
        weights = np.bincount(which, weights).astype(np.float64)
    if sample.relative_steps().max() > WIDE:
        # Steps of plain EM each leave the share of the information that rounding loses.
        few = (rows, weights) if len(rows) <= _FEW_ROWS else (sample.preview(_FEW_ROWS), None)
    own, sd = _within_cells(rows, weights, grid, mean, cov), np.sqrt(cov.diagonal())
    for _ in range(_MOST_ROUNDS):
        expected = logs.with_moments(logs.moments._replace(mean=own[0], cov=own[1]))
        restate = None if few is None else _following(own, *few, grid, mean, cov)
        estimate = GaussianFamily().fit_within(expected, within, settings, restate)
        mean, cov = estimate.law.mean, estimate.law.cov
        used = own if restate is None else restate(mean, cov)
        own = _within_cells(rows, weights, grid, mean, cov)
        change = np.vstack([own[0] - used[0], (own[1] - used[1]) / sd[:, None]]) / sd
        if np.abs(change).max() * sample.effective_rows**0.5 < _SETTLED:
            break
    return estimate


def _following(
    moments: tuple[Floats, Floats],
    rows: Floats,
    weights: Floats | None,
    grid: Grid,
    *law: Floats,
) -> Restate:
    """The E step near the `law` that gave `moments`, which move as those of these rows do."""
    mean_gap, cov_gap = map(np.subtract, moments, _within_cells(rows, weights, grid, *law))

    def restate(mean: Floats, cov: Floats) -> tuple[Floats, Floats]:
        mean, cov = _within_cells(rows, weights, grid, mean, cov)
        return mean + mean_gap, cov + cov_gap

    return restate


def _within_cells(
    rows: Floats, weights: Floats | None, grid: Grid, mean: Floats, cov: Floats
) -> tuple[Floats, Floats]:
    """The E step: each log's moments in its cell, given the row's other logs."""
    precision, values = np.linalg.inv(cov), np.log(grid.off_zero(rows))
    spreads, rounded = np.zeros_like(values), np.flatnonzero(grid.step)
    couplings = (precision - np.diag(precision.diagonal())) ** 2
    # A second sweep lets the earlier columns see the later ones.
    for j in np.tile(rounded, min(len(rounded), 2)):
        # Doubt about the other logs widens this one's law (the Thouless-Anderson-Palmer term).
        sd = np.maximum(precision[j, j] - spreads @ couplings[j], 1 / cov[j, j]) ** -0.5
        centres, half = values[:, j] - (values - mean) @ precision[j] * sd**2, grid.step[j] / 2
        with np.errstate(divide="ignore"):
            ends = [np.log(np.maximum(rows[:, j] + end, 0)) for end in (-half, half)]
        _, means, variances = core.normal_rows(*(((end - centres) / sd)[:, None] for end in ends))
        values[:, j], spreads[:, j] = centres + sd * means, sd**2 * variances
    moments, blur = Moments.of(values, weights), Moments.of(spreads, weights)
    # Two logs of one row vary together, to leading order as both variances times their coupling.
    together = -precision * (blur.cov + np.outer(blur.mean, blur.mean))
    np.fill_diagonal(together, blur.mean)
    return moments.mean, moments.cov + together
