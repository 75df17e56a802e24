"""Only sharp edges count as truncation: a soft gate explains ordinary skew just as well."""

from dataclasses import dataclass

import numpy as np

from untruncate._arrays import Floats
from untruncate.learners.gates.model import Gate, Model
from untruncate.learners.gates.stage import Stage

# Logistic scales, in standard deviations of the rows.
_SHARP = 0.03
_DOUBTFUL = 0.1
#: A gate with less than this share of the rows on its slope only trims a tail.
_MINOR = 0.015
#: The logistic scale, in steps, of an edge that was rounded and then dithered.
_ROUNDING_BLUR = 0.25


@dataclass(frozen=True)
class Sharpness:
    """Judges gates, allowing for what rounding to `steps` does to a sharp edge."""

    steps: Floats
    #: Whether the user has said that there is an edge, so that no gate needs to prove it.
    trusting: bool = False

    def _blur(self, stage: Stage, model: Model, gate: Gate) -> float:
        forms = self.steps[:, None] * stage.space.scaling @ model.directions
        if gate.degree == 1:
            normal = gate.coefficients[1:]
            return _ROUNDING_BLUR * float(np.linalg.norm(forms @ normal) / np.linalg.norm(normal))
        return _ROUNDING_BLUR * float(np.linalg.norm(forms, 2))

    def exact(self, stage: Stage, model: Model, gate: Gate) -> bool:
        """As sharp as the rows can show."""
        return gate.crisp or gate.softness <= self._blur(stage, model, gate)

    def convincing(self, stage: Stage, model: Model, gate: Gate) -> bool:
        limit = _DOUBTFUL if gate.crisp or self.trusting else _SHARP
        return gate.layer < 1 or gate.softness <= np.hypot(limit, self._blur(stage, model, gate))

    def _doubtful(self, stage: Stage, model: Model, gate: Gate) -> bool:
        limit = np.hypot(_DOUBTFUL, self._blur(stage, model, gate))
        return bool(gate.softness > limit and gate.layer > _MINOR * stage.n)

    def _soft_gates(self, stage: Stage, model: Model) -> list[Gate]:
        """Beside a convincing gate a somewhat softer one may stay.

        Its shape is more likely a little off than its edge gradual.
        """
        if any(self.convincing(stage, model, gate) for gate in model.gates):
            return [gate for gate in model.gates if self._doubtful(stage, model, gate)]
        return list(model.gates)

    def accepts(self, stage: Stage, model: Model) -> bool:
        return not self._soft_gates(stage, model)

    def without_soft_gates(self, stage: Stage, model: Model, n_threads: int) -> Model:
        """Drops soft gates one by one, and refits."""
        while soft := self._soft_gates(stage, model):
            remaining = model.replacing(max(soft, key=lambda gate: gate.softness))
            start = remaining if remaining.gates else stage.plain_model(model.directions)
            model = stage.fit(start, n_threads)
        return model
