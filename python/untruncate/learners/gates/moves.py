"""Changes to a model's gates, from which the search tries to improve it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.learners.gates import hermite
from untruncate.learners.gates.model import CRISP_LAYER, Gate, Model

#: The logistic scale at which a gate is given a higher degree.
_PLIANT = 0.06
#: Rows on which one gate is fitted to others.
_FITTED_ROWS = 8000


def _tangent(gate: Gate, point: Floats) -> Gate:
    """The plane that touches the gate's edge near `point`."""
    dim, step = len(point), 1e-4
    for _ in range(3):
        stencil = point + step * np.eye(dim + 1, dim, k=-1)
        values = core.gate_values([(gate.coefficients, 0)], stencil, 1)[:, 0]
        gradient = (values[1:] - values[0]) / step
        steepness = np.linalg.norm(gradient) + 1e-12
        point = point - np.clip(values[0] / steepness, -1, 1) * gradient / steepness
    plane = np.append(-gradient @ point, gradient) / steepness
    return Gate(plane / max(gate.softness, 0.05), 1, gate.hole)


def _pairs(model: Model, gate: Gate, flat: bool) -> Iterator[tuple[Gate, Gate]]:
    """Two gates that each take half of the edge, for the two longest axes of the edge."""
    variances, axes = np.linalg.eigh(gate.spread)
    for variance, axis in list(zip(variances, axes.T, strict=True))[::-1][
        : min(2, max(model.dim - 1, flat))
    ]:
        if flat:
            reach = np.sqrt(abs(variance)) * axis
            yield _tangent(gate, gate.centre - reach), _tangent(gate, gate.centre + reach)
        else:
            tilt = np.zeros(gate.size)
            tilt[0], tilt[1 : model.dim + 1] = -axis @ gate.centre, axis
            tilt *= 0.3 / gate.softness
            yield (
                replace(gate, coefficients=gate.coefficients - tilt),
                replace(gate, coefficients=gate.coefficients + tilt),
            )


def splits(model: Model, gate: Gate, *, flat: bool) -> Iterator[Model]:
    """The gate as two with a crease between them: a corner that points in, or out."""
    for left, right in _pairs(model, gate, flat):
        yield model.replacing(gate, left, right)
        if sum(other.hole == gate.hole for other in model.gates) == 1:
            yield model.replacing(gate, left, replace(right, hole=model.n_holes))


def refinements(model: Model, *, everywhere: bool) -> Iterator[Model]:
    """More freedom for the gates that stayed soft, whose shape is probably wrong."""
    suspects = [
        g
        for g in model.gates
        if (everywhere or g.degree > 2 or not g.crisp) and np.isfinite(g.softness)
    ]
    for gate in sorted(suspects, key=lambda gate: -gate.layer)[:2]:
        # A softer gate feels rows and points further from its edge, and can bend to them.
        pliant = gate.softened(max(1, _PLIANT / gate.softness))
        for rise in (1, 2):
            yield model.replacing(gate, pliant.raised(model.dim, gate.degree + rise))
        if not gate.crisp:
            yield from splits(model, gate, flat=False)


def loosened(model: Model) -> Model:
    """With enough rows on each slope for the edges to move freely."""
    gates = []
    for gate in model.gates:
        wanted = 2 * CRISP_LAYER * (gate.size + 2) / max(gate.layer, 1)
        gates.append(gate.softened(max(1, min(wanted, 0.1 / gate.softness))))
    return model.with_gates(gates)


def widened(model: Model, plain: Model) -> Model:
    """The gates of `model` on `plain`, whose directions start with the model's own."""
    return plain.with_gates(
        replace(
            gate,
            coefficients=hermite.embedded(gate.coefficients, model.dim, plain.dim, gate.degree),
        )
        for gate in model.gates
    )


def _closest(values: Floats, inputs: Floats, degree: int) -> Floats:
    """The coefficients of the polynomial nearest to `values` on the rows where those are small."""
    size = hermite.count_terms(inputs.shape[1], degree)
    near = np.argsort(np.abs(values))[: max(len(inputs) // 10, 4 * size)]
    terms = core.gate_values([(term, 0) for term in np.eye(size)], inputs[near], 1)
    return np.linalg.lstsq(terms, values[near], rcond=None)[0]


def _lowered(gate: Gate, inputs: Floats) -> Gate:
    values = core.gate_values([(gate.coefficients, 0)], inputs, 1)[:, 0]
    lowered = replace(
        gate, coefficients=_closest(values, inputs, gate.degree - 1), degree=gate.degree - 1
    )
    return lowered.softened(max(1, _PLIANT / 3 / gate.softness))


def roundings(model: Model, inputs: Floats) -> Iterator[Model]:
    """One quadric in place of the softer flat faces, which may be tracing a curve."""
    holes = [gate.hole for gate in model.gates]
    sharpest = min((gate.softness for gate in model.gates), default=0)
    faces = [
        gate
        for gate in model.gates
        if gate.degree == 1
        and holes.count(gate.hole) == 1
        and (not gate.crisp or gate.softness > 3 * sharpest)
    ]
    if len(faces) > 2 and not all(face.crisp for face in faces):
        planes = [(face.coefficients / np.linalg.norm(face.coefficients[1:]), 0) for face in faces]
        depths = core.gate_values(planes, inputs[:_FITTED_ROWS], 1).min(axis=1)
        quadric = Gate(_closest(depths, inputs[:_FITTED_ROWS], 2) / _PLIANT, 2, faces[0].hole)
        yield model.with_gates([quadric, *(gate for gate in model.gates if gate not in faces)])


def simplifications(model: Model, inputs: Floats) -> Iterator[Model]:
    """Gates dropped or lowered by a degree: the softest few, since a needless gate stays soft."""
    for gate in sorted(model.gates, key=lambda gate: -gate.softness)[:3]:
        if len(model.gates) > 1:
            yield model.replacing(gate)
        if gate.degree > 1:
            yield model.replacing(gate, _lowered(gate, inputs[:_FITTED_ROWS]))
