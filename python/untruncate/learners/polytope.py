"""The default learner of polytopes."""

from dataclasses import dataclass

from untruncate._options import whole_number
from untruncate.learners.gates.learner import GateLearner
from untruncate.learners.gates.model import Shapes


@dataclass(frozen=True, kw_only=True)
class PolytopeLearner(GateLearner):
    """Adds flat faces, up to `max_faces`, for as long as they pay for their coefficients."""

    max_faces: int = Shapes.max_gates

    def __post_init__(self) -> None:
        whole_number("max_faces", self.max_faces, minimum=1)

    @property
    def most_faces(self) -> int:
        return self.max_faces

    def shapes(self, dim: int) -> Shapes:
        return Shapes(max_degree=1, max_gates=self.max_faces, unions=False)
