"""Adds plain rules to a fitted set while they pay, or declines them all."""

from collections.abc import Callable
from contextlib import suppress
from math import log
from typing import Protocol

from untruncate.errors import EstimationError
from untruncate.goodness import MISFIT_LEVEL

#: In log likelihood, past a rule's cost: chance gains as much once in a thousand.
CLEAR = 7.0
#: Once one rule is proven, a needless further one costs little.
FURTHER = 3.0
#: The p-value that the fit in a mended set must reach, since carving can hide another misfit.
MENDED = 0.01
_MOST_RULES = 3


class Look[Fitted](Protocol):
    """At one fitted set."""

    def strongest_lead(self, needed: float) -> float:
        """What the best rule gains past its cost. Any figure under `needed` means none."""

    def with_strongest(self) -> Fitted | None:
        """The set with that rule, unless it cannot be believed."""

    def is_mended(self) -> bool: ...


def mend[Fitted](start: Fitted, look_at: Callable[[Fitted], Look[Fitted]]) -> tuple[Fitted, float]:
    """A set that accounts for what `start` leaves empty, or `start` and a declined rule's lead."""
    best, first_lead = start, 0.0
    with suppress(EstimationError):
        for _ in range(_MOST_RULES + 1):
            look, needed = look_at(best), FURTHER if first_lead else CLEAR
            if (lead := look.strongest_lead(needed)) < needed:
                if best is start or look.is_mended():
                    return best, 0.0
                break
            first_lead = first_lead or lead
            if (longer := look.with_strongest()) is None:
                break
            best = longer
    return start, first_lead * (first_lead > -log(MISFIT_LEVEL))
