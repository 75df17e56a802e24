"""The starts from which the search tries to improve a model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.learners.gates import hermite
from untruncate.learners.gates.model import CRISP_LAYER, Gate, Model
from untruncate.learners.gates.stage import Stage

_PLIANT = 0.06


@dataclass(frozen=True)
class Shapes:
    """Which models a search may visit."""

    min_degree: int = 1
    max_degree: int = 8
    max_gates: int = 24
    #: Whether a hole may have several gates, which makes unions and gaps.
    unions: bool = True
    max_terms: int = 170

    def allows_gate(self, degree: int, dim: int) -> bool:
        fits = degree == self.min_degree or hermite.count_terms(dim, degree) <= self.max_terms
        return fits and self.min_degree <= degree <= self.max_degree

    def allows(self, model: Model) -> bool:
        return (
            len(model.gates) <= self.max_gates
            and (self.unions or model.n_holes == len(model.gates))
            and all(self.allows_gate(gate.degree, model.dim) for gate in model.gates)
        )


def _best_distinct(deficits: Floats, places: Floats, least: float, count: int) -> list[int]:
    chosen: list[int] = []
    for index in np.argsort(-deficits, kind="stable"):
        if deficits[index] < least or len(chosen) == count:
            break
        if all(np.linalg.norm(places[index] - places[other]) > 0.8 for other in chosen):
            chosen.append(index)
    return chosen


def _holes_along(
    gaps: Floats, probes: Floats, places: Floats, degree: int, hole: int, least: float
) -> Iterator[list[Gate]]:
    """Gates around the emptiest tails and middles of planes (degree 1) or spheres (degree 2)."""

    def distance(level: float) -> float:
        return float(level if degree == 1 else np.sqrt(max(level, 0.01)))

    def side(probe: int, level: float, softness: float) -> Gate:
        """Open above `level`, or below it if `softness` is negative."""
        coefficients = probes[:, probe] - level * np.eye(len(probes), 1)[:, 0]
        steepness = 1 if degree == 1 else 2 * distance(level)
        return Gate(coefficients / (steepness * softness), degree, hole)

    # The upper tail of a plane is the lower tail of its mirror image.
    mirrored = np.vstack([places, -places if degree == 1 else places + 10])
    for index in _best_distinct(gaps[:, ::2, 2].T.ravel(), mirrored, least, 3):
        upper, probe = divmod(index, len(places))
        yield [
            side(probe, gaps[probe, 2, 0], -0.15) if upper else side(probe, gaps[probe, 0, 1], 0.15)
        ]
    for probe in _best_distinct(gaps[:, 1, 2], places, least, 1):
        low, high = gaps[probe, 1, :2]
        softness = float(np.clip((distance(high) - distance(low)) / 6, 1e-3, 0.1))
        yield [side(probe, low, -softness), side(probe, high, softness)]


def new_holes(
    stage: Stage, model: Model, shapes: Shapes, rng: np.random.Generator, n_threads: int, *, doubt: float = 0
) -> list[Model]:
    """Models with one more hole, flat or round, where `model` has mass and the rows have little.

    A hole must lack enough rows to pay for a gate, and `doubt` more.
    """
    dim, starts = model.dim, []
    for degree in (1, 2):
        if not shapes.allows_gate(degree, dim) or len(model.gates) >= shapes.max_gates:
            continue
        if degree == 1:
            places = np.vstack([np.eye(dim), rng.standard_normal((min(16 * (dim - 1), 64), dim))])
            places /= np.linalg.norm(places, axis=1, keepdims=True)
            probes = hermite.planes(places)
        else:
            radii = rng.uniform(0.5, 2, (min(16 * dim, 64), 1)) * min(1, np.sqrt(3 / dim))
            places = np.vstack([np.zeros(dim), radii * rng.standard_normal((len(radii), dim))])
            probes = hermite.spheres(places)
        gaps = stage.gaps(model, probes, n_threads)
        least = stage.penalty * (dim + 1) / 2 + 5 + doubt
        for gates in _holes_along(gaps, probes, places, degree, model.n_holes, least):
            starts.append(model.with_gates([*model.gates, *gates]))
    return starts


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
    suspects = [g for g in model.gates if (everywhere or g.degree > 2 or not g.crisp) and np.isfinite(g.softness)]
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


def simplifications(model: Model) -> Iterator[Model]:
    """Each gate dropped, and each curved gate one degree lower."""
    for gate in model.gates:
        if len(model.gates) > 1:
            yield model.replacing(gate)
        if gate.degree > 1:
            yield model.replacing(gate, gate.raised(model.dim, gate.degree - 1))
