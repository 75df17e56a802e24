"""What a law and a family must provide. A new family subclasses both, in one file."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from untruncate._arrays import Bools, Floats, Immutable, Names, default_names
from untruncate._data import as_points
from untruncate._native import core
from untruncate._options import RandomState, resolve_seed, resolve_threads, whole_number
from untruncate.errors import EstimationError
from untruncate.sample import Sample
from untruncate.screening import Profile
from untruncate.sets import Box, Everything, Set
from untruncate.uncertainty import Uncertainty
lazy from untruncate.families.frame import Frame

#: The most numbers that one call to `sample` may return: 32 GB.
MOST_DRAWN = 4_000_000_000


@dataclass(frozen=True)
class Settings:
    """The options of `fit` that reach a learner or a solver."""

    solver: Any = "newton"
    edge: str = "auto"
    mass: float | None = None
    min_mass: float | None = None
    mean: Any = None
    #: A fixed covariance, or "diagonal".
    cov: Any = None
    #: When the rows are split, the fit to the first third that ignores truncation.
    start: Law | None = None
    #: The Monte Carlo variance to aim for, as a share of the sampling variance.
    tolerance: float = 0.004
    seed: int = 0
    n_threads: int = 1

    def native_mass(self) -> Any:
        if self.mass is not None:
            return core.MassConstraint(self.mass, False)
        return None if self.min_mass is None else core.MassConstraint(self.min_mass, True)


class Integral(NamedTuple):
    """A law's mass in a set and its moments there, with standard errors that are 0 when exact."""

    log_mass: float
    log_mass_error: float
    mean: Floats
    cov: Floats
    mean_error: Floats
    cov_error: Floats


class Law(Immutable, ABC):
    """An untruncated distribution. The `_within` methods are what `Truncated` calls."""

    #: Subclasses by name, for `from_dict`.
    _kinds: ClassVar[dict[str, type[Law]]] = {}
    #: The constructor's arguments, each kept as an attribute of the same name.
    _fields: ClassVar[tuple[str, ...]] = ()

    dim: int
    mean: Floats
    cov: Floats
    #: False if `_log_density` is known only relative to another member of the family.
    normalised: bool = True

    def __init_subclass__(cls) -> None:
        Law._kinds[cls.__name__] = cls

    @abstractmethod
    def parameters(self) -> Floats:
        """The numbers that a fit reports."""

    @abstractmethod
    def labels(self, names: Names) -> list[str]:
        """A label for each of `parameters`, given the column names."""

    @abstractmethod
    def with_parameters(self, values: Floats) -> Self:
        """Another member of the family. Raises ValueError if there is none with these values."""

    @abstractmethod
    def _log_density(self, rows: Floats, n_threads: int) -> Floats: ...

    @abstractmethod
    def _integrate_within(
        self, within: Set, *, tolerance: float, with_moments: bool, seed: int, n_threads: int
    ) -> Integral: ...

    @abstractmethod
    def _sample_within(self, within: Set, out: Floats, seed: int, n_threads: int) -> None:
        """Fills `out`, of shape (draws, dim), with exact independent draws."""

    @abstractmethod
    def _cdf_within(self, within: Set, values: Floats, n_threads: int) -> Floats:
        """In one dimension; `values` is a column."""

    @abstractmethod
    def _ppf_within(self, within: Set, levels: Floats, n_threads: int) -> Floats: ...

    def _chain_within(
        self, within: Set, out: Floats, *, burn_in: int, thin: int, seed: int, n_threads: int
    ) -> None:
        raise ValueError(f'method="gibbs" is not available for {type(self).__name__}')

    def logpdf(self, X: Any, *, n_threads: int | None = None) -> Floats:
        """The log density, or log probability, of each row."""
        self._require_density()
        return self._log_density(as_points(X, self.dim), resolve_threads(n_threads))

    def _require_density(self) -> None:
        if not self.normalised:
            raise ValueError("the density of a custom family needs its log_partition")

    def sample(self, n: int, *, rng: RandomState = None, n_threads: int | None = None) -> Floats:
        """`n` draws, in an array of shape (n, dim)."""
        out = empty_draws(n, self.dim)
        self._sample_within(Everything(), out, resolve_seed(rng), resolve_threads(n_threads))
        return out

    def log_mass(
        self, within: Set, *, tolerance: float = 1e-4, seed: int = 0, n_threads: int = 1
    ) -> float:
        if isinstance(within, Everything):
            return 0.0
        return self._integrate_within(
            within, tolerance=tolerance, with_moments=False, seed=seed, n_threads=n_threads
        ).log_mass

    def scores(self, rows: Floats) -> Floats:
        """The gradient of each row's log density with respect to `parameters`."""
        return self._differences(lambda law: law._log_density(rows, 1)).T

    def log_mass_gradient(self, within: Set, seed: int = 0) -> Floats:
        """With respect to `parameters`."""
        return self._differences(lambda law: law.log_mass(within, seed=seed), size=1e-3)

    def extremes(self, push: Callable[[Floats], Floats]) -> Floats:
        """Each parameter's least and greatest value over a convex region of first-order changes.

        `push` gives, for each of some gradients, the change that goes furthest along it. One push
        is enough for a parameter that is a function of one natural parameter. A side is open
        where the change leaves the family.
        """
        bounds = np.repeat(self.parameters()[:, None], 2, axis=1)
        for side, sign in enumerate((-1, 1)):
            changes = push(sign * np.eye(len(bounds)))
            for p in np.flatnonzero(changes.diagonal()):
                moved = self.moved(changes[p])
                ahead = moved is not None and sign * (moved[p] - bounds[p, side]) >= 0
                bounds[p, side] = moved[p] if moved is not None and ahead else sign * np.inf
        return bounds

    def moved(self, change: Floats) -> Floats | None:
        """The parameters after a `change` to first order, or None if that leaves the family.

        A family overrides this to move straight in its natural parameters, where the likelihood is
        closest to a parabola; intervals then follow its skew.
        """
        return self.parameters() + change

    def _differences(self, function: Any, size: float = 1e-5) -> Floats:
        values = self.parameters()
        steps = np.diag(size * np.where(values == 0, 1, np.abs(values)))
        rises = [
            (
                function(self.with_parameters(values + step))
                - function(self.with_parameters(values - step))
            )
            / (2 * step.sum())
            for step in steps
        ]
        return np.array(rises)

    def to_dict(self) -> dict[str, Any]:
        fields = {name: np.asarray(getattr(self, name)).tolist() for name in self._fields}
        return {"kind": type(self).__name__, **fields}

    @staticmethod
    def from_dict(data: dict[str, Any]) -> Law:
        kind = Law._kinds.get(data["kind"])
        if kind is None:
            raise ValueError(f"unknown kind of law: {data['kind']!r}")
        return kind(**{name: data[name] for name in kind._fields})

    def __repr__(self) -> str:
        with np.printoptions(precision=6, threshold=36):
            fields = (
                f"{name}={np.array2string(np.asarray(getattr(self, name)), separator=', ')}"
                for name in self._fields
            )
            return f"{type(self).__name__}({', '.join(fields)})".replace("\n", "")


