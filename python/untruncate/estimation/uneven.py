"""What the ends of columns on uneven grids mean for the sets of a fit; see `uneven_ends`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from untruncate.families import Family, Settings
from untruncate.learners import LearnedSet, Learner
from untruncate.learners.base import DoubtfulLayer
from untruncate.learners.partial_layers import either_way
from untruncate.sample import Sample
from untruncate.sets import Box, Everything, Set
from untruncate.uneven_ends import NOTE, PLACING_ERROR, UnevenEnds, tightest


def uneven_ends_of(sample: Sample, rule: Set | Learner, uncensored: Box | None) -> UnevenEnds:
    """Under a known rule, only those that lie at a limit."""
    if isinstance(rule, Learner):
        return UnevenEnds.of(sample)
    if not (boxes := [own for own in (rule, uncensored) if isinstance(own, Box)]):
        return UnevenEnds()
    return UnevenEnds.of(sample).at(tightest(*(np.array(own.limits(sample.dim)) for own in boxes)))


def stays_in_support(ends: UnevenEnds, sample: Sample, family: Family, settings: Settings) -> bool:
    """An end that would spread past the family's own is no cut."""
    try:
        family.validate(spread := _spread(ends, sample), settings)
    except ValueError:
        return False
    # An exponential law accepts negative values, by moving its origin.
    return not (family.only_falls and ((spread.moments.min < 0) > (sample.moments.min < 0)).any())


def _spread(ends: UnevenEnds, sample: Sample) -> Sample:
    return replace(sample, values=ends.spread(sample.values, sample.weights))


def on_uneven_grid(
    ends: UnevenEnds,
    sample: Sample,
    rule: Set | Learner,
    uncensored: Box | None,
    learn: Callable[[Sample], LearnedSet],
) -> tuple[LearnedSet, Sample, Box | None]:
    """The set, and the rows and their uncensored part once the ends that matter are spread."""
    if uncensored is not None:
        limits = np.array(uncensored.limits(sample.dim))
        uncensored = Box(*tightest(limits, ends.moved(limits)))
    if isinstance(rule, Learner):
        found = learn(_spread(ends, sample).within(uncensored or Everything()))
        ends = ends.among(found.survival_set.columns_used(sample.dim))
    elif isinstance(rule, Box):
        found = LearnedSet(Box(*ends.moved(np.array(rule.limits(sample.dim)))))
    else:
        found = LearnedSet(rule)
    doubts = tuple(
        DoubtfulLayer(Box(*inner), *own)
        for inner in ends.inner_limits(sample.dim)
        for own in either_way(PLACING_ERROR)
    )
    notes = found.notes + (NOTE,) * bool(ends)
    found = replace(found, notes=notes, doubtful_layers=found.doubtful_layers + doubts)
    return found, _spread(ends, sample), uncensored
