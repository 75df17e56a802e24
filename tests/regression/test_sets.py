import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import untruncate as ut
from untruncate._native import core

pytestmark = pytest.mark.filterwarnings("error::untruncate.UntruncateWarning")
TRUTH = np.array([0.3, 0.8, -0.5, 0.4, 1.0])
CUT = ut.Halfspace([-1, 0.5, 0, 1], 0)


def population(n, *, gaussian=True, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    if not gaussian:
        X[:, 0], X[:, 1] = X[:, 0] > 0, np.exp(X[:, 1] / 2)
    return np.column_stack([X, TRUTH[0] + X @ TRUTH[1:4] + rng.normal(size=n)])


def regress(Z, **options):
    return ut.regress(Z[:, -1], Z[:, :-1], **options)


def assert_recovers(reg):
    # Four standard errors: one chance in 3,000 over five parameters.
    assert np.abs((reg.params - TRUTH) / reg.stderr).max() < 4


@pytest.mark.parametrize("within", [CUT, "halfspace", "auto"])
@pytest.mark.parametrize("gaussian", [True, False])
def test_the_joint_likelihood_is_used_only_for_gaussian_covariates(within, gaussian):
    Z = population(12_000, gaussian=gaussian)
    reg = regress(Z[CUT.contains(Z)], within=within)
    assert reg.likelihood == ("joint" if gaussian else "conditional")
    assert_recovers(reg)
    assert np.mean(reg.survival_set.contains(Z) != CUT.contains(Z)) < 0.005


def test_skewed_continuous_covariates_are_not_taken_for_gaussian():
    Z = population(12_000)
    Z[:, -1] += 0.8 * (np.exp(Z[:, 0] / 3) - Z[:, 0])
    Z[:, 0] = np.exp(Z[:, 0] / 3)
    reg = regress(Z[CUT.contains(Z)], within="halfspace")
    assert reg.likelihood == "conditional"
    assert_recovers(reg)


def test_joint_errors_equal_least_squares_when_nothing_is_cut():
    Z = population(2000) + 5
    joint, plain = (regress(Z, within=None, covariates=kind) for kind in ("gaussian", "any"))
    np.testing.assert_allclose(joint.params, plain.params, rtol=1e-9)
    np.testing.assert_allclose(joint.cov_params(), plain.cov_params(), rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize(
    "within",
    [
        ut.Ellipsoid([0, 1, 0, 0.5], 6 * np.eye(4)),
        ut.Oracle(lambda z: np.abs(z[:, 3] - z[:, 2]) > 0.7),
        ut.Polytope([[1, 0, 0, 1], [0, 1, 0, -1], [0, 0, 1, 0]], [-1, -1, -0.5]),
    ],
)
def test_any_known_set_works_with_any_covariates(within):
    Z = population(6000, gaussian=False)
    Z = Z[within.contains(Z)]
    reg = regress(Z, within=within)
    assert_recovers(reg)
    residuals = Z[:, -1] - reg.predict(Z[:, :-1], among="survivors")
    assert abs(residuals.mean()) < 1e-6  # The intercept's score equation.


def test_finds_two_limits_and_none():
    Z = population(8000, gaussian=False)
    reg = regress(Z[(Z[:, -1] > -1) & (Z[:, -1] < 2)], within="box")
    assert_recovers(reg)
    np.testing.assert_allclose(
        [reg.survival_set.lower[-1], reg.survival_set.upper[-1]], [-1, 2], atol=0.01
    )
    assert isinstance(regress(Z[Z[:, 2] > 0]).survival_set, ut.Everything)


def test_a_response_with_few_values_shows_no_edge():
    Z = population(500)
    Z[:, -1] = np.sign(Z[:, -1].round())
    with pytest.warns(ut.RoundingWarning, match="none was sought"):
        assert isinstance(regress(Z, check=False).survival_set, ut.Everything)


def test_finds_a_wedge():
    Z, wedge = (
        population(8000, gaussian=False),
        ut.Polytope([[0, 0, -1, 1], [0, 0, 1, 1]], [-1, -1]),
    )
    reg = regress(Z[wedge.contains(Z)])
    assert len(reg.survival_set.offsets) == 2
    assert_recovers(reg)


def test_a_curved_set_is_learned_jointly_or_refused():
    Z = population(20_000)[:, [0, 3]]
    Z = Z[Z[:, 1] > 0.7 * Z[:, 0] ** 2 - 1]
    reg = regress(Z)
    assert np.abs((reg.params - [0.3, 0.8, np.sqrt(1.41)]) / reg.stderr).max() < 4
    with pytest.raises(ValueError, match="'x0' takes only 2 values"):
        regress(population(500, gaussian=False), within=CUT, outside="drop", covariates="gaussian")


@pytest.mark.parametrize("within", ["auto", "polynomial"])
def test_a_curved_edge_is_learned_with_dummies_too(within):
    Z = population(10_000, gaussian=False)
    kept = Z[:, -1] > 0.6 * Z[:, 2] ** 2 + Z[:, 0] * Z[:, 2] - 1
    reg = regress(Z[kept], within=within)
    assert_recovers(reg)
    assert np.mean(reg.survival_set.contains(Z) != kept) < 0.01


def test_skewed_noise_is_not_taken_for_an_edge():
    Z = population(20_000, gaussian=False)
    Z[:, -1] += np.random.default_rng(1).gamma(2, size=len(Z))
    with pytest.warns(ut.MisfitWarning):
        assert isinstance(regress(Z).survival_set, ut.Everything)


@pytest.mark.parametrize("side", [1, -1])
def test_a_few_hundred_rows_tell_skewed_noise_from_a_cut(side):
    skewed, cut = [], []
    for seed in range(12):
        Z = population(600, seed=seed)
        cut.append(regress(Z[side * Z[:, -1] > 0], check=False).mass < 1)
        Z[:, -1] = Z[:, 0] + side * np.random.default_rng(seed).gumbel(size=len(Z))
        skewed.append(regress(Z[:300], check=False).mass < 1)
    # Over many seeds the shares are about 0.03 and 1.
    assert sum(skewed) <= 2 and all(cut)


def test_an_extrapolation_that_moves_with_the_limit_is_withheld():
    Z = population(20_000)
    Z[:, -1] = Z[:, 0] + np.random.default_rng(3).laplace(size=len(Z))
    Z = Z[Z[:, -1] > 0.5]
    with pytest.warns(ut.MisfitWarning, match="uncorrected"):
        reg = regress(Z)
    # The row that the edge rests on is left out, which moves nothing by more than this.
    np.testing.assert_allclose(reg.params, regress(Z, within=None, check=False).params, atol=1e-3)
    assert np.isnan(reg.mass) and "uncorrected" in reg.summary()
    saved = ut.Regression.from_dict(json.loads(json.dumps(reg.to_dict(), allow_nan=False)))
    assert saved.summary() == reg.summary()
    pd.testing.assert_series_equal(saved.rejected.params, reg.rejected.params)


@pytest.mark.parametrize("cut", [CUT, ut.Halfspace([0, 0, 0, 1], 0)])
def test_strays_and_a_wild_code_change_little(cut):
    Z = population(16_000, gaussian=False)
    kept = cut.contains(Z)
    clean = regress(Z[kept], within="halfspace")
    kept[:24] = True
    Z[0, -1] = -999
    reg = regress(Z[kept], within="halfspace")
    assert reg.strays[0] == 0 and 5 < len(reg.strays) < 30
    assert np.abs((reg.params - clean.params) / clean.stderr).max() < 0.5


@pytest.mark.parametrize("before_rounding", [False, True])
@pytest.mark.parametrize("cut", [CUT, ut.Halfspace([0, 0, 0, 1], 0.1)])
def test_a_learned_edge_allows_for_rounding(cut, before_rounding):
    Z = population(30_000, gaussian=False)
    rounded = np.column_stack([Z[:, :-1], np.round(Z[:, -1] * 2) / 2])
    assert_recovers(
        regress(rounded[cut.contains(Z if before_rounding else rounded)], within="halfspace")
    )


@pytest.mark.parametrize("step", [0.06, 0.3])
@pytest.mark.parametrize("filled", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("tilt", [0, 0.4])
def test_a_cut_before_rounding_is_found_however_full_its_cell(tilt, filled, step):
    Z = population(40_000, gaussian=False)
    Z = Z[Z[:, -1] + tilt * Z[:, 2] >= (0.5 - filled) * step]
    Z[:, -1] = np.round(Z[:, -1] / step) * step
    reg = regress(Z)
    assert_recovers(reg)
    # The very foot of a ramp is as thin as strays are.
    assert len(reg.strays) <= 0.001 * len(Z)


def test_strays_on_a_grid_do_not_drag_a_limit_down():
    Z = population(250_000)
    Z[:, -1] = np.round(Z[:, -1] / 0.2) * 0.2
    reg = regress(Z[(Z[:, -1] > -1.3) | (np.arange(len(Z)) < 250)], within="box")
    assert reg.survival_set.lower[-1] == pytest.approx(-1.2)
    assert_recovers(reg)


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e9)])
def test_a_learned_edge_does_not_depend_on_units(scale, shift):
    Z = population(4000, gaussian=False)
    Z = Z[CUT.contains(Z)]
    moved, plain = regress(scale * Z + shift, within="halfspace"), regress(Z, within="halfspace")
    np.testing.assert_allclose(moved.coef, plain.coef, rtol=1e-5)


