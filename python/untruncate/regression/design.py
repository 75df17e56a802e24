"""A formula and a table, or two arrays, as checked numbers."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas as pd
lazy from formulaic import ModelSpec, model_matrix
lazy from formulaic.errors import DataMismatchWarning, FormulaicError
lazy from formulaic.parser.types import Factor

from untruncate._arrays import Floats, Ints, Names
from untruncate._data import Table, as_points, as_table, complete_rows


@dataclass(frozen=True)
class Terms:
    """What the columns of a design are, and how to build them from new data."""

    response: str
    covariates: Names
    intercept: bool
    #: formulaic's description of the right-hand side; None when arrays were given.
    spec: Any = None
    #: The same for the left-hand side. It is not saved, since only fitting needs it.
    response_spec: Any = None

    @property
    def names(self) -> Names:
        return ("Intercept",) * self.intercept + self.covariates

    @property
    def columns(self) -> Names:
        """Those over which a survival set is written."""
        return (*self.covariates, self.response)

    def encode(self, new: Any) -> Floats:
        """The covariates of new rows, NaN where something is missing."""
        if self.spec is None:
            if not self.covariates:
                return np.empty((len(new), 0))
            return as_points(new, len(self.covariates), self.covariates, "new")
        frame = _as_frame(new)
        matrix = _evaluate(self.spec, frame)
        return matrix.reindex(frame.index)[list(self.covariates)].to_numpy(np.float64)

    def encode_with_response(self, table: Any) -> Floats:
        """A formula's columns [X, y] for further rows."""
        frame = _as_frame(table)
        response = _evaluate(self.response_spec, frame).reindex(frame.index)
        return np.column_stack([self.encode(frame), response.to_numpy(np.float64)])

    def to_dict(self) -> dict[str, Any]:
        data = {key: getattr(self, key) for key in ("response", "covariates", "intercept")}
        if self.spec is None:
            return data
        levels = {
            factor: _plain(state["categories"])
            for factor, (_, state) in self.spec.encoder_state.items()
            if "categories" in state
        }
        factors = [[factor.expr for factor in term.factors] for term in self.spec.formula]
        lookups = sorted({f.expr for f in self.spec.factors if f.eval_method.value == "lookup"})
        state = _plain(self.spec.transform_state)
        formula = {"factors": factors, "lookups": lookups, "levels": levels, "state": state}
        return data | {"formula": formula}

    @staticmethod
    def from_dict(data: dict[str, Any]) -> Terms:
        spec = _restore_spec(**data["formula"]) if "formula" in data else None
        return Terms(data["response"], tuple(data["covariates"]), data["intercept"], spec)


@dataclass(frozen=True)
class Design:
    """The complete rows of a regression."""

    terms: Terms
    covariates: Floats
    response: Floats
    #: The options that may differ by row, each a single number or a value per complete row.
    extras: dict[str, Any]
    #: Where the complete rows stood among the `n_given`; None if all are complete.
    positions: Ints | None
    n_given: int
    #: Relative precision of the type that the response arrived in.
    epsilon: float


def from_arrays(
    y: Any, X: Any, extras: dict[str, Any], *, intercept: bool, nan_policy: str, n_threads: int
) -> Design:
    response = as_table(y, "y")
    n = len(response.values)
    if response.values.shape[1] != 1:
        raise ValueError(f"y must be one column, but has {response.values.shape[1]}")
    covariates = Table(np.empty((n, 0)), (), False) if X is None else as_table(X)
    if len(covariates.values) != n:
        raise ValueError(f"y has {n} rows, but X has {len(covariates.values)}")
    if hasattr(y, "iloc") and hasattr(X, "iloc") and not y.index.equals(X.index):
        raise ValueError("y and X have different indexes; align them, or pass arrays")
    name = response.names[0] if response.labelled else "y"
    response = Table(response.values, (name,), True, response.epsilon)
    columns = {key: per_row(key, value, X, n) for key, value in extras.items()}
    return _assemble(Terms(name, covariates.names, intercept), covariates, response, columns,
                     nan_policy, None, n, n_threads)  # fmt: skip


