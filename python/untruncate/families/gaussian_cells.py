"""What a Gaussian fit needs beyond the rows' moments when an edge runs between wide cells."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from untruncate._arrays import Bools, Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families.base import Law, Settings, empty_draws
from untruncate.families.cell_points import CELL_ROWS
from untruncate.families.cells import WIDE, count_draws, kept_positive
from untruncate.families.latent_cells import EStep, LatentCells
from untruncate.rounding import Grid
from untruncate.sample import Sample, transformed

#: Rows times columns cubed. A pass over so many cells takes about half a second.
_MOST_CELL_WORK = 4e8
#: That work then buys too few cells for a correction.
_MOST_COLUMNS = 100
#: The variance of a row's correction, as a share of its score's, on cells 2 sd wide.
_SCATTER = 0.02


def require_three_cells(sample: Sample, used: Bools, settings: Settings) -> None:
    held = settings.mean is not None or settings.mass is not None
    if held or not isinstance(settings.cov, str | None):
        return
    if (narrow := used & (sample.moments.max - sample.moments.min < 1.5 * sample.grid.step)).any():
        raise EstimationError(
            f"the rows lie in under three cells of column {sample.names[narrow.argmax()]!r}, whose "
            "counts cannot give both a mean and a variance"
        )


def needs_cells(sample: Sample, used: Bools) -> bool:
    return sample.dim <= _MOST_COLUMNS and _too_wide_for_moments(sample, used)


def unaffordable_cells(sample: Sample) -> tuple[str, ...]:
    """A caution, if the fit would go by cells but for its size."""
    text = (
        f"Some columns are rounded very coarsely, and with over {_MOST_COLUMNS} columns that is "
        "allowed for only as added variance, which can be a few percent off. Fit fewer columns."
    )
    wide = sample.dim > _MOST_COLUMNS and _too_wide_for_moments(sample, np.zeros(sample.dim, bool))
    return (text,) * wide


def _too_wide_for_moments(sample: Sample, used: Bools) -> bool:
    """Whether the error of rounding depends on where the cells lie, by a third of a standard error.

    It does for a column, or the sum or difference of two, whose values fall in very few cells.
    The `used` columns are already taken cell by cell.
    """
    rounded = np.flatnonzero(sample.grid.step)
    if not len(rounded):
        return False
    step = sample.grid.step[rounded]
    cov = sample.moments.cov[np.ix_(rounded, rounded)] / np.outer(step, step)
    own = cov.diagonal() - 1 / 12
    pairs = own + own[:, None] - 2 * np.abs(cov)
    np.fill_diagonal(pairs, np.where(used[rounded], np.inf, own))
    # The leading term that Sheppard's correction leaves out, as a share of the variance.
    missed = 4 * np.exp(-2 * np.pi**2 * pairs.min())
    return bool(missed * np.sqrt(sample.effective_rows / 2) > 1 / 3)


def gaussian_e_step(sample: Sample) -> tuple[EStep, float]:
    """By the cells of all rows or of some, and the variance that this adds to the sampling one.

    Some rows supply only what normal errors of rounding miss, which scatters little between rows.
    """
    moments, count = sample.moments, int(_MOST_CELL_WORK / sample.dim**3)
    # The moments of chunks are of more rows than are at hand.
    if moments.rows <= min(count, int(sample.kept.sum())):
        return LatentCells(sample, moments, logs=False).under, 0.0
    some = sample.with_rows(sample.preview(count))
    cells = LatentCells(some, moments, logs=False, standing_for=sample)

    def under(law: Law) -> tuple[Floats, Floats, float]:
        of_all, of_some = (_by_normal_errors(own, law, moments.weight) for own in (sample, some))
        mean, cov, loglik = (
            a + b - c for a, b, c in zip(cells.under(law), of_all, of_some, strict=True)
        )
        return mean, cov, loglik

    return under, _SCATTER * max(sample.effective_rows / some.moments.rows - 1, 0)


def _by_normal_errors(sample: Sample, law: Law, weight: float) -> tuple[Any, ...]:
    """As `LatentCells.under`, up to a constant in the log likelihood of `weight` such rows."""
    precision = np.linalg.inv(law.cov + np.diag(sample.grid.variance))
    gain, gap, cov = law.cov @ precision, sample.moments.mean - law.mean, sample.moments.cov
    distance = np.sum(precision * cov) + gap @ precision @ gap
    return gain @ gap, gain @ cov @ gain.T, -weight * distance / 2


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
    def of(found: Any, grid: Grid, used: Bools, width: float) -> CellInformation | None:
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
