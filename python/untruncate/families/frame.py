"""A C++ family together with the coordinates that it works in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.families.base import Law
from untruncate.sets import Set


@dataclass(frozen=True)
class Frame:
    """`native` describes `(x - centre) / scale`; `law` reads its parameters in the units of x."""

    native: Any
    centre: Floats
    scale: Floats
    law: Callable[[Floats], Law]
    #: A member to start from, where `native.match_moments` may fail or does not exist.
    start: Floats | None = None
    #: The support, where `native` does not keep to it by itself.
    support: Set | None = None
    #: The log of the base density at rows in the data's units, where it is not flat.
    base: Callable[[Floats], Any] | None = None

    @property
    def margin(self) -> Any:
        """The C++ family of each column if the columns are independent, else None."""
        return getattr(self.native, "margin", None)

    @property
    def natural(self) -> bool:
        """Whether `native` is an exponential family, with a sufficient statistic."""
        return self.margin is None or bool(self.margin.natural)

    @property
    def log_volume(self) -> float:
        return float(np.log(self.scale).sum())

    def rows(self, values: Floats) -> Floats:
        return (values - self.centre) / self.scale

    def statistics(self, values: Floats) -> Floats:
        return np.asarray(self.native.statistics(self.rows(values)))

    def log_base(self, values: Floats) -> Floats:
        logs = np.zeros(len(values)) if self.base is None else np.ravel(self.base(values))
        return (
            logs if self.support is None else np.where(self.support.contains(values), logs, -np.inf)
        )

    def view(self, within: Set) -> Any:
        """The C++ set in these coordinates."""
        both = within if self.support is None else within & self.support
        return in_coordinates(both, self.centre, self.scale)

    def jacobian(self, theta: Floats, cov: Floats) -> Floats:
        """Of the law's `parameters` in `theta`, whose covariance `cov` sets the steps."""
        sizes = 1e-4 * np.minimum(np.sqrt(cov.diagonal()), 1 + np.abs(theta))
        slopes = [
            self.law(theta + step).parameters() - self.law(theta - step).parameters()
            for step in np.diag(sizes)
        ]
        return np.transpose(slopes) / (2 * sizes)

    def carry(self, theta: Floats, cov: Floats) -> Floats:
        """A covariance of `theta` as one of the law's `parameters`."""
        jacobian = self.jacobian(theta, cov)
        return jacobian @ cov @ jacobian.T


def in_coordinates(within: Set, centre: Floats, scale: Floats) -> Any:
    native = within.native(len(centre))
    if not centre.any() and (scale == 1).all():
        return native
    return core.AffineView(native, centre, np.diag(scale))
