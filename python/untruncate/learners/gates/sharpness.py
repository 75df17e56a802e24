"""Only sharp edges count as truncation: a soft gate explains ordinary skew just as well."""

from dataclasses import dataclass, replace

import numpy as np

from untruncate._arrays import Floats
from untruncate.learners.gates.model import Gate, Model
from untruncate.learners.gates.stage import Stage

# Logistic scales, in standard deviations of the rows: beyond doubt, sharp if the rows can tell it
# from skew, the most that a slightly wrong shape explains, and what skew typically looks like.
_CERTAIN, _SHARP, _DOUBTFUL, _SKEW = 0.008, 0.03, 0.1, 0.15
#: A gate with less than this share of the rows on its slope only trims a tail.
_MINOR = 0.015
#: The logistic scale, in steps, of an edge that was rounded and then dithered.
_ROUNDING_BLUR = 0.25


@dataclass(frozen=True)
class Sharpness:
    """Judges gates, allowing for what rounding to `steps` does to a sharp edge."""

    steps: Floats
    #: Whether there is taken to be an edge, so that no gate needs to prove it.
    trusting: bool = False

    def exact(self, stage: Stage, model: Model, gate: Gate) -> bool:
        """As sharp as the rows can show."""
        return gate.crisp or gate.softness <= self._blur(stage, model, gate)

    def convincing(self, stage: Stage, model: Model, gate: Gate, tilts: int = 0) -> bool:
        """`tilts` counts parameters of the edge that were fitted beforehand, outside the model."""
        blur = self._blur(stage, model, gate)
        limit = _DOUBTFUL if gate.crisp or self.trusting else _SHARP
        if not gate.softness <= np.hypot(limit, blur):
            return False
        if self.trusting or gate.softness <= _CERTAIN:
            return True
        # Few rows always end somewhere, and each free parameter makes that end look sharper.
        chance = gate.size - 1 + tilts + stage.space.dim - model.dim
        return model.gain - _gain_as_skew(stage, model, gate, np.hypot(_SKEW, 2 * blur)) > chance

    def accepts(self, stage: Stage, model: Model) -> bool:
        return not self._soft_gates(stage, model)

    def without_soft_gates(self, stage: Stage, model: Model, n_threads: int) -> Model:
        """Drops soft gates one by one, and refits."""
        while soft := self._soft_gates(stage, model):
            remaining = model.replacing(max(soft, key=lambda gate: gate.softness))
            start = remaining if remaining.gates else stage.plain_model(model.directions)
            model = stage.fit(start, n_threads)
        return model

    def _soft_gates(self, stage: Stage, model: Model) -> list[Gate]:
        """Beside a convincing gate a somewhat softer one may stay.

        Its shape is more likely a little off than its edge gradual.
        """
        if not any(self.convincing(stage, model, gate) for gate in model.gates):
            return list(model.gates)
        return [
            gate
            for gate in model.gates
            if gate.softness > np.hypot(_DOUBTFUL, self._blur(stage, model, gate))
            and not 0 < gate.layer < _MINOR * stage.n
        ]

    def _blur(self, stage: Stage, model: Model, gate: Gate) -> float:
        forms = self.steps[:, None] * stage.space.scaling @ model.directions
        if gate.degree == 1:
            normal = gate.coefficients[1:]
            return _ROUNDING_BLUR * float(np.linalg.norm(forms @ normal) / np.linalg.norm(normal))
        return _ROUNDING_BLUR * float(np.linalg.norm(forms, 2))


def _gain_as_skew(stage: Stage, model: Model, gate: Gate, softness: float) -> float:
    """The best gain with one gate held this soft, its middle at a few depths inside the edge."""
    soft = gate.softened(softness / gate.softness)
    gains = []
    for depth in (0, 1.2, 2.4):
        moved = replace(soft, coefficients=soft.coefficients - depth * np.eye(soft.size)[0])
        gains.append(stage.fit_law(model.replacing(gate, moved), 1).gain)
    return max(gains)
