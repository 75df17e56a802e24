"""Rounded columns whose outermost cell holds many rows although no face was found there.

Such a cell, like that of zero in a positive family, can hide a cut: a fit bends to match its count.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from untruncate._arrays import Bools, Floats
from untruncate.errors import EstimationError
from untruncate.families import Family, Settings, resolve_family
from untruncate.goodness import CHECKED_ROWS, check_fit
from untruncate.learners.base import LearnedSet
from untruncate.learners.faces import Layers, both, faces_of, finite_faces, with_faces
from untruncate.learners.gates.by_draws import shows_a_gap
from untruncate.learners.partial_layers import UNMARKED
from untruncate.learners.rounded_edges import judge_layers
from untruncate.learners.second_look import FURTHER, MENDED
from untruncate.sample import Sample
from untruncate.sets import Box, Set

#: A tail that fades ends in a cell with fewer rows than these, or than this share of them.
_END_ROWS, _END_SHARE = 10, 0.001


def with_abrupt_ends_settled(
    learned: LearnedSet, sample: Sample, family: Family, settings: Settings
) -> LearnedSet:
    """Leaves out such a cell if that mends the fit, and otherwise keeps it in doubt."""
    # A Gaussian has no end of its own, so an abrupt one is a face, a rating or a misfit.
    if not sample.grid or family.replaceable or learned.selection:
        return learned
    offsets = _abrupt_ends(sample.within(learned.fitted_in), learned.fitted_in)
    if family.places_its_start:
        offsets[: sample.dim] = -np.inf
    if np.isinf(offsets).all():
        return learned
    layers = _EndLayers(offsets, learned.fitted_in, sample)
    found = judge_layers(layers, sample, family, settings, UNMARKED)
    working = layers.without(found.gone)
    if not (found.gone.any() and _suits(family, sample.within(working), working, settings)):
        return replace(learned, doubtful_layers=learned.doubtful_layers + found.doubts_if_kept)
    unexplained = learned.cautions or learned.declined_lead
    if unexplained and not shows_a_gap(sample, working, family, settings):
        learned = replace(learned, cautions=(), declined_lead=0.0)
    survival, cut = learned.survival_set, (found.gone > 0) & ~found.heaped
    if cut.any():
        survival = both(survival, with_faces(Box(), np.where(cut, offsets, -np.inf)), sample.dim)
    return replace(
        learned,
        survival_set=survival,
        working_set=working,
        n_params=learned.n_params + int(cut.sum()),
        notes=tuple(dict.fromkeys((*learned.notes, *found.notes))),
        doubtful_layers=learned.doubtful_layers + found.doubts,
    )


class _EndLayers(Layers):
    """The layers of a box, inside another set."""

    def __init__(self, offsets: Floats, outer: Set, sample: Sample) -> None:
        super().__init__(with_faces(Box(), offsets), sample)
        self._outer, self._dim = outer, sample.dim

    def without(self, counts: Floats) -> Set:
        return both(self._outer, super().without(counts), self._dim)


def _abrupt_ends(inside: Sample, within: Set) -> Floats:
    """The offsets of a box with a face around each of them, lower ones first."""
    step, moments = np.tile(inside.grid.step, 2), inside.moments
    ends, rows = np.append(moments.min, -moments.max), inside.preview(20_000)
    counts = np.count_nonzero(np.hstack([rows, -rows]) < ends + step / 2, axis=0)
    abrupt = (counts >= max(_END_ROWS, _END_SHARE * len(rows))) & ~_has_face(within, inside.dim)
    return np.where(abrupt, ends - step / 2, -np.inf)


def _has_face(within: Set, dim: int) -> Bools:
    signs = np.sign(finite_faces(within, dim)[0])
    return (faces_of(Box(), dim)[0][:, None] == signs).all(axis=2).any(axis=1)


def _suits(family: Family, inside: Sample, within: Set, settings: Settings) -> bool:
    """Whether the family passes its check in a set, and no related one does better there."""
    try:
        own = family.fit_within(inside, within, settings)
        rows = inside.preview(CHECKED_ROWS)
        check = check_fit(inside, rows, own.law, within, settings, rule=within)
    except EstimationError:
        return False
    for rival in map(resolve_family, family.alternatives if check.pvalue > MENDED else ()):
        with suppress(EstimationError, ValueError):
            rival.validate(inside, settings)
            other = rival.fit_within(inside, within, settings)
            extra = max(len(other.law.parameters()) - len(own.law.parameters()), 0)
            # An error in a log mass enters the log likelihood once per row.
            noise = (own.monte_carlo_share + other.monte_carlo_share) * inside.moments.weight
            if other.loglik - own.loglik > FURTHER + extra + 2 * noise**0.5:
                return False
    return check.pvalue > MENDED
