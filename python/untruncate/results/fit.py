"""The result of `fit`."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from untruncate._arrays import Floats, Ints, Names, frozen
from untruncate._options import RandomState, one_of, resolve_seed, whole_number
from untruncate.errors import EstimationError
from untruncate.families import Estimate, Family, Law, Settings
from untruncate.goodness import FitCheck, recorded_draws
from untruncate.learners import Candidate, Learner
from untruncate.learners.by_family import learn_set
from untruncate.results.base import Result, critical_value
from untruncate.results.intervals import Figure, correlation_figures, profile_bounds, share_figures
from untruncate.results.plot import plot_fit
from untruncate.results.text import Cells, Summary
from untruncate.rounding import Grid
from untruncate.sample import Sample
from untruncate.screening import listed_rows
from untruncate.selection import Selection
from untruncate.sets import Everything, Set
from untruncate.truncated import Truncated
from untruncate.uncertainty import MOST_DENSE, DenseUncertainty, MarginalUncertainty

if TYPE_CHECKING:
    import pandas as pd

#: A summary lists at most this many parameters, and as many derived figures.
_MOST_LISTED = 30
#: A saved fit keeps the joint covariance of at most this many parameters, else their variances.
_MOST_SAVED = 300
_SAVED_PLAIN = ("family", "names", "learned", "misfit", "notes")
_SAVED_NUMBERS = ("log_mass", "loglik", "n_rows", "monte_carlo_error")


@dataclass(frozen=True, eq=False)
class Recipe:
    """How a fit was made: enough to make it again on other rows."""

    family: Family
    settings: Settings
    grid: Grid
    working_set: Set
    #: A copy of some of the rows in the working set.
    preview: Floats
    learner: Learner | None = None


class Fit(Result):
    """The population behind truncated rows, and the rule that truncated them."""

    law: Law
    family: str
    names: Names
    survival_set: Set
    #: Whether the set was learned from the rows.
    learned: bool
    #: The rows in the survival set, frequency weights counted.
    n_rows: float
    #: Positions of the rows left out: beyond a learned edge or outside a known set, or wild.
    strays: Ints
    #: Each column's rounding step, 0 where values were taken as exact.
    resolution: Floats
    #: The Monte Carlo error as a share of the sampling error. `stderr` includes it.
    monte_carlo_error: float
    check: FitCheck | None = None
    #: For a soft edge, the chance that each row of an array is recorded.
    selection: Selection | None = None
    #: What the summary opens with when the family does not fit.
    misfit: str | None = None
    #: The extrapolation that the rows contradicted, when another answer is given in its place.
    rejected: "Fit | None" = None
    notes: tuple[str, ...] = ()
    _candidates: tuple[Candidate, ...] = ()
    _recipe: Recipe | None = None
    #: The sum over the rows of the untruncated log density.
    _log_density: float

    def __init__(self, estimate: Estimate, **attributes: Any) -> None:
        self._set(law=estimate.law, _uncertainty=estimate.uncertainty)
        self._set(monte_carlo_error=float(np.sqrt(estimate.monte_carlo_share)), **attributes)

    def _with(self, **attributes: Any) -> "Fit":
        twin = Fit.__new__(Fit)
        twin._set(**{**self.__dict__, **attributes})
        return twin

    @property
    def mean(self) -> Floats:
        return self.law.mean

    @property
    def cov(self) -> Floats:
        return self.law.cov

    @cached_property
    def log_mass(self) -> float:
        assert self._recipe is not None
        aligned, _ = self._recipe.grid.align(self.survival_set)
        settings = self._recipe.settings
        return min(
            self.law.log_mass(aligned, seed=settings.seed, n_threads=settings.n_threads), 0.0
        )

    @property
    def mass(self) -> float:
        """The share of the population that is recorded."""
        return float(np.exp(self.log_mass))

    @cached_property
    def loglik(self) -> float:
        return self._log_density - self.n_rows * self.log_mass

    @property
    def truncated(self) -> Truncated:
        """The fitted law of the recorded rows."""
        return Truncated(self.law, self.survival_set)

    @property
    def candidates(self) -> "pd.DataFrame":
        """The kinds of set that were tried, with their scores."""
        import pandas as pd

        rows = [dataclasses.astuple(candidate) for candidate in self._candidates]
        return pd.DataFrame(rows, columns=["name", "score", "note"]).set_index("name")

    def _labels(self) -> list[str]:
        return self.law.labels(self.names)

    def _values(self) -> Floats:
        return self.law.parameters()

    def conf_int(
        self,
        level: float = 0.95,
        *,
        method: str = "profile",
        n_resamples: int = 399,
        rng: RandomState = 0,
    ) -> "pd.DataFrame":
        """An interval for each of `params`, in the columns `lower` and `upper`.

        "profile" follows the likelihood's skew, "wald" is symmetric, and "bootstrap" refits, and
        relearns the set, on `n_resamples` samples from the fitted law.
        """
        if one_of("method", method, ("profile", "wald", "bootstrap")) == "bootstrap":
            critical_value(level)
            refits = self._bootstrap(whole_number("n_resamples", n_resamples, minimum=20), rng)
            # A refit with no finite maximum could have been beyond either end.
            tail = (1 - level) / 2 - np.isnan(refits[:, 0]).mean()
            if tail <= 0:
                raise EstimationError(
                    "too many resamples have no finite maximum to bound the parameters"
                )
            return self._bounds_frame(np.nanquantile(refits, [tail, 1 - tail], axis=0).T)
        return self._bounds_frame(
            self._wald_bounds(level) if method == "wald" else self._bounds(level)
        )

    def _bounds(self, level: float) -> Floats:
        if len(self._stderr) > MOST_DENSE // 2 or np.isnan(cov := self._uncertainty.matrix()).any():
            return self._wald_bounds(level)
        return profile_bounds(self.law, cov, critical_value(level))

    def _bootstrap(self, count: int, rng: RandomState) -> Floats:
        recipe = self._recipe
        if recipe is None or self.selection is not None or np.isnan(self.log_mass):
            raise ValueError(
                "the bootstrap needs a fresh fit with a sharp edge and a recovered law"
            )
        refits, first_seed = np.full((count, len(self._values())), np.nan), resolve_seed(rng)
        for number in range(count):
            settings = dataclasses.replace(recipe.settings, seed=(first_seed + 2 * number) % 2**64)
            within = self.survival_set
            rows = recorded_draws(self.law, within, recipe.grid, round(self.n_rows), settings)
            sample = Sample(rows, self.names, recipe.grid, n_threads=settings.n_threads)
            try:
                if recipe.learner is not None:
                    within = learn_set(recipe.learner, sample, recipe.family, settings).fitted_in
                refits[number] = recipe.family.fit_within(
                    sample.within(within), within, settings
                ).law.parameters()
            except EstimationError:
                continue
        return refits

    @cached_property
    def _log_mass_stderr(self) -> float:
        if self.log_mass == 0:
            return 0.0
        if self.selection is not None or np.isnan(self.log_mass) or len(self._stderr) > MOST_DENSE:
            return np.nan
        gradient = self.law.log_mass_gradient(self.survival_set)
        return float(np.sqrt(np.abs(gradient @ self._uncertainty.matrix() @ gradient)))

    def _figures(self, level: float, *, with_correlations: bool = True) -> list[Figure]:
        reach = critical_value(level)
        figures = share_figures(self.log_mass, self._log_mass_stderr, self.n_rows, reach)
        if with_correlations:
            figures += correlation_figures(self.law, self.names, self._uncertainty, reach)
        return figures

    def derived(self, level: float = 0.95) -> "pd.DataFrame":
        """The share kept, the rows never seen and the correlations, each with an interval."""
        import pandas as pd

        return pd.DataFrame(self._figures(level)).set_index("label").rename_axis(None)

    def summary(self) -> Summary:
        """The fit in words and a table. It prints as text and renders in a notebook."""
        parts: list[str | Cells] = [self.misfit] if self.misfit else []
        parts.append(Cells(self._facts()))
        labels, values = self._labels(), self._values()
        listed = len(labels) if len(labels) <= _MOST_LISTED else min(self.law.dim, _MOST_LISTED)
        if self._uncertainty.affordable:
            table = np.column_stack([values, self._stderr, self._bounds(0.95)])
            header = ("", "estimate", "stderr", "95% lower", "95% upper")
            parts.append(Cells([(labels[p], *table[p]) for p in range(listed)], header))
            if not np.isnan(self.log_mass):
                figures = self._figures(0.95, with_correlations=self.law.dim <= 8)
                shown = figures[2:] if self.log_mass == 0 else figures
                parts += [Cells(shown, ("", "estimate", "95% lower", "95% upper"))] * bool(shown)
        else:
            parts.append(Cells([(labels[p], values[p]) for p in range(listed)], ("", "estimate")))
        if listed < len(labels):
            parts.append(f"{len(labels) - listed} more parameters are in params and stderr.")
        if self._candidates:
            rows = [dataclasses.astuple(candidate) for candidate in self._candidates]
            parts.append(Cells(rows, ("candidate set", "score", "")))
        return Summary.of(*parts, *self.notes)

    def _facts(self) -> list[tuple[str, Any]]:
        rule: Any = self.survival_set if self.selection is None else self.selection
        source = "learned" if self.learned else "known"
        facts: list[tuple[str, Any]] = [
            ("Family", self.family),
            ("Rows", f"{self.n_rows:,.0f}"),
            (
                f"Rule ({source})",
                "no truncation" if isinstance(rule, Everything) and not self.learned else rule,
            ),
            ("Mass kept", self.mass),
            ("Log-likelihood", "-" if np.isnan(self.loglik) else f"{self.loglik:.3f}"),
        ]
        if self.strays.size:
            facts.append(("Strays left out", f"{self.strays.size}: {listed_rows(self.strays)}"))
        if self.resolution.any():
            steps = zip(self.names, self.resolution, strict=True)
            facts.append(
                ("Rounded to", ", ".join(f"{name}: {step:g}" for name, step in steps if step))
            )
        if self.monte_carlo_error >= 0.005:
            facts.append(
                ("Monte Carlo error", f"{self.monte_carlo_error:.0%} of the sampling error")
            )
        if self.check is not None:
            facts.append(("Goodness of fit", f"p = {self.check.pvalue:.2g}"))
        return facts

    def plot(self, kind: str = "population", *, columns: Sequence[str] | None = None) -> Any:
        """A Matplotlib figure of the two columns that changed most, or of `columns`.

        "population" shows the rows, the edge and the unseen part; "quantiles" compares the rows
        with the fit; "shrinkage" refits as the edge moves inward; "all" gives all of them.
        """
        return plot_fit(self, kind, columns)

    def _saved(self) -> dict[str, Any]:
        known = self._uncertainty.affordable
        stderr = self._stderr if known else np.full(len(self._values()), np.nan)
        whole = known and len(stderr) <= _MOST_SAVED
        return {
            **{
                name: getattr(self, name)
                for name in ("mean", "cov", "mass", *_SAVED_PLAIN, *_SAVED_NUMBERS)
            },
            "survival_set": self.survival_set.to_dict(),
            "law": self.law.to_dict(),
            "params": dict(zip(self._labels(), self._values().tolist(), strict=True)),
            "stderr": dict(zip(self._labels(), stderr.tolist(), strict=True)),
            "cov_params": self._uncertainty.matrix() if whole else None,
            "log_mass_stderr": self._log_mass_stderr if known else None,
            "strays": self.strays,
            "resolution": self.resolution,
            "check": self.check and dataclasses.asdict(self.check),
            "selection": self.selection and self.selection.to_dict(),
            "rejected": self.rejected and self.rejected.to_dict(),
            "candidates": [dataclasses.asdict(candidate) for candidate in self._candidates],
        }

    @classmethod
    def _restore(cls, data: dict[str, Any]) -> Self:
        def number(value: float | None, missing: float = np.nan) -> float:
            return missing if value is None else float(value)

        restored = cls.__new__(cls)
        restored._set(
            **{
                name: tuple(data[name]) if isinstance(data[name], list) else data[name]
                for name in _SAVED_PLAIN
            },
            **{name: number(data[name]) for name in _SAVED_NUMBERS},
            law=Law.from_dict(data["law"]),
            survival_set=Set.from_dict(data["survival_set"]),
            strays=frozen(data["strays"], np.intp),
            resolution=frozen(data["resolution"]),
            check=data["check"] and FitCheck(**data["check"]),
            selection=data["selection"] and Selection.from_dict(data["selection"]),
            rejected=data["rejected"] and Fit.from_dict(data["rejected"]),
            _candidates=tuple(
                Candidate(**{**own, "score": number(own["score"], -np.inf)})
                for own in data["candidates"]
            ),
            _log_mass_stderr=number(data["log_mass_stderr"]),
            _uncertainty=MarginalUncertainty(frozen(list(data["stderr"].values())) ** 2)
            if data["cov_params"] is None
            else DenseUncertainty(frozen(data["cov_params"])),
        )
        return restored

    def __repr__(self) -> str:
        return f"<Fit: {self.law!r} within {self.survival_set}; mass {self.mass:.3g}>"
