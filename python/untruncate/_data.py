"""Users' arrays and data frames as a float64 matrix with column names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas as pd

from untruncate._arrays import Bools, Floats, Names, default_names
from untruncate._native import core
from untruncate._options import one_of


@dataclass(frozen=True)
class Table:
    """`values` has shape (rows, columns) and may be the caller's own memory: never write to it."""

    values: Floats
    names: Names
    #: Whether the names came with the data.
    labelled: bool
    #: Relative precision of the type that the values arrived in.
    epsilon: float = float(np.finfo(np.float64).eps)


def as_table(data: Any, argument: str = "X") -> Table:
    """Accepts arrays, nested lists, dicts of columns, and pandas, Polars and Arrow tables.

    A float64 array is not copied. Missing values become NaN; see `complete_rows`.
    """
    names = _column_names(data)
    if names is not None and len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"{argument} has more than one column named {repeated!r}")
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    columns = _columns(data)
    raw = _as_array(data, argument) if columns is None else _join(columns, names or (), argument)
    if raw.ndim == 1:
        raw = raw[:, None]
    if raw.ndim != 2 or raw.shape[1] == 0:
        raise ValueError(f"{argument} must be rows by columns, but has shape {raw.shape}")
    labels = names or default_names(raw.shape[1])
    if raw.dtype.kind not in "fiub":
        raw = _join(list(raw.T), labels, argument)
    epsilon = float(np.finfo(raw.dtype if raw.dtype in (np.float16, np.float32) else float).eps)
    values = raw.astype(np.float64, copy=False)
    if not values.flags.aligned or any(step <= 0 or step % 8 for step in values.strides):
        values = values.copy()
    return Table(values, labels, names is not None, epsilon)


def as_points(
    data: Any, dim: int | None, names: Names | None = None, argument: str = "X"
) -> Floats:
    """Points at which to evaluate something of dimension `dim`; a flat `dim` numbers is one point.

    A table that has all of `names` among its columns is matched by name.
    """
    given = _column_names(data)
    if names is not None and given is not None and given != names and set(names) <= set(given):
        originals = dict(zip(given, _column_keys(data) or (), strict=False))
        data = {name: data[originals[name]] for name in names}
    elif np.isscalar(data) or getattr(data, "ndim", None) == 0:
        data = [data]
    values = as_table(data, argument).values
    if dim is None:
        return values
    if values.shape == (dim, 1) and np.ndim(data) == 1:
        values = values.T
    if values.shape[1] != dim:
        raise ValueError(f"{argument} has {values.shape[1]} columns, but {dim} are expected")
    return values


def complete_rows(
    table: Table, nan_policy: str = "raise", argument: str = "X", n_threads: int = 1
) -> Bools | None:
    """The rows to keep under SciPy's `nan_policy`, or None for all. Infinity is always an error."""
    one_of("nan_policy", nan_policy, ("raise", "omit"))
    largest = np.full(len(table.names), 1e308)
    if not table.values.size or core.Box(-largest, largest).contains(table.values, n_threads).all():
        return None
    missing = np.isnan(table.values)
    bad = np.isinf(table.values) if nan_policy == "omit" else ~np.isfinite(table.values)
    if bad.any():
        row, column = divmod(int(bad.argmax()), bad.shape[1])
        advice = '; pass nan_policy="omit" to drop such rows' if missing[row, column] else ""
        raise ValueError(
            f"{argument} has {'NaN' if missing[row, column] else 'infinity'} in row {row}, column "
            f"{table.names[column]!r} (cells that are not finite: {int(bad.sum())}){advice}"
        )
    return np.asarray(~missing.any(axis=1)) if missing.any() else None


def _column_keys(data: Any) -> Sequence[Any] | None:
    if isinstance(data, dict):
        return list(data)
    if isinstance(data, np.ndarray):
        return data.dtype.names
    keys = getattr(data, "column_names", None) or getattr(data, "columns", None)
    return None if keys is None else list(keys)


def _column_names(data: Any) -> Names | None:
    keys = _column_keys(data)
    if keys is None:
        name = getattr(data, "name", None)
        return (name,) if isinstance(name, str) and name and np.ndim(data) == 1 else None
    return None if list(keys) == list(range(len(keys))) else tuple(map(str, keys))


def _columns(data: Any) -> list[Any] | None:
    """A table's columns, unless it is a plain array or a pandas frame that may be viewed as one."""
    keys = _column_keys(data)
    if keys is None or _column_names(data) is None:
        return None
    if hasattr(data, "iloc") and all(dtype == np.float64 for dtype in data.dtypes):
        return None
    return [data[key] for key in keys]


def _as_array(data: Any, argument: str) -> Any:
    if hasattr(data, "tocsr"):
        raise TypeError(f"{argument} is sparse; pass a dense array")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{argument} is not a rectangular table: {error}") from None
    if array.ndim == 0:
        raise TypeError(f"{argument} must be an array or a data frame, not {type(data).__name__}")
    return array


def _join(columns: list[Any], names: Names, argument: str) -> Any:
    """One column-major matrix, float32 only if every column is."""
    lengths = {len(column) for column in columns}
    if len(lengths) > 1:
        raise ValueError(f"the columns of {argument} differ in length: {sorted(lengths)}")
    arrays = [_numeric(column, name, argument) for column, name in zip(columns, names, strict=True)]
    dtype = np.float32 if all(array.dtype == np.float32 for array in arrays) else np.float64
    return np.array(arrays, dtype=dtype).T


def _numeric(column: Any, name: str, argument: str) -> Any:
    array = np.asarray(column)
    if array.dtype.kind in "fiub":
        return array
    where = f"column {name!r} of {argument} is not numeric"
    if array.dtype.kind != "O":
        raise TypeError(f"{where}: its type is {array.dtype}")
    missing = pd.isna(array)
    converted = pd.to_numeric(np.where(missing, np.nan, array), errors="coerce")
    unreadable = np.isnan(converted) & ~missing
    if unreadable.any():
        row = int(unreadable.argmax())
        raise TypeError(f"{where}: row {row} holds {array[row]!r}")
    return converted
