"""Families whose sufficient statistics are monomials, on a support of the user's choice."""

import itertools
import math
from typing import Any, Self

import numpy as np

from untruncate._arrays import Floats, Ints, Names, default_names, frozen, numbers
from untruncate._native import core
from untruncate._options import whole_number
from untruncate.families.base import Settings
from untruncate.families.frame import Frame, in_coordinates
from untruncate.families.framed_family import FramedFamily
from untruncate.families.framed_law import FramedLaw
from untruncate.families.positive import require_values
from untruncate.sample import Sample
from untruncate.screening import require_spread
from untruncate.sets import Box, Everything, Set

_MOST_TERMS, _MOST_DEGREE, _MOST_COLUMNS = 300, 12, 30


class PolynomialLaw(FramedLaw):
    """Density proportional to `exp(sum(coefficients[k] * prod((x - center) ** exponents[k])))`.

    `exponents` has a row per term and a column per dimension; in one dimension a list of powers
    will do. `support` is a set, by default everything.
    """

    _fields = ("coefficients", "exponents", "support", "center")
    coefficients: Floats
    exponents: Ints
    support: Set
    center: Floats

    def __init__(
        self, coefficients: Any, exponents: Any, support: Set | None = None, center: Any = 0.0
    ) -> None:
        coefficients, exponents = numbers("coefficients", coefficients, ndim=1), _checked(exponents)
        if len(coefficients) != len(exponents):
            raise ValueError(
                f"there are {len(coefficients)} coefficients for {len(exponents)} terms"
            )
        dim, center = exponents.shape[1], numbers("center", center, ndim=1)
        if len(center) not in (1, dim):
            raise ValueError(f"center has {len(center)} entries, but {dim} are expected")
        self._set(coefficients=coefficients, exponents=exponents, dim=dim)
        self._set(support=_support(support), center=frozen(np.resize(center, dim)))
        frame, theta = self.member()
        if not frame.native.admits(theta):
            raise ValueError(
                "the density has no finite integral: it must fall in every open direction"
            )

    def member(self) -> tuple[Frame, Floats]:
        # Each column's unit is where its highest power alone takes the density down by a factor e.
        scale = np.ones(self.dim)
        for k in np.argsort(self.exponents.sum(axis=1)):
            powers, size = self.exponents[k], abs(self.coefficients[k])
            if np.count_nonzero(powers) == 1 and size > 0:
                scale[powers.argmax()] = 2.0 ** np.round(-np.log2(size) / powers.max())
        frame = _frame(self.exponents, self.support, self.center, scale, self.center)
        return frame, self._theta_in(frame)

    def _theta_in(self, frame: Frame) -> Floats:
        return self.coefficients * np.prod(frame.scale**self.exponents, axis=1)

    def parameters(self) -> Floats:
        return self.coefficients

    def labels(self, names: Names) -> list[str]:
        bases = [
            f"({name} - {at:g})" if at else name
            for name, at in zip(names, self.center, strict=True)
        ]
        return [
            " ".join(base + f"^{p}" * (p > 1) for base, p in zip(bases, row, strict=True) if p)
            for row in self.exponents.tolist()
        ]

    def with_parameters(self, values: Floats) -> Self:
        return type(self)(values, self.exponents, self.support, self.center)

    def _log_density(self, rows: Floats, n_threads: int) -> Floats:
        if self.dim == 1:
            return super()._log_density(rows, n_threads)
        frame, theta = self.member()
        energy = frame.native.statistics(frame.rows(rows)) @ theta
        densities = energy - frame.native.log_partition(theta) - frame.log_volume
        return np.where(self.support.contains(rows) | np.isnan(densities), densities, -np.inf)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"support": self.support.to_dict()}

    def __repr__(self) -> str:
        terms = zip(self.coefficients, self.labels(default_names(self.dim)), strict=True)
        where = "" if isinstance(self.support, Everything) else f" on {self.support}"
        return f"PolynomialLaw(exp({' '.join(f'{c:+.6g} {term}' for c, term in terms)}){where})"


