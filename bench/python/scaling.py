"""How cost grows with rows, columns and threads, and what each interface adds."""

import io
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from designs import banded_gaussian, full_box
from harness import Report, error, peak_bytes, seconds, unit

import untruncate as ut

LAW = banded_gaussian(10)
HALFSPACE = ut.Halfspace(np.linspace(1, 2, 10), 1)
BOX = ut.Box([0, -1, *[None] * 8])

#: Each task: the set that cuts its rows, and the call on those rows and a thread count.
TASKS: dict[str, tuple[ut.Set, Callable[[np.ndarray, int], Any]]] = {
    "fit, known halfspace": (HALFSPACE, lambda X, t: ut.fit(X, within=HALFSPACE, n_threads=t)),
    "fit, unknown halfspace": (HALFSPACE, lambda X, t: ut.fit(X, within="halfspace", n_threads=t)),
    "fit, unknown box": (BOX, lambda X, t: ut.fit(X, within="box", n_threads=t)),
    "fit, nothing given": (HALFSPACE, lambda X, t: ut.fit(X, n_threads=t)),
    "regress, known limit": (BOX, lambda X, t: ut.regress(X[:, 0], X[:, 1:], lower=0, n_threads=t)),
    "detect, degree 3": (
        BOX,
        lambda X, t: ut.detect(X, background=LAW, degree=3, rng=0, n_threads=t),
    ),
    "sample": (BOX, lambda X, t: ut.Truncated(LAW, BOX).sample(len(X), rng=0, n_threads=t)),
}


def rows_and_threads(report: Report) -> None:
    n = 10**7 if report.full else 3 * 10**6
    report.section(f"From {n // 10:,} to {n:,} rows of 10 columns; then two threads on the larger")
    for label, (within, task) in TASKS.items():
        many = ut.Truncated(LAW, within).sample(n, rng=report.first_seed)
        small, large = (
            seconds(lambda X=X, task=task: task(X, 1), wall=True) for X in (many[: n // 10], many)
        )
        memory = [peak_bytes(lambda X=X, task=task: task(X, 1)) for X in (many[: n // 10], many)]
        note = f"{large / unit():.2f} units; NumPy memory x{memory[1] / memory[0]:.1f}"
        note += f", {memory[1] / many.nbytes:.2f} of the input"
        report.row(f"{label}: time", large / small, at_most=12, note=note)
        threaded = seconds(lambda X=many, task=task: task(X, 2), wall=True)
        report.row(f"{label}: speed on two threads", large / threaded, at_least=1.6)


def columns_and_mass(report: Report) -> None:
    report.section("20,000 rows by columns and mass: time in units")
    for dim, mass in ((1, 0.9), (1, 1e-6), (10, 1e-6), (200, 0.5)):
        law = banded_gaussian(dim)
        truth = ut.Box([-ut.Truncated(ut.Gaussian(), ut.Box()).ppf(mass), *[None] * (dim - 1)])
        rows = ut.Truncated(law, truth).sample(20_000, rng=report.first_seed)
        for rule in (truth, "box", "halfspace", "auto"):
            fits = []
            took = seconds(
                lambda X=rows, rule=rule, fits=fits: fits.append(
                    ut.fit(X, within=rule, n_threads=1)
                ),
                repeats=1,
            )
            name = rule if isinstance(rule, str) else "known"
            report.row(
                f"d = {dim}, mass {mass:g}, {name}",
                took / unit(),
                note=f"error {error(law, fits[0]):.3f}",
            )
    law = banded_gaussian(30)
    box = full_box(law, 0.3)
    rows = ut.Truncated(law, box).sample(20_000, rng=report.first_seed)
    one, two = (
        seconds(lambda t=t: ut.fit(rows, within=box, n_threads=t), wall=True) for t in (1, 2)
    )
    report.row("d = 30, every column cut: speed on two threads", one / two, at_least=1.6)


def process_seconds(*arguments: Any) -> float:
    command = [sys.executable, *map(str, arguments)]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True), wall=True)


def interfaces(report: Report) -> None:
    from untruncate.sklearn import TruncatedCovariance

    report.section("Interfaces")
    extra = process_seconds("-c", "import untruncate") - process_seconds("-c", "import numpy")
    report.row("import: seconds beyond NumPy's", extra, at_most=0.15)
    rows = ut.Truncated(LAW, HALFSPACE).sample(300_000, rng=report.first_seed)
    direct = seconds(lambda: ut.fit(rows, within="halfspace", n_threads=1))
    report.row(
        "scikit-learn: time over ut.fit's",
        seconds(lambda: TruncatedCovariance(within="halfspace").fit(rows)) / direct,
    )
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rows.csv")
        pd.DataFrame(rows).add_prefix("x").to_csv(file, index=False, float_format="%.6f")
        baseline = process_seconds("-c", f"import pandas; pandas.read_csv({str(file)!r}).cov()")
        own = process_seconds("-m", "untruncate", "fit", file, "--within", "halfspace")
        report.row("untruncate fit, 300,000 rows: time over pandas' read and cov", own / baseline)
    writing = seconds(lambda: np.savetxt(io.BytesIO(), rows, delimiter=","), repeats=1)
    own = process_seconds(
        "-m",
        "untruncate",
        "sample",
        "-n",
        len(rows),
        "--mean",
        *LAW.mean,
        "--lower",
        0,
        *["none"] * 9,
    )
    report.row(
        "untruncate sample, 300,000 rows: speed over np.savetxt alone", writing / own, at_least=2
    )


def draw_chunk(seed: int) -> np.ndarray:
    return ut.Truncated(LAW, HALFSPACE).sample(10**6, rng=seed, n_threads=1)


def peak_resident_gb() -> float:
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def beyond_memory(report: Report) -> None:
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster

    chunks = 100 if report.full else 10
    report.section(f"Dask: {chunks}e6 rows of 10 columns, unknown halfspace, two worker processes")
    parts = (dask.delayed(draw_chunk)(report.first_seed + k) for k in range(chunks))
    rows = da.concatenate([da.from_delayed(part, (10**6, 10), float) for part in parts])
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        fits = []
        took = seconds(lambda: fits.append(ut.fit(rows, within="halfspace")), wall=True, repeats=1)
        report.row(
            "peak GB per worker",
            max(client.run(peak_resident_gb).values()),
            at_most=2,
            note=f"{took / unit():.0f} units, making the rows included",
        )
        report.row(
            "error over the oracle's",
            error(LAW, fits[0]) / error(LAW, ut.fit(rows, within=HALFSPACE)),
            at_most=1.1,
        )


def run(report: Report) -> None:
    for part in (beyond_memory, interfaces, columns_and_mass, rows_and_threads):
        part(report)
