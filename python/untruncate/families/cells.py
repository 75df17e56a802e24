"""The likelihood of rounded rows under any law: that of their cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, singledispatch

import numpy as np

from untruncate._arrays import Floats, Ints
from untruncate.errors import EstimationError
from untruncate.families.base import Law, Settings, empty_draws
from untruncate.families.cell_points import mean_score_by_points
from untruncate.families.column import Column
from untruncate.families.frame import Frame
from untruncate.rounding import Grid
from untruncate.sample import Moments, Sample
from untruncate.sets import Set
from untruncate.uncertainty import InflatedUncertainty, Uncertainty, given_known, invert_information

#: In standard deviations of the rows. Ignoring cells this wide takes 2% off the standard errors.
WIDE = 0.45
#: So many draws give standard errors to about 1.5%; fewer do where each costs more.
_DRAWS, _MOST_NUMBERS = 65_536, 4_000_000
_FEW_COLUMNS, _MOST_PARAMS = 6, 600


def count_draws(n_params: int, numbers_each: int) -> int:
    """Enough for an information matrix."""
    return max(min(_DRAWS, _MOST_NUMBERS // numbers_each), 40 * n_params)


def kept_positive(information: Floats) -> Floats:
    """What the cells cannot tell apart then gets a vast standard error, in place of none."""
    return information + 1e-10 * np.diag(information.diagonal() + information.trace() * 1e-10)


def _across(rows: Floats, grid: Grid, column: int, places: Floats) -> Iterator[Floats]:
    """The rows at each of some places across their cells, from -1 to 1."""
    for place in places:
        points = grid.off_zero(rows)
        points[:, column] = rows[:, column] + place * grid.step[column] / 2
        yield points


def _log_mean_density(law: Law, rows: Floats, grid: Grid, nodes: int, n_threads: int) -> Floats:
    """By so many Gauss points along each rounded column in turn."""
    if not grid:
        return law._log_density(rows, n_threads)
    places, weights = np.polynomial.legendre.leggauss(nodes)
    total = central = law._log_density(grid.off_zero(rows), n_threads)
    for j in np.flatnonzero(grid.step).tolist():
        logs = [law._log_density(points, n_threads) for points in _across(rows, grid, j, places)]
        along = np.logaddexp.reduce(logs + np.log(weights / 2)[:, None], axis=0)
        total = total + along - np.nan_to_num(central)
    return total


def is_wide(sample: Sample) -> bool:
    """Whether the cells say clearly less than exact values would."""
    if not sample.grid:
        return False
    # Next to zero any cell is wide, on the log scale.
    near_zero = (np.abs(sample.moments.min) < 1.5 * sample.grid.step) & sample.grid.coarse
    return bool(near_zero.any() or sample.relative_steps().max() >= WIDE)


@singledispatch
def cell_scores(law: Law, sample: Sample) -> Floats:
    """Each row's mean score over its cell, give or take a constant."""
    rows, grid = sample.rows, sample.grid
    if law.dim > _FEW_COLUMNS:  # Those of the middles are right to leading order.
        return law.scores(grid.off_zero(rows))
    cells, which = grid.distinct_cells(rows) if grid.step.all() else (rows, slice(None))
    with np.errstate(invalid="ignore"):
        return law._differences(lambda near: _log_mean_density(near, cells, grid, 4, 1)).T[which]


@singledispatch
def total_log_density(law: Law, sample: Sample) -> float:
    """A rounded row has the mean density of its cell."""
    logs = sample.moments_of(
        lambda rows: _log_mean_density(law, rows, sample.grid, 2, sample.n_threads)[:, None]
    )
    return float(logs.mean[0] * sample.moments.weight)


def mean_score_of_cells(frame: Frame, sample: Sample) -> Callable[[Floats], Floats] | None:
    """The E step: the rows' mean score, given theta and their cells. None for exact rows."""
    if not sample.grid:
        return None
    if frame.margin is not None:
        columns = [Column.of(sample, frame, j) for j in range(sample.dim)]

        def by_columns(theta: Floats) -> Floats:
            parts = zip(columns, np.split(theta, sample.dim), strict=True)
            return np.concatenate([column.mean_score(frame.margin, own) for column, own in parts])

        return by_columns
    return mean_score_by_points(frame, sample)


@dataclass(frozen=True, eq=False)
class CellUncertainty(Uncertainty):
    """From the information in rounded draws: a few cells say less about a curve than values do."""

    law: Law
    aligned: Set
    grid: Grid
    rows: float
    settings: Settings
    #: For exact rows, in case the set is too small to draw from or the law is on the family's edge.
    exact: Uncertainty

    @staticmethod
    def if_wide(
        exact: Uncertainty, law: Law, aligned: Set, sample: Sample, settings: Settings
    ) -> Uncertainty:
        if not is_wide(sample):
            return exact
        if len(law.parameters()) > _MOST_PARAMS:
            # What the widest cells would take from the information on a Gaussian's variance.
            width = min(sample.relative_steps().max(), 2)
            return InflatedUncertainty(exact, (1 - width**2 / 12) ** -2)
        return CellUncertainty(law, aligned, sample.grid, sample.moments.weight, settings, exact)

    def variances(self) -> Floats:
        return self._cov.diagonal()

    def block(self, indices: Ints) -> Floats:
        return self._cov[np.ix_(indices, indices)]

    @cached_property
    def _cov(self) -> Floats:
        law, settings, size = self.law, self.settings, len(self.law.parameters())
        held = settings.mean is not None or settings.cov is not None
        if held and (settings.mass is not None or not self.exact.variances().any()):
            return self.exact.matrix()
        draws = empty_draws(count_draws(size, size * law.dim), law.dim)
        try:
            law._sample_within(self.aligned, draws, settings.seed, settings.n_threads)
            cells, shares = self.grid.tally(self.grid.round(draws))
            scores = cell_scores(law, Sample(cells, ("",) * law.dim, self.grid))
        except EstimationError, ValueError:
            return self.exact.matrix()
        possible = np.isfinite(scores).all(axis=1)
        # A known mass can pin a parameter too, but that is allowed for below.
        free = self.exact.variances() > 0 if held else np.ones(size, dtype=bool)
        cov = np.zeros((size, size))
        information = kept_positive(Moments.of(scores[possible][:, free], shares[possible]).cov)
        cov[np.ix_(free, free)] = invert_information(self.rows * information)
        if settings.mass is None:
            return cov
        return given_known(cov, law.log_mass_gradient(self.aligned, settings.seed))

    def __getstate__(self) -> dict[str, object]:
        # An oracle may not survive pickling, so use it while it is here.
        return {**self.__dict__, **({"_cov": self._cov} if self.aligned.opaque else {})}
