"""Edges that were applied before the values were rounded, and so look blurred."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from untruncate._arrays import Bools, Floats
from untruncate.errors import EstimationError
from untruncate.families import Family, Settings
from untruncate.learners.base import DoubtfulLayer, LearnedSet
from untruncate.learners.faces import Layers
from untruncate.learners.layer_counts import count_layers
from untruncate.learners.partial_layers import (
    BEYOND_DOUBT,
    FIRST,
    NEXT,
    OVERFULL,
    is_heaped,
    judge_layer,
    surplus_doubt,
    too_few_cells,
)
from untruncate.sample import Sample
from untruncate.sets import Box, Everything, Set

_MOST_ROUNDS = 6
#: In standard deviations of the rows. They then span about four cells.
_WIDEST_STEP = 1.2
_FEWEST_CELLS = 5
THINNED = (
    "The cells along the edge are only partly filled, as when a rule is applied before rounding. "
    "The rule shown takes them in, and the fit leaves them out."
)


def settle_rounded_edges(
    learned: LearnedSet, sample: Sample, family: Family, settings: Settings
) -> LearnedSet:
    """Moves the working set past the layers of cells that rounding has thinned."""
    if not sample.grid or family.discrete or isinstance(learned.survival_set, Everything):
        return learned
    layers = Layers(learned.fitted_in, sample)
    if not layers.blurred.any():
        return learned
    found = judge_layers(layers, sample, family, settings)
    working, survival = layers.without(found.gone), _to_the_foot(learned.survival_set, sample)
    return replace(
        learned,
        survival_set=survival,
        notes=(*learned.notes, *found.notes),
        working_set=None if working is survival else working,
        doubtful_layers=found.doubts,
    )


class JudgedLayers(NamedTuple):
    #: How many layers to leave out at each face, and whether that is for holding too many rows.
    gone: Floats
    heaped: Bools
    doubts: tuple[DoubtfulLayer, ...]
    #: Those that there would be if no layer were left out.
    doubts_if_kept: tuple[DoubtfulLayer, ...]

    @property
    def notes(self) -> tuple[str, ...]:
        return (OVERFULL if self.heaped.any() else THINNED,) * bool(self.gone.any())


def judge_layers(
    layers: Layers, sample: Sample, family: Family, settings: Settings, first: float = FIRST
) -> JudgedLayers:
    """From the outside in. `first` is the chance that an outermost layer lacks rows."""
    deepest, lacking = layers.blurred.copy(), np.ones(len(layers.blurred))
    gone = tried = np.zeros(len(deepest))
    heaped, cut_first = np.zeros(len(deepest), dtype=bool), False
    doubts: list[DoubtfulLayer] = []
    outermost_doubts = doubts
    # A cut takes a cell's outer part. In a cell that is wide in the logs, other columns tell which
    # part a row is in, and the fit errs so far that the layer may even seem too full.
    deceptive = family.of_logs is not None and sample.dim > 1
    for _ in range(_MOST_ROUNDS):
        try:
            faces = np.flatnonzero(tried < deepest)
            counts = count_layers(layers, tried, faces, sample, family, settings)
        except EstimationError:
            break  # Too little would be left, so the thinned layers stay, and stay in doubt.
        gone, tried, doubts = tried, tried.copy(), []
        # One face is seldom applied before rounding and another after it.
        cut_first |= any(c.shortfall > BEYOND_DOUBT * c.stderr for c in counts.values())
        for face, (shortfall, stderr, lopsided) in counts.items():
            chance = NEXT if gone[face] or (cut_first and first == FIRST) else first
            heaped[face] |= (overfull := is_heaped(shortfall, stderr) and not gone[face])
            lack = abs(shortfall) if deceptive or overfull else shortfall
            thinned, doubt = judge_layer(lack, stderr, chance, lacking[face])
            doubts.append(DoubtfulLayer(inner := layers.one_further(gone, face), doubt))
            outermost = not gone[face] and layers.follows_a_column(face)
            if outermost and (surplus := surplus_doubt(shortfall, stderr)):
                doubts.append(DoubtfulLayer(inner, surplus, -1))
            if thinned or lopsided:
                tried[face], lacking[face] = gone[face] + 1, 1 if lopsided else doubt.lacking
                deepest[face] = max(deepest[face], lopsided * (tried[face] + 1))
        outermost_doubts = outermost_doubts or doubts
        if (tried == gone).all():
            break
    return JudgedLayers(gone, heaped & (gone > 0), tuple(doubts), tuple(outermost_doubts))


def with_coarseness_noted(learned: LearnedSet, sample: Sample) -> LearnedSet:
    if not sample.grid or (steps := sample.relative_steps()).max() <= _WIDEST_STEP:
        return learned
    note = (
        f"The cells of {sample.names[steps.argmax()]!r} are {steps.max():.1f} standard deviations "
        "wide, given the other columns. That is too coarse to place an edge with confidence, and "
        "the standard errors do not show it. Give the set if it is known."
    )
    return replace(learned, notes=(*learned.notes, note))


def with_few_cells_cautioned(learned: LearnedSet, sample: Sample, among: Bools) -> LearnedSet:
    """If the rows fill very few cells in one of these columns."""
    if not (among := among & (sample.grid.step > 0)).any():
        return learned
    ends = np.quantile(sample.preview(2000)[:, among], [0.002, 0.998], axis=0, method="nearest")
    cells = np.ptp(ends, axis=0) / sample.grid.step[among] + 1
    if cells.min() > _FEWEST_CELLS - 0.5:
        return learned
    text = (
        f"The rows lie in only {cells.min():.0f} cells of "
        f"{sample.names[np.flatnonzero(among)[cells.argmin()]]!r}, too few to tell a cut from the "
        "family's own shape. The answer may be further off than its intervals say. Give the set if "
        "it is known."
    )
    return replace(learned, cautions=(*learned.cautions, text))


def narrowness(learned: LearnedSet, sample: Sample) -> tuple[str, ...]:
    """A caution about the narrowest side of a box whose outer cells are in doubt, if due."""
    if not (learned.doubtful_layers and isinstance(box := learned.survival_set, Box)):
        return ()
    with np.errstate(divide="ignore"):
        cells = np.ptp(box.limits(sample.dim), axis=0) / sample.grid.step
    return too_few_cells(sample.names[cells.argmin()], cells.min())


def _to_the_foot(within: Set, sample: Sample) -> Set:
    """An edge may rest partway up a ramp, but the rows below it there are not strays."""
    if isinstance(within, Box):
        return within
    layers, rows = Layers(within, sample), sample.preview(50_000)
    added, faces = np.zeros(len(layers.blurred)), np.arange(len(layers.blurred))
    for _ in range(_MOST_ROUNDS):
        above, here, below = (layers.beyond(rows, k - added, faces).sum(axis=1) for k in (1, 0, -1))
        # Strays are about a thousandth as dense as the rows inside.
        ramp = (added < layers.blurred) & (here - below > 0.01 * (above - here) + 2)
        if not ramp.any():
            break
        added += ramp
    return layers.without(-added)
