"""`fit`: screen the rows, learn the set if it is unknown, fit within it, check the fit."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from untruncate._arrays import frozen
from untruncate._data import Table
from untruncate._options import RandomState, fraction, one_of, resolve_seed, resolve_threads
from untruncate.chunked import Chunks, is_chunked
from untruncate.errors import CensoringWarning, MisfitWarning, RoundingWarning
from untruncate.estimation.censoring import around_piles
from untruncate.estimation.heaped import Thinner
from untruncate.estimation.in_chunks import extend_to_chunks, require_chunkable
from untruncate.estimation.per_row import fit_between
from untruncate.estimation.rule import (
    in_known_set,
    require_same_columns,
    resolve_rule,
    with_limits,
    without_empty_layers,
)
from untruncate.estimation.solve import fit_learned
from untruncate.estimation.uneven import on_uneven_grid, stays_in_support, uneven_ends_of
from untruncate.families import Family, Settings, resolve_family
from untruncate.heaping import Thinned
from untruncate.learners import AutoLearner, LearnedSet, Learner
from untruncate.learners.by_family import learn_set
from untruncate.learners.published import split_in_three
from untruncate.learners.rounded_edges import (
    narrowness,
    with_coarseness_noted,
    with_few_cells_cautioned,
)
from untruncate.piles import pile_ups
from untruncate.results.fit import Fit
from untruncate.sample import Sample
from untruncate.screening import Profile, read_sample
from untruncate.sets import Box, Everything, Polytope, Set
from untruncate.solvers import resolve_solver

_STRICT = "No row lies in the cells along a known limit, so that limit was taken to be strict."


def fit(
    X: Any,
    *,
    within: Any = "auto",
    lower: Any = None,
    upper: Any = None,
    family: str | Family = "gaussian",
    solver: Any = "newton",
    split: bool = False,
    edge: str = "auto",
    resolution: Any = "auto",
    mass: float | None = None,
    min_mass: float | None = None,
    mean: Any = None,
    cov: Any = None,
    weights: Any = None,
    freq_weights: Any = None,
    nan_policy: str = "raise",
    outside: str = "raise",
    check: bool = True,
    tolerance: float = Settings.tolerance,
    rng: RandomState = 0,
    n_threads: int | None = None,
) -> Fit:
    """Recovers the population behind rows that were recorded only inside a survival set.

    Args:
        X: An array or data frame, in memory or on Dask. A 1-D array is one column.
        within: A set or a membership function if the rule is known. Otherwise its shape ("box",
            "halfspace", "polytope", "polynomial"), "auto" to choose one, or a learner.
        lower, upper: Known limits in place of `within`: a number, one per column, one per cell if
            they differ by row, or the name of the column of `X` that holds them.
        family: A lower-case name or a family object.
        solver: "newton", or "psgd" or a `ut.PSGD` for the published gradient descent.
        split: Whether to use a random third of the rows for the starting law, a third to learn the
            set and a third to fit, as published. It triples the variance.
        edge: "sharp", "soft" for a gradual selection, or "auto": sharp unless the family rules
            out every other reason for a gradual start.
        resolution: The step that values were rounded to: "auto", None for exact values, one step,
            a step per column, or a mapping from column names.
        mass: The share of the population that was kept, if known.
        min_mass: A floor under that share.
        mean: A Gaussian's mean, to hold it fixed.
        cov: A Gaussian's covariance, to hold it fixed, or "diagonal".
        weights: Survey weights. Standard errors are then of the sandwich kind.
        freq_weights: How many times each row was seen.
        nan_policy: "raise", or "omit" to drop rows with missing values.
        outside: "raise", or "drop" to leave out the rows that a known set excludes.
        check: Whether to test the fit and act on a misfit. False gives the bare maximum likelihood.
        tolerance: The Monte Carlo variance to aim for, as a share of the sampling variance.
        rng: Seeds the integration points. The default makes a fit repeatable.
        n_threads: By default, the usable cores. It never changes the result.

    Raises:
        ValueError, TypeError: For bad input.
        EstimationError: When the likelihood has no finite maximum or the fit does not converge.
    """
    if mass is not None and min_mass is not None:
        raise ValueError("give mass or min_mass, not both")
    settings = Settings(
        solver=resolve_solver(solver, mass),
        edge=one_of("edge", edge, ("auto", "sharp", "soft")),
        mass=None if mass is None else fraction("mass", mass),
        min_mass=None if min_mass is None else fraction("min_mass", min_mass),
        mean=mean if mean is None else np.array(mean),
        cov=cov if cov is None or isinstance(cov, str) else np.array(cov),
        tolerance=fraction("tolerance", tolerance),
        seed=resolve_seed(rng),
        n_threads=resolve_threads(n_threads),
    )
    chosen, rule = resolve_family(family), resolve_rule(within)
    drop = one_of("outside", outside, ("raise", "drop")) == "drop"
    chunks = Chunks.of(X) if is_chunked(X) else None
    if chunks is not None:
        X, chunks = chunks.subsample, None if chunks.is_small else chunks
    table, rule, by_row = with_limits(X, rule, lower, upper)
    if settings.edge == "soft" and weights is not None:
        raise ValueError('edge="soft" cannot be combined with survey weights')
    if chunks is not None:
        require_chunkable(chosen, settings, others=(weights, freq_weights, by_row, split or None))
    if split and not isinstance(rule, Learner):
        raise ValueError("split=True sets rows aside to learn the set, but this set is known")
    sample, profile, missing = read_sample(
        table,
        weights=weights,
        freq_weights=freq_weights,
        nan_policy=nan_policy,
        resolution=None if chosen.discrete else resolution,
        fewest_values=chosen.fewest_values,
        n_threads=settings.n_threads,
    )
    guess = isinstance(resolution, str)
    if by_row is not None:
        rows = Thinner(Thinned(sample), profile, chosen, table.epsilon)
        result = fit_between(rows, by_row, settings, may_thin=guess, drop_outside=drop, check=check)
    else:
        job = _Job(rule, chosen, settings, profile, split, check, drop, chunks, nan_policy, guess)
        result = job.run(sample, table)
    if missing and chunks is None:
        result = result._with(
            notes=(f"{missing} rows with missing values were dropped.", *result.notes)
        )
    if result.misfit:
        warnings.warn(result.misfit, MisfitWarning, stacklevel=2)
    return result


@dataclass(frozen=True)
class _Job:
    """A fit under one rule for all rows. With `chunks`, the sample is their subsample."""

    rule: Set | Learner
    family: Family
    settings: Settings
    profile: Profile
    split: bool
    check: bool
    drop: bool
    chunks: Chunks | None
    nan_policy: str
    #: Whether to look for heaps and uneven grids.
    guess_rounding: bool

    def run(self, given: Sample, table: Table) -> Fit:
        plausible = self._plausible(given, table)
        thinner = Thinner(Thinned(given), self.profile, self.family, table.epsilon)
        thinner = thinner if plausible is given else thinner.only(plausible.kept)
        if self.guess_rounding:
            limited = self.rule.columns_used(given.dim) if isinstance(self.rule, Set) else None
            thinner = thinner.searched(limited)
        sample, profile = thinner.left
        uncensored, piles = pile_ups(sample, profile, of_counts=self.family.discrete)
        notes, settings = list(map(str, piles)), self.settings
        for note in notes:
            warnings.warn(note, CensoringWarning, stacklevel=3)
        self.family.validate(sample, settings)
        training = sample
        if self.split:
            settings, training, sample = split_in_three(sample, self.family, settings)
            notes.append(
                "The rows were split in three; the fit and its strays are of the last third."
            )
        learner = self.rule if isinstance(self.rule, Learner) else None
        inner = training if uncensored is None else training.within(uncensored)
        find = partial(self._find_set, settings=settings)
        may_spread = self.guess_rounding and not (self.split or self.chunks or self.family.discrete)
        ends = uneven_ends_of(inner, self.rule, uncensored) if may_spread else None
        if ends and stays_in_support(ends, sample, self.family, settings):
            found, sample, uncensored = on_uneven_grid(ends, sample, self.rule, uncensored, find)
        else:
            found = find(inner)
        if thinner.heaps and learner is not None and not self.split and found.estimate is None:
            rules = found.survival_set & (uncensored or Everything())
            if thinner is not (thinner := thinner.among(rules.columns_used(sample.dim))):
                # The values of an uneven end may have been spread.
                sample = replace(thinner.left[0], values=sample.values)
                self.family.validate(sample, settings)  # Its grid may be another.
        cautions = (*found.cautions, *narrowness(found, sample), *self.family.cautions(sample))
        if self.chunks is not None:
            known = self.rule if isinstance(self.rule, Set) else None
            sample, found = extend_to_chunks(
                sample,
                found,
                self.chunks,
                profile,
                self.nan_policy,
                known=known,
                uncensored=uncensored,
                thinning=thinner.rows.thinning,
                strict=not self.drop,
            )
        if uncensored is not None:
            found = around_piles(found, uncensored, sample, learned=learner is not None)
        result = fit_learned(
            sample, found, self.family, settings, learner=learner, check=self.check
        )
        result = thinner.restored(result, of_these_rows=not (self.chunks or self.split))
        if self.guess_rounding and not (result.misfit or isinstance(settings.cov, np.ndarray)):
            result = thinner.less_coarse_variance(result)
        for caution in () if result.misfit else cautions:
            warnings.warn(caution, RoundingWarning, stacklevel=3)
        strays = result.strays
        if plausible is not given and self.chunks is None:
            strays = frozen(
                np.union1d(strays, np.flatnonzero(given.kept & ~plausible.kept)), np.intp
            )
        return result._with(strays=strays, notes=(*notes, *cautions, *result.notes))

    def _plausible(self, sample: Sample, table: Table) -> Sample:
        """Without wild rows and those that a known set excludes."""
        if isinstance(self.rule, Set):
            require_same_columns(self.rule, table)
            drop = self.drop or self.chunks is not None
            sample = sample.only(in_known_set(sample, self.rule, table.epsilon, drop=drop))
        if not isinstance(self.rule, Learner | Box | Polytope | Everything):
            return sample  # A set with several parts may rightly hold a few rows far from the rest.
        wild = self.family.wild_rows(sample, self.profile)
        return sample if wild is None else sample.only(~wild)

    def _find_set(self, sample: Sample, settings: Settings) -> LearnedSet:
        if isinstance(self.rule, Set):
            # A cell that is empty in a subsample may not be so in the chunks.
            known = without_empty_layers(self.rule, sample) if self.chunks is None else self.rule
            return LearnedSet(known, notes=(_STRICT,) * (known is not self.rule))
        rows = sample.for_learning()
        found = learn_set(self.rule, rows, self.family, replace(settings, solver="newton"))
        unclaimed = isinstance(self.rule, AutoLearner) and isinstance(
            found.survival_set, Everything
        )
        # A Gaussian's column of few values is more likely a rating, unless the rule involves it.
        vouched = not (self.family.replaceable and isinstance(self.rule, AutoLearner))
        among = found.survival_set.columns_used(rows.dim) | vouched
        found = with_few_cells_cautioned(found, rows, among)
        return found if unclaimed else with_coarseness_noted(found, rows)
