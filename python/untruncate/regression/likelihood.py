"""The likelihood of y given x and its limits: sums that merge across chunks, and their solver."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from untruncate._arrays import Bools, Floats, Names
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.rounding import between_cells
from untruncate.sample import transformed

#: Rows in the subsample whose fit starts that of a much longer table.
_PILOT_ROWS = 5000


class Model(NamedTuple):
    """`y - centre[-1] = [1, x - centre[:-1]] @ coefficients + sigma * z`."""

    coefficients: Floats
    sigma: float


class Sums(NamedTuple):
    """One pass over some rows; see `RegressionSums` in solve/regression_sums.hpp."""

    weight: float
    loglik: float
    score: Floats
    information: Floats
    population: float
    population_variance: float
    population_gradient: Floats

    def merge(self, other: Sums) -> Sums:
        return Sums(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))  # type: ignore[operator]


#: Sums all rows under a model, wherever the rows are kept.
type Pass = Callable[[Model], Sums]


@dataclass(frozen=True)
class Rows:
    """Rows of a regression, or one chunk of them. All chunks must share `centre`."""

    covariates: Floats
    response: Floats
    #: Near the means of the covariates and the response; zeros if there is no intercept.
    centre: Floats
    intercept: bool = True
    #: A column per interval, and one row for all or one per observation.
    lower: Floats = field(default_factory=lambda: np.full((1, 1), -np.inf))
    upper: Floats = field(default_factory=lambda: np.full((1, 1), np.inf))
    weights: Floats | None = None
    #: The response's grid, or 0. The limits must then lie midway between grid points.
    step: float = 0.0
    #: One of those points.
    origin: float = 0.0
    n_threads: int = 1

    def __len__(self) -> int:
        return len(self.response)

    def take(self, which: Any) -> Rows:
        if isinstance(which, np.ndarray) and which.dtype == bool:
            which = np.flatnonzero(which)
        # `take` is several times quicker than indexing, but copies what is not row-major first.
        direct = isinstance(which, np.ndarray) and self.covariates.flags.c_contiguous
        lower, upper = (
            ends if len(ends) == 1 else ends[which] for ends in (self.lower, self.upper)
        )
        return replace(
            self,
            covariates=self.covariates.take(which, axis=0) if direct else self.covariates[which],
            response=self.response[which],
            lower=lower,
            upper=upper,
            weights=None if self.weights is None else self.weights[which],
        )

    def count(self, which: Bools) -> float:
        """The weight of these rows."""
        return float(which.sum() if self.weights is None else self.weights[which].sum())

    def thinned(self, size: int) -> Rows:
        return self.take(spread_rows(len(self), size))

    def limited(self, lower: Floats, upper: Floats) -> Rows:
        """With these closed limits on the response as it was recorded."""
        if self.step:
            grid = np.array(self.origin), np.array(self.step)
            lower, upper = between_cells(lower, *grid), -between_cells(-upper, -grid[0], grid[1])
        return replace(self, lower=lower, upper=upper)

    def unlimited(self) -> Rows:
        """The same rows as least squares sees them."""
        plain = Rows(
            self.covariates, self.response, self.centre, self.intercept, origin=self.origin
        )
        return replace(plain, weights=self.weights, n_threads=self.n_threads)

    def sums(self, model: Model) -> Sums:
        return Sums(*core.regression_sums(*self._arguments(model)))

    def scores(self, model: Model) -> Floats:
        """Each row's term of `Sums.score`, before weighting."""
        return core.regression_scores(*self._arguments(model))

    def residual_variances(self, model: Model) -> Floats:
        """Of each response within its limits, as a share of the noise's."""
        means = self.fitted(model)[:, None]
        return core.normal_rows(
            *((ends - means) / model.sigma for ends in (self.lower, self.upper))
        )[2]

    def fitted(self, model: Model) -> Floats:
        """The population's mean response at each row."""
        slopes = model.coefficients[self.intercept :]
        level = self.centre[-1] + (model.coefficients[0] if self.intercept else 0)
        return self.along(slopes) + level

    def along(self, slopes: Floats) -> Floats:
        """The centred covariates times `slopes`."""
        return transformed(self.covariates, self.centre[:-1], slopes[:, None], self.n_threads)[:, 0]

    def _arguments(self, model: Model) -> tuple[Any, ...]:
        weights = np.empty((0, 1)) if self.weights is None else self.weights[:, None]
        columns = (self.covariates, self.response[:, None], self.lower, self.upper, weights)
        return (*columns, self.centre, self.intercept, self.step, *model, self.n_threads)


