"""Sets with flat faces in any direction."""

from typing import Any, ClassVar

import numpy as np

from untruncate._arrays import Floats, Names, numbers
from untruncate._native import core
from untruncate.sets._text import number, weighted_sum
from untruncate.sets.base import Set


class Polytope(Set):
    """`normals @ x >= offsets`, one face a row."""

    _fields: ClassVar[tuple[str, ...]] = ("normals", "offsets")
    normals: Floats
    offsets: Floats

    def __init__(self, normals: Any, offsets: Any) -> None:
        normals, offsets = numbers("normals", normals, ndim=2), numbers("offsets", offsets, ndim=1)
        if len(normals) != len(offsets):
            raise ValueError(f"there are {len(normals)} normals but {len(offsets)} offsets")
        if not (directed := normals.any(axis=1)).all():
            raise ValueError(f"the normal of face {int(directed.argmin())} is zero")
        self._set(normals=normals, offsets=offsets, dim=normals.shape[1])

    def _build(self, dim: int) -> Any:
        return core.Polytope(self.normals, self.offsets)

    def _rule(self, names: Names) -> str:
        clauses = []
        for normal, offset in zip(self.normals, self.offsets, strict=True):
            sign, relation = (-1, "<=") if (normal <= 0).all() else (1, ">=")
            clauses.append(
                f"{weighted_sum(sign * normal, names)} {relation} {number(sign * offset)}"
            )
        return " and ".join(clauses)

    def _offsets_at(self, depth: float, rows: Floats) -> Floats:
        return self.offsets + depth * np.std(rows @ self.normals.T, axis=0)

    def shrunk(self, depth: float, rows: Floats) -> Set:
        return Polytope(self.normals, self._offsets_at(depth, rows))


class Halfspace(Polytope):
    """`normal @ x >= offset`."""

    _fields = ("normal", "offset")
    normal: Floats
    offset: float

    def __init__(self, normal: Any, offset: float) -> None:
        normal, offset = numbers("normal", normal, ndim=1), float(numbers("offset", offset, ndim=0))
        super().__init__(normal, offset)
        self._set(normal=normal, offset=offset)

    def shrunk(self, depth: float, rows: Floats) -> Set:
        return Halfspace(self.normal, self._offsets_at(depth, rows)[0])
