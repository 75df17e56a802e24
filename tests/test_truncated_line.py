"""One-dimensional truncated Gaussians against mpmath."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import untruncate as ut

INF = np.inf


def line(mean, sd, lower, upper):
    return ut.Truncated(ut.Gaussian(mean, sd**2), ut.Box(lower, upper))


def exact_mass(a, b):
    return mp.ncdf(-a) - mp.ncdf(-b) if a > 0 else mp.ncdf(b) - mp.ncdf(a)


@pytest.mark.parametrize(
    ("mean", "sd", "lower", "upper", "right_mean", "right_variance"),
    [
        (2, 2, 0, INF, 2.57519994187836, 2.51874514310642),
        (0, 1, 10, 11, 10.098068374933, 0.0094207719023365),
        (0, 1, -11, -10, -10.098068374933, 0.0094207719023365),
        (0, 1, 100, 101, 100.009998000999, 9.99400499482635e-5),
        (0, 1, -101, -100, -100.009998000999, 9.99400499482635e-5),
        (0, 1, 9, INF, 9.10852310500287, 0.0115147906547171),
        (0, 1, 1000, INF, 1000.000999998, 9.9999400005e-7),
        (1, 0.1, 0, 1, 0.920211543919713, 0.00363380227632419),
    ],
)
def test_inputs_that_have_broken_other_libraries(
    mean, sd, lower, upper, right_mean, right_variance
):
    truncated = line(mean, sd, lower, upper)
    assert truncated.mean[0] == pytest.approx(right_mean, rel=1e-11)  # The digits given.
    assert truncated.cov[0, 0] == pytest.approx(right_variance, rel=1e-10)
    draws = truncated.sample(1000, rng=0)
    assert lower <= draws.min() and draws.max() <= upper and np.isfinite(draws).all()


def test_log_density_inside_and_outside_in_one_call():
    values = line(1, 0.1, 0, INF).logpdf([1, -1, INF, np.nan])
    np.testing.assert_allclose(values, [1.38364655978937, -INF, -INF, np.nan], rtol=1e-13)


@settings(max_examples=300)
@given(
    st.one_of(st.floats(-6, 6), st.floats(-1e4, 1e4), st.just(0.0)),
    st.one_of(st.floats(-8, 2).map(lambda power: 10**power), st.just(INF)),
    st.sampled_from([(0, 1), (3.5, 0.25), (-1e3, 16)]),
    st.booleans(),
    st.one_of(st.floats(0.001, 0.999), st.sampled_from([1e-12, 1e-6, 1 - 1e-9])),
)
def test_mass_moments_and_quantiles_to_nine_digits(start, width, law, mirrored, level):
    mean, sd = law
    lower, upper = mean + sd * start, mean + sd * (start + width)
    if mirrored:
        lower, upper = 2 * mean - upper, 2 * mean - lower
    truncated = line(mean, sd, lower, upper)
    with mp.workdps(90):
        a, b = ((mp.mpf(limit) - mean) / sd for limit in (lower, upper))
        mass = exact_mass(a, b)
        first = (mp.npdf(a) - mp.npdf(b)) / mass
        second = (
            1 + sum(sign * z * mp.npdf(z) for sign, z in ((1, a), (-1, b)) if mp.isfinite(z)) / mass
        )
        variance = float(sd**2 * (second - first**2))
        assert truncated.log_mass == pytest.approx(float(mp.log(mass)), rel=1e-11, abs=1e-300)
        assert truncated.cov[0, 0] == pytest.approx(variance, rel=1e-9, abs=0)
        # A mean that cancels to zero has no relative error; then the spread sets the scale.
        assert truncated.mean[0] == pytest.approx(
            float(mean + sd * first), rel=1e-9, abs=1e-13 * variance**0.5
        )
        x = float(truncated.ppf(level))
        z = (mp.mpf(x) - mean) / sd
        reached = exact_mass(a, z) / mass
        assert (
            abs(reached - level) * mass / mp.npdf(z) * sd <= 1e-9 * abs(x) + 1e-15 * variance**0.5
        )
        assert truncated.cdf(x) == pytest.approx(float(reached), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "limits",
    [
        (-INF, INF),
        (0, INF),
        (-INF, 0.3),
        (-1, 2),
        (-0.4, 0.3),
        (0.3, 2),
        (0.5, 0.7),
        (0.6, INF),
        (-5, -4),
        (40, INF),
        (3, 3.001),
    ],
)
def test_draws_follow_the_law_into_both_tails(limits):
    draws = line(0, 1, *limits).sample(2_000_000, rng=5)[:, 0]
    # Bins of equal mass, with more out to 1e-5 at each end, where a faulty tail method would show.
    ends = np.array([1e-5, 1e-4, 1e-3, 3e-3])
    levels = np.concatenate([[0], ends, np.linspace(0.01, 0.99, 99), 1 - ends[::-1], [1]])
    counts = np.bincount(
        np.searchsorted(stats.truncnorm(*limits).ppf(levels[1:-1]), draws),
        minlength=len(levels) - 1,
    )
    assert stats.chisquare(counts, np.diff(levels) * len(draws)).pvalue > 1e-4
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 4.5 / np.sqrt(len(draws))


@pytest.mark.parametrize(
    "within",
    [
        ut.Box(None, -1) | ut.Box(0.5, 2),
        ~ut.Ellipsoid([-0.25], 0.75**2) & ut.Halfspace([-1], -2),
        ut.PolynomialSet({3: -1, 2: 1.5, 1: 1.5, 0: -1}),
        ut.Oracle(lambda x: (x[:, 0] <= -1) | (np.abs(x[:, 0] - 1.25) <= 0.75)),
    ],
)
def test_a_union_of_intervals_is_exact_however_it_is_written(within):
    def below(x):
        return (
            stats.norm.cdf(np.minimum(x, -1))
            + stats.norm.cdf(np.clip(x, 0.5, 2))
            - stats.norm.cdf(0.5)
        )

    truncated, points = ut.Truncated(ut.Gaussian(0, 1), within), np.array([-3, -1.2, 0.7, 1.9])
    assert truncated.mass == pytest.approx(below(2), rel=1e-12)
    assert truncated.mass_error == 0
    np.testing.assert_allclose(
        truncated.cdf([*points, 0, 5]), below([*points, 0, 5]) / below(2), rtol=1e-12
    )
    np.testing.assert_allclose(truncated.ppf(below(points) / below(2)), points, rtol=1e-10)
    assert (
        stats.kstest(truncated.sample(200_000, rng=0)[:, 0], lambda x: below(x) / below(2)).pvalue
        > 1e-4
    )


def test_quantiles_at_the_ends():
    assert list(line(0, 1, -1, INF).ppf([0, 1])) == [-1, INF]
    with pytest.raises(ValueError, match="between 0 and 1"):
        line(0, 1, -1, INF).ppf(1.5)
