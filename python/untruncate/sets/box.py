"""Limits on each column separately."""

from typing import Any

import numpy as np

from untruncate._arrays import Floats, Names, frozen, numbers
from untruncate._native import core
from untruncate.sets._text import number
from untruncate.sets.base import Set


class Box(Set):
    """`lower <= x <= upper` in every column.

    None or an infinite limit leaves a side open. Two single numbers apply to every column.
    """

    _fields = ("lower", "upper")
    lower: Floats
    upper: Floats

    def __init__(self, lower: Any = None, upper: Any = None) -> None:
        low, high = _limits("lower", lower, -np.inf), _limits("upper", upper, np.inf)
        sizes = {len(side) for side, given in ((low, lower), (high, upper)) if np.ndim(given) > 0}
        if len(sizes) > 1:
            raise ValueError(f"lower has {len(low)} limits, but upper has {len(high)}")
        low, high = np.broadcast_arrays(low, high)
        if (empty := low >= high).any():
            j = int(empty.argmax())
            raise ValueError(
                f"the box is empty: in column {j} the lower limit {low[j]:g} is not below the "
                f"upper limit {high[j]:g}"
            )
        self._set(lower=frozen(low), upper=frozen(high), dim=sizes.pop() if sizes else None)

    def limits(self, dim: int) -> tuple[Floats, Floats]:
        """The lower and upper limit of each of `dim` columns."""
        if len(self.lower) == dim:
            return self.lower, self.upper
        return np.repeat(self.lower, dim), np.repeat(self.upper, dim)

    def _build(self, dim: int) -> Any:
        return core.Box(*self.limits(dim))

    def _rule(self, names: Names) -> str:
        clauses = []
        for name, low, high in zip(names, *self.limits(len(names)), strict=True):
            if np.isfinite(low) and np.isfinite(high):
                clauses.append(f"{number(low)} <= {name} <= {number(high)}")
            elif np.isfinite(low):
                clauses.append(f"{name} >= {number(low)}")
            elif np.isfinite(high):
                clauses.append(f"{name} <= {number(high)}")
        return " and ".join(clauses) or "every row"

    def shrunk(self, depth: float, rows: Floats) -> Set:
        step = depth * rows.std(axis=0)
        return Box(self.lower + step, self.upper - step)

    def to_dict(self) -> dict[str, Any]:
        data = super().to_dict()
        if self.dim is None:
            data.update(lower=data["lower"][0], upper=data["upper"][0])
        return data


def _limits(name: str, given: Any, open_side: float) -> Floats:
    if given is None:
        given = open_side
    elif isinstance(given, list | tuple):
        given = [open_side if limit is None else limit for limit in given]
    if np.shape(given)[1:] == (1,):
        given = np.ravel(given)
    return numbers(name, given, ndim=1, infinite=True)
