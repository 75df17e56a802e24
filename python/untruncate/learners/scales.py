"""Ratings and category codes, which end abruptly although nothing was cut."""

from dataclasses import replace

import numpy as np

from untruncate._arrays import Bools
from untruncate.learners.base import LearnedSet
from untruncate.learners.faces import faces_of, flat_set, with_faces
from untruncate.sample import Sample
from untruncate.sets import Box, Everything, Polytope, Set

_MOST_POINTS = 7
#: A rounded tail ends in a rarer value than this share of the rows, or than this many.
_END_SHARE, _END_ROWS = 0.015, 5


def short_scales(sample: Sample) -> Bools:
    """Columns of a few whole numbers from 0 or 1 up that do not thin out like a rounded tail."""
    low, high = sample.moments.min, sample.moments.max
    scales = np.isin(low, (0, 1)) & (high - low < _MOST_POINTS)
    if scales.any():
        rows = sample.preview(4000)
        rarer_end = np.minimum((rows == low).sum(axis=0), (rows == high).sum(axis=0))
        scales &= (rows == np.round(rows)).all(axis=0)
        no_grid = sample.grid.step == 0
        scales &= no_grid | (rarer_end >= max(_END_SHARE * len(rows), _END_ROWS))
    return scales


def without_scale_ends(learned: LearnedSet, sample: Sample) -> LearnedSet:
    """Opens the flat faces that only follow the ends of such columns."""
    found, working = learned.survival_set, learned.fitted_in
    if not (isinstance(found, Box | Polytope) and isinstance(working, Box | Polytope)):
        return learned
    if not (scales := short_scales(sample)).any():
        return learned
    normals, offsets = faces_of(found, sample.dim)
    shares = normals**2 * sample.moments.cov.diagonal()
    column = shares.argmax(axis=1)
    ends = np.isfinite(offsets) & scales[column] & (shares.max(axis=1) > 0.99 * shares.sum(axis=1))
    if not ends.any():
        return learned

    def opened(within: Box | Polytope) -> Set:
        own_normals, own_offsets = faces_of(within, sample.dim)
        left = np.isfinite(own_offsets) & ~ends
        if isinstance(within, Box) and left.any():
            return with_faces(within, np.where(ends, -np.inf, own_offsets))
        return flat_set(own_normals[left], own_offsets[left])

    listed = ", ".join(repr(sample.names[j]) for j in np.unique(column[ends]))
    note = (
        f"The ends of {listed} were taken for those of a rating scale or a code, not for edges. "
        'If they are edges, pass within="box".'
    )
    left = opened(found)
    return replace(
        learned,
        survival_set=left,
        working_set=None if working is found or isinstance(left, Everything) else opened(working),
        n_params=round(learned.n_params * (1 - ends.sum() / np.isfinite(offsets).sum())),
        notes=(note,) if isinstance(left, Everything) else (*learned.notes, note),
        doubtful_layers=(),
    )
