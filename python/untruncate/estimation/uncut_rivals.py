"""Whether an edge that nobody vouched for is only where a positive, skewed law starts."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from untruncate.errors import EstimationError
from untruncate.families import Family, Settings, resolve_family
from untruncate.learners import LearnedSet
from untruncate.learners.soft_start import sharp_loglik
from untruncate.results import Fit
from untruncate.sample import Sample
from untruncate.sets import Box, Everything

_RIVALS = ("gamma", "weibull", "lognormal")
#: In log likelihood. The rival also does without the edge's numbers, so a real cut loses by this
#: much about once in 1000, even where the two are hardest to tell apart.
_CLEAR_GAIN = 3.5
#: A column is looked at on so many rows, and then on so many if no rival has clearly lost.
_ROWS = (2000, 50_000)
_MOST_VALUES = 1_000_000
#: In standard deviations. A law that starts further from the rows is too little skewed to matter.
_NEAR_ZERO = 2


class Rival(NamedTuple):
    gain: float
    family: str
    columns: tuple[str, ...]


def uncut_rival(result: Fit, sample: Sample, family: Family) -> Rival | None:
    """A family that clearly fits the survivors better with no cut than `result` does with one."""
    rule, names = result.survival_set, [name for name in _RIVALS if name != family.name]
    rows = sample.within(rule) if len(result.strays) else sample
    low, rivals = rows.moments.min, []
    near = (low >= 0) & (low < _NEAR_ZERO * np.sqrt(rows.moments.cov.diagonal()))
    if isinstance(rule, Box) and result.selection is None:
        # The rivals' columns are independent, and the table's other columns may be of any kind.
        limits = np.transpose(rule.limits(rows.dim))
        for j in np.flatnonzero(near & rule.columns_used(rows.dim)).tolist():
            rivals += _in_column(rows.column(j), *limits[j], family, names)
    elif near.all() and rows.values.size <= _MOST_VALUES and _is_comparable(result, rows):
        # An error in the log mass enters once per row.
        slack = 2 * result.monte_carlo_error * result.n_rows**0.5
        rivals += _against(result.loglik + slack, rows, names)
    return max((own for own in rivals if own.gain > _CLEAR_GAIN), default=None)


def _is_comparable(result: Fit, rows: Sample) -> bool:
    """Cells along a sharp edge may be partly filled, which its likelihood does not allow for."""
    return not rows.survey and (result.selection is not None or not rows.grid)


def _in_column(
    column: Sample, lower: float, upper: float, family: Family, names: list[str]
) -> list[Rival]:
    step, rivals = column.grid.step[0], []
    # The outermost cells hold what they are seen to hold.
    cut = LearnedSet(Box(lower, upper), Box(lower + 1.01 * step, upper - 1.01 * step))
    for most in _ROWS:
        some = column.with_rows(column.preview(most))
        with suppress(ValueError):  # Too few cells are left.
            loglik = sharp_loglik(some, family, Settings(n_threads=some.n_threads), cut)
            rivals = list(_against(loglik, some, names))
        names = [own.family for own in rivals if own.gain > -_CLEAR_GAIN]
        if not names or len(some.values) < most:
            break
    return rivals


def _against(loglik: float, rows: Sample, names: Iterable[str]) -> Iterator[Rival]:
    settings = Settings(n_threads=rows.n_threads)
    for family in map(resolve_family, names) if np.isfinite(loglik) else ():
        with suppress(EstimationError, ValueError):  # No maximum, or rows outside its support.
            family.validate(rows, settings)
            uncut = family.fit_within(rows, Everything(), settings).loglik
            yield Rival(uncut - loglik, family.name, rows.names)
