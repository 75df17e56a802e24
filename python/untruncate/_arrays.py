"""Turning arguments into checked, read-only arrays, and objects that hold them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Bools = NDArray[np.bool_]
type Ints = NDArray[np.intp]
type Names = tuple[str, ...]


def frozen(values: Any, dtype: Any = np.float64) -> Any:
    """A read-only copy."""
    array = np.array(values, dtype=dtype)
    array.flags.writeable = False
    return array


def numbers(name: str, values: Any, *, ndim: int, infinite: bool = False) -> Floats:
    """A read-only copy with `ndim` dimensions; missing leading ones are added."""
    try:
        array = np.array(values, dtype=np.float64, ndmin=ndim)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold numbers: {error}") from None
    if array.ndim != ndim or array.size == 0:
        kind = ("a number", "a list of numbers", "a matrix")[ndim]
        raise ValueError(f"{name} must be {kind}, but has shape {np.shape(values)}")
    if np.isnan(array).any() if infinite else not np.isfinite(array).all():
        raise ValueError(f"{name} holds {'NaN' if infinite else 'NaN or infinity'}")
    array.flags.writeable = False
    return array


def positive_definite(name: str, values: Any, dim: int) -> Floats:
    """A symmetric positive definite matrix. A number or a vector gives its diagonal."""
    if np.ndim(values) < 2:
        diagonal = numbers(name, values, ndim=1)
        values = np.diag(np.repeat(diagonal, dim) if np.ndim(values) == 0 else diagonal)
    matrix = numbers(name, values, ndim=2)
    if matrix.shape != (dim, dim):
        raise ValueError(f"{name} must have shape {(dim, dim)}, not {matrix.shape}")
    scale = np.sqrt(np.abs(matrix.diagonal()))
    if (np.abs(matrix - matrix.T) > 1e-6 * np.outer(scale, scale)).any():
        raise ValueError(f"{name} is not symmetric")
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise ValueError(f"{name} is not positive definite") from None
    return frozen((matrix + matrix.T) / 2)


def symmetric_power(correlation: Floats, power: float) -> Floats:
    """A matrix power that drops directions without variance.

    As a root it ignores column order, unlike Cholesky's, and keeps each column most like itself.
    """
    values, vectors = np.linalg.eigh(correlation)
    kept = values > 1e-14 * values.max()
    return (vectors[:, kept] * values[kept] ** power) @ vectors[:, kept].T


def default_names(dim: int) -> Names:
    return ("x",) if dim == 1 else tuple(f"x{j}" for j in range(dim))


class Immutable:
    """Attributes are set once, by `_set`; arrays among them stay read-only through a pickle."""

    def _set(self, **attributes: Any) -> None:
        self.__dict__.update(attributes)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot set {name!r}")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot delete {name!r}")

    def __setstate__(self, state: dict[str, Any]) -> None:
        for value in state.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self._set(**state)
