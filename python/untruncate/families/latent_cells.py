"""Rounded rows as boxes around Gaussian values: the rows' own, or their logs."""

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.families.cells import cell_scores
from untruncate.families.gaussian import Gaussian
from untruncate.sample import Sample


class LatentCells:
    """Precise enough for `n_rows` under a law like `rough`; with none, a few percent off."""

    def __init__(self, sample: Sample, rough: Gaussian, n_rows: float = 0, *, logs: bool) -> None:
        rows, step, self._n_threads = sample.rows, sample.grid.step, sample.n_threads
        weights = sample.row_weights
        shares = (np.ones(len(rows)) if weights is None else weights) / sample.moments.weight
        self._cells = core.Cells(*_ends(rows, step, logs), shares, rough.native(), n_rows)
        self._log_volume = float(np.log(step[step > 0]).sum())
        if logs:
            self._log_volume += shares @ np.log(rows[:, step == 0]).sum(axis=1)

    def moments(self, mean: Floats, cov: Floats) -> tuple[Floats, Floats]:
        """The E step: the moments of the values, given their boxes and a Gaussian law."""
        return self._cells.under(core.Gaussian(mean, cov), self._n_threads)[:2]

    def log_density(self, law: Gaussian) -> float:
        """The mean over the rows, each of which has the mean density of its cell."""
        return float(self._cells.under(law.native(), self._n_threads)[2] - self._log_volume)


def _ends(rows: Floats, step: Floats, logs: bool) -> tuple[Floats, Floats]:
    lower, upper = rows - step / 2, rows + step / 2
    with np.errstate(divide="ignore"):
        return (np.log(np.maximum(lower, 0)), np.log(upper)) if logs else (lower, upper)


@cell_scores.register
def latent_scores(law: Gaussian, sample: Sample, logs: bool = False) -> Floats:
    rows, native = sample.rows, law.native()
    cells = core.Cells(*_ends(rows, sample.grid.step, logs), np.ones(len(rows)), native, 0)
    gaps, products = np.hsplit(cells.statistics(native), [law.dim])
    # The scores are linear in the gaps from the mean and in their products.
    precision, (i, j) = np.linalg.inv(law.cov), np.triu_indices(law.dim)
    mixing = precision[np.ix_(i, i)] * precision[np.ix_(j, j)]
    mixing += precision[np.ix_(i, j)] * precision[np.ix_(j, i)]
    mixing /= np.outer(1 + (i == j), 1 + (i == j))
    return np.hstack([gaps @ precision, (products - law.cov[i, j]) @ mixing])
