"""A response on an uneven grid; see `uneven_ends`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from untruncate.learners.partial_layers import either_way
from untruncate.regression.routes import Options, Outcome, in_limits
from untruncate.regression.screening import Data
from untruncate.rounding import Grid
from untruncate.sample import Sample
from untruncate.sets import Everything
from untruncate.uneven_ends import NOTE, PLACING_ERROR, UnevenEnds, tightest


def minding_uneven_ends(
    fit: Callable[[Data, Options], Outcome], data: Data, options: Options, *, known: bool
) -> Outcome:
    """Fits with the rows on the response's outermost values spread, and its limits moved."""
    rows, uncensored = data.rows, np.array(options.uncensored)[:, None]
    if rows.step or not options.may_spread or max(len(rows.lower), len(rows.upper)) > 1:
        return fit(data, options)
    column, given = rows.response[:, None], np.array([rows.lower[0], rows.upper[0]])
    ends = UnevenEnds.of(Sample(column, ("y",), Grid.none(1), rows.weights, data.survey))
    if not (ends := ends.at(tightest(given, uncensored)) if known else ends):
        return fit(data, options)
    (lower, upper), (low, high) = ends.moved(given)[:, None], ends.moved(uncensored)[:, 0]
    rows = replace(rows, response=ends.spread(column, rows.weights)[:, 0], lower=lower, upper=upper)
    outcome = fit(replace(data, rows=rows), replace(options, uncensored=(low, high)))
    if not known and isinstance(outcome.survival_set, Everything):
        return replace(in_limits(data, Everything(), options), declined_lead=outcome.declined_lead)
    return replace(_with_placing_error(outcome, ends), notes=(*outcome.notes, NOTE))


def _with_placing_error(outcome: Outcome, ends: UnevenEnds) -> Outcome:
    rows, sizes, pulls, counts = outcome.data.rows, [], [], []
    model = outcome.solution.model(rows)
    for lower, upper in ends.inner_limits(1):
        if not len(cell := rows.take((rows.response < lower) | (rows.response > upper))):
            continue
        weights = np.ones(len(cell)) if cell.weights is None else cell.weights
        for doubt, sign in either_way(PLACING_ERROR):
            sizes.append(doubt)
            pulls.append(sign * weights @ cell.scores(model))
            counts.append(weights.sum())
    if not sizes:
        return outcome
    solution = outcome.solution.with_doubts(rows, *map(np.array, (sizes, pulls, counts)))
    return replace(outcome, solution=solution)
