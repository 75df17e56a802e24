"""Products of Poisson laws and of Bernoulli laws."""

from typing import Any, ClassVar, Self

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families.base import Settings
from untruncate.families.frame import Frame
from untruncate.families.framed_family import refuse_fixed_moments
from untruncate.families.positive import require_values
from untruncate.families.product import ProductFamily, ProductLaw
from untruncate.sample import Sample
from untruncate.sets import Set

_LARGEST_RATE = 1e9


class Poisson(ProductLaw):
    """Independent counts, each with mean `rate`."""

    _fields = ("rate",)
    _margin = core.Poisson
    rate: Floats

    def __init__(self, rate: Any) -> None:
        self._hold(rate=rate)
        if self.rate.max() > 1.3 * _LARGEST_RATE:
            raise ValueError(
                f"rate can be about {_LARGEST_RATE:g} at most, not {self.rate.max():g}"
            )

    def _theta(self) -> list[Floats]:
        return [np.log(self.rate)]

    @classmethod
    def _from_theta(cls, theta: Floats, unit: Floats) -> Self:
        return cls(np.exp(theta[0]))


class Bernoulli(ProductLaw):
    """Independent columns, each 1 with probability `p` and otherwise 0."""

    _fields = ("p",)
    _margin = core.Bernoulli
    p: Floats

    def __init__(self, p: Any) -> None:
        self._hold(p=p)
        if self.p.max() >= 1:
            raise ValueError(f"p must be below 1, not {self.p.max():g}")

    def _theta(self) -> list[Floats]:
        return [np.log(self.p) - np.log1p(-self.p)]

    @classmethod
    def _from_theta(cls, theta: Floats, unit: Floats) -> Self:
        return cls(1 / (1 + np.exp(-theta[0])))


class _CountFamily(ProductFamily):
    discrete = True
    largest: ClassVar[float]

    def frame(self, sample: Sample, within: Set) -> Frame:
        return self.law_type.frame(np.ones(sample.dim))

    def validate(self, sample: Sample, settings: Settings) -> None:
        refuse_fixed_moments(self, settings)
        values, moments = sample.values, sample.moments
        allowed = (values >= 0) & (values <= self.largest) & (values == np.floor(values))
        needs = f"the {self.name} family needs whole numbers from 0 to {self.largest:g}"
        require_values(sample, allowed, needs)
        if (constant := moments.min == moments.max).any():
            j = int(constant.argmax())
            raise EstimationError(
                f"the parameter of column {sample.names[j]!r} cannot be identified: every row "
                f"holds {moments.min[j]:g}. Drop the column"
            )


class PoissonFamily(_CountFamily):
    name = "poisson"
    law_type = Poisson
    largest = _LARGEST_RATE


class BernoulliFamily(_CountFamily):
    name = "bernoulli"
    law_type = Bernoulli
    largest = 1
