"""Rules on the logarithms of the columns."""

from typing import Any

import numpy as np

from untruncate._arrays import Floats, Names
from untruncate._native import core
from untruncate.sets.base import Everything, Intersection, Set
from untruncate.sets.box import Box


class _View(Set):
    _fields = ("inner",)
    inner: Set

    def __init__(self, inner: Set) -> None:
        self._set(inner=inner, dim=inner.dim, names=inner.names)


class OnLogScale(_View):
    """The positive rows whose logarithms lie in `inner`. A halfspace there is a power law."""

    def _build(self, dim: int) -> Any:
        return core.LogView(self.inner.native(dim), True)

    def _rule(self, names: Names) -> str:
        return self.inner._rule(tuple(f"log({name})" for name in names))

    def shrunk(self, depth: float, rows: Floats) -> Set:
        return OnLogScale(self.inner.shrunk(depth, np.log(rows)))


class _LogsOf(_View):
    def _build(self, dim: int) -> Any:
        return core.LogView(self.inner.native(dim), False)

    def _rule(self, names: Names) -> str:
        return self.inner._rule(tuple(f"exp({name})" for name in names))


def logs_of(within: Set) -> Set:
    """The logarithms of the positive rows of a set."""
    if isinstance(within, Everything):
        return within
    if isinstance(within, OnLogScale):
        return within.inner
    if isinstance(within, Intersection):
        return logs_of(within.left) & logs_of(within.right)
    if isinstance(within, Box) and (within.upper > 0).all():
        with np.errstate(divide="ignore"):
            return _box_like(within, np.log(np.maximum(within.lower, 0)), np.log(within.upper))
    return _LogsOf(within)


def exponentials_of(within: Set) -> Set:
    """The inverse of `logs_of`."""
    if isinstance(within, Box):
        # Rounding must not push out a row that lay on a face.
        slack = 1 + 4 * np.finfo(float).eps * (1 + np.abs([within.lower, within.upper]))
        lower = np.where(np.isinf(within.lower), -np.inf, np.exp(within.lower) / slack[0])
        return _box_like(within, lower, np.exp(within.upper) * slack[1])
    return within if isinstance(within, Everything) else OnLogScale(within)


def _box_like(box: Box, lower: Floats, upper: Floats) -> Box:
    return Box(lower[0], upper[0]) if box.dim is None else Box(lower, upper)
