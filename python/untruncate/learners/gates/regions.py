"""From fitted gates to survival sets in the data's units."""

import operator
from functools import reduce

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.learners.gates import hermite
from untruncate.learners.gates.model import Gate, Model
from untruncate.learners.gates.space import Space
from untruncate.sets import Everything, Halfspace, PolynomialSet, Polytope, Set

#: The working set starts where each gate's log odds reach this, well inside the edge's error.
_MARGIN = 4.0
_BLOCK_ROWS = 1 << 17


def _side(space: Space, model: Model, gate: Gate, level: float) -> Set:
    """Where the gate's polynomial is at least `level`."""
    projection = (space.scaling @ model.directions).T
    if gate.degree == 1:
        normal = gate.coefficients[1:] @ projection
        offset = level - gate.coefficients[0] + normal @ space.centre
        return Halfspace(normal / abs(normal).max(), offset / abs(normal).max())
    powers = hermite.to_monomials(gate.coefficients, model.dim, gate.degree)
    powers[0] -= level
    return PolynomialSet(
        powers / abs(powers).max(),
        hermite.exponents(model.dim, gate.degree),
        projection=projection,
        center=space.centre,
    )


def region(space: Space, model: Model, levels: Floats) -> Set:
    """The set in which every hole has a gate at or above its level."""
    holes: list[list[Set]] = [[] for _ in range(model.n_holes)]
    for gate, level in zip(model.gates, levels, strict=True):
        holes[gate.hole].append(_side(space, model, gate, level))
    parts = [reduce(operator.or_, sides) for sides in holes]
    faces = [part for part in parts if isinstance(part, Halfspace)]
    if len(faces) > 1:
        polytope = Polytope([face.normal for face in faces], [face.offset for face in faces])
        parts = [polytope, *[part for part in parts if not isinstance(part, Halfspace)]]
    return reduce(operator.and_, parts) if parts else Everything()


def working_region(space: Space, model: Model) -> Set:
    return region(space, model, np.full(len(model.gates), _MARGIN))


def best_region(
    space: Space,
    model: Model,
    rows: Floats,
    n_threads: int,
    *,
    reach: float | None = None,
    slack: float = 1e-3,
) -> Set:
    """Each edge moved out to take in the rows on its slope, and `slack` further in log odds.

    A row whose log odds are below minus `reach` is a stray, and stays outside.
    """
    forms = space.scaling @ model.directions
    holes = np.array([gate.hole for gate in model.gates])
    reaches = [reach or np.clip(0.03 / gate.softness, 3, 20) for gate in model.gates]
    levels = np.zeros(len(holes))
    for first in range(0, len(rows), _BLOCK_ROWS):
        inputs = (rows[first : first + _BLOCK_ROWS] - space.centre) @ forms
        values = core.gate_values(model.native_gates, inputs, n_threads)
        for index, own in enumerate(values.T):
            near = np.flatnonzero((own < 0) & (own > -reaches[index]))
            decides = own[near] >= values[np.ix_(near, holes == holes[index])].max(axis=1)
            levels[index] = own[near][decides].min(initial=levels[index])
    return region(space, model, levels - slack)
