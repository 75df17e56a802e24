"""Sets on which a polynomial is not negative."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from untruncate._arrays import Floats, Ints, Names, frozen, numbers
from untruncate._data import as_points
from untruncate._native import core
from untruncate.sets._text import shifted, weighted_sum
from untruncate.sets.base import Set

MAX_EXPONENT = 64


class PolynomialSet(Set):
    """`p(u) >= 0` for `u = projection @ (x - center)`, which by default is `x` itself.

    Give `{exponents: coefficient}`, or a vector of coefficients and a row of exponents for each:
    `PolynomialSet({(1, 0): 1, (0, 2): -1})` is `x0 - x1**2 >= 0`.
    """

    _fields = ("coefficients", "exponents", "projection", "center")
    dim: int
    coefficients: Floats
    exponents: Ints
    projection: Floats
    center: Floats

    def __init__(
        self,
        coefficients: Any,
        exponents: Any = None,
        *,
        projection: Any = None,
        center: Any = None,
    ) -> None:
        if isinstance(coefficients, Mapping) and exponents is None:
            exponents = [np.atleast_1d(key) for key in coefficients]
            coefficients = list(coefficients.values())
        if exponents is None:
            raise TypeError("give exponents, one row per coefficient, or a mapping of the two")
        coefficients = numbers("coefficients", coefficients, ndim=1)
        powers = numbers("exponents", exponents, ndim=2)
        if ((powers < 0) | (powers > MAX_EXPONENT) | (powers % 1 != 0)).any():
            raise ValueError(f"exponents must be whole numbers from 0 to {MAX_EXPONENT}")
        if len(powers) != len(coefficients):
            raise ValueError(f"{len(coefficients)} coefficients need as many rows of exponents")
        forms = powers.shape[1]
        projection = numbers(
            "projection", np.eye(forms) if projection is None else projection, ndim=2
        )
        dim = projection.shape[1]
        center = numbers("center", np.zeros(dim) if center is None else center, ndim=1)
        if len(projection) != forms or len(center) != dim:
            raise ValueError(
                f"exponents over {forms} variables need a projection of {forms} rows and a center "
                f"as long as its rows, not shapes {projection.shape} and {center.shape}"
            )
        self._set(coefficients=coefficients, exponents=frozen(powers, np.intp), dim=dim)
        self._set(projection=projection, center=center)

    @property
    def degree(self) -> int:
        return int(self.exponents.sum(axis=1).max())

    def values(self, X: Any) -> Floats:
        """The polynomial at each row of `X`."""
        return self._build(self.dim).values(as_points(X, self.dim, self.names))

    def _build(self, dim: int) -> Any:
        return core.PolynomialSet(self.coefficients, self.exponents, self.projection, self.center)

    def _rule(self, names: Names) -> str:
        variables = [shifted(name, at) for name, at in zip(names, self.center, strict=True)]
        definitions = ""
        picked = self.projection.argmax(axis=1)
        if np.array_equal(self.projection, np.eye(self.dim)[picked]):
            variables = [variables[j] for j in picked]
        else:
            forms = [weighted_sum(row, variables) for row in self.projection]
            variables = [f"u{j}" for j in range(len(forms))]
            definitions = " where " + ", ".join(map(" = ".join, zip(variables, forms, strict=True)))
        terms = [
            "*".join(v if e == 1 else f"{v}^{e}" for v, e in zip(variables, row, strict=True) if e)
            for row in self.exponents
        ]
        return f"{weighted_sum(self.coefficients, terms)} >= 0{definitions}"

    def shrunk(self, depth: float, rows: Floats) -> Set:
        """Raises the level by `depth` times the typical slope at the rows nearest the edge."""
        nearest = rows[np.argsort(np.abs(self.values(rows)))[: max(len(rows) // 20, 1)]]
        step = 1e-4
        axes = step * np.linalg.cholesky(np.atleast_2d(np.cov(rows.T))).T
        rises = np.array([self.values(nearest + axis) for axis in axes]) - self.values(nearest)
        slope = np.median(np.linalg.norm(rises, axis=0)) / step
        return PolynomialSet(
            np.append(self.coefficients, -depth * slope),
            np.vstack([self.exponents, np.zeros(len(self.projection))]),
            projection=self.projection,
            center=self.center,
        )
