"""The steps that all gate learners share, from rows to a learned set."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from untruncate._arrays import Floats
from untruncate.families import Family, Settings
from untruncate.learners.base import Candidate, LearnedSet, Learner
from untruncate.learners.gates import moves
from untruncate.learners.gates.directions import MAX_COLUMNS, extend_directions
from untruncate.learners.gates.holes import HoleFinder
from untruncate.learners.gates.model import Model, Shapes
from untruncate.learners.gates.regions import best_region, working_region
from untruncate.learners.gates.rows import learning_rows, varied
from untruncate.learners.gates.search import Search
from untruncate.learners.gates.sharpness import Sharpness
from untruncate.learners.gates.simple import SimpleSet, simple_sets
from untruncate.learners.gates.soft import soft_edge
from untruncate.learners.gates.space import space_for
from untruncate.learners.gates.stage import Stage
from untruncate.progress import progress_bar
from untruncate.sample import Sample
from untruncate.sets import Everything

#: With fewer rows than this per column, only a box can be told from chance.
_ROWS_PER_COLUMN = 10
#: In so few columns, gaps are looked for even when no moment hints at one.
_FEW_COLUMNS = 3
#: A gate model must beat a box or a halfspace by this much: their scores have independent noise.
_CLEAR_WIN = 10.0


class GateLearner(Learner):
    """Searches the gate models that `shapes` allows."""

    #: Whether the caller has named a shape, and so vouches that there is an edge.
    trusting = True
    #: Whether a box or a halfspace from its exact learner will do.
    takes_simple_sets = True

    @abstractmethod
    def shapes(self, dim: int) -> Shapes:
        """The models to try for a rule on `dim` directions."""

    def finish(self, stage: Stage, model: Model, n_threads: int) -> Model:
        """A last change to the winner of the search."""
        return model

    def learn(self, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
        return _Run(self, sample, family, settings).result()


class _Run:
    def __init__(
        self, learner: GateLearner, sample: Sample, family: Family, settings: Settings
    ) -> None:
        self.learner, self.sample, self.family, self.settings = learner, sample, family, settings
        self.threads, self.soft = settings.n_threads, settings.edge == "soft"
        self.rng = np.random.default_rng(settings.seed)
        rows, steps = learning_rows(sample, self.rng, discrete=family.discrete)
        self.rows, self.sharpness = rows, Sharpness(steps, learner.trusting)
        self.candidates = {"no truncation": Candidate("no truncation", 0.0)}

    def result(self) -> LearnedSet:
        simple: Iterable[SimpleSet] = ()
        if self.learner.takes_simple_sets and not self.soft:
            simple = simple_sets(self.sample, self.family, self.settings, self.rows, self.sharpness)
        space = None
        if len(self.rows) >= _ROWS_PER_COLUMN * self.sample.dim and varied(self.rows):
            space = space_for(self.family, self.rows)
        if space is None:
            return next((found.learned for found in simple), LearnedSet(Everything()))
        top = Stage(space, self.rows, self.settings.seed)

        rivals: list[tuple[SimpleSet, Model]] = []
        for found in simple:
            model = found.as_model(top)
            if model.dim > MAX_COLUMNS:
                return found.learned
            model = top.fit_law(model, self.threads)
            model = replace(model, score=model.gain - top.penalty * found.learned.n_params)
            self.candidates[found.name] = Candidate(found.name, model.score)
            if found.exact and self._explains_all(top, model):
                return self._chosen(found.name, found.learned)
            rivals.append((found, model))

        rivals.sort(key=lambda rival: -rival[1].score)
        best = self._search(top, rivals[0][1] if rivals else None)
        if rivals and (best is None or best.score < rivals[0][1].score + _CLEAR_WIN):
            return self._chosen(rivals[0][0].name, rivals[0][0].learned)
        if best is None:
            return self._chosen("no truncation", LearnedSet(Everything()))
        if self.soft:
            learned = soft_edge(top, best, self.sample, self.settings)
        else:
            learned = LearnedSet(
                best_region(space, best, self.sample.values, self.threads),
                working_region(space, best),
                best.size + best.dim * (space.dim - best.dim),
            )
        return self._chosen(best.describe(), learned)

    def _directions(self, top: Stage, known: Floats) -> Floats:
        if not top.space.projects:
            return np.eye(top.space.dim)
        return extend_directions(top.rows, known, self.rng, self.threads)

    def _has_gap(self, top: Stage, model: Model) -> bool:
        top.focus(model, self.threads)
        # An integration point in the tails can stand for about 1.5 / mass rows.
        doubt = min(4 / model.mass, 20)
        return bool(HoleFinder(top, model, self.rng, self.threads, doubt).starts(Shapes()))

    def _explains_all(self, top: Stage, model: Model) -> bool:
        directions = self._directions(top, model.directions)
        return directions.shape[1] == model.dim and not self._has_gap(top, model)

    def _search(self, top: Stage, seed: Model | None) -> Model | None:
        """The best gate model, if any beats no truncation."""
        dim = top.space.dim
        directions = self._directions(top, np.empty((dim, 0)) if seed is None else seed.directions)
        if directions.shape[1] == 0:
            directions = np.eye(dim)
            if dim > _FEW_COLUMNS or not self._has_gap(top, top.plain_model(directions)):
                return None
        start = top.plain_model(directions)
        seeds = [] if seed is None else [moves.widened(seed, start)]

        def accept(stage: Stage, model: Model) -> Model:
            if self.soft:
                return model
            # On part of the rows a shape may still be a little off.
            judge = self.sharpness if stage is top else replace(self.sharpness, trusting=True)
            return judge.without_soft_gates(stage, model, self.threads)

        with progress_bar("Learning the survival set") as report:
            shapes = self.learner.shapes(start.dim)
            search = Search(
                top, shapes, accept, rng=self.rng, n_threads=self.threads, report=report
            )
            best = search.run(start, seeds)
        if best.gates:
            best = self.learner.finish(top, best, self.threads)
        self._list(top, search, best)
        turning = top.penalty * (dim - best.dim) * min(best.dim, best.size) / 2
        return best if best.gates and best.score > turning else None

    def _list(self, top: Stage, search: Search, best: Model) -> None:
        """Scores the leading models that the search met on the same rows."""
        for size, model in [*search.leaders(), (top.n, best)]:
            if (model.gates and (name := model.describe()) not in self.candidates) or (
                model is best and model.gates
            ):
                name = model.describe()
                notes = [f"fitted to {size:,} rows"] * (size < top.n)
                if not self.soft and not self.sharpness.accepts(top.head(size), model):
                    notes.append("edge too soft")
                score = (
                    model.score
                    if size == top.n
                    else top.fit(model, self.threads, max_steps=0).score
                )
                self.candidates[name] = Candidate(name, score, "; ".join(notes))

    def _chosen(self, name: str, learned: LearnedSet) -> LearnedSet:
        self.candidates[name] = replace(self.candidates[name], note="chosen")
        ranked = sorted(self.candidates.values(), key=lambda candidate: -candidate.score)
        return replace(learned, candidates=tuple(ranked))
