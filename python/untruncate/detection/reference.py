"""The test against a background that is itself a sample: pool, whiten, permute."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
lazy from scipy.special import ndtri
lazy from scipy.stats import rankdata

from untruncate._arrays import Floats, symmetric_power
from untruncate._data import Table
from untruncate._native import core
from untruncate.detection.background import (
    Background,
    Observed,
    read_rows,
    read_sample,
)
from untruncate.detection.calibration import Evidence, Settings, Verdict
from untruncate.detection.causes import Cause, cells_beyond, likely_causes
from untruncate.detection.result import Detection
from untruncate.detection.witness import MAX_TERM_DEGREE, THRESHOLD_DRAWS, Clues

MIN_ROWS = 4
#: Rows are relabelled in about this many batches at most.
_BATCHES = 400
#: One sample is thinned to this many times the other, which costs under 10% of the information.
_MAX_RATIO = 10
#: The most features whose sums are held for every batch: for the test, and for the witness.
_TEST_FEATURES, _WITNESS_FEATURES = 50_000, 5_000
_MAX_DRAWS = 99_999


def compare(
    table: Table,
    reference: Any,
    degree: int | None,
    robust: bool,
    nan_policy: str,
    settings: Settings,
) -> Detection:
    if settings.calibration == "large-sample":
        raise ValueError("a reference is compared by permutation; it has no large-sample p-value")
    if settings.max_draws > _MAX_DRAWS:
        raise ValueError(f"max_draws must be at most {_MAX_DRAWS:,} with a reference")
    other = _aligned(read_rows(reference, nan_policy, "reference", MIN_ROWS), table)
    pooled, size, n_marked = _pool(table.values, other.values, settings.seed)
    sample = _whitened(replace(table, values=pooled), degree, robust)
    marks = core.detect.relabellings(
        len(pooled) // size, n_marked, settings.max_draws, settings.seed
    )
    statistic = core.detect.Statistic(sample.background.basis(), _route(sample))
    native, pvalue = core.detect.permutation_test(
        statistic, sample.rows, sample.columns, marks, settings.n_threads
    )
    verdict = Verdict(Evidence.read(native, table.names), pvalue, "permutation", settings.max_draws)
    return Detection(
        f"a reference sample of {len(other.values):,} rows",
        len(table.values),
        verdict,
        _clues(sample, size, n_marked, settings),
        causes=_causes(table, other, robust),
    )


def _aligned(reference: Table, table: Table) -> Table:
    if table.labelled and reference.labelled:
        for name in table.names:
            if name not in reference.names:
                raise ValueError(f"reference has no column {name!r}")
        order = [reference.names.index(name) for name in table.names]
        return replace(table, values=reference.values[:, order])
    if len(reference.names) != len(table.names):
        raise ValueError(
            f"reference has {len(reference.names)} columns, but X has {len(table.names)}"
        )
    return replace(table, values=reference.values)


def _pool(first: Floats, second: Floats, seed: int) -> tuple[Floats, int, int]:
    """Whole batches of each sample in random order, the batch size, and the first one's batches."""
    generator = np.random.default_rng(seed)
    most = max(_MAX_RATIO * min(len(first), len(second)), _BATCHES)
    lengths = [min(len(first), most), min(len(second), most)]
    size = min(-(-sum(lengths) // _BATCHES), -(-min(lengths) // 30))
    parts = [
        rows[generator.choice(len(rows), length // size * size, replace=False)]
        for rows, length in zip((first, second), lengths, strict=True)
    ]
    return np.vstack(parts), size, len(parts[0]) // size


def _whitened(pooled: Table, degree: int | None, robust: bool) -> Observed:
    """The pooled rows in a Hermite basis. Only the pool is used, so relabelling stays exact."""
    columns = _normal_scores(pooled.values) if robust else pooled.values - pooled.values[0]
    columns /= np.where(columns.any(axis=0), np.abs(columns).max(axis=0), 1)
    columns -= columns.mean(axis=0)
    columns /= np.where(columns.any(axis=0), columns.std(axis=0), 1)
    if not columns.any():
        raise ValueError("every row of X and of reference is the same")
    correlation = columns.T @ columns / len(columns)
    # Full whitening would put as few rows as columns at equal distances, hiding every difference.
    blend = min(len(correlation) / len(columns), 1)
    correlation = (1 - blend) * correlation + blend * np.eye(len(correlation))
    rows = columns @ symmetric_power(correlation, -0.5)
    background = read_sample(replace(pooled, values=rows), "gaussian", degree).background
    return Observed(replace(background, mixing=symmetric_power(correlation, 0.5)), rows, columns)


def _normal_scores(values: Floats) -> Floats:
    return ndtri(rankdata(values, axis=0) / (len(values) + 1))


def _count_features(background: Background) -> float:
    return core.count_monomials(background.dim, background.degree) - 1


def _route(sample: Observed) -> Any:
    n_rows, n_features = len(sample.rows), _count_features(sample.background)
    # Inner products of the batches' sums cost as much as this many more rows.
    extra = min(n_rows, _BATCHES) ** 2
    features, pairs = core.detect.Route.features, core.detect.Route.gaussian
    cheaper = sample.background.cost(n_rows + extra, features) < sample.background.cost(
        n_rows, pairs
    )
    return features if cheaper and n_features <= _TEST_FEATURES else pairs


def _clues(sample: Observed, size: int, n_marked: int, settings: Settings) -> Clues:
    background = sample.background.with_degree(min(sample.background.degree, MAX_TERM_DEGREE))
    while background.degree > 1 and _count_features(background) > _WITNESS_FEATURES:
        background = background.with_degree(background.degree - 1)
    plan = core.detect.FeaturePlan(background.basis())
    means = plan.batch_sums(sample.rows, size, settings.n_threads) / size
    marks = core.detect.relabellings(len(means), n_marked, THRESHOLD_DRAWS, settings.seed)
    contrasts = marks / n_marked - (1 - marks) / (len(means) - n_marked)
    differences = contrasts @ means
    errors = means.std(axis=0, ddof=1) * np.linalg.norm(contrasts[0])
    z = differences / np.where(errors > 1e-9, errors, np.inf)
    degrees = plan.degrees()
    maxima = [np.abs(z[1:, degrees == d + 1]).max(axis=1) for d in range(background.degree)]
    return Clues.gather(background, differences[0], z[0], partial(np.transpose, maxima))


def _causes(table: Table, reference: Table, robust: bool) -> tuple[Cause, ...]:
    """The flaws of the data that the reference does not share."""
    everywhere = np.ones(len(table.names), dtype=bool)
    low, high = reference.values.min(axis=0), reference.values.max(axis=0)
    wild = None if robust else cells_beyond(table.values, 2 * low - high, 2 * high - low)
    shared = {cause.kind for cause in likely_causes(reference, everywhere, None)}
    return tuple(c for c in likely_causes(table, everywhere, wild) if c.kind not in shared)
