"""The product of Weibull laws."""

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


class WeibullFamily(ProductFamily):
    name = "weibull"
    alternatives = ("gamma", "lognormal", "pareto")
    law_type = Weibull
    stand_in = "gamma"
