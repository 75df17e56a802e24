"""Whether rounded rows start at an edge that only the rounding has blurred, or rise like skew.

Each rival is a law for the exact heights above a face. It is blurred by the known rounding error
and scored on the recorded heights, which for one column is the likelihood of the cells' counts.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from untruncate._arrays import Floats

#: The log likelihood by which a blurred edge may lose to skew, if it is vouched for.
FAVOUR = 2.5
#: Rows count less from about this many standard deviations above the face. The wide window has
#: the power; the narrow one keeps the far tail from deciding alone.
_WIDE, _NARROW = 5.5, 3.0
#: The log likelihood by which the edge may lose in the narrow window.
_LAG = 0.75
_STRAY_SHARE = 2e-3
#: The furthest below the lowest rows that a law may start, in standard deviations.
_FAR = 12
_POINTS, _BINS, _STARTS, _STEPS = 160, 96, 8, 7


class _Rival(NamedTuple):
    """An exponential family on the distance from its start."""

    #: The log of the base density, and two statistics.
    terms: Callable[[Floats], tuple[Floats, Floats, Floats]]
    #: The least coefficient of the first statistic.
    least: float = -np.inf


def _lognormal(gap: float) -> _Rival:
    return _Rival(lambda x: (-(log := np.log(x + gap)), log, log**2))


_GAUSSIAN = _Rival(lambda x: (np.zeros_like(x), x, x**2))
#: Lognormals that were cut at one of two distances from their origin.
_LONG_TAILED = _lognormal(0.6), _lognormal(2.0)
#: Lognormal, gamma and chi laws. The last two may start as steeply as a ramp, but no more.
_SKEWED = (
    _lognormal(0),
    _Rival(lambda x: (log := np.log(x), log, x), least=0),
    _Rival(lambda x: (log := np.log(x), log, x**2), least=0),
)


def starts_at_an_edge(heights: Floats, widths: Floats, chance: float, *, gaussian: bool) -> bool:
    """`heights` hold independent, uniform errors of these `widths`, at least one of them not zero.

    The edge must win by `chance` in log likelihood. Behind it lies a Gaussian, or if not
    `gaussian`, perhaps a law with a longer tail.
    """
    if _beats_skew(heights, widths, chance, gaussian):
        return True
    # A rule on recorded values leaves no blur, but the rivals need some to be scored.
    step = widths.max(keepdims=True)
    if not in_layers(heights, widths):
        heights = heights + step * (np.random.default_rng(0).random(len(heights)) - 0.5)
    elif np.linalg.norm(widths) < 1.05 * step[0]:
        return False
    return _beats_skew(heights, step, chance, gaussian)


def in_layers(heights: Floats, widths: Floats) -> bool:
    """Whether the heights bunch at multiples of the widest error, as one rounded column's do."""
    return bool(abs(np.exp(2j * np.pi * heights[:2000] / widths.max()).mean()) > 0.5)


def _beats_skew(heights: Floats, widths: Floats, chance: float, gaussian: bool) -> bool:
    low, high = np.quantile(heights, [_STRAY_SHARE, 0.995])
    if not (unit := heights[(heights >= low) & (heights <= high)].std()) > 0:
        return False
    heights, widths, span = (heights - low) / unit, widths / unit, (high - low) / unit
    # No rival can end abruptly, so a second edge must stay out of view.
    limit = span / 1.5 if np.mean(heights > span - 1) > 0.1 else np.inf

    def lead(window: float) -> float:
        view = _View(heights, widths, min(window, limit))
        earliest, latest = -view.reach - 0.05, 2 * view.reach + 0.05
        cut = (_GAUSSIAN,) if gaussian else (_GAUSSIAN, *_LONG_TAILED)
        edge = max(view.best(law, earliest, latest, zooms=5) for law in cut)
        skewed = [view.best(rival, -_FAR, latest, zooms=5) for rival in _SKEWED]
        return edge - max(*skewed, view.best(_GAUSSIAN, -_FAR, -_FAR, zooms=1))

    return lead(_WIDE) > chance and lead(_NARROW) > min(chance, 0) - _LAG


