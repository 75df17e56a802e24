"""A gradual selection function, fitted together with the law."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from untruncate._arrays import Floats, Names
from untruncate._data import as_points
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families import Estimate, Law, Settings
from untruncate.learners.base import LearnedSet
from untruncate.learners.gates.model import Model
from untruncate.learners.gates.regions import best_region, region
from untruncate.learners.gates.stage import Priors, Stage
from untruncate.sample import Sample
from untruncate.selection import Selection
from untruncate.sets import Set
from untruncate.uncertainty import DenseUncertainty, invert_information

#: Weak enough to leave the maximum likelihood where it is.
_FINAL_PRIORS = Priors(stray_share=1e-6, prior_rows=0.01, restraint=0.02)
_INFORMATION_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class SelectionFunction(Selection):
    """Call it on rows for the chance that each would be recorded."""

    #: Where each gate is more likely open than shut.
    midway: Set
    #: Each gate's logistic scale, in standard deviations of the recorded rows.
    scales: tuple[float, ...]
    _gates: list[tuple[Floats, int]]
    _centre: Floats
    _forms: Floats
    _names: Names

    def __call__(self, X: Any) -> Floats:
        rows = as_points(X, len(self._centre), self._names)
        return core.selection_probability(self._gates, (rows - self._centre) @ self._forms, 1)

    def __repr__(self) -> str:
        scales = ", ".join(f"{scale:.2g}" for scale in self.scales)
        return f"soft edge of logistic scale {scales} sd, around {self.midway}"


def _selection_scores(model: Model, standard: Floats) -> Floats:
    """The derivatives of log(selection) in the gates' coefficients and in the directions."""

    def log_kept(changed: Model) -> Floats:
        inputs = standard @ changed.directions
        return np.log(core.selection_probability(changed.native_gates, inputs, 1))

    step, changes = 1e-5, []
    for gate in model.gates:
        for nudge in step * np.eye(gate.size):
            changes.append(
                model.replacing(gate, replace(gate, coefficients=gate.coefficients + nudge))
            )
    for other in np.linalg.qr(model.directions, mode="complete")[0].T[model.dim :]:
        for nudge in step * np.eye(model.dim):
            changes.append(replace(model, directions=model.directions + np.outer(other, nudge)))
    return (
        np.column_stack([log_kept(changed) for changed in changes]) - log_kept(model)[:, None]
    ) / step


def _covariance(law: Law, stage: Stage, model: Model, rows: Floats) -> Floats:
    """Of the law's parameters, from what is left of their scores after the selection's."""
    own, nuisance = law.scores(rows), _selection_scores(model, stage.space.standardise(rows))
    own, nuisance = own - own.mean(axis=0), nuisance - nuisance.mean(axis=0)
    own -= nuisance @ np.linalg.lstsq(nuisance, own, rcond=1e-4)[0]
    return invert_information(own.T @ own) * len(rows) / stage.n


def require_free_fit(settings: Settings) -> None:
    held = (settings.mean, settings.cov, settings.mass, settings.min_mass)
    if any(option is not None for option in held) or settings.solver != "newton":
        raise ValueError('edge="soft" cannot be combined with mean, cov, mass, min_mass or solver')


def soft_edge(stage: Stage, model: Model, sample: Sample, settings: Settings) -> LearnedSet:
    space = stage.space
    model = stage.fit(model, settings.n_threads, max_steps=200, priors=_FINAL_PRIORS)
    if not np.isfinite(model.gain):
        raise EstimationError('the soft edge has no finite maximum; try edge="sharp"')
    selection = SelectionFunction(
        region(space, model, np.zeros(len(model.gates))).named(sample.names),
        tuple(gate.softness for gate in model.gates),
        model.native_gates,
        space.centre,
        space.scaling @ model.directions,
        sample.names,
    )
    law = space.law(model)
    kept = selection(sample.values)
    loglik = np.sum(law.logpdf(sample.values) + np.log(kept)) - len(kept) * np.log(model.mass)
    covariance = _covariance(law, stage, model, sample.preview(_INFORMATION_ROWS))
    return LearnedSet(
        best_region(space, model, sample.values, settings.n_threads, reach=np.inf, slack=2),
        selection=selection,
        estimate=Estimate(law, np.log(model.mass), float(loglik), DenseUncertainty(covariance)),
    )
