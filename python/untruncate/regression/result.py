"""The result of `regress`."""

import dataclasses
import math
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy import pandas as pd
lazy from scipy.special import stdtr

from untruncate._arrays import Floats, Ints, frozen
from untruncate._options import one_of, resolve_threads
from untruncate.goodness import FitCheck
from untruncate.regression.design import Terms, per_row
from untruncate.regression.intervals import profile_bounds
from untruncate.regression.likelihood import Rows, within_limits
from untruncate.regression.limits import given_limits, set_limits
from untruncate.regression.plot import plot_regression
from untruncate.regression.solution import Solution
from untruncate.regression.uncounted import uncounted_share
from untruncate.results.base import Result, critical_value
from untruncate.results.intervals import Figure, share_figures
from untruncate.results.text import Cells, Summary
from untruncate.rounding import between_cells
from untruncate.screening import listed_rows
from untruncate.sets import Everything, Set
from untruncate.uncertainty import DenseUncertainty

#: Attributes that `to_dict` saves as they are.
_PLAIN = (
    "learned",
    "cov_type",
    "n_missing",
    "resolution",
    "misfit",
    "_origin",
    "_by_row",
    "_uncounted",
)
_LIKELIHOODS = {
    "conditional": "of y given x",
    "joint": "with Gaussian covariates",
    "log scale": "of y given x, with Gaussian noise in log y",
    "uncorrected": "as if nothing was cut",
}


