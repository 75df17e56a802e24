"""A gradual edge in one column, such as the roll-off of a catalogue of small earthquakes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from scipy.special import ndtr

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families import Estimate, Family, Settings
from untruncate.families.column import EVERYWHERE, Column, ColumnFit, interval_moments
from untruncate.families.frame import Frame
from untruncate.learners.base import LearnedSet
from untruncate.sample import Sample
from untruncate.selection import Selection
from untruncate.sets import Box, Everything
from untruncate.uncertainty import DenseUncertainty, invert_information

#: The log likelihood that a soft edge, or a sharp limit opposite it, must gain.
_CLEAR_GAIN = 6.0
_SEARCH_ROWS = 1000


@dataclass(frozen=True)
class ProbitEdge(Selection):
    """Keeps x with chance Phi(side * (x - centre) / width), or the same in log x."""

    name: str
    centre: float
    width: float
    side: int
    logarithmic: bool

    def __call__(self, X: Any) -> Floats:
        values = np.ravel(X)
        with np.errstate(divide="ignore"):
            values = np.log(np.maximum(values, 0)) if self.logarithmic else values
        return ndtr(self.side * (values - self.centre) / self.width)

    def __str__(self) -> str:
        value = f"log({self.name})" if self.logarithmic else self.name
        return (
            f"soft {'lower' if self.side > 0 else 'upper'} edge: half are kept at {value} = "
            f"{self.centre:.6g}, over a width of {self.width:.3g}"
        )


def soft_or_sharp(
    sample: Sample, family: Family, settings: Settings, sharp: LearnedSet
) -> LearnedSet:
    """A soft edge in place of `sharp` if the rows clearly prefer it, or if the caller asked."""
    asked = settings.edge == "soft"
    frame = family.frame(sample, Everything())
    column = Column.of(sample, frame, 0)
    sides = [side for side in (1, -1)[: 1 + asked] if _may_be_soft(column, side)]
    options = [_fit(frame, column, side, sharp) for side in sides]
    fits = [option for option in options if option is not None]
    if not fits:
        return sharp
    fit, side, limits = max(fits, key=lambda option: option[0].loglik)
    if not asked and fit.loglik < sharp_loglik(sample, family, settings, sharp) + _CLEAR_GAIN:
        return sharp
    return _as_learned(frame, column, fit, side, limits)


def _may_be_soft(column: Column, side: int) -> bool:
    """Whether the rows thin out towards this end. On a grid the fit is cheap enough just to try."""
    count = len(column.values)
    if column.step or count < 200:
        return True
    run = min(count // 20, 200)
    ranks = [0, run, count // 10, count // 10 + run]
    first, second = np.diff(np.partition(side * column.values, ranks)[ranks])[::2]
    return bool(first > (1 + 2 / np.sqrt(run)) * second)


def _fit(
    frame: Frame, column: Column, side: int, sharp: LearnedSet
) -> tuple[ColumnFit, int, Floats] | None:
    """The best soft edge on one side, with a sharp limit opposite if that earns its place."""
    margin, found = core.SoftEdge(frame.margin, side), []
    choices = [np.array([-np.inf, np.inf])]
    if isinstance(sharp.survival_set, Box):
        extreme = (
            column.values.max() if side > 0 else column.values.min()
        ) + side * column.step / 2
        choices.append(np.sort([-side * np.inf, extreme]))
    few = _near_the_edge(column, side)
    for limits in choices:
        for start in _starts(frame.margin, column, side):
            try:
                if few is not column:
                    start = few.fit(margin, limits[None, :1], limits[None, 1:], start).theta
                found.append(
                    (column.fit(margin, limits[None, :1], limits[None, 1:], start), side, limits)
                )
                break
            except EstimationError:
                continue  # An edge that is in fact sharp has no best width.
    return max(
        found, key=lambda f: f[0].loglik - _CLEAR_GAIN * np.isfinite(f[2]).sum(), default=None
    )


def _near_the_edge(column: Column, side: int) -> Column:
    """A short stand-in for a long column: its outermost rows, and a weighted part of the others."""
    if column.step or len(column.values) <= 2 * _SEARCH_ROWS:
        return column
    ordered = side * np.sort(side * column.values)
    rest = core.spread_rows(ordered[_SEARCH_ROWS:, None], _SEARCH_ROWS)[:, 0]
    weights = np.repeat([1, len(ordered) / _SEARCH_ROWS - 1], _SEARCH_ROWS)
    return replace(column, values=np.append(ordered[:_SEARCH_ROWS], rest), weights=weights)


def _starts(margin: Any, column: Column, side: int) -> list[Floats]:
    s = np.log(np.maximum(column.values, column.step / 4)) if margin.logarithmic else column.values
    foot, knee, middle = side * np.quantile(side * s, [0.01, 0.1, 0.5])
    own = column.guess(margin)
    if len(own) == 1:
        own = margin.guess(s[s >= middle].mean() - middle + column.step / 2, 1)
    width = max(abs(knee - foot), s.std() / 1000)
    return [
        np.append(own, [centre, np.log(size)])
        for centre, size in ((knee, width), (foot, width / 4))
    ]


def sharp_loglik(sample: Sample, family: Family, settings: Settings, sharp: LearnedSet) -> float:
    """Of all rows, each stray counting as a typical row that slipped through."""
    used, margin, strays = sample.split(sharp.survival_set, sharp.working_set)
    try:
        loglik = family.fit_within(used, sharp.fitted_in, settings).loglik
    except EstimationError:
        return -np.inf
    kept = len(sample.values) - len(strays)
    if margin is not None:
        # A cell that the edge cuts through holds whatever share of the rows it is seen to hold.
        counts = np.unique(margin.rows, return_counts=True)[1]
        loglik += counts @ np.log(counts / kept / sample.grid.step[0])
        loglik += used.moments.weight * np.log(used.moments.weight / kept)
    return float(loglik + len(strays) * (loglik / kept - core.STRAY_COST))


def _as_learned(
    frame: Frame, column: Column, fit: ColumnFit, side: int, limits: Floats
) -> LearnedSet:
    own, (centre, log_width) = fit.theta[:-2], fit.theta[-2:]
    unit, width, logarithmic = column.unit, np.exp(log_width), frame.margin.logarithmic
    soft = core.SoftEdge(frame.margin, side)
    kept, mean_kept = interval_moments(soft, fit.theta, limits[None, :1], limits[None, 1:], 1)
    # That mass is relative to the soft family's own total; it is wanted relative to the law's.
    totals = core.Product(soft, 1).log_partition(fit.theta), frame.native.log_partition(own)
    log_mass, cov = kept[0] + totals[0] - totals[1], invert_information(fit.information)
    mean_whole = interval_moments(frame.margin, own, *EVERYWHERE, 1)[1][0]
    gradient = mean_kept[0] - np.append(mean_whole, [0, 0])
    uncertainty = DenseUncertainty(frame.carry(own, cov[:-2, :-2]))
    stderr = float(np.sqrt(gradient @ cov @ gradient))
    estimate = Estimate(frame.law(own), log_mass, fit.loglik, uncertainty, log_mass_stderr=stderr)
    # The set only bounds where rows can be, so that checks need not draw the whole population.
    outermost = side * (side * column.values).min() - side * column.step / 2
    reach = centre - side * 4 * width
    reach = np.exp(reach) if logarithmic else reach
    limits = limits.copy()
    limits[int(side < 0)] = side * min(side * reach, side * outermost - 1e-9 * abs(outermost))
    if logarithmic:
        edge = ProbitEdge(column.name, centre + np.log(unit), width, side, True)
    else:
        edge = ProbitEdge(column.name, frame.centre[0] + unit * centre, unit * width, side, False)
    ends = frame.centre + unit * (limits + 1e-12 * np.abs(limits) * [-1, 1])
    return LearnedSet(Box(*ends[:, None]), selection=edge, estimate=estimate)
