"""A lognormal in several rounded columns, by EM on the logs of the cells."""

from dataclasses import replace

import numpy as np

from untruncate._arrays import Floats
from untruncate.errors import EstimationError
from untruncate.families.base import Estimate, Settings
from untruncate.families.gaussian import Gaussian, GaussianFamily
from untruncate.families.latent_cells import LatentCells
from untruncate.sample import Sample
from untruncate.sets import Set

_MOST_ROUNDS, _REMEMBERED = 40, 8
#: In standard errors of the rows' moments.
_SETTLED, _FAR = 0.05, 3.0


def fit_logs_of_cells(sample: Sample, logs: Sample, within: Set, settings: Settings) -> Estimate:
    """`logs` are those of the cells' middles, and `within` is the set of exact logs."""
    middles = Gaussian(logs.moments.mean, logs.moments.cov)
    cells = LatentCells(sample.tallied(), middles, sample.effective_rows, logs=True)
    whitener = np.linalg.inv(np.linalg.cholesky(middles.cov))
    rough = replace(settings, tolerance=max(settings.tolerance, 0.3))
    moments, size = np.vstack(cells.moments(middles.mean, middles.cov)), np.inf
    history: list[tuple[Floats, Floats]] = []
    for _ in range(_MOST_ROUNDS):
        # Far from the answer, precise integrals would be wasted.
        own = rough if size > _FAR else settings
        expected = logs.with_moments(logs.moments._replace(mean=moments[0], cov=moments[1:]))
        estimate = GaussianFamily().fit_within(expected, within, own)
        image = np.vstack(cells.moments(estimate.law.mean, estimate.law.cov))
        change = (image - moments) @ whitener.T
        change[1:] = whitener @ change[1:]
        size = np.abs(change).max() * sample.effective_rows**0.5
        if size < max(_SETTLED, estimate.monte_carlo_share**0.5) and own is settings:
            break
        history = [*history[-_REMEMBERED:], (image, change.ravel())]
        moments = _extrapolated(*map(np.array, zip(*history, strict=True)))
    if not size < 1:  # Monte Carlo error alone leaves far less.
        raise EstimationError(
            "the fit did not converge: the cells are too wide for a lognormal law"
        )
    return estimate


def _extrapolated(images: Floats, changes: Floats) -> Floats:
    """Anderson's (1965) mix of the rounds so far, whose changes cancel best."""
    mix = np.linalg.lstsq(np.diff(changes, axis=0).T, changes[-1])[0]
    moments = images[-1] - np.tensordot(mix, np.diff(images, axis=0), 1)
    return moments if np.linalg.eigvalsh(moments[1:] - images[-1, 1:] / 2)[0] > 0 else images[-1]
