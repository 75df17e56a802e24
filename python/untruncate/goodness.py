"""Whether the rows look like draws from the fitted, truncated law."""

import math
from dataclasses import dataclass

import numpy as np

from untruncate._arrays import Bools, Floats, Names
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families import Gaussian, Law, Settings
from untruncate.families.base import empty_draws
from untruncate.families.product import ProductLaw
from untruncate.rounding import Grid
from untruncate.sample import Sample
from untruncate.selection import Selection
from untruncate.sets import Box, Everything, Set

#: Rows that the check looks at. More would cost time, and flag departures too small to matter.
CHECKED_ROWS = 4000
#: A p-value below this is a clear misfit.
MISFIT_LEVEL = 1e-4
_MOST_PAIRED = 200
#: In squared rows: two rare counts that never meet give their covariance no variance of its own.
_FEW_TIES = 16


@dataclass(frozen=True)
class FitCheck:
    """A test of skew and tail weight, in each column and across the set's edge."""

    pvalue: float
    #: Where the departure is largest.
    worst: str
    #: The largest chi-square per row among the rule's own directions, if that is a misfit itself.
    at_edge: float = 0.0

    @property
    def misfit(self) -> bool:
        return self.pvalue < MISFIT_LEVEL

    def with_rival(self, lead: float, rows: float) -> FitCheck:
        """Counts in a soft edge that leads the fit by so much on `rows`, net of its parameters."""
        pvalue = math.exp(-lead * min(CHECKED_ROWS / rows, 1))
        if self.misfit or pvalue >= MISFIT_LEVEL:
            return self
        return FitCheck(pvalue, "an edge that was too soft to believe; see the candidates")

    def opening(self, family: str) -> str:
        """The sentence with which a misfit is announced."""
        return (
            f"Misfit: the rows do not follow the {family} family (p = {self.pvalue:.1g}, "
            f"worst in {self.worst})."
        )

    @staticmethod
    def comparing(
        rows: Floats, draws: Floats, names: list[str], on_edge: Bools | None = None
    ) -> FitCheck:
        statistics = core.shape_misfit(rows, draws)
        worst = int(statistics.argmax())
        single = min(math.exp(-statistics[worst] / 2), 1 - 1e-16)
        at_edge = 0.0 if on_edge is None else statistics[on_edge].max(initial=0)
        clear = math.exp(-at_edge / 2) < MISFIT_LEVEL
        return FitCheck(
            -math.expm1(len(names) * math.log1p(-single)),
            names[worst],
            float(clear * at_edge / len(rows)),
        )


def as_recorded(law: Law, within: Set, grid: Grid) -> tuple[Law, Set, Grid]:
    """A law, a set and a grid to round to afterwards, which together give the recorded rows."""
    aligned, alignment = grid.align(within, gaussian=isinstance(law, Gaussian))
    across_cells = bool(grid) and alignment < 0.5 and not isinstance(within, Everything)
    if across_cells and isinstance(law, Gaussian):
        # Rounding the draws would blur this edge; to the shape it is only added variance.
        return Gaussian(law.mean, law.cov + np.diag(grid.variance)), aligned, Grid.none(law.dim)
    return law, aligned, grid


def recorded_draws(
    law: Law,
    within: Set,
    grid: Grid,
    count: int,
    settings: Settings,
    selection: Selection | None = None,
) -> Floats:
    """Draws as they would have been recorded: rounded to the grid, and lying in the set.

    A soft edge thins them, and may leave fewer than `count`.
    """
    law, aligned, grid = as_recorded(law, within, grid)
    draws = empty_draws(count if selection is None else 20 * count, law.dim)
    law._sample_within(aligned, draws, settings.seed ^ 1, settings.n_threads)
    if selection is not None:
        chances = np.random.default_rng(settings.seed).random(len(draws))
        draws = draws[chances < selection(draws)][:count]
    return grid.round(draws) if grid else draws


def check_fit(
    sample: Sample,
    rows: Floats,
    law: Law,
    within: Set,
    settings: Settings,
    selection: Selection | None = None,
    *,
    rule: Set,
) -> FitCheck:
    """Compares `rows`, a preview of `sample`, with draws from the fit in `within`.

    `rule` is the survival set, which tells the directions of the edge even if `within` cannot.
    """
    draws = recorded_draws(law, within, sample.grid, 3 * len(rows) + 200, settings, selection)
    if len(draws) < 50:
        raise EstimationError("the soft edge keeps too few draws to check the fit")
    shapes = _check_shapes(rows, draws, sample, rule)
    if not isinstance(law, ProductLaw) or not 1 < law.dim <= _MOST_PAIRED:
        return shapes
    pairs = _check_independence(rows, draws, sample.names)
    # Only a clear dependence counts, so that the p-value stays that of the shapes.
    if pairs.pvalue >= min(shapes.pvalue, MISFIT_LEVEL):
        return shapes
    return FitCheck(pairs.pvalue, pairs.worst, shapes.at_edge)


def _check_independence(rows: Floats, draws: Floats, names: Names) -> FitCheck:
    """Compares the covariances of the columns, with their tails pulled in."""
    centre = np.median(rows, axis=0)
    scale = np.abs(rows - centre).mean(axis=0) + 1e-300
    gaps = variances = np.zeros((len(names), len(names)))
    for sign, points in ((1, rows), (-1, draws[: 2 * len(rows)])):
        tamed = np.clip((points - centre) / scale, -2, 2)
        tamed -= tamed.mean(axis=0)
        gaps = gaps + sign * tamed.T @ tamed / len(points)
        squares = tamed * tamed
        variances = variances + squares.T @ squares / len(points) ** 2
    statistics = np.triu(gaps**2 / (variances + _FEW_TIES / len(rows) ** 2), 1)
    j, k = np.unravel_index(statistics.argmax(), statistics.shape)
    pvalue = math.comb(len(names), 2) * math.erfc(math.sqrt(statistics[j, k] / 2))
    where = f"the dependence of {names[j]!r} and {names[k]!r}, which the family lacks"
    return FitCheck(min(pvalue, 1.0), where)


def _check_shapes(rows: Floats, draws: Floats, sample: Sample, rule: Set) -> FitCheck:
    names = [f"column {name!r}" for name in sample.names]
    on_edge = np.full(sample.dim, not isinstance(rule, Everything))
    if isinstance(rule, Box):
        on_edge &= rule.columns_used(sample.dim)
    if sample.dim > 1 and not isinstance(rule, Box | Everything) and not rule.opaque:
        forms = rule.native(sample.dim).forms()[:8].T
        rows, draws = (np.hstack([points, (points - rows[0]) @ forms]) for points in (rows, draws))
        names += ["the direction of the rule"] * forms.shape[1]
        on_edge = np.arange(len(names)) >= sample.dim
    return FitCheck.comparing(rows, draws, names, on_edge)
