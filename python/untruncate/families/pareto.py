"""The product of Pareto laws."""

from typing import Any, Self

import numpy as np

from untruncate._arrays import Floats, numbers
from untruncate._native import core
from untruncate.families.base import Law, Settings
from untruncate.families.frame import Frame
from untruncate.families.positive import require_values
from untruncate.families.product import ProductFamily, ProductLaw
from untruncate.sample import Sample
from untruncate.sets import Box, Set


class Pareto(ProductLaw):
    """Independent columns, each exceeding x >= scale with probability `(scale / x)**index`."""

    _fields = ("index", "scale")
    _margin = core.Pareto
    index: Floats
    scale: Floats

    def __init__(self, index: Any, scale: Any = 1.0) -> None:
        self._hold(index=index, scale=scale)

    def _theta(self) -> list[Floats]:
        return [-self.index]

    def _unit(self) -> Floats:
        return self.scale

    @classmethod
    def _from_theta(cls, theta: Floats, unit: Floats) -> Self:
        return cls(-theta[0], unit)


class ParetoFamily(ProductFamily):
    """Above any lower cut a Pareto law looks the same, so give `scale` if it is known."""

    name = "pareto"
    alternatives = ("lognormal", "weibull", "exponential")
    law_type = Pareto
    only_falls = True

    def __init__(self, scale: Any = None) -> None:
        self.scale = None if scale is None else Pareto(1, numbers("scale", scale, ndim=1)).scale

    def frame(self, sample: Sample, within: Set) -> Frame:
        if self.scale is not None:
            return Pareto.frame(np.resize(self.scale, sample.dim))
        lowest = sample.moments.min - sample.grid.step / 2
        cut = within.limits(sample.dim)[0] if isinstance(within, Box) else np.zeros(sample.dim)
        # A limit that the rows stay well clear of lies below the scale, and cuts nothing.
        spread = sample.moments_of(np.log).mean - np.log(lowest)
        reached = cut > lowest * np.exp(-12 * spread / sample.moments.rows)
        return Pareto.frame(np.where(reached, np.minimum(cut, lowest), lowest))

    def validate(self, sample: Sample, settings: Settings) -> None:
        super().validate(sample, settings)
        if self.scale is not None and len(self.scale) not in (1, sample.dim):
            raise ValueError(f"scale has {len(self.scale)} entries, but X has {sample.dim} columns")
        half = sample.grid.step / 2
        least = 1.001 * half if self.scale is None else self.scale - 0.999 * half
        require_values(sample, sample.values >= least, "a Pareto law has no values below its scale")

    def notes(self, law: Law) -> tuple[str, ...]:
        if self.scale is not None:
            return ()
        return (
            "A Pareto law's scale cannot be identified under a lower cut, so it is set where the "
            "rows start. The mass and the moments refer to the population above that point; pass "
            "family=ut.families.ParetoFamily(scale) if the scale is known.",
        )

    def expected_beyond(
        self, sample: Sample, limits: Floats, candidates: Floats, settings: Settings
    ) -> Floats:
        gains = super().expected_beyond(sample, limits, candidates, settings)
        if self.scale is None:
            gains[:, 0] = np.inf  # Cut or scale, the rows start there.
        return gains
