"""A column that was cut before it was rounded starts with a cell that is only partly filled.

Spread over that whole cell, its rows would make the edge look soft.
"""

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families import GaussianFamily, Settings
from untruncate.rounding import Grid
from untruncate.sample import Sample
from untruncate.sets import Box

#: The cell after the partial one holds this share of the fullest. A milder cut looks like skew.
_STRONG = 0.6
#: A fuller cell than this leaves the edge sharp enough as it is.
_NEARLY_FULL = 0.65
_MOST_STRAYS = 0.01
#: The log likelihood by which the edge must win: at least this, and this much a row.
_LEAD, _LEAD_PER_ROW = 2.0, 0.002


def squeeze_partial_cells(dithered: Floats, grid: Grid) -> None:
    """Moves the rows of each such cell, in place, into the part of it that was recorded."""
    for j in np.flatnonzero(grid.step):
        for side in (1, -1):
            places = side * (dithered[:, j] - grid.origin[j]) / grid.step[j] + 0.5
            cells = np.floor(places)
            low, high = np.quantile(cells[:5000], [0.001, 1], method="lower")
            if high - low > 200:
                break  # Such a fine cell hides nothing.
            counts = np.bincount((np.clip(cells, low - 1, high) - low + 1).astype(np.intp))
            first = int(np.argmax(counts >= _STRONG * counts.max())) - 1
            if counts[first] == 0 or counts[:first].sum() > _MOST_STRAYS * len(cells):
                first += 1
            if counts[:first].sum() > _MOST_STRAYS * len(cells) or len(counts) < first + 5:
                continue
            if (filled := _share_filled(counts[first:].astype(np.float64))) < _NEARLY_FULL:
                own = cells == first + low - 1
                room = cells[own] + 1 - places[own]
                dithered[own, j] += side * grid.step[j] * (1 - filled) * room


def _share_filled(counts: Floats) -> float:
    """Of the first cell, if an edge in it explains the counts clearly better than skew; else 1."""
    cells, n = np.arange(len(counts), dtype=np.float64), counts.sum()
    rest = Sample(cells[1:, None], ("cell",), Grid(np.ones(1), np.zeros(1)), counts[1:])
    try:
        law = GaussianFamily().fit_within(rest, Box(1), Settings()).law
    except EstimationError:
        return 1.0
    bounds = (np.append(cells - 0.5, np.inf) - law.mean) / np.sqrt(law.cov[0])
    masses = np.exp((logs := _in_cells(bounds)[0]) - logs.max())
    filled = min(counts[0] / (n - counts[0]) * masses[1:].sum() / masses[0], 1.0)
    masses[0] *= filled
    seen = counts > 0
    abrupt = counts[seen] @ np.log(np.maximum(masses[seen] / masses.sum(), 1e-300))
    return float(filled) if abrupt - _best_lognormal(counts) > _LEAD + _LEAD_PER_ROW * n else 1.0


def _best_lognormal(counts: Floats) -> float:
    """The log likelihood of the counts under a shifted lognormal, by EM at each of some shifts."""
    shares, best = counts / counts.sum(), -np.inf
    for start in 0.95 - np.geomspace(0.1, 2 * len(counts), 16):
        logs = np.log(np.maximum(np.arange(len(counts) + 1.0) - start, 1e-9))
        logs[0], logs[-1] = -np.inf, np.inf
        middles = np.log(np.maximum(np.arange(len(counts)) + 0.5 - start, 0.1))
        centre = shares @ middles
        spread = np.sqrt(shares @ (middles - centre) ** 2)
        for _ in range(6):
            log_masses, means, variances = _in_cells((logs - centre) / spread)
            best, shift = max(best, float(counts @ log_masses)), shares @ means
            centre += spread * shift
            spread *= np.sqrt(shares @ (variances + (means - shift) ** 2))
    return float(best)


def _in_cells(bounds: Floats) -> tuple[Floats, Floats, Floats]:
    """A standard normal's log mass, mean and variance between each bound and the next."""
    return core.normal_rows(bounds[:-1, None], bounds[1:, None])
