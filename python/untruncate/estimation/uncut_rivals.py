"""Whether an edge that nobody vouched for is only where a skewed law starts from zero."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from untruncate._arrays import Bools, Floats, Names
from untruncate.errors import EstimationError
from untruncate.estimation.misfit import FAR_MASS
from untruncate.families import Family, Gaussian, Settings, resolve_family
from untruncate.learners import LearnedSet
from untruncate.learners.soft_start import sharp_loglik
from untruncate.results import Fit
from untruncate.rounding import Grid
from untruncate.sample import Moments, Sample
from untruncate.sets import Box, Everything

_RIVALS = ("gamma", "weibull", "lognormal")
#: In log likelihood. The rival also does without the edge's numbers, so a real cut loses by this
#: much about once in 1000, even where the two are hardest to tell apart.
_CLEAR_GAIN = 3.5
#: A Poisson has no spread of its own, so that it fits as well is already a coincidence.
_SIMPLER = _CLEAR_GAIN
#: A fit that keeps less than this has the burden of proof: it would be a coincidence for a far tail
#: to start at zero.
_FAR_OUT = 0.015
#: The rivals are tried on so many rows, and then on so many unless they have clearly lost.
_ROWS = (2000, 50_000)
#: In standard deviations: cells for which a Gaussian's density at their middles will do.
_WIDEST_STEP = 0.5
_MOST_VALUES = 1_000_000
#: In standard deviations. A law that starts further from the rows is too little skewed to matter.
_NEAR_ZERO = 2


class Rival(NamedTuple):
    """A family that fits some columns with no cut, and its lead in log likelihood."""

    gain: float
    family: str
    columns: Names

    def as_misfit(self, fitted: str) -> str:
        return (
            f"Misfit: a {self.family} law that was never cut fits "
            f"{', '.join(map(repr, self.columns))} about as well as the {fitted} does behind the "
            f"edge that was found, or better ({self.gain:+.1f} in log likelihood). If nothing was "
            "cut, use that family or within=None; otherwise name the shape."
        )


def side_of_zero(moments: Moments) -> Floats:
    """1 for values that start just above zero, -1 for their mirror image, and otherwise 0."""
    low, high, sd = moments.min, moments.max, np.sqrt(moments.cov.diagonal())
    return 1.0 * ((low >= 0) & (low < _NEAR_ZERO * sd)) - ((high <= 0) & (high > -_NEAR_ZERO * sd))


def on_enough_rows(contest: Callable[[int], Iterable[Rival]], count: float) -> list[Rival]:
    """`contest(most)` finds the rivals' gains on up to so many of `count` rows."""
    for most in _ROWS:
        rivals = list(contest(most))
        if count <= most or all(own.gain < -_CLEAR_GAIN for own in rivals):
            break
    return rivals


def winner(rivals: Iterable[Rival], log_mass: float, n_params: int) -> Rival | None:
    """The best one, if it beats a cut that `n_params` numbers describe."""
    patience = np.interp(log_mass, np.log([_FAR_OUT, FAR_MASS]), [-1, 1])
    # Each further number of an edge gains about 1 by chance.
    needed = _CLEAR_GAIN * patience - max(n_params - 1, 0)
    return max(
        (own for own in rivals if own.gain + _SIMPLER * (own.family == "poisson") > needed),
        default=None,
    )


def uncut_rival(result: Fit, sample: Sample, family: Family, found: LearnedSet) -> Rival | None:
    """A family that fits the survivors with no cut, and beats `result` on them."""
    assert result._recipe is not None
    rule, names = result.survival_set, [name for name in _RIVALS if name != family.name]
    near = (side_of_zero(Moments.of(result._recipe.preview)) != 0) & rule.columns_used(sample.dim)
    if not near.any():
        return None
    rows, n_params, rivals = sample.in_memory().within(rule), found.n_params, list[Rival]()
    if isinstance(rule, Box) and result.selection is None:
        # The rivals' columns are independent, and the table's other columns may be of any kind.
        (lower, upper), n_params = rule.limits(rows.dim), 1
        for j in np.flatnonzero(near).tolist():
            rivals += _in_column(rows.column(j), lower[j], upper[j], family, names)
    elif result.n_rows * near.sum() <= _MOST_VALUES and _are_all_of(result, rows):
        blurred = bool(found.doubtful_layers or result._working_loglik)
        rivals += _in_table(result, rows, near, names, blurred=blurred)
    return winner(rivals, result.log_mass, min(n_params, rows.dim))


def _are_all_of(result: Fit, rows: Sample) -> bool:
    """Whether its log likelihood is one of these very rows."""
    return not rows.survey and abs(rows.moments.weight - result.n_rows) < 0.5


def _in_table(
    result: Fit, rows: Sample, near: Bools, names: list[str], *, blurred: bool
) -> Iterator[Rival]:
    """Cells along a sharp edge may be partly filled, which its likelihood does not allow for."""
    # An error in the log mass enters once per row.
    loglik = result.loglik + 2 * result.monte_carlo_error * result.n_rows**0.5
    if near.all() and (result.selection is not None or not rows.grid):
        yield from _against(loglik, rows, names)
    narrow = not rows.grid or rows.relative_steps().max() < _WIDEST_STEP
    if rows.dim > 1 and isinstance(result.law, Gaussian) and narrow and not blurred:
        cov, count = rows.moments.cov, rows.moments.weight
        entropy = np.linalg.slogdet(cov)[1] + (rows.dim - 1) * (1 + np.log(2 * np.pi))
        for j in np.flatnonzero(near & (rows.grid.step == 0)).tolist():
            others_given_it = -count / 2 * (entropy - np.log(cov[j, j]))
            yield from _against(loglik - others_given_it, rows.column(j), names)


def _in_column(
    column: Sample, lower: float, upper: float, family: Family, names: list[str]
) -> list[Rival]:
    step, settings = column.grid.step[0], Settings(n_threads=column.n_threads)
    # The outermost cells hold what they are seen to hold.
    cut = LearnedSet(Box(lower, upper), Box(lower + 1.01 * step, upper - 1.01 * step))

    def contest(most: int) -> Iterator[Rival]:
        some = column.with_rows(column.preview(most))
        with suppress(ValueError):  # Too few cells are left.
            loglik = sharp_loglik(some, family, settings, cut)
            if loglik == -np.inf:  # With no finite maximum, the fit tends to an exponential.
                loglik = sharp_loglik(some, resolve_family("exponential"), settings, cut)
            yield from _against(loglik, some, names)
            if step == 1 and family.replaceable and (first := some.moments.min[0]) in (0, 1):
                # Unlike rounded values, counts have a whole first cell.
                yield from _against(loglik, _moved(some, 1, 0.5 - first), names)
                yield from _against(loglik, replace(some, grid=Grid.none(1)), ["poisson"])

    return on_enough_rows(contest, column.moments.weight)


def _moved(rows: Sample, sign: int, shift: float = 0.0) -> Sample:
    grid = replace(rows.grid, origin=sign * rows.grid.origin + shift)
    return replace(rows, values=sign * rows.values + shift, grid=grid)


def _against(loglik: float, rows: Sample, names: Iterable[str]) -> Iterator[Rival]:
    settings = Settings(n_threads=rows.n_threads)
    rows = _moved(rows, -1) if (rows.moments.max <= 0).all() else rows
    for family in map(resolve_family, names) if np.isfinite(loglik) else ():
        with suppress(EstimationError, ValueError):  # No maximum, or rows outside its support.
            family.validate(rows, settings)
            uncut = family.fit_within(rows, Everything(), settings).loglik
            yield Rival(uncut - loglik, family.name, rows.names)
