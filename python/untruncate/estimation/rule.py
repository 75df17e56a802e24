"""What `within=`, `lower=` and `upper=` stand for, and which rows a known set holds."""

from typing import Any

import numpy as np

from untruncate._arrays import Bools, Floats
from untruncate._data import Table, as_table
from untruncate.estimation.per_row import split_limits
from untruncate.learners import AutoLearner, Learner, resolve_learner
from untruncate.learners.faces import faces_of, with_faces
from untruncate.rounding import between_cells, past_empty_cells
from untruncate.sample import Sample
from untruncate.screening import refuse_outside
from untruncate.sets import Box, Everything, Polytope, Set
from untruncate.truncated import as_set


def resolve_rule(within: Any) -> Set | Learner:
    """What `within=` stands for."""
    rule = Everything() if within is None else resolve_learner(within) or as_set(within)
    if rule is None:
        raise TypeError(
            f"within must be a set, a function, a shape or a learner, not {type(within).__name__}"
        )
    return rule


def with_limits(
    X: Any, rule: Set | Learner, lower: Any, upper: Any
) -> tuple[Table, Set | Learner, tuple[Floats, Floats] | None]:
    """The table and the rule, and the limits if they differ by row."""
    if lower is None and upper is None:
        table = as_table(X)
        # A box with a limit for each row of a single column can mean nothing else.
        if not (isinstance(rule, Box) and table.values.shape == (rule.dim, 1) and rule.dim != 1):
            return table, rule, None
        lower, upper = rule.lower, rule.upper
    elif not isinstance(rule, AutoLearner):
        raise ValueError("give within, or lower and upper, but not both")
    table, lower, upper = split_limits(X, lower, upper)
    if (lower == lower[:1]).all() and (upper == upper[:1]).all() and len(lower):
        return table, Box(lower[0], upper[0]), None
    return table, rule, (lower, upper)


def require_same_columns(known: Set, table: Table) -> None:
    if known.dim not in (None, len(table.names)):
        raise ValueError(f"the set has dimension {known.dim}, but X has {len(table.names)} columns")
    if (
        table.labelled
        and known.names not in (None, table.names)
        and set(known.names or ()) == set(table.names)
    ):
        raise ValueError(
            f"the set's columns are {known.names}, but X has them in the order {table.names}"
        )


def in_known_set(sample: Sample, known: Set, epsilon: float, *, drop: bool) -> Bools:
    inside = sample.inside(known)
    if inside.all():
        return inside
    if sample.grid:
        inside |= sample.inside(sample.grid.align(known)[0])
    elif epsilon > 1e-10 and not known.opaque:
        inside |= sample.inside(
            known.shrunk(-_storage_error(sample, epsilon), sample.preview(1000))
        )
    if not drop:
        refuse_outside(np.flatnonzero(~inside & sample.kept), sample.moments.rows)
    return inside


def without_empty_layers(known: Set, sample: Sample) -> Set:
    """A flat rule less each outer layer of cells that is plainly empty, as if it were strict."""
    if not sample.grid or not isinstance(known, Box | Polytope):
        return known
    normals, offsets = faces_of(known, sample.dim)
    faces = np.flatnonzero(np.isfinite(offsets))
    steps = np.array([sample.grid.step_along(normal) for normal in normals[faces]])
    aligned = between_cells(offsets[faces], normals[faces] @ sample.grid.origin, steps)
    moved = past_empty_cells(aligned, sample.preview(4000) @ normals[faces].T, steps)
    if (moved == aligned).all():
        return known
    offsets = offsets.copy()
    offsets[faces] = np.where(moved > aligned, moved, offsets[faces])
    strict = with_faces(known, offsets)
    return strict if (sample.inside(strict) | ~sample.kept).all() else known


def _storage_error(sample: Sample, epsilon: float) -> float:
    """How far, in standard deviations, storage in single precision may have moved a row."""
    moments = sample.moments
    size: Floats = np.maximum(np.abs(moments.min), np.abs(moments.max))
    return float(epsilon * np.sum(size / np.sqrt(np.maximum(moments.cov.diagonal(), 1e-300))))
