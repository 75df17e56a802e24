"""Laws whose masses, moments and draws all come from a C++ family."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from untruncate._arrays import Floats, frozen
from untruncate._native import core
from untruncate.families.base import Integral, Law
from untruncate.families.frame import Frame
from untruncate.sets import Everything, Set


def integration_work(tolerance: float) -> float:
    """Points times dimensions that an integral may use: half a second's at the default."""
    return 1e7 * float(np.clip(1e-5 / tolerance, 0.3, 100))


class FramedLaw(Law):
    @abstractmethod
    def member(self) -> tuple[Frame, Floats]:
        """The C++ family and this law's parameters in it."""

    def _theta_in(self, frame: Frame) -> Floats:
        """The parameters in a nearby member's frame."""
        return self.member()[1]

    @cached_property
    def _whole(self) -> Integral:
        options: dict[str, Any] = {"tolerance": 1e-3, "seed": 0, "n_threads": 1}
        return self._integrate_within(Everything(), with_moments=True, **options)

    @property
    def mean(self) -> Floats:  # type: ignore[override]
        return frozen(self._whole.mean)

    @property
    def cov(self) -> Floats:  # type: ignore[override]
        return frozen(self._whole.cov)

    def moved(self, change: Floats) -> Floats | None:
        frame, theta = self.member()
        try:
            nearby = self.with_parameters(self.parameters() + 1e-5 * change)._theta_in(frame)
        except ValueError:
            return None  # Even that small a part of the change leaves the family.
        theta = theta + 1e5 * (nearby - theta)
        return frame.law(theta).parameters() if frame.native.admits(theta) else None

    def log_mass_gradient(self, within: Set, seed: int = 0) -> Floats:
        frame, theta = self.member()
        inside, whole = (
            core.Groups(frame.view(part)).moments(frame.native, theta, 1 << 16, seed, 1)[1][0]
            for part in (within, Everything())
        )
        return self._differences(lambda law: law._theta_in(frame)) @ (inside - whole)

    def _log_density(self, rows: Floats, n_threads: int) -> Floats:
        frame, theta = self.member()
        return frame.native.log_density(theta, frame.rows(rows), n_threads) - frame.log_volume

    def _integrate_within(
        self, within: Set, *, tolerance: float, with_moments: bool, seed: int, n_threads: int
    ) -> Integral:
        options: dict[str, Any] = {"tolerance": tolerance, "seed": seed, "n_threads": n_threads}
        return integrate_in_frame(*self.member(), within, with_moments=with_moments, **options)

    def _sample_within(self, within: Set, out: Floats, seed: int, n_threads: int) -> None:
        frame, theta = self.member()
        core.sample_family(frame.native, theta, frame.view(within), out, seed, n_threads)
        out *= frame.scale
        out += frame.centre

    def _cdf_within(self, within: Set, values: Floats, n_threads: int) -> Floats:
        frame, theta = self.member()
        return frame.native.cdf(theta, frame.view(within), frame.rows(values), n_threads)

    def _ppf_within(self, within: Set, levels: Floats, n_threads: int) -> Floats:
        frame, theta = self.member()
        return frame.centre + frame.scale * frame.native.ppf(
            theta, frame.view(within), levels, n_threads
        )


def integrate_in_frame(
    frame: Frame,
    theta: Floats,
    within: Set,
    *,
    tolerance: float,
    with_moments: bool,
    seed: int,
    n_threads: int,
) -> Integral:
    options = (tolerance, integration_work(tolerance), with_moments, seed, n_threads)
    found = Integral(*core.integrate_family(frame.native, theta, frame.view(within), *options))
    if not with_moments:
        return found
    squares = np.outer(frame.scale, frame.scale)
    return found._replace(
        mean=frame.centre + frame.scale * found.mean,
        cov=squares * found.cov,
        mean_error=frame.scale * found.mean_error,
        cov_error=squares * found.cov_error,
    )
