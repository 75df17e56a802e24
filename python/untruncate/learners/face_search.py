"""The search for flat faces that rounding has blurred: one at a time, where rows are lacking."""

from dataclasses import replace
from operator import attrgetter

import numpy as np

from untruncate._arrays import Floats
from untruncate.learners.cell_contest import CellContest, Faces
from untruncate.sets import Everything, Halfspace, Polytope, Set

#: In standard deviations of the rows. A face starts soft, to feel rows from afar.
_SOFTNESS = 0.15, 0.08, 0.035, 0.015
_HEAT_STEPS, _STARTS = 5, 3
#: The ramps' shape is approximate, and another face on one of them can gain this much for each row.
_RAMP_ERROR = 4e-3
#: In log likelihood, how much better a softer face may fit before it is taken for skew.
_SOFTER_GAIN = 4.0
import os
DEBUG = os.environ.get("DBG")
LOG = {}


def placed(contest: CellContest, normals: Floats, offsets: Floats) -> Faces:
    """The best faces near these, which lie at the feet of their ramps."""
    model = contest.start
    for normal, offset in zip(normals, offsets + contest.blur(normals), strict=True):
        model = model.adding(contest.white_plane(normal, offset), _SOFTNESS[1])
    return _sharpened(contest, contest.fit(model))


def _sharpened(contest: CellContest, model: Faces) -> Faces:
    for softness in _SOFTNESS[1:]:
        sharper = np.minimum(model.softness, softness)
        # Beside the rounding's own blur, a small change needs no stage of its own.
        hidden = (model.softness < contest.blur(contest.in_units(model)[0]) / 2)[sharper < model.softness]
        if hidden.size and (softness == _SOFTNESS[-1] or not hidden.all()):
            model = contest.fit(replace(model, softness=sharper))
    return model


def lacking_caps(contest: CellContest, model: Faces, rng: np.random.Generator) -> list[Floats]:
    """Planes that cut off fewer rows than the model expects, by more than chance often gives."""
    dim, own = contest.space.dim, model.planes[:-1]

    def around(centres: Floats, spread: float) -> Floats:
        near = np.repeat(centres, 2 * dim, axis=1)
        return np.hstack([centres, near + spread / dim**0.5 * rng.standard_normal(near.shape)])

    axes = np.linalg.inv(contest.space.scaling)
    directions = np.hstack([-own, around(own, 0.6), axes, -axes, rng.standard_normal((dim, 8 * dim))])
    for spread in (0.5, 0.3, 0):
        directions /= np.linalg.norm(directions, axis=0)
        offsets, scores = contest.emptiest_caps(model, directions)
        leaders: list[int] = []
        for at in np.argsort(-scores):
            if (directions[:, at] @ directions[:, leaders] < 0.85).all():
                leaders.append(at)
            if len(leaders) == _STARTS:
                break
        planes = np.vstack([directions, offsets - 0.1])[:, leaders]
        directions = around(planes[:-1], spread)
    LOG.setdefault("z", []).append(round(scores.max(), 1))
    if DEBUG: print("  caps", scores[leaders].round(1), offsets[leaders])
    if scores.max() < 3 + 0.12 * dim:
        return []
    return list(planes.T[scores[leaders] > 0.6 * scores.max()])


def grown(contest: CellContest, model: Faces, most_faces: int, rng: np.random.Generator) -> Faces:
    """With each further face that pays for itself, and without those that no longer do."""
    cost = 4 + 2 * contest.space.dim
    model = _pared(contest, model, cost)
    for _ in range(most_faces + 1):
        if len(model) >= most_faces or not (caps := lacking_caps(contest, model, rng)):
            break
        heat = (contest.fit(model.adding(cap, _SOFTNESS[0]), _HEAT_STEPS) for cap in caps)
        best = _sharpened(contest, max(heat, key=attrgetter("loglik")))
        gain = best.loglik - model.loglik
        LOG.setdefault("gains", []).append(round(gain, 1))
        if DEBUG: print("  add", gain, contest.in_units(best))
        if gain < cost or (
            gain < cost + _RAMP_ERROR * len(contest.rows)
            and lead(contest, best, full_cells(contest, model, len(contest.rows))) < cost / 2
        ):
            break
        model = _pared(contest, best, cost)
    return model


def _pared(contest: CellContest, model: Faces, cost: float) -> Faces:
    for face in reversed(range(len(model)) if len(model) > 1 else ()):
        fewer = contest.fit(model.without(face), _HEAT_STEPS)
        if fewer.loglik > model.loglik - cost / 2:
            model = contest.fit(fewer)
    return model


def lead(contest: CellContest, model: Faces, within: Set) -> float:
    """How much better the faces explain the cells in a set than a law alone does."""
    part = contest.within(within)
    return part.fit(model, 0).loglik - part.fit(contest.start).loglik


def as_sharp_as_rounding(contest: CellContest, model: Faces) -> bool:
    """Whether no face would rather have about twice the variance of its blur, as skew would."""
    softer = np.maximum(contest.blur(contest.in_units(model)[0]), 0.12)
    for face in np.eye(len(model), dtype=bool):
        rival = contest.fit(replace(model, softness=np.where(face, softer, model.softness)), _HEAT_STEPS)
        LOG.setdefault("softer", []).append(round(rival.loglik - model.loglik, 1))
        if rival.loglik > model.loglik + _SOFTER_GAIN:
            return False
    return True


def full_cells(contest: CellContest, model: Faces, count: int) -> Set:
    """The cells past the ramps, but for a shortfall that is lost in the noise of `count` rows."""
    normals, offsets = contest.in_units(model)
    enough = contest.blur(normals) * (2 + 0.2 * np.log(max(count / 1000, 1)))
    reach = np.minimum(np.abs(normals) @ contest.step / 2, enough)
    return polytope_of(normals, offsets + reach + 2 * _SOFTNESS[-1])


def polytope_of(normals: Floats, offsets: Floats) -> Set:
    if not len(offsets):
        return Everything()
    scale = np.abs(normals).max(axis=1)
    normals, offsets = normals / scale[:, None], offsets / scale
    return Halfspace(normals[0], offsets[0]) if len(offsets) == 1 else Polytope(normals, offsets)
