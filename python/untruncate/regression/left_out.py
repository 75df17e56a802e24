"""Rows that were recorded but not fitted: censored ones, and those that thinning set aside."""

from dataclasses import replace

import numpy as np

from untruncate.heaping import Totals
from untruncate.regression.routes import Outcome
from untruncate.regression.screening import Screened
from untruncate.sets import Everything


def thinned_in_vain(outcome: Outcome, screened: Screened) -> bool:
    """If the rule ignores the response, heaps only add a little to sigma."""
    if screened.thinned is None or screened.piles:
        return False
    return not outcome.survival_set.columns_used(screened.thinned.whole.dim)[-1]


def with_rows_left_out(
    outcome: Outcome, screened: Screened, *, censored: float, learned: bool, in_memory: bool
) -> Outcome:
    """They count among the survivors. For each row that was fitted, `censored` were piled up."""
    solution, positions = outcome.solution, screened.data.positions
    if censored:
        solution = solution.among(float(np.rint(solution.n_rows * (1 + censored))))
        if isinstance(outcome.survival_set, Everything) and not np.isnan(solution.log_mass):
            solution = replace(solution, log_mass=0.0, log_mass_stderr=0.0)
    if (rows := screened.thinned) is None:
        return replace(outcome, solution=solution)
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
