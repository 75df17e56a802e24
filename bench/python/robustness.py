"""Strays, and the coverage of intervals, for Gaussian fits in boxes and halfspaces."""

import itertools

import numpy as np
from designs import SHAPES, random_gaussian
from harness import Report, error, rms

import untruncate as ut


def strays(report: Report) -> None:
    report.section("0.1% strays and one wild code, n = 20,000: error over the clean fit's")
    for shape, within, dim in itertools.product(SHAPES, ("shape", "auto"), (2, 5, 20)):
        errors = []
        for seed in range(report.first_seed, report.first_seed + (40 if report.full else 8)):
            rng = np.random.default_rng([seed, dim])
            law = random_gaussian(dim, rng)
            clean = ut.Truncated(law, SHAPES[shape](law, 0.4, rng)).sample(20_000, rng=rng)
            dirty = np.vstack([clean, law.sample(20, rng=rng), np.append(-999, law.mean[1:])])
            rule = shape if within == "shape" else within
            errors.append(
                [error(law, ut.fit(rows, within=rule, n_threads=1)) for rows in (dirty, clean)]
            )
        report.row(
            f"{shape}, within={rule!r}, d = {dim}",
            np.divide(*map(rms, np.transpose(errors))),
            at_most=1.5,
        )


def coverage(report: Report) -> None:
    report.section(
        "Coverage of 95% intervals, 1,000 runs, d = 3, mass 0.3: mean, and range by parameter"
    )
    for shape, known, n in itertools.product(
        SHAPES, (True, False), (3000, 50_000) if report.full else (3000,)
    ):
        rng = np.random.default_rng(report.first_seed)
        law = random_gaussian(3, rng)
        truncated = ut.Truncated(law, SHAPES[shape](law, 0.3, rng), n_threads=1)
        covered = []
        for _ in range(1000):
            rule = truncated.survival_set if known else shape
            bounds = ut.fit(
                truncated.sample(n, rng=rng), within=rule, rng=rng, n_threads=1
            ).conf_int()
            covered.append((bounds.lower <= law.parameters()) & (law.parameters() <= bounds.upper))
        rates = np.mean(covered, axis=0)
        label = f"{'known' if known else 'learned'} {shape}, n = {n}"
        report.row(
            label,
            rates.mean(),
            at_least=0.93,
            at_most=0.97,
            note=f"{rates.min():.3f} to {rates.max():.3f}",
        )


def run(report: Report) -> None:
    strays(report)
    coverage(report)
