"""The product of Pareto laws."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np

from untruncate._arrays import Floats, numbers
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families.base import Estimate, Law, Settings
from untruncate.families.frame import Frame
from untruncate.families.positive import require_values
from untruncate.families.product import ProductFamily, ProductLaw
from untruncate.sample import Sample
from untruncate.sets import Box, Everything, Set
from untruncate.uncertainty import DenseUncertainty

#: In log likelihood: three standard errors.
_CLEARLY_SHORT = 4.5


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
        self.places_its_start = scale is None

    def frame(self, sample: Sample, within: Set) -> Frame:
        if self.scale is not None:
            return Pareto.frame(np.resize(self.scale, sample.dim))
        lowest = sample.moments.min - sample.grid.step / 2
        cut = within.limits(sample.dim)[0] if isinstance(within, Box) else np.zeros(sample.dim)
        # A limit that the rows stay well clear of lies below the scale, and cuts nothing.
        spread = sample.moments_of(np.log).mean - np.log(lowest)
        reached = cut > lowest * np.exp(-12 * spread / sample.moments.rows)
        return Pareto.frame(np.where(reached, np.minimum(cut, lowest), lowest))

    def fit_within(self, sample: Sample, within: Set, settings: Settings) -> Estimate:
        """The scale may lie inside the first cell, whose count then places it."""
        aligned = sample.grid.align(within)[0]
        if self.scale is not None or not sample.grid or not isinstance(aligned, Box | Everything):
            return super().fit_within(sample, within, settings)
        scales, variances = self._scales(sample, aligned if isinstance(aligned, Box) else Box())
        estimate = ParetoFamily(scales).fit_within(sample, within, settings)
        cov = estimate.uncertainty.matrix()
        cov += np.diag(np.maximum(variances - cov.diagonal(), 0))
        return replace(estimate, uncertainty=DenseUncertainty(cov))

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
        if self.scale is not None:
            return super().expected_beyond(sample, limits, candidates, settings)
        box = Box(*candidates.T)
        scales = self._scales(sample.within(box), box)[0]
        gains = ParetoFamily(scales).expected_beyond(sample, limits, candidates, settings)
        gains[:, 0] = np.inf  # Cut or scale, the rows start there.
        return gains

    def _scales(self, sample: Sample, aligned: Box) -> tuple[Floats, Floats]:
        """And the variance of each index whose scale was placed within a cell, or else zero."""
        lower, upper = aligned.limits(sample.dim)
        scales, variances = self.frame(sample, aligned).scale.copy(), np.zeros(sample.dim)
        for j in np.flatnonzero(sample.grid.step).tolist():
            with suppress(EstimationError, ValueError):  # Too few cells are left.
                scales[j], variances[j] = _placed(sample.column(j), scales[j], lower[j], upper[j])
        return scales, variances


def _placed(column: Sample, start: float, lower: float, upper: float) -> tuple[float, float]:
    """The scale within the cell from `start`, and the variance of the index when that is free."""
    end = start + column.grid.step[0]
    rest = column.within(Box(end))
    beyond = ParetoFamily(end).fit_within(rest, Box(end, upper), Settings())
    index, variance = beyond.law.parameters()[0], beyond.uncertainty.variances()[0]
    odds = (column.moments.weight / rest.moments.weight - 1) * np.exp(beyond.log_mass)
    scale = max(start, end * (1 + odds) ** (-1 / index))
    if lower > start - (end - start) / 2:  # A limit explains the start, unless the cell is short.
        free, full = (
            ParetoFamily(own).fit_within(column, Box(start, upper), Settings()).loglik
            for own in (scale, start)
        )
        if (free - full) * column.effective_rows / column.moments.weight < _CLEARLY_SHORT:
            return start, 0.0
    return scale, variance
