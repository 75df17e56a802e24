"""The rows that gates are fitted to: a shuffled sample with its ties broken."""

import numpy as np

from untruncate._arrays import Floats
from untruncate.sample import Sample

#: More rows would sharpen an edge that is already far more precise than the fit inside it.
_MOST_ROWS = 200_000
_MOST_NUMBERS = 4_000_000


def _dither(column: Floats, rng: np.random.Generator) -> float:
    """Spreads tied values over their cells, in place, and returns the typical cell's width.

    The cells come from the values themselves, so the grid may be uneven. A cell does not reach
    far into a stretch much wider than most, which may be a real gap.
    """
    values, cells, counts = np.unique(column, return_inverse=True, return_counts=True)
    if len(values) < 2:
        return 0.0
    spaces = np.diff(values)
    typical = float(np.median(np.repeat(spaces, np.minimum(counts[1:], counts[:-1]))))
    halves = np.concatenate([[typical], np.minimum(spaces, 3 * typical), [typical]]) / 2
    column += rng.uniform(-halves[cells], halves[cells + 1])
    return typical


def learning_rows(
    sample: Sample, rng: np.random.Generator, *, discrete: bool
) -> tuple[Floats, Floats]:
    """The rows, and each column's rounding step. Left tied, every step would look like a gap."""
    n, dim = sample.values.shape
    count = min(n, _MOST_ROWS, max(_MOST_ROWS // 4, _MOST_NUMBERS // dim))
    rows = np.take(sample.values, rng.choice(n, count, replace=False), axis=0)
    if discrete:
        return rows, np.ones(dim)
    steps = sample.grid.step.copy()
    head = np.sort(rows[:2000], axis=0)
    tied = (head[1:] == head[:-1]).mean(axis=0) > 0.2
    for j in np.flatnonzero(tied | (steps > 0)):
        if steps[j] > 0:
            rows[:, j] += rng.uniform(-steps[j] / 2, steps[j] / 2, count)
        else:
            steps[j] = _dither(rows[:, j], rng)
    return rows, steps
