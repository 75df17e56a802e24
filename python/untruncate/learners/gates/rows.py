"""The rows that gates are fitted to: a shuffled sample with its ties broken."""

from typing import NamedTuple

import numpy as np

from untruncate._arrays import Bools, Floats, Ints
from untruncate.families import Family, GaussianFamily
from untruncate.rounding import FIRM_ROWS, skips_cells
from untruncate.sample import Sample

#: With fewer rows than this per column, only a box can be told from chance.
ROWS_PER_COLUMN = 10
#: More rows would sharpen an edge that is already far more precise than the fit inside it.
_MOST_ROWS = 200_000
_MOST_NUMBERS = 4_000_000


class LearningRows(NamedTuple):
    #: Spread over their cells: left tied, every step would look like a gap.
    dithered: Floats
    #: Each column's rounding step; a typical one if its grid is uneven.
    steps: Floats
    #: The same rows as they were recorded, and a cell's side along each column with an even grid.
    recorded: Floats
    sides: Floats

    @staticmethod
    def exact(rows: Floats) -> LearningRows:
        return LearningRows(rows, np.zeros(rows.shape[1]), rows, np.empty((0, rows.shape[1])))

    @property
    def enough(self) -> bool:
        """Whether more than a box can be told from chance."""
        n, dim = self.dithered.shape
        return n >= ROWS_PER_COLUMN * dim and varied(self.dithered)

    def head(self, size: int) -> LearningRows:
        return self._replace(dithered=self.dithered[:size], recorded=self.recorded[:size])

    def along(self, normal: Floats) -> LearningRows:
        """The heights above a face, as a single column."""
        dithered, recorded, sides = (
            (part @ normal)[:, None] for part in (self.dithered, self.recorded, self.sides)
        )
        return LearningRows(
            dithered, np.linalg.norm([normal * self.steps], axis=1), recorded, sides
        )


def _cells(column: Floats) -> tuple[Floats, Floats, float]:
    """The start and width of each value's cell on an uneven grid, and their root mean square.

    A cell does not reach far into a stretch much wider than most and than its neighbours, which may
    be a real gap. The logs of an even grid widen gradually.
    """
    values, cells, counts = np.unique(column, return_inverse=True, return_counts=True)
    spaces = np.diff(values)
    typical = float(np.median(np.repeat(spaces, np.minimum(counts[1:], counts[:-1]))))
    around = np.pad(spaces, 1, mode="reflect")
    # Beside a stray in a gap the space is wide too, but not between two well-filled values.
    firm = np.pad(spaces * (np.minimum(counts[1:], counts[:-1]) >= FIRM_ROWS), 1)
    usual = np.max([np.minimum(around[:-2], around[2:]), firm[:-2], firm[2:]], axis=0).clip(typical)
    spaces = np.pad(np.minimum(spaces, 3 * usual), 1, mode="edge")
    # A heaped value has drawn its rows from further away.
    upward = np.pad(
        np.clip(counts[:-1] / (counts[:-1] + counts[1:]), 0.02, 0.98), 1, constant_values=0.5
    )
    halves = (spaces * (1 - upward))[:-1]
    widths = halves + (spaces * upward)[1:]
    mean_square = np.average(widths**2, weights=counts - 0.99)  # A lone value shows no cell.
    return column - halves[cells], widths[cells], float(np.sqrt(mean_square))


def _gaussian_slopes(rows: Floats) -> Floats:
    """The gradient of the log density of the rows' Gaussian, at each row."""
    centred = rows - rows.mean(axis=0)
    spread = centred.std(axis=0)
    correlation = np.atleast_2d(np.corrcoef(centred.T))
    return -(centred / spread) @ np.linalg.pinv(correlation) / spread


def _counted_slopes(rows: Floats, steps: Floats) -> Floats:
    """Each column's log counts rise from cell to cell; the gentler rise is not due to an edge."""
    slopes = np.zeros_like(rows)
    for j in np.flatnonzero(steps):
        _, cells, counts = np.unique(rows[:, j], return_inverse=True, return_counts=True)
        rises = np.diff(np.log(counts + 5)) / steps[j]
        if rises.size:
            before, after = np.append(rises[0], rises), np.append(rises, rises[-1])
            slopes[:, j] = np.median([before, after, 0 * after], axis=0)[cells]
    return slopes


def _dither(
    rows: Floats, steps: Floats, columns: Ints, slopes: Floats, rng: np.random.Generator
) -> None:
    """Spreads values over their cells, in place, and fills in the steps of uneven grids.

    Each cell is filled along a slope of the log density: filled evenly, a steep tail would become
    a staircase, whose risers are sharp.
    """
    for j in columns:
        if np.unique(rows[:2000, j]).size == 2 and np.unique(rows[:, j]).size == 2:
            # A dummy has no edges to find. This much noise leaves it smooth, with one mode.
            rows[:, j] += np.ptp(rows[:, j]) / 2 * rng.standard_normal(len(rows))
            steps[j] = 0
            continue
        start, width = rows[:, j] - steps[j] / 2, steps[j]
        if steps[j] == 0 or skips_cells(rows[:, j], steps[j]):
            start, width, steps[j] = _cells(rows[:, j])
        rise = np.clip(slopes[:, j] * width, -5, 5) + 1e-9
        rows[:, j] = start + width * np.log1p(rng.random(len(rows)) * np.expm1(rise)) / rise


def learning_rows(sample: Sample, family: Family, rng: np.random.Generator) -> LearningRows:
    n, dim = sample.values.shape
    count = min(n, _MOST_ROWS, max(_MOST_ROWS // 4, _MOST_NUMBERS // dim))
    rows = recorded = np.take(sample.values, rng.choice(n, count, replace=False), axis=0)
    if family.discrete:
        return LearningRows.exact(rows)._replace(steps=np.ones(dim))
    steps = sample.grid.step.copy()
    if varied(rows) and (columns := np.flatnonzero(tied_columns(rows[:2000]) | (steps > 0))).size:
        gaussian, positive = isinstance(family, GaussianFamily), (rows >= 0).all(axis=0)
        slopes = _gaussian_slopes(rows) if gaussian else _counted_slopes(rows, steps)
        _dither(rows := rows.copy(), steps, columns, slopes, rng)
        if not gaussian:
            # The cell of zero reaches outside a positive family's support.
            np.abs(rows, out=rows, where=positive)
    even = np.flatnonzero(sample.grid.step)[:, None]
    return LearningRows(rows, steps, recorded, sample.grid.step * (np.arange(dim) == even))


def tied_columns(rows: Floats) -> Bools:
    ordered = np.sort(rows, axis=0)
    return (ordered[1:] == ordered[:-1]).mean(axis=0) > 0.2


def varied(rows: Floats) -> bool:
    """Whether no column is constant, as one may be in a part of the rows."""
    return bool((rows[:50] != rows[0]).any(axis=0).all() or (rows != rows[0]).any(axis=0).all())
