"""The search for flat faces that rounding has blurred: one at a time, where rows are lacking."""

from dataclasses import replace
from operator import attrgetter

import numpy as np

from untruncate._arrays import Floats
from untruncate.learners.cell_contest import CellContest, Faces
from untruncate.learners.faces import flat_set
from untruncate.learners.gates.holes import distinct_leaders
from untruncate.sample import Sample
from untruncate.sets import Set

#: In standard deviations of the rows. A new face starts soft, to feel rows from afar.
_NEW, _PLACED, _NEARLY_SHARP, _SHARP = 0.15, 0.08, 0.035, 0.015
_HEAT_STEPS, _STARTS = 5, 3
#: The ramps' shape is approximate, and another face on one of them can gain this much for each row.
_RAMP_ERROR = 4e-3


class FaceSearch:
    def __init__(self, contest: CellContest, seed: int) -> None:
        self._contest, self._rng, dim = contest, np.random.default_rng(seed), contest.space.dim
        #: With no further face, the best cap's score passes `_hint` in about one sample of ten,
        #: and the best face's gain passes `_cost` in under one of a hundred.
        self._hint, self._cost = 3.4 + 0.13 * dim, 4 + 2 * dim

    def placed(self, normals: Floats, offsets: Floats) -> Faces:
        """The best faces near these, which lie at the feet of their ramps."""
        contest, model = self._contest, self._contest.start
        for normal, offset in zip(normals, offsets + contest.blur(normals), strict=True):
            model = model.adding(contest.white_plane(normal, offset), _PLACED)
        return self._sharpened(contest.fit(model))

    def grown(self, model: Faces, most_faces: int) -> Faces:
        """With each further face that pays for itself, and without those that no longer do."""
        contest, model = self._contest, self._pared(model)
        for _ in range(most_faces + 1):
            if len(model) >= most_faces:
                break
            planes, scores = self._emptiest_caps(contest, model)
            if scores[0] < self._hint:
                break
            starts = (model.adding(plane, _NEW) for plane in planes[scores > 0.6 * scores[0]])
            heat = (contest.fit(start, _HEAT_STEPS) for start in starts)
            best = self._sharpened(max(heat, key=attrgetter("loglik")))
            if not self._pays(best, model):
                break
            model = self._pared(best)
        return model

    def finds_rows_lacking(self, part: CellContest, *, beyond_doubt: bool = False) -> bool:
        """Whether some cap of a part of the cells holds fewer rows than a law alone expects."""
        return bool(self._emptiest_caps(part, part.plain)[1][0] > self._hint + beyond_doubt)

    def full_cells(self, model: Faces, sample: Sample | None = None) -> Set:
        """Those past the ramps, but for a shortfall that is lost in the noise of the rows."""
        contest, count = self._contest, len(self._contest.rows if sample is None else sample.values)
        normals, offsets = contest.in_units(model)
        enough = contest.blur(normals) * (2 + 0.2 * np.log(max(count / 1000, 1)))
        reach = np.minimum(np.abs(normals) @ contest.step / 2, enough)
        return _polytope(normals, offsets + reach + 2 * _SHARP)

    def to_the_feet(self, model: Faces, rows: Floats) -> Set:
        """Each face at the lowest of the rows that its ramp accounts for."""
        contest = self._contest
        normals, offsets = contest.in_units(model)
        reach = np.minimum(np.abs(normals) @ contest.step / 2, 4.5 * contest.blur(normals))
        heights = normals @ rows.T
        on_ramp = heights >= (offsets - reach - _PLACED)[:, None]
        return _polytope(normals, heights.min(axis=1, where=on_ramp, initial=np.inf) - 1e-6)

    def _sharpened(self, model: Faces) -> Faces:
        contest = self._contest
        for softness in (_PLACED, _NEARLY_SHARP, _SHARP):
            # Beside the rounding's own blur, a small change needs no stage of its own.
            hidden = contest.blur(contest.in_units(model)[0]) / 2 * (softness > _SHARP)
            if (model.softness > np.maximum(softness, hidden)).any():
                model = contest.fit(replace(model, softness=np.minimum(model.softness, softness)))
        return model

    def _pays(self, more: Faces, fewer: Faces) -> bool:
        gain = more.loglik - fewer.loglik
        if gain < self._cost or gain > self._cost + _RAMP_ERROR * len(self._contest.rows):
            return gain >= self._cost
        return self._contest.within(self.full_cells(fewer)).lead(more) > self._cost / 2

    def _pared(self, model: Faces) -> Faces:
        for face in reversed(range(len(model)) if len(model) > 1 else ()):
            fewer = self._contest.fit(model.without(face), _HEAT_STEPS)
            if fewer.loglik > model.loglik - self._cost / 2:
                model = self._contest.fit(fewer)
        return model

    def _emptiest_caps(self, contest: CellContest, model: Faces) -> tuple[Floats, Floats]:
        """A few planes, a row each, and how far the rows beyond each fall short, furthest first."""
        dim, own, rng = contest.space.dim, model.planes[:-1], self._rng

        def around(centres: Floats, spread: float) -> Floats:
            near = np.repeat(centres, 2 * dim, axis=1)
            return np.hstack([centres, near + spread / dim**0.5 * rng.standard_normal(near.shape)])

        axes, chance = np.linalg.inv(contest.space.scaling), rng.standard_normal((dim, 8 * dim))
        directions = np.hstack([-own, around(own, 0.6), axes, -axes, chance])
        for spread in (0.5, 0.3, 0):
            directions /= np.linalg.norm(directions, axis=0)
            offsets, scores = contest.emptiest_caps(model, directions)
            leaders = distinct_leaders(scores, 1.5 * directions.T, 0, _STARTS)
            planes = np.vstack([directions, offsets - _PLACED])[:, leaders]
            directions = around(planes[:-1], spread)
        return planes.T, scores[leaders]


def _polytope(normals: Floats, offsets: Floats) -> Set:
    scale = np.abs(normals).max(axis=1)
    return flat_set(normals / scale[:, None], offsets / scale)
