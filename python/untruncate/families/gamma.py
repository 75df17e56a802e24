"""The product of gamma laws."""

from typing import Any, Self

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.families.product import ProductFamily, ProductLaw


class Gamma(ProductLaw):
    """Independent columns, each with density proportional to `x**(shape - 1) * exp(-rate * x)`."""

    _fields = ("shape", "rate")
    _margin = core.Gamma
    shape: Floats
    rate: Floats

    def __init__(self, shape: Any, rate: Any = 1.0) -> None:
        self._hold(shape=shape, rate=rate)

    def _theta(self) -> list[Floats]:
        return [self.shape, -self.rate]

    @classmethod
    def _from_theta(cls, theta: Floats, unit: Floats) -> Self:
        return cls(theta[0], -theta[1] / unit)


class GammaFamily(ProductFamily):
    name = "gamma"
    alternatives = ("weibull", "lognormal", "pareto")
    law_type = Gamma
