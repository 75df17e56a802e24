"""Checks for families of positive values, whose long tails must not be mistaken for wild codes."""

import numpy as np

from untruncate._arrays import Bools, Floats
from untruncate.sample import Sample
from untruncate.screening import Profile, wild_rows

#: No tail, however long or coarsely rounded, has so many rows on a value so many times the last.
_COPIES, _LEAP = 10, 4


def require_values(sample: Sample, allowed: Bools, needs: str) -> None:
    """Raises, naming the first kept cell that `allowed` does not mark."""
    bad = ~allowed if sample.keep is None else ~allowed & sample.keep[:, None]
    if bad.any():
        row, j = divmod(int(bad.argmax()), sample.dim)
        raise ValueError(
            f"{needs}, but row {row} of column {sample.names[j]!r} holds {sample.values[row, j]:g} "
            f"(cells like it: {int(bad.sum())})"
        )


def require_positive(sample: Sample, family: str) -> None:
    """A rounded zero stands for a small positive value, so it always passes."""
    if (sample.moments.min > 0).all():
        return
    zero = (sample.values == 0) & (sample.grid.step > 0)
    hint = " (or a resolution, if zeros are rounded)" * bool(sample.moments.min.min() == 0)
    needs = f"the {family} family needs positive values{hint}"
    require_values(sample, (sample.values > 0) | zero, needs)


def wild_positive_rows(sample: Sample, profile: Profile) -> Bools | None:
    """Rows with a negative code, or with one too large even for a power-law tail."""
    wild = np.zeros(len(sample.values), dtype=bool)
    for j in np.flatnonzero(sample.moments.min < 0).tolist():
        seen = sample.column(j).expanded()
        codes, share = np.unique(seen[seen < 0]), np.mean(seen < 0)
        if len(codes) <= 3 and share <= 0.2 and codes[-1] <= -1 and not (codes % 1).any():
            wild |= sample.values[:, j] < 0
    if (far := wild_rows(sample, profile)) is not None:
        rest = sample.only(~far & ~wild).expanded()
        count = min(max(10, len(rest) // 20), len(rest) - 1)
        top = np.log(np.maximum(-np.partition(-rest, count, axis=0)[: count + 1], 1e-300))
        # Under a power law the logs of the largest values are spaced like exponential ones.
        reach = top.max(axis=0) + 12 * np.maximum(top.mean(axis=0) - top.min(axis=0), 0.1)
        beyond = np.log(np.maximum(sample.values, 1e-300)) > reach
        outer = sample.only(far).expanded()
        beyond |= sample.values >= list(map(_least_code, outer.T, rest.max(axis=0), strict=True))
        wild |= far & beyond.any(axis=1)
    return wild if wild.any() else None


def _least_code(outer: Floats, largest: float) -> float:
    """Among the far values of a column whose others end at `largest`; infinity if there is none."""
    values, copies = np.unique(outer[outer > largest], return_counts=True)
    leaps = values > _LEAP * np.append(largest, values[:-1])
    return float(values[leaps & (copies >= _COPIES)].min(initial=np.inf))
