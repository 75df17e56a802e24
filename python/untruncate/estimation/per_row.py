"""`fit` for rows that each had limits of their own."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from untruncate._arrays import Bools, Floats, frozen
from untruncate._data import Table, as_table
from untruncate.errors import CensoringWarning
from untruncate.estimation.heaped import Thinner
from untruncate.families import Family, Law, Settings
from untruncate.families.by_row import fit_by_row
from untruncate.families.column import distinct_limits
from untruncate.goodness import FitCheck, recorded_draws
from untruncate.piles import PileUp, at_own_limits, pile_ups
from untruncate.results.fit import Fit
from untruncate.results.recipe import Recipe
from untruncate.rounding import between_cells, past_empty_cells
from untruncate.sample import Sample
from untruncate.screening import Profile, listed_rows, refuse_outside
from untruncate.sets import Box

#: The check draws anew for each distinct pair of limits, so it looks at fewer rows than usual.
_CHECKED_ROWS = 500


def split_limits(X: Any, lower: Any, upper: Any) -> tuple[Table, Floats, Floats]:
    """The data, less any column that holds a limit, and limits of shape (1 or rows, columns)."""
    named = [limit for limit in (lower, upper) if isinstance(limit, str)]
    table = as_table(X)
    if unknown := [name for name in named if name not in table.names]:
        raise ValueError(f"a limit names the column {unknown[0]!r}, which X lacks")
    lower, upper = (
        table.values[:, table.names.index(limit)] if isinstance(limit, str) else limit
        for limit in (lower, upper)
    )
    if named:
        rest = [j for j, name in enumerate(table.names) if name not in named]
        names = tuple(table.names[j] for j in rest)
        table = dataclasses.replace(table, values=table.values[:, rest], names=names)
    shape = table.values.shape
    low, high = _read("lower", lower, -np.inf, shape), _read("upper", upper, np.inf, shape)
    low, high = np.broadcast_arrays(low, high)
    return table, low, high


def _read(name: str, given: Any, open_side: float, shape: tuple[int, ...]) -> Floats:
    dim = shape[1]
    if isinstance(given, list | tuple):
        given = [open_side if limit is None else limit for limit in given]
    if np.ndim(given) == 0:
        given = [open_side if given is None else given] * dim
    limits = as_table(given, name).values
    if limits.shape == (dim, 1) and np.ndim(given) == 1:
        limits = limits.T
    if limits.shape not in ((1, dim), shape):
        raise ValueError(
            f"{name} has shape {np.shape(given)}; it must be one number, one for each of {dim} "
            f"columns, or one for each cell of X, whose shape is {shape}"
        )
    return limits


def fit_between(
    thinner: Thinner,
    limits: tuple[Floats, Floats],
    settings: Settings,
    *,
    may_thin: bool,
    drop_outside: bool,
    check: bool,
) -> Fit:
    if (settings.solver, settings.native_mass()) != ("newton", None) or not (
        settings.mean is None and settings.cov is None
    ):
        raise ValueError("limits that differ by row take none of solver, mass, min_mass, mean, cov")
    family, epsilon = thinner.family, thinner.epsilon
    wild = _wild_rows(thinner, *limits)
    thinner = thinner.only(~wild)
    if may_thin:
        limited = np.isfinite(by_row := np.array(limits)).any(axis=(0, 1))
        thinner = dataclasses.replace(thinner, by_row=by_row).searched(limited)
    if thinner.rows:
        thinner = thinner.only(_inside(thinner.rows.whole, *limits, epsilon, drop=drop_outside))
    sample, profile = thinner.left
    step, origin = sample.grid.step, sample.grid.origin
    lower, upper = between_cells(limits[0], origin, step), -between_cells(-limits[1], -origin, step)
    inside = _inside(sample, lower, upper, epsilon, drop=drop_outside)
    sample = sample.only(inside)
    family.validate(sample, settings)
    lower, upper = lower[inside], upper[inside]
    if sample.grid:
        lower = past_empty_cells(lower, sample.rows, step)
        upper = -past_empty_cells(-upper, -sample.rows, step)
    if family.discrete:
        lower, upper = np.ceil(lower) - 0.5, np.floor(upper) + 0.5
    if (empty := (lower >= upper).any(axis=1)).any():
        listed = listed_rows(np.flatnonzero(inside)[empty])
        raise ValueError(f"the lower limit is not below the upper one in {listed}")
    sample, lower, upper, piles = _without_piles(sample, profile, lower, upper, family)
    for pile in piles:
        warnings.warn(str(pile), CensoringWarning, stacklevel=3)
    estimate = fit_by_row(family, sample, lower, upper, settings)
    preview, draws = _rows_and_draws(sample, lower, upper, estimate.law, settings)
    columns = [f"column {name!r}" for name in sample.names]
    verdict = FitCheck.comparing(preview, draws, columns) if check else None
    misfit = None
    if verdict is not None and verdict.misfit:
        misfit = f"{verdict.opening(family.name)} Try another family, or transform the columns."
    note = (
        "The limits differ by row; the rule shown spans them all. The share kept counts each row "
        "as 1 / (its chance of passing) members of the population."
    )
    span = Box(limits[0][inside].min(axis=0), limits[1][inside].max(axis=0))
    result = Fit(
        estimate,
        family=family.name,
        names=sample.names,
        survival_set=span.named(sample.names),
        learned=False,
        n_rows=sample.moments.weight,
        strays=frozen(np.flatnonzero(wild), np.intp),
        resolution=frozen(step),
        check=verdict,
        misfit=misfit,
        notes=(*map(str, piles), note, *family.notes(estimate.law)),
        log_mass=estimate.log_mass,
        loglik=estimate.loglik,
        _recipe=Recipe(
            family, settings, sample.grid, span, preview, draws=draws, log_mass=estimate.log_mass
        ),
        _log_mass_stderr=estimate.log_mass_stderr,
    )
    return thinner.restored(result)


def _wild_rows(thinner: Thinner, lower: Floats, upper: Floats) -> Bools:
    """Far from the other rows, though their own limits did not force them to be."""
    sample, profile = thinner.rows.whole, thinner.profile
    if (wild := thinner.family.wild_rows(sample, profile)) is None:
        return np.zeros(len(sample.values), dtype=bool)
    forced = np.abs(np.clip(profile.median, lower, upper) - profile.median) > 4 * profile.spread
    inside = (sample.values >= lower) & (sample.values <= upper)
    return wild & sample.kept & (inside & ~forced).all(axis=1)


def _inside(sample: Sample, lower: Floats, upper: Floats, epsilon: float, *, drop: bool) -> Bools:
    kept = sample.kept
    if (missing := kept & (np.isnan(lower) | np.isnan(upper)).any(axis=1)).any():
        raise ValueError(f"a limit is NaN in {listed_rows(np.flatnonzero(missing))}")
    slack = 4 * epsilon * np.abs(sample.values)
    inside = kept & ((sample.values + slack >= lower) & (sample.values - slack <= upper)).all(
        axis=1
    )
    if not drop:
        refuse_outside(np.flatnonzero(kept & ~inside), int(kept.sum()), "their limits")
    return inside


def _without_piles(
    sample: Sample, profile: Profile, lower: Floats, upper: Floats, family: Family
) -> tuple[Sample, Floats, Floats, list[PileUp]]:
    """Less the rows that were censored at their own limits or at a common one, and their limits."""
    steps = np.ones(sample.dim) if family.discrete else sample.grid.step
    rows, ends, piles = sample.rows, np.array([lower, upper]), []
    counts, used = None if sample.survey else sample.row_weights, np.ones(len(rows), dtype=bool)
    for side, j in np.argwhere(np.isfinite(ends).any(axis=1)):
        widths = upper[:, j] - lower[:, j]
        if (piled := at_own_limits(rows[:, j], ends[side, :, j], widths, steps[j], counts)).any():
            piles.append(
                PileUp(
                    sample.names[j], None, round(np.sum(piled * (1 if counts is None else counts)))
                )
            )
            ends[side, :, j] += (1 - 2 * side) * steps[j]
            used &= ~piled
    uncensored, common = pile_ups(sample, profile, of_counts=family.discrete, by_row=ends)
    if uncensored is not None:
        low, high = uncensored.limits(sample.dim)
        ends = np.array([np.maximum(ends[0], low), np.minimum(ends[1], high)])
        used &= uncensored.contains(rows)
    if used.all():
        return sample, lower, upper, []
    keep = sample.kept.copy()
    keep[keep] = used
    return sample.only(keep), ends[0, used], ends[1, used], piles + common


def _rows_and_draws(
    sample: Sample, lower: Floats, upper: Floats, law: Law, settings: Settings
) -> tuple[Floats, Floats]:
    """Some rows, and draws from the fit within the same rows' limits."""
    table = np.hstack([sample.rows, lower, upper])
    joined = dataclasses.replace(sample, values=table, weights=sample.row_weights, keep=None)
    rows, lower, upper = np.hsplit(joined.preview(_CHECKED_ROWS), 3)
    lower, upper, which = distinct_limits(lower, upper)
    draws = []
    for group, count in enumerate(np.bincount(which).tolist()):
        own = dataclasses.replace(settings, seed=(settings.seed + 2 * group) % 2**64)
        draws.append(
            recorded_draws(law, Box(lower[group], upper[group]), sample.grid, 3 * count, own)
        )
    return rows, np.vstack(draws)
