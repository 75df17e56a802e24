"""The default learner of boxes."""

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families import Family, Settings
from untruncate.learners.base import LearnedSet, Learner
from untruncate.learners.rounded_edges import settle_rounded_edges
from untruncate.sample import Sample
from untruncate.sets import Box, Everything


class BoxLearner(Learner):
    """Puts a face at each end of each column, inside any strays, and keeps those with support."""

    def learn(self, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
        def expected_beyond(limits: Floats, candidates: Floats) -> Floats:
            # A column in which all but a few rows are tied has no room for faces.
            tied = candidates[:, :1] >= candidates[:, 1:]
            ends = np.column_stack([sample.moments.min, sample.moments.max])
            try:
                gains = family.expected_beyond(
                    sample, limits, np.where(tied, ends, candidates), settings
                )
                return np.where(tied, 0, gains)
            except EstimationError:
                return np.zeros_like(limits)  # The final fit reports it, if it stands.

        steps = np.ones(sample.dim) if family.discrete else sample.grid.step
        limits, _ = core.learn_box(sample.values, steps, expected_beyond, settings.n_threads)
        faces = int(np.isfinite(limits).sum())
        if faces == 0:
            return LearnedSet(Everything())
        return settle_rounded_edges(
            LearnedSet(Box(*limits.T), n_params=faces), sample, family, settings
        )
