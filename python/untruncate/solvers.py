"""Options of the solvers other than the default."""

from dataclasses import dataclass
from typing import Any

from untruncate._native import core
from untruncate._options import fraction, whole_number

#: The paper's alpha when `min_mass` is not given.
DEFAULT_MIN_MASS = 0.01
_MOST_BATCH, _MOST_REPEATS = 1_000_000, 1000


@dataclass(frozen=True, kw_only=True)
class PSGD:
    """Projected stochastic gradient descent, for `solver=`; "psgd" stands for `PSGD()`.

    Args:
        batch_size: Draws from the model for each step; 1 in the paper. By default it grows with
            the rows and the parameters.
        step_size: In whitened units, between 0 and 1. By default it follows the curvature.
        steps: Takes exactly this many and averages the last half, converged or not. By default the
            descent goes on until it has converged.
        repeats: Independent runs. Those that agree are averaged, which boosts the confidence.
    """

    batch_size: int | None = None
    step_size: float | None = None
    steps: int | None = None
    repeats: int = 3

    def __post_init__(self) -> None:
        if whole_number("repeats", self.repeats, minimum=1) > _MOST_REPEATS:
            raise ValueError(f"repeats must be at most {_MOST_REPEATS}")
        if (
            self.batch_size is not None
            and whole_number("batch_size", self.batch_size, minimum=1) > _MOST_BATCH
        ):
            raise ValueError(f"batch_size must be at most {_MOST_BATCH:,}")
        if self.step_size is not None:
            fraction("step_size", self.step_size)
        if self.steps is not None:
            whole_number("steps", self.steps, minimum=2)

    def native(self, rows: float, min_mass: float | None, seed: int) -> Any:
        alpha = min_mass or DEFAULT_MIN_MASS
        return core.PsgdOptions(
            rows, alpha, self.repeats, self.batch_size, self.step_size, self.steps, seed
        )


def resolve_solver(solver: Any, mass: float | None) -> str | PSGD:
    """Gives "newton" or a `PSGD`."""
    if isinstance(solver, str) and solver in ("newton", "psgd"):
        solver = PSGD() if solver == "psgd" else solver
    elif not isinstance(solver, PSGD):
        kind = ValueError if isinstance(solver, str) else TypeError
        raise kind(f"solver must be 'newton', 'psgd' or a ut.PSGD, not {solver!r}")
    if isinstance(solver, PSGD) and mass is not None:
        raise ValueError('gradient descent cannot hold the mass fixed; use solver="newton"')
    return solver
