"""The directions on which the rule depends: outside them, Gaussian rows stay Gaussian."""

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core

#: Directions are found one at a time up to this many.
MAX_DIRECTIONS = 12
#: A rule that needs more gets all the columns, up to this many; a quadric then has 231 terms.
MAX_COLUMNS = 20
_STEPS = 12
_FEW_NUMBERS = 50_000


def _threshold(terms: int, freedom: int) -> float:
    """A chi-square tail bound (Laurent and Massart), widened for the search over a sphere."""
    exponent = 5 + 1.6 * freedom
    return float(terms + 2 * np.sqrt(terms * exponent) + 2 * exponent)


def _starts(white: Floats, rng: np.random.Generator) -> Floats:
    """Directions suggested by the contracted third and fourth moments, columns, and chance."""
    dim = white.shape[1]
    weighted = white * np.minimum(np.einsum("ij,ij->i", white, white) - dim, 4 * dim)[:, None]
    axes = np.linalg.eigh(weighted.T @ white)[1]
    extremes = axes if dim <= 6 else axes[:, [0, 1, 2, -3, -2, -1]]
    informed = np.column_stack([weighted.sum(axis=0) / len(white), extremes])
    return np.column_stack([informed, rng.standard_normal((dim, min(dim + 1, 9)))])


def _rest_is_rounded(white: Floats, known: Floats) -> bool:
    """Whether the radius in the other directions is not Gaussian, though no one direction shows it.

    Its variance is too small, as in a ball or a shell, or it depends on the known coordinates.
    """
    (n, dim), k = white.shape, known.shape[1]
    free, inputs = dim - k, white @ known
    inner = np.einsum("ij,ij->i", inputs, inputs)
    outer = np.einsum("ij,ij->i", white, white) - inner - free
    # Mardia's kurtosis, with its mean in a sample of n.
    kurtosis = outer @ outer / n + free**2 - free * (free + 2) * (n - 1) / (n + 1)
    statistic = n * min(kurtosis, 0) ** 2 / (8 * free * (free + 2))
    if k:
        links = np.append(outer @ inputs, outer @ inner / (np.std(inner) + 1e-12))
        statistic += links @ links / (outer @ outer)
    return bool(statistic > _threshold(k + 2, 0))


def extend_directions(
    white: Floats, known: Floats, rng: np.random.Generator, n_threads: int
) -> Floats:
    """`known` followed by every further direction in which the rows are not Gaussian."""
    dim = white.shape[1]
    if known.shape[1] == dim:
        return known
    starts = _starts(white, rng)
    # A needless direction costs only time, and with few rows little of that.
    leniency = 0.65 if white.size <= _FEW_NUMBERS else 1
    while (free := dim - known.shape[1]) > 0 and known.shape[1] < MAX_DIRECTIONS:
        steps = _STEPS if free > 1 else 1
        # The nudge keeps a start from lying wholly in the directions already known.
        nudged = (starts + 1e-3 * rng.standard_normal(starts.shape))[:, : 3 * free]
        direction, statistic, terms = core.pursue_direction(white, known, nudged, steps, n_threads)
        if statistic < leniency * _threshold(terms, free - 1):
            break
        known = np.column_stack([known, direction])
    if (
        free
        and dim <= MAX_COLUMNS
        and (dim - free >= MAX_DIRECTIONS or _rest_is_rounded(white, known))
    ):
        complete = np.linalg.qr(known, mode="complete")[0]
        return np.column_stack([known, complete[:, dim - free :]])
    return known
