"""The product of Weibull laws."""

import itertools
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.families.product import ProductFamily, ProductLaw


class Weibull(ProductLaw):
    """Independent columns, each exceeding x with probability `exp(-(x / scale)**shape)`."""

    _fields = ("shape", "scale")
    _margin = core.Weibull
    shape: Floats
    scale: Floats

    def __init__(self, shape: Any, scale: Any = 1.0) -> None:
        self._hold(shape=shape, scale=scale)

    def _theta(self) -> list[Floats]:
        return [self.shape, np.log(self.shape) - self.shape * np.log(self.scale)]

    @classmethod
    def _from_theta(cls, theta: Floats, unit: Floats) -> Self:
        return cls(theta[0], unit * np.exp((np.log(theta[0]) - theta[1]) / theta[0]))

    def extremes(self, push: Callable[[Floats], Floats]) -> Floats:
        """A scale is no function of one natural parameter, and peaks on the region's flank."""
        bounds, (shapes, scales) = super().extremes(push), np.split(np.eye(2 * self.dim), 2)
        arms = push(shapes), push(-shapes)
        slopes = arms[0].diagonal(self.dim) / (arms[0].diagonal() + 1e-300)
        flanks = push(scales - slopes[:, None] * shapes)
        for j, arm, angle in itertools.product(range(self.dim), arms, np.linspace(0, np.pi / 2, 9)):
            moved = self.moved(np.cos(angle) * arm[j] + np.sin(angle) * flanks[j])
            if moved is not None:
                bounds[self.dim + j, 1] = max(bounds[self.dim + j, 1], moved[self.dim + j])
        return bounds


class WeibullFamily(ProductFamily):
    name = "weibull"
    alternatives = ("gamma", "lognormal", "pareto")
    law_type = Weibull
    stand_in = "gamma"
