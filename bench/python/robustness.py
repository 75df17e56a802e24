"""Strays, rounding, and the coverage of intervals, for Gaussian fits in boxes and halfspaces."""

import itertools
import warnings
from typing import Any

import numpy as np
from designs import SHAPES, random_gaussian
from harness import Report, error, rms

import untruncate as ut


def covers(fit: ut.Fit, law: Any, level: float = 0.95) -> np.ndarray:
    bounds = fit.conf_int(level).to_numpy()
    return (bounds[:, 0] <= law.parameters()) & (law.parameters() <= bounds[:, 1])


def strays(report: Report) -> None:
    report.section("0.1% strays and one wild code, n = 20,000: error over the clean fit's")
    for shape, within, dim in itertools.product(SHAPES, ("shape", "auto"), (2, 5, 20)):
        errors = []
        for seed in range(report.first_seed, report.first_seed + (40 if report.full else 8)):
            rng = np.random.default_rng([seed, dim])
            law = random_gaussian(dim, rng)
            truth = SHAPES[shape](law, 0.4, rng)
            clean = ut.Truncated(law, truth).sample(20_000, rng=rng)
            dirty = np.vstack([clean, law.sample(20, rng=rng), np.append(-999, law.mean[1:])])
            rule = shape if within == "shape" else within
            fits = [ut.fit(rows, within=rule, n_threads=1) for rows in (dirty, clean)]
            fits.append(ut.fit(clean, within=truth, resolution=None, check=False, n_threads=1))
            errors.append([error(law, fit) for fit in fits])
        with_strays, guarded, bare = map(rms, np.transpose(errors))
        report.row(f"{shape}, within={rule!r}, d = {dim}", with_strays / guarded, at_most=1.5)
        report.row(
            "  the clean fit over the true set's, with no guard", guarded / bare, at_most=1.1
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
            fit = ut.fit(truncated.sample(n, rng=rng), within=rule, rng=rng, n_threads=1)
            covered.append(covers(fit, law))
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
            with warnings.catch_warnings(action="ignore", category=ut.UntruncateWarning):
                fit = ut.fit(rounded[rule.contains(exact if before else rounded)], n_threads=1)
            unrounded = ut.fit(exact[rule.contains(exact)], within=rule)
            covered.append(covers(fit, law))
            errors.append([error(law, fit), error(law, unrounded)])
            missed += [fit.misfit is None] * (not fit.mass < 1)
        ratio = np.divide(*np.median(errors, axis=0))
        report.row(
            f"{shape}, cut {'before' if before else 'after'} rounding to {size} sd",
            np.mean(covered),
            at_least=0.93 if report.full else 0.9,  # The quick run is off by up to 0.03.
            at_most=0.97 if report.full else None,
            note=f"median error {ratio:.2f}x; {len(missed)} uncorrected, {sum(missed)} unflagged",
        )


def two_faces(report: Report) -> None:
    runs = 200 if report.full else 20
    report.section(f"Two oblique faces cut before rounding to 0.3 sd, auto, {runs} runs: coverage")
    for family in ("gaussian", "lognormal"):
        covered, unflagged = [], 0
        for seed in range(report.first_seed, report.first_seed + runs):
            rng = np.random.default_rng([seed, 2])
            law = random_gaussian(3, rng)
            law = law if family == "gaussian" else ut.LogNormal(law.mean, law.cov / 4)
            exact = law.sample(6000, rng=rng)
            heights = (exact - law.mean) / exact.std(axis=0) @ rng.normal(size=(3, 2))
            depths, steps = (heights / heights.std(axis=0)).min(axis=1), 0.3 * exact.std(axis=0)
            rows = np.round(exact[depths > np.median(depths)] / steps) * steps
            try:
                with warnings.catch_warnings(action="ignore", category=ut.UntruncateWarning):
                    fit = ut.fit(rows, family=family, n_threads=1)
            except ValueError, ut.EstimationError:
                covered.append(0.0)
                continue
            covered.append(covers(fit, law, 0.95).mean())
            unflagged += fit.misfit is None and not covers(fit, law, 1 - 1e-5).all()
        note = f"{unflagged} far off and unflagged"
        report.row(family, np.mean(covered), at_least=0.9, note=note)


def heaps(report: Report) -> None:
    runs = 500 if report.full else 60
    report.section(f"A limit on a column that heaps, {runs} random designs, d = 2: coverage")
    for n, rule in itertools.product((3000, 50_000), ("known", "after", "before")):
        covered, unflagged = [], 0
        for seed in range(report.first_seed, report.first_seed + runs):
            rng = np.random.default_rng([seed, 4])
            sd, correlation = rng.uniform(8, 30), rng.uniform(-0.8, 0.8)
            shared = sd * correlation
            law = ut.Gaussian([0, rng.uniform(150, 200)], [[1, shared], [shared, sd**2]])
            exact = law.sample(2 * n, rng=rng)
            steps = rng.choice([1, 2, 5, 10], 2 * n, p=rng.dirichlet([3, 0.3, 1.5, 1]))
            rows = np.column_stack([exact[:, 0], np.round(exact[:, 1] / steps) * steps])
            limit = law.mean[1] + sd * rng.uniform(-1, 0.3)
            rows = rows[(exact if rule == "before" else rows)[:, 1] >= limit]
            with warnings.catch_warnings(action="ignore", category=ut.UntruncateWarning):
                fit = ut.fit(rows, lower=[None, limit] if rule == "known" else None, n_threads=1)
            covered.append(fit.family == "gaussian" and covers(fit, law).mean())
            unflagged += fit.misfit is None and not covers(fit, law, 1 - 1e-5).all()
        label = "a known limit" if rule == "known" else f"cut {rule} rounding, auto"
        note = f"{unflagged} far off and unflagged"
        report.row(f"{label}, n = {n}", np.mean(covered), at_least=0.9, note=note)


def run(report: Report) -> None:
    strays(report)
    rounding(report)
    two_faces(report)
    heaps(report)
    coverage(report)
