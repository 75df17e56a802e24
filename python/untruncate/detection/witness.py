"""Where the data depart from the background, in the user's column names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas as pd

from untruncate._arrays import Floats, Names, symmetric_power
from untruncate._native import core
from untruncate.detection.background import Background

#: Terms are sought up to this degree, and this many of each degree are kept.
MAX_TERM_DEGREE, TERMS_PER_DEGREE = 4, 10
#: Draws behind the thresholds, which all degrees together pass by chance at this level.
THRESHOLD_DRAWS, LEVEL = 199, 0.05
#: Seconds for the feature sums of one draw.
_DRAW_BUDGET = 5e-3
_N_DIRECTIONS = 3


@dataclass(frozen=True)
class Witness:
    """What gave the data away. It describes the departure; it does not estimate the set or mass.

    `terms` lists the features whose mean is significantly off, strongest first: `age^2*pay` is the
    product of the orthonormal polynomials of order 2 in age and order 1 in pay. Directions are unit
    vectors over the standardised columns. `excess` is the second moment along each of `directions`
    less the background's, so a negative value means too narrow.
    """

    terms: pd.DataFrame
    mean_direction: pd.Series
    mean_shift: float
    directions: pd.DataFrame
    excess: pd.Series

    def to_dict(self) -> dict[str, Any]:
        return {
            "terms": self.terms.reset_index().to_dict("records"),
            "mean_direction": self.mean_direction.to_dict(),
            "mean_shift": self.mean_shift,
            "directions": list(self.directions.to_dict().values()),
            "excess": self.excess.tolist(),
        }

    def __str__(self) -> str:
        if self.terms.empty:
            return "no single term is significant"
        return ", ".join(f"{term} (z = {z:+.1f})" for term, z in self.terms["z"].head(6).items())


@dataclass(frozen=True)
class Clues:
    """What a witness is made from, small enough to keep in a result."""

    background: Background
    #: The label, degree and z-score of the strongest terms of each degree.
    candidates: tuple[tuple[str, int, float], ...]
    mean: Floats
    #: The mean of the features of degree 2, as a matrix.
    second: Floats
    #: Gives the largest absolute z-score of each degree (columns) in each null draw (rows).
    null_maxima: Callable[[], Floats]

    @classmethod
    def gather(
        cls, background: Background, means: Floats, z: Floats, null_maxima: Callable[[], Floats]
    ) -> Clues:
        """From the mean and z-score of each feature of `background`."""
        plan = core.detect.FeaturePlan(background.basis())
        degrees = plan.degrees()
        candidates = []
        for degree in range(
            3 if background.fitted else 1, min(background.degree, MAX_TERM_DEGREE) + 1
        ):
            members = np.flatnonzero(degrees == degree)
            if len(members) > TERMS_PER_DEGREE:
                members = members[np.argpartition(-np.abs(z[members]), TERMS_PER_DEGREE)]
            candidates += [
                (_label(plan.exponents(index), background.names), degree, float(z[index]))
                for index in members[:TERMS_PER_DEGREE]
            ]
        mean, second = plan.low_degrees(means)
        return cls(background, tuple(candidates), mean, second, null_maxima)

    def witness(self) -> Witness:
        names = list(self.background.names)
        terms = pd.DataFrame(self.candidates, columns=["term", "degree", "z"]).set_index("term")
        terms["threshold"] = self._thresholds()[terms["degree"].to_numpy(int) - 1]
        terms = terms[terms["z"].abs() > terms["threshold"]]
        excess, axes = self._second_moment_axes()
        return Witness(
            terms.iloc[np.argsort(-terms["z"].abs().to_numpy() / terms["threshold"].to_numpy())],
            pd.Series(self._over_columns(self.mean[:, None])[:, 0], names),
            0.0 if self.background.fitted else float(np.linalg.norm(self.mean)),
            pd.DataFrame(self._over_columns(axes), names),
            pd.Series(excess, dtype=float),
        )

    def _thresholds(self) -> Floats:
        maxima = np.sort(self.null_maxima(), axis=0)
        n_degrees = len({degree for _, degree, _ in self.candidates}) or 1
        # The margin keeps a tie with a discrete maximum from passing.
        return maxima[-int((len(maxima) + 1) * LEVEL / n_degrees)] * (1 + 1e-9)

    def _second_moment_axes(self) -> tuple[Floats, Floats]:
        if self.second.size == 0 or self.background.fitted:
            return np.empty(0), np.empty((len(self.mean), 0))
        # A square is 1 + sqrt(2) p_2, exactly so for a normal column.
        excess, axes = np.linalg.eigh(self.second + (2**0.5 - 1) * np.diag(self.second.diagonal()))
        leading = np.argsort(-np.abs(excess))[:_N_DIRECTIONS]
        axes = axes[:, leading]
        return excess[leading], axes * np.sign(
            axes[np.abs(axes).argmax(axis=0), range(len(leading))]
        )

    def _over_columns(self, directions: Floats) -> Floats:
        """Linear forms of the decorrelated columns as unit forms of the standardised ones."""
        if self.background.mixing is not None:
            directions = symmetric_power(self.background.mixing, -1) @ directions
        lengths = np.linalg.norm(directions, axis=0)
        return directions / np.where(lengths > 1e-9, lengths, np.inf)


def affordable_terms(background: Background, n_rows: int) -> Background:
    """The background at the highest degree whose feature sums cost no more than the statistic."""
    budget = max(background.cost(n_rows), _DRAW_BUDGET)
    for degree in range(min(background.degree, MAX_TERM_DEGREE), 1, -1):
        lowered = background.with_degree(degree)
        if lowered.cost(n_rows, core.detect.Route.features) <= budget:
            return lowered
    return background.with_degree(1)


def simulate_maxima(background: Background, n_rows: int, seed: int, n_threads: int) -> Floats:
    """The `null_maxima` of a stated background.

    A large sample is stood in for by a smaller one, whose maxima are heavier-tailed.
    """
    background = background.with_degree(min(background.degree, MAX_TERM_DEGREE))
    seconds = background.cost(n_rows, core.detect.Route.features) + 5e-9 * n_rows * background.dim
    enough = max(int(n_rows * _DRAW_BUDGET / seconds), 500, 10 * background.dim)
    plan = core.detect.FeaturePlan(background.basis())
    return core.detect.simulate_largest_terms(
        background.native(), plan, min(n_rows, enough), THRESHOLD_DRAWS, seed, n_threads
    )


def _label(exponents: list[int], names: Names) -> str:
    pairs = zip(names, exponents, strict=True)
    return "*".join(name if power == 1 else f"{name}^{power}" for name, power in pairs if power)
