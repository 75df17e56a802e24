"""`fit`: screen the rows, learn the set if it is unknown, fit within it, check the fit."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from untruncate._arrays import Bools, Floats, frozen
from untruncate._data import Table, as_table
from untruncate._options import RandomState, fraction, one_of, resolve_seed, resolve_threads
from untruncate.chunked import Chunks, is_chunked
from untruncate.chunked.fit import extend_to_chunks, require_chunkable
from untruncate.errors import CensoringWarning, EstimationError, MisfitWarning
from untruncate.families import Estimate, Family, Settings, resolve_family
from untruncate.goodness import CHECKED_ROWS, check_fit
from untruncate.learners import AutoLearner, LearnedSet, Learner, resolve_learner
from untruncate.learners.by_family import learn_set
from untruncate.learners.published import split_in_three
from untruncate.misfit import answer_despite_misfit, explain_failure, in_doubt
from untruncate.per_row import fit_between, split_limits
from untruncate.results.fit import Fit, Recipe
from untruncate.sample import Sample
from untruncate.screening import pile_ups, read_sample, refuse_outside
from untruncate.sets import Box, Everything, Polytope, Set
from untruncate.solvers import resolve_solver
from untruncate.truncated import as_set
from untruncate.uncertainty import DenseUncertainty, InflatedUncertainty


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
    settings = make_settings(
        solver=solver,
        edge=edge,
        mass=mass,
        min_mass=min_mass,
        mean=mean,
        cov=cov,
        tolerance=tolerance,
        rng=rng,
        n_threads=n_threads,
    )
    chosen, rule = resolve_family(family), resolve_rule(within)
    drop_outside = one_of("outside", outside, ("raise", "drop")) == "drop"
    chunks = Chunks.of(X) if is_chunked(X) else None
    if chunks is not None:
        X, chunks = chunks.subsample, None if chunks.is_small else chunks
    table, rule, by_row = _with_limits(X, rule, lower, upper)
    if chunks is not None:
        require_chunkable(chosen, settings, per_row=(weights, freq_weights, by_row))
    sample, profile, missing = read_sample(
        table,
        weights=weights,
        freq_weights=freq_weights,
        nan_policy=nan_policy,
        resolution=None if chosen.discrete else resolution,
        n_threads=settings.n_threads,
    )
    notes = [f"{missing} rows with missing values were dropped."] if missing else []
    if by_row is not None:
        options: dict[str, Any] = {
            "epsilon": table.epsilon,
            "drop_outside": drop_outside,
            "check": check,
        }
        return _announced(fit_between(sample, by_row, chosen, settings, **options), notes)
    usable = sample
    if isinstance(rule, Set):
        rule = _matched_to_columns(rule, table)
        drop_here = drop_outside or chunks is not None
        sample = sample.only(_in_known_set(sample, rule, table.epsilon, drop=drop_here))
    # A known set with several parts may rightly hold a few rows far from the rest.
    if (
        isinstance(rule, Learner | Box | Polytope | Everything)
        and (wild := chosen.wild_rows(sample, profile)) is not None
    ):
        sample = sample.only(~wild)
    plausible = sample
    uncensored, piles = (None, []) if chosen.discrete else pile_ups(sample, profile)
    if uncensored is not None:
        sample = sample.within(uncensored)
    for pile in piles:
        warnings.warn(str(pile), CensoringWarning, stacklevel=2)
        notes.append(str(pile))
    chosen.validate(sample, settings)

    learner = rule if isinstance(rule, Learner) else None
    training = sample
    if split:
        if learner is None:
            raise ValueError("split=True sets rows aside to learn the set, but this set is known")
        settings, training, sample = split_in_three(sample, chosen, settings)
        notes.append("The rows were split in three; the fit and its strays are of the last third.")
    found = (
        LearnedSet(rule)
        if isinstance(rule, Set)
        else learn_set(
            rule, training.for_learning(), chosen, dataclasses.replace(settings, solver="newton")
        )
    )
    if chunks is not None:
        known = rule if isinstance(rule, Set) else None
        sample, found = extend_to_chunks(
            sample,
            found,
            chunks,
            profile,
            nan_policy,
            known=known,
            uncensored=uncensored,
            strict=not drop_outside,
        )
        # The subsample's positions and counts mean nothing to the caller.
        usable, notes = plausible, notes[bool(missing) :]
    if uncensored is not None:
        found = _without_piles(found, uncensored)
    result = fit_learned(sample, found, chosen, settings, learner=learner, check=check)
    left_out = usable.kept & ~plausible.kept if plausible is not usable else None
    strays = (
        result.strays if left_out is None else np.union1d(result.strays, np.flatnonzero(left_out))
    )
    return _announced(result._with(strays=frozen(strays, np.intp)), notes)


def _announced(result: Fit, notes: list[str]) -> Fit:
    if result.misfit:
        warnings.warn(result.misfit, MisfitWarning, stacklevel=3)
    return result._with(notes=(*notes, *result.notes))


def _with_limits(
    X: Any, rule: Set | Learner, lower: Any, upper: Any
) -> tuple[Table, Set | Learner, tuple[Floats, Floats] | None]:
    """The table and the rule, and the limits if they differ by row."""
    if lower is None and upper is None:
        table = as_table(X)
        # A box with a limit for each row of a single column can mean nothing else.
        if not (isinstance(rule, Box) and table.values.shape == (rule.dim, 1) and rule.dim != 1):
            return table, rule, None
        lower, upper = rule.lower, rule.upper
    elif not isinstance(rule, AutoLearner):
        raise ValueError("give within, or lower and upper, but not both")
    table, lower, upper = split_limits(X, lower, upper)
    if (lower == lower[:1]).all() and (upper == upper[:1]).all() and len(lower):
        return table, Box(lower[0], upper[0]), None
    return table, rule, (lower, upper)


def make_settings(
    *,
    solver: Any,
    edge: str,
    mass: float | None,
    min_mass: float | None,
    mean: Any,
    cov: Any,
    tolerance: float,
    rng: RandomState,
    n_threads: int | None,
) -> Settings:
    if mass is not None and min_mass is not None:
        raise ValueError("give mass or min_mass, not both")
    return Settings(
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


def resolve_rule(within: Any) -> Set | Learner:
    """What `within=` stands for."""
    rule = Everything() if within is None else resolve_learner(within) or as_set(within)
    if rule is None:
        raise TypeError(
            f"within must be a set, a function, a shape or a learner, not {type(within).__name__}"
        )
    return rule


def fit_learned(
    sample: Sample,
    found: LearnedSet,
    family: Family,
    settings: Settings,
    *,
    learner: Learner | None,
    check: bool,
) -> Fit:
    """Fits within a set that is settled, and checks the fit if asked."""
    try:
        result = _fit_once(sample, found, family, settings, learner, check=check)
    except EstimationError as error:
        if not check:
            raise
        raise explain_failure(
            error,
            family,
            lambda other: _fit_once(sample, found, other, settings, learner, check=True),
        ) from None
    if not in_doubt(result):
        return result

    def refit(other: Family, other_set: LearnedSet = found) -> Fit:
        return _fit_once(
            sample.within(found.survival_set), other_set, other, settings, learner, check=True
        )

    return answer_despite_misfit(result, family, refit)


def _fit_once(
    sample: Sample,
    found: LearnedSet,
    family: Family,
    settings: Settings,
    learner: Learner | None,
    *,
    check: bool,
) -> Fit:
    # A known set's rows were tested on the way in.
    used, margin, strays = sample.split(
        None if learner is None else found.survival_set, found.working_set
    )
    family.validate(used, settings)
    estimate = found.estimate or family.fit_within(used, found.fitted_in, settings)
    law, weight = estimate.law, used.moments.weight
    known = (
        {}
        if found.working_set is not None
        else {"log_mass": estimate.log_mass, "loglik": estimate.loglik}
    )
    log_density = estimate.loglik + weight * estimate.log_mass
    if margin is not None:
        densities = law._log_density(margin.rows, settings.n_threads)
        counts = np.ones(len(densities)) if margin.row_weights is None else margin.row_weights
        log_density, weight = log_density + float(counts @ densities), weight + counts.sum()
        if learner is not None and sample.grid:
            # A blurred edge has no one position, but the rows near it can be counted.
            known = {"log_mass": min(estimate.log_mass + np.log(weight / used.moments.weight), 0.0)}
    preview = frozen(used.preview(CHECKED_ROWS))
    return Fit(
        _with_full_uncertainty(estimate, used, found.n_params),
        family=family.name,
        names=sample.names,
        survival_set=found.survival_set.named(sample.names),
        learned=learner is not None,
        n_rows=weight,
        strays=frozen(strays, np.intp),
        resolution=frozen(sample.grid.step),
        check=check_fit(used, preview, law, found.fitted_in, settings, found.selection)
        if check
        else None,
        selection=found.selection,
        notes=(*found.notes, *family.notes(law)),
        _candidates=found.candidates,
        _recipe=Recipe(family, settings, sample.grid, found.fitted_in, preview, learner),
        _log_density=log_density,
        **known,
    )


def _with_full_uncertainty(estimate: Estimate, sample: Sample, edge_params: int) -> Estimate:
    uncertainty = estimate.uncertainty
    if sample.survey and sample.weights is not None:
        bread, squared = (
            uncertainty.matrix(),
            dataclasses.replace(sample, weights=np.square(sample.weights)),
        )
        scores, centre = (
            squared.moments_of(estimate.law.scores),
            sample.moments_of(estimate.law.scores).mean,
        )
        meat = scores.weight * (scores.cov + np.outer(scores.mean - centre, scores.mean - centre))
        uncertainty = DenseUncertainty(bread @ meat @ bread)
    # Each number of a learned edge is off by about one row's worth of mass, and a row at the edge
    # moves the estimate about twice as far as a typical row does.
    factor = 1 + estimate.monte_carlo_share + 4 * edge_params / sample.effective_rows
    return dataclasses.replace(estimate, uncertainty=InflatedUncertainty(uncertainty, factor))


def _matched_to_columns(known: Set, table: Table) -> Set:
    if known.dim not in (None, len(table.names)):
        raise ValueError(f"the set has dimension {known.dim}, but X has {len(table.names)} columns")
    if (
        table.labelled
        and known.names not in (None, table.names)
        and set(known.names or ()) == set(table.names)
    ):
        raise ValueError(
            f"the set's columns are {known.names}, but X has them in the order {table.names}"
        )
    return known


def _in_known_set(sample: Sample, known: Set, epsilon: float, *, drop: bool) -> Bools:
    inside = sample.inside(known)
    if inside.all():
        return inside
    if sample.grid:
        inside |= sample.inside(sample.grid.align(known)[0])
    elif epsilon > 1e-10 and not known.opaque:
        inside |= sample.inside(
            known.shrunk(-_storage_error(sample, epsilon), sample.preview(1000))
        )
    if not drop:
        refuse_outside(np.flatnonzero(~inside & sample.kept), sample.moments.rows)
    return inside


def _storage_error(sample: Sample, epsilon: float) -> float:
    """How far, in standard deviations, storage in single precision may have moved a row."""
    moments = sample.moments
    size: Floats = np.maximum(np.abs(moments.min), np.abs(moments.max))
    return float(epsilon * np.sum(size / np.sqrt(np.maximum(moments.cov.diagonal(), 1e-300))))


def _without_piles(found: LearnedSet, uncensored: Box) -> LearnedSet:
    """Censoring removes no rows from the population, so it narrows only the working set."""
    working = (
        uncensored if isinstance(found.fitted_in, Everything) else found.fitted_in & uncensored
    )
    return dataclasses.replace(found, working_set=working)
