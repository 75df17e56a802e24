"""The quadratic in two columns below which the rows leave the most draws unmatched."""

from collections.abc import Iterator

import numpy as np

from untruncate._arrays import Floats, Ints
from untruncate._native import core
from untruncate.errors import EstimationError

POWERS = np.array([[1, 0], [0, 1], [2, 0], [1, 1], [0, 2]])
_RANDOM, _LEADERS = 200, 3
#: The edge first cuts off this share of the rows, and half as many at each step.
_FIRST_SHARE = 0.1
#: The draws nearest to an edge show where it runs. Fewer than this share would be too noisy.
_NEAR_SHARE = 0.03
_SCREENED_ROWS, _NEAR_ROWS = 2000, 600


def monomials(points: Floats) -> Floats:
    u, v = points.T
    return np.array([u, v, u * u, u * v, v * v]).T


def own_ellipse(terms: Floats) -> Floats:
    """The weights of a quadratic that falls along with the rows' density, if they are centred."""
    _, _, uu, uv, vv = terms.mean(axis=0)
    return np.array([0, 0, -vv, 2 * uv, -uu])


def conics_to_try(seen: Floats, drawn: Floats, draw_weight: float, start: Floats) -> Floats:
    """Weights of whitened terms, a column each: on the way in from `start` and from random ones."""
    normals = np.random.default_rng(0).standard_normal((len(start), _RANDOM))
    stride = max(len(seen) // _SCREENED_ROWS, 1)
    lacking = core.emptiest_sides(seen[::stride], drawn[::stride], normals, draw_weight, 0)[:, 0]
    starts = [start, *normals.T[np.argsort(-lacking)[:_LEADERS]]]
    return np.transpose([step for own in starts for step in _tightened(own, seen, drawn)])


def _tightened(normal: Floats, seen: Floats, drawn: Floats) -> Iterator[Floats]:
    """Each step is the frontier of the rows that is highest where the draws cross the last one."""
    count = _FIRST_SHARE * len(seen)
    yield (normal := normal / np.linalg.norm(normal))
    while count > 0.2:
        heights, across = seen @ normal, np.linalg.svd(normal[None])[2][1:].T
        near = _least(heights, int(4 * count) + _NEAR_ROWS)
        level = np.partition(heights[near], int(count))[int(count)]
        share = max(count / len(seen), _NEAR_SHARE)
        crossing = drawn[_least(np.abs(drawn @ normal - level), int(share * len(drawn)))]
        features = np.column_stack([np.ones(len(near)), seen[near] @ across])
        pull = count * np.append(1, crossing.mean(axis=0) @ across)
        try:
            normal = normal - across @ core.lower_frontier(features, heights[near], pull)[0][1:]
        except EstimationError:
            return
        normal, count = normal / np.linalg.norm(normal), count / 2
        if count < _FIRST_SHARE**2 * len(seen):
            yield normal


def _least(values: Floats, count: int) -> Ints:
    return np.argpartition(values, min(count, len(values) - 1))[:count]
