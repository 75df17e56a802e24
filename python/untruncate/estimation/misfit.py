"""What to answer when the rows clearly do not follow the family."""

from collections.abc import Callable

import numpy as np

from untruncate.errors import EstimationError
from untruncate.families import Family, resolve_family
from untruncate.learners import LearnedSet
from untruncate.results import Fit
from untruncate.sets import Everything, Set

#: A correction of the means smaller than this, in standard deviations, is not an extrapolation.
SMALL_MOVE = 0.15
#: The log likelihood by which another family must win. A wrong one does so under once in 1000.
CLEAR_GAIN = 5.0
#: A fit that keeps less than this extrapolates so far that its check is weak.
FAR_MASS = 0.15
_MOSTLY_USED = 0.97
#: A mean this many standard deviations from the rows' has about 1% of its law recorded.
FAR_MOVE = 8
#: A chi-square per row that no small error in a learned edge gives; a skew of about 0.4 does.
_GROSS = 0.02
#: How far an edge is moved inward, in sd: by the first of these that keeps 60% of the rows.
DRIFT_DEPTHS = (0.4, 0.2, 0.1, 0.05)
_ADVICE = {"lognormal": 'work on the log scale (family="lognormal")'}


def explain_failure(
    error: EstimationError, family: Family, refit: Callable[[Family], Fit]
) -> EstimationError:
    """The same error, naming a family that does have a maximum if there is one."""
    other = _best_alternative(family, refit)
    if other is None:
        return error
    return EstimationError(
        f"{error}. This is a misfit of the {family.name} family: {_advice(other)}"
    )


def in_doubt(result: Fit) -> bool:
    """Whether to try other families: after a misfit, or a hint of one in a far extrapolation.

    The further a fit extrapolates, the less of the law the rows show, and the weaker the check is.
    """
    if result.check is None or result._recipe is None:
        return False
    far = result.check.pvalue < 0.2 and result.mass < FAR_MASS
    # The cells along an edge tell such families apart best, and the check never saw them.
    blind = result._working_log_mass is not None and result._recipe.share_used < _MOSTLY_USED
    hinted = far or (blind and not result._recipe.family.replaceable)
    return result.check.misfit or (hinted and result.law.dim <= 10)


def answer_despite_misfit(
    result: Fit, family: Family, refit: Callable[..., Fit], *, guessed: bool
) -> Fit:
    """`result` headed by its misfit, or a safer answer if its extrapolation is contradicted.

    `refit(family, learned_set)` fits the same rows again; the set defaults to the one in use.
    `guessed` says that the caller did not claim any truncation.
    """
    assert result.check is not None
    other = _best_alternative(family, refit)
    gain = 0.0 if other is None else _loglik(other) - _loglik(result)
    # An answer that rests on a hundred unseen rows for each seen one is owed less patience.
    far_out = other is not None and result.mass < 0.01 and other.mass > 10 * result.mass
    # An error in a log mass enters the log likelihood once per row.
    errors = np.hypot(result.monte_carlo_error, 0 if other is None else other.monte_carlo_error)
    extra = 0 if other is None else max(len(other._values()) - len(result._values()), 0)
    needed = (CLEAR_GAIN / 2 if far_out else CLEAR_GAIN) + extra
    if not gain > needed + 2 * errors * result.n_rows**0.5:
        other = None
    if other is None and not result.check.misfit:
        return result
    opening = result.check.opening(family.name)
    advice = (
        f" It fits better, by {gain:.1f} in log likelihood, to {_advice(other)}."
        if other
        else " Try another family, or transform the columns."
    )
    flagged = result._with(misfit=opening + advice)
    uncut = isinstance(result.survival_set, Everything)
    if uncut or result.selection is not None or not family.replaceable:
        return flagged
    plain = refit(family, LearnedSet(Everything()))
    scale = np.sqrt(plain.cov.diagonal())

    def distance(a: Fit, b: Fit) -> float:
        return float(np.max(np.abs(a.mean - b.mean) / scale))

    if other is not None and _can_stand_in(other, guessed=guessed):
        if distance(result, other) <= SMALL_MOVE:
            return flagged
        return other._with(
            misfit=f"{flagged.misfit} {_withheld(family.name)} is the {other.family} fit.",
            rejected=flagged,
        )
    gross = result.check.at_edge > (0 if result.mass < FAR_MASS else _GROSS if guessed else np.inf)

    def drift() -> float:
        return np.inf if gross else _drift(result, family, refit, distance)

    if not contradicted(distance(result, plain), drift, guessed=guessed):
        return flagged
    return _set_aside(flagged, plain, f"{flagged.misfit} {_withheld(family.name)}")


