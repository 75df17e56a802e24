"""The coordinates in which gates are fitted, for the Gaussian and for any other family."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.families import Family, Gaussian, Law
from untruncate.families.gaussian import GaussianFamily
from untruncate.learners.gates.model import Model


class Space(ABC):
    """Gates see `(x - centre) @ scaling @ directions`."""

    centre: Floats
    scaling: Floats
    #: Whether the directions may be fewer than the columns.
    projects: bool

    @property
    def dim(self) -> int:
        return len(self.centre)

    def standardise(self, rows: Floats) -> Floats:
        return (self.scaling.T @ (rows - self.centre).T).T

    @abstractmethod
    def family(self, dim: int) -> Any:
        """The C++ family of a model with `dim` directions."""

    @abstractmethod
    def sample(self, rows: Floats) -> Floats:
        """Some of the rows, standardised as the likelihood needs them."""

    @abstractmethod
    def mean_statistic(self, rows: Floats, dim: int) -> Floats:
        """The mean of t(x) over `rows`, in a model with `dim` directions."""

    @abstractmethod
    def gate_inputs(self, points: Floats) -> Floats:
        """Draws of the family, as the gates see them."""

    @abstractmethod
    def law(self, model: Model) -> Law:
        """The model's untruncated law, in the data's units."""


def _inverse_root(cov: Floats) -> Floats:
    """Symmetric, so that it barely moves rows that are nearly white already."""
    variances, axes = np.linalg.eigh(cov)
    return axes / np.sqrt(np.maximum(variances, 1e-14 * variances[-1])) @ axes.T


class GaussianSpace(Space):
    """Whitened rows. A model is the Gaussian of a few projections; the rest is a regression."""

    projects = True

    def __init__(self, rows: Floats) -> None:
        self.centre = rows.mean(axis=0)
        centred = rows - self.centre
        cov = centred.T @ centred / len(rows)
        spread = np.sqrt(cov.diagonal())
        self.scaling = _inverse_root(cov / np.outer(spread, spread)) / spread[:, None]

    def family(self, dim: int) -> Any:
        return core.GaussianFamily(dim)

    def sample(self, rows: Floats) -> Floats:
        white = self.standardise(rows)
        white -= white.mean(axis=0)
        return (_inverse_root(white.T @ white / len(white)) @ white.T).T

    def mean_statistic(self, rows: Floats, dim: int) -> Floats:
        # These 2 dim points have the mean and covariance of any white rows.
        corners = np.sqrt(dim) * np.vstack([np.eye(dim), -np.eye(dim)])
        return np.asarray(self.family(dim).statistics(corners).mean(axis=0))

    def gate_inputs(self, points: Floats) -> Floats:
        return points

    def law(self, model: Model) -> Law:
        reduced, axes = self.family(model.dim).law(model.theta), model.directions
        cov = np.eye(self.dim) + axes @ (reduced.cov - np.eye(model.dim)) @ axes.T
        back = np.linalg.inv(self.scaling)
        return Gaussian(self.centre + axes @ reduced.mean @ back, back.T @ cov @ back)


def space_for(family: Family, rows: Floats) -> Space | None:
    """None if the family has no natural parameters for the gate likelihood to fit."""
    return GaussianSpace(rows) if isinstance(family, GaussianFamily) else None
