"""Which rows of a survey to learn a rule from."""

import numpy as np

from untruncate._arrays import Bools, Floats

#: The z score from which weights are taken to depend on a column, judged on so many rows.
_CLEAR, _MOST_ROWS = 4.0, 20_000
#: Rows with weights above this quantile of the population's are all kept, though they are too few.
_FULL = 0.9


def undoing_the_design(values: Floats, weights: Floats) -> Bools | None:
    """Rows that are like a simple random sample, or None if all of them are.

    A design that draws some values more often than others leaves steps that pass for edges.
    """
    stride = -(-len(values) // _MOST_ROWS)
    some, logs = values[::stride], np.log(weights[::stride])
    offsets = some - some.mean(axis=0)
    terms = np.hstack([offsets, np.abs(offsets) - np.abs(offsets).mean(axis=0)])
    products = terms * (logs - logs.mean())[:, None]
    scatter = np.sqrt(np.sum(products**2, axis=0))
    if np.ptp(logs) < 1e-9 or not (np.abs(products.sum(axis=0)) > _CLEAR * scatter).any():
        return None
    full = np.quantile(weights, _FULL, weights=weights, method="inverted_cdf")
    return np.random.default_rng(0).random(len(weights)) * full < weights
