"""What a Gaussian fit needs beyond the rows' moments when an edge runs between wide cells."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from untruncate._arrays import Bools, Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families.base import Settings, empty_draws
from untruncate.families.cell_points import CELL_ROWS
from untruncate.families.cells import WIDE, count_draws, kept_positive
from untruncate.rounding import Grid
from untruncate.sample import Sample, transformed

#: Rows times columns cubed. A pass over so many cells takes about half a second.
_MOST_CELL_WORK = 4e8


def require_three_cells(sample: Sample, used: Bools, settings: Settings) -> None:
    held = settings.mean is not None or settings.mass is not None
    if held or not isinstance(settings.cov, str | None):
        return
    if (narrow := used & (sample.moments.max - sample.moments.min < 1.5 * sample.grid.step)).any():
        raise EstimationError(
            f"the rows lie in under three cells of column {sample.names[narrow.argmax()]!r}, whose "
            "counts cannot give both a mean and a variance"
        )


def too_wide_for_moments(sample: Sample, used: Bools) -> bool:
    """Whether the error of rounding depends on where the cells lie, by a third of a standard error.

    It does for a column, or the sum or difference of two, whose values fall in very few cells.
    The `used` columns are already taken cell by cell.
    """
    rounded = np.flatnonzero(sample.grid.step)
    if not len(rounded) or sample.moments.rows * sample.dim**3 > _MOST_CELL_WORK:
        return False
    step = sample.grid.step[rounded]
    cov = sample.moments.cov[np.ix_(rounded, rounded)] / np.outer(step, step)
    own = cov.diagonal() - 1 / 12
    pairs = own + own[:, None] - 2 * np.abs(cov)
    np.fill_diagonal(pairs, np.where(used[rounded], np.inf, own))
    # The leading term that Sheppard's correction leaves out, as a share of the variance.
    missed = 4 * np.exp(-2 * np.pi**2 * pairs.min())
    # The moments of chunks are of more rows than are at hand.
    return (
        missed * np.sqrt(sample.effective_rows / 2) > 1 / 3
        and len(sample.rows) == sample.moments.rows
    )


def wide_cells(sample: Sample, used: Bools, width: float) -> tuple[Floats, Floats]:
    """Some rows and the share that each stands for, or none if the moments will do.

    Those are off by up to width^4 sqrt(n) / 400 standard errors, for cells of this relative width.
    """
    if width**4 * sample.effective_rows**0.5 < 8:
        return np.empty((0, sample.dim)), np.empty(0)
    # The other columns do not enter, so each is one wide cell.
    grid = replace(sample.grid, step=np.where(used, sample.grid.step, np.inf))
    return grid.tally(sample.preview(CELL_ROWS))


@dataclass(frozen=True, eq=False)
class CellInformation:
    """The information in rounded rows: a few cells say less about a curve than exact values do."""

    #: Of the columns that the set uses, and the map from those to the fit's coordinates and back.
    grid: Grid
    center: Floats
    project: Floats
    lift: Floats

    @staticmethod
    def of(found: Any, grid: Grid, used: Bools, width: float) -> "CellInformation | None":
        if width < WIDE:
            return None
        own = Grid(grid.step[used], grid.origin[used], grid.spread[used])
        return CellInformation(own, found.center[used], found.project[:, used], found.lift[used])

    def matrix(self, recorded: Any, view: Any, settings: Settings) -> Floats:
        """One row's, on the natural parameters of the C++ law `recorded` within the set `view`."""
        noise = (self.project * self.grid.variance) @ self.project.T
        size = len(noise) * (len(noise) + 3) // 2
        draws = empty_draws(count_draws(size, size), len(noise))
        law = core.Gaussian(recorded.mean, recorded.cov - noise)
        law.sample(view, draws, settings.seed, settings.n_threads)
        exact = transformed(draws, np.zeros(len(noise)), self.lift.T) + self.center
        draws += transformed(self.grid.round(exact) - exact, 0 * self.center, self.project.T)
        return kept_positive(core.gaussian_sample_information(draws, settings.n_threads))
