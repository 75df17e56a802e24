"""A fit to the rows that are left once heaps are thinned; see `heaping`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from untruncate._arrays import Bools, Floats
from untruncate.families import Family, Gaussian, GaussianFamily
from untruncate.heaping import Heaps, Thinned, Thinning, Totals, find_heaps, likely_cut
from untruncate.results.fit import Fit
from untruncate.sample import Sample
from untruncate.screening import Profile, profiled
from untruncate.sets import Everything

#: On fewer rows, the variance that heaps add is lost in the sampling error.
_FEWEST_ROWS = 1000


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

    def only(self, mask: Bools) -> Thinner:
        """Without other rows, which may have passed for a pile or hidden one."""
        if (whole := self.rows.whole.only(mask)) is self.rows.whole:
            return self
        fresh = profiled(whole, self.epsilon, None, self.family.fewest_values)[1]
        profile = self.profile._replace(low_pile=fresh.low_pile, high_pile=fresh.high_pile)
        return replace(self, rows=replace(self.rows, whole=whole), profile=profile)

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

    def less_coarse_variance(self, result: Fit) -> Fit:
        """For a Gaussian's heaped columns that the rule ignores. Thinning those would cost rows."""
        whole, law = self.rows.whole, result.law
        if whole.moments.weight < _FEWEST_ROWS or not isinstance(law, Gaussian):
            return result
        free = ~result.survival_set.columns_used(whole.dim)
        free[[own.column for own in self.rows.thinning.heaps]] = False
        heaps = tuple(own for own in self.heaps if free[own.column])
        if not result.learned and free.any():  # Only the rule's columns have been searched.
            heaps = find_heaps(whole, self.epsilon, limited=free)
        if not heaps:
            return result
        cov = law.cov.copy()
        for own in heaps:
            cov[own.column, own.column] -= (
                own.added_variance - result.resolution[own.column] ** 2 / 12
            )
        listed = ", ".join(repr(whole.names[own.column]) for own in heaps)
        note = (
            f"Values of {listed} heap on round numbers. The variance that this adds was taken out."
        )
        try:
            return result._with(law=Gaussian(law.mean, cov), notes=(*result.notes, note))
        except ValueError:
            return result  # Another column was computed from the rounded values.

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
