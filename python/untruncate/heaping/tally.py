"""The counts of a column's rows in consecutive cells, each beside what its neighbours suggest."""

from dataclasses import dataclass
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

    def contrast(self, shares: Floats) -> Contrast:
        """Once each cell has been thinned to its share."""
        scale = shares / self.admitted
        level, noise = self.counts * scale, self.counts * scale**2
        own, beside, variance = np.zeros((3, len(level)))
        own[1:-1], beside[1:-1] = level[1:-1], (level[:-2] + level[2:]) / 2
        variance[1:-1] = noise[1:-1] + (noise[:-2] + noise[2:]) / 4
        return Contrast(own * self.admitted, beside * self.admitted, variance * self.admitted**2)
