"""Boxes and halfspaces, which have exact learners of their own, as candidates among the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from untruncate._arrays import Bools, Floats, Ints
from untruncate.errors import EstimationError
from untruncate.families import Family, Settings
from untruncate.goodness import recorded_draws
from untruncate.learners.base import LearnedSet
from untruncate.learners.box import BoxLearner
from untruncate.learners.faces import faces_of, with_faces
from untruncate.learners.gates.model import Gate, Model
from untruncate.learners.gates.moves import loosened
from untruncate.learners.gates.rows import ROWS_PER_COLUMN, LearningRows, varied
from untruncate.learners.gates.sharpness import convincing
from untruncate.learners.gates.space import GaussianSpace, Space
from untruncate.learners.gates.stage import Stage
from untruncate.learners.halfspace import HalfspaceLearner
from untruncate.learners.rounded_edges import settle_rounded_edges
from untruncate.sample import Sample
from untruncate.sets import Box, Halfspace, Set

#: Rows times faces that the check of sharpness may use.
_FACE_WORK = 60_000
#: The layers along a face that are counted, by the rows that each should hold.
_LAYER_ROWS = (20, 80, 320)
_DRAWS_PER_ROW = 3


@dataclass(frozen=True)
class SimpleSet:
    name: str
    learned: LearnedSet
    #: `normals @ x >= offsets`, for the dithered rows.
    normals: Floats
    offsets: Floats
    #: Whether every face is as sharp as the rows can show.
    exact: bool

    def directions(self, space: Space) -> Floats:
        """Those that gates on these faces need."""
        if not space.projects:
            return np.eye(space.dim)
        standard = np.linalg.solve(space.scaling, self.normals.T)
        axes, sizes, _ = np.linalg.svd(standard / np.linalg.norm(standard, axis=0), False)
        return axes[:, sizes > 1e-9]

    def as_model(self, stage: Stage) -> Model:
        """The faces as linear gates, too steep for any row to lie on their slopes."""
        space = stage.space
        standard, directions = (
            np.linalg.solve(space.scaling, self.normals.T),
            self.directions(space),
        )
        lengths = np.linalg.norm(standard, axis=0)
        distances = (self.normals @ space.centre - self.offsets) / lengths
        planes = np.column_stack([distances, (standard / lengths).T @ directions])
        gates = [_wall(plane, hole, stage.n) for hole, plane in enumerate(planes)]
        return stage.plain_model(directions).with_gates(gates)


def _wall(plane: Floats, hole: int, n: int) -> Gate:
    """A gate that is open at `plane` and shut one row's spacing beyond it."""
    softness = 0.1 / n
    coefficients = plane / softness
    coefficients[0] += 5
    return Gate(coefficients, 1, hole, layer=0.1, softness=softness)


def _judge_face(
    rows: LearningRows, normal: Floats, offset: float, seed: int, *, vouched: bool
) -> tuple[bool, bool]:
    """Whether a gate on the heights above a face is convincing, and as sharp as they can show."""
    heights = rows.along(normal)
    if not varied(heights.dithered):
        return False, False
    space = GaussianSpace(heights.dithered)
    stage = Stage(space, heights, seed)
    plane = np.array([(space.centre[0] - offset) * space.scaling[0, 0], 1])
    model = stage.fit(
        loosened(stage.plain_model(np.eye(1)).with_gates([_wall(plane, 0, stage.n)])), 1
    )
    gate, tilts = model.gates[0], int(np.count_nonzero(normal)) - 1
    sharp = convincing(stage, model, gate, tilts, vouched=vouched)
    return sharp, gate.crisp or (sharp and bool(heights.sides.any()))


def rows_and_draws(
    sample: Sample, within: Set, family: Family, settings: Settings, *, most: int
) -> tuple[Floats, Floats]:
    """Up to `most` of the rows in a set, and several times as many recorded from their fit."""
    inside = sample.within(within)
    rows, law = inside.preview(most), family.fit_within(inside, within, settings).law
    draws = recorded_draws(law, within, sample.grid, _DRAWS_PER_ROW * len(rows), settings)
    # Rounded alike, a row and a draw in the same cell agree to the last digit.
    return sample.grid.round(rows), draws


