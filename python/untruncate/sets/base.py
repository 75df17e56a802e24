"""What every survival set can do, and the sets made by `&`, `|` and `~`."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from untruncate._arrays import Bools, Floats, Immutable, Names, default_names
from untruncate._data import as_points
from untruncate._native import core
from untruncate._options import resolve_threads


class Set(Immutable, ABC):
    """A closed set of rows. `str` gives it as a rule in the data's units and column names."""

    #: Subclasses by name, for `from_dict`.
    _kinds: ClassVar[dict[str, type[Set]]] = {}
    #: The constructor's arguments, each kept as an attribute of the same name.
    _fields: ClassVar[tuple[str, ...]] = ()

    #: The number of columns; None when the set takes any number, as an oracle does.
    dim: int | None = None
    names: Names | None = None

    def __init_subclass__(cls) -> None:
        Set._kinds[cls.__name__] = cls

    @abstractmethod
    def _build(self, dim: int) -> Any:
        """The C++ set."""

    @abstractmethod
    def _rule(self, names: Names) -> str:
        """The set as text."""

    def shrunk(self, depth: float, rows: Floats) -> Set:
        """The set with its edge moved inward by about `depth` standard deviations of `rows`."""
        raise TypeError(f"the edge of {type(self).__name__} cannot be moved")

    @property
    def opaque(self) -> bool:
        """Whether some part of it is a function, which cannot be saved or looked into."""
        parts = (getattr(self, name) for name in self._fields)
        return any(part.opaque for part in parts if isinstance(part, Set))

    def columns_used(self, dim: int) -> Bools:
        """Which of `dim` columns the rule depends on."""
        return np.asarray((self.native(dim).forms() != 0).any(axis=0))

    def native(self, dim: int) -> Any:
        """The C++ set for rows of `dim` columns."""
        if self.dim not in (None, dim):
            raise ValueError(f"the set has dimension {self.dim}, but the rows have {dim} columns")
        return self._build(dim)

    def contains(self, X: Any, *, n_threads: int | None = None) -> Bools:
        """Whether each row of `X` is in the set."""
        dim = self.dim or (len(self.names) if self.names else None)
        rows = as_points(X, dim, self.names)
        return self.native(rows.shape[1]).contains(rows, resolve_threads(n_threads))

    def named(self, names: Sequence[str]) -> Self:
        """The same set, printed with these column names."""
        if self.dim not in (None, len(names)):
            raise ValueError(f"the set has dimension {self.dim}, but got {len(names)} names")
        renamed = copy.copy(self)
        renamed._set(names=tuple(map(str, names)))
        return renamed

    def to_dict(self) -> dict[str, Any]:
        """Plain data that `from_dict` reads back. Open sides of a box are None."""
        fields = {name: _plain(getattr(self, name)) for name in self._fields}
        return {"kind": type(self).__name__, "rule": str(self), "names": self.names, **fields}

    @staticmethod
    def from_dict(data: dict[str, Any]) -> Set:
        kind = Set._kinds.get(data["kind"])
        if kind is None:
            raise ValueError(f"unknown kind of set: {data['kind']!r}")
        restored = kind._restore(data)
        return restored.named(data["names"]) if data.get("names") else restored

    @classmethod
    def _restore(cls, data: dict[str, Any]) -> Set:
        def read(value: Any) -> Any:
            return Set.from_dict(value) if isinstance(value, dict) else value

        return cls(**{name: read(data[name]) for name in cls._fields})

    def __and__(self, other: Set) -> Set:
        return Intersection(self, other) if isinstance(other, Set) else NotImplemented

    def __or__(self, other: Set) -> Set:
        return Union(self, other) if isinstance(other, Set) else NotImplemented

    def __invert__(self) -> Set:
        return Complement(self)

    def __str__(self) -> str:
        return self._rule(self.names or default_names(self.dim or 1))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self}>"


def _plain(value: Any) -> Any:
    if isinstance(value, Set):
        return value.to_dict()
    if isinstance(value, np.ndarray):
        return np.where(np.isinf(value), np.array(None), value).tolist()
    return value


class _Pair(Set):
    _fields = ("left", "right")
    _word: ClassVar[str]
    left: Set
    right: Set

    def __init__(self, left: Set, right: Set) -> None:
        if None not in (left.dim, right.dim) and left.dim != right.dim:
            raise ValueError(f"cannot combine sets of dimensions {left.dim} and {right.dim}")
        self._set(left=left, right=right, dim=left.dim or right.dim)
        self._set(names=left.names or right.names)

    def _build(self, dim: int) -> Any:
        return getattr(core, type(self).__name__)(self.left.native(dim), self.right.native(dim))

    def _rule(self, names: Names) -> str:
        rules = [
            part._rule(names) if type(part) is type(self) else f"({part._rule(names)})"
            for part in (self.left, self.right)
        ]
        return f" {self._word} ".join(rules)

    def shrunk(self, depth: float, rows: Floats) -> Set:
        return type(self)(self.left.shrunk(depth, rows), self.right.shrunk(depth, rows))


class Intersection(_Pair):
    """`left & right`."""

    _word = "and"


class Union(_Pair):
    """`left | right`."""

    _word = "or"


class Complement(Set):
    """`~inner`: exactly the rows that `inner` leaves out."""

    _fields = ("inner",)
    inner: Set

    def __init__(self, inner: Set) -> None:
        self._set(inner=inner, dim=inner.dim, names=inner.names)

    def _build(self, dim: int) -> Any:
        return core.Complement(self.inner.native(dim))

    def _rule(self, names: Names) -> str:
        return f"not ({self.inner._rule(names)})"

    def shrunk(self, depth: float, rows: Floats) -> Set:
        return Complement(self.inner.shrunk(-depth, rows))

    def __invert__(self) -> Set:
        return self.inner if self.names is None else self.inner.named(self.names)


class Everything(Set):
    """No rule at all: every row survives."""

    def _build(self, dim: int) -> Any:
        return core.Box(np.full(dim, -np.inf), np.full(dim, np.inf))

    def _rule(self, names: Names) -> str:
        return "no truncation found"

    def shrunk(self, depth: float, rows: Floats) -> Set:
        return self
