"""Families beyond the Gaussian: error under unknown sets beside the oracle's, and speed."""

import warnings

import numpy as np
from harness import Report, rms, seconds

import untruncate as ut


def cuts(law, rng):
    """Sets that keep 30 to 60% of a product of exponentials, with the shape to learn them by."""
    draws = law.sample(20_000, rng=0)
    lower = np.where(np.arange(law.dim) % 2 == 0, 0.6 / law.dim / law.rate, -np.inf)
    yield "box", "box", ut.Box(lower, (1 + np.log(law.dim)) / law.rate), 1.1
    weights = rng.uniform(0.5, 1.5, law.dim) * law.rate
    mixed = weights * (-1) ** np.arange(law.dim)
    for label, normal in (("floor", weights), ("ceiling", -weights), ("contrast", mixed)):
        cut = ut.Halfspace(normal, np.median(draws @ normal))
        yield f"oblique {label}", "halfspace", cut, 1.5


def run(report: Report) -> None:
    warnings.simplefilter("ignore", ut.UntruncateWarning)
    report.section("Product exponential, n = 20,000: relative error of the rates / the oracle's")
    for dim in (2, 5, 10):
        errors, targets = {}, {}
        for seed in range(20 if report.full else 4):
            rng = np.random.default_rng(report.first_seed + seed)
            law = ut.Exponential(rng.uniform(0.3, 3, dim))
            for label, shape, cut, targets[label] in cuts(law, rng):
                X = ut.Truncated(law, cut).sample(20_000, rng=rng)
                fits = (ut.fit(X, within=rule, family="exponential") for rule in (shape, cut))
                misses = [np.linalg.norm(fit.law.rate / law.rate - 1) for fit in fits]
                errors.setdefault(label, []).append(misses)
        for label, own in errors.items():
            learned, oracle = map(rms, np.transpose(own))
            report.row(f"unknown {label}, d = {dim}", learned / oracle, at_most=targets[label])

    report.section("Draws above the median, one thread: rate / NumPy's rejection")
    rng, count = np.random.default_rng(report.first_seed), 10**6
    for law, draw in [
        (ut.Exponential(), rng.standard_exponential),
        (ut.Gamma(2.5), lambda n: rng.gamma(2.5, size=n)),
        (ut.Weibull(1.5), lambda n: rng.weibull(1.5, n)),
        (ut.Poisson(20), lambda n: rng.poisson(20, n)),
    ]:
        report.row(type(law).__name__, _speedup(law, draw, count))


def _speedup(law, draw, count):
    median = np.median(draw(10_001))
    truncated = ut.Truncated(law, ut.Box(median, None), n_threads=1)
    ours = seconds(lambda: truncated.sample(count, rng=0))
    return seconds(lambda: (x := draw(2 * count))[x >= median]) / ours
