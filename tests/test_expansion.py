import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import PolynomialFeatures

import untruncate as ut


@given(st.integers(1, 600), st.integers(1, 6), st.integers(1, 5), st.booleans())
def test_matches_scikit_learn(n_rows, dim, degree, include_bias):
    X = np.random.default_rng(n_rows).normal(size=(n_rows, dim))
    peer = PolynomialFeatures(degree, include_bias=include_bias).fit(X)
    # Only the order of the multiplications differs.
    np.testing.assert_allclose(
        ut.monomials(X, degree, include_bias=include_bias), peer.transform(X), rtol=1e-14
    )
    assert np.array_equal(
        ut.monomial_exponents(dim, degree, include_bias=include_bias), peer.powers_
    )


def test_chunks_threads_and_strides_change_nothing():
    X = np.random.default_rng(0).normal(size=(40_000, 6))[::2, ::2]
    expected = np.prod(X[:, None, :] ** ut.monomial_exponents(3, 3), axis=2)
    np.testing.assert_allclose(ut.monomials(X, 3, n_threads=3), expected, rtol=1e-14)


def test_degree_zero_and_no_rows():
    assert ut.monomials([[2.0, 3.0]], 0).tolist() == [[1.0]]
    assert ut.monomials(np.empty((0, 2)), 2).shape == (0, 6)


@pytest.mark.parametrize(
    ("shape", "degree", "message"),
    [((2, 1000), 500, "the limit is"), ((500_000, 20), 7, "GB"), ((2, 2), -1, "degree")],
)
def test_refuses_what_cannot_be_held(shape, degree, message):
    with pytest.raises(ValueError, match=message):
        ut.monomials(np.zeros(shape), degree)
