"""What every benchmark shares: timing, the error measure and the printed table."""

import functools
import time
import tracemalloc
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np


def seconds(work: Callable[[], Any], *, repeats: int = 3, wall: bool = False) -> float:
    """The best of `repeats` runs: CPU time for one thread, or wall time for several."""
    clock = time.perf_counter if wall else time.process_time
    best = np.inf
    for _ in range(repeats):
        start = clock()
        work()
        best = min(best, clock() - start)
    return best


def seconds_in_turn(*works: Callable[[], Any], rounds: int = 7) -> np.ndarray:
    """The best time of each. Taking turns shares out the spells in which a host runs slowly."""
    return np.min([[seconds(work, repeats=1) for work in works] for _ in range(rounds)], axis=0)


def peak_bytes(work: Callable[[], Any]) -> int:
    """The most that Python and NumPy held at once during `work`."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@functools.cache
def unit() -> float:
    """Seconds that NumPy takes to draw 1e8 standard normals."""
    return 10 * seconds(lambda: np.random.default_rng(0).standard_normal(10**7))


def error(truth: Any, fit: Any) -> float:
    """sqrt(KL(truth || fit) / 2) between two Gaussians, each with `mean` and `cov`."""
    ratio = np.linalg.solve(fit.cov, truth.cov)
    gap = fit.mean - truth.mean
    twice_kl = np.trace(ratio) - len(gap) - np.linalg.slogdet(ratio)[1]
    return float(np.sqrt(max(twice_kl + gap @ np.linalg.solve(fit.cov, gap), 0) / 4))


def rms(values: Iterable[float]) -> float:
    return float(np.sqrt(np.mean(np.square(list(values)))))


class Report:
    """Prints one line per figure, with its target, and remembers the misses."""

    def __init__(self, *, full: bool = False, first_seed: int = 1000) -> None:
        #: Whether to run the long simulations too.
        self.full = full
        #: Benchmarks number their seeds from here.
        self.first_seed = first_seed
        self.misses: list[str] = []

    def section(self, title: str) -> None:
        print(f"\n{title}", flush=True)

    def row(
        self,
        label: str,
        value: float,
        *,
        at_most: float | None = None,
        at_least: float | None = None,
        note: str = "",
    ) -> None:
        limits = ((">=", at_least), ("<=", at_most))
        met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
        if not met:
            self.misses.append(label)
        target = " ".join(f"{sign} {limit:g}" for sign, limit in limits if limit is not None)
        print(
            f"  {label:<62}{value:>10.3g}  {target:<16}{'' if met else 'MISS':<5}{note}", flush=True
        )

    def skip(self, peer: str) -> None:
        print(f"  skipped: {peer} is not installed", flush=True)
