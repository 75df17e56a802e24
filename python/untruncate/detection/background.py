"""The law of uncut rows, and the rows as the statistic reads them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from untruncate._arrays import Floats, Names, symmetric_power
from untruncate._data import Table, as_table, complete_rows
from untruncate._native import core
from untruncate._options import whole_number
from untruncate.detection.columns import Column, as_column
from untruncate.detection.marginals import MAX_DEGREE, Marginal
from untruncate.families import Gaussian
from untruncate.sample import transformed

DEFAULT_DEGREE = 4


@dataclass(frozen=True, eq=False)
class Background:
    """Independent columns with their orthonormal polynomials up to `degree`."""

    names: Names
    marginals: tuple[Marginal, ...]
    degree: int
    label: str
    #: For a correlated Gaussian, the symmetric root of its correlation matrix.
    mixing: Floats | None = None
    #: Whether that Gaussian has the data's own mean and covariance.
    fitted: bool = False

    @property
    def dim(self) -> int:
        return len(self.names)

    def per_column(self, compute: Callable[[Marginal], Any]) -> list[Any]:
        """`compute` of each column's law, called once for columns that share one."""
        results = {marginal: compute(marginal) for marginal in dict.fromkeys(self.marginals)}
        return [results[marginal] for marginal in self.marginals]

    @cached_property
    def recurrence(self) -> Floats:
        """Shift, back and scale, each of shape (degree, columns)."""
        return np.concatenate(self.per_column(lambda law: law.recurrence(self.degree)), axis=2)

    def basis(self) -> Any:
        return core.detect.Recurrence(*self.recurrence)

    def with_degree(self, degree: int) -> Background:
        return replace(self, degree=degree)

    def pair_route(self) -> Any:
        """The fastest route over pairs of rows that these laws allow."""
        laws = set(self.marginals)
        if all(law.kind == "normal" for law in laws):
            return core.detect.Route.gaussian
        if all(law.is_fair_coin for law in laws):
            return core.detect.Route.cube
        return core.detect.Route.product

    def route(self, n_rows: int) -> Any:
        return core.detect.cheapest_route(self.pair_route(), n_rows, self.dim, self.degree)

    def cost(self, n_rows: int, route: Any = None) -> float:
        """About how many seconds one thread takes for the statistic."""
        route = self.route(n_rows) if route is None else route
        return 1e-9 * core.detect.route_cost(route, n_rows, self.dim, self.degree)

    def statistic(self, n_rows: int) -> Any:
        return core.detect.Statistic(self.basis(), self.route(n_rows))

    def native(self) -> Any:
        mixing = np.empty((0, 0)) if self.mixing is None else self.mixing
        return core.detect.Background(self.per_column(Marginal.native), mixing, self.fitted)


@dataclass(frozen=True)
class Observed:
    """Rows in the terms of their background."""

    background: Background
    #: Columns that are independent under the background.
    rows: Floats
    #: The columns whose tails are checked: `rows` with the correlations left in.
    columns: Floats
    #: Each of `columns` has the law of its marginal once it is less `origin` and over `unit`.
    origin: Floats | float = 0.0
    unit: Floats | float = 1.0


def read_rows(X: Any, nan_policy: str = "raise", argument: str = "X", minimum: int = 2) -> Table:
    table = as_table(X, argument)
    keep = complete_rows(table, nan_policy, argument)
    if keep is not None:
        table = replace(table, values=table.values[keep])
    if len(table.values) < minimum:
        raise ValueError(f"{argument} needs at least {minimum} rows, but has {len(table.values)}")
    return table


def check_degree(degree: int | None, default: int = DEFAULT_DEGREE) -> int:
    degree = default if degree is None else whole_number("degree", degree, minimum=1)
    if degree > MAX_DEGREE:
        raise ValueError(f"degree must be at most {MAX_DEGREE}, not {degree}")
    return degree


