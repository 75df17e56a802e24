"""The exact likelihood of one column, with its rounding and its limits, which may differ by row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from untruncate._arrays import Floats, Ints
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families.frame import Frame
from untruncate.rounding import Grid
from untruncate.sample import Sample

#: The limits of a column that was not cut.
EVERYWHERE = np.full((1, 1), -np.inf), np.full((1, 1), np.inf)
_NOTHING = np.empty((0, 1))


class ColumnFit(NamedTuple):
    theta: Floats
    loglik: float
    #: Observed, and summed over the rows.
    information: Floats


@dataclass(frozen=True, eq=False)
class Column:
    """Values in a frame's coordinates. `unit` is the size of one of those in the data's units."""

    name: str
    values: Floats
    weights: Floats | None
    step: float
    unit: float
    n_threads: int

    @staticmethod
    def of(sample: Sample, frame: Frame, j: int) -> Column:
        values = (sample.rows[:, j] - frame.centre[j]) / frame.scale[j]
        step, unit = sample.grid.step[j] / frame.scale[j], frame.scale[j]
        return Column(sample.names[j], values, sample.row_weights, step, unit, sample.n_threads)

    @property
    def weight(self) -> float:
        return float(len(self.values) if self.weights is None else self.weights.sum())

    @cached_property
    def _cells(self) -> tuple[Any, Floats, Ints]:
        """The distinct cells, their weights, and each row's cell."""
        middles, which = np.unique(self.values, return_inverse=True)
        counts = np.bincount(which, self.weights).astype(np.float64)
        ends = middles[:, None] - self.step / 2, middles[:, None] + self.step / 2
        return core.WeightedIntervals(*ends, counts), counts, which

    def guess(self, margin: Any) -> Floats:
        sample = Sample(self.values[:, None], (self.name,), Grid.none(1), self.weights)
        values = sample.preview(4096)
        if margin.logarithmic:
            values = np.log(np.maximum(values, self.step / 4))
        # A rare count may be missing from a subsample.
        mean = (
            values.mean() if margin.logarithmic else np.average(self.values, weights=self.weights)
        )
        return margin.guess(mean, values.var() or 1.0)

    def fit(
        self, margin: Any, lower: Floats, upper: Floats, start: Floats | None = None
    ) -> ColumnFit:
        """The limits have a column per interval, and one row for all or one per value."""
        if len(lower) == 1:
            limits = core.WeightedIntervals(lower, upper, np.array([self.weight]))
        else:
            lower, upper, which = distinct_limits(lower, upper)
            limits = core.WeightedIntervals(lower, upper, np.bincount(which, self.weights))
        if self.step:
            observed = _NOTHING, np.empty(0), self._cells[0]
        else:
            weights = np.empty(0) if self.weights is None else self.weights
            observed = self.values[:, None], weights, core.WeightedIntervals(_NOTHING, _NOTHING, [])
        start = self.guess(margin) if start is None else start
        converged, theta, loglik, information = margin.fit(*observed, limits, start, self.n_threads)
        if not converged:
            raise EstimationError(
                f"the likelihood of column {self.name!r} has no finite maximum: the rows crowd "
                "against a limit, or fall off within it more slowly than any member of this family "
                "does. Check the limits, or try another family"
            )
        loglik -= np.log(self.unit * (self.step or 1))
        return ColumnFit(theta, self.weight * loglik, self.weight * information)

    def scores(self, margin: Any, theta: Floats) -> Floats:
        """Each row's score, or its mean over the row's cell."""
        if not self.step:
            return core.scores_of(core.Product(margin, 1), theta, self.values[:, None])
        cells, _, which = self._cells
        return margin.interval_moments(theta, cells, self.n_threads)[1][which]

    def total_log_density(self, margin: Any, theta: Floats) -> float:
        """A rounded row has the mean density of its cell."""
        if self.step:
            cells, counts, _ = self._cells
            mean = counts @ margin.interval_moments(theta, cells, self.n_threads)[0] / self.weight
        else:
            logs = core.Product(margin, 1).log_density(theta, self.values[:, None], self.n_threads)
            mean = np.average(logs, weights=self.weights)
        return float(self.weight * (mean - np.log(self.unit * (self.step or 1))))

    def mean_score(self, margin: Any, theta: Floats) -> Floats:
        if not self.step:
            return np.average(self.scores(margin, theta), axis=0, weights=self.weights)
        cells, counts, _ = self._cells
        return counts @ margin.interval_moments(theta, cells, self.n_threads)[1] / self.weight


def distinct_limits(lower: Floats, upper: Floats) -> tuple[Floats, Floats, Ints]:
    """The distinct rows of two tables of limits, and which of them each row is."""
    both = np.hstack([lower, upper])
    order = np.lexsort(both.T)
    first = np.append(True, (both[order[1:]] != both[order[:-1]]).any(axis=1))
    which = np.empty(len(both), np.intp)
    which[order] = np.cumsum(first) - 1
    return lower[order[first]], upper[order[first]], which


def interval_moments(
    margin: Any, theta: Floats, lower: Floats, upper: Floats, n_threads: int
) -> tuple[Floats, Floats]:
    """For each row of limits, the log of its mass and the mean score within it."""
    lower, upper, which = distinct_limits(lower, upper)
    intervals = core.WeightedIntervals(lower, upper, np.ones(len(lower)))
    log_mass, means = margin.interval_moments(theta, intervals, n_threads)
    return log_mass[which], means[which]


def block_diagonal(blocks: list[Floats]) -> Floats:
    size = len(blocks[0])
    matrix = np.zeros((size * len(blocks),) * 2)
    for j, block in enumerate(blocks):
        matrix[j * size : (j + 1) * size, j * size : (j + 1) * size] = block
    return matrix
