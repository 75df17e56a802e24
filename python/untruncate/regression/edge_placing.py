"""Placing one limit on the response that is a polynomial of low degree in the covariates.

Given x, a halfspace in (x, y) is a limit on y, so nothing is assumed about the covariates. The
likelihood rises as the limit closes in on the rows, fastest where the chance of lying just at the
limit is greatest. The best edge is therefore the facet of the rows' convex hull under the mean of
x weighted by that hazard. To pass over strays, a plane is first let through 2% of the rows and
then lowered in stages, leaving behind the rows that are too deep to be explained.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from untruncate._arrays import Bools, Floats, Ints
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.regression.edge_evidence import (
    judge,
)
from untruncate.regression.edges import (
    Edge,
    Trial,
    edge_terms,
    inside,
    log_masses,
    log_masses_by_depth,
    restricted,
)
from untruncate.regression.hidden_edges import bend_of
from untruncate.regression.likelihood import (
    Model,
    Rows,
    first_dependent,
    maximise,
    spread_rows,
)


class EdgePlacer:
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
        """Where in x the edge may bite: everywhere, or where the residuals narrow or bend."""
        yield np.ones(len(self.rows))
        if len(self.columns):
            residuals = self.rows.response - self.rows.fitted(self.base.model)
            trend = self.features @ np.linalg.lstsq(self.features, residuals**2)[0]
            narrow = (trend.mean() - trend) / (trend.std() + 1e-300)
            yield np.exp(1.5 * np.minimum(narrow, 2))
            if self.base.edges:
                yield np.exp(1.5 * np.minimum(-narrow, 2))
            if self.degree == 1 and len(self.columns) > 1:
                yield np.exp(
                    2 * np.minimum(self.side * bend_of(self.features[:, 1:], residuals), 2)
                )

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
        # Without the grid, on which the masses would rise in steps that cannot be interpolated.
        some = replace(self.rows.take(kept[spread_rows(len(kept), 1000)]), step=0.0)
        distances = model.sigma * np.geomspace(1e-5, 10, 20)
        masses = log_masses_by_depth(edge, self.base.edges, some, model, -np.append(0, distances))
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
