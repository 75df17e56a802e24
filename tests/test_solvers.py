"""Gradient descent against Newton's method, and its projections against a general optimiser."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

import untruncate as ut
from untruncate._native import core

LAW = ut.Gaussian([1, -2, 0], [[2, 0.6, 0], [0.6, 1, -0.3], [0, -0.3, 1]])
BOX = ut.Box([0, -3.5, -1.5], [5, -1, 2])


def assert_same_fit(X, solver="psgd", **options):
    newton, descent = (
        ut.fit(X, solver=each, check=False, **options) for each in ("newton", solver)
    )
    free = newton.stderr > 0
    # Monte Carlo error is under a third of a standard error, so this is over three of its own.
    assert (np.abs(descent.params - newton.params)[free] <= newton.stderr[free]).all()
    assert descent.mass == pytest.approx(newton.mass, rel=0.05)
    return descent


@pytest.mark.parametrize(
    "within",
    [
        BOX,
        ut.Halfspace([1, 1, 0], 0),
        ut.Oracle(lambda x: x[:, 0] > x[:, 2] ** 2),
        ~ut.Box([0, -3, -1], [2, -1, 1]),
    ],
)
def test_gaussian_in_any_set(within):
    fit = assert_same_fit(ut.Truncated(LAW, within).sample(5000, rng=1), within=within)
    assert 0 < fit.monte_carlo_error < 1 / 3


@pytest.mark.parametrize(
    "options",
    [
        {"mean": LAW.mean},
        {"cov": LAW.cov},
        {"cov": "diagonal"},
        {"min_mass": 0.3},
        {"solver": ut.PSGD(repeats=1)},
        {"solver": ut.PSGD(batch_size=1, step_size=0.002, steps=60_000)},
    ],
)
def test_options(options):
    assert_same_fit(ut.Truncated(LAW, BOX).sample(2000, rng=1), within=BOX, **options)


@pytest.mark.parametrize(
    ("family", "law"),
    [
        ("exponential", ut.Exponential([0.01, 3])),
        ("gamma", ut.Gamma([3, 2], [1, 1])),
        ("poisson", ut.Poisson([3, 6])),
    ],
)
def test_other_families(family, law):
    within = ut.Halfspace(1 / law.mean, 1.5)
    assert_same_fit(ut.Truncated(law, within).sample(3000, rng=1), within=within, family=family)


def test_rounded_rows():
    X = np.round(np.random.default_rng(0).normal(65.5, 2.5, 100_000))
    assert_same_fit(X[X >= 65], within=ut.Box(65, np.inf))


def test_threads_and_units_change_nothing():
    X = ut.Truncated(LAW, BOX).sample(1000, rng=1)
    first = ut.fit(X, within=BOX, solver="psgd", n_threads=1)
    assert ut.fit(X, within=BOX, solver="psgd", n_threads=3).params.equals(first.params)
    tiny = ut.fit(X / 2**27, within=ut.Box(BOX.lower / 2**27, BOX.upper / 2**27), solver="psgd")
    np.testing.assert_allclose(tiny.mean * 2**27, first.mean, atol=1e-9)


def test_no_finite_maximum_is_an_error():
    X = np.random.default_rng(0).beta(0.6, 0.6, size=2000)
    with pytest.raises(ut.EstimationError, match="no finite maximum"):
        ut.fit(X, within=ut.Box(0, 1), solver="psgd", check=False)


def test_a_min_mass_far_above_the_truth_is_an_error():
    within = ut.Box(1, np.inf)
    X = ut.Truncated(ut.Gaussian(), within).sample(20_000, rng=1)
    with pytest.raises(ut.EstimationError, match="min_mass"):
        ut.fit(X, within=within, solver="psgd", min_mass=0.99, check=False)


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_the_gaussian_projection_is_the_nearest_point(seed):
    alpha, root = 0.9, np.sqrt(2)
    bound, start = 4 * (1 - np.log(alpha)) / alpha**2, np.array([0, 0, 1 / root, 0, 1 / root])

    def slack(theta):
        precision = np.array([[root * theta[2], theta[3]], [theta[3], root * theta[4]]])
        sizes = map(np.linalg.norm, (theta[:2], precision - np.eye(2), theta - start))
        return [*(bound - size for size in sizes), np.linalg.eigvalsh(precision)[0] - 1 / bound]

    point = 5 * np.random.default_rng(seed).normal(size=5)
    ours = core.ParameterSet.gaussian(2, start, alpha).nearest(point)
    peer = optimize.minimize(
        lambda theta: np.sum((theta - point) ** 2),
        start,
        constraints={"type": "ineq", "fun": slack},
        tol=1e-12,
    )
    assert min(slack(ours)) > -1e-9
    # The optimiser's finite differences limit its own accuracy.
    assert np.sum((ours - point) ** 2) <= peer.fun + 1e-4


def test_the_exponential_projection_keeps_rates_in_their_range():
    nearest = core.ParameterSet.exponential(3, 0.4).nearest([5.0, -1.0, -30.0])
    np.testing.assert_allclose(nearest, [-0.05, -1, -20])


def test_bad_options():
    X = np.arange(1.0, 30)
    with pytest.raises(ValueError, match="solver must be"):
        ut.fit(X, solver="sgd")
    with pytest.raises(ValueError, match="mass fixed"):
        ut.fit(X, within=ut.Box(0, 50), solver="psgd", mass=0.5)
    with pytest.raises(ValueError, match="exponential family"):
        ut.fit(X, within=ut.Box(0, 50), solver="psgd", family="weibull")
    with pytest.raises(ValueError, match="batch_size"):
        ut.PSGD(batch_size=0)
