"""Learning limits on the response that are polynomials of low degree in the covariates.

Given x, a halfspace in (x, y) is a limit on y, so nothing is assumed about the covariates. The
likelihood rises as the limit closes in on the rows, fastest where the chance of lying just at the
limit is greatest. The best edge is therefore the facet of the rows' convex hull under the mean of
x weighted by that hazard. To pass over strays, a plane is first let through 2% of the rows and
then lowered in stages, leaving behind the rows that are too deep to be explained.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from untruncate._arrays import Bools, Floats, Ints
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.regression.edge_evidence import (
    beats_skew,
    edge_penalty,
    is_sharp,
    judge,
    starts_abruptly,
)
from untruncate.regression.edges import Edge, Trial, edge_terms, inside, log_masses, restricted
from untruncate.regression.likelihood import (
    Model,
    Rows,
    first_dependent,
    fit_rows,
    maximise,
    spread_rows,
)

_SEARCH_ROWS = 8000


def learn_edges(
    rows: Rows, plain: Model, *, degree: int, most: int, sceptical: bool = False
) -> Trial:
    """Adds up to `most` sharp edges to the least-squares model `plain` while they pay.

    If `sceptical`, they must also prove that they are not the short tail of skewed noise.
    """
    few = _subsample(rows)
    best = uncut = judge((), rows, plain)
    for _ in range(most):
        found, failure = [], None
        for side in (1, -1):
            for own in range(1 + degree * (rows.covariates.shape[1] > 0)):
                try:
                    found.append(_best_addition(best, rows, few, side, own, sceptical))
                except EstimationError as error:
                    failure = error
        better = [trial for trial in found if trial is not None and trial.score > best.score]
        if not better:
            if failure is not None:
                raise failure
            break
        best = max(better, key=lambda trial: trial.score)
        if len(best.edges) > 1:
            best = _revisit(best, rows)
    return uncut if sceptical and best.edges and not beats_skew(best, uncut, rows) else best


def _subsample(rows: Rows) -> Rows:
    few = rows.thinned(max(_SEARCH_ROWS, 200 * rows.covariates.shape[1]))
    if len(few) < len(rows):
        try:
            fit_rows(few, ("",) * (rows.covariates.shape[1] + rows.intercept))
        except (ValueError, EstimationError):
            return rows  # It missed a rare level.
    return few


def _best_addition(
    base: Trial, rows: Rows, few: Rows, side: int, degree: int, sceptical: bool
) -> Trial | None:
    """Raises EstimationError if there is a sharp edge within which no Gaussian model fits."""
    if degree == 0 and any(edge.side == side and edge.degree == 0 for edge in base.edges):
        return None
    search = _Search(few if degree else rows, base, side, degree)
    if not search.feasible:
        return None
    trials = [search.run(pull) for pull in search.starts()]
    best = max(trials, key=lambda trial: trial.score)
    if degree and len(few) < len(rows):
        penalty = edge_penalty(best.edges[-1], len(few))
        if -np.inf < best.score < judge(base.edges, few, base.model).score - penalty / 2:
            return None
        best = _Search(rows, base, side, degree).resume(best)
    if not is_sharp(best, rows):
        return None
    if best.score == -np.inf:
        if sceptical and not starts_abruptly(best.edges[-1], rows):
            return None
        maximise(restricted(best.edges, rows).sums, base.model)
    return best


def _revisit(trial: Trial, rows: Rows) -> Trial:
    """Refits or drops the earlier edges, placed under a model that lacked the latest."""
    for _ in trial.edges[1:]:
        first, others = trial.edges[0], Trial(trial.edges[1:], trial.model, trial.score)
        trial = Trial((*others.edges, first), trial.model, trial.score)
        again = _Search(rows, others, first.side, first.degree).resume(trial)
        trial = max(trial, again, key=lambda option: option.score)
    for spare in trial.edges[:-1]:
        fewer = tuple(edge for edge in trial.edges if edge is not spare)
        with suppress(EstimationError):
            model = maximise(restricted(fewer, rows).sums, trial.model, tolerance=1e-6)[0]
            trial = max(trial, judge(fewer, rows, model), key=lambda option: option.score)
    return trial


class _Search:
    """Places one more edge among the rows that are inside those of `base`."""

    def __init__(self, rows: Rows, base: Trial, side: int, degree: int) -> None:
        self.all_rows, self.base, self.side, self.degree = rows, base, side, degree
        self.rows = rows.take(inside(base.edges, rows))
        terms = edge_terms(self.rows, degree)
        self.n_terms, self.columns = terms.shape[1], _edge_columns(terms)
        chosen = terms[:, self.columns]
        self.shift, self.scale = chosen.mean(axis=0), chosen.std(axis=0)
        self.features = np.ones((len(chosen), 1 + len(self.columns)), order="F")
        self.features[:, 1:] = (chosen - self.shift) / self.scale
        self.feasible = len(chosen) >= 10 * self.features.shape[1]
        self.feasible &= degree == 0 or len(self.columns) > 0

    def starts(self) -> Iterator[Floats]:
        """Guesses of where in x the edge bites: everywhere, or where the residuals are narrow."""
        yield np.ones(len(self.rows))
        if len(self.columns):
            squares = (self.rows.response - self.rows.fitted(self.base.model)) ** 2
            trend = self.features @ np.linalg.lstsq(self.features, squares)[0]
            narrow = (trend.mean() - trend) / (trend.std() + 1e-300)
            yield np.exp(1.5 * np.minimum(narrow, 2))
            if self.base.edges:
                yield np.exp(1.5 * np.minimum(-narrow, 2))

    def run(self, pull: Floats) -> Trial:
        slopes, own = np.zeros(self.n_terms), self.base.model.coefficients[self.rows.intercept :]
        linear = self.columns[self.columns < len(own)]
        slopes[linear] = own[linear]
        edge = Edge(self.side, float(self.rows.response.mean()), slopes, self.degree)
        return self._descend(edge, self.base.model, pull, settling=3 if len(self.columns) else 0)

    def resume(self, trial: Trial) -> Trial:
        edge = trial.edges[-1]
        pull = self._hazards(edge, trial.model) + 1e-300
        return self._descend(edge, trial.model, pull, settling=0)

    def _descend(self, edge: Edge, model: Model, pull: Floats, settling: int) -> Trial:
        count = max(0.02 * len(self.rows), 3 * self.features.shape[1])
        candidates = np.arange(len(self.rows))
        while True:
            pull = np.minimum(pull, 50 * pull.mean()) + 1e-6 * pull.mean()
            share = pull[candidates] / pull[candidates].sum()
            allowed = min(count, 0.5 / share.max())
            edge = self._lower(edge, candidates, allowed * share)
            edges = (*self.base.edges, edge)
            try:
                model = maximise(restricted(edges, self.rows).sums, model, tolerance=1e-6)[0]
                fitted = True
            except EstimationError:
                fitted = False
            if count < 1:
                return (
                    judge(edges, self.all_rows, model) if fitted else Trial(edges, model, -np.inf)
                )
            pull = self._hazards(edge, model) + 1e-300
            if (settling := settling - 1) < 0:
                candidates = np.flatnonzero(~self._strays(edge, model, pull, allowed))
                count = allowed / 4

    def _lower(self, edge: Edge, candidates: Ints, shares: Floats) -> Edge:
        """The frontier with about `shares.sum()` candidates beyond it, sought among the nearest."""
        unit = self.base.model.sigma
        features, heights = self.features[candidates], edge.depth(self.rows)[candidates] / unit
        pull, size = shares @ features, int(8 * shares.sum()) + 100 * features.shape[1]
        while True:
            near = np.argpartition(heights, size)[:size] if size < len(heights) else slice(None)
            size *= 4
            try:
                move, _ = core.lower_frontier(features[near], heights[near], pull)
            except EstimationError:
                if isinstance(near, slice):
                    raise
                continue
            beyond = heights - features @ move < -1e-9
            if beyond.sum() == beyond[near].sum():
                break
        change = self.side * unit * move
        slopes = edge.slopes.copy()
        slopes[self.columns] += change[1:] / self.scale
        offset = edge.offset + change[0] - change[1:] @ (self.shift / self.scale)
        moved = replace(edge, offset=offset, slopes=slopes)
        # Leave the rows that the plane passes through on the inside, whatever the rounding.
        if not slopes.any():
            nearest = np.abs(self.rows.response - moved.offset).argmin()
            return replace(moved, offset=float(self.rows.response[nearest]))
        return moved.moved(-1e-9 * unit - 8 * np.spacing(abs(moved.offset)))

    def _hazards(self, edge: Edge, model: Model) -> Floats:
        """Each inside row's density at the edge, up to a factor."""
        z = (edge.at(self.rows) - self.rows.fitted(model)) / model.sigma
        logs = -(z**2) / 2 - log_masses((*self.base.edges, edge), self.rows, model)
        depth = edge.depth(self.rows)
        counted = (depth >= 0) & np.isfinite(logs)
        for other in self.base.edges:
            counted &= (other.side != edge.side) | (other.depth(self.rows) > depth)
        return np.exp(np.where(counted, logs, -np.inf) - logs.max(where=counted, initial=-1e300))

    def _strays(self, edge: Edge, model: Model, pull: Floats, allowed: float) -> Bools:
        """Rows so far beyond the edge that many more than `allowed` would lie in between."""
        depth = edge.depth(self.rows)
        beyond = np.flatnonzero(depth < 0)
        kept = np.flatnonzero(depth >= 0)
        some = self.rows.take(kept[spread_rows(len(kept), 1000)])
        distances = model.sigma * np.geomspace(1e-5, 10, 20)
        masses = np.array(
            [
                log_masses((*self.base.edges, edge.moved(-gap)), some, model)
                for gap in [0, *distances]
            ]
        )
        strays = np.zeros(len(depth), bool)
        if (masses := masses[:, np.isfinite(masses[0])]).size == 0:
            return strays
        expected = len(kept) * np.expm1(np.minimum(masses[1:] - masses[0], 20)).mean(axis=1)
        between = np.exp(
            np.interp(np.log(-depth[beyond]), np.log(distances), np.log(expected + 1e-9))
        )
        # The plane is less certain where the edge has few rows.
        spread = (self.features.T * pull) @ self.features / pull.sum()
        spread += 1e-6 * np.eye(len(spread))
        outer = self.features[beyond]
        leverage = (outer * np.linalg.solve(spread, outer.T).T).sum(axis=1)
        strays[beyond] = between > 1.5 * allowed + 4 * np.sqrt(allowed * leverage) + 5 * leverage
        return strays


def _edge_columns(covariates: Floats) -> Ints:
    """Those that vary over enough rows to tilt an edge, and that the others do not reproduce."""
    if covariates.shape[1] == 0:
        return np.empty(0, np.intp)
    usual = np.median(covariates[spread_rows(len(covariates), 1001)], axis=0)
    columns = np.flatnonzero((covariates != usual).sum(axis=0) >= 10)
    centred = covariates - covariates.mean(axis=0)
    gram = centred.T @ centred
    while (found := first_dependent(gram[np.ix_(columns, columns)])) is not None:
        columns = np.delete(columns, found[0])
    return columns
