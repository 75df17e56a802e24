"""Rows that pile up at a column's lowest or highest value, as under censoring."""

from dataclasses import dataclass, replace

import numpy as np

from untruncate._arrays import Floats
from untruncate.sample import Sample
from untruncate.screening import Profile
from untruncate.sets import Box

#: With fewer rows, a pile that the profile misses moves no estimate by much.
_FEWEST_ROWS = 1000
#: The largest share of the rows that such a pile holds, its own cell included.
_SLIGHT = 0.1
#: A pile is suspected on so many rows and confirmed on so many, by these z scores.
_FIRST_ROWS, _HINT, _MOST_ROWS, _CLEAR = 8192, 1.0, 300_000, 4.5
#: How many values further in may be as heaped as the last: on an even grid, and off one.
_NEXT_CELLS, _NEXT_VALUES = 7, 50
#: Factors by which a count may exceed the highest of those, or their trend, and be no pile.
_HEAPED, _OFF_TREND = 1.5, 1.2
#: Rows in a cell: more than a fading tail ends with, and enough to show how a tail bends.
_ABRUPT, _COUNTED_WELL = 5, 30


@dataclass(frozen=True)
class PileUp:
    """Rows that were censored: set to a limit rather than dropped."""

    column: str
    #: None if each row is at a limit of its own.
    value: float | None
    rows: int

    def __str__(self) -> str:
        value = "their own limit" if self.value is None else f"{self.value:g}"
        return (
            f"{self.rows} rows pile up at {self.column} = {value}. That is censoring, not "
            "truncation: values beyond the limit were replaced by it. The fit leaves these rows "
            "out and treats the rest as truncated there; a Tobit model would use their count too."
        )


def pile_ups(sample: Sample, profile: Profile) -> tuple[Box | None, list[PileUp]]:
    """The box that leaves censored rows out, and what it leaves out."""
    limits = np.array([profile.low_pile, profile.high_pile])
    limits = np.where(np.isnan(limits), _slight_piles(sample, profile), limits)
    if np.isnan(limits).all():
        return None, []
    piles = []
    for side, j in np.argwhere(~np.isnan(limits)):
        at_limit = sample.only(sample.values[:, j] == limits[side, j]).moments.weight
        piles.append(PileUp(sample.names[j], float(limits[side, j]), round(at_limit)))
    gap = np.maximum(sample.grid.step / 2, 1e-9 * profile.spread + 1e-14 * np.abs(profile.median))
    lower, upper = limits[0] + gap, limits[1] - gap
    return Box(np.nan_to_num(lower, nan=-np.inf), np.nan_to_num(upper, nan=np.inf)), piles


def _slight_piles(sample: Sample, profile: Profile) -> Floats:
    """Those that the profile's rows are too few to show, though they bias a long table."""
    limits = np.full((2, sample.dim), np.nan)
    if sample.moments.weight < _FEWEST_ROWS:
        return limits
    sample = replace(sample, weights=None, survey=False) if sample.survey else sample
    rows = sample.preview(_FIRST_ROWS)
    columns = np.ascontiguousarray(rows.T)
    for side, sign in enumerate((-1, 1)):
        outward = sign * columns
        ties = np.count_nonzero(outward == outward.max(axis=1, keepdims=True), axis=1)
        for j in np.flatnonzero(ties > 1).tolist():
            if _excess(outward[j], profile.step[j]) > (_HINT if ties[j] < _ABRUPT else -_HINT):
                values = sign * sample.column(j).preview(_MOST_ROWS)[:, 0]
                if _excess(values, profile.step[j]) > _CLEAR:
                    limits[side, j] = sign * values.max()
    return limits


def _excess(values: Floats, step: float) -> float:
    """The z score by which too many rows hold the highest value."""
    depths = values.max() - values
    if step:
        counts = np.bincount(
            np.rint(depths[depths < (_NEXT_CELLS + 0.5) * step] / step).astype(int)
        )
    else:
        counts = np.unique(depths, return_counts=True)[1][: _NEXT_VALUES + 1]
    if len(counts) <= _NEXT_CELLS or counts[0] > _SLIGHT * len(values):
        return -np.inf  # The end of a rating scale, or of a steep law; the profile judged those.
    last, (near, middle, far) = counts[0], counts[1:4]
    # Square roots of Poisson counts have standard deviation one half.
    plain = 2 * (last**0.5 - (_HEAPED * counts[1:].max()) ** 0.5)
    if not (step and 2 <= near < far and middle >= 2):
        return float(plain)
    # In a tail, the logs of the counts follow a line, or a parabola that bends down.
    logs = np.log(counts[:4])
    line, bend = np.array([1, -2, 1, 0]), np.array([1, -3, 3, -1])
    scores = [
        (own @ logs - np.log(_OFF_TREND)) / np.sqrt(own**2 @ (1 / counts[:4]))
        for own in (line, bend)[: 1 + (near >= _COUNTED_WELL)]
    ]
    return float(max(plain, *scores))