def read_sample(
    table: Table,
    law: Any,
    degree: int | None,
    *,
    robust: bool = False,
    fitted: bool = False,
    n_threads: int = 1,
) -> Observed:
    """Checks the rows against the support of `law` and puts them in its terms."""
    if hasattr(law, "cov_object"):
        law = Gaussian(law.mean, law.cov)
    if isinstance(law, Gaussian):
        return _gaussian_sample(table, law, degree, robust, fitted, n_threads)
    if fitted:
        raise TypeError("fitted=True needs a ut.Gaussian as the background")
    columns = _columns(law, table.names, robust)
    _check_support(table, columns)
    marginals = tuple(column.marginal for column in columns)
    labels = list(dict.fromkeys(marginal.label for marginal in marginals))
    label = labels[0] if len(labels) == 1 else "a law for each column"
    background = Background(table.names, marginals, _usable_degree(degree, table, marginals), label)
    rows = table.values
    if any(column.transform for column in columns):
        pairs = zip(columns, rows.T, strict=True)
        rows = np.array([c.transform(x) if c.transform else x for c, x in pairs]).T
    return Observed(background, rows, rows)


def _gaussian_sample(
    table: Table, law: Gaussian, degree: int | None, robust: bool, fitted: bool, n_threads: int
) -> Observed:
    dim = len(table.names)
    if len(law.mean) != dim:
        raise ValueError(f"background has dimension {len(law.mean)}, but X has {dim} columns")
    sd = np.sqrt(law.cov.diagonal())
    correlation = law.cov / sd / sd[:, None]
    whitener = symmetric_power(correlation, -0.5) / sd[:, None]
    white = replace(table, values=transformed(table.values, law.mean, whitener, n_threads))
    sample = read_sample(white, "gaussian", degree, robust=robust)
    label = "a Gaussian of unknown mean and covariance" if fitted else "the given Gaussian"
    background = replace(sample.background, label=label, fitted=fitted)
    if fitted and background.degree < 3:
        raise ValueError(
            "degree must be at least 3 for an unknown Gaussian: its mean and covariance "
            "absorb degrees 1 and 2"
        )
    if robust:
        return replace(sample, background=background)
    mixed = replace(background, mixing=symmetric_power(correlation, 0.5))
    return Observed(mixed, sample.rows, table.values, law.mean, sd)


def _columns(law: Any, names: Names, robust: bool) -> list[Column]:
    if isinstance(law, Mapping):
        by_name = {str(name): each for name, each in law.items()}
        for name in names:
            if name not in by_name:
                raise ValueError(f"background has no law for column {name!r}")
        law = [by_name[name] for name in names]
    laws = law if isinstance(law, list | tuple) else [law] * len(names)
    if len(laws) != len(names):
        raise ValueError(f"background has {len(laws)} laws, but X has {len(names)} columns")
    distinct = {id(each): each for each in laws}
    columns = {key: as_column(each, robust) for key, each in distinct.items()}
    return [columns[id(each)] for each in laws]


def _check_support(table: Table, columns: list[Column]) -> None:
    # One sweep in memory order is several times faster than one for each column.
    if (
        len(set(columns)) == 1
        and columns[0].first_off_support(table.values.ravel("K"), table.epsilon) < 0
    ):
        return
    for name, column, x in zip(table.names, columns, table.values.T, strict=True):
        row = column.first_off_support(x, table.epsilon)
        if row >= 0:
            raise ValueError(
                f"X has {x[row]:.10g} in row {row}, column {name!r}, which is outside the support "
                f"of its background, {column.marginal.label}"
            )


def _usable_degree(degree: int | None, table: Table, marginals: tuple[Marginal, ...]) -> int:
    """The degree asked for, or by default the highest up to 4 that the laws' moments allow."""
    name, heaviest = min(zip(table.names, marginals, strict=True), key=lambda p: p[1].max_degree)
    degree = check_degree(degree, max(min(DEFAULT_DEGREE, heaviest.max_degree), 1))
    if degree > heaviest.max_degree:
        advice = f"degree={heaviest.max_degree} or " if heaviest.max_degree else ""
        raise ValueError(
            f"degree {degree} needs finite moments of order {2 * degree}, and the tails of "
            f"{heaviest.label} (column {name!r}) are too heavy; pass {advice}robust=True"
        )
    return degree