@pytest.mark.parametrize("count", [0.5, 7.3])
def test_the_frontier_solves_its_linear_program(count):
    rng = np.random.default_rng(2)
    features = np.column_stack([np.ones(200), rng.normal(size=200), rng.integers(2, size=200)])
    heights, pull = np.round(rng.exponential(size=200), 1), count * features.mean(axis=0)
    plane, _ = core.lower_frontier(features, heights, pull)
    dual = optimize.linprog(heights, A_eq=features.T, b_eq=pull, bounds=(0, 1))
    value = pull @ plane - np.maximum(features @ plane - heights, 0).sum()
    assert value == pytest.approx(dual.fun, abs=1e-8)  # Its jitter is 1e-11 a row.


@pytest.mark.parametrize(("tilt", "step"), [(0, 0.2), (0.2, 0.4), (0.8, 1.0)])
@pytest.mark.parametrize("side", [1, -1])
def test_a_deep_cut_before_rounding_is_not_taken_for_skew(side, tilt, step):
    Z = population(150_000, gaussian=False)
    heights = side * (Z[:, -1] + tilt * Z[:, 2])
    Z = Z[heights >= np.quantile(heights, 0.85)]
    Z[:, -1] = np.round(Z[:, -1] / step) * step
    assert_recovers(regress(Z))


