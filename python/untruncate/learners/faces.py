"""The faces of a set, and the layers of cells along them."""

import numpy as np

from untruncate._arrays import Bools, Floats, Ints
from untruncate.rounding import with_offsets
from untruncate.sample import Sample
from untruncate.sets import Box, Everything, Halfspace, Polytope, Set


def faces_of(within: Box | Polytope, dim: int) -> tuple[Floats, Floats]:
    """`normals @ x >= offsets`; a box's open sides have an offset of minus infinity."""
    if isinstance(within, Polytope):
        return within.normals, within.offsets
    lower, upper = within.limits(dim)
    return np.vstack([np.eye(dim), -np.eye(dim)]), np.append(lower, -upper)


def finite_faces(within: Set, dim: int) -> tuple[Floats, Floats]:
    """Those of a flat set, and none of any other."""
    if not isinstance(within, Box | Polytope):
        return np.empty((0, dim)), np.empty(0)
    normals, offsets = faces_of(within, dim)
    return normals[np.isfinite(offsets)], offsets[np.isfinite(offsets)]


def is_allowed(within: Set, dim: int, most_faces: int | None) -> bool:
    return most_faces is None or len(finite_faces(within, dim)[1]) <= most_faces


def flat_set(normals: Floats, offsets: Floats) -> Set:
    """The simplest kind of set with these faces."""
    if len(offsets) > 1:
        return Polytope(normals, offsets)
    return Halfspace(normals[0], offsets[0]) if len(offsets) else Everything()


def both(old: Set, new: Set, dim: int) -> Set:
    """Their intersection, as the simplest kind of set."""
    if isinstance(old, Everything):
        return new
    if isinstance(old, Box) and isinstance(new, Box):
        return with_faces(old, np.maximum(faces_of(old, dim)[1], faces_of(new, dim)[1]))
    if not (isinstance(old, Box | Polytope) and isinstance(new, Box | Polytope)):
        return old & new
    normals, offsets = zip(finite_faces(old, dim), finite_faces(new, dim), strict=True)
    return flat_set(np.vstack(normals), np.concatenate(offsets))


def with_faces(like: Set, offsets: Floats) -> Box | Polytope:
    if isinstance(like, Polytope):
        return with_offsets(like, offsets)
    lower, minus_upper = np.split(offsets, 2)
    return Box(lower, -minus_upper)


def layered_form(normal: Floats, sample: Sample) -> Floats | None:
    """The simplest form in whole numbers of steps whose layers follow a plane closely."""
    return next(sample.grid.layers_near(normal, sample.moments.cov, 0.3), None)


def _spacing(normal: Floats, sample: Sample) -> float:
    """Of the heights at which rows bunch above a face, or zero if they do not."""
    grid = sample.grid
    if np.count_nonzero(normal) == 1:
        return float(np.abs(normal) @ grid.step)
    if (simple := layered_form(normal, sample)) is None:
        return 0.0
    return float(np.abs(normal * grid.step).max() / np.abs(simple * grid.step).max())


class Layers:
    """The layers of cells along each flat face of a set, or along all of a curved one."""

    def __init__(self, within: Set, sample: Sample) -> None:
        self._within, grid = within, sample.grid
        self.normals = None
        if isinstance(within, Box | Polytope):
            self.normals, self._offsets = faces_of(within, sample.dim)
            half = np.sqrt(self.normals**2 @ grid.step**2) / 2
            along = np.array([_spacing(normal, sample) for normal in self.normals])
            whole = along * np.maximum(np.round(half / np.where(along > 0, along, 1)), 1)
            self._depths = np.where(along > 0, whole, half)
            blur = np.abs(self.normals) @ grid.step * np.isfinite(self._offsets)
            #: How many layers of each face rounding can thin.
            self.blurred = np.round(blur / np.where(blur > 0, self._depths, 1))
        else:
            self._rows = grid.off_zero(sample.preview(2000))
            self._depths = np.array([sample.relative_steps().max() / 2])
            self.blurred = np.array([3.0])

    def without(self, counts: Floats) -> Set:
        """The set less so many layers at each face."""
        if not counts.any():
            return self._within
        if self.normals is None:
            return self._within.shrunk(float(counts @ self._depths), self._rows)
        return with_faces(self._within, self._offsets + counts * self._depths)

    def one_further(self, counts: Floats, face: int) -> Set:
        return self.without(counts + (np.arange(len(counts)) == face))

    def beyond(self, points: Floats, counts: Floats, faces: Ints) -> Bools:
        """For each of `faces`, which points are outside it once so many layers are gone."""
        if self.normals is None:
            return ~self.without(counts).contains(points)[None]
        return self.normals[faces] @ points.T < (self._offsets + counts * self._depths)[faces, None]

    def opposite(self, face: int) -> Bools:
        """The face that looks straight at this one, if there is any."""
        if self.normals is None:
            return np.zeros(1, dtype=bool)
        return (self.normals == -self.normals[face]).all(axis=1)

    def follows_a_column(self, face: int) -> bool:
        return self.normals is not None and np.count_nonzero(self.normals[face]) == 1

    def drift(self, points: Floats, face: int) -> Floats:
        """How far each column's mean moves across half a layer of a flat face."""
        assert self.normals is not None
        heights = (points - points.mean(axis=0)) @ self.normals[face]
        return np.abs(heights @ points) / (heights @ heights + 1e-300) * self._depths[face] / 2
