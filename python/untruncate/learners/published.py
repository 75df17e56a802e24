"""The set learners of Lee, Mehrotra and Zampetakis, as they give them.

They are here for study and comparison. The default learners get much more from the same rows.
"""

import copy
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
lazy from scipy.special import ndtri

from untruncate._arrays import Bools, Floats, numbers, symmetric_power
from untruncate._native import core
from untruncate._options import fraction, whole_number
from untruncate.errors import EstimationError
from untruncate.families import Family, Law, Settings
from untruncate.learners.base import Candidate, LearnedSet, Learner
from untruncate.learners.gates import hermite
from untruncate.sample import Sample
from untruncate.sets import Box, Everything, Halfspace, Oracle, PolynomialSet, Set
from untruncate.truncated import as_set

#: The share of unlabelled draws. Much lower, and the best L1 fit of a low degree is the constant 1;
#: much higher, and the set leaves out most rows.
DEFAULT_RHO = 0.4
_MOST_MIXED_ROWS = 50_000_000
_MOST_DEGREE = 20
#: The mean absolute error by which an L1 fit may miss the least one.
_L1_TOLERANCE = 1e-6


def moment_matched(sample: Sample, family: Family, settings: Settings) -> Law:
    """The paper's theta_0: the fit that ignores truncation, on a third of its own if split."""
    if settings.start is not None:
        return settings.start
    plain = Settings(seed=settings.seed, n_threads=settings.n_threads)
    return family.fit_within(sample, Everything(), plain).law


def split_in_three(
    sample: Sample, family: Family, settings: Settings
) -> tuple[Settings, Sample, Sample]:
    """Algorithms 2 and 6: settings with the first third's law, then the other two thirds."""
    part = np.random.default_rng(settings.seed).permutation(len(sample.values)) % 3
    first, second, third = (sample.only(part == number) for number in range(3))
    for rows in (first, second, third):
        try:
            family.validate(rows, settings)
        except ValueError as error:
            raise ValueError(f"with split=True, in a third of the rows: {error}") from None
    return replace(settings, start=moment_matched(first, family, settings)), second, third


