"""Balls and ellipsoids."""

from typing import Any

import numpy as np

from untruncate._arrays import Floats, Names, numbers, positive_definite
from untruncate._native import core
from untruncate.sets._text import number, shifted, weighted_sum
from untruncate.sets.base import Set


class Ellipsoid(Set):
    """`(x - center) @ inv(shape) @ (x - center) <= radius**2`; a ball when `shape` is left out."""

    _fields = ("center", "shape", "radius")
    center: Floats
    shape: Floats
    radius: float

    def __init__(self, center: Any, shape: Any = 1.0, radius: float = 1.0) -> None:
        center, radius = numbers("center", center, ndim=1), float(numbers("radius", radius, ndim=0))
        if radius <= 0:
            raise ValueError(f"the ellipsoid is empty: its radius is {radius:g}")
        shape = positive_definite("shape", shape, len(center))
        self._set(center=center, shape=shape, radius=radius, dim=len(center))

    def _build(self, dim: int) -> Any:
        return core.Ellipsoid(self.center, self.shape * self.radius**2)

    def _rule(self, names: Names) -> str:
        factors = [shifted(name, at) for name, at in zip(names, self.center, strict=True)]
        first, second = np.triu_indices(len(names))
        terms = [
            f"{factors[i]}^2" if i == j else f"{factors[i]}*{factors[j]}"
            for i, j in zip(first, second, strict=True)
        ]
        weights = np.linalg.inv(self.shape)[first, second] * np.where(first == second, 1, 2)
        return f"{weighted_sum(weights, terms)} <= {number(self.radius**2)}"

    def shrunk(self, depth: float, rows: Floats) -> Set:
        in_ball = np.linalg.solve(np.linalg.cholesky(self.shape), rows.T)
        spread = np.sqrt(in_ball.var(axis=1).mean())
        return Ellipsoid(self.center, self.shape, self.radius - depth * spread)
