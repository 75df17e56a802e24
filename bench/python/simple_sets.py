"""Gaussian fits in boxes and halfspaces, known and unknown."""

import itertools

import numpy as np
from designs import SHAPES, banded_gaussian, full_box, random_box, random_gaussian, random_halfspace
from harness import Report, error, peak_bytes, rms, seconds, unit
from peers_in_r import tmvtnorm_seconds

import untruncate as ut


def accuracy(report: Report) -> None:
    report.section("Unknown box or halfspace: error over the oracle's")
    sizes = (20_000, 200_000) if report.full else (20_000,)
    for shape, dim, mass, n in itertools.product(SHAPES, (2, 5, 20, 50), (0.1, 0.5, 0.9), sizes):
        errors, rules = [], (shape, "auto")[: 1 + (dim <= 20)]
        for seed in range(report.first_seed, report.first_seed + (60 if report.full else 16)):
            rng = np.random.default_rng([seed, dim])
            law = random_gaussian(dim, rng)
            truth = SHAPES[shape](law, mass, rng)
            rows = ut.Truncated(law, truth).sample(n, rng=rng)
            errors.append(
                [
                    error(law, ut.fit(rows, within=rule, check=rule is not None, n_threads=1))
                    for rule in (truth, None, *rules)
                ]
            )
        oracle, plain, *learned = map(rms, np.transpose(errors))
        for rule, own, target in zip(rules, learned, (1.1, 1.15), strict=False):
            label = f"{shape}, d = {dim}, mass {mass}, n = {n}, within={rule!r}"
            note = f"{own:.3f}; oracle {oracle:.3f}; uncorrected {plain:.2f}"
            report.row(label, own / oracle, at_most=target, note=note)


def large_halfspace(report: Report) -> None:
    report.section("n = 1e6, d = 20: time over np.cov's")
    rng = np.random.default_rng(report.first_seed)
    law = random_gaussian(20, rng)
    halfspace, box = random_halfspace(law, 0.5, rng), random_box(law, 0.5, rng)
    rows, boxed = (ut.Truncated(law, rule).sample(10**6, rng=rng) for rule in (halfspace, box))
    baseline = seconds(lambda: np.cov(rows.T))
    cases = [
        ("known halfspace", rows, halfspace, 1),
        ("unknown halfspace", rows, "halfspace", 5),
        ("known box", boxed, box, None),
        ("unknown box", boxed, "box", None),
    ]
    for label, data, rule, target in cases:
        own = seconds(lambda data=data, rule=rule: ut.fit(data, within=rule, n_threads=1))
        report.row(label, own / baseline, at_most=target, note=f"{own * 1e3:.0f} ms")
    peak = peak_bytes(lambda: ut.fit(rows, within="halfspace"))
    report.row("peak NumPy memory over the input's", peak / rows.nbytes, at_most=1)


def known_boxes(report: Report) -> None:
    report.section("Known box on every column, mass 0.3, n = 10,000")
    for dim, target in ((2, None), (5, 0.02), (10, 0.1), (50, 5)):
        law = banded_gaussian(dim)
        box = full_box(law, 0.3)
        errors = []
        for seed in range(report.first_seed, report.first_seed + (5 if dim < 50 else 1)):
            rows = ut.Truncated(law, box).sample(10_000, rng=seed)
            # The oracle: the same likelihood with a fortieth of the Monte Carlo variance.
            errors.append(
                [
                    error(law, ut.fit(rows, within=box, **options))
                    for options in ({}, {"tolerance": 1e-4, "rng": 1})
                ]
            )
        own = seconds(
            lambda rows=rows, box=box: ut.fit(rows, within=box, n_threads=1),
            repeats=3 if dim < 50 else 1,
        )
        report.row(f"d = {dim}: time in units", own / unit(), at_most=target)
        report.row(
            f"d = {dim}: error over the oracle's",
            np.divide(*map(rms, np.transpose(errors))),
            at_most=1.1,
        )
        if dim == 2 or (dim == 5 and report.full):
            peer = tmvtnorm_seconds(
                "mle.tmvnorm(x, lower = a, upper = b)", x=rows, a=box.lower, b=box.upper
            )
            report.skip("R's tmvtnorm") if peer is None else report.row(
                f"d = {dim}: speed over mle.tmvnorm's", peer / own, at_least=2
            )


def small_fit(report: Report) -> None:
    report.section("200 rows, 2 columns, known set: milliseconds")
    law = banded_gaussian(2)
    for rule in (ut.Box([-0.5, -1]), ut.Halfspace([1, 2], -0.5)):
        rows = ut.Truncated(law, rule).sample(200, rng=report.first_seed)
        batch = seconds(
            lambda rows=rows, rule=rule: [ut.fit(rows, within=rule) for _ in range(100)]
        )
        report.row(type(rule).__name__, batch * 10, at_most=1)


def run(report: Report) -> None:
    for part in (large_halfspace, known_boxes, small_fit, accuracy):
        part(report)