def empty_draws(n: int, dim: int) -> Floats:
    if whole_number("n", n, minimum=0) * dim > MOST_DRAWN:
        raise ValueError(
            f"n = {n} draws of {dim} columns exceed the limit of {MOST_DRAWN:,} numbers"
        )
    return np.empty((n, dim))


@dataclass(frozen=True)
class Estimate:
    """A family's fit in a known set."""

    law: Law
    #: Of the set that it was fitted in.
    log_mass: float
    loglik: float
    #: The sampling covariance of `law.parameters()` for `sample.moments.weight` independent rows.
    uncertainty: Uncertainty
    #: Monte Carlo variance as a share of that.
    monte_carlo_share: float = 0.0
    #: Given where the mass is not that of a set, as under a soft edge.
    log_mass_stderr: float | None = None


class Family(ABC):
    """A set of laws, and how to choose among them."""

    name: str
    #: Whether values are counts, so that ties are neither rounding nor censoring.
    discrete: bool = False
    #: The fewest values from which a column counts as rounded. Only a Gaussian can pass for a code.
    fewest_values: ClassVar[int] = 3
    #: Families to try, by name, when this one does not fit.
    alternatives: ClassVar[tuple[str, ...]] = ()
    #: Whether a misfit may be answered by another family's fit. A family that was asked for by name
    #: is flagged instead.
    replaceable: ClassVar[bool] = False
    #: Whether every member's density falls from the start, so that a rise can only be selection.
    only_falls: ClassVar[bool] = False
    #: Whether a fit puts the start of its law where the rows start.
    places_its_start: bool = False
    #: For a family that is not exponential: one of like shape, with which to look for edges.
    stand_in: ClassVar[str | None] = None
    #: The family of the rows' logs, if this one is defined by it.
    of_logs: ClassVar[Family | None] = None

    def notes(self, law: Law) -> tuple[str, ...]:
        """What a reader of a fit should know."""
        return ()

    def cautions(self, sample: Sample) -> tuple[str, ...]:
        """Where a fit to these rows cannot fully allow for their rounding."""
        return ()

    def frame(self, sample: Sample, within: Set) -> Frame:
        """The C++ family, in coordinates in which the rows are of order one."""
        raise ValueError(f"this needs a C++ family, which {self.name} lacks in several columns")

    @abstractmethod
    def fit_within(self, sample: Sample, within: Set, settings: Settings) -> Estimate:
        """The maximum-likelihood fit to a sample whose kept rows all lie in `within`.

        The set applies to the recorded values: `sample.grid.align` gives it for the exact ones.
        """

    @abstractmethod
    def validate(self, sample: Sample, settings: Settings) -> None:
        """Raises ValueError, naming the cause, if the rows or the settings cannot be fitted."""

    def wild_rows(self, sample: Sample, profile: Profile) -> Bools | None:
        """Marks the rows of `sample.values` that hold a code such as -999, if there are any."""
        return None

    def expected_beyond(
        self, sample: Sample, limits: Floats, candidates: Floats, settings: Settings
    ) -> Floats:
        """Counts the rows that a fit expects beyond each candidate face of a box.

        Each array has a row per column, lower face first. Faces already in `limits` are skipped.
        """
        # With every face in place the model is right, whichever of them are real.
        box = Box(*candidates.T)
        inside, expected = sample.within(box), np.zeros_like(limits)
        estimate = self.fit_within(inside, box, replace(settings, solver="newton", tolerance=0.1))
        for j, side in np.argwhere(np.isinf(limits)):
            slab = candidates.copy()
            slab[j, side], slab[j, 1 - side] = limits[j, side], candidates[j, side]
            with suppress(EstimationError):  # Too little lies there to be found.
                beyond = estimate.law.log_mass(Box(*slab.T), tolerance=0.05, seed=settings.seed)
                expected[j, side] = inside.moments.weight * np.logaddexp(
                    0, beyond - estimate.log_mass
                )
        return expected

    def __repr__(self) -> str:
        return f"<family {self.name}>"


def column_labels(stem: str, names: Names) -> list[str]:
    """`stem[name]` for each column, or just `stem` for a single unnamed one."""
    return [stem] if names == default_names(1) else [f"{stem}[{name}]" for name in names]
