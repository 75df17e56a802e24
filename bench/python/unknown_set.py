"""`ut.fit(X)` with nothing else given, against the oracle and the published L1 regression."""

import warnings
from collections.abc import Iterable

import numpy as np
from harness import Report, error, rms, seconds, unit
from shapes import DEVELOPMENT, HELD_OUT, SIMPLE, WHOLE_SPACE, Problem, draw_problem

import untruncate as ut

ROWS = 50_000


def _errors(problems: Iterable[Problem]) -> tuple[float, float]:
    """The default fit's error and the oracle's."""
    pairs = [(error(p, ut.fit(p.rows)), error(p, p.oracle())) for p in problems]
    return rms(pair[0] for pair in pairs), rms(pair[1] for pair in pairs)


def _accuracy(report: Report, seeds: range, n: int, dim: int) -> None:
    targeted = n == ROWS and dim <= 8
    for title, group in (("development", DEVELOPMENT), ("held-out", HELD_OUT), ("simple", SIMPLE)):
        report.section(f"Error over the oracle's: {title} shapes, n = {n:,}, d = {dim}")
        results = []
        for shape in group:
            if dim > 8 and shape in WHOLE_SPACE:
                continue
            own, oracle = _errors(draw_problem(shape, n, dim, seed) for seed in seeds)
            limit = (1.15 if group is SIMPLE else 2.5) if targeted else None
            report.row(shape, own / oracle, at_most=limit, note=f"error {own:.4f}")
            results.append((own, oracle))
        own, oracle = map(rms, zip(*results, strict=True))
        report.row("overall", own / oracle, at_most=1.5 if targeted else None)


def _l1_error(problem: Problem, degree: int) -> float:
    try:
        learner = ut.learners.L1Regression(degree=degree)
        return error(problem, ut.fit(problem.rows, within=learner, check=False))
    except ut.EstimationError:
        return np.inf


def _against_l1(report: Report, dim: int, degrees: Iterable[int]) -> None:
    report.section(f"Error over L1 regression's at its best degree, d = {dim}")
    own, published = [], []
    for shape in DEVELOPMENT | HELD_OUT:
        problem = draw_problem(shape, ROWS, dim, report.first_seed)
        own.append(error(problem, ut.fit(problem.rows)))
        published.append(min(_l1_error(problem, degree) for degree in degrees))
        report.row(shape, own[-1] / published[-1], note=f"L1 error {published[-1]:.3f}")
    report.row("overall", rms(own) / rms(published), at_most=1 / 3)


def _left_alone(report: Report) -> None:
    report.section("Complete data")
    rng, runs = np.random.default_rng(report.first_seed), 200 if report.full else 40
    for n, dim in ((100, 1), (500, 3), (5000, 8), (ROWS, 3)):
        fits = (ut.fit(rng.standard_normal((n, dim))) for _ in range(runs))
        share = np.mean([isinstance(fit.survival_set, ut.Everything) for fit in fits])
        report.row(f"Gaussian, n = {n:,}, d = {dim}: no truncation found", share, at_least=0.95)
    for freedom in (3, 5, 10):
        moves = []
        for n, dim in ((2000, 1), (2000, 3), (ROWS, 3)):
            rows = rng.standard_normal((n, dim)) / np.sqrt(rng.chisquare(freedom, (n, 1)) / freedom)
            moves.append(np.max(np.abs(ut.fit(rows).mean - rows.mean(axis=0)) / rows.std(axis=0)))
        report.row(f"t, {freedom} degrees of freedom: largest move, sd", max(moves), at_most=0.05)


def _strays(report: Report, seeds: range) -> None:
    report.section("With 0.1% strays and a wild code: error over the clean fit's, d = 3")
    for shape in ("off-centre ball", "union of two halfspaces", "wedge", "saddle"):
        clean, dirty = [], []
        for seed in seeds:
            problem = draw_problem(shape, ROWS, 3, seed, strays=0.001)
            clean.append(error(problem, ut.fit(problem.rows[problem.contains(problem.rows)])))
            dirty.append(error(problem, ut.fit(np.vstack([problem.rows, [-999, 0, 0]]))))
        report.row(shape, rms(dirty) / rms(clean), at_most=1.5)


def _coverage(report: Report) -> None:
    report.section("Coverage of 95% intervals on curved sets, d = 3")
    runs = 250 if report.full else 100
    for n in (3000, ROWS):
        for shape in ("off-centre ball", "above a parabola", "saddle", "above a sine wave"):
            covered = []
            for seed in range(report.first_seed, report.first_seed + runs):
                problem = draw_problem(shape, n, 3, seed)
                truth = ut.Gaussian(problem.mean, problem.cov).parameters()
                lower, upper = ut.fit(problem.rows).conf_int().to_numpy().T
                covered.append((lower <= truth) & (truth <= upper))
            report.row(f"{shape}, n = {n:,}", np.mean(covered), at_least=0.9)


def _speed(report: Report) -> None:
    report.section(f"Time in units on two threads, n = {ROWS:,}, d = 8")
    for shape in DEVELOPMENT | HELD_OUT | SIMPLE:
        rows = draw_problem(shape, ROWS, 8, report.first_seed).rows
        taken = seconds(lambda rows=rows: ut.fit(rows, n_threads=2), repeats=1, wall=True)
        report.row(shape, taken / unit(), at_most=0.3 if shape in SIMPLE else 5)


def run(report: Report) -> None:
    seeds = range(report.first_seed, report.first_seed + (10 if report.full else 2))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ut.MisfitWarning)
        for n, dim in ((ROWS, 3), (ROWS, 8), (2000, 3), (2000, 8)):
            _accuracy(report, seeds, n, dim)
        _accuracy(report, seeds[: 3 if report.full else 1], ROWS, 30)
        _against_l1(report, 3, range(2, 7) if report.full else (2, 4))
        if report.full:
            _against_l1(report, 8, (2, 3, 4))
        _left_alone(report)
        _strays(report, seeds)
        _coverage(report)
        _speed(report)
