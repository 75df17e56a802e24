"""`regress`: screen the rows, settle each one's limits, fit, and check the fit."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from untruncate._arrays import frozen
from untruncate._options import RandomState, one_of, resolve_seed, resolve_threads
from untruncate.errors import CensoringWarning, MisfitWarning, RoundingWarning
from untruncate.estimation.rule import resolve_rule
from untruncate.families import Settings
from untruncate.learners import AutoLearner, Learner
from untruncate.regression import limits, routes
from untruncate.regression.check import typical_rows
from untruncate.regression.design import Design, from_arrays, from_formula
from untruncate.regression.edges import limits_as_box
from untruncate.regression.in_chunks import chunks_of, extend_to_chunks, require_chunkable
from untruncate.regression.left_out import thinned_in_vain, with_rows_left_out
from untruncate.regression.misfit import Judgement, judge_fit
from untruncate.regression.missed_rules import with_missed_rules
from untruncate.regression.result import Regression
from untruncate.regression.routes import Options, Outcome
from untruncate.regression.screening import Data, Screened, screen
from untruncate.regression.uneven import minding_uneven_ends
from untruncate.sets import Set

#: Rows that a result keeps for its plot.
_PLOTTED_ROWS = 1500


def regress(
    y: Any,
    X: Any = None,
    *,
    lower: Any = None,
    upper: Any = None,
    within: Any = "auto",
    covariates: str = "auto",
    intercept: bool = True,
    cov_type: str | None = None,
    cluster: Any = None,
    weights: Any = None,
    freq_weights: Any = None,
    resolution: Any = "auto",
    nan_policy: str | None = None,
    outside: str = "raise",
    check: bool = True,
    rng: RandomState = 0,
    n_threads: int | None = None,
) -> Regression:
    """Recovers a linear model with Gaussian noise from rows that were recorded selectively.

    Args:
        y: A formula such as "hours ~ kids + C(region)", or the response.
        X: The formula's table, or the covariates.
        lower, upper: Known limits on the response: numbers, a value per row, or column names.
        within: Otherwise the rule over the columns [X, y]: a set or a function if it is known; its
            shape ("box", "halfspace", "polytope", "polynomial"), "auto" or a learner if not.
        covariates: "any" assumes nothing about them. "gaussian" fits them jointly with the
            response, which is more precise when the rule involves them. "auto" does so only if they
            pass its tests.
        intercept: Whether to add one to an array `X`. A formula says so itself.
        cov_type: "model", "robust" or "cluster". By default "cluster" if `cluster` is given,
            "robust" under survey weights, and else "model".
        cluster: A label per row, or a column name.
        weights: Survey weights, or a column name.
        freq_weights: How many times each row was seen, or a column name.
        resolution: The step that the response was rounded to, "auto", or None for exact values.
        nan_policy: "raise" or "omit". By default a formula omits incomplete rows and arrays raise.
        outside: "raise", or "drop" to leave out the rows that a known rule excludes.
        check: Whether to test the fit and act on a misfit. False gives the bare maximum likelihood.
        rng: Seeds the joint likelihood's integration points and the check.
        n_threads: By default, the usable cores. It never changes the result.

    Raises:
        ValueError, TypeError: For bad input, such as a rank-deficient design.
        EstimationError: When the likelihood has no finite maximum.
    """
    settings = Settings(seed=resolve_seed(rng), n_threads=resolve_threads(n_threads))
    rule = resolve_rule(within)
    if (has_limits := lower is not None or upper is not None) and not isinstance(rule, AutoLearner):
        raise ValueError("give within, or lower and upper, but not both")
    if one_of("covariates", covariates, ("auto", "gaussian", "any")) == "gaussian" and has_limits:
        raise ValueError('covariates="gaussian" needs a set, such as a Box, in place of limits')
    drop = one_of("outside", outside, ("raise", "drop")) == "drop"
    cov_type = _resolve_cov_type(cov_type, cluster, weights)
    given = dict(
        lower=lower, upper=upper, cluster=cluster, weights=weights, freq_weights=freq_weights
    )
    chunks, y, X = chunks_of(y, X)
    if chunks is not None:
        require_chunkable(given)
    policy = one_of(
        "nan_policy", nan_policy or ("omit" if isinstance(y, str) else "raise"), ("raise", "omit")
    )
    design = _read(
        y,
        X,
        {key: value for key, value in given.items() if value is not None},
        intercept,
        policy,
        settings.n_threads,
    )
    learned = not has_limits and isinstance(rule, Learner)
    screen_rows = partial(
        screen, design, resolution, settings.n_threads, limited=has_limits, known=not learned
    )
    screened = screen_rows(may_thin=(guess := isinstance(resolution, str)))
    options = Options(covariates, cov_type, settings, screened.uncensored, guess and chunks is None)
    drop_here = drop or chunks is not None
    if has_limits:
        outcome, piles = _within_limits(screened, design, options, drop=drop_here)
    else:
        outcome, piles = _within_rule(screened, rule, options, drop=drop_here), screened.piles
        if thinned_in_vain(outcome, screened):
            screened = screen_rows(may_thin=False).without_piles()
            again = _within_rule(screened, outcome.survival_set, options, drop=True)
            outcome = replace(
                outcome, solution=again.solution, data=again.data, strays=again.strays
            )
    guessed = learned and isinstance(rule, AutoLearner)
    survivors = outcome.data
    if learned:
        is_stray = np.isin(screened.data.positions, outcome.strays)
        survivors = screened.data.take(screened.usable() & ~is_stray)
    judgement = judge_fit(outcome, survivors, options, guessed=guessed) if check else Judgement()
    for pile in piles:
        warnings.warn(str(pile), CensoringWarning, stacklevel=2)
    for caution in () if judgement.misfit else outcome.cautions:
        warnings.warn(caution, RoundingWarning, stacklevel=2)
    missing, rows = design.n_given - len(design.response), outcome.data.rows
    censored = sum(pile.rows for pile in piles) / outcome.solution.n_rows
    if chunks is None:
        strays = np.union1d(outcome.strays, screened.data.positions[screened.wild])
        outcome = replace(outcome, strays=strays)
    else:
        ends = {"lower": lower, "upper": upper}
        outcome = extend_to_chunks(
            outcome,
            chunks,
            options,
            ends,
            thinning=screened.thinning,
            nan_policy=policy,
            learned=learned,
            strict=not drop,
        )
        missing = 0  # The subsample's count means nothing to the caller.
    with_all_rows = partial(
        with_rows_left_out,
        screened=screened,
        censored=censored,
        learned=learned,
        in_memory=chunks is None,
    )
    fitted, outcome = outcome, with_all_rows(outcome)
    by_row = {
        key: given[key] if isinstance(given[key], str) else None
        for key in ("lower", "upper")
        if np.ndim(design.extras.get(key, 0)) > 0
    }
    result_of = partial(
        Regression,
        terms=design.terms,
        survival_set=outcome.survival_set,
        learned=learned,
        cov_type=cov_type,
        n_missing=missing,
        strays=frozen(outcome.strays, np.intp),
        resolution=rows.step,
        check=judgement.check,
        notes=(f"{missing} rows with missing values were dropped.",) * bool(missing)
        + (*map(str, piles), *outcome.cautions, *outcome.notes),
        _origin=rows.origin,
        _by_row=by_row or None,
        _preview=rows.take(typical_rows(rows, _PLOTTED_ROWS, survey=outcome.data.survey)),
    )
    result = result_of(outcome.solution, misfit=judgement.misfit)
    if judgement.stand_in is not None:
        solution, told = judgement.stand_in
        solution = with_all_rows(replace(fitted, solution=solution)).solution
        result = result_of(solution, misfit=f"{result.misfit} {told}", rejected=result)
    if result.misfit:
        warnings.warn(result.misfit, MisfitWarning, stacklevel=2)
    return result


def _resolve_cov_type(cov_type: str | None, cluster: Any, weights: Any) -> str:
    if cov_type is None:
        return "cluster" if cluster is not None else "model" if weights is None else "robust"
    if (one_of("cov_type", cov_type, ("model", "robust", "cluster")) == "cluster") != (
        cluster is not None
    ):
        raise ValueError('cluster and cov_type="cluster" go together')
    if cov_type == "model" and weights is not None:
        raise ValueError("survey weights need robust or clustered errors; counts are freq_weights")
    return cov_type


def _read(
    y: Any, X: Any, extras: dict[str, Any], intercept: bool, policy: str, n_threads: int
) -> Design:
    if not isinstance(y, str):
        return from_arrays(
            y, X, extras, intercept=bool(intercept), nan_policy=policy, n_threads=n_threads
        )
    if not intercept:
        raise ValueError('a formula drops its intercept by "+ 0", not by intercept=False')
    return from_formula(y, X, extras, nan_policy=policy)


def _within_limits(
    screened: Screened, design: Design, options: Options, *, drop: bool
) -> tuple[Outcome, list[Any]]:
    data = screened.data
    lower, upper = limits.given_limits(
        design.extras.get("lower"), design.extras.get("upper"), data.positions
    )
    rows, inside = limits.applied(data.rows, lower, upper, design.epsilon)
    data = replace(data, rows=rows)
    if not drop:
        limits.require_inside(data, inside, "their limits")
    used = data.take(inside & screened.usable())
    used, piles = limits.without_own_piles(
        replace(used, rows=limits.without_empty_cells(used.rows))
    )
    box = limits_as_box(lower.min(), upper.max(), len(data.terms.covariates))
    outcome = minding_uneven_ends(
        lambda rows, own: routes.in_limits(rows, box, own), used, options, known=True
    )
    return replace(outcome, strays=data.positions[~inside]), screened.piles + piles


def _within_rule(
    screened: Screened, rule: Set | Learner, options: Options, *, drop: bool
) -> Outcome:
    data, usable = screened.data, screened.usable()
    if isinstance(rule, Learner):
        (data := data.take(usable)).require_enough()

        def learned(rows: Data, own: Options) -> Outcome:
            return with_missed_rules(routes.learned(rows, rule, own), rows, rule, own)

        return minding_uneven_ends(learned, data, options, known=False)
    if rule.dim not in (None, len(data.terms.columns)):
        raise ValueError(
            f"the set has dimension {rule.dim}, but must be over the columns {data.terms.columns}"
        )
    inside = rule.native(len(data.terms.columns)).contains(data.joined(), data.rows.n_threads)
    if not drop:
        limits.require_inside(data, inside, "the known set")
    used: Data = data.take(inside & usable)
    used.require_enough()
    return replace(routes.in_set(used, rule, options), strays=data.positions[~inside])
