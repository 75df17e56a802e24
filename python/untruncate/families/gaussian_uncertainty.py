"""The sampling covariance of a Gaussian fit, from the structure that the fit itself used.

With x = center + lift @ y + residual, the truncated fit of y and the regression of x on y are
independent. Only the first needs an integral, so standard errors are cheap however wide x is.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from untruncate._arrays import Floats, Ints
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families.base import Settings
from untruncate.families.gaussian_cells import CellInformation
from untruncate.sample import Sample
from untruncate.sets import Set
from untruncate.uncertainty import Uncertainty

#: The information matrix has (forms**2 / 2)**2 entries, each an integral.
MOST_FORMS = 100


@dataclass(frozen=True, eq=False)
class GaussianUncertainty(Uncertainty):
    within: Set
    center: Floats
    lift: Floats
    #: The fitted law of y, and the covariance of the recorded x.
    reduced_mean: Floats
    reduced_cov: Floats
    cov: Floats
    free: list[int]
    rows: float
    settings: Settings
    #: Given where the edge runs between wide cells.
    cells: CellInformation | None

    @staticmethod
    def of(
        found: Any, sample: Sample, within: Set, settings: Settings, cells: CellInformation | None
    ) -> GaussianUncertainty:
        reduced, cov = found.reduced, found.law.cov + np.diag(sample.grid.variance)
        return GaussianUncertainty(
            within,
            found.center,
            found.lift,
            reduced.mean.copy(),
            reduced.cov.copy(),
            cov,
            found.free,
            sample.moments.weight,
            settings,
            cells,
        )

    @property
    def affordable(self) -> bool:
        return self.lift.shape[1] <= 60 and len(self.cov) ** 2 * len(self.free) < 1e8

    def variances(self) -> Floats:
        everything = np.arange(len(self._pairs[0]))
        return (
            np.einsum("ij,ij->i", self._root, self._root) + self._regression(everything, everything)
        ) / self.rows

    def block(self, indices: Ints) -> Floats:
        root = self._root[indices]
        return (root @ root.T + self._regression(indices[:, None], indices)) / self.rows

    @cached_property
    def _pairs(self) -> tuple[Ints, Ints]:
        """Each parameter as two columns. A mean pairs its column with an extra, constant one."""
        dim = len(self.cov)
        first, second = np.triu_indices(dim)
        return np.append(np.arange(dim), first), np.append(np.full(dim, dim), second)

    def _regression(self, p: Ints, q: Ints) -> Floats:
        """Covariances from the regression on y, whose rows have an identity second moment."""
        residual, design = self._regression_factors
        (i, j), (k, m) = ([side[at] for side in self._pairs] for at in (p, q))
        covariance = sum(
            residual[a, c] * design[b, e] for a, b in ((i, j), (j, i)) for c, e in ((k, m), (m, k))
        )
        if isinstance(self.settings.cov, str):
            dim = len(self.cov)
            free = ((i == j) | (j == dim)) & ((k == m) | (m == dim))
            return np.where(free, covariance, 0.0)
        return np.asarray(covariance)

    @cached_property
    def _regression_factors(self) -> tuple[Floats, Floats]:
        dim, fixed_cov = len(self.cov), self.settings.cov
        residual = np.pad(self.cov - self.lift @ self.reduced_cov @ self.lift.T, (0, 1))
        design = np.zeros((dim + 1, dim + 1))
        if fixed_cov is None:
            levers = np.vstack([self.lift @ self.reduced_cov, self.reduced_mean])
            design += levers @ levers.T
        if fixed_cov is None or isinstance(fixed_cov, str):
            design += residual / 2
        design[dim, dim] += 1
        if self.settings.mean is not None:
            design[dim] = design[:, dim] = 0
        return residual, design

    @cached_property
    def _root(self) -> Floats:
        """R with R @ R.T the part of the covariance that comes from the truncated fit, per row."""
        dim, forms = self.lift.shape
        if not self.free:
            return np.zeros((len(self._pairs[0]), 0))
        if forms > MOST_FORMS:
            raise ValueError(
                f"standard errors need a set of at most {MOST_FORMS} forms, not {forms}"
            )
        reduced, settings = core.Gaussian(self.reduced_mean, self.reduced_cov), self.settings
        within, information = self.within.native(dim), None
        if self.cells is not None:
            view = core.AffineView(within, self.center, self.lift)
            with suppress(EstimationError):  # An oracle of tiny mass cannot be drawn from.
                information = self.cells.matrix(reduced, view, settings)
        if information is None or settings.mass is not None:
            of_exact_rows, mass_gradient = core.gaussian_information(
                reduced, within, self.center, self.lift, settings.seed, settings.n_threads
            )
            information = of_exact_rows if information is None else information
        root = np.linalg.inv(np.linalg.cholesky(information[np.ix_(self.free, self.free)])).T
        if settings.mass is not None:
            known = root.T @ mass_gradient[self.free]
            root -= np.outer(root @ known, known) / (known @ known)
        # d cov = -P d(precision) P' and d mean = P (d shift - d(precision) mean), for P = lift cov.
        levers = np.vstack([self.lift @ self.reduced_cov, self.reduced_mean])
        left, right = (levers[side] for side in self._pairs)
        a, b = np.triu_indices(forms)
        by_precision = -(left[:, a] * right[:, b] + left[:, b] * right[:, a]) * np.where(
            a == b, 0.5**0.5, 1
        )
        by_shift = left * (self._pairs[1] == dim)[:, None]
        return np.hstack([by_shift, by_precision])[:, self.free] @ root

    def __getstate__(self) -> dict[str, Any]:
        # An oracle may not survive pickling, so use it while it is here.
        extra = {"_root": self._root} if self.within.opaque and self.affordable else {}
        return {**self.__dict__, **extra}
