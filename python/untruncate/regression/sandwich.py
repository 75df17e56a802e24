"""The covariance of a regression's summed scores, for robust, survey and clustered errors.

The fit passes through a few rows or clusters that alone hold a term, so their residuals say little
about its error. Along such combinations of terms the model's own variance is added.
"""

from dataclasses import replace

import numpy as np

from untruncate._arrays import Floats
from untruncate.regression.likelihood import Model, Rows
from untruncate.uncertainty import ENOUGH_ROWS, unseen_variance

_ENOUGH_CLUSTERS = 10


def score_covariance(
    rows: Rows, model: Model, information: Floats, *, survey: bool, clusters: Floats | None
) -> tuple[Floats, Floats | None]:
    """The meat of the sandwich for rows in memory, and the summed scores of any clusters."""
    # A row seen w times is w independent rows; a survey weight scales a single one.
    copies = np.ones(len(rows)) if rows.weights is None or survey else rows.weights
    sizes = rows.weights if rows.weights is not None and survey else np.ones(len(rows))
    if survey:
        information = replace(rows, weights=sizes**2).sums(model).information
    scores = rows.scores(model) * sizes[:, None]
    levers = _levers(rows, model, information) * sizes[:, None]
    added = unseen_meat(_leverage(levers, copies), information)
    if clusters is None:
        return (scores.T * copies) @ scores + added, None
    both = np.column_stack([np.ones(len(rows)), scores, levers]) * copies[:, None]
    counts, totals, pulls = np.hsplit(cluster_totals(both, clusters), [1, 1 + len(information)])
    if len(totals) < 2:
        raise ValueError("clustered standard errors need at least two clusters")
    meat = totals.T @ totals * (len(totals) / (len(totals) - 1))
    between = unseen_meat(_leverage(pulls / np.sqrt(counts)), information, _ENOUGH_CLUSTERS)
    return meat + added + between * max(meat[0, 0] / information[0, 0], 1), totals


def chunk_sums(rows: Rows, model: Model, information: Floats) -> tuple[Floats, Floats]:
    """The plain meat and the leverage of unweighted rows. Those of different chunks add."""
    scores = rows.scores(model)
    return scores.T @ scores, _leverage(_levers(rows, model, information))


def unseen_meat(leverage: Floats, information: Floats, enough: int = ENOUGH_ROWS) -> Floats:
    """Each eigenvalue of `leverage` is one over the number of units that its direction rests on."""
    shares, directions = np.linalg.eigh(leverage)
    arms = information[:, :-1] @ _whitener(information) @ directions
    extra = unseen_variance(shares, enough)
    # Sigma rests on all of them, so it gets the least.
    return (arms * (extra - extra[0])) @ arms.T + extra[0] * information


def cluster_totals(values: Floats, clusters: Floats) -> Floats:
    which = np.unique(clusters, return_inverse=True)[1]
    return np.column_stack([np.bincount(which, column) for column in values.T])


def _whitener(information: Floats) -> Floats:
    sizes = np.sqrt(information.diagonal()[:-1])
    return (
        np.linalg.inv(np.linalg.cholesky(information[:-1, :-1] / np.outer(sizes, sizes))).T
        / sizes[:, None]
    )


def _levers(rows: Rows, model: Model, information: Floats) -> Floats:
    """Each row's terms, scaled so that their squares are its share of the information."""
    whitener = _whitener(information)
    levers = (rows.covariates - rows.centre[:-1]) @ whitener[rows.intercept :]
    if rows.intercept:
        levers += whitener[0]
    return levers * np.sqrt(rows.residual_variances(model))[:, None]


def _leverage(levers: Floats, copies: Floats | float = 1.0) -> Floats:
    return (levers.T * (copies * np.einsum("np,np->n", levers, levers))) @ levers
