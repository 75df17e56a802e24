"""One column, against mpmath and SciPy."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats
from statsmodels.tools.numdiff import approx_hess

import untruncate as ut
from untruncate.families import PolynomialFamily, PolynomialLaw

INF = np.inf


def gamma_between(shape, a, b):
    """A difference of whichever tails are small."""
    if a < shape:
        return mpmath.gammainc(shape, 0, b) - mpmath.gammainc(shape, 0, a)
    return mpmath.gammainc(shape, a) - mpmath.gammainc(shape, b)


def gamma_part(shape, rate):
    """Each part gives the integral of x**k times the density from a to b."""
    shape, rate = mpmath.mpf(shape), mpmath.mpf(rate)
    return lambda k, a, b: (
        gamma_between(shape + k, rate * a, rate * b) / mpmath.gamma(shape) / rate**k
    )


def weibull_part(shape, scale):
    shape = mpmath.mpf(shape)
    return lambda k, a, b: (
        scale**k * gamma_between(1 + k / shape, (a / scale) ** shape, (b / scale) ** shape)
    )


def pareto_part(index):
    return lambda k, a, b: index * (a ** (k - index) - b ** (k - index)) / (index - k)


def lognormal_part(k, a, b):
    return mpmath.exp(k * k / 2) * (mpmath.ncdf(k - mpmath.log(a)) - mpmath.ncdf(k - mpmath.log(b)))


@pytest.mark.parametrize(
    ("law", "part", "lower", "upper"),
    [
        (ut.Exponential(2), gamma_part(1, 2), 0, INF),
        (ut.Exponential(2), gamma_part(1, 2), 5000, INF),
        (ut.Exponential(1e-8), gamma_part(1, 1e-8), 1, 3),
        (ut.Gamma(0.02, 3), gamma_part(0.02, 3), 0, INF),
        (ut.Gamma(2.5, 1e8), gamma_part(2.5, 1e8), 1e-5, INF),
        (ut.Gamma(4000), gamma_part(4000, 1), 1000, 3000),
        (ut.Gamma(3), gamma_part(3, 1), 0, 1e-30),
        (ut.Weibull(0.3, 2), weibull_part(0.3, 2), 0, INF),
        (ut.Weibull(7, 2), weibull_part(7, 2), 5, INF),
        (ut.Pareto(2.01), pareto_part(2.01), 1e30, INF),
        (ut.Pareto(0.4), pareto_part(0.4), 2, 1e9),
        (ut.LogNormal(), lognormal_part, 1e12, INF),
        (ut.LogNormal(), lognormal_part, 0.5, 0.501),
    ],
)
def test_mass_moments_and_quantiles_hold_in_far_tails(law, part, lower, upper):
    truncated = ut.Truncated(law, ut.Box(lower, upper))
    levels = np.array([1e-4, 0.3, 0.9, 1 - 1e-4])
    quantiles = truncated.ppf(levels)
    with mpmath.workdps(60):
        a, b = mpmath.mpf(lower), mpmath.mpf(upper)
        mass, first, second = (part(k, a, b) for k in range(3))
        expected = [mpmath.log(mass), first / mass, second / mass - (first / mass) ** 2]
        shares = [float(part(0, a, mpmath.mpf(x)) / mass) for x in quantiles]
    found = [truncated.log_mass, truncated.mean[0], truncated.cov[0, 0]]
    np.testing.assert_allclose(found[0], float(expected[0]), rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(found[1:], np.array(expected[1:], float), rtol=1e-9)
    # A quantile just inside a far limit has few digits left to differ from it by.
    np.testing.assert_allclose([shares, truncated.cdf(quantiles)], [levels, levels], rtol=1e-7)
    assert stats.kstest(truncated.cdf(truncated.sample(2000, rng=0)[:, 0]), "uniform").pvalue > 1e-3


@given(st.floats(0.3, 50), st.floats(-80, -1))
def test_extreme_quantiles_of_a_gamma(shape, log_level):
    truncated = ut.Truncated(ut.Gamma(shape), ut.Everything())
    levels = [10**log_level, 1 - 10 ** max(log_level, -15)]
    expected = [stats.gamma.ppf(levels[0], shape), stats.gamma.isf(1 - levels[1], shape)]
    np.testing.assert_allclose(truncated.ppf(levels), expected, rtol=1e-9)


def test_ends_gaps_and_infinite_moments():
    gapped = ut.Truncated(ut.Exponential(), ut.Box(1, 2) | ut.Box(3, None))
    first = (np.exp(-1) - np.exp(-2)) / (np.exp(-1) - np.exp(-2) + np.exp(-3))
    np.testing.assert_allclose(gapped.cdf([-INF, 0, 2.5, INF, np.nan]), [0, 0, first, 1, np.nan])
    np.testing.assert_allclose(
        gapped.ppf([0, first + 1e-9, 1, np.nan]), [1, 3, INF, np.nan], rtol=1e-7
    )
    np.testing.assert_array_equal(
        ut.Gamma(2).logpdf([-1, 0, INF, np.nan]), [-INF, -INF, -INF, np.nan]
    )
    law = ut.Pareto([1, 2, 3])
    np.testing.assert_allclose([law.mean, law.cov.diagonal()], [[INF, 2, 1.5], [INF, INF, 0.75]])
    with pytest.raises(ut.EstimationError, match="no mass"):
        ut.Truncated(ut.Exponential(), ut.Box(None, -1)).sample(1)


@pytest.mark.parametrize(
    ("rate", "within"),
    [
        (0.01, ut.Box(1, None)),
        (3, ut.Box(200, None)),
        (5e4, ut.Box(None, 49_000)),
        (6, ut.Oracle(lambda x: x[:, 0] % 2 == 1)),
        (4, ~ut.Halfspace([1], 3)),
    ],
)
def test_poisson_matches_direct_sums(rate, within):
    counts = np.arange(50_000.0)
    counts = counts[within.contains(counts[:, None])]
    logs = stats.poisson.logpmf(counts, rate)
    log_mass = np.logaddexp.reduce(logs)
    weights, truncated = np.exp(logs - log_mass), ut.Truncated(ut.Poisson(rate), within)
    # Log factorials of 50,000 are rounded at 1e-10.
    assert truncated.log_mass == pytest.approx(log_mass, rel=1e-9)
    assert truncated.mean[0] == pytest.approx(weights @ counts, rel=1e-9)
    levels = np.array([1e-40, 0.2, 0.999])
    quantiles = counts[np.searchsorted(weights.cumsum(), levels)]
    np.testing.assert_array_equal(truncated.ppf(levels), quantiles)
    np.testing.assert_allclose(
        truncated.cdf(quantiles + 0.5), [weights[counts <= q].sum() for q in quantiles], rtol=1e-8
    )


@pytest.mark.parametrize("coefficients", [[0, 0, -1], [0.5, 9, -1], [3e4, 0, -1e20]])
def test_a_quartic_density_with_one_peak_or_two(coefficients):
    law, unit = PolynomialLaw(coefficients, [1, 2, 4]), (-coefficients[2]) ** -0.25
    x = np.linspace(-6, 6, 60_001) * unit
    cdf = integrate.cumulative_simpson(
        np.exp(np.polyval([coefficients[2], 0, *coefficients[1::-1], 0], x)), x=x, initial=0
    )
    np.testing.assert_allclose(
        ut.Truncated(law, ut.Everything()).cdf(x[::3000]), cdf[::3000] / cdf[-1], atol=1e-10
    )
    assert (
        stats.kstest(
            np.interp(law.sample(200_000, rng=0)[:, 0], x, cdf / cdf[-1]), "uniform"
        ).pvalue
        > 1e-3
    )


FROZEN = {
    "gaussian": (lambda p: stats.norm(p[0], p[1] ** 0.5), [3, 2]),
    "exponential": (lambda p: stats.expon(scale=1 / p[0]), [0.5]),
    "gamma": (lambda p: stats.gamma(p[0], scale=1 / p[1]), [3, 1]),
    "weibull": (lambda p: stats.weibull_min(p[0], scale=p[1]), [1.5, 3]),
    "lognormal": (lambda p: stats.lognorm(p[1] ** 0.5, scale=np.exp(p[0])), [1, 0.4]),
}


@pytest.mark.parametrize("family", FROZEN)
@pytest.mark.parametrize("step", [0, 0.5])
def test_limits_by_row_and_rounding_match_scipy(family, step):
    make, truth = FROZEN[family]
    rng = np.random.default_rng(1)
    x, lower = make(truth).rvs(600, random_state=rng), rng.integers(0, 5, 600) / 2
    x, upper = np.round(x / step) * step if step else x, lower + 6
    x, lower, upper = (values[(x >= lower) & (x <= upper)] for values in (x, lower, upper))

    def loss(params):
        law = make(params)
        seen = (law.cdf(x + step / 2) - law.cdf(x - step / 2)) / step if step else law.pdf(x)
        return -np.log(seen / (law.cdf(upper + step / 2) - law.cdf(lower - step / 2))).sum()

    fit = ut.fit(x, within=ut.Box(lower, upper), family=family, resolution=step)
    best = optimize.minimize(loss, fit.params * 1.05, method="Nelder-Mead", tol=1e-10)
    np.testing.assert_allclose(fit.params, best.x, rtol=1e-5)
    assert fit.loglik == pytest.approx(-best.fun, rel=1e-10)
    np.testing.assert_allclose(
        fit.cov_params(), np.linalg.inv(approx_hess(best.x, loss)), rtol=1e-3
    )


@pytest.mark.parametrize(
    "family", ["exponential", "gamma", "weibull", "lognormal", "pareto", PolynomialFamily(4)]
)
@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_units_do_not_matter(family, scale):
    x = ut.Truncated(ut.Weibull(3, 2), ut.Box(1.2, None)).sample(2000, rng=2)
    x = (
        np.minimum(x, 9)
        if isinstance(family, str)
        else ut.Truncated(PolynomialLaw([-1], [4], center=1.8), ut.Box(1.2, None)).sample(
            2000, rng=2
        )
    )
    plain, scaled = (ut.fit(k * x, lower=1.2 * k, family=family, check=False) for k in (1, scale))
    np.testing.assert_allclose(scaled.mean, scale * plain.mean, rtol=1e-7)
    assert scaled.loglik + len(x) * np.log(scale) == pytest.approx(plain.loglik, rel=1e-8)


@pytest.mark.parametrize("shape", [0.4, 1.3, 6])
def test_a_weibull_far_above_a_cut_matches_its_profile_likelihood(shape):
    cut = np.log(100) ** (1 / shape)
    ratios = ut.Truncated(ut.Weibull(shape), ut.Box(cut, None)).sample(5000, rng=4)[:, 0] / cut

    def loss(k):
        return np.log(np.mean(ratios**k - 1) / k) - k * np.log(ratios).mean()

    best = optimize.minimize_scalar(loss, bounds=(0.01, 20), options={"xatol": 1e-9})
    assert ut.fit(cut * ratios, lower=cut, family="weibull").law.shape == pytest.approx(
        best.x, rel=1e-5
    )


def test_a_distant_origin_does_not_matter():
    x = ut.Exponential(2).sample(2000, rng=3)
    assert ut.fit(x + 1e9, lower=1e9, family="exponential").law.rate == pytest.approx(
        1 / x.mean(), rel=1e-5
    )
    x = PolynomialLaw([-1], [4]).sample(2000, rng=3)
    near, far = (
        ut.fit(x + shift, lower=shift - 2, family=PolynomialFamily(4)) for shift in (0, 1e9)
    )
    np.testing.assert_allclose([far.mean - 1e9, far.cov[0]], [near.mean, near.cov[0]], atol=1e-5)
