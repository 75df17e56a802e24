"""Survival sets: the rules that a row had to pass to be recorded."""

from untruncate.sets.base import Complement, Everything, Intersection, Set, Union
from untruncate.sets.box import Box
from untruncate.sets.ellipsoid import Ellipsoid
from untruncate.sets.oracle import Oracle
from untruncate.sets.polynomial import PolynomialSet
from untruncate.sets.polytope import Halfspace, Polytope

__all__ = [
    "Box",
    "Complement",
    "Ellipsoid",
    "Everything",
    "Halfspace",
    "Intersection",
    "Oracle",
    "PolynomialSet",
    "Polytope",
    "Set",
    "Union",
]
