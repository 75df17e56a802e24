"""What a pile-up at a limit means for the sets of a fit."""

from dataclasses import replace

import numpy as np

from untruncate.learners import LearnedSet
from untruncate.sample import Sample
from untruncate.sets import Box, Everything, Set


def around_piles(
    found: LearnedSet, uncensored: Box, sample: Sample, *, learned: bool
) -> LearnedSet:
    """Censored rows did survive, so they narrow the working set but not the survival set."""
    working = (
        uncensored if isinstance(found.fitted_in, Everything) else found.fitted_in & uncensored
    )
    survival = _reopened(found.survival_set, uncensored, sample) if learned else found.survival_set
    return replace(found, survival_set=survival, working_set=working)


def _reopened(learned: Set, uncensored: Box, sample: Sample) -> Set:
    """The learner saw no censored row, so it took each such limit for an edge."""
    if isinstance(learned, Everything):
        return learned
    if not isinstance(learned, Box):
        return learned | ~uncensored
    censored = np.isfinite(np.array(uncensored.limits(sample.dim)))
    limits = np.where(censored, [[-np.inf], [np.inf]], learned.limits(sample.dim))
    return Box(*limits) if np.isfinite(limits).any() else Everything()
