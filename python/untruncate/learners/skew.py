"""Skewed laws with no edge, as rivals to one. Each gain is in log likelihood over a Gaussian."""

import numpy as np

from untruncate._arrays import Floats
from untruncate.errors import EstimationError
from untruncate.families import GaussianFamily, Settings
from untruncate.sample import Moments, Sample
from untruncate.sets import Box

#: How far below the lowest row a rival may start, in standard deviations.
_LEADS = np.geomspace(0.02, 8, 12)
_NORMAL_ENTROPY = (np.log(2 * np.pi) + 1) / 2


def lognormal_gain(rows: Floats) -> float:
    logs = np.log(rows)
    of_logs, of_rows = (np.linalg.slogdet(Moments.of(x).cov)[1] for x in (logs, rows))
    return float(len(rows) * (of_rows - of_logs) / 2 - logs.sum())


def gradual_start_gain(heights: Floats) -> float:
    """The best of a shifted lognormal, which starts flat, and a shifted Rayleigh, a ramp."""
    above = _above_lowest(heights) + _LEADS[:, None]
    logs = np.log(above)
    lognormal = -logs.mean(axis=1) - np.log(logs.std(axis=1))
    rayleigh = logs.mean(axis=1) - np.log((above**2).mean(axis=1) / 2) - 1 + _NORMAL_ENTROPY
    return float(len(heights) * max(lognormal.max(), rayleigh.max()))


def abrupt_start_gain(heights: Floats) -> float:
    """A Gaussian cut at the lowest row, or the exponential that it tends to."""
    above = _above_lowest(heights)
    try:
        sample = Sample.plain(above[:, None], ("height",))
        loglik = GaussianFamily().fit_within(sample, Box(0), Settings()).loglik
    except EstimationError:
        loglik = -len(above) * (1 + np.log(above.mean()))
    return float(loglik + len(above) * _NORMAL_ENTROPY)


def _above_lowest(heights: Floats) -> Floats:
    return (heights - heights.min()) / heights.std()
