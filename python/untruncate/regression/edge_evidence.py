"""What the rows say about some edges: their score, their sharpness, and which rows to fit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from untruncate._arrays import Bools
from untruncate.errors import EstimationError
from untruncate.learners.skew import abrupt_start_gain, gradual_start_gain
from untruncate.regression.edges import (
    Edge,
    Trial,
    inside,
    log_masses,
    log_masses_by_depth,
    restricted,
)
from untruncate.regression.likelihood import (
    Model,
    Rows,
    maximise,
)
from untruncate.regression.rounded_limits import (
    LAYER,
    FirstLayer,
    chances_within,
    first_layer,
    loglik_if_cut_first,
)

#: Enough to tell a cut of one row in a thousand from skew.
_SKEW_ROWS = 20_000


def edge_penalty(n_params: int, n: int) -> float:
    """With no edge at all, each free coefficient of a hull's facet still gains about one."""
    return 2 + n_params * max(np.log(n) / 2, 3)


def judge(edges: tuple[Edge, ...], rows: Rows, model: Model) -> Trial:
    """Strays count as rows that had a small, constant chance of passing."""
    kept = inside(edges, rows)
    sums = restricted(edges, rows, kept).sums(model)
    score = sums.loglik
    if not kept.all():
        strays = rows.take(~kept)
        leak = np.clip(len(strays) / max(sums.population - sums.weight, 1e-9), 1e-6, 1)
        log_mass = log_masses(edges, strays, model)
        score += strays.unlimited().sums(model).loglik - len(strays)
        score += np.log(leak / (leak + (1 - leak) * np.exp(log_mass))).sum()
    if rows.step and edges:
        score = max(score, loglik_if_cut_first(edges, rows, model, kept))
    penalty = sum(edge_penalty(edge.n_params, len(rows)) for edge in edges)
    return Trial(edges, model, score - penalty)


def could_end_at_a_limit(trial: Trial, rows: Rows, side: int) -> bool:
    """Whether, beyond one of the outermost responses, the model expects far more than there are."""
    ranks = np.unique(np.append(np.geomspace(1, 0.02 * len(rows) + 4, 12).astype(np.intp), 0))
    ranks = ranks[ranks < len(rows)]
    outermost = np.sort(np.partition(side * rows.response, ranks[-1])[: ranks[-1] + 1])[ranks]
    edge, some = Edge(side, 0.0, np.empty(0), 0), rows.thinned(2000)
    depths = np.append(outermost[0] - 100 * trial.model.sigma, outermost)
    logs = log_masses_by_depth(edge, trial.edges, some, trial.model, depths)
    logs = logs[:, np.isfinite(logs[0])]
    beyond = -np.expm1(logs[1:] - logs[0]).sum(axis=1) * len(rows) / len(some)
    return bool((beyond > 2 + 2 * ranks).any())


def beats_skew(trial: Trial, plain: Trial, rows: Rows) -> bool:
    """Whether some edges explain the rows better than uncut, skewed noise about any nearby line."""
    some = rows.thinned(_SKEW_ROWS)
    some = unrounded(some.take(inside(trial.edges, some)))
    residuals, gains = some.response - some.fitted(plain.model), []
    for edge in trial.edges:
        depth = edge.depth(some)
        # Under skewed noise the floor of the rows shows the slopes better than least squares does.
        for share in (0, 0.5, 1):
            noise = (1 - share) * edge.side * residuals + share * depth
            widening = np.log(noise.std() / residuals.std())
            gains.append(gradual_start_gain(noise) / len(some) - widening)
    return bool(trial.score - plain.score > len(rows) * max(gains))


def starts_abruptly(edge: Edge, rows: Rows) -> bool:
    """Like `beats_skew`, for an edge within which no model fits."""
    some = rows.thinned(_SKEW_ROWS)
    depth = edge.depth(unrounded(some.take(edge.depth(some) >= 0)))
    penalty = edge_penalty(edge.n_params, len(rows))
    return abrupt_start_gain(depth) - penalty > gradual_start_gain(depth)


def unrounded(rows: Rows) -> Rows:
    """Each response anywhere in its cell. A density can gain without bound on tied values."""
    within_cell = np.random.default_rng(0).random(len(rows)) - 0.5
    return replace(rows, response=rows.response + rows.step * within_cell)


def is_sharp(trial: Trial, rows: Rows) -> bool:
    """Whether the rows stop abruptly at the last edge. A short tail of skewed noise only fades."""
    *others, edge = trial.edges
    rows = rows.take(inside(tuple(others), rows))
    if _stops_at(edge, others, rows, trial.model):
        return True
    if not rows.step:
        return False
    # A cut that came before the rounding leaves a ramp, one step wide, on which the edge rests.
    inner = edge.moved(LAYER * rows.step)
    try:
        model = maximise(restricted((*others, inner), rows).sums, trial.model, tolerance=1e-6)[0]
    except EstimationError:
        return False
    depth = edge.depth(rows)
    return _stops_at(inner, others, rows.take(np.abs(depth) >= LAYER * rows.step), model, ramp=2)


def _stops_at(edge: Edge, others: Sequence[Edge], rows: Rows, model: Model, ramp: int = 0) -> bool:
    """Whether the rows are as dense just inside as the model says, and rare beyond `ramp` steps."""
    depth, foot = edge.depth(rows), -ramp * rows.step
    within = depth[depth >= 0]
    if len(within) < 2:
        return False
    count = min(max(len(within) // 200, 15 + 3 * edge.n_params), len(within) // 2)
    reach = max(np.partition(within, count)[count], 1.01 * rows.step)
    near = (within <= reach).sum()
    if ((depth < foot) & (depth >= foot - reach)).sum() > 0.1 * near:
        return False
    if reach < 0.03 * model.sigma:
        return True
    some = rows.take(depth >= 0).thinned(8000)
    expected = len(within) * chances_within(reach, edge, others, some, model).mean()
    return bool(near - edge.n_params >= 0.9 * expected - 2.5 * np.sqrt(expected))


def working_rows(trial: Trial, rows: Rows) -> tuple[tuple[Edge, ...], Bools, list[FirstLayer]]:
    """The edges to fit within, the rows to fit, and on a grid the verdict on each first layer.

    The rows that an edge rests on are left out: given those, the others are an ordinary sample
    within it. On a grid, the outer cells are left out if they are clearly too thin or too full.
    """
    edges, kept, layers = list(trial.edges), inside(trial.edges, rows), []
    survivors = rows.take(kept) if rows.step else rows
    for number, edge in enumerate(trial.edges):
        depth = np.where(kept, edge.depth(rows), np.inf)
        if not rows.step:
            kept[np.argpartition(depth, edge.n_params)[: edge.n_params]] = False
            continue
        layers.append(first_layer(trial.edges, number, survivors, trial.model))
        if layers[-1].left_out:
            edges[number], kept = edge.moved(LAYER * rows.step), kept & (depth >= LAYER * rows.step)
    return tuple(edges), kept, layers