def spread_rows(count: int, size: int) -> Any:
    """An index of up to `size` of `count` rows, evenly spread."""
    return slice(None) if count <= size else core.spread_positions(count, size)


def within_limits(
    lower: Floats, upper: Floats, means: Floats, sigma: float
) -> tuple[Floats, Floats]:
    """Each row's log chance of passing its limits, and its mean response if it does."""
    ends = ((limits - means[:, None]) / sigma for limits in (lower, upper))
    log_mass, shift, _ = core.normal_rows(*ends)
    return log_mass, means + sigma * shift


def least_squares(total: Pass, terms: Names, spread: float) -> Model:
    """`total` sums `Rows.unlimited()`; `spread` is the rough size of the centred response."""
    _require_full_rank(total(Model(np.zeros(len(terms)), spread)).information[:-1, :-1], terms)
    return Model(*core.least_squares(lambda *model: total(Model(*model)), len(terms), spread))


def maximise(total: Pass, start: Model, tolerance: float = 1e-16) -> tuple[Model, Sums]:
    """The maximum-likelihood model and the sums there."""
    coefficients, sigma, sums = core.fit_regression(
        lambda *model: total(Model(*model)), *start, tolerance
    )
    return Model(coefficients, sigma), Sums(*sums)


def fit_rows(rows: Rows, terms: Names) -> tuple[Model, Sums]:
    """`maximise` for rows in memory."""
    if len(rows) > 4 * _PILOT_ROWS:
        try:
            start, _ = fit_rows(rows.thinned(_PILOT_ROWS), terms)
            # A subsample with a finite maximum proves one for all rows, so steps shrink
            # quadratically and the one after a loose tolerance is exact enough.
            return maximise(rows.sums, start, tolerance=5e-8)
        except ValueError, EstimationError:
            pass  # The subsample may have missed a rare level; all rows decide.
    spread = float(np.abs(rows.response - rows.centre[-1]).mean())
    if spread == 0 or np.ptp(rows.response) == 0:
        raise ValueError("the response is constant")
    return maximise(rows.sums, least_squares(rows.unlimited().sums, terms, spread))


def first_dependent(gram: Floats) -> tuple[int, Floats] | None:
    """The first column that earlier ones reproduce, and their standardised shares in it."""
    sizes = np.sqrt(gram.diagonal())
    cosines = gram / np.outer(*[np.where(sizes > 0, sizes, 1)] * 2)
    rest = cosines.copy()
    for j in range(len(gram)):
        if rest[j, j] < 1e-12:
            return j, np.linalg.solve(cosines[:j, :j], cosines[:j, j]).astype(np.float64)
        rest[j + 1 :, j + 1 :] -= np.outer(rest[j + 1 :, j], rest[j + 1 :, j] / rest[j, j])
    return None


def _require_full_rank(gram: Floats, terms: Names) -> None:
    if not np.isfinite(gram).all():
        raise ValueError("the covariates are too large to square; rescale them")
    if (found := first_dependent(gram)) is None:
        return
    column, shares = found
    partners = [repr(terms[j]) for j in np.flatnonzero(np.abs(shares) > 1e-5)]
    reason = f"is a combination of {', '.join(partners)}"
    if partners in ([], ["'Intercept'"]):
        reason = "is constant"
    raise ValueError(f"the design is rank-deficient: column {terms[column]!r} {reason}")
