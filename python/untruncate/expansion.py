"""Monomial features."""

import os
from typing import Any

import numpy as np

from untruncate._arrays import Floats, Ints
from untruncate._data import as_table, complete_rows
from untruncate._native import core
from untruncate._options import resolve_threads, whole_number


def monomials(
    X: Any, degree: int, *, include_bias: bool = True, n_threads: int | None = None
) -> Floats:
    """Every product of at most `degree` columns of `X`, in scikit-learn's order.

    For two columns that is 1, x0, x1, x0^2, x0 x1, x1^2, ...; `include_bias=False` drops the 1.
    The result is column-major.
    """
    table = as_table(X)
    complete_rows(table)
    n_rows, dim = table.values.shape
    terms = _terms(dim, degree)
    n_bytes = 8 * n_rows * len(terms)
    if n_bytes > _physical_memory():
        raise ValueError(
            f"{n_rows:,} rows of {len(terms):,} monomials take {n_bytes / 1e9:,.0f} GB, more than "
            "this machine has; expand fewer rows at a time"
        )
    features = np.empty((n_rows, len(terms)), order="F")
    if n_rows > 0:
        terms.expand(table.values, features, resolve_threads(n_threads))
    return features if include_bias else features[:, 1:]


def monomial_exponents(dim: int, degree: int, *, include_bias: bool = True) -> Ints:
    """The power of each of `dim` columns in each feature of `monomials`, one feature a row."""
    exponents = _terms(whole_number("dim", dim, minimum=1), degree).exponents().astype(np.intp)
    return exponents if include_bias else exponents[1:]


def _terms(dim: int, degree: int) -> Any:
    return core.Monomials(dim, whole_number("degree", degree, minimum=0))


def _physical_memory() -> float:
    if not hasattr(os, "sysconf"):
        return np.inf
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
