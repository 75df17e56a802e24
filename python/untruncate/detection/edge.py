"""Evidence of a sharp edge, apart from evidence against a Gaussian.

Skew and heavy tails change how fast the outermost rows thin out. At a cut they do not thin out at
all: they lie evenly up to the edge. Measured as minus the log of the Gaussian's tail probability,
the excesses of a smooth tail are exponential on some scale, and their largest is several times
their mean; at an edge it is twice the mean. Fisher's (1929) test of that ratio is exact.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, cast

import numpy as np
lazy from scipy.special import log_ndtr

from untruncate._arrays import Floats
from untruncate._data import Table
from untruncate.errors import EstimationError
from untruncate.families import Settings
from untruncate.learners.halfspace import best_plane
from untruncate.sample import Sample
from untruncate.sets import Box, Halfspace, Set

#: The outermost rows that are judged, and the largest share of all rows that they may be.
_TAIL_ROWS, _TAIL_SHARE = 50, 0.25
#: More rows than this are thinned, so that a cut of mass 0.999 still removes some.
_MAX_ROWS = 20_000
#: With fewer rows a learned direction is too far off for its edge to look sharp.
_ROWS_PER_COLUMN = 20


@dataclass(frozen=True)
class Edge:
    """The sharpest edge among each column's two ends and a learned halfspace."""

    #: Against a smooth tail in every one of these directions.
    pvalue: float
    #: The side of that edge on which the rows lie.
    survival_set: Set

    def to_dict(self) -> dict[str, Any]:
        return {"pvalue": self.pvalue, "survival_set": self.survival_set.to_dict()}


def find_edge(table: Table, seed: int, n_threads: int) -> Edge:
    generator = np.random.default_rng(seed)
    n_rows, dim = table.values.shape
    rows = table.values[generator.choice(n_rows, min(n_rows, _MAX_ROWS), replace=False)]
    rows = _unrounded(rows, generator)
    ends = _evenness(np.hstack([rows, -rows]))
    end = int(ends.argmax())
    limits = np.full((2, dim), [[-np.inf], [np.inf]])
    side, column = divmod(end, dim)
    limits[side, column] = (np.min, np.max)[side](table.values[:, column])
    edges = [Edge(2 * dim * _fisher_pvalue(ends[end], len(rows)), Box(*limits))]
    half = Sample.plain(rows[::2], table.names, n_threads)
    normal = _learned_normal(half, Settings(seed=seed, n_threads=n_threads))
    if normal is not None:
        held_out = rows[1::2] @ normal[:, None]
        pvalue = _fisher_pvalue(_evenness(held_out)[0], len(held_out))
        edges.append(Edge(pvalue, Halfspace(normal, (table.values @ normal).min())))
    best = min(edges, key=lambda edge: edge.pvalue)
    return Edge(min(len(edges) * best.pvalue, 1.0), best.survival_set.named(table.names))


def _learned_normal(sample: Sample, settings: Settings) -> Floats | None:
    if sample.dim == 1 or len(sample.values) < _ROWS_PER_COLUMN * sample.dim:
        return None
    try:
        plane = best_plane(sample, settings)[0].survival_set
    except EstimationError:
        return None
    return cast(Halfspace, plane).normal


def _unrounded(rows: Floats, generator: np.random.Generator) -> Floats:
    """Spreads each value over the smallest step of its column, which breaks the ties."""
    gaps = np.diff(np.sort(rows, axis=0), axis=0)
    steps = np.where(gaps > 0, gaps, np.inf).min(axis=0)
    return rows + np.where(np.isfinite(steps), steps, 1) * generator.uniform(-0.5, 0.5, rows.shape)


def _tail_rows(n_rows: int) -> int:
    return max(min(_TAIL_ROWS, int(_TAIL_SHARE * n_rows)), 1)


def _evenness(values: Floats) -> Floats:
    """The sum of the excesses over their largest, in the lower tail of each column."""
    count = _tail_rows(len(values))
    lowest = np.partition(values, count, axis=0)[: count + 1]
    depths = -log_ndtr((lowest - values.mean(axis=0)) / values.std(axis=0))
    excesses = depths[:count] - depths[count]
    return excesses.sum(axis=0) / np.maximum(excesses.max(axis=0), np.finfo(float).tiny)


def _fisher_pvalue(evenness: float, n_rows: int) -> float:
    """The chance of this much evenness in a smooth tail. In floats the terms would cancel."""
    count = _tail_rows(n_rows)
    share = 1 / Fraction(max(evenness, 1))
    if share == 1:
        return 1.0
    terms = (
        (-1) ** j * math.comb(count, j) * (1 - j * share) ** (count - 1)
        for j in range(int(evenness) + 1)
    )
    return float(sum(terms))
