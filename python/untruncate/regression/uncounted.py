"""The part of the population that a conditional fit cannot count: values of x that never pass."""

import numpy as np

from untruncate._native import core
from untruncate.regression.likelihood import Model, Rows

#: A stretch that should hold fewer rows than this is usually counted too low.
_FEW_ROWS = 2
_STEPS, _PLACES = 60, np.linspace(-8, 8, 321)


def uncounted_share(rows: Rows, model: Model, n_rows: float) -> float:
    """Supposing that the means' depths inside their limits are normal in the population."""
    means = rows.fitted(model)[:, None]
    depths = np.minimum(means - rows.lower, rows.upper - means).max(axis=1) / model.sigma
    if not np.isfinite(depths).all() or not depths.std() > 0:
        return 0.0
    population = np.exp(-(_PLACES**2) / 2)
    centre, spread = depths.mean(), depths.std()
    for _ in range(_STEPS):
        tried = centre + spread * _PLACES
        log_chances = core.normal_rows(-tried[:, None], np.full((len(tried), 1), np.inf))[0]
        survivors = population * np.exp(log_chances - log_chances.max())
        survivors /= survivors.sum()
        mean = survivors @ tried
        if not (variance := survivors @ (tried - mean) ** 2) > 0:
            return 1.0  # The rows are a tail beyond all the places.
        centre += depths.mean() - mean
        spread *= depths.std() / np.sqrt(variance)
    return float(population[n_rows * survivors.cumsum() < _FEW_ROWS].sum() / population.sum())
