"""Whether the outermost layer of cells along an edge is full, or was cut through.

A rule on recorded values leaves it full. A rule on exact values empties some share of it, and
censoring adds to it, which biases a fit. Leaving the layer out costs variance, and its count
seldom settles the matter.
"""

from typing import NamedTuple

import numpy as np

from untruncate._arrays import Floats

#: The chance, before any rows are counted, that a layer lacks some: the outermost one, and any
#: other once one did.
FIRST, NEXT = 1 / 3, 0.7
#: The same where no edge was found, but the rows end abruptly.
UNMARKED = 0.05
#: Real cells scatter more than the family's, and a fit without its first layer leans harder on the
#: family. So that layer goes only if it is short by this many standard errors.
_CLEARLY_SHORT = {UNMARKED: 3.3, FIRST: 2.5, NEXT: 0.0}
#: A surplus of so many standard errors raises a doubt, and of so many is no longer in doubt.
_HINT, BEYOND_DOUBT = 0.75, 4
#: The least surplus in a layer that is not put down to the scatter of real cells.
_HEAPED = 0.2
#: The chance to assume for intervals, which must also hold for those whose layer was cut through.
_WARY = 0.85
#: The share of its rows that a layer lacks, as a root mean square before any are counted.
_TYPICAL_SHORTFALL = 0.4
#: Between two edges, so few cells look Gaussian whether or not the outer ones are full.
_FEW_CELLS = 5
OVERFULL = (
    "The cells along the edge hold more rows than the fit expects, as under censoring, when values "
    "beyond a limit are replaced by it. The fit leaves those cells out."
)


class Doubt(NamedTuple):
    """About the share of its rows that a layer lacks."""

    #: As a root mean square over what is plausible.
    lacking: float
    #: Its mean and standard deviation, supposing that the layer was cut through.
    likely: float
    stderr: float


def either_way(stderr: float) -> list[tuple[Doubt, int]]:
    """The doubts, with their signs, about a layer that is as likely to be too full as too thin."""
    return [(Doubt(stderr / 2**0.5, 0.0, stderr), sign) for sign in (1, -1)]


class Verdict(NamedTuple):
    left_out: bool
    doubt: Doubt


def net_shortfall(deficits: Floats, cov: Floats, variance: float) -> tuple[float, float]:
    """The share that the first of some layers lacks, and its standard error.

    Each has a deficit per row, net of what the fit absorbs, with covariance `cov * variance`. Two
    thin layers that face each other across a few cells pass for a narrower law, so the others
    absorb as well, as far as they plausibly can.
    """
    others = cov[1:, 1:] + variance / _TYPICAL_SHORTFALL**2 * np.eye(len(cov) - 1)
    pulls = np.linalg.solve(others, cov[0, 1:])
    if not (left := cov[0, 0] - pulls @ cov[0, 1:]) > 1e-9:
        return 0.0, 1e3  # Any fit would match its count.
    return float((deficits[0] - pulls @ deficits[1:]) / left), float(np.sqrt(variance / left))


def judge_layer(shortfall: float, stderr: float, chance: float, most: float = 1.0) -> Verdict:
    """`shortfall` estimates the share lacking, which is zero or, with `chance`, up to `most`."""
    top = min(most, max(shortfall, 0) + 6 * stderr)
    shares = np.append(0, (np.arange(200) + 0.5) * top / 200)
    logs = -(((shortfall - shares) / stderr) ** 2) / 2

    def mean(values: Floats, chance: float) -> float:
        prior = np.append(1 - chance, np.full(200, chance * top / most / 200))
        return float(np.average(values, weights=prior * np.exp(logs - logs.max())))

    # Leaving the layer out amounts to believing `shortfall`; keeping it, to believing zero.
    least = _CLEARLY_SHORT[chance] * stderr
    left_out = shortfall > least and mean(shares, chance) > min(shortfall, most) / 2
    # The prior only keeps a count that says little from suggesting more than the whole layer.
    trust = 1 / (1 + (2 * stderr / most) ** 2)
    likely = trust * shortfall + (1 - trust) * most / 2
    doubt = Doubt(mean(shares**2, _WARY) ** 0.5, likely, stderr * trust**0.5)
    return Verdict(bool(left_out), doubt)


def is_heaped(shortfall: float, stderr: float) -> bool:
    return shortfall < -max(BEYOND_DOUBT * stderr, _HEAPED)


def surplus_doubt(shortfall: float, stderr: float) -> Doubt | None:
    """About the share that censoring has added to a layer, if its count hints at any."""
    return judge_layer(-shortfall, stderr, FIRST).doubt if -shortfall > _HINT * stderr else None


def too_few_cells(name: str, cells: float) -> tuple[str, ...]:
    """A caution, if so many cells lie between two learned edges whose outer layers are in doubt."""
    text = (
        f"Only about {cells:.0f} cells of {name!r} lie between the learned edges. If those were "
        "applied before rounding, the rows cannot show it, and the answer may be further off than "
        "its intervals say. Give the limits if they are known."
    )
    return (text,) * bool(cells < _FEW_CELLS + 0.5)
