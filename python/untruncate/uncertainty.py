"""The sampling covariance of an estimate's parameters, which may be too large to hold whole."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from untruncate._arrays import Floats, Ints
from untruncate.errors import EstimationError

#: The full matrix is formed for at most this many parameters.
MOST_DENSE = 3000
#: A sandwich that rests on so many rows is taken as it is.
ENOUGH_ROWS = 20


class Uncertainty(ABC):
    @abstractmethod
    def variances(self) -> Floats: ...

    @abstractmethod
    def block(self, indices: Ints) -> Floats:
        """The covariance matrix of the parameters at `indices`."""

    @property
    def affordable(self) -> bool:
        """Whether a summary may compute it unasked."""
        return True

    def matrix(self) -> Floats:
        count = len(self.variances())
        if count > MOST_DENSE:
            raise ValueError(
                f"this needs the joint covariance of {count} parameters; the limit is {MOST_DENSE}"
            )
        return self.block(np.arange(count))

    def pusher(self, reach: float) -> Callable[[Floats], Floats]:
        """From gradients to the changes of `reach` standard errors that go furthest along them."""
        cov = self.matrix()
        return lambda gradients: reach * _unit_pushes(gradients @ cov, gradients)


def _unit_pushes(covariances: Floats, gradients: Floats) -> Floats:
    variances = np.einsum("np,np->n", covariances, gradients)
    return covariances / np.sqrt(np.where(variances > 0, variances, np.inf))[:, None]


@dataclass(frozen=True, eq=False)
class DenseUncertainty(Uncertainty):
    cov: Floats

    def variances(self) -> Floats:
        return self.cov.diagonal()

    def block(self, indices: Ints) -> Floats:
        return self.cov[np.ix_(indices, indices)]


@dataclass(frozen=True, eq=False)
class MarginalUncertainty(Uncertainty):
    """Variances alone, as a saved file keeps them when there are very many parameters."""

    diagonal: Floats

    def variances(self) -> Floats:
        return self.diagonal

    def block(self, indices: Ints) -> Floats:
        return np.where(indices[:, None] == indices, self.diagonal[indices], np.nan)


@dataclass(frozen=True, eq=False)
class InflatedUncertainty(Uncertainty):
    inner: Uncertainty
    factor: float

    def variances(self) -> Floats:
        return self.factor * self.inner.variances()

    def block(self, indices: Ints) -> Floats:
        return self.factor * self.inner.block(indices)

    @property
    def affordable(self) -> bool:
        return self.inner.affordable


@dataclass(frozen=True, eq=False)
class BiasedUncertainty(Uncertainty):
    """Allows for biases of known direction that the rows can neither show nor rule out."""

    inner: Uncertainty
    #: The inverse information, and a column per bias with its effect on the summed scores.
    response: Uncertainty
    pulls: Floats
    #: A row per bias, in multiples of its pull: its root mean square, and then its likely size and
    #: the standard error of that, supposing that it is there.
    sizes: Floats

    @cached_property
    def directions(self) -> Floats:
        return self.response.matrix() @ self.pulls

    @cached_property
    def biases(self) -> Floats:
        return self.directions * self.sizes[:, 0]

    def pusher(self, reach: float) -> Callable[[Floats], Floats]:
        """A bias can hide the truth on one side only, so only that side reaches further."""
        cov, (_, likely, stderr) = self.inner.matrix(), self.sizes.T

        def push(gradients: Floats) -> Floats:
            covariances, hidden = gradients @ cov, np.maximum(gradients @ self.directions, 0)
            wider = covariances + (hidden * stderr**2) @ self.directions.T
            plain = reach * _unit_pushes(covariances, gradients)
            shift = (hidden > 0) * likely @ self.directions.T
            biased = reach * _unit_pushes(wider, gradients) + shift
            further = np.einsum("np,np->n", biased - plain, gradients) > 0
            return np.where(further[:, None], biased, plain)

        return push

    def variances(self) -> Floats:
        return self.inner.variances() + np.sum(self.biases**2, axis=1)

    def block(self, indices: Ints) -> Floats:
        return self.inner.block(indices) + self.biases[indices] @ self.biases[indices].T

    @property
    def affordable(self) -> bool:
        return self.inner.affordable


def invert_information(information: Floats) -> Floats:
    sizes = np.sqrt(information.diagonal())
    if not sizes.all() or np.linalg.eigvalsh(information / np.outer(sizes, sizes))[0] < 1e-13:
        raise EstimationError(
            "some parameter cannot be identified: the set holds a combination of the family's "
            "statistics constant, so the rows say nothing about it"
        )
    return np.linalg.inv(information / np.outer(sizes, sizes)) / np.outer(sizes, sizes)


def given_known(cov: Floats, gradient: Floats) -> Floats:
    """The covariance that is left once a function of the parameters is known."""
    return cov - np.outer(cov @ gradient, cov @ gradient) / (gradient @ cov @ gradient)


def unseen_variance(leverage: Floats, enough: int = ENOUGH_ROWS) -> Floats:
    """The share of the model's variance to add to a sandwich that rests on 1 / `leverage` units.

    One unit's worth restores the mean, and the rest does the work of Student's wider quantiles.
    """
    return np.clip(4 * (leverage - 1 / enough), 0, 1)


def survey_covariance(bread: Floats, meat: Floats, weights: Floats) -> Floats:
    """The sandwich, widened if a few heavy rows make up most of it."""
    squares = weights**2
    leverage = squares @ squares / squares.sum() ** 2
    return bread @ meat @ bread + unseen_variance(leverage) * squares.sum() / weights.sum() * bread


def edge_inflation(edge_params: int, rows: float) -> float:
    """The factor by which a learned edge widens a variance.

    Each number of the edge is off by about one row's worth of mass, and a row at the edge moves the
    estimate about twice as far as a typical row does.
    """
    return 1 + 4 * edge_params / rows