class Regression(Result):
    """The linear model of the population behind truncated rows. `params` ends with sigma."""

    terms: Terms
    #: Over the columns [X, y]. If the limits differ by row, the box that spans them.
    survival_set: Set
    learned: bool = False
    #: "model", "robust" or "cluster".
    cov_type: str = "model"
    #: Rows dropped for a missing value.
    n_missing: int = 0
    #: Positions of the rows left out: beyond a learned edge or outside known limits, or wild.
    strays: Ints = frozen([], np.intp)
    #: The step that the response was rounded to, or 0.
    resolution: float = 0.0
    check: FitCheck | None = None
    misfit: str | None = None
    #: The extrapolation that the rows contradicted, when another answer is given in its place.
    rejected: Regression | None = None
    notes: tuple[str, ...] = ()
    _solution: Solution
    #: A value on the response's grid.
    _origin: float = 0.0
    #: For each limit that differs by row: the column that held it, or None for an array.
    _by_row: dict[str, str | None] | None = None
    #: A copy of some of the rows.
    _preview: Rows | None = None

    def __init__(
        self, solution: Solution, terms: Terms, survival_set: Set, **attributes: Any
    ) -> None:
        self._set(_solution=solution, _uncertainty=DenseUncertainty(frozen(solution.cov)))
        self._set(terms=terms, survival_set=survival_set.named(terms.columns), **attributes)

    def _labels(self) -> list[str]:
        return [*self.terms.names, "sigma"]

    def _values(self) -> Floats:
        return self._solution.values

    @property
    def coef(self) -> Floats:
        """The slopes, without the intercept or sigma."""
        return frozen(self._values()[self.terms.intercept : -1])

    @property
    def intercept(self) -> float:
        return float(self._values()[0]) if self.terms.intercept else 0.0

    @property
    def sigma(self) -> float:
        return float(self._values()[-1])

    @property
    def likelihood(self) -> str:
        """Usually "conditional", of y given x, or "joint", which takes x to be Gaussian too.

        In place of a rejected extrapolation it is "log scale" or "uncorrected".
        """
        return self._solution.likelihood

    @property
    def loglik(self) -> float:
        """Of y given x, whichever likelihood was maximised."""
        return self._solution.loglik

    @property
    def n_rows(self) -> float:
        return self._solution.n_rows

    @property
    def mass(self) -> float:
        """The share kept. A conditional fit counts only members whose x can be recorded at all."""
        return math.exp(self._solution.log_mass)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided, against zero."""
        sizes = np.abs(self._values() / self._stderr)
        if (freedom := self._solution.freedom).size:
            return self._series(2 * stdtr(freedom, -sizes), "p")
        return self._series(np.array([math.erfc(size / math.sqrt(2)) for size in sizes]), "p")

    def conf_int(self, level: float = 0.95, *, method: str = "profile") -> pd.DataFrame:
        """An interval for each of `params`: with the likelihood's skew, or symmetric for "wald"."""
        if one_of("method", method, ("profile", "wald")) == "wald":
            return self._bounds_frame(self._wald_bounds(level))
        return self._bounds_frame(profile_bounds(self._solution, level))

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """The coefficient table, with statsmodels' column names."""
        tail = (1 - level) / 2
        table = self.params.to_frame("coef")
        table["std err"], table["z"] = self._stderr, self._values() / self._stderr
        table["P>|z|"] = self.pvalues.to_numpy()
        table[[f"[{tail:.3g}", f"{1 - tail:.4g}]"]] = self.conf_int(level).to_numpy()
        return table

    def _figures(self, level: float) -> list[Figure]:
        own, reach = self._solution, critical_value(level)
        return share_figures(own.log_mass, own.log_mass_stderr, own.n_rows, reach, self._uncounted)

    @cached_property
    def _uncounted(self) -> float:
        if self._preview is None or self.likelihood != "conditional":
            return 0.0
        return uncounted_share(self._preview, self._solution.model(self._preview), self.n_rows)

    def derived(self, level: float = 0.95) -> pd.DataFrame:
        """The share kept and the rows never seen, each with an interval."""
        return pd.DataFrame(self._figures(level)).set_index("label").rename_axis(None)

    def predict(
        self, new: Any, *, among: str = "population", lower: Any = None, upper: Any = None
    ) -> Floats:
        """The mean response at each row of `new`, in the "population" or among "survivors".

        Survivors pass the fit's own rule, unless `lower` or `upper` gives other limits. The mean is
        NaN where a covariate is missing or nothing can survive.
        """
        covariates = self.terms.encode(new)
        means = self.intercept + covariates @ self.coef
        if one_of("among", among, ("population", "survivors")) == "population":
            if lower is not None or upper is not None:
                raise ValueError('lower and upper apply only with among="survivors"')
            return means
        low, high = self._limits_at(new, np.column_stack([covariates, means]), lower, upper)
        origin, step = np.array(self._origin), np.array(self.resolution)
        low, high = between_cells(low, origin, step), -between_cells(-high, -origin, step)
        known = np.isfinite(means) & ~(np.isnan(low) | np.isnan(high)).any(axis=1)
        low, high = (np.where(known[:, None], ends, 0) for ends in (low, high))
        return np.where(
            known, within_limits(low, high, np.nan_to_num(means), self.sigma)[1], np.nan
        )

    def _limits_at(
        self, new: Any, columns: Floats, lower: Any, upper: Any
    ) -> tuple[Floats, Floats]:
        given = {"lower": lower, "upper": upper}
        if lower is None and upper is None:
            own = set_limits(
                self.survival_set, np.nan_to_num(columns), self.sigma, resolve_threads(None)
            )
            if not self._by_row:
                return own
            if None in self._by_row.values():
                raise ValueError("the fit's limits differed by row, so pass lower or upper for new")
            given = {"lower": own[0][0, 0], "upper": own[1][0, 0]} | self._by_row
        low, high = (
            None if value is None else per_row(name, value, new, len(columns))
            for name, value in given.items()
        )
        return given_limits(low, high, np.arange(len(columns)))

    def summary(self) -> Summary:
        """The fit in words and a table. It prints as text and renders in a notebook."""
        table = self.table()
        rows = [(label, *row) for label, row in zip(table.index, table.to_numpy(), strict=True)]
        rows = [(*row[:3], f"{row[3]:.2f}", f"{row[4]:.3f}", *row[5:]) for row in rows]
        parts: list[str | Cells] = [self.misfit] if self.misfit else []
        parts += [Cells(self._facts()), Cells(rows, ("", *table.columns))]
        if self.mass < 1:
            parts.append(Cells(self._figures(0.95), ("", "estimate", "95% lower", "95% upper")))
        return Summary.of(*parts, *self.notes)

    def _facts(self) -> list[tuple[str, Any]]:
        rule: Any = self.survival_set
        if self._by_row:
            rule = f"limits by row, spanning {rule}"
        elif isinstance(rule, Everything) and not self.learned:
            rule = "no truncation"
        facts: list[tuple[str, Any]] = [
            ("Response", self.terms.response),
            ("Rows", f"{self.n_rows:,.0f}"),
            (f"Rule ({'learned' if self.learned else 'known'})", rule),
            ("Likelihood", f"{self.likelihood}, {_LIKELIHOODS[self.likelihood]}"),
            ("Log-likelihood", f"{self.loglik:.3f}"),
            ("Standard errors", self.cov_type),
        ]
        if self.strays.size:
            facts.append(("Strays left out", f"{self.strays.size}: {listed_rows(self.strays)}"))
        if self.resolution:
            facts.append(("Rounded to", f"{self.resolution:g}"))
        if self.check is not None:
            facts.append(("Goodness of fit", f"p = {self.check.pvalue:.2g}"))
        return facts

    def plot(self) -> Any:
        """A matplotlib figure: the rows against the population's mean, and a quantile plot."""
        if self._preview is None:
            raise ValueError("a result that was read back from a dict holds no rows to plot")
        return plot_regression(
            self._preview, self._solution.model(self._preview), self.terms.response
        )

    def _saved(self) -> dict[str, Any]:
        labels, own = self._labels(), self._solution
        return {
            "params": dict(zip(labels, own.values.tolist(), strict=True)),
            "stderr": dict(zip(labels, self._stderr.tolist(), strict=True)),
            "mass": self.mass,
            "survival_set": self.survival_set.to_dict(),
            **{key: np.asarray(value).tolist() for key, value in vars(own).items()},
            **{key.lstrip("_"): getattr(self, key) for key in _PLAIN},
            "strays": self.strays.tolist(),
            "check": None if self.check is None else dataclasses.asdict(self.check),
            "rejected": self.rejected and self.rejected.to_dict(),
            "notes": list(self.notes),
            "terms": self.terms.to_dict(),
        }

    @classmethod
    def _restore(cls, data: dict[str, Any]) -> Self:
        """A formula's terms are Python expressions that `predict` runs: read only trusted files."""
        fields = {field.name: data[field.name] for field in dataclasses.fields(Solution)}
        fields = {name: np.nan if value is None else value for name, value in fields.items()}
        fields.update({name: frozen(own) for name, own in fields.items() if isinstance(own, list)})
        return cls(
            Solution(**fields),
            Terms.from_dict(data["terms"]),
            Set.from_dict(data["survival_set"]),
            strays=frozen(data["strays"], np.intp),
            check=data["check"] and FitCheck(**data["check"]),
            rejected=data["rejected"] and Result.from_dict(data["rejected"]),
            notes=tuple(data["notes"]),
            **{key: data[key.lstrip("_")] for key in _PLAIN},
        )

    def __repr__(self) -> str:
        return f"<Regression of {self.terms.response} within {self.survival_set}>"
