"""Draws, mass and moments of truncated Gaussians, beside SciPy, NumPy and R."""

from functools import partial

import numpy as np
from designs import banded_gaussian, full_box, random_gaussian
from harness import Report, rms, seconds, seconds_in_turn
from peers_in_r import tmvtnorm_seconds
from scipy import stats

import untruncate as ut


def numpy_rejection(law: ut.Gaussian, box: ut.Box, n: int) -> np.ndarray:
    rng, root, kept = np.random.default_rng(0), np.linalg.cholesky(law.cov), []
    while sum(map(len, kept)) < n:
        points = rng.standard_normal((8192, law.dim)) @ root.T + law.mean
        kept.append(points[((points >= box.lower) & (points <= box.upper)).all(axis=1)])
    return np.concatenate(kept)[:n]


def one_dimension(report: Report) -> None:
    report.section("One dimension: speed over scipy.stats.truncate's")
    n = 2_000_000
    levels = np.random.default_rng(0).random(n // 4)
    for lower, upper in ((0, np.inf), (4, np.inf), (-1, 2), (0.5, 0.7)):
        own = ut.Truncated(ut.Gaussian(0, 1), ut.Box(lower, upper), n_threads=1)
        peer = stats.truncate(stats.Normal(), lower, upper)
        ratio = seconds(lambda peer=peer: peer.sample(n, rng=0)) / seconds(
            lambda own=own: own.sample(n, rng=0)
        )
        report.row(f"draws on ({lower}, {upper})", ratio, at_least=3)
        values = own.ppf(levels)
        for name, mine, theirs, points in (
            ("cdf", own.cdf, peer.cdf, values),
            ("ppf", own.ppf, peer.icdf, levels),
        ):
            times = [seconds(lambda f=f, points=points: f(points)) for f in (theirs, mine)]
            report.row(f"{name} on ({lower}, {upper})", np.divide(*times), at_least=2)


def boxes(report: Report) -> None:
    report.section("Draws in a box: speed over NumPy rejection's at mass 0.3")
    # A banded precision makes the sampler's products sparse, so a dense one is timed too.
    laws = {f"d = {dim}": banded_gaussian(dim) for dim in (10, 50)}
    laws["d = 50, dense"] = random_gaussian(50, np.random.default_rng(report.first_seed))
    for name, law in laws.items():
        n = 3_000_000 // law.dim
        usual, tiny = (ut.Truncated(law, full_box(law, m), n_threads=1) for m in (0.3, 1e-6))
        baseline, *times = seconds_in_turn(
            partial(numpy_rejection, law, usual.survival_set, n),
            *(partial(truncated.sample, n, rng=0) for truncated in (usual, tiny)),
        )
        for mass, own, target in zip((0.3, 1e-6), times, (5, 1), strict=True):
            report.row(
                f"{name}, mass {mass:g}",
                baseline / own,
                at_least=target,
                note=f"{n / own / 1e6:.2f} M/s",
            )


def integrals(report: Report) -> None:
    report.section("Mass and moments of a box of mass 0.3")
    for dim in (5, 20):
        law = banded_gaussian(dim)
        box = full_box(law, 0.3)
        exact = ut.Truncated(law, box, tolerance=1e-6).mass
        peer_values, own_values = [], []

        def peer(law=law, box=box, values=peer_values) -> None:
            values.append(
                stats.multivariate_normal.cdf(
                    box.upper, law.mean, law.cov, lower_limit=box.lower, rng=len(values)
                )
            )

        peer_time = seconds(peer, repeats=8)
        peer_error = rms(np.array(peer_values) / exact - 1)

        def own(law=law, box=box, values=own_values, tolerance=peer_error) -> None:
            values.append(
                ut.Truncated(law, box, tolerance=tolerance, rng=len(values), n_threads=1).mass
            )

        ratio = peer_time / seconds(own, repeats=8)
        note = f"relative error {rms(np.array(own_values) / exact - 1):.1e}; SciPy {peer_error:.1e}"
        report.row(f"mass, d = {dim}: speed over SciPy's", ratio, at_least=3, note=note)
    law = banded_gaussian(10)
    box = full_box(law, 0.3)
    own_time = seconds(lambda: ut.Truncated(law, box, n_threads=1).cov)
    peer_time = tmvtnorm_seconds(
        "mtmvnorm(sigma = s, lower = a, upper = b)", s=law.cov, a=box.lower, b=box.upper
    )
    if peer_time is None:
        return report.skip("R's tmvtnorm")
    report.row("moments, d = 10: speed over mtmvnorm's", peer_time / own_time, at_least=100)


def run(report: Report) -> None:
    for part in (one_dimension, boxes, integrals):
        part(report)
