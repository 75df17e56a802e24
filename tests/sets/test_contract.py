"""Every set obeys these rules. A new set adds one line to CASES."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import untruncate as ut

BOX, HALF = ut.Box([-1, None], [0.5, 1]), ut.Halfspace([1, -2], -0.5)


def in_box(x, y):
    return (x >= -1) & (x <= 0.5) & (y <= 1)


CASES = {
    "box": (BOX, in_box),
    "halfspace": (HALF, lambda x, y: x - 2 * y >= -0.5),
    "polytope": (
        ut.Polytope([[1, 0], [0, 1], [-1, -1]], [-1, -1, -1.5]),
        lambda x, y: (x >= -1) & (y >= -1) & (x + y <= 1.5),
    ),
    "ellipsoid": (
        ut.Ellipsoid([0.5, 0], [4, 1], 1.2),
        lambda x, y: (x - 0.5) ** 2 / 4 + y**2 <= 1.44,
    ),
    "polynomial": (
        ut.PolynomialSet({(1, 0): 1, (0, 2): -1, (2, 1): 0.3, (0, 0): 1}),
        lambda x, y: x - y**2 + 0.3 * x**2 * y + 1 >= 0,
    ),
    "projected": (
        ut.PolynomialSet([1, -0.2], [[2], [0]], projection=[1, 1], center=[0.1, 0]),
        lambda x, y: (x + y - 0.1) ** 2 >= 0.2,
    ),
    "and": (BOX & HALF, lambda x, y: in_box(x, y) & (x - 2 * y >= -0.5)),
    "or": (BOX | HALF, lambda x, y: in_box(x, y) | (x - 2 * y >= -0.5)),
    "not": (~BOX, lambda x, y: ~in_box(x, y)),
    "not halfspace": (~HALF, lambda x, y: x - 2 * y < -0.5),
    "oracle": (ut.Oracle(lambda p: np.sin(2 * p[:, 0]) < p[:, 1]), lambda x, y: np.sin(2 * x) < y),
    "everything": (ut.Everything(), lambda x, y: x == x),
}
each_set = pytest.mark.parametrize(("within", "rule"), CASES.values(), ids=CASES)
LAW = ut.Gaussian([0.2, -0.1], [[1, 0.4], [0.4, 0.8]])
POINTS = np.random.default_rng(0).multivariate_normal(LAW.mean, LAW.cov, 400_000)


@each_set
def test_membership_in_any_memory_order(within, rule):
    points = POINTS[:20_000]
    for view in (points, np.asfortranarray(points), points[::-3], pd.DataFrame(points)):
        assert np.array_equal(within.contains(view), rule(*np.asarray(view).T))


@each_set
def test_mass_moments_and_draws_match_plain_rejection(within, rule):
    kept, truncated = POINTS[rule(*POINTS.T)], ut.Truncated(LAW, within, tolerance=1e-4)
    draws = truncated.sample(100_000, rng=1)
    assert rule(*draws.T).all()
    # Five standard errors of 400,000 proposals, and of at least 100,000 unit-variance rows.
    assert truncated.mass == pytest.approx(len(kept) / len(POINTS), abs=5 * 0.5 / 632)
    for rows in (kept, draws):
        np.testing.assert_allclose(truncated.mean, rows.mean(axis=0), atol=5 * 1.4 / 316)
        np.testing.assert_allclose(truncated.cov, np.cov(rows.T), atol=5 * 2 / 316)


@each_set
def test_fit_solves_the_moment_equations(within, rule):
    rows = POINTS[rule(*POINTS.T)][:10_000]
    fit = ut.fit(rows, within=within)
    model = ut.Truncated(fit.law, within, tolerance=1e-4)
    # Five times the fit's aim (6% of a sampling error of 0.01), plus the integral's error.
    np.testing.assert_allclose(model.mean, rows.mean(axis=0), atol=0.006)
    np.testing.assert_allclose(model.cov, np.cov(rows.T, bias=True), atol=0.008)
    assert fit.mass == pytest.approx(model.mass, rel=3e-3)
    assert np.all(np.abs(fit.params - LAW.parameters()) < 4.5 * fit.stderr)
    assert pickle.loads(pickle.dumps(fit)).stderr.equals(fit.stderr)


@each_set
def test_saved_and_shrunk(within, rule):
    if within.opaque:
        with pytest.raises(TypeError, match="cannot be moved"):
            within.shrunk(0.1, POINTS)
        return
    points, named = POINTS[:5000], within.named(["a", "b"])
    for copy in (
        pickle.loads(pickle.dumps(named)),
        ut.Set.from_dict(json.loads(json.dumps(named.to_dict(), allow_nan=False))),
    ):
        assert str(copy) == str(named)
        assert np.array_equal(copy.contains(points), rule(*points.T))
    inner, outer = within.shrunk(0.1, points).contains(points), rule(*points.T)
    assert not (inner & ~outer).any()
    assert outer.all() or 0.7 * outer.sum() < inner.sum() < outer.sum()


def test_rules_read_in_column_names():
    names = ["age", "pay"]
    assert str(BOX.named(names)) == "-1 <= age <= 0.5 and pay <= 1"
    assert (
        str((~HALF | BOX).named(names))
        == "(not (age - 2*pay >= -0.5)) or (-1 <= age <= 0.5 and pay <= 1)"
    )
    assert str(ut.Halfspace([-1, -3], -2)) == "x0 + 3*x1 <= 2"
    assert str(ut.Box(1e9 + 0.25)) == "x >= 1000000000.25"


def test_frames_are_matched_by_name():
    frame = pd.DataFrame({"other": [9.0], "b": [5.0], "a": [0.0]})
    assert ut.Box([-1, 4], [1, 6]).named(["a", "b"]).contains(frame).all()


@given(st.integers(-500, 500), st.integers(1, 9))
def test_a_computed_limit_holds_its_own_grid_value(tenths, more):
    value, limit = round((tenths + more) / 10, 1), tenths / 10 + more / 10
    if abs(value) >= 1:  # Nearer zero the sum itself has lost its digits.
        assert ut.Box(limit).contains(value).all()
        assert ut.Box(None, limit).contains(value).all()
        assert ut.Halfspace([1, 1], value).contains([tenths / 10, more / 10]).all()
        assert not ut.Box(limit).contains(value - 1e-9).any()


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: ut.Box([0, 2], [1, 1]), ValueError, "empty: in column 1"),
        (lambda: ut.Box([0, 0], [1, 1, 1]), ValueError, "2 limits, but upper has 3"),
        (lambda: ut.Box(np.nan), ValueError, "lower holds NaN"),
        (lambda: ut.Halfspace([0, 0], 1), ValueError, "is zero"),
        (lambda: ut.Ellipsoid([0, 0], [1, -1]), ValueError, "not positive definite"),
        (lambda: ut.PolynomialSet([1], [[0.5]]), ValueError, "whole numbers"),
        (lambda: BOX & ut.Box([0, 0, 0]), ValueError, "dimensions 2 and 3"),
        (lambda: BOX.contains(np.zeros((4, 3))), ValueError, "3 columns, but 2"),
        (lambda: ut.Oracle(lambda x: True).contains(POINTS), ValueError, "one boolean per row"),
        (lambda: ut.Oracle(lambda x: x[:, 0]).contains(POINTS), TypeError, "must return booleans"),
        (lambda: ut.fit(POINTS, within=lambda x: 1 // 0), ZeroDivisionError, "by zero"),
        (lambda: setattr(BOX, "lower", 0), AttributeError, "immutable"),
    ],
)
def test_bad_input_names_its_cause(make, error, message):
    with pytest.raises(error, match=message):
        make()
