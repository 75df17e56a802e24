"""The steps that all gate learners share, from rows to a learned set."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from untruncate._arrays import Floats
from untruncate.families import Family, GaussianFamily, Settings
from untruncate.learners.base import Candidate, LearnedSet, Learner
from untruncate.learners.gates.by_draws import settle_gates
from untruncate.learners.gates.directions import MAX_COLUMNS, MAX_DIRECTIONS, extend_directions
from untruncate.learners.gates.holes import HoleFinder
from untruncate.learners.gates.model import NO_TRUNCATION, Model, Shapes
from untruncate.learners.gates.moves import loosened, widened
from untruncate.learners.gates.regions import best_region, region, working_region
from untruncate.learners.gates.rows import ROWS_PER_COLUMN, learning_rows
from untruncate.learners.gates.search import Search
from untruncate.learners.gates.sharpness import soft_gates, without_soft_gates
from untruncate.learners.gates.simple import SimpleSet, box_like, simple_sets
from untruncate.learners.gates.soft import require_free_fit, soft_edge
from untruncate.learners.gates.space import GaussianSpace, Space, space_for
from untruncate.learners.gates.stage import Stage
from untruncate.learners.scales import without_scale_ends
from untruncate.learners.skew import lognormal_gain
from untruncate.progress import progress_bar
from untruncate.sample import Sample
from untruncate.sets import Everything, Set

#: In so few columns, gaps are looked for even when no moment hints at one.
_FEW_COLUMNS = 3
#: A gate model must beat a box or a halfspace by this much: their scores have independent noise.
_CLEAR_WIN = 10.0
#: The lognormal, whose start can be as abrupt as an edge, is a rival to every set.
_LOGNORMAL = "lognormal, no truncation"
_PLAIN_WIN = 200.0
#: Gates that shut out a larger share of the rows are fitting their shape, not their edge.
_MOST_STRAYS = 0.05
_BLURRED = (
    "The rows thin out on one side as skewed data do, but a cut made before rounding can look the "
    'same. If they were cut, name the shape, as in within="box" or within="halfspace".'
)
_TOO_SOFT = "edge too soft"
_UNTRIED = Candidate("", -np.inf)


class GateLearner(Learner):
    """Searches the gate models that `shapes` allows."""

    #: Whether the caller has left the shape open. Then a box or a halfspace will do, and an edge
    #: must prove that it is not skew.
    automatic = False

    @abstractmethod
    def shapes(self, dim: int) -> Shapes:
        """The models to try for a rule on `dim` directions."""

    def finish(self, stage: Stage, model: Model, n_threads: int) -> Model:
        """A last change to the winner of the search."""
        return model

    def learn(self, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
        if settings.edge == "soft":
            require_free_fit(settings)
        return _Run(self, sample, family, settings).result()


class _Run:
    def __init__(
        self, learner: GateLearner, sample: Sample, family: Family, settings: Settings
    ) -> None:
        self.learner, self.sample, self.family, self.settings = learner, sample, family, settings
        self.threads, self.soft = settings.n_threads, settings.edge == "soft"
        self.sceptical = learner.automatic and not self.soft
        self.rng = np.random.default_rng(settings.seed)
        self.source = learning_rows(sample, family, self.rng)
        self.rows = self.source.dithered
        self.candidates = {NO_TRUNCATION: Candidate(NO_TRUNCATION, 0.0)}
        self.notes: list[str] = []
        self.suspect: Set | None = None
        if (
            self.sceptical
            and isinstance(family, GaussianFamily)
            and self.rows.min() > 0
            and self.source.enough
        ):
            self.candidates[_LOGNORMAL] = Candidate(_LOGNORMAL, lognormal_gain(self.rows))

    def result(self) -> LearnedSet:
        if self._plainly_lognormal():
            return self._chosen(NO_TRUNCATION, LearnedSet(Everything()))
        simple: Iterable[SimpleSet] = ()
        if self.sceptical:
            simple = simple_sets(self.sample, self.family, self.settings, self.source)
        if (space := self._space()) is None:
            return next((found.learned for found in simple), LearnedSet(Everything()))
        top = Stage(space, self.source, self.settings.seed)

        rivals: list[tuple[SimpleSet, Model]] = []
        for found in simple:
            model = found.as_model(top)
            if found.name == "halfspace" and self.sample.grid.coarse.any():
                model = top.fit(loosened(model), self.threads)  # Its cells blur it, even if full.
            elif model.dim <= MAX_COLUMNS:
                model = top.fit_law(model, self.threads)
            if not np.isfinite(model.gain):
                return found.learned  # Too wide, or too far out, for gates to improve on.
            if found.name == "box":
                model = replace(model, score=model.gain - top.penalty * len(model.gates))
            self.candidates[found.name] = Candidate(found.name, model.score)
            # Some side of the rows' hull is always flat and a little too close.
            if model.score <= (found.name != "box") * (_CLEAR_WIN + model.n_turns) / 2:
                continue
            leads = all(model.score > other.score for _, other in rivals)
            if found.exact and leads and self._explains_all(top, model):
                return self._chosen(found.name, found.learned)
            rivals.append((found, model))

        rival, seed = max(rivals, key=lambda pair: pair[1].score, default=(None, None))
        best, only_soft = self._search(top, seed)
        # Where skew explains the rows best, a face in its thin tail is no edge either.
        if rival and seed and (best.score < seed.score + _CLEAR_WIN if best else not only_soft):
            return self._chosen(rival.name, rival.learned)
        if best is None:
            return self._chosen(NO_TRUNCATION, LearnedSet(Everything()))
        # On a grid, gates gain by moving into partly filled cells; a box leaves those out.
        gridded = self.sceptical and self.sample.grid
        if gridded and (box := box_like(best, top, self.sample, self.family, self.settings)):
            self.candidates["box"] = Candidate("box", best.score)
            return self._chosen("box", box)
        learned, some = self._learned(top, best), self.sample.preview(4000)
        learned = settle_gates(learned, self.sample, self.family, self.settings)
        if (~learned.survival_set.contains(some)).sum() > _MOST_STRAYS * len(some) + 3:
            return self._chosen(NO_TRUNCATION, LearnedSet(Everything()))
        return self._chosen(best.describe(), learned)

    def _plainly_lognormal(self) -> bool:
        """Then there is no edge to find, and many gates could be spent on the skew."""
        if _LOGNORMAL not in self.candidates or self.candidates[_LOGNORMAL].score < _PLAIN_WIN:
            return False
        logs = np.log(self.rows)
        white, none = GaussianSpace(logs).sample(logs), np.empty((self.sample.dim, 0))
        return extend_directions(white, none, self.rng, self.threads).size == 0

    def _space(self) -> Space | None:
        """None where gates cannot be fitted. That is an error unless simpler sets will do."""
        (n, dim), space = self.rows.shape, None
        if not self.source.enough:
            reason = f"at least {ROWS_PER_COLUMN * dim} varied rows for {dim} columns, not {n}"
        elif dim > MAX_COLUMNS and not isinstance(self.family, GaussianFamily):
            reason = f"at most {MAX_COLUMNS} columns for the {self.family.name} family, not {dim}"
        else:
            reason = f"a member of the {self.family.name} family that matches the rows' moments"
            space = space_for(self.family, self.sample, self.rows)
        if space is None and not self.sceptical:
            raise ValueError(f'this shape or edge needs {reason}; try within="box"')
        return space

    def _directions(self, top: Stage, known: Floats) -> Floats:
        if not top.space.projects:
            return np.eye(top.space.dim)
        return extend_directions(top.rows, known, self.rng, self.threads)

    def _has_gap(self, top: Stage, model: Model) -> bool:
        top.focus(model, self.threads)
        # An integration point in the tails can stand for about 1.5 / mass rows.
        doubt = min(4 / model.mass, 20)
        return bool(HoleFinder.at(top, model, self.rng, self.threads, doubt).starts(Shapes()))

    def _explains_all(self, top: Stage, model: Model) -> bool:
        directions = self._directions(top, model.directions)
        return directions.shape[1] == model.dim and not self._has_gap(top, model)

    def _search(self, top: Stage, seed: Model | None) -> tuple[Model | None, bool]:
        """The best gate model, if any beats no truncation, and whether soft gates did better."""
        dim = top.space.dim
        directions = self._directions(top, np.empty((dim, 0)) if seed is None else seed.directions)
        if directions.shape[1] == 0:
            directions = np.eye(dim)
            if dim > _FEW_COLUMNS or not self._has_gap(top, top.plain_model(directions)):
                return None, False
        if dim > directions.shape[1] >= MAX_DIRECTIONS:
            self.notes.append(
                f"The rows depart from a Gaussian in {MAX_DIRECTIONS} directions or more. Only so "
                "many were searched for an edge; a rule that needs more is missed."
            )
        start = top.plain_model(directions)
        shapes = self.learner.shapes(start.dim)
        with progress_bar("Learning the survival set") as report:
            search = Search(
                top, shapes, self._accept, rng=self.rng, n_threads=self.threads, report=report
            )
            best = search.run(start, [] if seed is None else [widened(seed, start)])
        for size, model in search.leaders():
            if self.suspect is None and model.gates and model.score > _CLEAR_WIN:
                self.suspect = region(top.space, model, np.zeros(len(model.gates)))
            listed = self._candidate(top, size, model)
            if model.gates and listed.score > self.candidates.get(listed.name, _UNTRIED).score:
                self.candidates[listed.name] = listed
        if not best.gates:
            return None, search.only_soft
        best = self.learner.finish(top, best, self.threads)
        self.candidates[best.describe()] = Candidate(best.describe(), best.score)
        return best if best.score > 0 else None, search.only_soft

    def _accept(self, stage: Stage, model: Model) -> Model:
        if self.soft:
            return model
        # On part of the rows a shape may still be a little off.
        need_proof = self.sceptical and stage.n == len(self.rows)
        return without_soft_gates(stage, model, self.threads, need_proof=need_proof)

    def _learned(self, top: Stage, best: Model) -> LearnedSet:
        if self.soft:
            return soft_edge(top, best, self.sample, self.settings)
        patched = best
        if top.space.projects and (best.degree > 2 or (best.degree == 2 and len(best.gates) > 2)):
            patches = HoleFinder.at(top, best, self.rng, self.threads).patches()
            patched = best.with_gates([*best.gates, *patches])
        working = working_region(top.space, patched)
        return LearnedSet(
            best_region(top.space, best, self.sample.values, self.threads),
            # Between the cells of a coarse grid, a gate can be right and yet far from open.
            working if working.contains(self.sample.preview(2000)).mean() > 0.25 else None,
            n_params=best.size + best.n_turns,
        )

    def _candidate(self, top: Stage, size: int, model: Model) -> Candidate:
        """A model that was fitted to `size` rows, scored on them all."""
        notes = [f"fitted to {size:,} rows"] if size < top.n else []
        if not self.soft and soft_gates(top.head(size), model, need_proof=self.sceptical):
            notes.append(_TOO_SOFT)
        score = model.score if size == top.n else top.fit(model, self.threads, max_steps=0).score
        return Candidate(model.describe(), score, "; ".join(notes))

    def _chosen(self, name: str, learned: LearnedSet) -> LearnedSet:
        skewed = self.candidates.get(_LOGNORMAL)
        if skewed and skewed.score > self.candidates[name].score:
            name, learned = NO_TRUNCATION, LearnedSet(Everything())
        if self.sceptical and isinstance(self.family, GaussianFamily):
            learned = without_scale_ends(learned, self.sample)
        if name == NO_TRUNCATION and self.suspect is not None:
            blurred = (_BLURRED,) * bool(self.sceptical and self.sample.grid.coarse.any())
            learned = replace(learned, suspect=self.suspect, notes=blurred)
        self.candidates[name] = replace(self.candidates[name], note="chosen")
        ranked = sorted(self.candidates.values(), key=lambda candidate: -candidate.score)
        soft = max((own.score for own in ranked if _TOO_SOFT in own.note), default=-np.inf)
        declined = lead if (lead := soft - self.candidates[name].score) > _CLEAR_WIN else 0.0
        notes = (*learned.notes, *self.notes)
        return replace(learned, candidates=tuple(ranked), notes=notes, declined_lead=declined)
