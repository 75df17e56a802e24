"""The default learner, which chooses the shape of the set from the rows."""

from untruncate.learners.gates.learner import GateLearner
from untruncate.learners.gates.model import Shapes


class AutoLearner(GateLearner):
    """The simplest set that fits: none, a box, a halfspace, or flat and curved pieces."""

    automatic = True

    def shapes(self, dim: int) -> Shapes:
        # On a line every set is made of intervals.
        return Shapes(max_degree=1) if dim == 1 else Shapes()
