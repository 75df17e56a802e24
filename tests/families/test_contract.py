"""What every family must satisfy. A new family adds one line to CASES."""

import json
import pickle
from typing import Any, NamedTuple

import numpy as np
import pytest
from scipy import stats

import untruncate as ut
from untruncate._native import core
from untruncate.families import CustomFamily, Law, ParetoFamily, PolynomialFamily, PolynomialLaw

pytestmark = pytest.mark.filterwarnings("error::untruncate.UntruncateWarning")


class Case(NamedTuple):
    family: Any
    law: Law
    box: ut.Set
    halfspace: ut.Halfspace


def above(*limits, upper=None):
    return ut.Box(list(limits), upper)


QUARTIC = PolynomialLaw([0.3, 0.5, -0.25], [1, 2, 4])
QUARTIC_2D = PolynomialLaw([-0.25, -0.25, 0.3], [[4, 0], [0, 4], [1, 1]])
RAYLEIGH = CustomFamily(
    np.square,
    lambda theta, n, rng: rng.rayleigh((-2 * theta) ** -0.5, (n, 2)),
    [-1, -1],
    admits=lambda theta: theta < 0,
    log_partition=lambda theta: -np.log(-2 * theta).sum(),
    log_base=lambda x: np.log(np.maximum(x, 1e-300)).sum(axis=1),
)
COV = [[0.5, 0.2], [0.2, 0.3]]
CASES = {
    "gaussian": Case(
        "gaussian", ut.Gaussian([0, 1], COV), above(-0.5, None), ut.Halfspace([1, 1], 0.7)
    ),
    "exponential": Case(
        "exponential",
        ut.Exponential([1, 2]),
        above(0.5, None, upper=[None, 1]),
        ut.Halfspace([1, 1], 1.2),
    ),
    "lognormal": Case(
        "lognormal",
        ut.LogNormal([0, 1], COV),
        above(0.5, None, upper=[None, 4]),
        ut.Halfspace([1, 1], 3),
    ),
    "pareto": Case(
        ParetoFamily(1),
        ut.Pareto([5, 6]),
        above(1.2, None, upper=[None, 1.4]),
        ut.Halfspace([-1, -1], -2.7),
    ),
    "gamma": Case(
        "gamma", ut.Gamma([3, 2], [1, 2]), above(2, None, upper=[None, 2]), ut.Halfspace([1, 2], 4)
    ),
    "weibull": Case(
        "weibull",
        ut.Weibull([2, 1.3], [1, 2]),
        above(0.5, None, upper=[None, 4]),
        ut.Halfspace([2, 1], 3),
    ),
    "poisson": Case(
        "poisson", ut.Poisson([3, 6]), above(1, None, upper=[None, 7]), ut.Halfspace([1, 1], 8)
    ),
    "bernoulli": Case(
        "bernoulli", ut.Bernoulli([0.3, 0.5, 0.6]), ut.Box(0, 1), ut.Halfspace([1, 1, 1], 1)
    ),
    "quartic": Case(
        PolynomialFamily(exponents=[1, 2, 4]), QUARTIC, above(-1), ut.Halfspace([-1], -1.2)
    ),
    "quartic 2d": Case(
        PolynomialFamily(exponents=QUARTIC_2D.exponents),
        QUARTIC_2D,
        above(-0.5, None),
        ut.Halfspace([1, 1], -0.5),
    ),
    "custom": Case(RAYLEIGH, RAYLEIGH.law([-0.5, -2]), above(0.7, None), ut.Halfspace([1, 1], 1.5)),
}
every_family = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def draws(case, within, n=4000):
    return ut.Truncated(case.law, within).sample(n, rng=1)


def assert_recovers(fit, law):
    # Four standard errors: about one chance in 100 over all the fits of this file.
    assert np.abs((fit.params - law.parameters()) / fit.stderr).max() < 4


@every_family
def test_the_mean_score_is_the_gradient_of_the_log_mass(case):
    values, expected = case.law.parameters(), []
    for step in np.diag(0.05 * np.maximum(np.abs(values), 0.4)):
        up, down = (case.law.with_parameters(values + sign * step) for sign in (1, -1))
        rise = up.log_mass(case.halfspace, tolerance=2e-4) - down.log_mass(
            case.halfspace, tolerance=2e-4
        )
        expected.append(rise / (2 * step.sum()))
    # Both sides are integrals whose error, near 3e-4, is divided by a step near 0.04.
    np.testing.assert_allclose(case.law.log_mass_gradient(case.halfspace), expected, atol=0.04)


