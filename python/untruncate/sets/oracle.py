"""Sets known only through a membership function."""

import pickle
from typing import Any

import numpy as np

from untruncate._arrays import Bools, Floats, Names
from untruncate._native import core
from untruncate._options import whole_number
from untruncate.sets.base import Set

#: `intptr_t` as ctypes, cffi and Numba spell it.
COMPILED_SIGNATURES = tuple(
    f"int (double *, {size}, void *)" for size in ("intptr_t", "npy_intp", "long", "long long")
)


class Oracle(Set):
    """The rows that `function` accepts.

    A Python function gets an array of shape (rows, columns) and returns one boolean per row.
    A `scipy.LowLevelCallable` of signature `int (double *, intptr_t, void *)` gets one row, its
    length and the user data, and returns nonzero for inside; it runs threaded, without the GIL.
    """

    function: Any

    def __init__(self, function: Any, dim: int | None = None) -> None:
        if is_compiled(function):
            if function.signature not in COMPILED_SIGNATURES:
                raise TypeError(
                    f"a compiled oracle must have the signature {COMPILED_SIGNATURES[0]!r}, "
                    f"not {function.signature!r}"
                )
        elif not callable(function):
            raise TypeError(f"an oracle must be callable, not {type(function).__name__}")
        self._set(function=function, dim=dim and whole_number("dim", dim, minimum=1))

    @property
    def opaque(self) -> bool:
        return True

    def _build(self, dim: int) -> Any:
        if is_compiled(self.function):
            return core.Oracle.compiled(dim, tuple.__getitem__(self.function, 0))
        return core.Oracle(dim, self._checked)

    def _checked(self, rows: Floats) -> Bools:
        answer = np.asarray(self.function(rows))
        if answer.shape not in ((len(rows),), (len(rows), 1)):
            raise ValueError(
                f"the oracle must return one boolean per row: given shape {rows.shape}, "
                f"it returned shape {answer.shape}"
            )
        if answer.dtype != bool and not (
            answer.dtype.kind in "iuf" and np.isin(answer, (0, 1)).all()
        ):
            raise TypeError(f"the oracle must return booleans, not values of type {answer.dtype}")
        return answer.astype(bool, copy=False).ravel()

    def _rule(self, names: Names) -> str:
        label = getattr(self.function, "__name__", "oracle").replace("<lambda>", "oracle")
        return f"{label}({', '.join(names)})"

    def __getstate__(self) -> dict[str, Any]:
        """A function that cannot be pickled, such as a lambda, is left behind."""
        try:
            pickle.dumps(self.function)
        except pickle.PicklingError, AttributeError, TypeError, ValueError:
            return {**self.__dict__, "function": _LostFunction()}
        return self.__dict__

    def __copy__(self) -> Oracle:
        twin = Oracle.__new__(Oracle)
        twin._set(**self.__dict__)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Oracle:
        return self

    @classmethod
    def _restore(cls, data: dict[str, Any]) -> Set:
        return Oracle(_LostFunction())


class _LostFunction:
    def __call__(self, rows: Floats) -> Bools:
        raise ValueError("this set was a function, which was not saved with it")


def is_compiled(function: Any) -> bool:
    return type(function).__name__ == "LowLevelCallable"
