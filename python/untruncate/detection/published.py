"""The tests and the hard instances of De, Li, Nadimpalli and Servedio, as they give them."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.stats import hypergeom

from untruncate._arrays import Floats
from untruncate._options import RandomState, fraction, resolve_seed, resolve_threads, whole_number
from untruncate.detection.background import read_rows, read_sample
from untruncate.detection.calibration import require_finite
from untruncate.errors import EstimationError
from untruncate.families import Gaussian, Settings, resolve_family
from untruncate.learners import resolve_learner
from untruncate.sample import Sample
from untruncate.sets import PolynomialSet, Set

#: The most entries in a random polynomial's table of exponents.
_MAX_EXPONENTS = 5e7


@dataclass(frozen=True)
class TwoHalves:
    statistic: float
    threshold: float
    #: The statistic's standard deviation under the background, where its mean is 0.
    null_sd: float

    @property
    def truncated(self) -> bool:
        return self.statistic >= self.threshold

    @property
    def false_alarm_bound(self) -> float:
        """Cantelli's bound on the chance that uncut rows pass the threshold."""
        return self.null_sd**2 / (self.null_sd**2 + self.threshold**2)


def two_halves(
    X: Any,
    *,
    background: Any,
    degree: int,
    epsilon: float,
    constant: float = 0.25,
    n_threads: int | None = None,
) -> TwoHalves:
    """Algorithm 1: the inner product of the mean feature vectors of the two halves of `X`.

    It is compared with `constant * min(1, epsilon / (1 - epsilon))**2`, where `epsilon` is the
    least mass that a cut removes. The paper leaves the constant open. There is no p-value: with
    too few rows the answer is noise, as `false_alarm_bound` shows.
    """
    epsilon, constant = fraction("epsilon", epsilon), fraction("constant", constant)
    sample = read_sample(read_rows(X), background, degree)
    rows, half, threads = sample.rows, len(sample.rows) // 2, resolve_threads(n_threads)
    native = sample.background.statistic(len(rows))
    whole, first, second = (native.pair_sums(r, threads) for r in (rows, rows[:half], rows[half:]))
    across, n_pairs = whole - first - second, half * (len(rows) - half)
    require_finite(across)
    threshold = constant * min(1, epsilon / (1 - epsilon)) ** 2
    return TwoHalves(
        float(across.sum()) / n_pairs, threshold, math.sqrt(native.counts.sum() / n_pairs)
    )


@dataclass(frozen=True)
class ConsistentSet:
    pvalue: float
    survival_set: Set
    #: The share of the held-out rows in the set, and that of the background.
    share_inside: float
    mass: float


def consistent_set(
    X: Any, *, background: Any, within: Any, rng: RandomState = None, n_threads: int | None = None
) -> ConsistentSet:
    """Appendix A's test, for the classes of sets that can be learned.

    A set is learned on a random half of `X`, by `within` as in `ut.fit`. Fisher's exact test then
    asks whether the other half falls in it more often than draws from the background do.
    """
    learner = resolve_learner(within)
    if learner is None:
        raise TypeError(f"within must be a shape or a learner, not {type(within).__name__}")
    table, threads = read_rows(X), resolve_threads(n_threads)
    generator = np.random.default_rng(resolve_seed(rng))
    laws = read_sample(table, background, degree=1).background
    train, held_out = np.array_split(generator.permutation(table.values), 2)
    half, family = Sample.plain(train, table.names, threads), resolve_family("gaussian")
    settings = Settings(seed=resolve_seed(generator), n_threads=threads)
    family.validate(half, settings)
    found = learner.learn(half, family, settings).survival_set.named(table.names)
    n_draws = max(len(held_out), min(50 * len(held_out), 200_000))
    if laws.mixing is None:
        draws = laws.native().draw(n_draws, resolve_seed(generator))
    else:
        draws = Gaussian(background.mean, background.cov).sample(n_draws, rng=generator)
    inside, drawn_inside = (
        int(found.contains(r, n_threads=threads).sum()) for r in (held_out, draws)
    )
    pvalue = hypergeom.sf(inside - 1, len(held_out) + n_draws, inside + drawn_inside, len(held_out))
    return ConsistentSet(float(pvalue), found, inside / len(held_out), drawn_inside / n_draws)


def random_threshold(dim: int, degree: int, *, rng: RandomState = None) -> PolynomialSet:
    """The lower bound's hard instance: `p(x) >= 0`, where p has a standard normal coefficient on
    every product of `degree` distinct columns. It keeps about half of the cube, and no test can
    tell that from fewer than about dim^(degree / 2) rows."""
    degree = whole_number("degree", degree, minimum=1)
    dim = whole_number("dim", dim, minimum=degree)
    if degree * math.log(dim / degree) > 30 or math.comb(dim, degree) * dim > _MAX_EXPONENTS:
        raise ValueError(f"a polynomial of degree {degree} in {dim} columns has too many terms")
    subsets = np.array(list(itertools.combinations(range(dim), degree)))
    exponents = np.zeros((len(subsets), dim))
    np.put_along_axis(exponents, subsets, 1, axis=1)
    coefficients = np.random.default_rng(resolve_seed(rng)).standard_normal(len(subsets))
    return PolynomialSet(coefficients, exponents)


def sample_cube(
    within: Set, n: int, *, rng: RandomState = None, n_threads: int | None = None
) -> Floats:
    """`n` uniform draws from the points of {-1, 1}^dim that lie in a set."""
    if not isinstance(within, Set) or within.dim is None:
        raise TypeError("within must be a set with a dimension, such as random_threshold gives")
    n = whole_number("n", n, minimum=1)
    generator = np.random.default_rng(resolve_seed(rng))
    parts, n_kept, n_drawn = [], 0, 0
    while n_kept < n:
        if n_drawn > 1000 * (n_kept + 10):
            raise EstimationError(f"the set holds only {n_kept} of {n_drawn:,} draws from the cube")
        size = min(2 * (n - n_kept) + 64, 2**16)
        draws = 2.0 * generator.integers(2, size=(size, within.dim)) - 1
        parts.append(draws[within.contains(draws, n_threads=n_threads)])
        n_kept, n_drawn = n_kept + len(parts[-1]), n_drawn + size
    return np.vstack(parts)[:n]