class BoundingBox(Learner):
    """Algorithm 6, step 3: the least and greatest value of every column."""

    def learn(self, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
        return LearnedSet(Box(sample.moments.min, sample.moments.max), n_params=2 * sample.dim)


@dataclass(frozen=True, kw_only=True)
class ThirdMoment(Learner):
    """Algorithm 1 on whitened rows: a halfspace along the cube roots of the third moments.

    Half of the rows give the direction, and the least height of the others gives the offset.

    Args:
        threshold: No truncation is reported when every third moment is at most this in size. By
            default, a size that uncut rows pass one time in a hundred.
    """

    threshold: float | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and numbers("threshold", self.threshold, ndim=0) < 0:
            raise ValueError(f"threshold cannot be negative, but is {self.threshold}")

    def learn(self, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
        # Alternate rows, so that sorted data still give two like halves.
        first, second = sample.values[::2], sample.values[1::2]
        whitener = _whitener(moment_matched(sample, family, settings))
        white = (first - first.mean(axis=0)) @ whitener.T
        moments = np.einsum("ij,ij,ij->j", white, white, white) / len(white)
        chance = -ndtri(0.005 / sample.dim) * np.sqrt(6 / len(white))
        if np.abs(moments).max() <= (chance if self.threshold is None else self.threshold):
            return LearnedSet(Everything())
        normal = np.cbrt(moments) @ whitener
        normal /= np.abs(normal).max()
        return LearnedSet(Halfspace(normal, (second @ normal).min()), n_params=sample.dim)


@dataclass(frozen=True)
class L1Regression(Learner):
    """Algorithm 5: label the rows 1 and draws from the moment-matched law 0, fit a polynomial to
    the labels by least absolute deviations, and cut it at the level that errs least.

    Args:
        degree: Of the polynomial.
        rho: The share of the draws in that mixture.
    """

    degree: int = 4
    _: KW_ONLY
    rho: float = DEFAULT_RHO

    def __post_init__(self) -> None:
        if whole_number("degree", self.degree, minimum=1) > _MOST_DEGREE:
            raise ValueError(f"degree must be at most {_MOST_DEGREE}, not {self.degree}")
        fraction("rho", self.rho)

    def learn(self, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
        n_terms = hermite.count_terms(sample.dim, self.degree)
        if n_terms > (most := min(core.MAX_L1_TERMS, len(sample.values))):
            raise ValueError(
                f"degree {self.degree} in {sample.dim} columns has {n_terms} terms, but an L1 fit "
                f"to these rows takes at most {most}; lower the degree"
            )
        start = moment_matched(sample, family, settings)
        points, labels = _labelled_mixture(sample, start, self.rho, settings)
        whitener = _whitener(start)
        fitted = core.fit_l1_polynomial(
            (points - start.mean) @ whitener.T,
            labels,
            self.degree,
            _L1_TOLERANCE,
            settings.n_threads,
        )
        if np.abs(fitted[1:]).max() < 100 * _L1_TOLERANCE:
            note = "The best L1 fit is a constant: a higher degree or rho may find a cut."
            return LearnedSet(Everything(), notes=(note,))
        powers = hermite.to_monomials(fitted, sample.dim, self.degree)
        exponents = hermite.exponents(sample.dim, self.degree)
        place = {"projection": whitener, "center": start.mean}
        level = _least_error_level(PolynomialSet(powers, exponents, **place).values(points), labels)
        if level is None:
            return LearnedSet(Everything())
        powers[0] -= level
        return LearnedSet(PolynomialSet(powers, exponents, **place), n_params=n_terms)


@dataclass(frozen=True)
class ERM(Learner):
    """Theorem 8.1: Algorithm 5's labelled mixture, and one call to a classifier in place of the
    L1 fit. The set is where it predicts 1.

    Args:
        classifier: Has `fit(X, y)` and `predict(X)`. A copy is fitted, on standardised columns.
        rho: The share of unlabelled draws in the mixture.
    """

    classifier: Any
    _: KW_ONLY
    rho: float = DEFAULT_RHO

    def __post_init__(self) -> None:
        methods = (getattr(self.classifier, name, None) for name in ("fit", "predict"))
        if isinstance(self.classifier, type) or not all(map(callable, methods)):
            raise TypeError("classifier must be an instance with the methods fit and predict")
        fraction("rho", self.rho)

    def learn(self, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
        start = moment_matched(sample, family, settings)
        points, labels = _labelled_mixture(sample, start, self.rho, settings)
        # Some classifiers read their rows in order, or hold out the last ones.
        order = np.random.default_rng(settings.seed).permutation(len(points))
        rule = _Predicts(
            copy.deepcopy(self.classifier),
            sample.moments.mean,
            np.sqrt(sample.moments.cov.diagonal()),
        )
        rule.classifier.fit(rule.standardised(points[order]), labels[order].astype(int))
        accepted = rule(points)
        if not accepted[: len(sample.values)].any():
            raise EstimationError("the classifier rejects every row; lower rho")
        return LearnedSet(Everything() if accepted.all() else Oracle(rule, sample.dim))


@dataclass(frozen=True)
class MinimumMass(Learner):
    """Lemma B.10: of the candidates that hold every row, the one of least mass.

    Args:
        candidates: Sets or membership functions.
        law: Under which mass is measured; by default the moment-matched law.
    """

    candidates: Sequence[Any]
    _: KW_ONLY
    law: Law | None = None

    def __post_init__(self) -> None:
        sets = tuple(map(as_set, self.candidates))
        if not sets:
            raise ValueError("candidates is empty")
        for number, candidate in enumerate(sets):
            if candidate is None:
                raise TypeError(f"candidate {number} is not a set or a function")
        if not isinstance(self.law, Law | None):
            raise TypeError(f"law must be a law such as ut.Gaussian, not {type(self.law).__name__}")
        object.__setattr__(self, "candidates", sets)

    def learn(self, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
        law = self.law or moment_matched(sample, family, settings)
        if law.dim != sample.dim:
            raise ValueError(f"law has dimension {law.dim}, but X has {sample.dim} columns")

        def judge(candidate: Set) -> Candidate:
            name = str(candidate.named(sample.names))
            if outside := np.count_nonzero(~sample.inside(candidate)):
                return Candidate(name, -np.inf, f"leaves out {outside} rows")
            log_mass = law.log_mass(candidate, seed=settings.seed, n_threads=settings.n_threads)
            return Candidate(name, -log_mass, f"mass {np.exp(log_mass):.4g}")

        judged = tuple(map(judge, self.candidates))
        best = int(np.argmax([candidate.score for candidate in judged]))
        if judged[best].score == -np.inf:
            raise EstimationError(
                "no candidate holds every row; add ut.Everything() or a wider set"
            )
        return LearnedSet(self.candidates[best], candidates=judged)


@dataclass(frozen=True, eq=False)
class _Predicts:
    """A fitted classifier as a membership function that can be pickled."""

    classifier: Any
    mean: Floats
    sd: Floats

    @property
    def __name__(self) -> str:
        return type(self.classifier).__name__

    def standardised(self, rows: Floats) -> Floats:
        return (rows - self.mean) / self.sd

    def __call__(self, rows: Floats) -> Bools:
        return np.asarray(self.classifier.predict(self.standardised(rows))).ravel() == 1


def _whitener(law: Law) -> Floats:
    """Algorithm 7's symmetric root, of the correlations so that units do not matter."""
    sd = np.sqrt(law.cov.diagonal())
    if not np.isfinite(sd).all():
        raise EstimationError("the moment-matched law has no variance, so rows cannot be whitened")
    return symmetric_power(law.cov / sd / sd[:, None], -0.5) / sd


def _labelled_mixture(
    sample: Sample, start: Law, rho: float, settings: Settings
) -> tuple[Floats, Floats]:
    """Definition 4: the rows with label 1, then a share `rho` of draws with label 0."""
    n_rows = len(sample.values)
    n_draws = max(round(n_rows * rho / (1 - rho)), 1)
    if n_draws > _MOST_MIXED_ROWS:
        raise ValueError(
            f"rho = {rho} asks for {n_draws:,} draws; the limit is {_MOST_MIXED_ROWS:,}"
        )
    # A Generator gives a stream apart from that of rows simulated with the same seed.
    rng = np.random.default_rng(settings.seed)
    draws = start.sample(n_draws, rng=rng, n_threads=settings.n_threads)
    points = np.vstack([sample.values, sample.grid.round(draws)])
    return points, np.repeat([1.0, 0.0], [n_rows, n_draws])


def _least_error_level(values: Floats, labels: Floats) -> float | None:
    """The level above which predicting 1 errs least, or None if that is everywhere."""
    order = np.argsort(values)
    ordered, extra_errors = values[order], np.cumsum(2 * labels[order] - 1)[:-1]
    extra_errors[np.diff(ordered) == 0] = np.inf
    last_below = int(extra_errors.argmin())
    return (
        float(ordered[last_below : last_below + 2].mean()) if extra_errors[last_below] < 0 else None
    )
