"""A response that mixes precisions; see `heaping`."""

from dataclasses import replace

import numpy as np

from untruncate.heaping import Totals
from untruncate.regression.routes import Outcome
from untruncate.regression.screening import Screened


def thinned_in_vain(outcome: Outcome, screened: Screened) -> bool:
    """If the rule ignores the response, heaps only add a little to sigma."""
    if screened.thinned is None or screened.piles:
        return False
    return not outcome.survival_set.columns_used(screened.thinned.whole.dim)[-1]


def with_rows_set_aside(
    outcome: Outcome, screened: Screened, *, learned: bool, in_memory: bool
) -> Outcome:
    """They count among the survivors."""
    if (rows := screened.thinned) is None:
        return outcome
    solution, positions = outcome.solution, screened.data.positions
    fitted = Totals(solution.n_rows, solution.log_mass, outcome.strays)
    if in_memory:
        fitted = fitted._replace(strays=np.searchsorted(positions, fitted.strays))
        totals = rows.counted(fitted, outcome.survival_set if learned else None)
        totals = totals._replace(strays=positions[totals.strays])
    else:
        totals = rows.scaled(fitted)
    solution = replace(solution, n_rows=totals.n_rows, log_mass=totals.log_mass)
    return replace(
        outcome, solution=solution, strays=totals.strays, notes=(rows.note, *outcome.notes)
    )