class PolynomialFamily(FramedFamily):
    """The `PolynomialLaw`s with all terms up to `degree`, or with the terms in `exponents`."""

    name = "polynomial"

    def __init__(
        self, degree: int | None = None, *, exponents: Any = None, support: Set | None = None
    ) -> None:
        if (degree is None) == (exponents is None):
            raise ValueError("give degree or exponents, and not both")
        self.degree = None if degree is None else whole_number("degree", degree, minimum=1)
        self.exponents = None if exponents is None else _checked(exponents)
        self.support = _support(support)

    def _exponents(self, dim: int) -> Ints:
        if self.exponents is not None:
            if self.exponents.shape[1] != dim:
                raise ValueError(
                    f"exponents has {self.exponents.shape[1]} columns, but X has {dim}"
                )
            return self.exponents
        assert self.degree is not None
        _require_size(math.comb(dim + self.degree, dim) - 1, self.degree, dim)
        return np.array(
            [
                np.bincount(columns, minlength=dim)
                for total in range(1, self.degree + 1)
                for columns in itertools.combinations_with_replacement(range(dim), total)
            ]
        )

    def validate(self, sample: Sample, settings: Settings) -> None:
        super().validate(sample, settings)
        require_spread(sample.moments, sample.names)
        inside = np.repeat(sample.inside(self.support)[:, None], sample.dim, axis=1)
        require_values(sample, inside, f"the family's support is {self.support}")
        frame = self.frame(sample, Everything())
        if not frame.native.admits(frame.start):
            raise ValueError(
                "no density with these terms has a finite integral: give each column an even "
                "highest power, or bound the support"
            )

    def frame(self, sample: Sample, within: Set) -> Frame:
        exponents, moments = self._exponents(sample.dim), sample.moments
        terms = {(0,) * sample.dim, *map(tuple, exponents)}
        # A shift of the origin keeps to the family only if every lower term is in it.
        lowered = (
            row - unit for row in exponents for unit in np.eye(sample.dim, dtype=int)[row > 0]
        )
        centre = moments.mean * all(tuple(row) in terms for row in lowered)
        scale = np.sqrt(moments.cov.diagonal() + (moments.mean - centre) ** 2)
        # Far from zero, coefficients of plain powers would cancel to noise.
        distant = np.abs(centre / scale) > 1e6 ** (1 / exponents.sum(axis=1).max())
        origin = np.where(distant, scale * np.round(centre / scale), 0)
        return _frame(exponents, self.support, centre, scale, origin)


def _frame(exponents: Ints, support: Set, centre: Floats, scale: Floats, origin: Floats) -> Frame:
    """Its laws are written in powers of `x - origin`."""

    def law(theta: Floats) -> PolynomialLaw:
        own, new = exponents[:, None], exponents[None]
        counts = np.vectorize(math.comb)(own, new)
        shares = counts * (origin - centre) ** np.maximum(own - new, 0) / scale**own
        return PolynomialLaw(theta @ shares.prod(axis=2), exponents, support, origin)

    if len(centre) > 1:
        native = core.PolynomialFamily(exponents, in_coordinates(support, centre, scale))
        return Frame(native, centre, scale, law, native.guess(), support)
    if not isinstance(support, Box | Everything):
        raise TypeError("in one dimension the support must be an interval, given as a Box")
    ends = np.concatenate((support if isinstance(support, Box) else Box()).limits(1))
    margin = core.PolynomialCurve(exponents[:, 0], *(ends - centre) / scale)
    return Frame(core.Product(margin, 1), centre, scale, law, margin.guess(0, 1))


def _support(support: Any) -> Set:
    if isinstance(support, dict):
        return Set.from_dict(support)
    if not isinstance(support, Set | None):
        raise TypeError(f"support must be a set, not {type(support).__name__}")
    return support or Everything()


def _checked(exponents: Any) -> Ints:
    table = numbers("exponents", exponents, ndim=2)
    table = table.T if np.ndim(exponents) < 2 else table
    if (table < 0).any() or (table % 1).any() or not table.any(axis=1).all():
        raise ValueError(
            "exponents must be whole numbers of 0 or more, and no term may be constant"
        )
    if len(np.unique(table, axis=0)) < len(table):
        raise ValueError("exponents lists a term twice")
    _require_size(len(table), int(table.sum(axis=1).max()), table.shape[1])
    return frozen(table, np.intp)


def _require_size(terms: int, degree: int, dim: int) -> None:
    if terms > _MOST_TERMS or degree > _MOST_DEGREE or dim > _MOST_COLUMNS:
        raise ValueError(
            f"a polynomial family takes up to {_MOST_TERMS} terms, degree {_MOST_DEGREE} and "
            f"{_MOST_COLUMNS} columns, not {terms}, {degree} and {dim}"
        )
