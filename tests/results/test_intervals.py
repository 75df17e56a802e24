"""Profile intervals against a general optimiser, and the coverage of the share kept."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import untruncate as ut
from untruncate.results.intervals import profile_bounds
from untruncate.uncertainty import DenseUncertainty

LAW = ut.Gaussian([1.0, -2.0], [[1.0, 0.6], [0.6, 2.0]])


def natural(values):
    precision = np.linalg.inv([[values[2], values[3]], [values[3], values[4]]])
    return np.append(precision @ values[:2], precision[np.triu_indices(2)])


def plain(theta):
    cov = np.linalg.inv([[theta[2], theta[3]], [theta[3], theta[4]]])
    return np.append(cov @ theta[:2], cov[np.triu_indices(2)])


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 2**31))
def test_a_bound_is_the_extreme_over_an_ellipsoid_of_natural_parameters(seed):
    root = np.random.default_rng(seed).normal(size=(5, 5))
    root *= 0.45 / np.linalg.norm(root, 2)  # Far from linear, but inside the family.
    values = LAW.parameters()
    slopes = [(natural(values + h) - natural(values - h)) / 2e-6 for h in 1e-6 * np.eye(5)]
    arms = np.transpose(slopes) @ root

    def extreme(p, sign):
        def loss(u):
            return -sign * plain(natural(values) + arms @ u / np.linalg.norm(u))[p]

        return -sign * optimize.minimize(loss, sign * root[p]).fun

    expected = np.array([[extreme(p, sign) for sign in (-1, 1)] for p in range(5)])
    found = profile_bounds(LAW, DenseUncertainty(root @ root.T), 1.0)
    # A climb stops with 0.5% of its way left, to first order.
    assert found - values[:, None] == pytest.approx(expected - values[:, None], rel=0.01)


def test_an_unbounded_variance_opens_the_sides_that_it_carries_along():
    # The precision changes by a multiple of (1, 0)(1, 0)', so the covariance's first column grows.
    arm = np.array([-0.1, -0.06, 1.0, 0.6, 0.36])
    bounds = profile_bounds(LAW, DenseUncertainty(np.outer(arm, arm)), 1.5)
    expected = [[True, False]] * 2 + [[False, True]] * 3
    assert np.isinf(bounds).tolist() == expected
    assert bounds[2, 0] == pytest.approx(1 / 2.5)


def test_a_fixed_parameter_keeps_its_value_when_others_are_unbounded():
    rows = ut.Truncated(ut.Gaussian([0, 0], 1.0), ut.Box([-0.3, -9], [0.3, 9])).sample(200, rng=1)
    fit = ut.fit(rows, within=ut.Box([-0.3, -9], [0.3, 9]), mean=0, cov="diagonal", check=False)
    assert np.isinf(fit.conf_int().to_numpy()).sum(axis=1).tolist() == [0, 0, 1, 0, 0]


def test_a_correlation_is_open_where_its_covariance_is():
    slab = ut.Box([-0.3, -np.inf], [0.3, np.inf])
    fit = ut.fit(ut.Truncated(LAW, slab).sample(300, rng=0), within=slab, check=False)
    assert fit.conf_int().upper.iloc[3] == np.inf
    assert fit.derived().upper.iloc[2] == 1


@pytest.mark.parametrize("level", [0.9, 0.9999])
def test_a_regressions_bounds_are_those_of_its_natural_parameters(level):
    rng = np.random.default_rng(1)
    x = rng.normal(size=1500)
    y = 0.5 * x + rng.normal(size=1500)
    fit = ut.regress(y[np.abs(y) < 0.9], x[np.abs(y) < 0.9], lower=-0.9, upper=0.9)
    values, sigma = fit.params.to_numpy(), fit.sigma
    slopes = np.eye(3) / sigma**2
    slopes[:, 2] = -2 * np.append(values[:2], 1) / sigma**3
    sphere = rng.normal(size=(400_000, 3))
    sphere *= stats.norm.ppf(0.5 + level / 2) / np.linalg.norm(sphere, axis=1, keepdims=True)
    arms = slopes @ np.linalg.cholesky(fit.cov_params())
    thetas = np.append(values[:2], 1) / sigma**2 + sphere @ arms.T
    thetas = thetas[thetas[:, 2] > 0]
    plain = np.column_stack([thetas[:, :2] / thetas[:, 2:], thetas[:, 2] ** -0.5])
    expected = np.transpose([plain.min(axis=0), plain.max(axis=0)])
    found = fit.conf_int(level, method="profile").to_numpy()
    # The points lie about 0.005 apart on the sphere, which leaves an error of that squared.
    assert found[np.isfinite(found)] == pytest.approx(expected[np.isfinite(found)], abs=1e-3)
    assert (np.abs(expected[np.isinf(found)]) > 20).all()
    assert np.isinf(found).any() == (level > 0.99)


def covers_share(fit, share):
    _, lower, upper = fit.derived().loc["share kept"]
    return lower <= share <= upper


@pytest.mark.parametrize("entry", ["fit", "regress"])
def test_the_share_kept_by_a_cut_before_rounding(entry):
    rng, covered = np.random.default_rng(0), []
    for edge in np.linspace(-0.4, 0, 100, endpoint=False):
        x = rng.normal(size=4000)
        y = 0.6 * x + 0.8 * rng.normal(size=4000)
        x, y = x[y > edge], np.round(y[y > edge] / 0.4) * 0.4
        with warnings.catch_warnings(action="ignore"):
            fit = ut.fit(y, within="box") if entry == "fit" else ut.regress(y, x, within="box")
        covered.append(covers_share(fit, stats.norm.sf(edge)))
    # Three binomial standard errors under 95%.
    assert np.mean(covered) > 0.88


def test_the_share_kept_when_some_covariates_almost_never_pass():
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        x = rng.normal(size=4000)
        y = 0.95 * x + 0.0975**0.5 * rng.normal(size=4000)
        covered.append(covers_share(fit := ut.regress(y[y > 0], x[y > 0], lower=0), 0.5))
    # As above. Counting each row by its chance alone covers under half of the time.
    assert np.mean(covered) > 0.88
    assert ut.Regression.from_dict(fit.to_dict()).derived().equals(fit.derived())


def test_survey_intervals_cover_when_a_few_rows_carry_most_of_the_weight():
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        x = rng.normal(size=1500)
        x = x[x > -0.5]
        fit = ut.fit(x, lower=-0.5, weights=rng.lognormal(0, 1.5, len(x)), check=False)
        low, high = fit.conf_int().to_numpy().T
        covered.append((low < [0, 1]) & (high > [0, 1]))
    # The bare sandwich covers 0.90; 0.925 is over two standard errors under 0.95.
    assert np.mean(covered, axis=0).min() > 0.925


def test_a_weibull_scale_peaks_on_the_flank_of_its_region():
    law, root = ut.Weibull(1.2, 17), np.array([[0.5, 0], [4.8, 0.7]])
    angles = np.linspace(0, 2 * np.pi, 400)
    points = [law.moved(2 * root @ [np.cos(angle), np.sin(angle)]) for angle in angles]
    highest = max(point[1] for point in points if point is not None)
    # Nine angles a quadrant come this near; the end of the region lies a tenth lower.
    found = profile_bounds(law, DenseUncertainty(root @ root.T), 2.0)[1, 1]
    assert found == pytest.approx(highest, rel=0.005)
