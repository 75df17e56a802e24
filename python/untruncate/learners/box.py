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

#: A cell with a smaller share of the rows is in a tail, where a face would change little.
_BUSY_CELL = 0.03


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
                gains = np.where(tied, 0, gains)
                return _past_partial_cells(gains, sample, limits, candidates, family, settings)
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


def _past_partial_cells(
    gains: Floats,
    sample: Sample,
    limits: Floats,
    candidates: Floats,
    family: Family,
    settings: Settings,
) -> Floats:
    """A barely filled cell passes for a tail, so a face is also tried just inside of it."""
    if not sample.grid.coarse.any():
        return gains
    rows, inward = sample.preview(4000)[:, :, None], np.outer(sample.grid.step, [1, -1])
    cells = np.floor((rows - candidates) / np.where(inward == 0, np.inf, inward))
    first, second = (cells == 0).mean(axis=0), (cells == 1).mean(axis=0)
    partial = np.isinf(limits) & (second > np.maximum(first, _BUSY_CELL))
    inner = candidates + partial * inward
    if not partial.any() or (inner[:, 1] - inner[:, 0] < 2.5 * sample.grid.step).any():
        return gains
    # Twice over, since the count that is expected there is itself uncertain.
    seen = 2 * first * len(sample.values)
    further = family.expected_beyond(sample, limits, inner, settings) - partial * seen
    return np.maximum(gains, np.where(partial, further, 0))
