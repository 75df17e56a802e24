"""Coefficients in the data's units with their covariance, from either likelihood."""

from dataclasses import dataclass, replace

import numpy as np

from untruncate._arrays import Floats
from untruncate.regression.likelihood import Model, Rows, Sums


@dataclass(frozen=True, eq=False)
class Solution:
    #: The intercept if there is one, the slopes, and sigma.
    values: Floats
    cov: Floats
    #: Of y given x and its limits.
    loglik: float
    n_rows: float
    log_mass: float
    log_mass_stderr: float
    #: See `Regression.likelihood`.
    likelihood: str = "conditional"

    @staticmethod
    def of(rows: Rows, model: Model, sums: Sums, meat: Floats | None = None) -> "Solution":
        """Only the centre and the intercept of `rows` are read, so any chunk will do.

        `meat` is the covariance of the summed scores, if not the model's own.
        """
        sizes = np.sqrt(np.outer(*[sums.information.diagonal()] * 2))
        natural = np.linalg.inv(sums.information / sizes) / sizes
        if meat is not None:
            natural = natural @ meat @ natural
        values = np.append(*model)
        jacobian = model.sigma * np.eye(len(values))
        jacobian[-1, -1] /= 2
        if rows.intercept:
            values[0] += rows.centre[-1] - rows.centre[:-1] @ values[1:-1]
            jacobian[0, 1:-1] = -model.sigma * rows.centre[:-1]
        gradient = sums.population_gradient / sums.population
        # The scatter of the count itself, less the part that a constant chance would also have.
        mass = sums.weight / sums.population
        uneven = sums.population_variance / sums.population**2 - (1 - mass) / sums.weight
        stderr = np.sqrt(max(gradient @ natural @ gradient, 0) + max(uneven, 0))
        log_mass = float(np.log(mass)) if mass < 1 - 1e-12 else 0.0
        cov = jacobian @ natural @ jacobian.T
        return Solution(values, cov, sums.loglik, sums.weight, log_mass, float(stderr))

    def among(self, n_rows: float) -> "Solution":
        """For more survivors than were fitted, which raise the share kept by their count."""
        log_mass = min(self.log_mass + np.log(n_rows / self.n_rows), 0.0)
        stderr = np.sqrt(self.log_mass_stderr**2 + max(1 / self.n_rows - 1 / n_rows, 0))
        return replace(self, n_rows=n_rows, log_mass=log_mass, log_mass_stderr=float(stderr))

    def model(self, rows: Rows) -> Model:
        """In the centred variables of `rows`."""
        coefficients = self.values[:-1].copy()
        if rows.intercept:
            coefficients[0] -= rows.centre[-1] - rows.centre[:-1] @ coefficients[1:]
        return Model(coefficients, float(self.values[-1]))
