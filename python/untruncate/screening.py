"""From a user's table to a `Sample`: weights, missing values, wild codes, the grid."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from untruncate._arrays import Bools, Floats, Ints, Names
from untruncate._data import Table, as_table, complete_rows
from untruncate._native import core
from untruncate._options import one_of
from untruncate.rounding import Grid, resolve_grid
from untruncate.sample import Moments, Sample
from untruncate.sets import Box

MOST_COLUMNS = 2000
#: A column with fewer is taken for a code, not for rounded values.
FEWEST_VALUES = 4
#: A wild value lies this many standard deviations out, and this many times as far as any other.
_WILD_DISTANCE, _WILD_GAP = 8, 1.7
#: How many ordinary values show how heavy a tail is.
_TAIL_ROWS = 20


class Profile(NamedTuple):
    """Each field has a value per column; see `ColumnProfile` in the C++ core."""

    median: Floats
    spread: Floats
    step: Floats
    origin: Floats
    low_pile: Floats
    high_pile: Floats

    @staticmethod
    def of(rows: Floats, epsilon: float, fewest_values: int = FEWEST_VALUES) -> Profile:
        return Profile(*core.profile_columns(rows, epsilon, fewest_values))


def read_weights(weights: Any, freq_weights: Any, count: int) -> tuple[Floats | None, bool]:
    """The weights of `count` rows, and whether they are survey weights."""
    if weights is not None and freq_weights is not None:
        raise ValueError("give weights (survey weights) or freq_weights (counts), not both")
    name, given = ("freq_weights", freq_weights) if weights is None else ("weights", weights)
    if given is None:
        return None, False
    values = as_table(given, name).values
    if values.shape != (count, 1):
        raise ValueError(
            f"{name} must hold one number for each of {count} rows, not {np.shape(given)}"
        )
    values = values[:, 0]
    if not (valid := np.isfinite(values) & (values >= 0)).all():
        row = int(valid.argmin())
        raise ValueError(f"{name} must be finite and not negative, but row {row} has {values[row]}")
    if not values.any():
        raise ValueError(f"{name} are all zero")
    return (
        (np.array(values), False) if weights is None else (values / values[values > 0].mean(), True)
    )


def read_sample(
    table: Table,
    *,
    weights: Any = None,
    freq_weights: Any = None,
    nan_policy: str = "raise",
    resolution: Any = "auto",
    fewest_values: int = FEWEST_VALUES,
    n_threads: int = 1,
) -> tuple[Sample, Profile, int]:
    """The usable rows, a profile of their columns, and how many rows had missing values."""
    count, dim = table.values.shape
    if dim > MOST_COLUMNS:
        raise ValueError(f"X has {dim} columns; a fit takes at most {MOST_COLUMNS}")
    if count == 0:
        raise ValueError("too few rows: X has none")
    one_of("nan_policy", nan_policy, ("raise", "omit"))
    row_weights, survey = read_weights(weights, freq_weights, count)
    sample = Sample(table.values, table.names, Grid.none(dim), row_weights, survey, None, n_threads)
    missing = 0
    # The moments are needed anyway, and any NaN or infinity shows in them.
    if not np.isfinite(sample.moments.cov).all():
        complete = complete_rows(table, nan_policy)
        if complete is not None:
            sample, missing = sample.only(complete), count - int(complete.sum())
    if row_weights is not None:
        sample = sample.only(row_weights > 0)
    if sample.moments.rows == 0:
        raise ValueError("too few rows: every row of X has a missing value")
    return *profiled(sample, table.epsilon, resolution, fewest_values), missing


def profiled(
    sample: Sample, epsilon: float, resolution: Any = "auto", fewest_values: int = FEWEST_VALUES
) -> tuple[Sample, Profile]:
    """The sample on the grid that `resolution` asks for, and the profile of its columns."""
    rows = sample.unweighted().preview(2048)
    profile = Profile.of(rows, epsilon, fewest_values)
    grid = resolve_grid(
        resolution,
        Grid(profile.step, profile.origin, profile.spread),
        rows=rows,
        names=sample.names,
        count=sample.moments.weight,
    )
    if grid and sample.dim > 1:
        grid = dataclasses.replace(grid, correlation=_correlation(rows, profile))
    return sample.on_grid(grid), profile


def tied_columns(sample: Sample) -> Bools:
    """Those with over four values, some of which repeat: all that have under a few thousand."""
    some = np.sort(sample.preview(200), axis=0)
    rises = np.count_nonzero(some[1:] > some[:-1], axis=0)
    return (rises >= FEWEST_VALUES) & (rises < len(some) - 1)


def _correlation(rows: Floats, profile: Profile) -> Floats:
    """With wild values pulled in."""
    tamed = np.clip(rows, profile.median - 4 * profile.spread, profile.median + 4 * profile.spread)
    cov = Moments.of(tamed).cov
    sd = np.sqrt(np.maximum(cov.diagonal(), 1e-300))
    return cov / sd / sd[:, None]


def wild_rows(sample: Sample, profile: Profile) -> Bools | None:
    """Rows with a cell such as -999: over 8 sd out, and cut off from the rest by a wide gap."""
    moments, wild = sample.moments, None
    for sign, extremes in ((-1, moments.min), (1, moments.max)):
        far = sign * (extremes - profile.median) > _WILD_DISTANCE * profile.spread
        for j in np.flatnonzero(far & (profile.spread > 0)).tolist():
            seen, distance = (
                sign * (own - profile.median[j]) / profile.spread[j]
                for own in (sample.column(j).expanded()[:, 0], sample.values[:, j])
            )
            if np.isfinite(start := _start_of_wild(seen[seen > 0], len(seen))):
                wild = (distance >= start) if wild is None else wild | (distance >= start)
    return wild


def _start_of_wild(distances: Floats, rows: int) -> float:
    """The least distance beyond a gap that the tail below it would not leave by chance."""
    count = min(int((distances > _WILD_DISTANCE).sum()) + _TAIL_ROWS, len(distances))
    tail = np.sort(np.partition(distances, len(distances) - count)[-count:])
    below = np.maximum(np.append(0, tail[:-1]), 4)
    # In a power-law tail, rank times the gap in logs is exponential with one mean at every rank.
    gaps = np.diff(np.log(tail), prepend=np.log(tail[0])) * np.arange(count, 0, -1)
    for first in np.flatnonzero(tail > np.maximum(_WILD_DISTANCE, _WILD_GAP * below)):
        usual, beyond = gaps[max(first - min(_TAIL_ROWS, rows // 10 + 1), 1) : first], tail[first:]
        # Strays can make a tail look heavy, but hardly heavy enough for a fiftyfold leap.
        leap = usual.size == 0 or tail[first] > 50 * below[first]
        improbable = leap or gaps[first] > core.STRAY_COST * usual.mean()
        few_codes = len(np.unique(beyond)) <= 3 and len(beyond) <= 0.2 * rows
        if improbable and (few_codes or len(beyond) <= max(0.02 * rows, 1)):
            return float(beyond[0])
    return np.inf


def plausible_box(sample: Sample, profile: Profile) -> Box:
    """Where further rows may lie without being wild, given a sample that holds none."""
    reached = np.abs([sample.moments.min, sample.moments.max] - profile.median)
    below, above = np.maximum(_WILD_GAP * reached, _WILD_DISTANCE * profile.spread)
    return Box(profile.median - below, profile.median + above)


def require_spread(moments: Moments, names: Names, *, full_cov: bool = True) -> None:
    """Raises unless the rows can support a covariance matrix, or at least its diagonal."""
    needed = len(names) + 2 if full_cov else 3
    if max(moments.rows, moments.weight) < needed:
        raise ValueError(
            f"too few rows: {moments.rows} are usable, and {len(names)} columns need {needed}"
        )
    variance = moments.cov.diagonal()
    if not np.isfinite(variance).all():
        name = names[int(np.isfinite(variance).argmin())]
        raise ValueError(f"column {name!r} has values too large to square; rescale it")
    if (constant := (moments.min == moments.max) | (variance == 0)).any():
        j = int(constant.argmax())
        raise ValueError(f"column {names[j]!r} is constant: every row holds {moments.min[j]:g}")
    if not full_cov or len(names) == 1:
        return
    sd = np.sqrt(variance)
    values, vectors = np.linalg.eigh(moments.cov / sd / sd[:, None])
    if values[0] < 1e-12 * len(names):
        involved = np.abs(vectors[:, 0]) > 1e-4
        listed = ", ".join(repr(name) for name, used in zip(names, involved, strict=True) if used)
        raise ValueError(f"columns {listed} are collinear: one follows from the others, so drop it")


def listed_rows(positions: Ints) -> str:
    """Such as `rows 3, 17, 20, 21, 40, ...`."""
    shown = ", ".join(map(str, positions[:5])) + (", ..." if len(positions) > 5 else "")
    return f"row{'s' * (len(positions) > 1)} {shown}"


def refuse_outside(positions: Ints, total: int, rule: str = "the known set") -> None:
    """Raises if a known rule excludes any of `total` rows."""
    if positions.size:
        raise ValueError(
            f"{positions.size} of {total} rows lie outside {rule} "
            f'({listed_rows(positions)}). Check the rule, or pass outside="drop" to leave them out'
        )
