"""From a design to the rows that are fitted: weights, the grid, wild codes and pile-ups."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from untruncate._arrays import Bools, Floats, Ints
from untruncate._data import Table
from untruncate.errors import EstimationError
from untruncate.heaping import Thinned, Thinning, find_heaps
from untruncate.piles import PileUp, pile_ups
from untruncate.regression.design import Design, Terms
from untruncate.regression.likelihood import Rows, fit_rows, least_squares
from untruncate.rounding import Grid, resolve_grid
from untruncate.sample import Sample
from untruncate.screening import FEWEST_VALUES, Profile, profiled, read_sample, wild_rows
from untruncate.sets import Box
from untruncate.survey import undoing_the_design

_MOST_TERMS = 2000


@dataclass(frozen=True, eq=False)
class Data:
    """Rows with what is known about each besides its values."""

    terms: Terms
    rows: Rows
    #: Where each row stood in the caller's table.
    positions: Ints
    survey: bool
    clusters: Floats | None

    def take(self, kept: Bools) -> Data:
        if kept.all():
            return self
        clusters = None if self.clusters is None else self.clusters[kept]
        rows, positions = self.rows.take(kept), self.positions[kept]
        return replace(self, rows=rows, positions=positions, clusters=clusters)

    def without_design(self) -> Data:
        """A survey's rows as a simple random sample: a rule shows in which rows exist."""
        if not self.survey or (weights := self.rows.weights) is None:
            return self
        # A design that goes by the covariates alone leaves the response's law as it is.
        model = fit_rows(self.rows.unlimited(), self.terms.names)[0]
        like = undoing_the_design((self.rows.response - self.rows.fitted(model))[:, None], weights)
        plain = replace(self, rows=replace(self.rows, weights=None), survey=False)
        return plain if like is None else plain.take(like)

    def limited(self, lower: Floats, upper: Floats) -> Data:
        return replace(self, rows=self.rows.limited(lower, upper))

    def joined(self) -> Floats:
        """The columns [X, y]."""
        return np.column_stack([self.rows.covariates, self.rows.response])

    def require_enough(self) -> None:
        needed, rows = len(self.terms.names) + 2, self.rows
        if (len(rows) if rows.weights is None or self.survey else rows.weights.sum()) < needed:
            raise ValueError(f"too few rows: {len(rows)} are usable, and this model needs {needed}")


@dataclass(frozen=True, eq=False)
class Screened:
    """All complete rows, and marks on those to leave out."""

    data: Data
    wild: Bools
    piles: list[PileUp]
    #: The limits on the response that leave the piles out.
    uncensored: tuple[float, float]
    #: The columns [X, y], if the response has heaps that were thinned.
    thinned: Thinned | None = None

    @property
    def thinning(self) -> Thinning:
        return Thinning() if self.thinned is None else self.thinned.thinning

    def without_piles(self) -> Screened:
        return replace(self, piles=[], uncensored=(-np.inf, np.inf))

    def usable(self) -> Bools:
        rows, (low, high) = self.data.rows, self.uncensored
        usable = ~self.wild & (rows.response > low) & (rows.response < high)
        if self.thinned is not None:
            usable &= self.thinned.left.kept
        return usable if rows.weights is None else usable & (rows.weights > 0)


