"""Gates and the models built from them. See solve/gate_selection.hpp for what they mean."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from math import hypot, inf

import numpy as np

from untruncate._arrays import Floats
from untruncate.learners.gates.hermite import count_terms

NO_TRUNCATION = "no truncation"
#: A gate is as sharp as the rows can show once no more than this many, per coefficient, lie on
#: its slope, give or take chance.
CRISP_LAYER = 5
#: The widest logistic scale, in standard deviations, that a slightly wrong shape explains.
DOUBTFUL_SOFTNESS = 0.1
#: A partly filled cell makes an edge softer than its blur, by up to this factor.
_PARTIAL_CELL = 1.5


def describe_faces(count: int) -> str:
    return "halfspace" if count == 1 else f"polytope, {count} faces"


def coefficient_penalty(n: int) -> float:
    """The BIC's, and one more for fitting the noise of the integration points."""
    return float(np.log(n) / 2 + 1)


@dataclass(frozen=True, eq=False)
class Gate:
    """A polynomial in the orthonormal Hermite basis, positive on the side that survives."""

    coefficients: Floats
    degree: int
    #: A row is lost when all the gates of some hole are shut.
    hole: int
    #: From the last fit: the rows on the slope, its logistic scale, their mean and their
    #: covariance along the edge.
    layer: float = inf
    softness: float = inf
    #: The softness that rounding alone gives a sharp edge.
    blur: float = 0.0
    #: Whether its slope runs through the bulk of the rows, as on the flank of a narrow cluster.
    in_bulk: bool = False
    centre: Floats = field(default_factory=lambda: np.empty(0))
    spread: Floats = field(default_factory=lambda: np.empty((0, 0)))

    @property
    def size(self) -> int:
        return len(self.coefficients)

    @property
    def crowding(self) -> float:
        """The rows on the slope, over the most that a gate of the right shape would have."""
        return float(self.layer / (CRISP_LAYER * self.size + 8 * self.size**0.5))

    @property
    def crisp(self) -> bool:
        """As sharp as the rows can show."""
        return self.crowding <= 1 or self.softness <= self.blur

    @property
    def soft(self) -> bool:
        return self.in_bulk or self.softness > hypot(DOUBTFUL_SOFTNESS, _PARTIAL_CELL * self.blur)

    def softened(self, factor: float) -> Gate:
        """The same edge with a slope `factor` times as wide."""
        return replace(
            self,
            coefficients=self.coefficients / factor,
            layer=self.layer * factor,
            softness=self.softness * factor,
        )

    def raised(self, dim: int, degree: int) -> Gate:
        """The same polynomial with room for more terms."""
        coefficients = np.pad(self.coefficients, (0, count_terms(dim, degree) - self.size))
        return replace(self, coefficients=coefficients, degree=degree)


def with_bulk_marked(gates: list[Gate], n: int) -> list[Gate]:
    """Softness is in standard deviations of all the rows, by which any narrow cluster is sharp.

    The share of the rows on the slopes needs no unit. At a density of one per standard deviation
    it is twice the softness.
    """
    wide = [not gate.crisp and gate.softness > 2 * gate.blur for gate in gates]
    layers = [gate.layer * counted for gate, counted in zip(gates, wide, strict=True)]
    crowded = sum(layers) > 3 * DOUBTFUL_SOFTNESS * n
    return [
        replace(gate, in_bulk=crowded and layer > DOUBTFUL_SOFTNESS * n / 2)
        for gate, layer in zip(gates, layers, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class Model:
    """A family member and gates, both in the coordinates `rows @ directions`."""

    theta: Floats
    directions: Floats
    #: The directions as they were found, before any fit turned them.
    home: Floats
    gates: tuple[Gate, ...] = ()
    #: From the last fit: the log-likelihood over the plain fit's, and that less the penalty.
    gain: float = -inf
    score: float = -inf
    mass: float = 1.0
    #: What that fit cost.
    effort: float = 0.0

    @property
    def dim(self) -> int:
        return int(self.directions.shape[1])

    @property
    def size(self) -> int:
        return sum(gate.size for gate in self.gates)

    @property
    def n_turns(self) -> int:
        """How many numbers describe the directions that the gates use."""
        used = sum(1 if gate.degree == 1 else self.dim for gate in self.gates)
        return min(used, self.dim) * (len(self.directions) - self.dim)

    @property
    def degree(self) -> int:
        return max((gate.degree for gate in self.gates), default=0)

    @property
    def n_holes(self) -> int:
        return len({gate.hole for gate in self.gates})

    @property
    def crisp(self) -> bool:
        return all(gate.crisp for gate in self.gates)

    @property
    def sharp(self) -> bool:
        """Whether some gate could be a real edge, if its shape is a little off."""
        return any(not gate.soft for gate in self.gates)

    @property
    def native_gates(self) -> list[tuple[Floats, int]]:
        return [(gate.coefficients, gate.hole) for gate in self.gates]

    def has_faces_of(self, other: Model) -> bool:
        """Whether both are polytopes whose faces are parallel in pairs."""
        if {(m.degree, m.n_holes, len(m.gates)) for m in (self, other)} != {
            (1, *[len(self.gates)] * 2)
        }:
            return False
        own, theirs = (
            np.array(
                [
                    m.directions @ g.coefficients[1:] / np.linalg.norm(g.coefficients[1:])
                    for g in m.gates
                ]
            )
            for m in (self, other)
        )
        return bool(((own @ theirs.T).max(axis=0) > 0.998).all())

    def with_gates(self, gates: Iterable[Gate]) -> Model:
        """An unfitted model with these gates, their holes numbered from 0."""
        holes: dict[int, int] = {}
        numbered = [replace(g, hole=holes.setdefault(g.hole, len(holes))) for g in gates]
        return Model(self.theta, self.directions, self.home, tuple(numbered))

    def replacing(self, old: Gate, *new: Gate) -> Model:
        return self.with_gates([gate for gate in self.gates if gate is not old] + list(new))

    def describe(self) -> str:
        if not self.gates:
            return NO_TRUNCATION
        if self.degree == 1 and self.n_holes == len(self.gates):
            return describe_faces(self.n_holes)
        if len(self.gates) == 1:
            return f"polynomial, degree {self.degree}"
        holes = [
            " | ".join(str(gate.degree) for gate in self.gates if gate.hole == hole)
            for hole in range(self.n_holes)
        ]
        parts = [f"({hole})" if "|" in hole and len(holes) > 1 else hole for hole in holes]
        return f"pieces of degree {' & '.join(parts)}"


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
        fits = degree == self.min_degree or count_terms(dim, degree) <= self.max_terms
        return fits and self.min_degree <= degree <= self.max_degree

    def allows(self, model: Model) -> bool:
        return (
            len(model.gates) <= self.max_gates
            and (self.unions or model.n_holes == len(model.gates))
            and all(self.allows_gate(gate.degree, model.dim) for gate in model.gates)
        )
