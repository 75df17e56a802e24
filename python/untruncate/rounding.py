"""The grid that values were rounded to, and what it means for a set's edge."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from untruncate._arrays import Bools, Floats, Ints, Names, numbers
from untruncate.sets import (
    Box,
    Complement,
    Everything,
    Halfspace,
    Intersection,
    Polytope,
    Set,
    Union,
)
from untruncate.sets.rounded import OnceRounded

#: A limit this close to a grid value, in steps, is on it.
_SLACK = 1e-3
#: In standard deviations.
_COARSE = 0.06
#: A set on this many columns is quick to integrate from its membership alone.
_FEW_COLUMNS = 8
#: So many rows on a value show that it is no stray.
FIRM_ROWS = 4


@dataclass(frozen=True, eq=False)
class Grid:
    """Column j holds `origin[j] + step[j] * integer`; a step of zero means exact values."""

    step: Floats
    origin: Floats
    #: About each column's standard deviation.
    spread: Floats
    #: Of the columns, if known.
    correlation: Floats | None = None

    @staticmethod
    def none(dim: int) -> Grid:
        return Grid(*np.zeros((3, dim)))

    def __bool__(self) -> bool:
        return bool(np.count_nonzero(self.step))

    @property
    def variance(self) -> Floats:
        """What rounding adds to each column's variance."""
        return self.step**2 / 12

    def round(self, rows: Floats) -> Floats:
        step = np.where(self.step > 0, self.step, 1)
        return np.where(
            self.step > 0, self.origin + step * np.round((rows - self.origin) / step), rows
        )

    def distinct_cells(self, rows: Floats) -> tuple[Floats, Ints]:
        """One row from each cell that holds any, and each row's cell. All columns need a step."""
        places = np.round((rows - self.origin) / self.step)
        # No two cells share a sum of whole numbers with these weights, short of 15 digits.
        keys = places @ np.random.default_rng(0).random(len(self.step))
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        return rows[first], which

    def tally(self, rows: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """The rows, merged if no column is exact, and the share of them that each stands for."""
        counts = np.ones(len(rows)) if weights is None else weights
        if self.step.all():
            rows, which = self.distinct_cells(rows)
            counts = np.bincount(which, counts).astype(np.float64)
        return rows, counts / counts.sum()

    def off_zero(self, rows: Floats) -> Floats:
        """For a positive family: each zero moved to the middle of what rounds to it."""
        # What `round` makes of zero may be off in its last digits.
        return np.where(np.abs(rows) < _SLACK * self.step, self.step / 4, rows)

    @property
    def coarse(self) -> Bools:
        """The columns whose cells are too few, along an edge, to be kept and lost evenly."""
        return self.step > _COARSE * self.spread

    def align(self, within: Set, *, gaussian: bool = False) -> tuple[Set, float]:
        """The exact values that round into `within`, and how well its edge fits the grid.

        A face along the grid moves to the boundary between cells, and any other edge becomes a
        staircase (fit 1). To a Gaussian, or on a fine grid, rounding is only added variance where
        an edge cuts evenly across the cells, and such an edge stays as it is (fit 0).
        """
        if not self or isinstance(within, Everything):
            return within, 0.0
        if isinstance(within, Box):
            lower, upper = within.limits(len(self.step))
            return Box(
                between_cells(lower, self.origin, self.step),
                -between_cells(-upper, -self.origin, self.step),
            ), 1.0
        used = within.columns_used(len(self.step))
        coarse, few = bool(self.coarse[used].any()), bool(used.sum() <= _FEW_COLUMNS)
        if not self.step[used].any():
            return within, 0.0
        if isinstance(within, Complement):
            inner, fit = self.align(within.inner, gaussian=gaussian)
            return ~inner, fit
        if isinstance(within, Intersection | Union):
            smooth = gaussian and not few  # A corner keeps its cells unevenly.
            sides = (self.align(side, gaussian=smooth) for side in (within.left, within.right))
            (left, left_fit), (right, right_fit) = sides
            return type(within)(left, right), max(left_fit, right_fit)
        if not isinstance(within, Polytope):
            stairs = within.opaque or used.sum() == 1 or (coarse and (few or not gaussian))
            return (OnceRounded(within, self.step, self.origin), 1.0) if stairs else (within, 0.0)
        cornered = few and len(within.offsets) > 1
        return self._align_faces(within, coarse and (cornered or not gaussian), few)

    def _align_faces(self, within: Polytope, stairs: bool, few: bool) -> tuple[Set, float]:
        steps = np.array([self.step_along(normal) for normal in within.normals])
        sizes = np.count_nonzero(within.normals, axis=1)
        oblique, layered = sizes > 1, np.zeros(len(self.step), dtype=bool)
        # A plane between the layers of a sum is close to their staircase, if that has many steps.
        for normal in within.normals[oblique & ((steps == 0) | (self.coarse.any() & (sizes <= 3)))]:
            for simple in self.layers_near(normal, self._cov_along(normal), 0.7, finest=12):
                layered |= simple != 0
        if (stairs and oblique.any()) or layered.any():
            rounded = layered | stairs | few
            return OnceRounded(within, self.step * rounded, self.origin), 1.0
        offsets = between_cells(within.offsets, within.normals @ self.origin, steps)
        noise = np.maximum(within.normals**2 @ self.step**2, np.finfo(float).tiny)
        return with_offsets(within, offsets), float(np.mean(steps**2 / noise))

    def _cov_along(self, normal: Floats) -> Floats:
        """The covariance of the rows that lie on a plane."""
        correlation = np.eye(len(normal)) if self.correlation is None else self.correlation
        cov = correlation * np.outer(self.spread, self.spread)
        return cov - np.outer(cov @ normal, cov @ normal) / (normal @ cov @ normal + 1e-300)

    def layers_near(
        self, normal: Floats, cov: Floats, within: float, finest: int = 6
    ) -> Iterator[Floats]:
        """Forms in small whole numbers of steps, such as `a + b`, that are close to `normal`.

        Rows lie in such a form's layers, one apart, which stray from the plane by under `within`.
        """
        parts = normal * self.step
        for divisions in range(1, finest + 1) if parts.any() else ():
            per_layer = divisions / np.abs(parts).max()
            simple = np.round(parts * per_layer) / np.where(self.step > 0, self.step, 1)
            tilt = simple - normal * per_layer
            if tilt @ cov @ tilt < within**2:
                yield simple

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


def past_empty_cells(lower: Floats, values: Floats, step: Floats | float) -> Floats:
    """Limits between cells, less a first cell that is plainly empty: 0 often means above 0.

    Each column of `lower` is a limit on that of `values`, for all rows or for each.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        cells = np.floor((values - lower) / step)
    return lower + step * (~(cells == 0).any(axis=0) & ((cells == 1).sum(axis=0) >= 8))


def resolve_grid(resolution: Any, found: Grid, *, rows: Floats, names: Names, count: float) -> Grid:
    """The grid that `resolution=` asks for. `found` is what some `rows` of `count` suggest."""
    if isinstance(resolution, str):
        if resolution != "auto":
            raise ValueError(f'resolution must be "auto", None or step sizes, not {resolution!r}')
        if not found:
            return found
        # Half a step at the edge is lost in the sampling error below this size.
        matters = found.step * np.sqrt(count) > 0.5 * found.spread
        for j in np.flatnonzero(matters).tolist():
            matters[j] = not skips_cells(rows[:2048, j], found.step[j])
        return replace(found, step=np.where(matters, _tidy(found.step), 0))
    if resolution is None:
        return Grid.none(len(names))
    if isinstance(resolution, Mapping):
        if unknown := set(resolution) - set(names):
            raise ValueError(f"resolution names {unknown.pop()!r}, which is not a column")
        resolution = [resolution.get(name, 0) for name in names]
    step = numbers("resolution", resolution, ndim=1)
    if (step < 0).any() or len(step) not in (1, len(names)):
        raise ValueError(f"resolution must be one step of 0 or more, or {len(names)} of them")
    grid = Grid(np.resize(step, len(names)), np.sort(rows, axis=0)[len(rows) // 2], found.spread)
    off_grid = (np.abs(grid.round(rows) - rows) > 0.01 * grid.step).mean(axis=0) > 0.05
    if off_grid.any():
        j = int(off_grid.argmax())
        raise ValueError(f"column {names[j]!r} is not rounded to the resolution {grid.step[j]:g}")
    return grid


def skips_cells(column: Floats, step: float) -> bool:
    """Whether the grid is far coarser in some stretch, as that of significant figures is."""
    values, counts = np.unique(column, return_counts=True)
    skips = (np.diff(values) > 4.5 * step) & (counts[1:] + counts[:-1] >= 2 * FIRM_ROWS)
    return bool((skips[1:] & skips[:-1]).any())


def _tidy(steps: Floats) -> Floats:
    """0.1 in place of 0.09999999999999964."""
    short = np.array([float(f"{step:.3g}") for step in steps])
    return np.where(np.abs(short - steps) <= 1e-6 * steps, short, steps)
