"""Coefficient vectors in the orthonormal Hermite basis, in the kernels' order of terms."""

from functools import cache
from math import comb, factorial

import numpy as np

from untruncate._arrays import Floats, Ints
from untruncate.expansion import monomial_exponents


def count_terms(dim: int, degree: int) -> int:
    return comb(dim + degree, degree)


@cache
def exponents(dim: int, degree: int) -> Ints:
    return monomial_exponents(dim, degree)


def to_monomials(coefficients: Floats, dim: int, degree: int) -> Floats:
    """The same polynomial's coefficients on the plain powers `exponents(dim, degree)`."""
    # Row j holds the powers in h_j = He_j / sqrt(j!).
    table = np.zeros((degree + 1, degree + 1))
    for j in range(degree + 1):
        table[j, : j + 1] = np.polynomial.hermite_e.herme2poly(np.eye(j + 1)[j])
        table[j] /= np.sqrt(factorial(j))
    change = np.ones((len(coefficients), len(coefficients)))
    for powers in exponents(dim, degree).T:
        change *= table[np.ix_(powers, powers)]
    return coefficients @ change


def embedded(coefficients: Floats, dim: int, wider: int, degree: int) -> Floats:
    """The same polynomial as a function of `wider` variables, of which it uses the first `dim`."""
    result = np.zeros(count_terms(wider, degree))
    result[~exponents(wider, degree)[:, dim:].any(axis=1)] = coefficients
    return result


def planes(normals: Floats) -> Floats:
    """`normal @ u`, one column per row of `normals`."""
    return np.vstack([np.zeros(len(normals)), normals.T])


def quadrics(powers: Floats, dim: int) -> Floats:
    """Columns of coefficients on plain powers up to 2, converted by u^2 = 1 + sqrt(2) h_2(u)."""
    squares = (exponents(dim, 2) == 2).any(axis=1)
    coefficients = powers * np.where(squares, np.sqrt(2), 1)[:, None]
    coefficients[0] += powers[squares].sum(axis=0)
    return coefficients


def spheres(centres: Floats) -> Floats:
    """`|u - centre|^2`, one column per row of `centres`."""
    count, dim = centres.shape
    squares = np.tile((exponents(dim, 2)[dim + 1 :] == 2).any(axis=1, keepdims=True), count)
    return quadrics(np.vstack([np.sum(centres**2, axis=1), -2 * centres.T, squares]), dim)