def _full_to_the_edge(
    sample: Sample, within: Set, normals: Floats, family: Family, settings: Settings
) -> Bools:
    """For each face, whether its outermost layers hold the rows that a fit in the set expects."""
    try:
        rough = replace(settings, tolerance=0.3)
        rows, draws = rows_and_draws(sample, within, family, rough, most=_FACE_WORK)
    except EstimationError:
        return np.zeros(len(normals), dtype=bool)
    full = np.ones(len(normals), dtype=bool)
    for face, (seen, drawn) in enumerate(zip(normals @ rows.T, normals @ draws.T, strict=True)):
        ranks = [min(_DRAWS_PER_ROW * layer, len(drawn) // 4) for layer in _LAYER_ROWS]
        for depth in np.partition(drawn, ranks)[ranks]:
            found, expected = (seen <= depth).sum(), (drawn <= depth).sum() / _DRAWS_PER_ROW
            # Square roots of Poisson counts have standard deviation one half.
            full[face] &= (
                abs(found**0.5 - expected**0.5) < 3.3 * 0.5 * (1 + 1 / _DRAWS_PER_ROW) ** 0.5
            )
    return full


def _with_sharp_faces(
    name: str,
    learned: LearnedSet,
    sample: Sample,
    rows: LearningRows,
    family: Family,
    settings: Settings,
) -> SimpleSet | None:
    if not isinstance(learned.survival_set, Box | Halfspace):
        return None
    normals, offsets = faces_of(learned.survival_set, sample.dim)
    sharp, exact = np.zeros((2, len(offsets)), dtype=bool)
    faces = np.flatnonzero(np.isfinite(offsets))
    if family.discrete:  # Between whole numbers, an edge has no sharpness to judge.
        return SimpleSet(name, learned, normals[faces], offsets[faces], exact=True)
    if sample.grid and name == "halfspace":
        # A gate below the foot of a blurred edge would have no rows to climb by.
        heights = rows.dithered @ normals[0]
        offsets = heights[heights >= offsets[0]].min(keepdims=True)
    rows = rows.head(max(_FACE_WORK // len(faces), 10_000))

    def judge(chosen: Ints, *, vouched: bool) -> None:
        for face in chosen:
            sharp[face], exact[face] = _judge_face(
                rows, normals[face], offsets[face], settings.seed, vouched=vouched
            )

    judge(faces, vouched=not family.replaceable)
    # A gate judges a tail by a Gaussian's, and so misses a cap on a longer one.
    named_box = name == "box" and not family.replaceable
    if (named_box or (sharp.any() and len(faces) > 1)) and not (sharp & exact)[faces].all():
        # A face in a thin tail has too few rows to prove itself. Beside one that has, or in a named
        # family, it need only be as full as the fitted law predicts.
        full = faces[
            _full_to_the_edge(sample, learned.survival_set, normals[faces], family, settings)
        ]
        sharp[full] = exact[full] = True
        if sample.grid and family.replaceable:
            judge(faces[~sharp[faces]], vouched=True)
    if not sharp.any():
        return None
    if sharp.sum() < len(faces):
        opened = with_faces(learned.survival_set, np.where(sharp, offsets, -np.inf))
        fewer = LearnedSet(opened, n_params=int(sharp.sum()))
        learned = settle_rounded_edges(fewer, sample, family, settings)
    return SimpleSet(name, learned, normals[sharp], offsets[sharp], bool(exact[sharp].all()))


def box_like(
    model: Model, stage: Stage, sample: Sample, family: Family, settings: Settings
) -> LearnedSet | None:
    """The box that the rows support, if the model's gates are its faces."""
    if model.degree > 1:
        return None
    learned = BoxLearner().learn(sample, family, settings)
    if not isinstance(learned.survival_set, Box):
        return None
    normals, offsets = faces_of(learned.survival_set, sample.dim)
    faces = np.isfinite(offsets)
    box = SimpleSet("box", learned, normals[faces], offsets[faces], exact=False)
    return learned if model.has_faces_of(box.as_model(stage)) else None


def simple_sets(
    sample: Sample, family: Family, settings: Settings, rows: LearningRows
) -> Iterator[SimpleSet]:
    """The box and then the halfspace that the rows support, less any faces that are soft."""
    learners = {"box": BoxLearner(), "halfspace": HalfspaceLearner()}
    if sample.dim == 1 or len(rows.dithered) < ROWS_PER_COLUMN * sample.dim:
        del learners["halfspace"]
    for name, learner in learners.items():
        learned = learner.learn(sample, family, settings)
        if simple := _with_sharp_faces(name, learned, sample, rows, family, settings):
            yield simple