@pytest.mark.parametrize("name", [name for name in CASES if name not in ("gaussian", "lognormal")])
def test_the_score_is_the_gradient_of_the_log_density(name):
    frame, theta = CASES[name].law.member()
    rows = draws(CASES[name], ut.Everything(), 20)
    slopes = [
        (frame.law(theta + step).logpdf(rows) - frame.law(theta - step).logpdf(rows)) / 2e-5
        for step in 1e-5 * np.eye(len(theta))
    ]
    # The two differ by the gradient of the normaliser, which is the same for every row.
    gaps = core.scores_of(frame.native, theta, frame.rows(rows)) - np.transpose(slopes)
    np.testing.assert_allclose(gaps - gaps[0], 0, atol=1e-6)


@every_family
def test_draws_mass_and_moments_follow_the_density(case):
    truncated = ut.Truncated(case.law, case.halfspace, tolerance=1e-4)
    rows = truncated.sample(20_000, rng=2)
    assert case.halfspace.contains(rows).all()
    if case.family in ("poisson", "bernoulli"):
        axes, volume = [np.arange(40.0)] * case.law.dim, 1
    else:
        whole = case.law.sample(20_000, rng=3)
        low, high = np.minimum(whole.min(0), rows.min(0)), np.maximum(whole.max(0), rows.max(0))
        widths = (high - low) / [701, 809][: case.law.dim]
        axes = [np.arange(a + w / 2, b, w) for a, b, w in zip(low, high, widths, strict=True)]
        volume = widths.prod()
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, case.law.dim)
    weights = truncated.pdf(grid) * volume
    # The midpoint rule misses the far tails and a sliver along the edge.
    assert weights.sum() == pytest.approx(1, abs=4e-3)
    sd = rows.std(axis=0)
    np.testing.assert_allclose((weights @ grid - truncated.mean) / sd, 0, atol=0.02)
    np.testing.assert_allclose(
        (np.atleast_2d(np.cov(grid.T, aweights=weights, ddof=0)) - truncated.cov)
        / np.outer(sd, sd),
        0,
        atol=0.04,
    )
    edges = [
        np.unique(
            np.quantile(
                axis[np.searchsorted(axis, column).clip(0, len(axis) - 1)],
                [0.02, 0.3, 0.7, 0.98],
                method="lower",
            )
        )
        + (axis[1] - axis[0]) / 2
        for axis, column in zip(axes, rows.T, strict=True)
    ]
    bins = [np.r_[-np.inf, inner, np.inf] for inner in edges]
    expected = np.histogramdd(grid, bins, weights=weights)[0].ravel() * len(rows)
    seen, used = np.histogramdd(rows, bins)[0].ravel(), expected > 10
    assert stats.chi2.sf(((seen - expected)[used] ** 2 / expected[used]).sum(), used.sum()) > 1e-4


@every_family
@pytest.mark.parametrize("shape", ["box", "halfspace"])
def test_recovers_the_law_in_a_known_and_an_unknown_set(case, shape):
    within = getattr(case, shape)
    rows = draws(case, within)
    known = ut.fit(rows, within=within, family=case.family)
    assert_recovers(known, case.law)
    assert known.loglik == pytest.approx(known.truncated.logpdf(rows).sum(), abs=6)
    learned = ut.fit(rows, within=shape, family=case.family)
    # An edge converges faster than the parameters do, so learning it barely moves them.
    assert np.abs((learned.params - known.params) / known.stderr).max() < 1
    assert learned.mass == pytest.approx(known.mass, abs=0.03)
    assert (learned.conf_int().lower < learned.params).all() and str(learned.summary())


@every_family
def test_recovers_the_law_under_limits_that_differ_by_row(case):
    rows = case.law.sample(3000, rng=4)
    levels = np.vstack(
        [np.quantile(rows, [0.1, 0.3, 0.5], axis=0, method="lower"), rows.min(axis=0) - 1]
    )
    lower = levels[np.arange(len(rows)) % 4]
    kept = (rows >= lower).all(axis=1)
    fit = ut.fit(rows[kept], lower=lower[kept], family=case.family)
    assert_recovers(fit, case.law)
    share = fit.derived(0.9999).loc["share kept"]
    assert share.lower - 0.03 < kept.mean() < share.upper + 0.03


@every_family
def test_the_seed_alone_decides_the_result(case):
    truncated = ut.Truncated(case.law, case.halfspace)
    rows = truncated.sample(9000, rng=5, n_threads=1)
    assert np.array_equal(rows, truncated.sample(9000, rng=5, n_threads=3))
    options = {"within": case.halfspace, "family": case.family, "check": False}
    one, many = (ut.fit(rows[:1000], n_threads=count, **options) for count in (1, 3))
    assert one.params.equals(many.params)


@pytest.mark.parametrize("name", [name for name in CASES if name != "custom"])
def test_laws_and_fits_can_be_saved(name):
    case = CASES[name]
    restored = Law.from_dict(json.loads(json.dumps(case.law.to_dict())))
    assert repr(restored) == repr(case.law)
    fit = ut.fit(draws(case, case.box, 500), within=case.box, family=case.family)
    assert pickle.loads(pickle.dumps(fit)).summary() == fit.summary()
