"""Ways to learn a survival set. Pass one as `within=`, or name a default one by its shape."""

from typing import Any

from untruncate.learners.auto import AutoLearner
from untruncate.learners.base import Candidate, LearnedSet, Learner, UserLearner
from untruncate.learners.box import BoxLearner
from untruncate.learners.halfspace import HalfspaceLearner
from untruncate.learners.polynomial import PolynomialLearner
from untruncate.learners.polytope import PolytopeLearner
from untruncate.learners.published import ERM, BoundingBox, L1Regression, MinimumMass, ThirdMoment

__all__ = [
    "ERM",
    "AutoLearner",
    "BoundingBox",
    "BoxLearner",
    "Candidate",
    "HalfspaceLearner",
    "L1Regression",
    "LearnedSet",
    "Learner",
    "MinimumMass",
    "PolynomialLearner",
    "PolytopeLearner",
    "ThirdMoment",
]

SHAPES: dict[str, type[Learner]] = {
    "auto": AutoLearner,
    "box": BoxLearner,
    "halfspace": HalfspaceLearner,
    "polytope": PolytopeLearner,
    "polynomial": PolynomialLearner,
}


def resolve_learner(within: Any) -> Learner | None:
    """The learner that `within=` asks for, or None if it is not asking for one."""
    if isinstance(within, str):
        if within not in SHAPES:
            raise ValueError(f"unknown shape within={within!r}; choose from {', '.join(SHAPES)}")
        return SHAPES[within]()
    if isinstance(within, Learner):
        return within
    if isinstance(within, type):
        raise TypeError(
            f"within must be an instance, not the class {within.__name__}: call it first"
        )
    return UserLearner(within) if hasattr(within, "learn") else None
