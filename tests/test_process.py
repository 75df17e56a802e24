"""The package inside a larger program: imports, threads, forks, signals and kinds of array."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import untruncate as ut

BOX = ut.Box([0, -1, None])
ROWS = ut.Truncated(ut.Gaussian(0, 0.4 + 0.6 * np.eye(3)), BOX).sample(200_000, rng=0)


def threaded_fit(seed=0):
    return ut.fit(ROWS, within="box", n_threads=2, rng=seed).params.tolist()


def python(code, **variables):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True
    )


def test_import_loads_no_heavy_package():
    loaded = python("import sys, untruncate; print(*sys.modules)").stdout.split()
    assert "untruncate" in loaded
    assert not {"pandas", "scipy", "matplotlib", "formulaic", "sklearn", "dask", "tqdm"} & set(
        loaded
    )


def test_an_unknown_cpu_build_is_refused():
    assert (
        "UNTRUNCATE_VARIANT is 'z80'"
        in python("import untruncate", UNTRUNCATE_VARIANT="z80").stderr
    )


PAST_THE_LIMITS = """
import resource, numpy as np, untruncate as ut
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
rows = np.random.default_rng(0).standard_normal((700, 300))
for call in (
    lambda: ut.fit(np.zeros((10, 50_000))),
    lambda: ut.fit(rows, within=ut.Box(-9)),
    lambda: ut.fit(rows[:, :60], within=ut.learners.PolynomialLearner(degree=9)),
    lambda: ut.fit(rows, within=ut.learners.L1Regression(degree=6)),
    lambda: ut.regress(np.ones(10), np.zeros((10, 50_000))),
    lambda: ut.monomials(rows, 8),
    lambda: ut.detect(rows, background="gaussian", degree=50),
    lambda: ut.Gaussian().sample(10**11),
):
    try:
        call()
    except ValueError:
        print("refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory limit")
def test_input_past_a_limit_is_refused_under_a_memory_cap():
    done = python(PAST_THE_LIMITS, OPENBLAS_NUM_THREADS="1")
    assert (done.stdout.split(), done.stderr) == (["refused"] * 8, "")


def test_fits_from_several_python_threads():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(threaded_fit, range(4))) == list(map(threaded_fit, range(4)))


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_after_a_threaded_fit():
    in_parent = threaded_fit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(threaded_fit).get(timeout=120) == in_parent


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX timers")
@pytest.mark.parametrize(
    "endless",
    [
        lambda: ut.Truncated(ut.Gaussian([0, 0]), ~ut.Ellipsoid([0, 0], radius=4.5)).sample(10**8),
        lambda: ut.Truncated(ut.Gaussian([0, 0]), ut.Box(0)).sample(
            10, method="gibbs", burn_in=10**12
        ),
    ],
)
def test_ctrl_c_stops_a_call_that_would_take_hours(endless):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    try:
        with pytest.raises(KeyboardInterrupt):
            endless()
    finally:
        signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        pl.DataFrame,
        pa.table,
        dict,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
    ],
)
def test_tables_keep_their_column_names(make):
    fit = ut.fit(make(dict(zip("abc", ROWS[:500].T, strict=True))), within=BOX)
    assert str(fit.survival_set) == "a >= 0 and b >= -1"
    np.testing.assert_allclose(fit.params, ut.fit(ROWS[:500], within=BOX).params, rtol=1e-9)


def test_every_kind_of_array(tmp_path):
    whole = np.round(1e4 * ROWS[:500])
    box, right = ut.Box([0, -1e4, None]), ut.fit(whole, within=ut.Box([0, -1e4, None])).params
    np.save(tmp_path / "rows.npy", whole)
    kinds = [
        whole.astype(np.float32),
        whole.astype(np.int32),
        whole.astype(">f8"),
        np.asfortranarray(whole),
        np.repeat(whole, 2, axis=1)[:, ::2],
        whole[::-1],
        np.load(tmp_path / "rows.npy", mmap_mode="r"),
        whole.tolist(),
    ]
    for rows in kinds:
        np.testing.assert_allclose(ut.fit(rows, within=box).params, right, rtol=1e-8)


def test_every_public_name_resolves_and_a_fresh_process_loads_a_regression(tmp_path):
    assert all(getattr(ut, name) is not None for name in dir(ut))
    ut.regress(ROWS[:500, 0], ROWS[:500, 1:], lower=0).save(tmp_path / "saved.json")
    code = f"import untruncate as ut; print(repr(ut.load({str(tmp_path / 'saved.json')!r})))"
    assert python(code).stdout.startswith("<Regression")