def test_intervals_allow_for_a_first_cell_that_may_be_partly_filled():
    covered = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=7000)
        y = 0.5 * x + rng.normal(size=7000)
        kept = y > 0.6 - 0.4 * 0.88
        reg = ut.regress(np.round(y[kept] / 0.4) * 0.4, x[kept], within="box", check=False)
        lower, upper = reg.conf_int().iloc[0]
        covered.append(lower < 0 < upper)
    # About 0.86 at this least favourable share, give or take 0.03; trusting the cell gives 0.6.
    assert np.mean(covered) > 0.75


@pytest.mark.parametrize(("n", "gaussian"), [(4000, True), (20_000, True), (4000, False)])
def test_parallel_edges_that_the_line_absorbs_are_found(n, gaussian):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n, 6)) if gaussian else rng.uniform(-1.7, 1.7, (n, 6))
        noise, across = rng.normal(size=n), rng.normal(size=6)
        heights = X @ across / np.linalg.norm(across) + 0.3 * noise
        kept = np.abs(heights - 0.2) < 1.3
        reg = ut.regress((X[:, 0] + noise)[kept], X[kept])
        assert np.abs((reg.params - [0, 1, 0, 0, 0, 0, 0, 1]) / reg.stderr).max() < 4.5


@pytest.mark.parametrize("seed", range(3))
def test_a_limit_among_the_rows_that_a_survey_seldom_draws(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(3000, 2))
    y = x.sum(axis=1) / 3 + 0.8 * rng.normal(size=3000)
    chances = np.where(y > 0.8, 1, 0.08)
    kept = (y > -0.5) & (rng.random(3000) < chances)
    reg = ut.regress(y[kept], x[kept], weights=1 / chances[kept])
    lower, upper = reg.conf_int(0.9999).to_numpy().T
    assert ((lower < [0, 1 / 3, 1 / 3, 0.8]) & (upper > [0, 1 / 3, 1 / 3, 0.8])).all()
    assert reg.misfit is None and isinstance(reg.survival_set, ut.Box)