def is_unbounded(result: Fit) -> bool:
    """Whether a far extrapolation is within chance of having no finite maximum at all."""
    assert result._recipe is not None
    rows = result._recipe.preview
    far = bool((np.abs(result.mean - rows.mean(axis=0)) > FAR_MOVE * rows.std(axis=0)).any())
    sharp = result.selection is None
    return far and sharp and result._uncertainty.affordable and not _is_pinned_down(result)


def without_extrapolation(result: Fit, plain: Fit) -> Fit:
    reason = (
        "Misfit: the rows fall off so slowly from their edge that they do not say how "
        'far beyond it the population lies. Try family="exponential" or "pareto", or give the mass.'
    )
    return _set_aside(result, plain, f"{reason} {_withheld(result.family)}")


def without_false_cut(result: Fit, reason: str, plain: Fit | None) -> Fit:
    """`plain` is the answer to give instead, for a family that was not asked for by name."""
    flagged = result._with(misfit=reason)
    if plain is None:
        return flagged
    return _set_aside(flagged, plain, f"{reason} {_withheld(result.family)}")


def _set_aside(result: Fit, plain: Fit, reason: str) -> Fit:
    kept = {name: getattr(result, name) for name in ("check", "strays", "_candidates")}
    return uncorrected(plain, result.survival_set, reason)._with(rejected=result, **kept)


def _is_pinned_down(result: Fit) -> bool:
    return bool(np.isfinite(result._bounds(0.95)).all())


def contradicted(correction: float, drift: Callable[[], float], *, guessed: bool) -> bool:
    """Whether a misfit's correction matters, and is undone by leaving out rows near the edge."""
    # An edge that nobody vouched for must do more to be believed.
    least, allowed = (SMALL_MOVE / 5, correction / 2) if guessed else (SMALL_MOVE, correction)
    return correction > least and drift() > allowed


def _can_stand_in(other: Fit, *, guessed: bool) -> bool:
    """A family that was not asked for may answer only if the rows pin its parameters down."""
    if guessed and other.check is not None and other.check.misfit:
        return False
    return _is_pinned_down(other)


def uncorrected(plain: Fit, edge: Set, reason: str) -> Fit:
    """The fit without truncation, beside an edge across which nothing can be extrapolated."""
    misfit = f"{reason} are the moments of the recorded rows, uncorrected."
    return plain._with(
        misfit=misfit, survival_set=edge.named(plain.names), log_mass=np.nan, loglik=np.nan
    )


def _withheld(family: str) -> str:
    return f"The {family} extrapolation is withheld (see .rejected); shown instead"


def _drift(
    result: Fit, family: Family, refit: Callable[..., Fit], distance: Callable[[Fit, Fit], float]
) -> float:
    """How far the answer moves without the rows near the edge.

    Under the right family it would stay put, since a smaller set costs only variance.
    """
    recipe = result._recipe
    assert recipe is not None
    if result.survival_set.opaque:
        return 0.0
    try:
        for depth in DRIFT_DEPTHS:
            inner = result.survival_set.shrunk(depth, recipe.preview) & recipe.working_set
            if inner.contains(recipe.preview).mean() > 0.6:
                break
        return distance(result, refit(family, LearnedSet(result.survival_set, inner)))
    except EstimationError, ValueError:
        return np.inf  # Nothing is left to fit.


def _best_alternative(family: Family, refit: Callable[[Family], Fit]) -> Fit | None:
    fits = []
    for name in family.alternatives:
        try:
            fits.append(refit(resolve_family(name)))
        except EstimationError, ValueError:
            continue  # No maximum either, or rows outside its support.
    return max(fits, key=_loglik, default=None)


def _loglik(fit: Fit) -> float:
    """Of the rows that were fitted: no family says how full the cells along an edge should be."""
    return fit.loglik if fit._working_loglik is None else fit._working_loglik


def _advice(other: Fit) -> str:
    return _ADVICE.get(other.family, f'use family="{other.family}"')
