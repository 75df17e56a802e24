"""The default learner of halfspaces."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families import Family, GaussianFamily, Settings
from untruncate.families.lognormal import log_sample
from untruncate.learners.base import LearnedSet, Learner
from untruncate.learners.box import BoxLearner
from untruncate.learners.faces import faces_of, layered_form
from untruncate.learners.lattice_plane import between_the_cells
from untruncate.learners.rounded_edges import settle_rounded_edges
from untruncate.sample import Sample
from untruncate.sets import Box, Everything, Halfspace, Set

#: In log likelihood, for a row in a layer that is about a seventh full.
_THINNED_COST = 3.0


class HalfspaceLearner(Learner):
    """Starts along the rows' skew, and sharpens a logistic edge until it rests on their hull."""

    @property
    def most_faces(self) -> int:
        return 1

    def learn(self, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
        def scored(plane: LearnedSet, strays: int) -> tuple[float, LearnedSet]:
            gain = likelihood_gain(sample, family, plane, settings)
            return gain - _cost_of_strays(plane, strays, sample), plane

        if isinstance(family, GaussianFamily):
            # On a line, a few strays can turn the skew around.
            starts = [None] if sample.dim > 1 else [np.ones(1), -np.ones(1)]
            planes = (scored(*best_plane(sample, settings, start)) for start in starts)
            gain, learned = max(planes, key=itemgetter(0))
        else:
            gain, learned = _best_of_many(sample, family, settings, scored)
        count, dim = sample.values.shape
        # Some cap of the rows' hull is empty by chance; this bounds what the emptiest one gains.
        chance = 2 + (dim + 1) * max(1.2 + 0.35 * np.log(dim), 0.4 * np.log(count / dim))
        if gain < chance:
            # A cut through the middle gains 0.22 a row.
            note = f"With {count} rows of {dim} columns, even a strong cut could pass for chance."
            return LearnedSet(Everything(), notes=(note,) * bool(0.22 * count < 2 * chance))
        learned = between_the_cells(learned, sample, family, settings)
        return settle_rounded_edges(learned, sample, family, settings)


def _cost_of_strays(learned: LearnedSet, strays: int, sample: Sample) -> float:
    """Those at the foot of an edge that rounding has blurred cost less."""
    plane, far = learned.survival_set, strays
    if strays and sample.grid.coarse.any() and isinstance(plane, Halfspace):
        reach = float(np.linalg.norm(plane.normal * sample.grid.step))
        foot = Halfspace(plane.normal, plane.offset - reach)
        far = min(strays, int((~sample.inside(foot)).sum()))
    return core.STRAY_COST * far + _THINNED_COST * (strays - far)


def _best_of_many(
    sample: Sample,
    family: Family,
    settings: Settings,
    scored: Callable[[LearnedSet, int], tuple[float, LearnedSet]],
) -> tuple[float, LearnedSet]:
    """The direction of skew points at the cut only for a Gaussian, so try several starts."""
    rows = sample.preview(20_000)
    tamed = np.clip(rows, *np.quantile(rows, [0.03, 0.97], axis=0))
    tamed = np.where(np.ptp(tamed, axis=0) > 0, tamed, rows)
    spread = np.where(np.ptp(tamed, axis=0) > 0, tamed.std(axis=0), 1)
    middle = tamed.mean(axis=0)
    # An oblique cut ties independent columns together, leaving them least spread across it.
    tamed, rows = (tamed - middle) / spread, (rows - middle) / spread
    across = np.linalg.eigh(tamed.T @ tamed)[1][:, 0]
    box = BoxLearner().learn(sample, family, settings)
    starts = _other_starts(sample, family, settings, box.survival_set)
    starts = [across / spread, -across / spread, *starts]
    found = [scored(*best_plane(sample, settings, start)) for start in starts]
    if sample.dim > 1:
        # A wide edge is drawn off towards the family's own support, or by a heavy tail.
        leader = max(found, key=itemgetter(0))[1].survival_set
        assert isinstance(leader, Halfspace)
        axes = np.eye(sample.dim)[: 3 * family.only_falls]
        walked = [
            _facet_near(rows, start, 4) for start in (leader.normal * spread, across, -across)
        ]
        # From an axis, further steps would slide round the hull to the crowded corner.
        for normal in walked + [_facet_near(rows, start, 1) for start in (*axes, *-axes)]:
            facet = normal / spread
            found.append(scored(*best_plane(sample, settings, facet, first_share=1 / 200)))
    if sample.grid and isinstance(box.survival_set, Box) and isinstance(box.fitted_in, Box):
        # Tied rows give a plane nothing to turn on, and a thinned layer would hide its gain.
        normals, offsets = faces_of(box.survival_set, sample.dim)
        for face in np.flatnonzero(np.isfinite(offsets)):
            inner = Halfspace(normals[face], faces_of(box.fitted_in, sample.dim)[1][face])
            outer = Halfspace(normals[face], offsets[face])
            thinned, strays = (int((~sample.inside(side)).sum()) for side in (inner, outer))
            if inner.offset - outer.offset < 1.5 * np.abs(outer.normal) @ sample.grid.step:
                gain = scored(LearnedSet(inner), strays)[0] - _THINNED_COST * (thinned - strays)
                found.append((gain, LearnedSet(outer, n_params=1)))
    gain, learned = max(found, key=itemgetter(0))
    if family.discrete and isinstance(plane := learned.survival_set, Halfspace):
        whole = sample.on_grid(replace(sample.grid, step=np.ones(sample.dim)))
        if simple := _along_grid(whole, plane.normal, plane.offset):
            strays = len(sample.values) - int(sample.inside(simple).sum())
            if (rival := scored(LearnedSet(simple, n_params=1), strays))[0] > gain - sample.dim:
                return rival
    return gain, learned


def _other_starts(
    sample: Sample, family: Family, settings: Settings, box: Set
) -> list[Floats | None]:
    starts: list[Floats | None] = [None] * (sample.dim > 1)
    if family.of_logs is not None and sample.dim > 1:
        # A plane fitted to the logs is tangent to the cut at the middle of the edge.
        logs = log_sample(sample)
        tangent = best_plane(logs, settings)[0].survival_set
        assert isinstance(tangent, Halfspace)
        nearest = np.argsort(logs.values @ tangent.normal)[: 10 + len(logs.values) // 50]
        starts.append(tangent.normal / np.exp(logs.values[nearest].mean(axis=0)))
    if isinstance(box, Box) and sample.dim > 1:
        axes = np.eye(sample.dim)
        starts += [*axes[np.isfinite(box.lower)], *-axes[np.isfinite(box.upper)]][:2]
    return starts


def _facet_near(rows: Floats, normal: Floats, steps: int) -> Floats:
    """The normal of the rows' trimmed hull, under the bulk of those nearest to a first plane."""
    for _ in range(steps):
        axes = np.linalg.svd(normal[None])[2]
        heights, features = rows @ normal, rows @ axes.T
        features[:, 0] = 1
        nearest = np.argsort(heights)[: len(rows) // 6 + 1]
        # Rows far along the plane would drag the mean out to where the edge has no rows.
        nearest = nearest[np.argsort(np.abs(rows[nearest]).max(axis=1))[: len(rows) // 7 + 1]]
        with suppress(EstimationError):  # The rows may lie in a subspace.
            pull = features[nearest].mean(axis=0) * len(rows) / 200
            normal = normal - core.lower_frontier(features, heights, pull)[0][1:] @ axes[1:]
    return normal


def best_plane(
    sample: Sample, settings: Settings, start: Floats | None = None, first_share: float = 1 / 12
) -> tuple[LearnedSet, int]:
    """The halfspace under the rows, whether or not it is a real cut, and its number of strays."""
    normal, offset, inward, strays = core.learn_halfspace(
        sample.values,
        sample.moments.native(),
        np.empty(0) if start is None else start,
        settings.n_threads,
        first_share,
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
        part = replace(sample, values=sample.preview(20_000))
        if (gain := likelihood_gain(part, family, learned, settings)) > 100 + 5 * sample.dim:
            return gain * len(sample.values) / len(part.values)
    inside = sample.within(learned.survival_set)
    if (inside.moments.min >= inside.moments.max).any():
        return -np.inf  # A constant column has no fit to compare.
    try:
        uncut = family.fit_within(inside, Everything(), rough).loglik
    except EstimationError:
        return -np.inf  # Nor has one of two cells.
    try:
        return family.fit_within(inside, learned.survival_set, rough).loglik - uncut
    except EstimationError:
        return np.inf


def _along_grid(sample: Sample, normal: Floats, offset: float) -> Halfspace | None:
    """A rule in small whole numbers of steps, such as `a + b >= 130`, if the plane is close to one.

    Rows then lie in layers along the edge, and the edge must pass between two of them.
    """
    if (simple := layered_form(normal, sample)) is None:
        return None
    edge = (sample.values @ simple)[sample.values @ normal >= offset].min() - 0.5
    return Halfspace(simple / np.abs(simple).max(), edge / np.abs(simple).max())