def from_formula(formula: str, data: Any, extras: dict[str, Any], *, nan_policy: str) -> Design:
    frame = _as_frame(data)
    n = len(frame)
    columns = {key: per_row(key, value, frame, n) for key, value in extras.items()}
    # Incomplete rows go first, so that they add no level and move no fitted transform.
    trial = _evaluate(formula, frame)
    if not all(isinstance(getattr(trial, side, None), pd.DataFrame) for side in ("lhs", "rhs")):
        raise ValueError(f'a formula must read "response ~ terms", not {formula!r}')
    complete = frame.index.isin(trial.lhs.index)
    if not complete.any():
        # One missing value has spread through a transform such as center(x).
        used = [name for name in frame if name in trial.model_spec.required_variables]
        complete = frame[used].notna().all(axis=1).to_numpy()
    for column in columns.values():
        complete = complete & ~np.isnan(column)
    if nan_policy == "raise" and not complete.all():
        raise ValueError(
            f'row {int(complete.argmin())} has a missing value; pass nan_policy="omit" to drop it'
        )
    frame = frame[complete]
    factors = frame.select_dtypes("category")
    frame = frame.assign(
        **{str(key): factors[key].cat.remove_unused_categories() for key in factors}
    )
    left, right = trial if complete.all() and factors.empty else _evaluate(formula, frame)
    if left.shape[1] != 1:
        raise ValueError(f"the response must be one numeric column, not {list(left.columns)[:5]}")
    intercept = any(term.degree == 0 for term in right.model_spec.formula)
    names = tuple(map(str, right.columns[intercept:]))
    terms = Terms(str(left.columns[0]), names, intercept, right.model_spec, left.model_spec)
    covariates = Table(right.to_numpy(np.float64)[:, intercept:], names, True)
    positions = left.index.to_numpy()
    for table in (covariates, as_table(left)):
        if len(infinite := np.argwhere(np.isinf(table.values))):
            row, column = infinite[0]
            raise ValueError(f"{table.names[column]!r} is infinite in row {positions[row]}")
    columns = {key: _take(value, positions) for key, value in columns.items()}
    return _assemble(terms, covariates, as_table(left), columns, "omit", positions, n)


def per_row(option: str, value: Any, table: Any, n: int) -> Any:
    """An option given as a number, a value per row or a column's name, as an array."""
    if isinstance(value, str):
        try:
            value = table[value]
        except KeyError, IndexError, TypeError, ValueError:
            raise ValueError(f"{option} names the column {value!r}, which the data lack") from None
    if np.ndim(value) == 0 and option in ("lower", "upper"):
        if isinstance(value, bool) or np.asarray(value).dtype.kind not in "fiu" or np.isnan(value):
            raise TypeError(f"{option} must be a number, an array or a column name, not {value!r}")
        return np.float64(value)
    if np.shape(value) not in ((n,), (n, 1)):
        raise ValueError(f"{option} has shape {np.shape(value)}, but there are {n} rows")
    if option != "cluster":
        return as_table(value, option).values[:, 0]
    codes = pd.factorize(np.asarray(value, dtype=object).ravel())[0]
    return np.where(codes < 0, np.nan, codes)


def _assemble(
    terms: Terms,
    covariates: Table,
    response: Table,
    extras: dict[str, Any],
    nan_policy: str,
    positions: Ints | None,
    n_given: int,
    n_threads: int = 1,
) -> Design:
    if not terms.names:
        raise ValueError("the model has no terms, not even an intercept")
    masks = [
        complete_rows(response, nan_policy, "y", n_threads),
        complete_rows(covariates, nan_policy, "X", n_threads),
    ]
    for option, column in extras.items():
        if (missing := np.isnan(column)).any():
            if nan_policy == "raise":
                raise ValueError(f"{option} has NaN in row {int(missing.argmax())}")
            masks.append(~missing)
    X, y = covariates.values, response.values[:, 0]
    if found := [mask for mask in masks if mask is not None]:
        kept = np.flatnonzero(np.all(found, axis=0))
        X, y = X[kept], y[kept]
        extras = {key: _take(value, kept) for key, value in extras.items()}
        positions = kept if positions is None else positions[kept]
    return Design(terms, X, y, extras, positions, n_given, response.epsilon)


def _take(column: Any, rows: Ints) -> Any:
    return column[rows] if np.ndim(column) else column


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data.reset_index(drop=True)
    if hasattr(data, "to_pandas"):
        return data.to_pandas()
    if isinstance(data, dict) or getattr(getattr(data, "dtype", None), "names", None):
        return pd.DataFrame(data).reset_index(drop=True)
    raise TypeError(f"a formula needs a table with named columns, not {type(data).__name__}")


def _evaluate(spec: Any, frame: pd.DataFrame) -> Any:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        warnings.simplefilter("error", DataMismatchWarning)
        try:
            return model_matrix(spec, frame, context={})
        except (FormulaicError, DataMismatchWarning, SyntaxError) as error:
            raise ValueError(f"the formula does not fit the data: {error}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _restore_spec(
    factors: list[list[str]], lookups: list[str], levels: dict[str, Any], state: dict[str, Any]
) -> Any:
    def numbered(value: Any) -> Any:
        """JSON turned whole-number keys, as in the state of `poly`, into text."""
        if not isinstance(value, dict):
            return value
        return {int(key) if key.isdigit() else key: numbered(item) for key, item in value.items()}

    terms = [":".join(f"`{f}`" if f in lookups else f if f == "1" else f"{{{f}}}" for f in term)
             for term in factors]  # fmt: skip
    encoders = {key: (Factor.Kind.CATEGORICAL, {"categories": levels[key]}) for key in levels}
    formula = " + ".join(["0", *terms])
    return ModelSpec.from_spec(formula, encoder_state=encoders, transform_state=numbered(state))
