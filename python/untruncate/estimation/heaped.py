"""A fit to the rows that are left once heaps are thinned; see `heaping`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from untruncate._arrays import Bools, Floats
from untruncate.families import Family, GaussianFamily
from untruncate.heaping import Heaps, Thinned, Thinning, Totals, find_heaps, likely_cut
from untruncate.results.fit import Fit
from untruncate.sample import Sample
from untruncate.screening import Profile, profiled
from untruncate.sets import Everything


@dataclass(frozen=True, eq=False)
class Thinner:
    """All the rows with their profile, their heaps, and which of those are thinned."""

    rows: Thinned
    profile: Profile
    family: Family
    epsilon: float
    heaps: tuple[Heaps, ...] = ()
    #: The lower and the upper limits of each row, if they differ.
    by_row: Floats | None = None

    def searched(self, limited: Bools | None) -> Thinner:
        """`limited` marks the columns of the rule, unless that is yet to be learned."""
        whole = self.rows.whole
        heaps = find_heaps(
            whole,
            self.epsilon,
            limited=None if limited is None else limited | self._meets_zero,
            may_coarsen=not self.family.discrete,
            by_row=self.by_row,
        )
        needed = likely_cut(heaps, whole) if limited is None else heaps
        thinning = Thinning.of(needed, whole, self.by_row)
        return replace(self, heaps=heaps, rows=Thinned(whole, thinning))

    def among(self, used: Bools) -> Thinner:
        """In a column that the rule ignores, heaps only add a little variance."""
        whole = self.rows.whole
        needed = tuple(own for own in self.heaps if (used | self._meets_zero)[own.column])
        if needed == self.rows.thinning.heaps:
            return self
        return replace(self, rows=Thinned(whole, Thinning.of(needed, whole, self.by_row)))

    @cached_property
    def _meets_zero(self) -> Bools:
        """Zero is a limit too, for any family but the Gaussian, if the rows come near it."""
        moments = self.rows.whole.moments
        near = (moments.min >= 0) & (moments.min < np.sqrt(moments.cov.diagonal()))
        return near & (not isinstance(self.family, GaussianFamily))

    @cached_property
    def left(self) -> tuple[Sample, Profile]:
        if not self.rows:
            return self.rows.whole, self.profile
        resolution = None if self.family.discrete else "auto"
        left, profile = profiled(
            self.rows.left, self.epsilon, resolution, self.family.fewest_values
        )
        return left, self.rows.with_piles(profile)

    def restored(self, result: Fit, *, of_these_rows: bool = True) -> Fit:
        """With the rows that were set aside counted among the survivors."""
        if not self.rows:
            return result
        assert result._recipe is not None
        recipe, log_mass = result._recipe, result.log_mass
        if not (np.isnan(log_mass) or isinstance(result.survival_set, Everything)):
            # By count, since a pile outside the working set was not thinned like the rest.
            log_mass = recipe.log_mass - np.log(recipe.share_used)
        fitted = Totals(result.n_rows, log_mass, result.strays)
        learned = result.survival_set if result.learned else None
        totals = self.rows.counted(fitted, learned) if of_these_rows else self.rows.scaled(fitted)
        return result._with(
            **totals._asdict(),
            loglik=result.loglik,
            notes=(self.rows.note, *result.notes),
            _recipe=replace(recipe, share_left=self.rows.share),
        )
