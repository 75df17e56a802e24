"""Learned limits that may have been applied before the response was rounded."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from untruncate._arrays import Bools, Floats
from untruncate.errors import EstimationError
from untruncate.learners.partial_layers import (
    FIRST,
    Doubt,
    is_heaped,
    judge_layer,
    net_shortfall,
    surplus_doubt,
)
from untruncate.regression.edges import (
    Edge,
    inside,
    limits_of,
    log_masses_by_depth,
    restricted,
)
from untruncate.regression.likelihood import Model, Rows, maximise, spread_rows, within_limits
from untruncate.regression.solution import Solution

#: The depth of one layer of cells, in steps: just short of the next layer's values.
LAYER = 0.999
#: The chance that a rule lets a row through all the same.
_LEAK = 1e-3
_SEARCH_ROWS, _MOST_DUMMIES = 8000, 3


class DoubtfulEdge(NamedTuple):
    edge: Edge
    doubt: Doubt
    #: 1 if its first layer may lack rows, and -1 if it may hold too many.
    sign: int


class FirstLayer(NamedTuple):
    left_out: bool
    doubts: list[DoubtfulEdge]
    heaped: bool = False


def chances_within(
    reach: float, edge: Edge, others: Sequence[Edge], rows: Rows, model: Model
) -> Floats:
    """For rows inside the edges, the chance that each lies nearer than `reach` to `edge`."""
    whole, further = log_masses_by_depth(edge, tuple(others), rows, model, np.array([0, reach]))
    possible = np.isfinite(whole)
    return -np.expm1(np.where(possible, further, 0) - np.where(possible, whole, 0))


def _exposure(edge: Edge, rows: Rows) -> Floats:
    """How much of each row's first cell a cut before rounding takes, as it runs along the edge."""
    return 1 - (edge.depth(rows) / rows.step + 1 - LAYER) % 1


def first_layer(edges: Sequence[Edge], number: int, rows: Rows, model: Model) -> FirstLayer:
    """Whether one edge's outermost cells lack rows, or hold censored ones.

    All of `rows` lie inside the edges.
    """
    depth, some = LAYER * rows.step, spread_rows(len(rows), _SEARCH_ROWS)

    def lacking(edge: Edge) -> Floats:
        others = [other for other in edges if other is not edge]
        chances = chances_within(depth, edge, others, rows, model)
        return (chances - (edge.depth(rows) < depth)) * _exposure(edge, rows)

    facing = [other for other in edges if other.side != edges[number].side]
    deficits, few = np.column_stack([*map(lacking, [edges[number], *facing])]), rows.take(some)
    # The fit absorbs part of a shortfall: what is left of the layer's variance shows how much.
    scores = few.limited(*limits_of(tuple(edges), few)).scores(model)
    rest = deficits[some] - scores @ np.linalg.lstsq(scores, deficits[some])[0]
    cov = rest.T @ rest / len(rest)
    count = net_shortfall(deficits.mean(axis=0), cov, 1 / len(rows))
    thinned, doubt = judge_layer(*count, FIRST)
    doubts = [DoubtfulEdge(edges[number], doubt, 1)]
    if edges[number].degree == 0 and (surplus := surplus_doubt(*count)):
        doubts.append(DoubtfulEdge(edges[number], surplus, -1))
        return FirstLayer(heaped := is_heaped(*count), doubts, heaped)
    return FirstLayer(thinned, doubts)


def with_doubts(solution: Solution, doubts: Sequence[DoubtfulEdge], rows: Rows) -> Solution:
    """Allows for the bias if the first layers of some edges are not as full as they should be."""
    model = solution.model(rows)
    pulls, lost = np.zeros((len(doubts), len(model.coefficients) + 1)), np.zeros(len(doubts))
    for at, (edge, _, sign) in enumerate(doubts):
        if len(layer := rows.take(edge.depth(rows) < LAYER * rows.step)):
            exposed = _exposure(edge, layer) * (1 if layer.weights is None else layer.weights)
            pulls[at], lost[at] = sign * exposed @ layer.scores(model), exposed.sum()
    return solution.with_doubts(rows, np.array([own.doubt for own in doubts]), pulls, lost)


