"""Rounded rows as boxes around Gaussian values: the rows' own, or their logs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families.base import Estimate, Family, Law, Settings
from untruncate.sample import Moments, Sample
from untruncate.sets import Set

_MOST_ROUNDS, _REMEMBERED = 40, 8
#: In standard errors of the rows' moments.
_FAR = 3.0

#: See `LatentCells.under`.
type EStep = Callable[[Law], tuple[Floats, Floats, float]]


class LatentCells:
    """Precise enough for the sample's size under a Gaussian with moments like those of `rough`."""

    def __init__(
        self,
        sample: Sample,
        rough: Law | Moments,
        *,
        logs: bool,
        standing_for: Sample | None = None,
    ) -> None:
        rows, shares = sample.grid.tally(sample.rows, sample.row_weights)
        sample = standing_for or sample
        step, native = sample.grid.step, core.Gaussian(rough.mean, rough.cov)
        self._cells = core.Cells(*_ends(rows, step, logs), shares, native, sample.effective_rows)
        self._n_threads, self._weight = sample.n_threads, sample.moments.weight
        self._log_volume = float(np.log(step[step > 0]).sum())
        if logs:
            self._log_volume += shares @ np.log(rows[:, step == 0]).sum(axis=1)

    def under(self, law: Law | Moments) -> tuple[Floats, Floats, float]:
        """The E step: the values' mean and covariance, given their boxes and a Gaussian.

        Then the log likelihood, in which each row has the mean density of its cell.
        """
        mean, cov, log_mass = self._cells.under(core.Gaussian(law.mean, law.cov), self._n_threads)
        return mean, cov, self._weight * (log_mass - self._log_volume)


def _ends(rows: Floats, step: Floats, logs: bool) -> tuple[Floats, Floats]:
    lower, upper = rows - step / 2, rows + step / 2
    with np.errstate(divide="ignore"):
        return (np.log(np.maximum(lower, 0)), np.log(upper)) if logs else (lower, upper)


def latent_scores(law: Law, sample: Sample, logs: bool = False) -> Floats:
    """The `cell_scores` of the Gaussian `law`, to within a few percent."""
    rows, native = sample.rows, core.Gaussian(law.mean, law.cov)
    cells = core.Cells(*_ends(rows, sample.grid.step, logs), np.ones(len(rows)), native, 0)
    gaps, products = np.hsplit(cells.statistics(native), [law.dim])
    # The scores are linear in the gaps from the mean and in their products.
    precision, (i, j) = np.linalg.inv(law.cov), np.triu_indices(law.dim)
    mixing = precision[np.ix_(i, i)] * precision[np.ix_(j, j)]
    mixing += precision[np.ix_(i, j)] * precision[np.ix_(j, i)]
    mixing /= np.outer(1 + (i == j), 1 + (i == j))
    return np.hstack([gaps @ precision, (products - law.cov[i, j]) @ mixing])


def fit_in_cells(
    gaussian: Family, e_step: EStep, middles: Sample, within: Set, settings: Settings
) -> Estimate:
    """By EM. `middles` are those of the cells, taken as exact, and `within` holds exact values."""
    whitener = np.linalg.inv(np.linalg.cholesky(middles.moments.cov))
    rough = replace(settings, tolerance=max(settings.tolerance, 0.3))
    moments, size = np.vstack([middles.moments.mean, middles.moments.cov]), np.inf
    history: list[tuple[Floats, Floats]] = []
    sizes: list[float] = []
    for _ in range(_MOST_ROUNDS):
        # Far from the answer, precise integrals would be wasted.
        own = rough if size > _FAR else settings
        expected = middles.with_moments(middles.moments._replace(mean=moments[0], cov=moments[1:]))
        estimate = gaussian.fit_within(expected, within, own)
        mean, cov, loglik = e_step(estimate.law)
        image = np.vstack([mean, cov])
        change = (image - moments) @ whitener.T
        change[1:] = whitener @ change[1:]
        size = np.abs(change).max() * middles.effective_rows**0.5
        sizes.append(size)
        stalled = size < 1 and min(sizes[-3:]) > min(sizes[:-3], default=np.inf)
        if own is settings and (
            stalled or size < max(settings.tolerance, estimate.monte_carlo_share) ** 0.5
        ):
            break
        history = [*history[-_REMEMBERED:], (image, change.ravel())]
        moments = _extrapolated(*map(np.array, zip(*history, strict=True)))
    if not size < 1:  # Monte Carlo error alone leaves far less.
        raise EstimationError("the fit did not converge: the cells are too wide")
    return replace(estimate, loglik=loglik - middles.moments.weight * estimate.log_mass)


def _extrapolated(images: Floats, changes: Floats) -> Floats:
    """Anderson's (1965) mix of the rounds so far, whose changes cancel best."""
    mix = np.linalg.lstsq(np.diff(changes, axis=0).T, changes[-1])[0]
    moments = images[-1] - np.tensordot(mix, np.diff(images, axis=0), 1)
    return moments if np.linalg.eigvalsh(moments[1:] - images[-1, 1:] / 2)[0] > 0 else images[-1]
