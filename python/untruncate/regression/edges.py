"""Limits on the response that are constant, linear or quadratic in the covariates."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import and_

import numpy as np

from untruncate._arrays import Bools, Floats
from untruncate.regression.likelihood import (
    Model,
    Rows,
    within_limits,
)
from untruncate.sets import Box, Everything, Halfspace, PolynomialSet, Polytope, Set


def edge_terms(rows: Rows, degree: int) -> Floats:
    """The monomials of the centred covariates, without the constant."""
    centred = rows.covariates - rows.centre[:-1]
    if degree < 2:
        return centred[:, : degree * centred.shape[1]]
    first, second = np.triu_indices(centred.shape[1])
    return np.hstack([centred, centred[:, first] * centred[:, second]])


@dataclass(frozen=True)
class Edge:
    """`side * (y - offset - edge_terms(x) @ slopes) >= 0`, so a side of 1 is a lower limit."""

    side: int
    offset: float
    slopes: Floats
    degree: int

    def at(self, rows: Rows) -> Floats:
        if not self.slopes.any():
            return np.array([self.offset])
        if self.degree == 1:
            return self.offset + rows.along(self.slopes)
        return self.offset + edge_terms(rows, self.degree) @ self.slopes

    def depth(self, rows: Rows) -> Floats:
        return self.side * (rows.response - self.at(rows))

    def moved(self, inward: float) -> Edge:
        return replace(self, offset=self.offset + self.side * inward)

    @property
    def n_params(self) -> int:
        return 1 + int(np.count_nonzero(self.slopes))


@dataclass(frozen=True)
class Trial:
    """Some edges, the model within them, and the penalised log likelihood of all rows."""

    edges: tuple[Edge, ...]
    model: Model
    score: float


def limits_of(edges: tuple[Edge, ...], rows: Rows) -> tuple[Floats, Floats]:
    lower, upper = np.array([-np.inf]), np.array([np.inf])
    for edge in edges:
        if edge.side > 0:
            lower = np.maximum(lower, edge.at(rows))
        else:
            upper = np.minimum(upper, edge.at(rows))
    return lower[:, None], upper[:, None]


def inside(edges: tuple[Edge, ...], rows: Rows) -> Bools:
    lower, upper = limits_of(edges, rows)
    return (rows.response >= lower[:, 0]) & (rows.response <= upper[:, 0])


def restricted(edges: tuple[Edge, ...], rows: Rows, kept: Bools | None = None) -> Rows:
    """The rows inside the edges, or those marked, with their limits."""
    rows = rows.take(inside(edges, rows) if kept is None else kept)
    return rows.limited(*limits_of(edges, rows))


def edges_as_set(edges: tuple[Edge, ...], rows: Rows) -> Set:
    """Over the columns [X, y]."""
    if not edges:
        return Everything()
    if all(edge.n_params == 1 for edge in edges):
        lower, upper = limits_of(edges, rows)
        return limits_as_box(lower[0, 0], upper[0, 0], rows.covariates.shape[1])
    if any(edge.degree > 1 for edge in edges):
        return reduce(
            and_, (_curved(e, rows) if e.degree > 1 else edges_as_set((e,), rows) for e in edges)
        )
    slopes = np.array([edge.slopes if edge.degree else 0 * rows.centre[:-1] for edge in edges])
    sides, offsets = np.array([[edge.side, edge.offset] for edge in edges]).T
    normals = sides[:, None] * np.column_stack([-slopes, np.ones(len(edges))])
    offsets = sides * (offsets - slopes @ rows.centre[:-1])
    return (
        Halfspace(normals[0], float(offsets[0])) if len(edges) == 1 else Polytope(normals, offsets)
    )


def _curved(edge: Edge, rows: Rows) -> PolynomialSet:
    units = np.eye(len(rows.centre), dtype=int)
    first, second = np.triu_indices(len(units) - 1)
    exponents = np.vstack([units[-1], units[:-1], units[first] + units[second]])
    coefficients = edge.side * np.append(1, -edge.slopes)
    used, origin = coefficients != 0, np.append(rows.centre[:-1], edge.offset)
    return PolynomialSet(coefficients[used], exponents[used], center=origin)


def limits_as_box(lower: float, upper: float, n_covariates: int) -> Box:
    anything = np.full(n_covariates, np.inf)
    return Box(np.append(-anything, lower), np.append(anything, upper))


def log_masses_by_depth(
    edge: Edge, others: tuple[Edge, ...], rows: Rows, model: Model, depths: Floats
) -> Floats:
    """`log_masses` with `edge` moved inward by each of `depths`, a row for each."""
    (lower, upper), means = limits_of(others, rows), rows.fitted(model)
    moved = edge.at(rows) + edge.side * depths[:, None]
    each = np.broadcast_arrays(lower.T, upper.T, moved, means)
    lower, upper, moved, means = (values.reshape(-1, 1) for values in each)
    ends = (np.maximum(lower, moved), upper) if edge.side > 0 else (lower, np.minimum(upper, moved))
    limited = rows.limited(*ends)
    logs = within_limits(limited.lower, limited.upper, means[:, 0], model.sigma)[0]
    return logs.reshape(len(depths), -1)


def log_masses(edges: tuple[Edge, ...], rows: Rows, model: Model) -> Floats:
    rows = rows.limited(*limits_of(edges, rows))
    return within_limits(rows.lower, rows.upper, rows.fitted(model), model.sigma)[0]
