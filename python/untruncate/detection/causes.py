"""Flaws in data that set off the test as a cut would."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import pdtrc, stdtrit

from untruncate._arrays import Bools, Floats, Ints, Names
from untruncate._data import Table
from untruncate.sets import Box

#: A column's distinct values, and how often each occurs.
_Levels = tuple[Floats, Ints]

#: The chance that any cell of a clean table is called wild.
WILD_CHANCE = 1e-4
#: Rounding and pile-ups are judged on at most this many rows.
_SORTED_ROWS = 20_000
#: Steps below this many standard deviations are not called coarse.
_COARSE_STEP = 0.1


@dataclass(frozen=True)
class Cause:
    """`kind` is "wild cell", "duplicates", "pile-up" or "rounding"."""

    kind: str
    message: str

    def __str__(self) -> str:
        return self.message


def likely_causes(table: Table, continuous: Bools, wild: Bools | None) -> tuple[Cause, ...]:
    """`continuous` marks the columns that should have no ties, and `wild` the wild cells."""
    values = table.values
    ordered = np.array(values[:: -(-len(values) // _SORTED_ROWS)].T, order="C")
    ordered.sort(axis=1)
    tied = (ordered[:, 1:] == ordered[:, :-1]).any(axis=1)
    levels = {int(j): np.unique(ordered[j], return_counts=True) for j in np.flatnonzero(tied)}
    suspect = {table.names[j]: pair for j, pair in levels.items() if continuous[j]}
    # Rows can repeat only if every column does, which a thinned table may hide.
    may_repeat = tied.all() or ordered.shape[1] < len(values)
    found = (
        None if wild is None else _wild_cells(table, wild),
        _duplicates(values, list(levels.values()), continuous) if may_repeat else None,
        _pile_up(suspect),
        _rounding(suspect),
    )
    return tuple(cause for cause in found if cause)


def cells_beyond(values: Floats, low: Floats, high: Floats) -> Bools | None:
    """The cells outside their column's limits, if there are any and they are a small minority."""
    if (low < high).all() and Box(low, high).native(len(low)).contains(values, 1).all():
        return None
    wild = (values < low) | (values > high)
    return wild if 0 < np.count_nonzero(wild) <= max(len(values) / 20, 1) else None


def gaussian_limits(values: Floats) -> tuple[Floats, Floats]:
    """Limits that no cell of a Gaussian table passes, from quantiles that wild cells leave be."""
    thinned = values[:: -(-len(values) // _SORTED_ROWS)]
    low, centre, high = np.quantile(thinned, [0.1, 0.5, 0.9], axis=0)
    # The decile range is 2.563 sd, and about half as efficient as the sd: hence Student's t.
    reach = -stdtrit(len(thinned) / 2, WILD_CHANCE / values.size) * (high - low) / 2.563
    reach[reach == 0] = np.inf
    return centre - reach, centre + reach


def _wild_cells(table: Table, wild: Bools) -> Cause:
    row, column = np.unravel_index(wild.argmax(), wild.shape)
    others = np.count_nonzero(wild) - 1
    return Cause(
        "wild cell",
        f"a wild cell: {table.values[row, column]:.6g} in row {row}, column {table.names[column]!r}"
        + (f", and {others} more" if others else "")
        + "; robust=True withstands such cells",
    )


def _duplicates(values: Floats, levels: list[_Levels], continuous: Bools) -> Cause | None:
    n_rows, dim = values.shape
    keys = np.sort(_row_hashes(values))
    repeats = int(np.count_nonzero(keys[1:] == keys[:-1]))
    # The chance that two rows agree, were the columns independent.
    if len(levels) < dim:
        agree = 0.0
    elif dim == 1 and continuous[0] and len(levels[0][0]) > 1:
        agree = np.diff(levels[0][0]).min() / values.std()
    else:
        agree = float(np.prod([n @ (n - 1) / (n.sum() * (n.sum() - 1)) for _, n in levels]))
    # Twice the expected number of pairs leaves room for correlated columns.
    if repeats == 0 or pdtrc(repeats - 1, n_rows * (n_rows - 1) * agree) > 1e-3:
        return None
    return Cause("duplicates", f"duplicate rows: {repeats:,} of {n_rows:,} repeat an earlier row")


def _row_hashes(values: Floats) -> np.ndarray:
    multipliers = np.random.default_rng(0).integers(2**63, size=values.shape[1], dtype=np.uint64)
    hashes = []
    for first in range(0, len(values), 4096):
        words = values[first : first + 4096].view(np.uint64)
        # Round numbers differ only in their top bits, which a product would lose.
        hashes.append((words ^ (words >> np.uint64(40))) @ (2 * multipliers + 1))
    return np.concatenate(hashes)


def _pile_up(levels: dict[str, _Levels]) -> Cause | None:
    for name, (distinct, counts) in levels.items():
        for end, inner in ((0, counts[1:4]), (-1, counts[-4:-1])):
            if len(inner) == 3 and counts[end] >= 2 * inner.max() + 3 * np.sqrt(inner.max()):
                return Cause(
                    "pile-up",
                    f"a pile-up at the edge: {counts[end] / counts.sum():.1%} of column {name!r} "
                    f"equals {distinct[end]:.6g}, as when values are clipped and not dropped",
                )
    return None


def _rounding(levels: dict[str, _Levels]) -> Cause | None:
    steps = {}
    for name, (distinct, counts) in levels.items():
        if 1 < len(distinct) <= 0.7 * counts.sum():
            step = np.diff(distinct).min()
            steps[name] = (step / np.repeat(distinct, counts).std(), step)
    coarse: Names = tuple(name for name, (size, _) in steps.items() if size >= _COARSE_STEP)
    if not coarse:
        return None
    name = max(coarse, key=steps.__getitem__)
    others = f", and {len(coarse) - 1} more columns are coarse" if len(coarse) > 1 else ""
    size, step = steps[name]
    return Cause(
        "rounding",
        f"coarse rounding: column {name!r} moves in steps of {step:.3g} ({size:.2g} sd){others}",
    )
