"""The E step of any exponential family, by Gauss points within each cell."""

import itertools
from collections.abc import Callable

import numpy as np

from untruncate._arrays import Floats
from untruncate.families.frame import Frame
from untruncate.sample import Sample

#: They give a correction, whose own noise is small beside the sampling error of a million rows.
CELL_ROWS = 8192
#: Values of the statistic that are kept for one part of the correction.
_MOST_NUMBERS = 4_000_000
_MOST_JOINT = 3


def mean_score_by_points(frame: Frame, sample: Sample) -> Callable[[Floats], Floats]:
    """A few rounded columns vary together. More vary alone, and then in pairs on fewer rows."""
    middle = sample.moments_of(frame.statistics).mean
    rounded: list[int] = np.flatnonzero(sample.grid.step).tolist()
    width = sample.relative_steps().max()
    nodes = 2 if width < 0.5 else 3 if width < 1.2 else 5
    # From so many rows the correction's noise is a tenth of a standard error.
    wanted = max(CELL_ROWS, 100 * sample.effective_rows * (width**2 / 12) ** 2)

    def part(terms: list[tuple[list[int], int]], nodes: int) -> list[tuple[int, _Shift]]:
        points = sum(nodes ** len(columns) for columns, _ in terms)
        most = int(min(wanted, max(_MOST_NUMBERS / points / len(middle), 16)))
        cells, shares = sample.grid.tally(sample.rows, sample.row_weights)
        if len(cells) > most:
            cells, shares = sample.grid.tally(sample.preview(most))
        steps = np.diag(sample.grid.step)
        return [
            (times, _Shift(frame, cells, shares, steps[columns], nodes)) for columns, times in terms
        ]

    if len(rounded) <= _MOST_JOINT:
        shifts = part([(rounded, 1)], nodes)
    else:
        pairs = [([*pair], 1) for pair in itertools.combinations(rounded, 2)]
        shifts = part([([j], 1) for j in rounded], nodes)
        shifts += part(pairs + [([j], 1 - len(rounded)) for j in rounded], min(nodes, 3))
    return lambda theta: middle + sum(times * shift(theta) for times, shift in shifts)


class _Shift:
    """How the mean statistic changes when the cells' middles may vary along `steps`."""

    def __init__(
        self, frame: Frame, cells: Floats, shares: Floats, steps: Floats, nodes: int
    ) -> None:
        places, weights = np.polynomial.legendre.leggauss(nodes)
        picks = np.array(list(itertools.product(range(nodes), repeat=len(steps))))
        middles = np.tile(cells, (len(picks), 1))
        points = middles + np.repeat(places[picks] @ steps / 2, len(cells), axis=0)
        bases = frame.log_base(points)
        # A point outside the support gets no weight, and may have no statistic.
        points = np.where(np.isfinite(bases)[:, None], points, middles)
        self._gaps = frame.statistics(points) - np.tile(frame.statistics(cells), (len(picks), 1))
        self._bases = np.maximum(bases, -1e300).reshape(len(picks), -1)
        self._bases += np.log(weights[picks]).sum(axis=1, keepdims=True)
        self._shares = shares

    def __call__(self, theta: Floats) -> Floats:
        logs = self._bases + (self._gaps @ theta).reshape(self._bases.shape)
        weights = np.exp(logs - logs.max(axis=0))
        return (weights * (self._shares / weights.sum(axis=0))).ravel() @ self._gaps
