"""The counts of a column's rows in consecutive cells, each beside what its neighbours suggest."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from untruncate._arrays import Floats, Ints

#: Enough to settle the steps between neighbouring cells.
_ROUNDS = 12


class Contrast(NamedTuple):
    """Per cell. The outermost two, which lack a neighbour, hold zeros."""

    own: Floats
    beside: Floats
    #: Of the difference.
    variance: Floats

    @property
    def scores(self) -> Floats:
        return (self.own - self.beside) / np.sqrt(self.variance + 1)


@dataclass(frozen=True, eq=False)
class Tally:
    cells: Ints
    counts: Floats
    #: In proportion to the share of the population whose limits admit each cell.
    admitted: Floats

    @staticmethod
    def of(cells: Ints, counts: Floats, limits: Ints | None) -> Tally:
        """`limits` holds the lowest and highest cell that each of some rows could have filled."""
        admitted = np.ones(len(cells))
        if limits is not None:
            starts, stops = np.clip(limits - cells[0] + [[0], [1]], 0, len(cells))
            for _ in range(_ROUNDS):  # Efron and Petrosian's iteration.
                below = np.append(0, np.cumsum(counts / admitted))
                members = below[-1] / np.maximum(below[stops] - below[starts], 1e-3 * below[-1])
                rises, falls = (np.bincount(own, members, len(below)) for own in (starts, stops))
                admitted = np.cumsum(rises - falls)[:-1]
                admitted = np.maximum(admitted / admitted.max(), 1e-3)
        return Tally(cells, counts, admitted)

    @property
    def variance(self) -> float:
        """Of the rows, in cells squared."""
        return float(np.cov(self.cells, aweights=self.counts))

    @cached_property
    def _bulge(self) -> Floats:
        """By how much each inner cell exceeds its neighbours' mean under a smooth bell."""
        level, places = (self.counts / self.admitted)[1:-1], self.cells[1:-1] - self.cells[0]
        # Neither a heap nor the foot of a cut may outweigh the rest.
        weights = 1 + np.sqrt(
            np.minimum(self.counts[:-2], self.counts[2:]).clip(max=self.counts[1:-1])
        )
        half_bend, slope, _ = np.polyfit(places, np.log(level + 0.5), 2, w=weights)
        rise = np.clip(slope + 2 * half_bend * places, -1, 1)
        half_bend = np.clip(half_bend, -0.5 / self.variance, 0)
        return np.exp(-half_bend) / np.cosh(rise)

    def contrast(self, shares: Floats) -> Contrast:
        """Once each cell has been thinned to its share."""
        scale = shares / self.admitted
        level, noise = self.counts * scale, self.counts * scale**2
        own, beside, variance = np.zeros((3, len(level)))
        own[1:-1], beside[1:-1] = level[1:-1], (level[:-2] + level[2:]) / 2 * self._bulge
        variance[1:-1] = noise[1:-1] + (noise[:-2] + noise[2:]) / 4
        return Contrast(own * self.admitted, beside * self.admitted, variance * self.admitted**2)
