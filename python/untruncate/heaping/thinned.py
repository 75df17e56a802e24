"""The rows that a thinning leaves, and what a fit to those says about all of them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from untruncate._arrays import Ints, frozen
from untruncate.heaping.thinning import Thinning
from untruncate.sample import Sample
from untruncate.screening import Profile
from untruncate.sets import Set

#: More rows outside a learned edge are a heap that it did not see, and no strays.
_MOST_STRAYS = 0.01


class Totals(NamedTuple):
    n_rows: float
    log_mass: float
    strays: Ints


@dataclass(frozen=True, eq=False)
class Thinned:
    whole: Sample
    thinning: Thinning = field(default_factory=Thinning)

    def __bool__(self) -> bool:
        return bool(self.thinning)

    @cached_property
    def left(self) -> Sample:
        return self.thinning.applied(self.whole) if self else self.whole

    def with_piles(self, profile: Profile) -> Profile:
        """Of the last columns, with the censoring that fewer values may no longer show."""
        piles = np.array([profile.low_pile, profile.high_pile])
        for own in self.thinning.heaps:
            j = own.column - self.whole.dim
            piles[:, j] = np.where(np.isnan(own.piles), piles[:, j], own.piles)
        return profile._replace(low_pile=piles[0], high_pile=piles[1])

    @property
    def share(self) -> float:
        return self.left.moments.weight / self.whole.moments.weight

    def scaled(self, fitted: Totals) -> Totals:
        """For a fit to other rows than `left` that were thinned alike."""
        return self._totals(fitted, float(np.rint(fitted.n_rows / self.share)), fitted.strays)

    def counted(self, fitted: Totals, learned: Set | None) -> Totals:
        """The rows set aside count as survivors, but for a few beyond a `learned` edge."""
        whole, left, strays = self.whole, self.left, fitted.strays
        if learned is not None:
            outside = np.flatnonzero(whole.kept & ~whole.inside(learned))
            if len(outside) <= _MOST_STRAYS * whole.moments.rows:
                strays = np.union1d(strays, outside)
        before, after = (
            own.kept * (1 if own.weights is None else own.weights) for own in (whole, left)
        )
        return self._totals(fitted, fitted.n_rows + np.delete(before - after, strays).sum(), strays)

    def _totals(self, fitted: Totals, n_rows: float, strays: Ints) -> Totals:
        # A cut lets through more or fewer rows of the other precisions, as their count shows.
        shift = np.log(self.thinning.share * n_rows / fitted.n_rows) * (fitted.log_mass != 0)
        return Totals(
            float(n_rows), float(np.minimum(fitted.log_mass + shift, 0)), frozen(strays, np.intp)
        )

    @property
    def note(self) -> str:
        names, heaps = self.whole.names, self.thinning.heaps
        listed = ", ".join(f"{names[own.column]!r} ({own.width:.3g} apart)" for own in heaps)
        trend = " Who rounds depends on the values, which was allowed for."
        return (
            f"Some rows were rounded more coarsely than others, and heap on round values of "
            f"{listed}. The fit is to the {self.share:.0%} of the rows that leave one precision."
            + trend
            * (self.thinning.slopes is not None)
        )
