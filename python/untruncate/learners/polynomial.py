"""The default learner of polynomial sets."""

from dataclasses import dataclass

from untruncate._options import whole_number
from untruncate.families import Family, Settings
from untruncate.learners.base import LearnedSet
from untruncate.learners.gates.hermite import count_terms
from untruncate.learners.gates.learner import GateLearner
from untruncate.learners.gates.model import Model, Shapes
from untruncate.learners.gates.moves import loosened
from untruncate.learners.gates.stage import Stage
from untruncate.sample import Sample

MAX_DEGREE = 20
#: Limits on the terms: in all the columns, and in the directions that the rule turns out to use.
_MOST_FEATURES, _MOST_FITTED = 2_000_000, 1000


@dataclass(frozen=True, kw_only=True)
class PolynomialLearner(GateLearner):
    """The set where one polynomial is not negative. By default the rows choose its degree."""

    degree: int | None = None

    def __post_init__(self) -> None:
        if self.degree is not None:
            whole_number("degree", self.degree, minimum=1)

    def learn(self, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
        self._refuse_above(_MOST_FEATURES, sample.dim, "columns")
        if (self.degree or 1) > MAX_DEGREE:
            raise ValueError(f"degree must be at most {MAX_DEGREE}, not {self.degree}")
        return super().learn(sample, family, settings)

    def shapes(self, dim: int) -> Shapes:
        self._refuse_above(_MOST_FITTED, dim, "directions")
        if self.degree is None:
            return Shapes(max_gates=1)
        return Shapes(max_gates=1, max_degree=self.degree, max_terms=_MOST_FITTED)

    def finish(self, stage: Stage, model: Model, n_threads: int) -> Model:
        if self.degree in (None, model.degree):
            return model
        raised = model.gates[0].raised(model.dim, self.degree)
        return stage.fit(loosened(model.with_gates([raised])), n_threads)

    def _refuse_above(self, limit: int, dim: int, unit: str) -> None:
        if self.degree is not None and (count := count_terms(dim, self.degree)) > limit:
            raise ValueError(
                f"degree {self.degree} in {dim} {unit} has {count:,} features; the limit is "
                f"{limit:,}. Lower the degree, or leave it to be chosen"
            )
