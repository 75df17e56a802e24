"""P-values against a stated background: by simulation, or from the large-sample law."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.special import chdtrc, ndtr

from untruncate._arrays import Floats, Names, frozen
from untruncate._native import core
from untruncate._options import RandomState, one_of, resolve_seed, resolve_threads, whole_number
from untruncate.detection.background import Background

#: Simulation stops once this many draws have reached the observed score.
ENOUGH_EXCEEDANCES = 20
#: Fewer rows are always simulated.
MIN_LARGE_SAMPLE = 500
#: Seconds a draw up to which simulation is preferred: always, and where the limit is in doubt.
CHEAP_DRAW, AFFORDABLE_DRAW = 5e-4, 1e-2
#: The most excess kurtosis that rare pairs, or rare cells, may add to a part taken at its limit.
MAX_PAIR_KURTOSIS, MAX_CELL_KURTOSIS = 1e-3, 1e-2

_TAILS = (
    "the lower tail of {}",
    "the upper tail of {}",
    "both tails of {}",
    "the outside of a ball",
    "the inside of a ball",
    "the upper tails of all columns",
    "the lower tails of all columns",
    "the outside of a box",
)


@dataclass(frozen=True)
class Settings:
    calibration: str
    max_draws: int
    seed: int
    n_threads: int

    @classmethod
    def check(
        cls, calibration: str, max_draws: int, rng: RandomState, n_threads: int | None
    ) -> Settings:
        return cls(
            one_of("calibration", calibration, ("auto", "simulation", "large-sample")),
            whole_number("max_draws", max_draws, minimum=1),
            resolve_seed(rng),
            resolve_threads(n_threads),
        )


@dataclass(frozen=True)
class Evidence:
    """The parts of the test, as the C++ struct of this name holds them."""

    by_degree: Floats
    spread: float
    tail: str
    tail_pvalue: float
    score: float

    @classmethod
    def read(cls, native: Any, names: Names) -> Evidence:
        by_degree, spread, kind, column, tail_pvalue, score = native.fields()
        require_finite(np.append(by_degree, spread))
        return cls(
            frozen(by_degree), spread, _TAILS[kind].format(names[column]), tail_pvalue, score
        )


@dataclass(frozen=True)
class Verdict:
    evidence: Evidence
    pvalue: float
    calibration: str
    n_draws: int


def require_finite(scores: Floats) -> None:
    if not np.isfinite(scores).all():
        raise ValueError(
            "X has a wild value, so far from the background that its powers overflow; "
            "correct it or pass robust=True"
        )


def calibrate(
    background: Background, n_rows: int, pair_sums: Floats, outline: Any, settings: Settings
) -> Verdict:
    statistic = background.statistic(n_rows)
    test = core.detect.Test(background.native(), statistic, n_rows, settings.seed)
    evidence = Evidence.read(test.weigh(pair_sums, outline), background.names)
    if not _simulates(background, n_rows, settings.calibration):
        return Verdict(
            evidence, _large_sample_pvalue(background, n_rows, evidence), "large-sample", 0
        )
    pvalue, n_draws = test.simulate(
        evidence.score, settings.max_draws, ENOUGH_EXCEEDANCES, settings.n_threads
    )
    return Verdict(evidence, pvalue, "simulation", n_draws)


def _simulates(background: Background, n_rows: int, calibration: str) -> bool:
    if calibration != "auto":
        return calibration == "simulation"
    seconds = background.cost(n_rows) + 5e-9 * n_rows * background.dim
    if seconds <= CHEAP_DRAW or n_rows < MIN_LARGE_SAMPLE:
        return True
    return seconds <= AFFORDABLE_DRAW and not _Limits.of(background, n_rows).all_hold


@dataclass(frozen=True)
class _Limits:
    """Which parts of the test are close to their limiting laws at this number of rows."""

    counts: Floats
    degree_holds: Any
    spread_holds: bool

    @property
    def all_hold(self) -> bool:
        return self.spread_holds and bool(self.degree_holds.all())

    @classmethod
    def of(cls, background: Background, n_rows: int) -> _Limits:
        fourth = np.array(
            background.per_column(lambda law: law.fourth_moments(background.degree))
        ).T
        counts = core.detect.sum_by_degree((background.recurrence[2] != 0).astype(float))
        with np.errstate(over="ignore"):
            pair_excess = core.detect.sum_by_degree(fourth**2) / (n_rows * (n_rows - 1) / 2)
        second = fourth[1:2]
        cell_limit = MAX_CELL_KURTOSIS * n_rows * np.count_nonzero(second) ** 2
        return cls(counts, pair_excess <= MAX_PAIR_KURTOSIS * counts**2, second.sum() <= cell_limit)


def _large_sample_pvalue(background: Background, n_rows: int, evidence: Evidence) -> float:
    """Šidák's combination of the parts: chi-square or normal tails where those hold, and
    elsewhere Cantelli's and Chebyshev's bounds, which need only the known variance of 1."""
    limits = _Limits.of(background, n_rows)
    parts = [evidence.tail_pvalue]
    for d in range(2 if background.fitted else 0, background.degree):
        z, count = evidence.by_degree[d], limits.counts[d]
        if count > 0 and limits.degree_holds[d]:
            parts.append(chdtrc(count, max(count + z * np.sqrt(2 * count), 0)))
        elif count > 0:
            parts.append(np.hypot(1, max(z, 0)) ** -2)
    if background.fitted:
        parts.append(ndtr(evidence.spread))
    elif evidence.spread != 0:
        size = abs(evidence.spread)
        parts.append(2 * ndtr(-size) if limits.spread_holds else max(size, 1) ** -2)
    # One spare share covers what is left of the parts' skew from MIN_LARGE_SAMPLE rows up.
    smallest = np.clip(min(parts), np.finfo(float).tiny, 1 - 1e-16)
    return float(-np.expm1((len(parts) + 1) * np.log1p(-smallest)))
