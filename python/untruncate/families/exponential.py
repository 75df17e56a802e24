"""The product of exponential laws."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from untruncate._arrays import Floats, frozen, numbers
from untruncate._native import core
from untruncate.families.base import Law, Settings
from untruncate.families.frame import Frame
from untruncate.families.framed_family import refuse_fixed_moments
from untruncate.families.positive import require_values
from untruncate.families.product import ProductFamily, ProductLaw
from untruncate.sample import Sample
from untruncate.screening import require_spread
from untruncate.sets import Box, Set


class Exponential(ProductLaw):
    """Independent columns, each with density `rate * exp(-rate * (x - origin))`, x >= origin."""

    _fields = ("rate", "origin")
    _margin = core.Exponential
    rate: Floats
    origin: Floats

    def __init__(self, rate: Any = 1.0, origin: Any = 0.0) -> None:
        self._hold(rate=rate)
        if len(origin := numbers("origin", origin, ndim=1)) not in (1, self.dim):
            raise ValueError(f"origin has {len(origin)} entries, but {self.dim} are expected")
        self._set(origin=frozen(np.resize(origin, self.dim)))

    def _theta(self) -> list[Floats]:
        return [-self.rate]

    @classmethod
    def _from_theta(cls, theta: Floats, unit: Floats) -> Self:
        return cls(-theta[0] / unit)

    def member(self) -> tuple[Frame, Floats]:
        return _frame_from(self.origin, np.ones(self.dim)), -self.rate


class ExponentialFamily(ProductFamily):
    """The origin is 0, except in a column that has negative values and a known lower limit."""

    name = "exponential"
    alternatives = ("gamma", "weibull", "lognormal", "pareto")
    law_type = Exponential
    only_falls = True

    def validate(self, sample: Sample, settings: Settings) -> None:
        refuse_fixed_moments(self, settings)
        require_spread(sample.moments, sample.names, full_cov=False)

    def frame(self, sample: Sample, within: Set) -> Frame:
        origin = np.zeros(sample.dim)
        if (negative := sample.moments.min < 0).any():
            cuts = (within if isinstance(within, Box) else Box()).limits(sample.dim)[0]
            needs = "without a known lower limit the exponential family needs values of 0 or more"
            require_values(sample, (sample.values >= 0) | np.isfinite(cuts), needs)
            origin[negative] = cuts[negative]
        return _frame_from(origin, sample.moments.mean - origin)

    def notes(self, law: Law) -> tuple[str, ...]:
        note = (
            "An exponential law's origin cannot be identified under a lower cut. With negative "
            "values it is set at the lowest limit, and the mass and the mean refer to that."
        )
        return (note,) if isinstance(law, Exponential) and law.origin.any() else ()


def _frame_from(origin: Floats, unit: Floats) -> Frame:
    def law(theta: Floats) -> Exponential:
        return Exponential(-theta / unit, origin)

    return replace(Exponential.frame(unit), centre=origin, law=law)
