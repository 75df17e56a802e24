"""`ut.detect`, and the statistic without a p-value."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from untruncate._arrays import Floats, symmetric_power
from untruncate._data import Table, as_table
from untruncate._native import core
from untruncate._options import RandomState, one_of, resolve_threads
from untruncate.chunked import Chunks, is_chunked
from untruncate.chunked.sample import Screen, chunked_moments
from untruncate.detection import reference as two_sample
from untruncate.detection.background import Observed, read_rows, read_sample
from untruncate.detection.calibration import Settings, calibrate, require_finite
from untruncate.detection.causes import (
    WILD_CHANCE,
    Cause,
    cells_beyond,
    gaussian_limits,
    likely_causes,
)
from untruncate.detection.edge import find_edge
from untruncate.detection.result import Detection
from untruncate.detection.sums import Sums, outline_of
from untruncate.detection.witness import affordable_terms
from untruncate.families import Gaussian
from untruncate.sample import Moments
from untruncate.screening import require_spread


def detect(
    X: Any,
    *,
    background: Any = None,
    reference: Any = None,
    degree: int | None = None,
    robust: bool = False,
    calibration: str = "auto",
    max_draws: int = 999,
    nan_policy: str = "raise",
    rng: RandomState = None,
    n_threads: int | None = None,
) -> Detection:
    """Tests whether the rows of `X` are a whole sample of their background, or a cut one.

    Parameters
    ----------
    background
        The law of uncut rows: a SciPy distribution, a `detection.Finite`, "gaussian", "uniform"
        (on [-1, 1]) or "cube" (-1 and 1) for all columns; a list or dict of these, one a column;
        or a `ut.Gaussian`. Without it or `reference`, a Gaussian of unknown mean and covariance.
    reference
        A sample of uncut rows, in place of a background.
    degree
        Moments up to this degree are compared. By default 4, or less if the background lacks
        moments of order 8.
    robust
        Withstand wild cells, and allow backgrounds with no moments.
    calibration
        "simulation", "large-sample", or "auto", which simulates unless the input is large.
    max_draws
        Simulated p-values go no lower than `1 / (max_draws + 1)`.
    """
    settings = Settings.check(calibration, max_draws, rng, n_threads)
    if is_chunked(X):
        chunks = Chunks.of(X)
        if not chunks.is_small:
            if reference is not None:
                raise ValueError("reference= needs X in memory; Dask input takes a background")
            return _in_chunks(chunks, background, degree, robust, nan_policy).conclude(settings)
        X = chunks.subsample
    if reference is not None:
        if background is not None:
            raise ValueError("give a background or a reference, not both")
        table = read_rows(X, nan_policy, minimum=two_sample.MIN_ROWS)
        return two_sample.compare(table, reference, degree, robust, nan_policy, settings)
    table = read_rows(X, nan_policy)
    if background is None:
        return _against_some_gaussian(table, degree, robust, settings)
    sample = read_sample(table, background, degree, robust=robust, n_threads=settings.n_threads)
    laws = sample.background
    limits = laws.per_column(lambda law: law.central_range(WILD_CHANCE / sample.rows.size))
    ends = sample.origin + sample.unit * np.transpose(limits)
    continuous = np.array([law.kind != "discrete" for law in laws.marginals])

    def find_causes() -> tuple[Cause, ...]:
        wild = None if robust else cells_beyond(sample.columns, *ends)
        return likely_causes(table, continuous, wild)

    if settings.n_threads == 1 or sample.rows.size < 10**6:
        return replace(_test(sample, settings), causes=find_causes())
    # On long tables the search for causes takes about as long as the test, and NumPy does it alone.
    with ThreadPoolExecutor(1) as helper:
        causes = helper.submit(find_causes)
        return replace(_test(sample, settings), causes=causes.result())


def statistic(
    X: Any,
    *,
    background: Any = "gaussian",
    degree: int | None = None,
    robust: bool = False,
    route: str = "auto",
    nan_policy: str = "raise",
    n_threads: int | None = None,
) -> Floats:
    """The scores z_1 to z_degree, each of mean 0 and variance 1 under the background.

    z_d sums, over all pairs of rows, the inner product of their orthonormal features of degree d.
    It is 0 for a degree that has no features. `route` may force "features", "product", or where
    the background allows it "gaussian" or "cube"; all give the same scores.
    """
    table, threads = read_rows(X, nan_policy), resolve_threads(n_threads)
    sample = read_sample(table, background, degree, robust=robust, n_threads=threads)
    laws, n_rows = sample.background, len(sample.rows)
    allowed = dict.fromkeys(["auto", "features", "product", laws.pair_route().name])
    forced = core.detect.Route.__members__.get(one_of("route", route, allowed))
    native = (
        laws.statistic(n_rows) if forced is None else core.detect.Statistic(laws.basis(), forced)
    )
    scores = native.standardise(native.pair_sums(sample.rows, threads), n_rows)
    require_finite(scores)
    return scores


def _test(sample: Observed, settings: Settings) -> Detection:
    laws, n_rows, n_threads = sample.background, len(sample.rows), settings.n_threads
    if laws.route(n_rows) == core.detect.Route.features:
        return Sums.of_sample(sample, n_threads).conclude(settings)
    pair_sums = laws.statistic(n_rows).pair_sums(sample.rows, n_threads)
    verdict = calibrate(laws, n_rows, pair_sums, outline_of(sample, n_threads), settings)
    terms = Sums.of_sample(replace(sample, background=affordable_terms(laws, n_rows)), n_threads)
    return Detection(laws.label, n_rows, verdict, terms.clues(settings))


def _in_chunks(
    chunks: Chunks, background: Any, degree: int | None, robust: bool, nan_policy: str
) -> Sums:
    fitted = background is None
    if fitted:
        moments = chunked_moments(chunks, Screen(nan_policy))
        require_spread(moments, as_table(chunks.subsample).names)
        background = Gaussian(moments.mean, moments.cov)
    options: dict[str, Any] = {
        "degree": degree,
        "robust": robust,
        "fitted": fitted,
        "nan_policy": nan_policy,
    }
    return reduce(add, chunks.map(partial(Sums.of, background=background, n_threads=1, **options)))


def _against_some_gaussian(
    table: Table, degree: int | None, robust: bool, settings: Settings
) -> Detection:
    wild = cells_beyond(table.values, *gaussian_limits(table.values))
    left_out: tuple[int, ...] = ()
    if robust and wild is not None:
        left_out = tuple(np.flatnonzero(wild.any(axis=1)).tolist())
        table, wild = replace(table, values=np.delete(table.values, left_out, axis=0)), None
    law = _moment_matched(table, settings.n_threads)
    sample = read_sample(table, law, degree, fitted=True, n_threads=settings.n_threads)
    return replace(
        _test(sample, settings),
        causes=likely_causes(table, np.ones(len(table.names), dtype=bool), wild),
        edge=find_edge(table, settings.seed, settings.n_threads),
        left_out=left_out,
    )


def _moment_matched(table: Table, n_threads: int) -> Gaussian:
    n_rows, dim = table.values.shape
    if n_rows < dim + 3:
        raise ValueError(
            f"X needs at least {dim + 3} rows to test {dim} columns against an unknown Gaussian, "
            f"but has {n_rows}; give a background or a reference"
        )
    moments = Moments.of(table.values, n_threads=n_threads)
    require_finite(cov := moments.cov)
    sd = np.sqrt(cov.diagonal()) * (moments.min < moments.max)
    if sd.min() == 0:
        raise ValueError(f"column {table.names[sd.argmin()]!r} of X is constant")
    lost = 1 - symmetric_power(cov / sd / sd[:, None], 0).diagonal()
    if lost.max() > 1e-6:
        raise ValueError(
            f"column {table.names[lost.argmax()]!r} of X is a linear function of others"
        )
    return Gaussian(moments.mean, cov)