def at_foot_of_ramp(edge: Edge, rows: Rows) -> Edge:
    """An edge may rest partway up a ramp, but the rows below it there are not strays."""
    if not rows.step:
        return edge
    depth = edge.depth(rows)
    near = depth[np.abs(depth) < 1.001 * rows.step]
    # Strays are about a thousandth as dense as the rows inside.
    return edge.moved(1.000001 * near.min()) if (near < 0).sum() > 0.01 * len(near) + 1 else edge


def loglik_if_cut_first(edges: tuple[Edge, ...], rows: Rows, model: Model, kept: Bools) -> float:
    """With each edge free to run through the cells, if some layer shows that it might."""
    survivors = rows.take(kept)
    thinned = [first_layer(edges, at, survivors, model).left_out for at in range(len(edges))]
    if not any(thinned) and all(at_foot_of_ramp(edge, rows) is edge for edge in edges):
        return -np.inf
    inner = tuple(e.moved(LAYER * rows.step * thin) for e, thin in zip(edges, thinned, strict=True))
    if inside(inner, rows).sum() < 2 * len(model.coefficients) + 10:
        return -np.inf
    try:
        model = maximise(restricted(inner, rows).sums, model, tolerance=1e-6)[0]
    except EstimationError:
        return -np.inf
    some, exact = rows.thinned(_SEARCH_ROWS), [edge.moved(-rows.step / 2) for edge in edges]
    for number, edge in enumerate(edges):
        moves = [Edge.moved, *_group_moves(edge, some)]
        for move in moves * min(len(moves), 2):
            for reach in rows.step * np.array([1, 1 / 3, 1 / 9, 1 / 27]):
                options = [move(exact[number], shift) for shift in reach * np.linspace(-1, 1, 7)]
                sets = ((*exact[:number], option, *exact[number + 1 :]) for option in options)
                logliks = [_loglik_of_cut_cells(tried, some, model) for tried in sets]
                exact[number] = options[np.argmax(logliks)]
    return _loglik_of_cut_cells(tuple(exact), rows, model)


def _group_moves(edge: Edge, rows: Rows) -> list[Callable[[Edge, float], Edge]]:
    """Shifts of a flat edge for the rows with a dummy set, whose cells hide its slope."""

    def move(column: int, own: Edge, shift: float) -> Edge:
        slopes = own.slopes.copy()
        slopes[column] += shift / (high[column] - low[column])
        pivot = (rows.centre[column] - low[column]) * (slopes[column] - own.slopes[column])
        return replace(own, slopes=slopes, offset=own.offset + pivot)

    if edge.degree != 1:
        return []
    low, high = rows.covariates.min(axis=0), rows.covariates.max(axis=0)
    dummies = ((rows.covariates == low) | (rows.covariates == high)).all(axis=0) & (low < high)
    return [partial(move, column) for column in np.flatnonzero(dummies)[:_MOST_DUMMIES].tolist()]


def _loglik_of_cut_cells(edges: tuple[Edge, ...], rows: Rows, model: Model) -> float:
    def log_mass(lower: Floats, upper: Floats) -> Floats:
        return within_limits(lower, np.maximum(lower, upper), means, model.sigma)[0]

    means, (lower, upper) = rows.fitted(model), limits_of(edges, rows)
    start, end = (rows.response[:, None] + side * rows.step / 2 for side in (-1, 1))
    passed = log_mass(np.maximum(start, lower), np.minimum(end, upper))
    seen = np.logaddexp(passed, np.log(_LEAK) + log_mass(start, end))
    whole = np.logaddexp(log_mass(lower, upper), np.log(_LEAK))
    return float(np.sum(seen - whole) - len(rows) * np.log(rows.step))
