"""The default learner of halfspaces."""

import dataclasses

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families import Family, GaussianFamily, Settings
from untruncate.families.lognormal import log_sample
from untruncate.learners.base import LearnedSet, Learner
from untruncate.learners.box import BoxLearner
from untruncate.learners.rounded_edges import settle_rounded_edges
from untruncate.rounding import Grid
from untruncate.sample import Sample
from untruncate.sets import Box, Everything, Halfspace


class HalfspaceLearner(Learner):
    """Starts along the rows' skew, and sharpens a logistic edge until it rests on their hull."""

    def learn(self, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
        # Counts lie on a grid, along which a rule in small whole numbers is looked for.
        whole = Grid(np.ones(sample.dim), np.zeros(sample.dim))
        placed = sample.on_grid(whole) if family.discrete else sample
        planes = [
            best_plane(placed, settings, start) for start in _starts(sample, family, settings)
        ]
        gains = [
            likelihood_gain(sample, family, plane, settings) - core.STRAY_COST * strays
            for plane, strays in planes
        ]
        learned = planes[int(np.argmax(gains))][0]
        count, dim = sample.values.shape
        # Some cap of the rows' hull is empty by chance; this bounds what the emptiest one gains.
        chance = 2 + (dim + 1) * max(1.0, 0.4 * np.log(count / dim))
        if max(gains) < chance:
            return LearnedSet(Everything())
        return settle_rounded_edges(learned, sample, family, settings)


def _starts(sample: Sample, family: Family, settings: Settings) -> list[Floats | None]:
    """Guesses at the normal. The direction of skew, None, points at the cut only for a Gaussian."""
    if isinstance(family, GaussianFamily):
        return [None]
    # An oblique cut ties independent columns together, leaving them least spread across it.
    sd = np.sqrt(sample.moments.cov.diagonal())
    across = np.linalg.eigh(sample.moments.cov / np.outer(sd, sd))[1][:, 0] / sd
    starts = [across, -across, None] if sample.dim > 1 else [across, -across]
    if family.of_logs is not None and sample.dim > 1:
        # A plane fitted to the logs is tangent to the cut at the middle of the edge.
        logs = log_sample(sample)
        tangent = best_plane(logs, settings)[0].survival_set
        assert isinstance(tangent, Halfspace)
        nearest = np.argsort(logs.values @ tangent.normal)[: 10 + len(logs.values) // 50]
        starts.append(tangent.normal / np.exp(logs.values[nearest].mean(axis=0)))
    box = BoxLearner().learn(sample, family, settings).survival_set
    if isinstance(box, Box) and sample.dim > 1:
        axes = np.eye(sample.dim)
        starts += [*axes[np.isfinite(box.lower)], *-axes[np.isfinite(box.upper)]][:2]
    return starts


def best_plane(
    sample: Sample, settings: Settings, start: Floats | None = None
) -> tuple[LearnedSet, int]:
    """The halfspace under the rows, whether or not it is a real cut, and its number of strays."""
    normal, offset, inward, strays = core.learn_halfspace(
        sample.values,
        sample.moments.native(),
        np.empty(0) if start is None else start,
        settings.n_threads,
    )
    if sample.grid and (along := _along_grid(sample, normal, offset)):
        return LearnedSet(along, n_params=1), strays
    # Scaled so that the column with most say in the rule has coefficient one.
    scale = abs(normal[np.argmax(normal**2 * sample.moments.cov.diagonal())])
    best, working = (Halfspace(normal / scale, at / scale) for at in (offset, inward))
    return LearnedSet(best, working, n_params=sample.dim), strays


def likelihood_gain(
    sample: Sample, family: Family, learned: LearnedSet, settings: Settings
) -> float:
    """How much better the rows in a set are explained with it than without."""
    rough = Settings(
        mean=settings.mean,
        cov=settings.cov,
        tolerance=1.0,
        seed=settings.seed,
        n_threads=settings.n_threads,
    )
    if len(sample.values) > 50_000:
        # A cut that is plain in a part of the rows needs no pass over them all.
        part = dataclasses.replace(sample, values=sample.preview(20_000))
        if (gain := likelihood_gain(part, family, learned, settings)) > 100 + 5 * sample.dim:
            return gain * len(sample.values) / len(part.values)
    inside = sample.within(learned.survival_set)
    try:
        cut = family.fit_within(inside, learned.survival_set, rough).loglik
    except EstimationError:
        return np.inf
    return cut - family.fit_within(inside, Everything(), rough).loglik


def _along_grid(sample: Sample, normal: Floats, offset: float) -> Halfspace | None:
    """A rule in small whole numbers of steps, such as `a + b >= 130`, if the plane is close to one.

    Rows then lie in layers along the edge, and the edge must pass between two of them.
    """
    step, parts = sample.grid.step, normal * sample.grid.step
    if not parts.any():
        return None
    for divisions in range(1, 7):
        per_layer = divisions / np.abs(parts).max()
        simple = np.round(parts * per_layer) / np.where(step > 0, step, 1)
        tilt = simple - normal * per_layer
        if tilt @ sample.moments.cov @ tilt < 0.3**2:
            heights = sample.values @ simple
            edge, scale = (
                heights[sample.values @ normal >= offset].min() - 0.5,
                np.abs(simple).max(),
            )
            return Halfspace(simple / scale, edge / scale)
    return None
