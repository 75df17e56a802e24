"""Independent columns from one univariate family. A new such family subclasses both classes."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from untruncate._arrays import Bools, Floats, Names, frozen, numbers
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families.base import Settings, column_labels
from untruncate.families.cells import cell_scores, total_log_density
from untruncate.families.column import Column, interval_moments
from untruncate.families.frame import Frame
from untruncate.families.framed_family import FramedFamily
from untruncate.families.framed_law import FramedLaw
from untruncate.families.positive import require_positive, wild_positive_rows
from untruncate.sample import Sample
from untruncate.screening import Profile, require_spread
from untruncate.sets import Box, Set


class ProductLaw(FramedLaw):
    """Each of `_fields` holds a positive number per column; a single number serves for all."""

    #: The C++ class of one column.
    _margin: ClassVar[Any]

    @abstractmethod
    def _theta(self) -> list[Floats]:
        """Each C++ parameter, for every column, of x / `_unit()`."""

    @classmethod
    @abstractmethod
    def _from_theta(cls, theta: Floats, unit: Floats) -> Self:
        """The law of x, given the rows of `_theta` for x / `unit`."""

    def _unit(self) -> Floats:
        return np.ones(self.dim)

    def _hold(self, **given: Any) -> None:
        arrays = {name: numbers(name, value, ndim=1) for name, value in given.items()}
        dim = max(map(len, arrays.values()))
        for name, array in arrays.items():
            if len(array) not in (1, dim):
                raise ValueError(f"{name} has {len(array)} entries, but {dim} are expected")
            if (array <= 0).any():
                raise ValueError(f"{name} must be positive, not {array.min():g}")
            self._set(**{name: frozen(np.resize(array, dim))})
        self._set(dim=dim)

    @classmethod
    def frame(cls, unit: Floats) -> Frame:
        def law(theta: Floats) -> ProductLaw:
            return cls._from_theta(theta.reshape(len(unit), -1).T, unit)

        return Frame(core.Product(cls._margin(), len(unit)), np.zeros(len(unit)), unit, law)

    def member(self) -> tuple[Frame, Floats]:
        return self.frame(self._unit()), np.column_stack(self._theta()).ravel()

    def between_edges(self, column: int, edges: Floats) -> tuple[Floats, Floats]:
        """The share of a column in each interval, given that it is in one, and its mean score."""
        frame, theta = self.member()
        edges = (edges[:, None] - frame.centre[column]) / frame.scale[column]
        own = np.split(theta, self.dim)[column]
        logs, scores = interval_moments(frame.margin, own, edges[:-1], edges[1:], 1)
        shares = np.exp(logs - logs.max())
        return shares / shares.sum(), np.where(shares[:, None] > 0, scores, 0)

    @property
    def _estimated(self) -> Names:
        return self._fields[: len(self._theta())]

    def parameters(self) -> Floats:
        return np.concatenate([getattr(self, name) for name in self._estimated])

    def labels(self, names: Names) -> list[str]:
        return [label for name in self._estimated for label in column_labels(name, names)]

    def with_parameters(self, values: Floats) -> Self:
        fields = {name: getattr(self, name) for name in self._fields}
        fields.update(zip(self._estimated, np.reshape(values, (-1, self.dim)), strict=True))
        return type(self)(**fields)


def _by_column(law: ProductLaw, sample: Sample, method: Callable[..., Any]) -> list[Any]:
    frame, theta = law.member()
    parts = enumerate(np.split(theta, law.dim))
    return [method(Column.of(sample, frame, j), frame.margin, own) for j, own in parts]


@cell_scores.register
def _scores_by_column(law: ProductLaw, sample: Sample) -> Floats:
    frame = law.member()[0]
    slopes = law._differences(lambda near: near._theta_in(frame))
    return np.hstack(_by_column(law, sample, Column.scores)) @ slopes.T


@total_log_density.register
def _total_by_column(law: ProductLaw, sample: Sample) -> float:
    return float(sum(_by_column(law, sample, Column.total_log_density)))


class ProductFamily(FramedFamily):
    """For positive values. Rows are divided by their mean, as in the paper's Algorithm 8."""

    law_type: ClassVar[type[ProductLaw]]

    def frame(self, sample: Sample, within: Set) -> Frame:
        return self.law_type.frame(sample.moments.mean)

    def validate(self, sample: Sample, settings: Settings) -> None:
        super().validate(sample, settings)
        require_positive(sample, self.name)
        require_spread(sample.moments, sample.names, full_cov=False)

    def wild_rows(self, sample: Sample, profile: Profile) -> Bools | None:
        return wild_positive_rows(sample, profile)

    def expected_beyond(
        self, sample: Sample, limits: Floats, candidates: Floats, settings: Settings
    ) -> Floats:
        """Each face's gain in likelihood, with the column's other face in place.

        Judged alone, an upper face would be credited with the misfit that a lower cut causes.
        """
        box = Box(*candidates.T)
        inside = sample.within(box)
        frame, gains = self.frame(inside, box), np.zeros_like(limits)
        for j in np.flatnonzero(np.isinf(limits).any(axis=1)).tolist():
            loglik = partial(_loglik_between, Column.of(inside, frame, j), frame.margin)
            lower, upper = (candidates[j] - frame.centre[j]) / frame.scale[j]
            both, above, below = loglik(lower, upper), loglik(lower, np.inf), loglik(-np.inf, upper)
            if np.isfinite([both, above, below]).all():
                gains[j] = both - below, both - above
            else:
                gains[j] = np.array([above, below]) - loglik(-np.inf, np.inf)
                # A face within which nothing fits is kept only if the other fails to explain it.
                failed = np.isnan(gains[j])
                gains[j, failed] = np.inf if failed.all() or np.nanmax(gains[j]) < 10 else 0
        return gains


def _loglik_between(column: Column, margin: Any, lower: float, upper: float) -> float:
    try:
        return column.fit(margin, np.array([[lower]]), np.array([[upper]])).loglik
    except EstimationError:
        return np.nan
