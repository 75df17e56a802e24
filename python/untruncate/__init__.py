"""Statistics from data that was recorded only when it passed some rule, often an unknown one."""

from untruncate.errors import CensoringWarning, EstimationError, MisfitWarning, UntruncateWarning
from untruncate.sets import (
    Box,
    Ellipsoid,
    Everything,
    Halfspace,
    Oracle,
    PolynomialSet,
    Polytope,
    Set,
)

__all__ = [
    "Box",
    "CensoringWarning",
    "Ellipsoid",
    "EstimationError",
    "Everything",
    "Halfspace",
    "MisfitWarning",
    "Oracle",
    "PolynomialSet",
    "Polytope",
    "Set",
    "UntruncateWarning",
]
