"""The search over gate models: greedy, along several tracks, on ever larger samples.

A gate of the right shape sharpens until only a few rows lie on its slope, and leaves no gap
between the model and the rows. Anything else is a sign to try more freedom.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
lazy from concurrent.futures import ThreadPoolExecutor

import numpy as np

from untruncate.learners.gates import moves
from untruncate.learners.gates.holes import HoleFinder
from untruncate.learners.gates.model import Model, Shapes
from untruncate.learners.gates.stage import FULL_STEPS, Stage

#: The search stops proposing once it has spent this much effort; see `Stage._step_effort`.
BUDGET = 4.0
#: The leader may go on to this much while each step still adds this share to its score.
_OVERTIME, _STRIDE = 20.0, 0.01
_FIRST_SAMPLE = 4000
_HEAT_STEPS = 6
#: A move must add this much to the score, which has noise of its own.
_LEAST_RISE = 2.0
#: The share of a soft model's score that a sharp one needs, to be believed in its place.
_CONTENDING = 0.8


@dataclass(eq=False)
class _Track:
    model: Model
    #: Tracks start narrow, so that a flexible shape cannot crowd out the right simple one.
    shapes: Shapes
    spent: float = 0.0
    open: bool = True
    #: Whether its edges look real and a further step is likely to be a large one.
    striding: bool = False


def _by_score(models: Iterable[Model]) -> list[Model]:
    return sorted(models, key=lambda model: -model.score)


def _alike(first: Model, second: Model) -> bool:
    return first.describe() == second.describe() and (
        abs(first.score - second.score) <= 10 + 0.005 * abs(first.score)
    )


class Search:
    """One run. `accept` turns a model into one that may be reported, as by dropping soft gates."""

    def __init__(
        self,
        top: Stage,
        shapes: Shapes,
        accept: Callable[[Stage, Model], Model],
        *,
        rng: np.random.Generator,
        n_threads: int,
        report: Callable[[float], None],
    ) -> None:
        self._top, self._shapes, self._accept = top, shapes, accept
        self._rng, self._n_threads, self._report = rng, n_threads, report
        self._spent = 0.0
        #: Whether the best model of all, before `accept`, had soft gates and no others.
        self.only_soft = False
        #: The best model of each description, with the rows it was last fitted to.
        self._tried: dict[str, tuple[int, Model]] = {}

    def run(self, start: Model, seeds: Sequence[Model] = ()) -> Model:
        """The best acceptable model reached from `start`, which has no gates, or from `seeds`."""
        sizes = [self._top.n]
        first = max(_FIRST_SAMPLE, 60 * len(start.theta))
        while sizes[0] > 2 * first:
            sizes.insert(0, max(sizes[0] // 4, first))
        models: list[Model] = []
        for position, size in enumerate(sizes):
            stage = self._top.head(size)
            if position == 0:
                tracks = self._first_tracks(stage, start, seeds)
            else:
                tracks = [
                    _Track(model, self._shapes, striding=model.sharp and model.crisp)
                    for model in self._carry(stage, models)
                ]
            self._grow(stage, tracks, BUDGET * ((position + 1) / len(sizes)) ** 0.7)
            finalists = self._finalists([track.model for track in tracks])
            self.only_soft = bool(finalists[0].gates) and not finalists[0].sharp
            models = _by_score(self._accept(stage, model) for model in finalists)
            if self.only_soft and models[0].score < _CONTENDING * finalists[0].score:
                return start  # What is left of the gates explains little of what they did.
            if not finalists[0].crisp and not models[0].gates:
                break  # The rows are plainly not Gaussian, but for another reason than an edge.
        return models[0]

    def leaders(self) -> list[tuple[int, Model]]:
        """The best few kinds of model that were tried, each with the rows it was fitted to."""
        return sorted(self._tried.values(), key=lambda entry: -entry[1].score / entry[0])[:5]

    def _first_tracks(self, stage: Stage, start: Model, seeds: Sequence[Model]) -> list[_Track]:
        allowed = self._shapes
        flat = replace(allowed, max_degree=1)
        curved = replace(allowed, min_degree=max(allowed.min_degree, 2), max_gates=1)
        plain, *seeded = self._fit_all(stage, [start, *map(moves.loosened, seeds)], FULL_STEPS)
        tracks = [_Track(model, flat) for model in [plain, *seeded]]
        if quadric := self._step(stage, plain, curved):
            tracks += [_Track(quadric, allowed, striding=quadric.sharp), _Track(quadric, curved)]
            creased = moves.splits(quadric, quadric.gates[0], flat=True)
            tracks += [_Track(model, flat) for model in self._race(stage, creased, flat)[:1]]
        return tracks

    def _carry(self, stage: Stage, models: list[Model]) -> list[Model]:
        """The leaders refitted to more rows; the others are not needed if the first stays sharp."""
        carried: list[Model] = []
        for model in self._finalists(models):
            carried.append(self._polished(stage, *self._fit_all(stage, [model], FULL_STEPS)))
            stage.focus(carried[0], self._n_threads)
            if (carried[0].gates and carried[0].crisp) or self._spent > BUDGET:
                break
        return carried

    @staticmethod
    def _finalists(models: list[Model]) -> list[Model]:
        chosen: list[Model] = []
        for model in _by_score(models):
            close = not chosen or model.score >= 0.95 * chosen[0].score - 30
            if close and not any(_alike(model, other) for other in chosen):
                chosen.append(model)
        return chosen[:3]

    def _grow(self, stage: Stage, tracks: list[_Track], limit: float) -> None:
        """Steps the tracks in turn, the leader most, until all have ended or `limit` is spent."""
        while running := [track for track in tracks if track.open]:
            track = leader = max(running, key=lambda track: track.model.score)
            if self._spent < limit:
                track = min(running, key=lambda t: (t.spent + 0.01) * (1 if t is leader else 3))
            elif not self._deserves_overtime(leader, tracks):
                break
            if self._outclassed(track, tracks):
                track.open = False
                continue
            before = self._spent
            if better := self._step(stage, track.model, track.shapes):
                track.striding = better.sharp and better.score > (1 + _STRIDE) * track.model.score
                track.model = better
            else:
                track.open, track.shapes = track.shapes != self._shapes, self._shapes
            track.spent += self._spent - before

    def _deserves_overtime(self, track: _Track, tracks: list[_Track]) -> bool:
        leads = all(track.model.score >= other.model.score for other in tracks)
        return leads and track.striding and self._spent < _OVERTIME

    @staticmethod
    def _outclassed(track: _Track, tracks: list[_Track]) -> bool:
        model = track.model
        for other in tracks:
            rival = other.model
            if other is track or not rival.gates:
                continue
            settled = rival.crisp and rival.sharp and not other.open
            if (
                settled
                and (rival.size <= model.size or not model.gates)
                and rival.score > model.score - 10
            ):
                return True
            if _alike(model, rival) and other.shapes == track.shapes and other.spent > track.spent:
                return True
            # Sharp faces are all real, so the track that has fewer will only find the other's.
            twins = track.shapes == other.shapes and rival.crisp and rival.sharp and model.crisp
            if twins and rival.degree == model.degree == 1 and model.score < rival.score:
                return True
            if rival.size <= model.size and not model.crisp and model.score < 0.75 * rival.score:
                return True
        return False

    def _step(self, stage: Stage, model: Model, shapes: Shapes) -> Model | None:
        """The best neighbour of `model`, pared down, if it is an improvement."""
        stage.focus(model, self._n_threads)
        starts = HoleFinder.at(stage, model, self._rng, self._n_threads).starts(shapes)
        if self._spent < BUDGET or not model.crisp:
            starts += moves.refinements(model, everywhere=bool(starts))
            starts += moves.roundings(model, stage.inputs(model))
        finished = self._race(stage, starts, shapes)
        if not finished or finished[0].score <= model.score + _LEAST_RISE:
            return None
        best = finished[0]
        while True:
            stage.focus(best, self._n_threads)
            simpler = self._race(
                stage, moves.simplifications(best, stage.inputs(best)), shapes, rival=best
            )
            if not simpler or simpler[0].score <= best.score:
                return best
            best = simpler[0]

    def _race(
        self, stage: Stage, starts: Iterable[Model], shapes: Shapes, rival: Model | None = None
    ) -> list[Model]:
        """A few steps from every start, then the best two to the end if they could beat `rival`."""
        starts = [moves.loosened(start) for start in starts if shapes.allows(start)]
        heat = _by_score(self._fit_all(stage, starts, _HEAT_STEPS))
        if not heat:
            return []
        # A few steps leave a new gate far from done, but a pared model nearly so.
        pace, slack = (rival.score, 0.03) if rival else (heat[0].score, 0.3)
        leaders = [model for model in heat[:2] if model.score > pace - slack * abs(pace) - 30]
        finished = _by_score(self._fit_all(stage, leaders, FULL_STEPS))
        return [self._polished(stage, model) for model in finished[:1]] + finished[1:]

    def _polished(self, stage: Stage, model: Model) -> Model:
        """Refits while that helps: a gate may be soft only because its climb stalled."""
        for _ in range(3):
            if model.crisp or not model.sharp:
                break
            before, (again,) = model.score, self._fit_all(stage, [model], FULL_STEPS)
            model = _by_score([model, again])[0]
            if model.score < before + _LEAST_RISE:
                break
        return model

    def _fit_all(self, stage: Stage, starts: list[Model], max_steps: int) -> list[Model]:
        if self._n_threads == 1 or len(starts) <= 1:
            fitted = [stage.fit(start, self._n_threads, max_steps=max_steps) for start in starts]
        else:
            pool = ThreadPoolExecutor(self._n_threads)
            try:
                fitted = list(
                    pool.map(lambda start: stage.fit(start, 1, max_steps=max_steps), starts)
                )
            finally:
                pool.shutdown(cancel_futures=True)
        for model in fitted:
            self._spent += model.effort
            if max_steps == FULL_STEPS:
                self._note(stage, model)
        self._report(min(self._spent / BUDGET, 1))
        return fitted

    def _note(self, stage: Stage, model: Model) -> None:
        size, old = self._tried.get(model.describe(), (0, model))
        if np.isfinite(model.score) and (stage.n, model.score) >= (size, old.score):
            self._tried[model.describe()] = stage.n, model