def screen(
    design: Design, resolution: Any, n_threads: int, *, limited: bool, known: bool, may_thin: bool
) -> Screened:
    """`limited` says that the response has known limits, which may leave it very few values.

    `known` says that the rule is, and `may_thin` that the response's heaps may be thinned.
    """
    terms, X, y = design.terms, design.covariates, design.response
    if len(terms.names) > _MOST_TERMS:
        raise ValueError(f"the model has {len(terms.names)} terms; the limit is {_MOST_TERMS}")
    if len(y) == 0:
        raise ValueError(f"too few rows: none of the {design.n_given} is complete")
    weights: dict[str, Any] = {key: design.extras.get(key) for key in ("weights", "freq_weights")}
    table = Table(y[:, None], (terms.response,), True, design.epsilon)
    fewest = 3 if limited else FEWEST_VALUES
    response, profile, _ = read_sample(
        table, **weights, resolution=resolution, fewest_values=fewest
    )
    covariates = Sample.plain(X, terms.covariates, n_threads)
    if not response.survey:
        covariates = replace(covariates, weights=response.weights)
    spans = Profile.of(covariates.preview(512), design.epsilon) if terms.covariates else profile
    # Medians, which a wild code does not move.
    centre = np.append(spans.median[: X.shape[1]], profile.median) * terms.intercept
    rows = Rows(X, y, centre, terms.intercept, weights=response.weights, n_threads=n_threads)
    positions = np.arange(len(y)) if design.positions is None else design.positions
    data = Data(terms, rows, positions, response.survey, design.extras.get("cluster"))
    data.require_enough()
    suspects = np.zeros(len(y), dtype=bool)
    for sample, own in [(response, profile), (covariates, spans)][: 1 + bool(terms.covariates)]:
        # Finding no far cell at all is quicker than finding each column's range.
        reach = np.where(own.spread > 0, 8 * own.spread, np.inf)
        usual = sample.inside(Box(own.median - reach, own.median + reach)).all()
        if not usual and (far := wild_rows(sample, own)) is not None:
            suspects |= far
    wild, rough_fit = suspects, cache(partial(_rough_fit, data, ~suspects))
    if suspects.any():
        fitted, sigma = rough_fit()
        # A far value is real if the line accounts for it, though truncation has flattened the line.
        ends = np.sort(np.outer([0.8, 5], fitted - profile.median), axis=0) + profile.median
        wild = suspects & ((y < ends[0] - 4 * sigma) | (y > ends[1] + 4 * sigma))
        response = response.only(~wild)
    if thinned := _thinned(response, data, design, known) if may_thin else None:
        response = replace(response, weights=thinned.left.weights, keep=thinned.left.keep)
    if thinned or wild.any():
        response, profile = profiled(response, design.epsilon, resolution, fewest)
        profile = thinned.with_piles(profile) if thinned else profile
    if isinstance(resolution, str) and profile.step[0] and not response.grid:
        # The grid matters by its size beside the noise, not beside the response's spread.
        found = Grid(profile.step, profile.origin, np.minimum(profile.spread, rough_fit()[1]))
        some, count = response.preview(2048), response.moments.weight
        response = response.on_grid(
            resolve_grid("auto", found, rows=some, names=table.names, count=count)
        )
    box, piles = pile_ups(response, profile, by_row=_limits_by_row(design))
    uncensored = (-np.inf, np.inf) if box is None else (box.lower[0], box.upper[0])
    step, origin = float(response.grid.step[0]), float(response.grid.origin[0])
    data = replace(data, rows=replace(rows, weights=response.weights, step=step, origin=origin))
    return Screened(data, wild, piles, uncensored, thinned)


def _limits_by_row(design: Design) -> Floats | None:
    """The lower and the upper ones, each as a column, if either differs by row."""
    ends = design.extras.get("lower", -np.inf), design.extras.get("upper", np.inf)
    return np.array(np.broadcast_arrays(*ends))[..., None] if any(map(np.ndim, ends)) else None


def _thinned(response: Sample, data: Data, design: Design, known: bool) -> Thinned | None:
    """Who rounds may depend on the covariates too."""
    by_row, limited = _limits_by_row(design), np.ones(1, dtype=bool) if known else None
    if not (heaps := find_heaps(response, design.epsilon, limited=limited, by_row=by_row)):
        return None
    names = data.terms.columns
    whole = replace(response, values=data.joined(), names=names, grid=Grid.none(len(names)))
    return Thinned(whole, Thinning.of((replace(heaps[0], column=len(names) - 1),), whole, by_row))


def _rough_fit(data: Data, trusted: Bools) -> tuple[Floats, float]:
    """Each row's mean and the noise, by least squares on the trusted rows if that is possible."""
    rows = data.rows.take(trusted)
    spread = float(np.abs(rows.response - rows.centre[-1]).mean())
    try:
        model = least_squares(rows.sums, data.terms.names, spread or 1.0)
    except ValueError, EstimationError:
        return np.zeros(len(trusted)), np.inf
    return data.rows.fitted(model), model.sigma
