"""What a learner of survival sets is given, and what it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

from untruncate.families import Estimate, Family, Settings
from untruncate.learners.partial_layers import Doubt
from untruncate.sample import Sample
from untruncate.selection import Selection
from untruncate.sets import Set
from untruncate.truncated import as_set


@dataclass(frozen=True)
class Candidate:
    """A kind of set that was tried. A higher score is better."""

    name: str
    score: float
    note: str = ""


def with_winner(tried: tuple[Candidate, ...], name: str, lead: float) -> tuple[Candidate, ...]:
    """A later look has chosen this set, which beats the earlier choice by `lead`."""
    if not tried:
        return tried
    beaten = next((own for own in tried if own.note == "chosen"), tried[0])
    rest = (replace(own, note="") if own is beaten else own for own in tried if own.name != name)
    return Candidate(name, beaten.score + lead, "chosen"), *rest


@dataclass(frozen=True)
class DoubtfulLayer:
    """The working set's cells outside `inner`, which may lack some of their rows."""

    inner: Set
    doubt: Doubt
    #: -1 if they may instead hold too many.
    sign: int = 1


@dataclass(frozen=True)
class LearnedSet:
    #: The best estimate of the rule. Rows outside it are listed as strays.
    survival_set: Set
    #: A set that errs inward, in which to fit; by default the survival set.
    working_set: Set | None = None
    #: How many numbers describe the edge. Each adds a little to the standard errors.
    n_params: int = 0
    candidates: tuple[Candidate, ...] = ()
    #: For a soft edge: the chance that each row of an array is recorded.
    selection: Selection | None = None
    #: For a soft edge: the fit, since there is no set in which to make it afterwards.
    estimate: Estimate | None = None
    notes: tuple[str, ...] = ()
    #: Notes on what the rounding leaves in doubt, which are also raised unless a misfit is.
    cautions: tuple[str, ...] = ()
    #: Where nothing was found: an edge that was too soft to believe, for the check to look across.
    suspect: Set | None = None
    #: By how much an edge that was too soft to believe outscored this set, if clearly.
    declined_lead: float = 0.0
    #: Each widens the standard errors by the bias that it may cause.
    doubtful_layers: tuple[DoubtfulLayer, ...] = ()

    @property
    def fitted_in(self) -> Set:
        return self.survival_set if self.working_set is None else self.working_set


class Learner(ABC):
    """Pass one as `within=`. Any object whose `learn(X)` returns a set will also do."""

    @property
    def most_faces(self) -> int | None:
        """For a learner of oblique flat faces and nothing else, how many it may return."""
        return None

    @abstractmethod
    def learn(self, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
        """`sample` is unweighted and has no mask, so `sample.values` are its rows."""


@dataclass(frozen=True)
class UserLearner(Learner):
    """Adapts an object whose `learn(X)` returns a set or a membership function."""

    inner: Any

    def learn(self, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
        rows = sample.values.view()
        rows.flags.writeable = False
        found = self.inner.learn(rows)
        if (within := as_set(found)) is None:
            raise TypeError(
                f"a learner must return a set or a function, not {type(found).__name__}"
            )
        return LearnedSet(within)
