"""Regression on Dask input: a subsample settles the model, and passes over all chunks fit it."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy import dask.array

from untruncate._arrays import Bools, Floats, Ints
from untruncate._data import Table, as_table, complete_rows
from untruncate.chunked import Chunks, is_chunked
from untruncate.chunked.sample import inside
from untruncate.chunked.settle import settle
from untruncate.heaping import Thinning
from untruncate.learners import LearnedSet
from untruncate.regression import limits
from untruncate.regression.design import Terms, per_row
from untruncate.regression.likelihood import Model, Rows, Sums, maximise
from untruncate.regression.routes import Options, Outcome
from untruncate.regression.sandwich import chunk_sums, unseen_meat
from untruncate.regression.solution import Solution
from untruncate.sample import Sample
from untruncate.screening import Profile, plausible_box, refuse_outside
from untruncate.sets import Everything, Set


def chunks_of(y: Any, X: Any) -> tuple[Chunks | None, Any, Any]:
    """The chunks, or None if all rows fit in memory, and the `y` and `X` to fit there."""
    if not is_chunked(X):
        return None, y.compute() if is_chunked(y) else y, X
    if isinstance(y, str):
        chunks = Chunks.of(X)
        return None if chunks.is_small else chunks, y, chunks.subsample
    if hasattr(X, "assign"):
        name = getattr(y, "name", None) or "y"
        if name in X.columns:
            raise ValueError(f"X already has a column named {name!r}, like the response")
        chunks = Chunks.of(X.assign(**{name: y}))
        y, X = chunks.subsample[name], chunks.subsample.drop(columns=name)
    else:
        if len(y) != len(X):
            raise ValueError(f"y has {len(y)} rows, but X has {len(X)}")
        chunks = Chunks.of(
            dask.array.hstack([X.reshape(len(X), -1), dask.array.asarray(y).reshape(-1, 1)])
        )
        y, X = chunks.subsample[:, -1], chunks.subsample[:, :-1]
    return None if chunks.is_small else chunks, y, X


def require_chunkable(given: dict[str, Any]) -> None:
    for option, value in given.items():
        if value is not None and (option not in ("lower", "upper") or np.ndim(value) > 0):
            raise ValueError(
                f"Dask input takes limits as numbers or column names, and no such {option}"
            )


@dataclass(frozen=True)
class _Reader:
    """Turns a chunk into the rows to fit."""

    terms: Terms
    nan_policy: str
    #: Supplies the centre, the intercept and the grid.
    template: Rows
    sigma: float
    plausible: Set
    uncensored: tuple[float, float]
    #: Either limits on the response, or two sets.
    given: dict[str, Any]
    thinning: Thinning
    survival: Set = Everything()
    working: Set = Everything()

    def columns(self, chunk: Any) -> tuple[Floats, Bools]:
        """[X, y], and which rows are complete."""
        values = (
            as_table(chunk).values
            if self.terms.spec is None
            else self.terms.encode_with_response(chunk)
        )
        complete = complete_rows(
            Table(values, self.terms.columns, True), self.nan_policy, "a chunk"
        )
        return values, np.ones(len(values), dtype=bool) if complete is None else complete

    def read(self, chunk: Any) -> tuple[Rows, Ints, Ints]:
        """The rows in use, and the positions of those outside the rule and of wild ones."""
        values, usable = self.columns(chunk)
        rows = replace(self.template, covariates=values[:, :-1], response=values[:, -1])
        if self.given:
            floors, ceilings = (
                None if value is None else per_row(name, value, chunk, len(values))
                for name, value in self.given.items()
            )
            low, high = limits.given_limits(floors, ceilings, np.arange(len(values)))
            usable &= ~(np.isnan(low) | np.isnan(high))[:, 0]
            rows, survives = limits.applied(rows, low, high, float(np.finfo(float).eps))
            used = survives
        else:
            rows = rows.limited(
                *limits.set_limits(self.working, np.nan_to_num(values), self.sigma, 1)
            )
            survives, used = inside(self.survival, values), inside(self.working, values)
        wild, (floor, ceiling) = ~inside(self.plausible, values[:, -1:]), self.uncensored
        lower, upper = map(
            np.array,
            np.broadcast_arrays(np.maximum(rows.lower, floor), np.minimum(rows.upper, ceiling)),
        )
        kept = usable & used & ~wild & (rows.response > floor) & (rows.response < ceiling)
        if self.thinning:
            kept[kept] = self.thinning.copies(values[kept]) > 0
        return (
            replace(rows, lower=lower, upper=upper).take(kept),
            np.flatnonzero(usable & ~survives),
            np.flatnonzero(usable & wild),
        )

    def band(self, chunk: Any, outer: Set, inner: Set) -> Floats:
        values, usable = self.columns(chunk)
        return values[usable & inside(outer, values) & ~inside(inner, values)]

    def sums(self, chunk: Any, model: Model) -> Sums | None:
        rows = self.read(chunk)[0] if len(chunk) else None
        return rows.sums(model) if rows else None

    def finish(
        self, chunk: Any, model: Model, information: Floats | None
    ) -> tuple[tuple[Floats, Floats] | None, Ints, Ints]:
        """With `information`, the sums for robust errors; then the rows left out."""
        if not len(chunk):
            return None, np.empty(0, np.intp), np.empty(0, np.intp)
        rows, outside, wild = self.read(chunk)
        sums = chunk_sums(rows, model, information) if information is not None and rows else None
        return sums, outside, wild


def extend_to_chunks(
    pilot: Outcome,
    chunks: Chunks,
    options: Options,
    given: dict[str, Any],
    *,
    thinning: Thinning,
    nan_policy: str,
    learned: bool,
    strict: bool,
) -> Outcome:
    """The conditional fit to all rows, from `pilot`, the fit to their subsample."""
    rows, within = pilot.data.rows, pilot.survival_set
    start, response = pilot.solution.model(rows), Sample.plain(rows.response[:, None], ("y",))
    plausible = plausible_box(response, Profile.of(response.values, float(np.finfo(float).eps)))
    template = Rows(
        np.empty((0, 0)),
        np.empty(0),
        rows.centre,
        rows.intercept,
        step=rows.step,
        origin=rows.origin,
    )
    limited = any(value is not None for value in given.values())
    reader = _Reader(
        pilot.data.terms,
        nan_policy,
        template,
        start.sigma,
        plausible,
        options.uncensored,
        given if limited else {},
        thinning,
    )
    found = LearnedSet(within, n_params=len(start.coefficients))
    if learned:
        found = settle(
            found,
            pilot.data.joined(),
            lambda outer, inner: np.concatenate(chunks.map(reader.band, outer, inner)),
            exact=not rows.step,
        )
    reader = replace(reader, survival=found.survival_set, working=found.fitted_in)

    def total(model: Model) -> Sums:
        return functools.reduce(Sums.merge, filter(None, chunks.map(reader.sums, model)))

    model, sums = maximise(total, start, tolerance=1e-9)
    information = sums.information if options.cov_type == "robust" else None
    parts, outside, wild = zip(*chunks.map(reader.finish, model, information), strict=True)
    if strict and not learned:
        refuse_outside(chunks.positions(outside), sum(chunks.counts))
    meat = None
    if information is not None:
        plain, leverage = (np.sum(own, axis=0) for own in zip(*filter(None, parts), strict=True))
        meat = plain + unseen_meat(leverage, information)
    solution = Solution.of(template, model, sums, meat)
    strays = np.union1d(chunks.positions(outside), chunks.positions(wild))
    return replace(pilot, solution=solution, survival_set=found.survival_set, strays=strays)
