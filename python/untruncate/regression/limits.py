"""Known limits on the response: given outright, or read off a set over the columns [X, y]."""

from dataclasses import replace

import numpy as np

from untruncate._arrays import Bools, Floats
from untruncate._native import core
from untruncate.piles import PileUp, at_own_limits
from untruncate.regression.likelihood import Rows
from untruncate.regression.screening import Data
from untruncate.rounding import past_empty_cells
from untruncate.screening import listed_rows, refuse_outside
from untruncate.sets import Box, Everything, Set

type Limits = tuple[Floats, Floats]
#: In steps.
_ON_GRID = 0.01


def given_limits(lower: Floats | None, upper: Floats | None, positions: np.ndarray) -> Limits:
    low = np.reshape(-np.inf if lower is None else lower, (-1, 1))
    high = np.reshape(np.inf if upper is None else upper, (-1, 1))
    if (empty := (low >= high)[:, 0]).any():
        where = f" in {listed_rows(positions[empty])}" if len(empty) > 1 else ""
        raise ValueError(f"the lower limit is not below the upper one{where}")
    return low, high


def set_limits(within: Set, columns: Floats, scale: float, n_threads: int) -> Limits:
    """The values of the last column that keep each row in the set, sought near the row's own."""
    dim = columns.shape[1]
    if isinstance(within, Box | Everything):
        lower, upper = (within if isinstance(within, Box) else Box()).limits(dim)
        return lower[None, -1:], upper[None, -1:]
    return core.sections_of(within.native(dim), columns, scale, n_threads)


def between(rows: Rows, epsilon: float) -> Bools:
    """Whether each response is within its limits, up to the precision that it was stored in."""
    y = rows.response[:, None]
    if (exact := (y >= rows.lower) & (y <= rows.upper)).all():
        return exact[:, 0]
    slack = 4 * epsilon * np.abs(y)
    return np.asarray(((y + slack >= rows.lower) & (y - slack <= rows.upper)).any(axis=1))


def applied(rows: Rows, lower: Floats, upper: Floats, epsilon: float) -> tuple[Rows, Bools]:
    """The rows with these limits, and which are within them, on the grid or off it."""
    limited = rows.limited(lower, upper)
    inside = between(limited, epsilon)
    if rows.step:
        as_given = between(replace(rows, lower=lower, upper=upper), epsilon)
        disputed = np.flatnonzero(as_given != inside)
        cells = (rows.response[disputed] - rows.origin) / rows.step
        inside[disputed] ^= np.abs(cells - np.rint(cells)) > _ON_GRID
    return limited, inside


def require_inside(data: Data, inside: Bools, what: str) -> None:
    refuse_outside(data.positions[~inside], len(inside), what)


def without_own_piles(data: Data) -> tuple[Data, list[PileUp]]:
    """Less the rows censored at limits that differ by row, which leave no pile at any one value."""
    rows, counts = data.rows, None if data.survey else data.rows.weights
    censored, ends = np.zeros(len(rows), dtype=bool), [rows.lower, rows.upper]
    widths = (rows.upper - rows.lower)[:, 0]
    for side, own in enumerate((rows.lower, rows.upper) if len(widths) > 1 else ()):
        if (piled := at_own_limits(rows.response, own[:, 0], widths, rows.step, counts)).any():
            censored, ends[side] = censored | piled, own + (1 - 2 * side) * rows.step
    if not censored.any():
        return data, []
    left = replace(data, rows=replace(rows, lower=ends[0], upper=ends[1])).take(~censored)
    return left, [PileUp(data.terms.response, None, round(rows.count(censored)))]


def without_empty_cells(rows: Rows, among: tuple[Bools | bool, ...] = (True, True)) -> Rows:
    """See `past_empty_cells`. `among` marks the lower and the upper limits that it may move."""
    if not rows.step:
        return rows
    y, ends = rows.response[:, None], []
    for side, own, marked in zip((1, -1), (rows.lower, rows.upper), among, strict=True):
        moved = past_empty_cells(np.where(marked, side * own, -np.inf), side * y, rows.step)
        ends.append(np.where(marked, side * moved, own))
    return replace(rows, lower=ends[0], upper=ends[1])
