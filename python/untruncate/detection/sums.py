"""The feature route's sums, which add across chunks of rows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate._options import RandomState, resolve_threads
from untruncate.detection.background import Background, Observed, read_rows, read_sample
from untruncate.detection.calibration import Settings, calibrate
from untruncate.detection.result import Detection
from untruncate.detection.witness import Clues, simulate_maxima


@dataclass(frozen=True, eq=False)
class Sums:
    """All that the test needs from some rows. Make one a chunk with `of`, add them, call `test`.

    Its size depends on the columns and the degree, not on the rows.
    """

    background: Background
    n_rows: int
    features: Floats
    diagonal: Floats
    #: The fields of the C++ Outline.
    outline: tuple[Any, ...]

    @classmethod
    def of(
        cls,
        X: Any,
        *,
        background: Any,
        degree: int | None = None,
        robust: bool = False,
        fitted: bool = False,
        nan_policy: str = "raise",
        n_threads: int | None = None,
    ) -> Sums:
        """The sums of one chunk, which may be empty. The options are those of `ut.detect`.

        For an unknown Gaussian pass `fitted=True` and, as the background, the `ut.Gaussian` with
        the mean and covariance (divisor n) of all chunks together.
        """
        if fitted and robust:
            raise ValueError("robust=True needs a stated background when rows come in chunks")
        table, threads = read_rows(X, nan_policy, minimum=0), resolve_threads(n_threads)
        sample = read_sample(
            table, background, degree, robust=robust, fitted=fitted, n_threads=threads
        )
        return cls.of_sample(sample, threads)

    @classmethod
    def of_sample(cls, sample: Observed, n_threads: int) -> Sums:
        plan = core.detect.FeaturePlan(sample.background.basis())
        features, diagonal = plan.accumulate(sample.rows, n_threads)
        outline = outline_of(sample, n_threads).fields()
        return cls(sample.background, len(sample.rows), features, diagonal, outline)

    def __add__(self, other: Sums) -> Sums:
        if not isinstance(other, Sums):
            return NotImplemented
        mine, theirs = self.background, other.background
        if (mine.names, mine.fitted) != (theirs.names, theirs.fitted) or not np.array_equal(
            mine.recurrence, theirs.recurrence
        ):
            raise ValueError("only sums with the same columns, background and degree can be added")
        outline = core.detect.Outline(*self.outline)
        outline.merge(core.detect.Outline(*other.outline))
        return replace(
            self,
            n_rows=self.n_rows + other.n_rows,
            features=self.features + other.features,
            diagonal=self.diagonal + other.diagonal,
            outline=outline.fields(),
        )

    def __radd__(self, other: int) -> Sums:
        """Lets the built-in `sum` start from 0."""
        return self if other == 0 else NotImplemented

    def test(
        self,
        *,
        calibration: str = "auto",
        max_draws: int = 999,
        rng: RandomState = None,
        n_threads: int | None = None,
    ) -> Detection:
        """The result of `ut.detect` on all the rows, less `causes` and `edge`, which read rows."""
        return self.conclude(Settings.check(calibration, max_draws, rng, n_threads))

    def conclude(self, settings: Settings) -> Detection:
        background = self.background
        needed = background.dim + 3 if background.fitted else 2
        if self.n_rows < needed:
            raise ValueError(f"the test needs at least {needed} rows, but has {self.n_rows}")
        pair_sums = core.detect.FeaturePlan(background.basis()).pair_sums(
            self.features, self.diagonal
        )
        outline = core.detect.Outline(*self.outline)
        verdict = calibrate(background, self.n_rows, pair_sums, outline, settings)
        return Detection(background.label, self.n_rows, verdict, self.clues(settings))

    def clues(self, settings: Settings) -> Clues:
        maxima = partial(
            simulate_maxima, self.background, self.n_rows, settings.seed, settings.n_threads
        )
        means = self.features / self.n_rows
        return Clues.gather(self.background, means, means * np.sqrt(self.n_rows), maxima)


def outline_of(sample: Observed, n_threads: int) -> Any:
    """The C++ Outline, with the extremes of the columns as the user has them."""
    basis = sample.background.basis()
    outline = core.detect.outline_of(sample.rows, basis, n_threads)
    if sample.columns is sample.rows:
        return outline
    count, *extremes = core.detect.outline_of(sample.columns, basis, n_threads).fields()[:3]
    low, high = ((end - sample.origin) / sample.unit for end in extremes)
    return core.detect.Outline(count, low, high, *outline.fields()[3:])
