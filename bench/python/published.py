"""The estimation paper's algorithms: gradient descent beside Newton and NumPy, and its learners."""

import functools

import numpy as np
from designs import banded_gaussian, full_box, random_box, random_gaussian, random_halfspace
from harness import error, rms, seconds
from shapes import draw_problem
from sklearn.ensemble import HistGradientBoostingClassifier

import untruncate as ut
from untruncate import learners

fit = functools.partial(ut.fit, check=False, n_threads=1)


def run(report):
    descent_accuracy(report)
    descent_speed(report)
    learner_table(report)


def descent_accuracy(report):
    report.section("PSGD: error over Newton's on the same rows")
    n_seeds = 30 if report.full else 8
    for make_set, dim, n, mass in [
        (random_box, 2, 10_000, 0.5),
        (random_box, 10, 10_000, 0.3),
        (random_box, 5, 300_000, 0.3),
        (random_halfspace, 5, 20_000, 0.5),
        (random_halfspace, 5, 20_000, 0.1),
    ]:
        errors = []
        for seed in range(report.first_seed, report.first_seed + n_seeds):
            rng = np.random.default_rng(seed)
            law = random_gaussian(dim, rng)
            within = make_set(law, mass, rng)
            X = ut.Truncated(law, within).sample(n, rng=rng)
            errors.append(
                [error(law, fit(X, within=within, solver=s, rng=rng)) for s in ("psgd", "newton")]
            )
        descent, newton = map(rms, np.transpose(errors))
        label = f"{type(within).__name__}, d = {dim}, n = {n:,}, mass {mass}"
        report.row(label, descent / newton, at_most=1.2)


def numpy_descent(X, box, batch_size, step_size, steps):
    """Algorithms 3, 4 and 7, projecting only by a floor under the precision's eigenvalues."""
    rng, (n, dim) = np.random.default_rng(0), X.shape
    centre, root = X.mean(axis=0), np.linalg.cholesky(np.cov(X.T))
    white = np.linalg.solve(root, (X - centre).T).T
    shift, precision, spread = np.zeros(dim), np.eye(dim), np.eye(dim)
    for _ in range(steps):
        mean, draws = spread @ (spread.T @ shift), np.empty((0, dim))
        while len(draws) < batch_size:
            z = mean + rng.standard_normal((3 * (batch_size - len(draws)) + 8, dim)) @ spread.T
            x = centre + z @ root.T
            draws = np.vstack([draws, z[((x >= box.lower) & (x <= box.upper)).all(axis=1)]])
        z, x = draws[:batch_size], white[rng.integers(n, size=batch_size)]
        shift -= step_size * (z - x).mean(axis=0)
        values, vectors = np.linalg.eigh(precision + step_size * (z.T @ z - x.T @ x) / batch_size)
        values = np.maximum(values, 0.05)
        precision, spread = vectors * values @ vectors.T, vectors / np.sqrt(values)
    return centre + root @ mean


def descent_speed(report):
    report.section("PSGD: speed over a NumPy loop, box of mass 0.3, n = 10,000")
    for dim in (5, 10):
        law = banded_gaussian(dim)
        box = full_box(law, 0.3)
        X = ut.Truncated(law, box).sample(10_000, rng=report.first_seed)
        for batch_size, step_size, steps, target in (
            (1, 0.0003, 20_000, 20),
            (64, 0.01, 5000, 3),
            (512, 0.05, 2000, 3),
        ):
            solver = ut.PSGD(batch_size=batch_size, step_size=step_size, steps=steps, repeats=1)
            ours = seconds(functools.partial(fit, X, within=box, solver=solver))
            peer = seconds(
                functools.partial(numpy_descent, X, box, batch_size, step_size, steps), repeats=1
            )
            report.row(
                f"d = {dim}, equal steps of {batch_size} draws", peer / ours, at_least=target
            )


def learner_table(report):
    report.section("Published learners: error at d = 3, n = 50,000")
    boosting = learners.ERM(HistGradientBoostingClassifier(max_iter=30, random_state=0))
    general = {"L1Regression(4)": learners.L1Regression(4), "ERM(boosting)": boosting}
    for shape, published, default in [
        ("box", {"BoundingBox": learners.BoundingBox()}, "box"),
        ("halfspace", {"ThirdMoment": learners.ThirdMoment()}, "halfspace"),
        ("off-centre ball", general, "auto"),
        ("above a parabola", general, "auto"),
        ("three halfspaces", general, "auto"),
    ]:
        seeds = range(report.first_seed, report.first_seed + (10 if report.full else 3))
        problems = [draw_problem(shape, 50_000, 3, seed) for seed in seeds]
        methods = {"uncorrected": {"within": None}, "default": {"within": default}}
        methods |= {name: {"within": learner} for name, learner in published.items()}
        name, learner = next(iter(published.items()))
        methods[f"{name}, split, PSGD"] = {"within": learner, "split": True, "solver": "psgd"}
        for name, options in methods.items():
            report.row(f"{shape}: {name}", rms(error(p, fit(p.rows, **options)) for p in problems))
