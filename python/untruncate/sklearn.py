"""scikit-learn estimators. Import this module yourself: `import untruncate` does not."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
lazy import pandas as pd

from untruncate._arrays import Floats
from untruncate.estimation import fit
from untruncate.regression import regress
from untruncate.sets import Everything, Set

__all__ = ["TruncatedCovariance", "TruncatedRegressor"]


def _shared_options(estimator: Any) -> dict[str, Any]:
    seed, jobs = estimator.random_state, estimator.n_jobs
    if isinstance(seed, np.random.RandomState):
        seed = int(check_random_state(seed).randint(2**31))
    return {
        "within": estimator.within,
        "resolution": estimator.resolution,
        "rng": seed,
        "n_threads": None if jobs == -1 else jobs or 1,
    }


def _named(estimator: Any, rows: Floats) -> Any:
    names = getattr(estimator, "feature_names_in_", None)
    if names is None:
        return rows
    return pd.DataFrame(rows, columns=names, copy=False)


def _exact_line(rows: Floats, response: Floats, intercept: bool) -> Floats | None:
    """The slopes, then the intercept, if they leave no noise for truncation to bias."""
    for count in (2 * rows.shape[1] + 20, len(rows)):  # A few rows nearly always say no.
        design = np.column_stack([rows[:count], np.full(len(rows[:count]), float(intercept))])
        line = np.linalg.lstsq(design, response[:count], rcond=None)[0]
        if np.abs(design @ line - response[:count]).max() > 1e-10 * np.abs(response).max():
            return None
    return line


class TruncatedCovariance(EmpiricalCovariance):
    """The mean and covariance of the population behind truncated rows; see `untruncate.fit`.

    After `fit` it has `location_`, `covariance_`, `precision_`, `survival_set_`, `mass_`, and the
    whole result as `result_`. `mahalanobis` and `error_norm` refer to the population.
    """

    store_precision = True

    def __init__(
        self,
        *,
        within: Any = "auto",
        resolution: Any = "auto",
        mass: float | None = None,
        min_mass: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.within = within
        self.resolution = resolution
        self.mass = mass
        self.min_mass = min_mass
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = validate_data(self, X, dtype=[np.float64, np.float32], ensure_min_samples=2)
        self.result_ = fit(
            _named(self, rows), mass=self.mass, min_mass=self.min_mass, **_shared_options(self)
        )
        self.location_ = np.array(self.result_.mean)
        self.survival_set_, self.mass_ = self.result_.survival_set, self.result_.mass
        self._set_covariance(np.array(self.result_.cov))
        return self

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log likelihood of those rows that lie in the survival set."""
        check_is_fitted(self)
        densities = self.result_.truncated.logpdf(validate_data(self, X, reset=False))
        inside = densities > -np.inf
        return float(densities[inside].mean()) if inside.any() else -np.inf


class TruncatedRegressor(RegressorMixin, BaseEstimator):
    """The population's linear model from truncated rows; see `untruncate.regress`.

    After `fit` it has `coef_`, `intercept_`, `sigma_`, `survival_set_` and `result_`. `predict`
    gives the mean in the population, or with `among="survivors"` among the rows that would be
    recorded, which is the one to score against held-out truncated rows. If the response has no
    noise at all, the line is exact and `result_` is None.
    """

    def __init__(
        self,
        *,
        lower: float | None = None,
        upper: float | None = None,
        within: Any = "auto",
        among: str = "population",
        fit_intercept: bool = True,
        resolution: Any = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.lower = lower
        self.upper = upper
        self.within = within
        self.among = among
        self.fit_intercept = fit_intercept
        self.resolution = resolution
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        rows, response = validate_data(
            self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2
        )
        if (line := _exact_line(rows, response, self.fit_intercept)) is not None:
            self.coef_, self.intercept_, self.sigma_ = line[:-1], line[-1], 0.0
            self.result_: Any = None
            self.survival_set_: Set = Everything()
            return self
        self.result_ = regress(
            response,
            _named(self, rows),
            lower=self.lower,
            upper=self.upper,
            intercept=self.fit_intercept,
            **_shared_options(self),
        )
        self.coef_, self.intercept_ = np.array(self.result_.coef), self.result_.intercept
        self.sigma_, self.survival_set_ = self.result_.sigma, self.result_.survival_set
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        if self.result_ is None:
            return rows @ self.coef_ + self.intercept_
        return self.result_.predict(_named(self, rows), among=self.among)
