"""Truncated regression: speed beside least squares, error beside the oracle, and coverage."""

import warnings

import numpy as np
from harness import Report, rms, seconds, unit

import untruncate as ut

COVARIATES = 10


def survivors(n, rng, *, oblique, dummies=False, strays=0.0):
    """Rows with slopes of unit length, the true parameters, and the set that kept about half."""
    slopes = rng.normal(size=COVARIATES)
    slopes /= np.linalg.norm(slopes)
    tilt = rng.normal(size=COVARIATES) * oblique * 0.7 / np.sqrt(COVARIATES)
    X = rng.normal(size=(3 * n, COVARIATES))
    if dummies:
        X[:, :3] = np.sign(X[:, :3])
    rows = np.column_stack([X, X @ slopes + rng.normal(size=len(X))])
    cut = ut.Halfspace(np.append(tilt, 1), 0)
    kept = cut.contains(rows)
    kept[: int(strays * n)] = True
    rows = rows[kept][:n]
    return rows[:, -1].copy(), rows[:, :-1].copy(), np.concatenate([[0], slopes, [1]]), cut


def coefficient_error(reg, truth):
    return np.linalg.norm((reg.params - truth)[:-1])


def run(report: Report) -> None:
    warnings.simplefilter("ignore", ut.UntruncateWarning)
    report.section("Regression with a known limit, n = 100,000, 10 covariates, one thread")
    y, X, *_ = survivors(100_000, np.random.default_rng(report.first_seed), oblique=False)
    design = np.column_stack([np.ones(len(y)), X])
    ours = seconds(lambda: ut.regress(y, X, lower=0, n_threads=1), repeats=15)
    plain = seconds(lambda: np.linalg.lstsq(design, y), repeats=15)
    report.row("time / numpy.linalg.lstsq", ours / plain, at_most=2)
    _nothing_given(report)
    _unknown_halfspace(report)
    _strays(report)
    _coverage(report)


def _nothing_given(report: Report) -> None:
    report.section("Regression with nothing given, at that size: time in units")
    for label, oblique in (("a constant limit", False), ("an oblique one", True)):
        y, X, *_ = survivors(100_000, np.random.default_rng(report.first_seed), oblique=oblique)
        report.row(label, seconds(lambda y=y, X=X: ut.regress(y, X, n_threads=1)) / unit())


def _unknown_halfspace(report: Report) -> None:
    for dummies in (False, True):
        kind = "three of them dummies" if dummies else "Gaussian"
        report.section(f"Regression under an unknown halfspace, n = 100,000, 10 covariates, {kind}")
        errors = []
        for seed in range(20 if report.full else 5):
            rng = np.random.default_rng(report.first_seed + seed)
            y, X, truth, cut = survivors(100_000, rng, oblique=True, dummies=dummies)
            oracle = ut.regress(y, X, within=cut, covariates="any" if dummies else "gaussian")
            fits = ut.regress(y, X, within="halfspace"), oracle, ut.regress(y, X, within=None)
            errors.append([coefficient_error(reg, truth) for reg in fits])
        learned, oracle, plain = map(rms, np.transpose(errors))
        report.row("coefficient error / the oracle's", learned / oracle, at_most=1.2)
        report.row("coefficient error / least squares'", learned / plain, at_most=0.1)


def _strays(report: Report) -> None:
    report.section("Regression with 0.1% strays and one wild code, unknown halfspace, n = 20,000")
    errors = []
    for seed in range(20 if report.full else 5):
        own = []
        for strays in (0, 0.001):
            rng = np.random.default_rng(report.first_seed + seed)
            y, X, truth, _ = survivors(20_000, rng, oblique=True, strays=strays)
            y[-1] = -999 if strays else y[-1]
            own.append(coefficient_error(ut.regress(y, X, within="halfspace"), truth))
        errors.append(own)
    clean, dirty = map(rms, np.transpose(errors))
    report.row("coefficient error / the clean fit's", dirty / clean, at_most=1.5)


def _coverage(report: Report) -> None:
    runs = 1000 if report.full else 150
    report.section(f"Regression: coverage of 95% intervals, over all parameters and {runs} runs")
    for n in (3000, 50_000) if report.full else (3000,):
        for label, options in [
            ("known limit", {"lower": 0}),
            ("learned limit", {"within": "box"}),
            ("learned halfspace", {"within": "halfspace"}),
        ]:
            covered = []
            for seed in range(runs):
                rng = np.random.default_rng(report.first_seed + seed)
                y, X, truth, _ = survivors(n, rng, oblique="halfspace" in label)
                bounds = ut.regress(y, X, check=False, **options).conf_int()
                covered.append((bounds["lower"] < truth) & (truth < bounds["upper"]))
            report.row(f"{label}, n = {n:,}", np.mean(covered), at_least=0.93, at_most=0.97)
