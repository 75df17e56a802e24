"""Only sharp edges count as truncation: a soft gate explains ordinary skew just as well."""

from dataclasses import replace

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.learners.blurred_start import FAVOUR, in_layers, starts_at_an_edge
from untruncate.learners.gates.model import Gate, Model
from untruncate.learners.gates.stage import Stage
from untruncate.learners.skew import abrupt_start_gain, gradual_start_gain

# Logistic scales, in standard deviations of the rows: sharp beyond doubt, sharp if the rows can
# tell it from skew, and what skew typically looks like.
_CERTAIN, _SHARP, _SKEW = 0.008, 0.03, 0.15
#: With few rows, a shape that is a little off is this crowded, and softer than _SHARP.
_NEARLY_CRISP = 2.5
#: A gate with less than this share of the rows on its slope only trims a tail.
_MINOR = 0.015
#: The log likelihood that an edge gains by being placed exactly on the lowest row.
_LOWEST_ROW_GAIN = 2.0
#: With more blur than this, the step from one cell's count to the next can pass for a sharp edge.
_RISER = 0.04
#: A sharp gate may lose this much more to skew for each row: another face may distort its heights.
_FAVOUR_PER_ROW = 5e-4


def convincing(
    stage: Stage, model: Model, gate: Gate, tilts: int = 0, *, vouched: bool = False
) -> bool:
    """Whether a gate proves an edge. `tilts` counts its parameters that were fitted beforehand.

    `vouched` says that the family was asked for by name, or that another face is proven.
    """
    # Few rows always end somewhere, and each free parameter makes that end look sharper.
    chance = gate.size - 2 + tilts + stage.space.dim - model.dim
    sharp = _sharper_than_skew(stage, model, gate, chance)
    if gate.degree > 1 or _partners(model, gate) or gate.blur <= (_RISER if sharp else _CERTAIN):
        return sharp
    normal = stage.space.scaling @ model.directions @ gate.coefficients[1:]
    heights, widths = stage.source.recorded @ normal, np.abs(stage.source.sides @ normal)
    if not widths.any() or (sharp and not in_layers(heights, widths)):
        return sharp
    vouched |= not stage.space.projects
    needed = chance / 2 - FAVOUR * vouched - (1 + _FAVOUR_PER_ROW * stage.n) * sharp
    return starts_at_an_edge(heights, widths, needed, gaussian=not vouched)


def _heights(stage: Stage, model: Model, gate: Gate) -> Floats:
    return gate.coefficients[0] + stage.inputs(model) @ gate.coefficients[1:]


def _partners(model: Model, gate: Gate) -> list[Gate]:
    """The other gates of its hole."""
    return [other for other in model.gates if other.hole == gate.hole and other is not gate]


def _sharper_than_skew(stage: Stage, model: Model, gate: Gate, chance: float) -> bool:
    partners = _partners(model, gate)
    if gate.blur > _RISER and gate.degree == 1 and not all(partner.crisp for partner in partners):
        # A real gap explains far more than skew does; a step between two cells, about as much.
        return not gate.soft and model.gain > 1.5 * gradual_start_gain(_heights(stage, model, gate))
    if gate.softness <= _CERTAIN:
        return True
    if gate.soft or not (
        gate.crowding <= _NEARLY_CRISP or gate.softness <= np.hypot(_SHARP, gate.blur)
    ):
        return False
    if gate.degree == 1 and stage.space.projects and _starts_gradually(stage, model, gate, chance):
        return False
    lead = model.gain - _gain_as_skew(stage, model, gate)
    return bool(lead > chance + np.log(max(stage.n / 100, 1)))


def _starts_gradually(stage: Stage, model: Model, gate: Gate, chance: float) -> bool:
    """Whether a skewed law explains the heights above a flat edge better than the edge does."""
    heights = _heights(stage, model, gate)
    if gate.blur > _CERTAIN or _partners(model, gate):
        return model.gain < gradual_start_gain(heights)
    heights = heights[heights > -core.STRAY_COST]
    return abrupt_start_gain(heights) - chance - _LOWEST_ROW_GAIN < gradual_start_gain(heights)


def _minor(gate: Gate, n: int) -> bool:
    """Whether a gate trims so thin a tail that it could not be sharp, and matters little if not."""
    return gate.layer > 0 and (gate.crisp or gate.layer < _MINOR * n)


def soft_gates(stage: Stage, model: Model, *, need_proof: bool) -> list[Gate]:
    """The gates that cannot stand for an edge: all, if proof is needed and none gives it.

    Beside a sharp gate a somewhat softer one may stay, as its shape is more likely a little off
    than its edge gradual.
    """
    sharp = [gate for gate in model.gates if not gate.soft]
    if not any(not need_proof or convincing(stage, model, gate) for gate in sharp):
        return list(model.gates)
    return [gate for gate in model.gates if gate.soft and not _minor(gate, stage.n)]


def without_soft_gates(stage: Stage, model: Model, n_threads: int, *, need_proof: bool) -> Model:
    """Drops soft gates one by one, and refits."""
    while soft := soft_gates(stage, model, need_proof=need_proof):
        remaining = model.replacing(max(soft, key=lambda gate: gate.softness))
        start = remaining if remaining.gates else stage.plain_model(model.directions)
        model = stage.fit(start, n_threads)
    return model


def _gain_as_skew(stage: Stage, model: Model, gate: Gate) -> float:
    """The best gain with one gate held as soft as skew, at a few depths inside the edge."""
    soft = gate.softened(np.hypot(_SKEW, 2 * gate.blur) / gate.softness)
    gains = []
    for depth in (0, 1.2, 2.4):
        moved = replace(soft, coefficients=soft.coefficients - depth * np.eye(soft.size)[0])
        gains.append(stage.fit_law(model.replacing(gate, moved), 1).gain)
    return max(gains)
