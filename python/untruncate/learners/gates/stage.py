"""Fits of gate models to one sample of the rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.learners.gates.model import Model, coefficient_penalty, with_bulk_marked
from untruncate.learners.gates.rows import LearningRows
from untruncate.learners.gates.space import Proposal, Space

FULL_STEPS = 30
#: Points are redrawn once theta is this far, in symmetric divergence, from where they were drawn.
_DRIFT = 0.5
_MAX_REDRAWS = 4
#: What fitting one entry of a direction gains by chance, and a little more.
_TURN_PENALTY = 2.0
#: The logistic scale, in steps, of a sharp edge that was rounded and then dithered.
_ROUNDING_BLUR = 0.25


@dataclass(frozen=True)
class Priors:
    """See GateGuards and GateFitOptions in the C++ core."""

    stray_share: float = 1e-3
    prior_rows: float = 1.0
    restraint: float = 1.0
    hold_gates: bool = False


_SEARCH_PRIORS = Priors()


class Stage:
    """`fit` changes nothing here, so several may run at once."""

    def __init__(self, space: Space, source: LearningRows, seed: int) -> None:
        self.space, self.source, self._seed = space, source, seed
        self.n = len(source.dithered)
        self.rows = space.sample(source.dithered)
        self.penalty = coefficient_penalty(self.n)
        self._mean_statistics: dict[int, Floats] = {}
        self._proposals: list[Proposal] = []

    def head(self, size: int) -> Stage:
        """The stage of the first `size` rows."""
        return self if size == self.n else Stage(self.space, self.source.head(size), self._seed)

    def plain_model(self, directions: Floats) -> Model:
        """No gates, and the fit that ignores truncation."""
        return Model(self.space.plain_theta(directions.shape[1]), directions, directions)

    def focus(self, model: Model, n_threads: int) -> None:
        """Keeps points for this model, so that its neighbours are compared on the same ones."""
        proposal = self._proposal(model, n_threads)
        self._proposals = [proposal, *[old for old in self._proposals if old is not proposal][:2]]

    def fit(
        self,
        model: Model,
        n_threads: int,
        *,
        max_steps: int = FULL_STEPS,
        priors: Priors = _SEARCH_PRIORS,
    ) -> Model:
        """A local maximum, with a score of minus infinity if the start has no likelihood."""
        effort = 0.0
        for redraws_left in range(_MAX_REDRAWS, -1, -1):
            proposal = self._proposal(model, n_threads)
            found = self._climb(
                model, proposal, max_steps if redraws_left else 0, priors, n_threads
            )
            effort += found["evaluations"] * self._step_effort(model, proposal)
            if not np.isfinite(found["gain"]):
                return replace(model.with_gates(model.gates), effort=effort)
            model = replace(self._updated(model, found), effort=effort)
            if self._serves(proposal, model):
                break
            max_steps = (max_steps + 1) // 2
        return model

    def _updated(self, model: Model, found: Any) -> Model:
        steps = self.source.steps
        forms = steps[:, None] * self.space.scaling @ found["directions"]
        gates = []
        for old, new in zip(model.gates, found["gates"], strict=True):
            normal = new["coefficients"][1:, None]
            across = forms @ normal / np.linalg.norm(normal) if old.degree == 1 else forms
            blur = _ROUNDING_BLUR * np.linalg.norm(across, 2) if steps.any() else 0.0
            gates.append(replace(old, blur=blur, **new))
        score = found["gain"] - self.penalty * model.size - _TURN_PENALTY * model.n_turns
        fitted = {name: found[name] for name in ("theta", "directions", "gain", "mass")}
        return replace(model, gates=tuple(with_bulk_marked(gates, self.n)), score=score, **fitted)

    def fit_law(self, model: Model, n_threads: int) -> Model:
        """The same with the gates held as they are."""
        return self.fit(model, n_threads, priors=Priors(hold_gates=True))

    def cloud(self, model: Model, n_threads: int) -> tuple[Floats, Floats]:
        """Points, as the gates see them, and weights that stand for the model's truncated law."""
        proposal = self._proposal(model, n_threads)
        weights = self._climb(model, proposal, 0, _SEARCH_PRIORS, n_threads)["point_weights"]
        counted = weights > 1e-4 / len(weights)
        if any(gate.softness <= gate.blur for gate in model.gates):
            # Rounding makes a ramp or a stair of an edge. The sigmoid's longer foot is no new gap.
            opened = core.selection_probability(model.native_gates, proposal.gate_inputs, 1) > 0.8
            counted &= opened if weights[opened].sum() > 0.1 else True
        kept = np.flatnonzero(counted)
        return np.take(proposal.gate_inputs.T, kept, axis=1).T, weights[kept]

    def inputs(self, model: Model) -> Floats:
        """The rows as the model's gates see them."""
        return (model.directions.T @ self.rows.T).T

    def _mean_statistic(self, dim: int) -> Floats:
        if dim not in self._mean_statistics:
            self._mean_statistics[dim] = self.space.mean_statistic(self.source.dithered, dim)
        return self._mean_statistics[dim]

    @staticmethod
    def _serves(proposal: Proposal, model: Model) -> bool:
        if len(proposal.anchor) != len(model.theta):
            return False
        mean_statistic = proposal.family.mean_statistic
        apart = mean_statistic(model.theta) - mean_statistic(proposal.anchor)
        return bool((model.theta - proposal.anchor) @ apart < _DRIFT)

    def _proposal(self, model: Model, n_threads: int) -> Proposal:
        for proposal in self._proposals:
            if self._serves(proposal, model):
                return proposal
        return self.space.propose(model, self.n, self._seed, n_threads)

    def _climb(
        self, model: Model, proposal: Proposal, max_steps: int, priors: Priors, n_threads: int
    ) -> Any:
        return core.fit_gates(
            family=proposal.family,
            rows=self.rows,
            mean_statistic=self._mean_statistic(model.dim),
            points=proposal.points,
            standardised=proposal.gate_inputs,
            log_weights=proposal.log_weights,
            theta=model.theta,
            gates=model.native_gates,
            directions=model.directions,
            home=model.home,
            max_steps=max_steps,
            tolerance=priors.restraint * (0.5 + 0.03 * model.size),
            n_threads=n_threads,
            **vars(priors),
        )

    def _step_effort(self, model: Model, proposal: Proposal) -> float:
        """Roughly the seconds that one evaluation and its share of a step take on one core."""
        size = len(model.theta) + model.size
        passes = (self.n + len(proposal.points)) * (8 + 5 * len(model.gates) + 0.7 * size)
        information = min(len(proposal.points), 3000 + 90 * size) * size * (2 + size / 40)
        return 1e-9 * (passes + information + self.rows.size * model.dim / 2)
