"""Dask input, on worker processes."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import untruncate as ut
from untruncate.chunked import source

LAW = ut.Gaussian([1, 0, -1], 0.4 + 0.6 * np.eye(3))
SETS = {
    "box": ut.Box([0.8, None, None], [None, 1, None]),
    "halfspace": ut.Halfspace([1, 2, -1], 1.5),
}


@pytest.fixture(scope="module", autouse=True)
def cluster():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(processes=True, **options) as workers, Client(workers):
        yield


@pytest.fixture(autouse=True)
def small_subsample(monkeypatch):
    monkeypatch.setattr(source, "GATHERED_ROWS", 10_000)


def draw(within):
    rows = ut.Truncated(LAW, within).sample(120_000, rng=0)
    return rows[np.argsort(rows[:, 2])]  # So that no chunk stands for the whole.


def chunked(rows):
    return da.from_array(
        rows, chunks=((70_000, 0, 30_000, len(rows) - 100_000), *[2] * (rows.ndim - 1))
    )


def test_a_known_set_gives_the_in_memory_fit():
    frame = pd.DataFrame(draw(SETS["halfspace"]), columns=list("abc"))
    spread, whole = (
        ut.fit(X, within=SETS["halfspace"]) for X in (dd.from_pandas(frame, npartitions=5), frame)
    )
    pd.testing.assert_series_equal(spread.params, whole.params, rtol=1e-9)
    pd.testing.assert_series_equal(spread.stderr, whole.stderr, rtol=1e-9)
    assert spread.loglik == pytest.approx(whole.loglik, rel=1e-11)


@pytest.mark.parametrize("shape", SETS)
def test_a_learned_set_is_settled_on_all_rows(shape):
    rows = draw(SETS[shape])
    rows[80_000, 2], rows[110_000] = -999, [-1, -1, 0]
    spread, whole = (ut.fit(X, within=shape) for X in (chunked(rows), rows))
    assert np.max(np.abs(spread.params - whole.params) / whole.stderr) < 0.2  # A few rows differ.
    assert {80_000, 110_000} <= set(spread.strays)
    assert len(spread.strays) < 6  # The subsample's edge alone would cut off a dozen rows a number.


def test_a_curved_set():
    rows = draw(ut.Ellipsoid([1.5, 0, -1], radius=2))
    fit = ut.fit(chunked(rows))
    assert np.all(np.abs(fit.params - LAW.parameters()) < 4 * fit.stderr)


def test_rows_outside_and_missing_values_are_found_in_any_chunk():
    rows = draw(SETS["box"])
    rows[100_007, 0] = 0
    with pytest.raises(ValueError, match=r"1 of 120000 rows lie outside .*row 100007"):
        ut.fit(chunked(rows), within=SETS["box"])
    rows[5, 1] = np.nan
    with pytest.raises(ValueError, match="NaN in row"):
        ut.fit(chunked(rows), within=SETS["box"], outside="drop")
    assert (
        ut.fit(chunked(rows), within=SETS["box"], outside="drop", nan_policy="omit").n_rows
        == 119_998
    )


@pytest.mark.parametrize("background", [LAW, None])
def test_detect_gives_the_in_memory_scores(background):
    rows = draw(ut.Halfspace([1, 1, 1], -6))
    spread, whole = (
        ut.detect(X, background=background, degree=3, rng=0) for X in (chunked(rows), rows)
    )
    np.testing.assert_allclose(spread.by_degree, whole.by_degree, rtol=1e-7, atol=1e-7)


def test_regression_gives_the_in_memory_fit():
    frame = pd.DataFrame(draw(ut.Box([None, None, -1.2])), columns=list("aby"))
    frame["group"] = np.where(frame.b > 0, "high", "low")
    options = {"lower": -1.2, "cov_type": "robust"}
    spread, whole = (
        ut.regress("y ~ a + C(group)", X, **options)
        for X in (dd.from_pandas(frame, npartitions=3), frame)
    )
    pd.testing.assert_frame_equal(spread.table(), whole.table(), rtol=1e-5)


@pytest.mark.parametrize("within", [ut.Box([None, None, -1.2]), SETS["halfspace"]])
def test_regression_with_a_learned_rule(within):
    rows = draw(within)
    spread = ut.regress(chunked(rows[:, 2]), chunked(rows[:, :2]))
    whole = ut.regress(rows[:, 2], rows[:, :2], within=within, covariates="any")
    assert np.max(np.abs(spread.params - whole.params) / whole.stderr) < 0.3  # A few rows differ.


def test_cells_too_wide_for_the_moments():
    rows = 2 * (ut.Gaussian([0.4, 0.9], 1).sample(300_000, rng=0) / 2).round()
    options = {"within": None, "resolution": 2, "check": False}
    fit, whole = ut.fit(da.from_array(rows, chunks=(50_000, 2)), **options), ut.fit(rows, **options)
    # From the moments alone, a variance is seven standard errors off.
    assert (np.abs(fit.params - whole.params) < 2 * whole.stderr).all()
    assert (fit.stderr > whole.stderr).all()


@pytest.mark.parametrize("known", [True, False])
def test_heaps_are_thinned_in_every_chunk(known):
    law, rng = ut.Gaussian([0, 70], [[1, 6], [6, 144]]), np.random.default_rng(0)
    rows, steps = law.sample(200_000, rng=rng), rng.choice([1, 5], 200_000, p=[0.7, 0.3])
    rows[:, 1] = np.round(rows[:, 1] / steps) * steps
    chunks = da.from_array(rows[rows[:, 1] >= 70], chunks=(20_000, 2))
    fit = ut.fit(chunks, lower=[None, 70] if known else None)
    reg = ut.regress(chunks[:, 1], chunks[:, :1], lower=70 if known else None)
    # The heaps' heights come from a twelfth of the rows here, which the standard errors ignore.
    assert (np.abs(fit.params - law.parameters()) < 6 * fit.stderr).all()
    assert (np.abs(reg.params - [70, 6, 108**0.5]) < 6 * reg.stderr).all()
    assert [fit.n_rows, reg.n_rows] == pytest.approx([len(chunks)] * 2, rel=0.02)
