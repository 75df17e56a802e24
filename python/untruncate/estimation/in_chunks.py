"""Carries a fit's screening and learning from a subsample over to all chunks."""

from typing import Any

from untruncate.chunked.sample import ChunkedSample, Screen
from untruncate.chunked.settle import settle
from untruncate.chunked.source import Chunks
from untruncate.families import Family, GaussianFamily, Settings
from untruncate.heaping import Thinning
from untruncate.learners import LearnedSet
from untruncate.sample import Sample
from untruncate.screening import Profile, plausible_box
from untruncate.sets import Box, Set


def require_chunkable(family: Family, settings: Settings, *, others: tuple[Any, ...]) -> None:
    if not isinstance(family, GaussianFamily) or settings.solver != "newton":
        raise ValueError("Dask input takes the Gaussian family and the default solver only")
    if any(option is not None for option in others):
        raise ValueError("Dask input takes no weights, split or limits that differ by row")


def extend_to_chunks(
    subsample: Sample,
    found: LearnedSet,
    chunks: Chunks,
    profile: Profile,
    nan_policy: str,
    *,
    known: Set | None,
    uncensored: Box | None,
    thinning: Thinning,
    strict: bool,
) -> tuple[ChunkedSample, LearnedSet]:
    filters = (uncensored,) if uncensored else ()
    screen = Screen(nan_policy, plausible_box(subsample, profile), filters, thinning)
    sample = ChunkedSample(
        subsample.values,
        subsample.names,
        subsample.grid,
        keep=subsample.keep,
        chunks=chunks,
        screen=screen,
        known=known and subsample.grid.align(known)[0],
        strict=strict,
    )
    if known is None:
        found = settle(
            found,
            (subsample if uncensored is None else subsample.within(uncensored)).rows,
            sample.band,
            exact=not subsample.grid,
        )
    return sample, found
