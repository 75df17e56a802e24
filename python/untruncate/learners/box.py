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
            if (limits[:, 0] >= limits[:, 1]).any():
                return np.zeros_like(limits)  # Those faces are opened below.
            try:
                return family.expected_beyond(sample, limits, candidates, settings)
            except EstimationError:
                return np.zeros_like(limits)  # The final fit reports it, if it stands.

        steps = np.ones(sample.dim) if family.discrete else sample.grid.step
        limits, _ = core.learn_box(sample.values, steps, expected_beyond, settings.n_threads)
        limits[limits[:, 0] >= limits[:, 1]] = -np.inf, np.inf  # All but a few rows are tied.
        faces = int(np.isfinite(limits).sum())
        if faces == 0:
            return LearnedSet(Everything())
        return settle_rounded_edges(
            LearnedSet(Box(*limits.T), n_params=faces), sample, family, settings
        )