class _View:
    """Binned heights under a window, which is smooth so that no grid can beat against it."""

    def __init__(self, heights: Floats, widths: Floats, window: float) -> None:
        def weight(at: Floats) -> Floats:
            return np.exp(-((np.maximum(at, 0) / window) ** 4))

        #: How far rounding moves a height, but for rare cases.
        self.reach = min(widths.sum() / 2, float(np.linalg.norm(widths)))
        first, last = -2 * self.reach - 0.3, 1.7 * window
        kept = heights[(heights > first) & (heights < last)]
        bins = ((kept - first) * (_BINS / (last - first))).astype(np.intp)
        counts = np.bincount(bins)
        places = np.bincount(bins, kept)[counts > 0] / counts[counts > 0]
        self._counts = counts[counts > 0] * weight(places)
        self._floor = _STRAY_SHARE / 2 / (last - first)

        # The exact heights' law is constant between these bounds, which are closest at the face.
        ends = np.arcsinh([first - self.reach, last + self.reach])
        self._bounds = np.sinh(np.linspace(ends[0], ends[1], _POINTS + 1))
        errors, levels = _error_cdf(widths)
        chances = -np.diff(np.interp(places[:, None] - self._bounds, errors, levels))
        #: The recorded density at each place for a unit mass in each interval, and its weight.
        self._blur = (chances / np.diff(self._bounds)).T
        middles = (self._bounds[1:] + self._bounds[:-1]) / 2
        typical = np.interp(np.linspace(0.03, 0.97, 16), levels, errors)
        self._weights = weight(middles[:, None] + typical).mean(axis=1)

    def best(self, rival: _Rival, earliest: float, latest: float, *, zooms: int) -> float:
        """The greatest log likelihood over a range of starts."""
        span, best = np.arcsinh([earliest, latest]), -np.inf
        for _ in range(zooms):
            starts = np.linspace(span[0], span[1], _STARTS)
            logliks = self._fit(rival, np.sinh(starts)[:, None])
            at, best = int(logliks.argmax()), max(best, logliks.max())
            span = starts[[max(at - 1, 0), min(at + 1, _STARTS - 1)]]
        return best

    def _fit(self, rival: _Rival, starts: Floats) -> Floats:
        """The log likelihood for each start, by scoring steps that shrink when they overshoot."""
        lower = np.maximum(self._bounds[:-1], starts)
        room = np.maximum(self._bounds[1:] - lower, 1e-300)
        base, *statistics = rival.terms(np.maximum((lower + self._bounds[1:]) / 2 - starts, 1e-3))
        terms = np.stack(statistics, axis=1)

        seen = self._blur @ self._counts / np.maximum(self._weights, 0.3) + 1e-9
        trust = (seen * self._weights * room + 1e-12)[:, None]
        terms -= (terms * trust).sum(axis=2, keepdims=True) / trust.sum(axis=2, keepdims=True)
        theta = np.zeros((len(starts), 2))
        step = _bounded_step(terms, trust, np.log(seen) - base, rival.least - theta[:, 0])

        best, base = np.full(len(starts), -np.inf), base + np.log(room)
        for _ in range(_STEPS):
            logs = base + ((tried := theta + step)[:, None] @ terms)[:, 0]
            masses = np.exp(logs - logs.max(axis=1, keepdims=True))
            masses /= (masses @ self._weights)[:, None] + 1e-100
            density = masses @ self._blur
            loglik = np.log(density + self._floor) @ self._counts
            pulls = terms * masses[:, None]
            rises = pulls @ self._blur - (pulls @ self._weights)[..., None] * density[:, None]
            scores = rises / (density + self._floor)[:, None]
            onward = _bounded_step(scores, self._counts, np.ones(1), rival.least - tried[:, 0])
            better = (loglik > best)[:, None]
            theta, step = np.where(better, tried, theta), np.where(better, onward, step / 3)
            best = np.fmax(best, loglik)
        return best


def _bounded_step(terms: Floats, weights: Floats, target: Floats, least: Floats) -> Floats:
    """Batched, weighted least squares on two terms, the first's coefficient at least `least`."""
    weighted = terms * weights
    gram = weighted @ terms.transpose(0, 2, 1)
    (a, b), (_, c) = (gram * (1 + 1e-9 * np.eye(2)) + 1e-12 * np.eye(2)).transpose(1, 2, 0)
    u, v = (weighted * target[..., None, :]).sum(axis=2).T
    first = np.maximum((c * u - b * v) / (a * c - b * b), least)
    return np.column_stack([first, (v - b * first) / c])


def _error_cdf(widths: Floats) -> tuple[Floats, Floats]:
    """Of a sum of centred, uniform errors: points, and the levels there."""
    spacing, masses = np.linalg.norm(widths) / 400, np.ones(1)
    for count in np.maximum(np.round(widths / spacing), 1).astype(np.intp):
        masses = np.convolve(masses, np.full(count, 1 / count))
    return spacing * (np.arange(len(masses) + 1) - len(masses) / 2), np.append(0, masses.cumsum())
