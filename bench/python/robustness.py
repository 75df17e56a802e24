"""Strays, rounding, and the coverage of intervals, for Gaussian fits in boxes and halfspaces."""

import itertools
import warnings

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


def rounding(report: Report) -> None:
    runs = 1000 if report.full else 150
    report.section(f"Rounded rows under auto, {runs} random designs, d = 3, n = 3,000: coverage")
    for shape, size, before in itertools.product(SHAPES, (0.1, 0.4), (False, True)):
        covered, errors, missed = [], [], []
        for seed in range(report.first_seed, report.first_seed + runs):
            rng = np.random.default_rng([seed, 3])
            law = random_gaussian(3, rng)
            rule, exact = SHAPES[shape](law, 0.3, rng), law.sample(10_000, rng=rng)
            steps = size * np.sqrt(law.cov.diagonal())
            rounded = np.round(exact / steps) * steps
            with warnings.catch_warnings(action="ignore", category=ut.MisfitWarning):
                fit = ut.fit(rounded[rule.contains(exact if before else rounded)], n_threads=1)
            bounds, unrounded = fit.conf_int(), ut.fit(exact[rule.contains(exact)], within=rule)
            covered.append((bounds.lower <= law.parameters()) & (law.parameters() <= bounds.upper))
            errors.append([error(law, fit), error(law, unrounded)])
            missed += [fit.misfit is None] * (not fit.mass < 1)
        ratio = np.divide(*np.median(errors, axis=0))
        report.row(
            f"{shape}, cut {'before' if before else 'after'} rounding to {size} sd",
            np.mean(covered),
            at_least=0.9,
            note=f"median error {ratio:.2f}x; {len(missed)} uncorrected, {sum(missed)} unflagged",
        )


def run(report: Report) -> None:
    strays(report)
    rounding(report)
    coverage(report)
