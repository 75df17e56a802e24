"""Whether a regression misfits, and what to answer if its extrapolation is contradicted."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from untruncate.errors import EstimationError
from untruncate.estimation.misfit import (
    CLEAR_GAIN,
    DRIFT_DEPTHS,
    FAR_MASS,
    FAR_MOVE,
    SMALL_MOVE,
    contradicted,
)
from untruncate.goodness import CHECKED_ROWS, FitCheck
from untruncate.regression.check import typical_rows
from untruncate.regression.intervals import profile_bounds
from untruncate.regression.likelihood import Rows
from untruncate.regression.limits import between
from untruncate.regression.log_scale import gain_on_log_scale, logged, nearest_line
from untruncate.regression.routes import Options, Outcome, in_limits
from untruncate.regression.screening import Data
from untruncate.regression.solution import Solution
from untruncate.regression.uncut_rivals import uncut_rival
from untruncate.sets import Everything

#: A chi-square per row beyond that of ordinary skew or uneven spread, as two modes give.
_GROSS = 0.2
_UNBOUNDED = (
    "Misfit: the response falls off so slowly from its edge that it does not say how far beyond it "
    "the population lies. Try a transformed response, or name the shape if it was cut."
)
_WITHHELD = "The extrapolation is withheld (see .rejected); shown instead is"


class Judgement(NamedTuple):
    check: FitCheck | None = None
    misfit: str | None = None
    #: A safer answer, and the sentence that introduces it.
    stand_in: tuple[Solution, str] | None = None


def judge_fit(outcome: Outcome, survivors: Data, options: Options, *, guessed: bool) -> Judgement:
    """`survivors` include any rows along a learned edge that the fit left out.

    `guessed` says that the caller did not claim any truncation.
    """
    verdict, data = outcome.check(options.settings.seed), outcome.data
    gain, far_out = -np.inf, bool(outcome.solution.log_mass < np.log(FAR_MASS))
    if verdict.pvalue < 0.05 or far_out:
        some = data.rows.take(typical_rows(data.rows, CHECKED_ROWS, survey=data.survey))
        gain = gain_on_log_scale(replace(some, weights=None), data.terms.names)
    # A rival gains this much by chance less often than exp(-gain).
    if data.clusters is None and gain > 3 - np.log(verdict.pvalue + 1e-300):
        verdict = FitCheck(float(np.exp(3 - gain)), verdict.worst)
    if not (verdict.misfit or (far_out and data.clusters is None and gain > CLEAR_GAIN)):
        if not guessed or outcome.solution.log_mass == 0:
            return Judgement(verdict)
        return Judgement(verdict, *_against_no_cut(outcome, survivors, options))
    advice = "Try other terms or a transformed response, and check the rule"
    if gain > CLEAR_GAIN:
        advice = "It fits better on the log scale: take the log of the response and its limits"
    misfit = (
        f"Misfit: the rows do not follow a linear model with Gaussian noise of one variance (p = "
        f"{verdict.pvalue:.1g}, worst in {verdict.worst}). The correction for truncation rests on "
        f"that model. {advice}."
    )
    if outcome.solution.log_mass == 0:
        return Judgement(verdict, misfit)
    refits = _Refits(outcome, survivors, options)
    least = float(np.exp(-_GROSS * min(len(data.rows), CHECKED_ROWS) / 2))
    gross = (guessed and verdict.pvalue <= least) or (far_out and verdict.misfit)
    stand_in = refits.stand_in(try_logs=gain > CLEAR_GAIN, guessed=guessed, gross=gross)
    return Judgement(verdict, misfit, stand_in)


def _against_no_cut(
    outcome: Outcome, survivors: Data, options: Options
) -> tuple[str, tuple[Solution, str]] | tuple[None, None]:
    """For a guessed edge behind which the model passes its check: any misfit, and its stand-in."""
    refits = _Refits(outcome, survivors, options)
    if rival := uncut_rival(outcome, survivors):
        return rival.as_misfit("Gaussian model"), refits.uncorrected()
    return (_UNBOUNDED, refits.uncorrected()) if refits.is_unbounded() else (None, None)


class _Refits:
    def __init__(self, outcome: Outcome, survivors: Data, options: Options) -> None:
        self._outcome, self._survivors, self._rows = outcome, survivors, outcome.data.rows
        # The limits of the rows already leave any censored ones out.
        self._options = replace(options, uncensored=(-np.inf, np.inf))
        self._some = self._rows.thinned(CHECKED_ROWS)

    def stand_in(
        self, *, try_logs: bool, guessed: bool, gross: bool
    ) -> tuple[Solution, str] | None:
        if try_logs and (line := self._from_logs(guessed=guessed)):
            told = f"{_WITHHELD} the line nearest to the population's mean under the log model."
            return (line, told) if self._distance(line) > SMALL_MOVE else None
        plain, drift = self.uncorrected(), (lambda: np.inf) if gross else self._drift
        return plain if contradicted(self._distance(plain[0]), drift, guessed=guessed) else None

    def is_unbounded(self) -> bool:
        """Whether a far extrapolation is within chance of having no finite maximum at all."""
        some, solution = self._some, self._outcome.solution
        move = np.mean(some.fitted(solution.model(some)) - some.response) / some.response.std()
        return bool(abs(move) > FAR_MOVE and np.isinf(profile_bounds(solution, 0.95)).any())

    def uncorrected(self) -> tuple[Solution, str]:
        rows = replace(self._survivors.rows.unlimited(), step=self._rows.step)
        plain = in_limits(replace(self._survivors, rows=rows), Everything(), self._options).solution
        unknown = {"log_mass": np.nan, "log_mass_stderr": np.nan, "loglik": np.nan}
        return (
            replace(plain, likelihood="uncorrected", **unknown),  # type: ignore[arg-type]
            f"{_WITHHELD} least squares on the recorded rows, uncorrected.",
        )

    def _fit(self, rows: Rows) -> Outcome:
        data = replace(self._outcome.data, rows=rows)
        return in_limits(data, self._outcome.survival_set, self._options)

    def _distance(self, other: Solution) -> float:
        """Between its means and the fit's, as a root mean square in sd of the response."""
        some = self._some
        own, others = (some.fitted(each.model(some)) for each in (self._outcome.solution, other))
        return float(np.sqrt(np.mean((own - others) ** 2)) / some.response.std())

    def _from_logs(self, *, guessed: bool) -> Solution | None:
        with suppress(EstimationError, ValueError):
            of_logs = self._fit(logged(self._rows))
            if not (guessed and of_logs.check(self._options.settings.seed).misfit):
                line = nearest_line(of_logs.solution, of_logs.data.rows)
                return replace(line, n_rows=self._outcome.solution.n_rows)
        return None

    def _drift(self) -> float:
        """How far the answer moves without the rows near the limits, beyond chance."""
        rows, data = self._rows, self._outcome.data
        for depth in DRIFT_DEPTHS:
            inward = depth * rows.response.std()
            inward = rows.step * np.ceil(inward / rows.step) if rows.step else inward
            inner = replace(rows, lower=rows.lower + inward, upper=rows.upper - inward)
            if (kept := between(inner, 0.0)).mean() > 0.6:
                break
        try:
            left = replace(data, rows=inner).take(kept)
            moved = in_limits(left, self._outcome.survival_set, self._options).solution
        except EstimationError, ValueError:
            return np.inf
        return self._distance(moved) - 2 * self._sampling_error()

    def _sampling_error(self) -> float:
        """Of the fit's means, on the scale of `_distance`."""
        some = self._some
        design = np.column_stack([np.ones((len(some), int(some.intercept))), some.covariates])
        variances = np.sum(design @ self._outcome.solution.cov[:-1, :-1] * design, axis=1)
        return float(np.sqrt(np.abs(variances.mean())) / some.response.std())
