"""Passes over the chunks of a Dask array or frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy import dask
lazy import pandas as pd

#: Rows gathered to learn a set from. Data no larger than this is simply fitted in memory.
GATHERED_ROWS = 400_000


def is_chunked(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "to_delayed")


@dataclass(frozen=True, eq=False)
class Chunks:
    """Each part is a delayed array or data frame of whole rows."""

    parts: list[Any]

    @staticmethod
    def of(data: Any) -> Chunks:
        if hasattr(data, "rechunk"):
            if data.ndim not in (1, 2):
                raise ValueError(f"X must be rows by columns, but has shape {data.shape}")
            data = data.rechunk({1: -1}) if data.ndim == 2 and data.numblocks[1] > 1 else data
            return Chunks(list(data.to_delayed().ravel()))
        return Chunks(data.to_delayed())

    def map(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """`function(chunk, *arguments)` for each chunk in order. Only results leave workers."""
        task = dask.delayed(_Call(function, arguments), pure=False)
        return list(dask.compute(*(task(part) for part in self.parts)))

    @cached_property
    def _gathered(self) -> tuple[Any, list[int]]:
        share = 2 * GATHERED_ROWS // len(self.parts) + 1
        picks, counts = zip(*self.map(_some_rows, share), strict=True)
        if sum(counts) <= GATHERED_ROWS:
            whole = all(len(pick) == count for pick, count in zip(picks, counts, strict=True))
            return _stacked(picks if whole else self.map(_some_rows_only, GATHERED_ROWS)), list(
                counts
            )
        # Every chunk must be thinned alike, or sorted data would give a lopsided sample.
        rate = min(GATHERED_ROWS / sum(counts), share / max(counts))
        thinned = [
            _some_rows_only(pick, round(rate * count))
            for pick, count in zip(picks, counts, strict=True)
        ]
        return _stacked(thinned), list(counts)

    @property
    def subsample(self) -> Any:
        """Rows drawn at random, in memory and of the chunks' own type."""
        return self._gathered[0]

    @property
    def counts(self) -> list[int]:
        return self._gathered[1]

    @property
    def is_small(self) -> bool:
        """Whether `subsample` is all of the rows."""
        return len(self.subsample) == sum(self.counts)

    def positions(self, local: Sequence[Any]) -> Any:
        """Positions within each chunk, as positions in the whole."""
        starts = np.cumsum([0, *self.counts[:-1]])
        return np.concatenate([start + own for start, own in zip(starts, local, strict=True)])


class _Call:
    """Hides the arguments from Dask, which would take tuples and dataclasses apart."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.function, self.arguments = function, arguments

    def __call__(self, chunk: Any) -> Any:
        return self.function(chunk, *self.arguments)


def _some_rows_only(chunk: Any, most: int) -> Any:
    if len(chunk) <= most:
        return chunk
    return chunk.take(
        np.sort(np.random.default_rng(len(chunk)).choice(len(chunk), most, replace=False)), axis=0
    )


def _some_rows(chunk: Any, most: int) -> tuple[Any, int]:
    return _some_rows_only(chunk, most), len(chunk)


def _stacked(pieces: Any) -> Any:
    if isinstance(pieces[0], np.ndarray):
        return np.concatenate(pieces)
    return pd.concat(pieces, ignore_index=True)
