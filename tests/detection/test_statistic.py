"""Every route against explicit features, built without the package's own bases."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import untruncate as ut
from untruncate.detection import Finite, bits, statistic


def on_atoms(atoms, masses):
    """Orthonormal polynomials of a finite law, by a QR factorisation."""
    root = np.sqrt(masses)[:, None]
    values = np.linalg.qr(root * np.vander(atoms, increasing=True))[0] / root
    return lambda j, x: values[np.searchsorted(atoms, x), j] if j < len(atoms) else None


def charlier(j, x, rate=3.0):
    terms = (math.comb(j, k) * special.poch(x - k + 1, k) * (-rate) ** -k for k in range(j + 1))
    return sum(terms) * math.sqrt(rate**j / math.factorial(j))


ATOMS, MASSES = [-1.0, 0.5, 2.0, 7.0], [0.4, 0.3, 0.29, 0.01]
LAWS = {
    "gaussian": (
        stats.norm(3, 2),
        lambda j, x: special.eval_hermitenorm(j, (x - 3) / 2) / math.sqrt(math.factorial(j)),
    ),
    "uniform": (
        stats.uniform(0, 4),
        lambda j, x: special.eval_legendre(j, x / 2 - 1) * math.sqrt(2 * j + 1),
    ),
    "exponential": (stats.expon(), special.eval_laguerre),
    "arcsine": (
        stats.beta(0.5, 0.5),
        lambda j, x: special.eval_chebyt(j, 2 * x - 1) * math.sqrt(2),
    ),
    "poisson": (stats.poisson(3), charlier),
    "cube": (stats.bernoulli(0.5), on_atoms([0, 1], [0.5, 0.5])),
    "biased": (stats.bernoulli(0.1), on_atoms([0, 1], [0.9, 0.1])),
    "atoms": (stats.rv_discrete(values=(ATOMS, MASSES)), on_atoms(ATOMS, MASSES)),
}


def draw(names, n_rows, seed):
    uniforms = np.random.default_rng(seed).random((len(names), n_rows))
    return np.column_stack([LAWS[name][0].ppf(u) for name, u in zip(names, uniforms, strict=True)])


def explicit_features(X, names, degree):
    features = []
    for columns in itertools.combinations_with_replacement(range(len(names)), degree):
        factors = [LAWS[names[c]][1](columns.count(c), X[:, c]) for c in set(columns)]
        if all(factor is not None for factor in factors):
            features.append(np.prod(factors, axis=0))
    return np.reshape(features, (-1, len(X)))


def explicit_scores(X, names, degree):
    scores = []
    for d in range(1, degree + 1):
        features = explicit_features(X, names, d)
        pairs = np.triu(features.T @ features, 1).sum()
        scores.append(pairs / math.sqrt(math.comb(len(X), 2) * max(len(features), 1)))
    return scores


def assert_routes_match(names, routes, n_rows, degree):
    X = draw(names, n_rows, seed=n_rows)
    expected = explicit_scores(X, names, degree)
    for route in ["auto", "features", "product", *routes]:
        scores = statistic(X, background=[LAWS[n][0] for n in names], degree=degree, route=route)
        np.testing.assert_allclose(scores, expected, rtol=1e-9, atol=1e-9, err_msg=route)


@given(
    st.lists(st.sampled_from(list(LAWS)), min_size=1, max_size=6),
    st.integers(2, 300),
    st.integers(1, 5),
)
def test_any_mix_of_columns(names, n_rows, degree):
    assert_routes_match(names, [], n_rows, degree)


@given(
    st.sampled_from(["gaussian", "cube"]), st.integers(1, 8), st.integers(2, 300), st.integers(1, 6)
)
def test_special_routes(name, dim, n_rows, degree):
    assert_routes_match([name] * dim, [name], n_rows, degree)


@pytest.mark.parametrize("dim", [64, 252, 253, 600])
def test_wide_cubes_with_opposite_rows(dim):
    X = 2 * draw(["cube"], 150 * dim, seed=dim).reshape(150, dim) - 1
    X[1] = -X[0]
    cube, product = (statistic(X, background="cube", route=r) for r in ("cube", "product"))
    np.testing.assert_allclose(cube, product, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("route", ["features", "product", "gaussian"])
def test_threads_change_no_bit(route):
    X = np.random.default_rng(0).normal(size=(2500, 14))
    assert np.array_equal(
        statistic(X, route=route, n_threads=1), statistic(X, route=route, n_threads=3)
    )


@pytest.mark.parametrize("family", [stats.norm, stats.uniform, stats.logistic])
@pytest.mark.parametrize(("loc", "scale"), [(0, 1e-8), (0, 1e8), (1e9, 1)])
def test_units(family, loc, scale):
    X = family().rvs((200, 3), random_state=0)
    moved = statistic(loc + scale * X, background=family(loc, scale))
    # Adding 1e9 rounds each value by 1e-7.
    np.testing.assert_allclose(moved, statistic(X, background=family()), atol=1e-4)


def test_a_correlated_gaussian_is_whitened():
    rng = np.random.default_rng(0)
    Z, root, mean = rng.normal(size=(100, 4)), rng.normal(size=(4, 4)), rng.normal(size=4)
    for law in (ut.Gaussian, stats.multivariate_normal):
        scores = statistic(mean + Z @ root.T, background=law(mean, root @ root.T))
        np.testing.assert_allclose(scores, statistic(Z), atol=1e-9)


def test_robust_mode_is_the_uniform_test_of_the_cdf():
    X = stats.cauchy().rvs((100, 3), random_state=0)
    expected = statistic(stats.cauchy().cdf(X), background=stats.uniform())
    np.testing.assert_allclose(statistic(X, background=stats.cauchy(), robust=True), expected)


def test_a_gap_in_the_support_is_integrated_exactly():
    law = stats.rv_histogram(([1, 0, 3], [0, 1, 5, 6]), density=False)
    X = law.rvs(size=(50, 1), random_state=0)
    z = (X - law.mean()) / law.std()
    expected = (z.sum() ** 2 - (z**2).sum()) / 2 / math.sqrt(math.comb(50, 2))
    assert statistic(X, background=law, degree=1)[0] == pytest.approx(expected, rel=1e-8)


def test_two_halves_is_the_inner_product_of_mean_features():
    names = ["gaussian", "uniform", "biased"]
    X = draw(names, 41, seed=0)
    features = np.vstack([explicit_features(X, names, d) for d in (1, 2, 3)])
    test = ut.detection.two_halves(X, background=[LAWS[n][0] for n in names], degree=3, epsilon=0.2)
    assert test.statistic == pytest.approx(features[:, :20].mean(1) @ features[:, 20:].mean(1))
    assert test.null_sd == pytest.approx(math.sqrt(len(features) / (20 * 21)))
    assert test.threshold == pytest.approx(0.25 / 16)


def test_the_default_degree_follows_the_moments():
    X = np.zeros((5, 1))
    assert [len(statistic(X, background=stats.t(df))) for df in (3, 5, 8, 9)] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("value", "background"),
    [
        (0, "cube"),
        (1.5, "uniform"),
        (0.5, bits(0.3)),
        (-1, stats.expon()),
        (2.5, stats.poisson(3)),
        (4, Finite([1, 2, 9])),
    ],
)
def test_values_off_the_support_are_named(value, background):
    X = np.ones((6, 3))
    X[4, 1] = value
    with pytest.raises(ValueError, match=r"row 4, column 'x1'.*support"):
        statistic(X, background=background)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"background": stats.t(5), "degree": 3}, ValueError, "degree=2 or robust"),
        ({"background": stats.cauchy()}, ValueError, "robust=True"),
        ({"background": stats.norm(0, -1)}, ValueError, "invalid parameters"),
        ({"background": stats.gamma}, TypeError, "needs its parameters"),
        ({"background": ["cube"] * 3}, ValueError, "3 laws"),
        ({"background": {"x0": "cube"}}, ValueError, "'x1'"),
        ({"background": ut.Gaussian([0, 0, 0])}, ValueError, "dimension 3"),
        ({"background": 3}, TypeError, "background must be"),
        ({"degree": 11}, ValueError, "at most 10"),
        ({"degree": 2.5}, TypeError, "whole number"),
        ({"route": "cube"}, ValueError, "route"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        statistic(np.ones((5, 2)), **options)


def test_too_many_features_and_overflow_are_refused():
    with pytest.raises(ValueError, match="would not fit"):
        statistic(np.ones((5, 1000)), route="features")
    with pytest.raises(ValueError, match="wild value"):
        statistic([[1e200, 0], [0, 1], [1, 1]])
