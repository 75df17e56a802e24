"""Soft edges: rows are recorded with a chance that changes gradually."""

import dataclasses
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from untruncate._arrays import Floats, frozen
from untruncate.sets import Set


class Selection(ABC):
    """Call it on rows for the chance that each would be recorded. Subclasses are dataclasses."""

    #: Subclasses by name, for `from_dict`.
    _kinds: ClassVar[dict[str, type[Selection]]] = {}
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        Selection._kinds[cls.__name__] = cls

    @abstractmethod
    def __call__(self, X: Any) -> Floats: ...

    def to_dict(self) -> dict[str, Any]:
        fields = {
            field.name.lstrip("_"): _stored(getattr(self, field.name))
            for field in dataclasses.fields(self)
        }
        return {"kind": type(self).__name__, "rule": str(self), **fields}

    @staticmethod
    def from_dict(data: dict[str, Any]) -> Selection:
        kind = Selection._kinds[data["kind"]]
        return kind(
            *(_restored(data[field.name.lstrip("_")]) for field in dataclasses.fields(kind))
        )


def _stored(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {"array": value.tolist()}
    if isinstance(value, list | tuple):
        return [_stored(item) for item in value]
    return value.to_dict() if isinstance(value, Set) else value


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        return frozen(value["array"]) if "array" in value else Set.from_dict(value)
    return tuple(map(_restored, value)) if isinstance(value, list) else value
