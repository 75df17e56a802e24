"""The product of exponential laws."""

from typing import Any, Self

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.families.product import ProductFamily, ProductLaw


class Exponential(ProductLaw):
    """Independent columns, each with density `rate * exp(-rate * x)` for x >= 0."""

    _fields = ("rate",)
    _margin = core.Exponential
    rate: Floats

    def __init__(self, rate: Any = 1.0) -> None:
        self._hold(rate=rate)

    def _theta(self) -> list[Floats]:
        return [-self.rate]

    @classmethod
    def _from_theta(cls, theta: Floats, unit: Floats) -> Self:
        return cls(-theta[0] / unit)


class ExponentialFamily(ProductFamily):
    name = "exponential"
    alternatives = ("gamma", "weibull", "lognormal", "pareto")
    law_type = Exponential
    allows_zero = True
    only_falls = True
