"""A rule on recorded values, as it acts on the exact ones."""

from typing import Any

from untruncate._arrays import Floats, Names
from untruncate._native import core
from untruncate.sets.base import Set


class OnceRounded(Set):
    """The rows that lie in `inner` once rounded; a step of zero leaves its column as it is."""

    _fields = ("inner", "step", "origin")
    inner: Set
    step: Floats
    origin: Floats

    def __init__(self, inner: Set, step: Floats, origin: Floats) -> None:
        self._set(inner=inner, step=step, origin=origin, dim=len(step), names=inner.names)

    def _build(self, dim: int) -> Any:
        return core.RoundedView(self.inner.native(dim), self.step, self.origin)

    def _rule(self, names: Names) -> str:
        rounded = zip(names, self.step, strict=True)
        return self.inner._rule(tuple(f"round({name})" if step else name for name, step in rounded))
