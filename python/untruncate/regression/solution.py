"""Coefficients in the data's units with their covariance, from either likelihood."""

import math
from dataclasses import dataclass, field, replace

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
    #: A row per layer in doubt: its `Doubt`, then how `values` would move if it were doubled.
    doubts: Floats = field(default_factory=lambda: np.empty(0))
    #: For clustered errors, the degrees of freedom of each one.
    freedom: Floats = field(default_factory=lambda: np.empty(0))
    #: And the skewness that each estimate takes from the variance between clusters.
    skew: Floats = field(default_factory=lambda: np.empty(0))

    @staticmethod
    def of(rows: Rows, model: Model, sums: Sums, meat: Floats | None = None) -> Solution:
        """Only the centre and the intercept of `rows` are read, so any chunk will do.

        `meat` is the covariance of the summed scores, if not the model's own.
        """
        natural, jacobian = _inverse(sums.information), _jacobian(rows, model)
        if meat is not None:
            natural = natural @ meat @ natural
        values = np.append(*model)
        if rows.intercept:
            values[0] += rows.centre[-1] - rows.centre[:-1] @ values[1:-1]
        gradient = sums.population_gradient / sums.population
        # The scatter of the count itself, less the part that a constant chance would also have.
        mass = sums.weight / sums.population
        uneven = sums.population_variance / sums.population**2 - (1 - mass) / sums.weight
        stderr = np.sqrt(max(float(gradient @ natural @ gradient), 0) + max(uneven, 0))
        log_mass = float(np.log(mass)) if mass < 1 - 1e-12 else 0.0
        cov = jacobian @ natural @ jacobian.T
        return Solution(values, cov, sums.loglik, sums.weight, log_mass, float(stderr))

    def among(self, n_rows: float) -> Solution:
        """For more survivors than were fitted, which raise the share kept by their count."""
        log_mass = min(self.log_mass + np.log(n_rows / self.n_rows), 0.0)
        stderr = np.sqrt(self.log_mass_stderr**2 + max(1 / self.n_rows - 1 / n_rows, 0))
        return replace(self, n_rows=n_rows, log_mass=log_mass, log_mass_stderr=float(stderr))

    def with_doubts(self, rows: Rows, sizes: Floats, pulls: Floats, lost: Floats) -> Solution:
        """Each layer has a `Doubt`, and the summed scores and the count of its rows."""
        sums = rows.sums(model := self.model(rows))
        moves = pulls @ _inverse(sums.information)
        directions = moves @ _jacobian(rows, model).T
        biases = sizes[:, :1] * directions
        of_mass = np.abs(moves @ sums.population_gradient / sums.population) + lost / sums.weight
        return replace(
            self,
            cov=self.cov + biases.T @ biases,
            log_mass_stderr=math.hypot(self.log_mass_stderr, *(sizes[:, 0] * of_mass)),
            doubts=np.hstack([sizes, directions]),
        )

    def in_clusters(self, rows: Rows, sums: Sums, totals: Floats) -> Solution:
        """Given each cluster's summed scores. An error that a few of them make up is unsure."""
        natural, jacobian = _inverse(sums.information), _jacobian(rows, self.model(rows))
        pulls, count = totals @ natural @ jacobian.T, len(totals)
        variances = np.sum(pulls**2, axis=0) + 1e-300
        # The sum is 3 / count for Gaussian pulls, and 1 / k if k clusters outweigh the rest.
        lumpiness = np.sum((pulls**2 / variances) ** 2, axis=0) - 2 / count
        # What the clusters add to sigma's error is that of a chi-square.
        between = max(1 - jacobian[-1] @ natural @ jacobian[-1] / variances[-1], 0)
        with_sigma = pulls.T @ pulls[:, -1] / (np.sqrt(variances) * np.sqrt(variances[-1]))
        return replace(
            self,
            freedom=1 / np.maximum(lumpiness, 1 / (count - 1)),
            skew=np.sqrt(8 * between / (count - 1)) * with_sigma,
        )

    def biases(self) -> tuple[Floats, Floats, Floats, Floats]:
        """A column of moves for each layer in doubt, and the fields of their `Doubt`s."""
        table = self.doubts.reshape(-1, 3 + len(self.values)).T
        return table[3:], table[0], table[1], table[2]

    def model(self, rows: Rows) -> Model:
        """In the centred variables of `rows`."""
        coefficients = self.values[:-1].copy()
        if rows.intercept:
            coefficients[0] -= rows.centre[-1] - rows.centre[:-1] @ coefficients[1:]
        return Model(coefficients, float(self.values[-1]))


def _inverse(information: Floats) -> Floats:
    sizes = np.sqrt(np.outer(*[information.diagonal()] * 2))
    return np.linalg.inv(information / sizes) / sizes


def _jacobian(rows: Rows, model: Model) -> Floats:
    """Of `Solution.values` in the coordinates of the scores."""
    jacobian = model.sigma * np.eye(len(model.coefficients) + 1)
    jacobian[-1, -1] /= 2
    if rows.intercept:
        jacobian[0, 1:-1] = -model.sigma * rows.centre[:-1]
    return jacobian
