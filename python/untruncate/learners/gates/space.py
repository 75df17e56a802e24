"""The coordinates in which gates are fitted, for the Gaussian and for any other family."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families import Family, Gaussian, GaussianFamily, Law
from untruncate.families.frame import Frame
from untruncate.learners.gates.model import Model
from untruncate.sample import Sample
from untruncate.sets import Everything


@dataclass(frozen=True)
class Proposal:
    """Points on which to integrate. See solve/gate_likelihood.hpp."""

    family: Any
    #: The member near which the points are good.
    anchor: Floats
    points: Floats
    gate_inputs: Floats
    log_weights: Floats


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

    def sample(self, rows: Floats) -> Floats:
        """Some of the rows, standardised as the likelihood needs them."""
        return self.standardise(rows)

    @abstractmethod
    def mean_statistic(self, rows: Floats, dim: int) -> Floats:
        """The mean of t(x) over `rows`, in a model with `dim` directions."""

    @abstractmethod
    def plain_theta(self, dim: int) -> Floats:
        """The fit that ignores truncation."""

    @abstractmethod
    def propose(self, model: Model, n: int, seed: int, n_threads: int) -> Proposal:
        """Enough points for `n` rows: half cover the rows, half the model's untruncated law."""

    @abstractmethod
    def law(self, model: Model) -> Law:
        """The model's untruncated law, in the data's units."""


def _power_of_two(count: float) -> int:
    return int(2 ** np.clip(np.round(np.log2(count)), 11, 17))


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

    def sample(self, rows: Floats) -> Floats:
        white = self.standardise(rows)
        white -= white.mean(axis=0)
        return (_inverse_root(white.T @ white / len(white)) @ white.T).T

    def mean_statistic(self, rows: Floats, dim: int) -> Floats:
        return np.asarray(core.GaussianFamily(dim).mean_statistic(self.plain_theta(dim)))

    def plain_theta(self, dim: int) -> Floats:
        return core.GaussianFamily(dim).natural(core.Gaussian(np.zeros(dim), np.eye(dim)))

    def propose(self, model: Model, n: int, seed: int, n_threads: int) -> Proposal:
        family = core.GaussianFamily(model.dim)
        wide = self.plain_theta(model.dim) / (1 + 1 / np.sqrt(model.dim))
        # Quasi-random points in few dimensions are worth several random ones.
        count = _power_of_two((0.6 if model.dim <= 3 else 1.2) * n)
        points, log_weights = core.draw_proposal(
            family, [wide, model.theta], count, seed, n_threads
        )
        return Proposal(family, model.theta, points, points, log_weights)

    def law(self, model: Model) -> Law:
        reduced, axes = core.GaussianFamily(model.dim).law(model.theta), model.directions
        cov = np.eye(self.dim) + axes @ (reduced.cov - np.eye(model.dim)) @ axes.T
        back = np.linalg.inv(self.scaling)
        return Gaussian(self.centre + axes @ reduced.mean @ back, back.T @ cov @ back)


class FamilySpace(Space):
    """Any exponential family, with gates on all its columns."""

    projects = False

    def __init__(self, frame: Frame, rows: Floats) -> None:
        self._frame = frame
        # Quantiles, since a family's tail may be too heavy for a variance.
        low, self.centre, high = np.quantile(rows[:5000], [0.16, 0.5, 0.84], axis=0)
        self.scaling = np.diag(1 / np.where(high > low, (high - low) / 2, rows.std(axis=0)))
        mean = self.mean_statistic(rows, self.dim)
        if not np.isfinite(mean).all():
            raise EstimationError("the family's statistic is not finite at every row")
        self._plain = frame.native.match_moments(mean)

    def mean_statistic(self, rows: Floats, dim: int) -> Floats:
        return self._frame.statistics(rows).mean(axis=0)

    def plain_theta(self, dim: int) -> Floats:
        return self._plain

    def propose(self, model: Model, n: int, seed: int, n_threads: int) -> Proposal:
        frame, members = self._frame, [self._plain, model.theta]
        points, log_weights = core.draw_proposal(
            frame.native, members, _power_of_two(1.5 * n), seed, 1
        )
        table = frame.native.statistics(points)
        family = core.TabulatedFamily(frame.native, table, log_weights, self._plain)
        # A heavy tail can reach where the gates' polynomials would overflow.
        inputs = self.standardise(frame.centre + frame.scale * np.clip(points, -1e30, 1e30))
        return Proposal(family, model.theta, table, inputs, log_weights)

    def law(self, model: Model) -> Law:
        return self._frame.law(model.theta)


def space_for(family: Family, sample: Sample, rows: Floats) -> Space | None:
    """None if the family has no natural parameters, or no member that matches the rows' moments."""
    if isinstance(family, GaussianFamily):
        return GaussianSpace(rows)
    frame = family.frame(sample, Everything())
    try:
        return FamilySpace(frame, rows) if frame.natural else None
    except EstimationError:
        return None
