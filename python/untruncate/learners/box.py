"""The default learner of boxes."""

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families import Family, GaussianFamily, Settings
from untruncate.learners.base import LearnedSet, Learner
from untruncate.learners.rounded_edges import settle_rounded_edges
from untruncate.sample import Sample
from untruncate.sets import Box, Everything

#: A face on a coarse grid that gains this much is not reported, but the fit keeps inside it: its
#: cell hides much of the evidence, and none of the bias.
_SUSPECT_GAIN = 2.0
#: Other families refit inside the candidates, and their counts may overshoot by this factor.
_OVERSHOOT = 1.5
_FEWEST_INNER = 10


class BoxLearner(Learner):
    """Puts a face at each end of each column, inside any strays, and keeps those with support."""

    def learn(self, sample: Sample, family: Family, settings: Settings) -> LearnedSet:
        faces = _Faces(sample, family, settings)
        steps = np.ones(sample.dim) if family.discrete else sample.grid.step
        limits, _ = core.learn_box(sample.values, steps, faces.expected_beyond, settings.n_threads)
        if (count := int(np.isfinite(limits).sum())) == 0:
            return LearnedSet(Everything())

        def settled(working: Floats) -> LearnedSet:
            inner = None if (working == limits).all() else Box(*working.T)
            learned = LearnedSet(Box(*limits.T), inner, n_params=count)
            return settle_rounded_edges(learned, sample, family, settings)

        learned = settled(working := faces.with_suspects(limits))
        assert isinstance(learned.fitted_in, Box)
        full = np.transpose(learned.fitted_in.limits(sample.dim))
        # A thinned layer narrows the fit, which then expects too little of the tail facing it.
        if not (facing := (full != working)[:, ::-1] & np.isinf(full)).any():
            return learned
        faces.look_again(full)
        more = np.where(facing, faces.with_suspects(working), working)
        return learned if (more == working).all() else settled(more)


class _Faces:
    """Each array has a row per column, lower face first."""

    def __init__(self, sample: Sample, family: Family, settings: Settings) -> None:
        self._sample, self._family, self._settings = sample, family, settings
        #: From the latest look: where a face had some support, and otherwise infinity.
        self._suspects = self._candidates = np.full((sample.dim, 2), np.inf)

    def with_suspects(self, limits: Floats) -> Floats:
        return np.where(np.isinf(limits) & np.isfinite(self._suspects), self._suspects, limits)

    def look_again(self, limits: Floats) -> None:
        self.expected_beyond(limits, np.where(np.isinf(limits), self._candidates, limits))

    def expected_beyond(self, limits: Floats, candidates: Floats) -> Floats:
        sample, self._candidates = self._sample, candidates.copy()
        # A column in which all but a few rows are tied has no room for faces.
        tied = candidates[:, :1] >= candidates[:, 1:]
        candidates = np.where(
            tied, np.transpose([sample.moments.min, sample.moments.max]), candidates
        )
        try:
            beyond = self._family.expected_beyond(sample, limits, candidates, self._settings)
            return self._by_cells(np.where(tied, 0, beyond), limits, candidates)
        except EstimationError:
            return np.zeros_like(limits)  # The final fit reports it, if it stands.

    def _by_cells(self, beyond: Floats, limits: Floats, candidates: Floats) -> Floats:
        """A face may cut through the cell on either side of it, which then passes for a tail."""
        sample, grid, gains = self._sample, self._sample.grid, beyond.copy()
        roomy = grid.coarse & (np.diff(candidates)[:, 0] > 3.5 * grid.step)
        if not (tried := np.isinf(limits) & roomy[:, None]).any():
            return gains
        inner = candidates + tried * np.outer(grid.step, [1, -1])
        if np.count_nonzero(Box(*inner.T).contains(sample.preview(2000))) < _FEWEST_INNER:
            return gains  # In many columns, nearly every row lies in some outer cell.
        further = self._family.expected_beyond(sample, limits, inner, self._settings)
        overshoot = 1 if isinstance(self._family, GaussianFamily) else _OVERSHOOT
        self._suspects = np.full_like(limits, np.inf)
        # An infinite count says only that no member fits without the face.
        tried &= np.isfinite(beyond) & np.isfinite(further)
        for j, side in np.argwhere(tried & (further > _SUSPECT_GAIN)):
            way = 1 - 2 * side
            near = sample.values[way * sample.values[:, j] < way * inner[j, side], j]
            strays = int(np.sum(way * near < way * candidates[j, side]))
            in_cell = (further[j, side] - beyond[j, side]) / overshoot
            # The cell's share is one more free number.
            gain = _gain(beyond[j, side], strays) + max(_gain(in_cell, len(near) - strays) - 1, 0)
            gains[j, side] = gain + core.STRAY_COST * strays  # The caller charges for them.
            self._suspects[j, side] = candidates[j, side] if gain > _SUSPECT_GAIN else np.inf
        return gains


def _gain(expected: float, seen: int) -> float:
    """In log likelihood, from letting a Poisson count be as low as it is."""
    if expected <= seen:
        return 0.0
    return float(expected - seen - seen * np.log(expected / max(seen, 1)))
