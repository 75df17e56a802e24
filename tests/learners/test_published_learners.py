import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special
from sklearn.tree import DecisionTreeClassifier

import untruncate as ut
from untruncate._native import core
from untruncate.learners import ERM, BoundingBox, L1Regression, MinimumMass, ThirdMoment

LAW = ut.Gaussian([1, -2], [[2, 0.9], [0.9, 1]])
PLANE = ut.Halfspace([1, -0.5], 2)


def rows(within, n):
    return ut.Truncated(LAW, within).sample(n, rng=1)


def assert_corrects(fit, X, share):
    """The fit leaves at most this share of the error in the plain mean."""
    assert np.linalg.norm(fit.mean - LAW.mean) < share * np.linalg.norm(X.mean(axis=0) - LAW.mean)


@settings(max_examples=15)
@given(st.integers(30, 300), st.integers(1, 3), st.integers(1, 3), st.booleans())
def test_the_l1_fit_solves_its_linear_program(n, dim, degree, binary):
    rng = np.random.default_rng(n)
    X, y = rng.normal(size=(n, dim)), rng.normal(size=n)
    y = (y + X[:, 0] > 0) * 1.0 if binary else y
    powers = ut.monomial_exponents(dim, degree)
    features = (
        special.eval_hermitenorm(powers, X[:, None]) / np.sqrt(special.factorial(powers))
    ).prod(axis=2)
    dual = optimize.linprog(-y, A_eq=features.T, b_eq=np.zeros(len(powers)), bounds=(-1, 1))
    fitted = core.fit_l1_polynomial(X, y, degree, 1e-8, 1)
    assert np.abs(y - features @ fitted).sum() == pytest.approx(-dual.fun, abs=1e-7 * n)


def test_l1_regression_corrects_most_of_the_bias_in_any_units():
    X = rows(PLANE, 20_000)
    fit, moved = (
        ut.fit(each, within=L1Regression(degree=4), check=False) for each in (X, 1e-8 * X)
    )
    assert_corrects(fit, X, 0.3)
    np.testing.assert_allclose(1e8 * moved.mean, fit.mean, atol=1e-3)


def test_l1_regression_of_too_low_a_degree_says_so():
    fit = ut.fit(rows(PLANE, 2000), within=L1Regression(degree=1, rho=0.1), check=False)
    assert isinstance(fit.survival_set, ut.Everything)
    assert "constant" in " ".join(fit.notes)


def test_bounding_box():
    X = rows(ut.Box([0, -4], [6, -1]), 10_000)
    fit = ut.fit(X, within=BoundingBox())
    assert np.array_equal([fit.survival_set.lower, fit.survival_set.upper], [X.min(0), X.max(0)])
    assert_corrects(fit, X, 0.3)


def test_third_moment_finds_the_normal_of_correlated_rows_or_exits():
    # Cube roots magnify the noise in a moment near 0, so both whitened columns must matter.
    plane = ut.Halfspace([0.7, 1], -1.3)
    X = rows(plane, 400_000)
    normal = ut.fit(X, within=ThirdMoment(), check=False).survival_set.normal
    assert normal == pytest.approx(plane.normal, abs=0.05)
    for data, learner in [(LAW.sample(5000, rng=1), ThirdMoment()), (X, ThirdMoment(threshold=5))]:
        assert isinstance(ut.fit(data, within=learner, check=False).survival_set, ut.Everything)


def test_erm_fits_a_copy_of_the_classifier():
    X, tree = rows(ut.Box([1, -np.inf], np.inf), 10_000), DecisionTreeClassifier(max_depth=1)
    fit = ut.fit(X, within=ERM(tree), check=False)
    assert not hasattr(tree, "tree_")
    assert_corrects(fit, X, 0.2)
    assert pickle.loads(pickle.dumps(fit)).survival_set.contains([[0.9, 0], [1.1, 0]]).tolist() == [
        False,
        True,
    ]


def test_minimum_mass_takes_the_smallest_set_that_holds_the_rows():
    X = rows(PLANE, 2000)
    candidates = [
        ut.Everything(),
        ut.Halfspace([1, -0.5], 2.1),
        PLANE,
        lambda x: x @ [1, -0.5] > 1.5,
    ]
    assert ut.fit(X, within=MinimumMass(candidates)).survival_set.offset == 2
    with pytest.raises(ut.EstimationError, match="no candidate"):
        ut.fit(X, within=MinimumMass(candidates[1:2]))


def test_the_split_learns_and_fits_on_different_rows():
    class Recorder:
        def learn(self, X):
            self.seen = X.copy()
            return PLANE

    X, recorder = np.asarray(sorted(rows(PLANE, 9000).tolist())), Recorder()
    split, whole = ut.fit(X, within=recorder, split=True, solver="psgd"), ut.fit(X, within=PLANE)
    assert len(recorder.seen) == split.n_rows == 3000
    assert not np.allclose(split.mean, ut.fit(recorder.seen, within=PLANE, solver="psgd").mean)
    assert (np.abs(split.params - whole.params) < 3 * split.stderr).all()
    assert np.median(split.stderr / whole.stderr) == pytest.approx(math.sqrt(3), rel=0.3)


def test_algorithm_2_for_exponentials():
    law = ut.Exponential([1, 2])
    X = ut.Truncated(law, ut.Halfspace([-1, -2], -3)).sample(60_000, rng=1)
    fit = ut.fit(
        X, within=L1Regression(6), family="exponential", solver="psgd", split=True, check=False
    )
    assert np.abs(fit.mean / law.mean - 1).max() < 0.5 * np.abs(X.mean(axis=0) / law.mean - 1).min()


def test_bad_options():
    X = np.random.default_rng(0).normal(size=(500, 30))
    with pytest.raises(ValueError, match="46376 terms"):
        ut.fit(X, within=L1Regression(4))
    with pytest.raises(ValueError, match="known"):
        ut.fit(X, within=ut.Everything(), split=True)
    with pytest.raises(ValueError, match="rho"):
        L1Regression(rho=1)
    with pytest.raises(TypeError, match="instance"):
        ERM(DecisionTreeClassifier)
    with pytest.raises(TypeError, match="candidate 1"):
        MinimumMass([PLANE, 3])
