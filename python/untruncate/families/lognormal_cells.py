"""A lognormal in several rounded columns, by EM on the logs of the cells."""

from dataclasses import replace
from typing import Any

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families.base import Estimate, Settings
from untruncate.families.cells import WIDE
from untruncate.families.gaussian import Gaussian, GaussianFamily, Restate
from untruncate.sample import Moments, Sample
from untruncate.sets import Box, Set

#: Each takes the E step on all the rows. In the solver's own, a few stand in for the rest.
_MOST_ROUNDS, _FEW_ROWS, _FEW_COLUMNS = 20, 1024, 10
#: In standard errors of the rows' moments.
_SETTLED, _NOISE, _FAR = 0.05, 0.2, 3.0
_CROWDED = 0.005


def fit_logs_of_cells(sample: Sample, logs: Sample, within: Set, settings: Settings) -> Estimate:
    """`logs` are those of the cells' middles, and `within` is the set of exact logs."""
    cells, shares = sample.grid.tally(sample.rows, sample.row_weights)
    few = (
        (cells, shares) if len(cells) <= _FEW_ROWS else sample.grid.tally(sample.preview(_FEW_ROWS))
    )
    of_all, of_few = _e_step(cells, shares, sample, _CROWDED), _e_step(*few, sample, np.inf)
    # Each round leaves the share of the information that rounding loses. If that is much, the
    # solver takes further E steps of its own.
    slow, last_size = sample.dim <= _FEW_COLUMNS and sample.relative_steps().max() > WIDE, np.inf
    law, sd = (logs.moments.mean, logs.moments.cov), np.sqrt(logs.moments.cov.diagonal())
    mean, cov = of_all(*law)
    rough = replace(settings, tolerance=0.3) if settings.tolerance < 0.3 else settings
    for _ in range(_MOST_ROUNDS):
        expected = logs.with_moments(logs.moments._replace(mean=mean, cov=cov))
        restate = _shifted(of_few, law, (mean, cov)) if slow else None
        # Far from the answer, precise integrals would be wasted.
        own = rough if last_size > _FAR else settings
        estimate = GaussianFamily().fit_within(expected, within, own, restate)
        law = estimate.law.mean, estimate.law.cov
        used_mean, used_cov = restate(*law) if restate else (mean, cov)
        mean, cov = of_all(*law)
        change = np.vstack([mean - used_mean, (cov - used_cov) / sd[:, None]]) / sd
        size = np.abs(change).max() * sample.effective_rows**0.5
        if size < _SETTLED and own is settings:
            break
        slow, last_size = slow or size > max(0.3 * last_size, _NOISE), size
    if not size < 1:  # Monte Carlo error alone leaves far less.
        raise EstimationError(
            "the fit did not converge: the cells are too wide for a lognormal law"
        )
    return estimate


def _e_step(rows: Floats, shares: Floats, sample: Sample, least: float) -> Restate:
    """A cell with two zeros, and over `least` of the rows, gets an integral of its own."""
    with np.errstate(divide="ignore"):
        lower, upper = (
            np.log(np.maximum(rows + side * sample.grid.step, 0), order="F") for side in (-0.5, 0.5)
        )
    # The logs of a cell of zero have no lower limit, and there propagation is a few percent off.
    crowded = (shares > least) & ((rows == 0).sum(axis=1) > 1) & sample.grid.step.all()
    boxes = [Box(*ends) for ends in zip(lower[crowded], upper[crowded], strict=True)]
    rest, tolerance = np.where(crowded, 0, shares), 0.2 / sample.effective_rows**0.5

    def moments(mean: Floats, cov: Floats) -> tuple[Floats, Floats]:
        law = Gaussian(mean, cov)
        parts: list[Any] = [
            law._integrate_within(box, tolerance=tolerance, with_moments=True, seed=0, n_threads=1)
            for box in boxes
        ]
        if rest.any():
            parts.append(core.moments_in_cells(law.native(), lower, upper, rest, sample.n_threads))
        weights = np.append(shares[crowded], rest.sum())[: len(parts)]
        between = Moments.of(np.array([part.mean for part in parts]), weights)
        return between.mean, between.cov + np.tensordot(weights, [part.cov for part in parts], 1)

    return moments


def _shifted(e_step: Restate, law: tuple[Floats, Floats], wanted: tuple[Floats, Floats]) -> Restate:
    """The same, moved so that it gives the `wanted` moments under `law`."""
    mean_gap, cov_gap = map(np.subtract, wanted, e_step(*law))

    def moments(mean: Floats, cov: Floats) -> tuple[Floats, Floats]:
        mean, cov = e_step(mean, cov)
        return mean + mean_gap, cov + cov_gap

    return moments
