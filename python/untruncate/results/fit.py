"""The result of `fit`."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
lazy import pandas as pd

from untruncate._arrays import Floats, Ints, Names
from untruncate._options import RandomState, fraction, one_of, resolve_seed, whole_number
from untruncate.errors import EstimationError
from untruncate.families import Estimate, Gaussian, Law
from untruncate.goodness import FitCheck
from untruncate.learners import Candidate
from untruncate.results.base import Result, critical_value
from untruncate.results.intervals import (
    Figure,
    correlation_figures,
    percentile_bounds,
    profile_bounds,
    share_figures,
)
from untruncate.results.plot import plot_fit
from untruncate.results.recipe import Recipe
from untruncate.results.saving import restored_attributes, saved_fields
from untruncate.results.summary import summarise
from untruncate.results.text import Summary
from untruncate.selection import Selection
from untruncate.sets import Set
from untruncate.truncated import Truncated
from untruncate.uncertainty import MOST_DENSE, BiasedUncertainty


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
    rejected: Fit | None = None
    notes: tuple[str, ...] = ()
    _candidates: tuple[Candidate, ...] = ()
    _recipe: Recipe | None = None
    #: The sum over the rows of the untruncated log density.
    _log_density: float
    #: Of the working set, if the cells between it and the edge may be only partly filled.
    _working_log_mass: float | None = None
    _working_loglik: float | None = None

    def __init__(self, estimate: Estimate, **attributes: Any) -> None:
        self._set(law=estimate.law, _uncertainty=estimate.uncertainty)
        self._set(monte_carlo_error=float(np.sqrt(estimate.monte_carlo_share)), **attributes)

    def _with(self, **attributes: Any) -> Fit:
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
        return self._integrated_log_mass()

    def _integrated_log_mass(self) -> float:
        assert self._recipe is not None
        aligned, _ = self._recipe.grid.align(
            self.survival_set, gaussian=isinstance(self.law, Gaussian)
        )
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
        if self._working_log_mass is None or self._recipe is None:
            return self._log_density - self.n_rows * self.log_mass
        # The cells along the edge are thinned alike, to the count of their rows.
        used, inner = self._recipe.share_used, self._working_log_mass
        seen, rise, thinning = 1 / used - 1, self._integrated_log_mass() - inner, 0.0
        if rise > 0:
            thinning = (1 - used) * (np.log(seen / -np.expm1(-rise)) - rise)
        return float(self._log_density + self.n_rows * (thinning - inner + np.log(used)))

    @property
    def truncated(self) -> Truncated:
        """The fitted law of the recorded rows."""
        return Truncated(self.law, self.survival_set)

    @property
    def candidates(self) -> pd.DataFrame:
        """The kinds of set that were tried, with their scores."""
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
    ) -> pd.DataFrame:
        """An interval for each of `params`, in the columns `lower` and `upper`.

        "profile" follows the likelihood's skew, "wald" is symmetric, and "bootstrap" refits, and
        relearns the set, on `n_resamples` samples from the fitted law.
        """
        if one_of("method", method, ("profile", "wald", "bootstrap")) != "bootstrap":
            return self._bounds_frame(
                self._wald_bounds(level) if method == "wald" else self._bounds(level)
            )
        recipe = self._recipe
        if recipe is None or recipe.draws is not None or self.selection or np.isnan(self.log_mass):
            raise ValueError("the bootstrap needs a fresh, corrected fit with one sharp rule")
        count, level = (
            whole_number("n_resamples", n_resamples, minimum=20),
            fraction("level", level),
        )
        seed = resolve_seed(rng)
        refits = recipe.bootstrap(self.law, self.survival_set, round(self.n_rows), count, seed)
        if isinstance(self._uncertainty, BiasedUncertainty):
            biases = self._uncertainty.biases.T
            refits += np.random.default_rng(seed).normal(size=(count, len(biases))) @ biases
        return self._bounds_frame(percentile_bounds(refits, level))

    def _bounds(self, level: float) -> Floats:
        if len(self._stderr) > MOST_DENSE // 2 or np.isnan(self._uncertainty.matrix()).any():
            return self._wald_bounds(level)
        return profile_bounds(self.law, self._uncertainty, critical_value(level))

    @cached_property
    def _log_mass_stderr(self) -> float:
        if self.log_mass == 0:
            return 0.0
        if self.selection is not None or np.isnan(self.log_mass) or len(self._stderr) > MOST_DENSE:
            return np.nan
        recipe = self._recipe
        assert recipe is not None
        # The rows between the working set and the edge have told their number, or nearly.
        aligned, _ = recipe.grid.align(recipe.working_set, gaussian=isinstance(self.law, Gaussian))
        counted = (1 / recipe.share_used - 1) / self.n_rows
        try:
            gradient = self.law.log_mass_gradient(aligned)
        except EstimationError:
            return np.nan  # The set is too small to hit.
        errors, biases = self._uncertainty, np.zeros(0)
        if isinstance(errors, BiasedUncertainty):
            # What a layer lacks is missing from the share kept, as well as from the fit.
            biases = (gradient @ errors.directions - recipe.layer_shares) * errors.sizes[:, 0]
            errors = errors.inner
        return float(
            np.sqrt(abs(gradient @ errors.matrix() @ gradient) + counted + biases @ biases)
        )

    def _figures(self, level: float, *, with_correlations: bool = True) -> list[Figure]:
        reach = critical_value(level)
        figures = share_figures(self.log_mass, self._log_mass_stderr, self.n_rows, reach)
        if with_correlations:
            bounds = partial(self._bounds, level)
            figures += correlation_figures(self.law, self.names, self._uncertainty, reach, bounds)
        return figures

    def derived(self, level: float = 0.95) -> pd.DataFrame:
        """The share kept, the rows never seen and the correlations, each with an interval."""
        return pd.DataFrame(self._figures(level)).set_index("label").rename_axis(None)

    def summary(self) -> Summary:
        """The fit in words and a table. It prints as text and renders in a notebook."""
        return summarise(self)

    def plot(self, kind: str = "population", *, columns: Sequence[str] | None = None) -> Any:
        """A Matplotlib figure of the two columns that changed most, or of `columns`.

        "population" shows the rows, the edge and the unseen part; "quantiles" compares the rows
        with the fit; "shrinkage" refits as the edge moves inward; "all" gives all of them.
        """
        return plot_fit(self, kind, columns)

    def _saved(self) -> dict[str, Any]:
        return saved_fields(self)

    @classmethod
    def _restore(cls, data: dict[str, Any]) -> Self:
        restored = cls.__new__(cls)
        restored._set(**restored_attributes(data))
        return restored

    def __repr__(self) -> str:
        return f"<Fit: {self.law!r} within {self.survival_set}; mass {self.mass:.3g}>"
