"""The grid that values were rounded to, and what it means for a set's edge."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from untruncate._arrays import Bools, Floats, Names, numbers
from untruncate.sets import Box, Everything, Halfspace, Intersection, Oracle, Polytope, Set

#: A limit this close to a grid value, in steps, is on it.
_SLACK = 1e-3


@dataclass(frozen=True, eq=False)
class Grid:
    """Column j holds `origin[j] + step[j] * integer`; a step of zero means exact values."""

    step: Floats
    origin: Floats

    @staticmethod
    def none(dim: int) -> "Grid":
        return Grid(np.zeros(dim), np.zeros(dim))

    def __bool__(self) -> bool:
        return bool(self.step.any())

    @property
    def variance(self) -> Floats:
        """What rounding adds to each column's variance."""
        return self.step**2 / 12

    def round(self, rows: Floats) -> Floats:
        step = np.where(self.step > 0, self.step, 1)
        return np.where(
            self.step > 0, self.origin + step * np.round((rows - self.origin) / step), rows
        )

    def off_zero(self, rows: Floats) -> Floats:
        """For a positive family: each zero moved to the middle of what rounds to it."""
        return np.where(rows == 0, self.step / 4, rows)

    def align(self, within: Set) -> tuple[Set, float]:
        """The exact values that round into `within`, and how well its edge fits the grid.

        A face along the grid moves to the boundary between cells (fit 1). One that cuts across the
        cells of many columns stays, since it keeps and loses parts of them evenly (fit 0).
        """
        if not self or isinstance(within, Everything):
            return within, 0.0
        if isinstance(within, Box):
            lower, upper = within.limits(len(self.step))
            return Box(
                between_cells(lower, self.origin, self.step),
                -between_cells(-upper, -self.origin, self.step),
            ), 1.0
        # On a coarse grid in few dimensions, which cells an oblique edge keeps does matter.
        few_cells = len(self.step) <= 3 and self.step.all()
        if isinstance(within, Polytope):
            if few_cells and np.count_nonzero(within.normals) > len(within.normals):
                return Oracle(_RecordedIn(self, within)), 1.0
            steps = np.array([self.step_along(normal) for normal in within.normals])
            offsets = between_cells(within.offsets, within.normals @ self.origin, steps)
            noise = np.maximum(within.normals**2 @ self.step**2, np.finfo(float).tiny)
            return with_offsets(within, offsets), float(np.mean(steps**2 / noise))
        if isinstance(within, Intersection):
            (left, left_fit), (right, right_fit) = self.align(within.left), self.align(within.right)
            return left & right, max(left_fit, right_fit)
        if within.opaque or few_cells:
            return Oracle(_RecordedIn(self, within)), 1.0
        return within, 0.0

    def step_along(self, normal: Floats) -> float:
        """The grid of `normal @ x`, if small whole numbers relate the columns' parts in it."""
        parts = np.abs(normal * self.step)[normal != 0]
        if not parts.all():
            return 0.0
        for divisions in range(1, 7):
            multiples = parts * (divisions / parts.max())
            if np.abs(multiples - np.round(multiples)).max() < 1e-9:
                return float(parts.max() / divisions)
        return 0.0


def with_offsets(polytope: Polytope, offsets: Floats) -> Polytope:
    if isinstance(polytope, Halfspace):
        return Halfspace(polytope.normal, offsets[0])
    return Polytope(polytope.normals, offsets)


def between_cells(lower: Floats, origin: Floats, step: Floats) -> Floats:
    """Half a step below the lowest grid value that is at least `lower`."""
    width = np.where(step > 0, step, 1)
    cell = np.ceil((lower - origin) / width - _SLACK)
    return np.where(step > 0, origin + (cell - 0.5) * width, lower)


@dataclass(frozen=True)
class _RecordedIn:
    grid: Grid
    within: Set

    def __call__(self, rows: Floats) -> Bools:
        return self.within.contains(self.grid.round(rows), n_threads=1)


def resolve_grid(
    resolution: Any, found: Grid, *, rows: Floats, names: Names, spread: Floats, count: float
) -> Grid:
    """The grid that `resolution=` asks for. `found` is what some `rows` of `count` suggest."""
    if isinstance(resolution, str):
        if resolution != "auto":
            raise ValueError(f'resolution must be "auto", None or step sizes, not {resolution!r}')
        if not found:
            return found
        # Half a step at the edge is lost in the sampling error below this size.
        matters = found.step * np.sqrt(count) > 0.5 * spread
        return Grid(np.where(matters, _tidy(found.step), 0), found.origin)
    if resolution is None:
        return Grid.none(len(names))
    if isinstance(resolution, Mapping):
        if unknown := set(resolution) - set(names):
            raise ValueError(f"resolution names {unknown.pop()!r}, which is not a column")
        resolution = [resolution.get(name, 0) for name in names]
    step = numbers("resolution", resolution, ndim=1)
    if (step < 0).any() or len(step) not in (1, len(names)):
        raise ValueError(f"resolution must be one step of 0 or more, or {len(names)} of them")
    grid = Grid(np.resize(step, len(names)), np.sort(rows, axis=0)[len(rows) // 2])
    off_grid = (np.abs(grid.round(rows) - rows) > 0.01 * grid.step).mean(axis=0) > 0.05
    if off_grid.any():
        j = int(off_grid.argmax())
        raise ValueError(f"column {names[j]!r} is not rounded to the resolution {grid.step[j]:g}")
    return grid


def _tidy(steps: Floats) -> Floats:
    """0.1 in place of 0.09999999999999964."""
    short = np.array([float(f"{step:.3g}") for step in steps])
    return np.where(np.abs(short - steps) <= 1e-6 * steps, short, steps)
