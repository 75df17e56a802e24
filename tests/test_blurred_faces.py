"""Flat faces that were applied before coarse rounding, and the doubt about a box's outer cells."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

import untruncate as ut
from untruncate._native import core
from untruncate.learners.gates.rows import _cells
from untruncate.learners.partial_layers import net_shortfall

COV = 0.7 * np.eye(3) + 0.3
LAWS = {
    "gaussian": ut.Gaussian(np.zeros(3), COV),
    "lognormal": ut.LogNormal(np.zeros(3), COV / 4),
    "gamma": ut.Gamma([3, 4, 3], [3, 4, 3]),
    "exponential": ut.Exponential([1, 1, 1]),
}


def cut_then_rounded(rows, normals, mass, size):
    heights = (rows - rows.mean(axis=0)) / rows.std(axis=0) @ np.transpose(normals)
    depth = (heights / heights.std(axis=0)).min(axis=1)
    steps = np.round(size * rows.std(axis=0), 2)
    return np.round(rows[depth > np.quantile(depth, 1 - mass)] / steps) * steps


def covers(fit, truth, level):
    bounds = fit.conf_int(level)
    return ((bounds.lower <= truth) & (truth <= bounds.upper)).to_numpy()


def shares_by_quadrature(heights, parts, softness):
    """The widest part of the error is uniform, and the rest normal."""
    *rest, width = np.sort(np.abs(parts))
    sd = np.sqrt(np.sum(np.square(rest)) / 12 + softness**2)
    inner = integrate.quad_vec(lambda u: special.ndtr((heights + u * width) / sd), -0.5, 0.5)
    return inner[0]


def test_the_contest_climbs_the_likelihood_that_it_states():
    rng, sides = np.random.default_rng(0), np.array([[0.5, 0.1], [0.0, 0.4]])
    places, drawn = rng.normal(size=(300, 2)), np.full(300, 40.0)
    terms = np.column_stack([np.ones(300), places])

    def log_odds(x):
        normal = x[3:5]
        softness = 0.02 * np.linalg.norm(normal)
        shares = shares_by_quadrature(places @ normal - x[5], normal @ sides, softness)
        return terms @ x[:3] + np.log(shares + 1e-3)

    def cost(x):
        return (seen + drawn) @ np.logaddexp(0, odds := log_odds(x)) - seen @ odds

    seen = rng.poisson(40 * np.exp(log_odds(np.array([-1, 0.2, 0, 0.8, 0.6, -0.5])))).astype(float)
    contest = core.CellContest(places, terms, seen, drawn, sides)
    tilt, plane, loglik = contest.fit([-1, 0, 0], [[1.0], [0.3], [-0.8]], [0.02], 50, 1)
    found = np.append(tilt, plane)
    # The kernel widens each cell by a ten-thousandth.
    assert loglik == pytest.approx(-cost(found), abs=0.02)
    # It stops when a step would gain under 0.1.
    assert loglik > -optimize.minimize(cost, found, options={"maxiter": 15}).fun - 0.15


@pytest.mark.parametrize("within", ["auto", "polytope"])
@pytest.mark.parametrize(
    "normals", [[[1, -0.5, 0.3], [-0.3, 0.2, -1]], [[-1, -0.2, -0.3], [-1, -0.9, 0.2]]]
)
@pytest.mark.parametrize("family", LAWS)
def test_two_oblique_faces_are_found(family, normals, within):
    rows = cut_then_rounded(LAWS[family].sample(6000, rng=3), normals, 0.5, 0.3)
    fit = ut.fit(rows, family=family, within=within)
    assert len(fit.survival_set.offsets) == 2 and fit.misfit is None
    assert list(fit.candidates.query("note == 'chosen'").index) in ([], ["polytope, 2 faces"])
    # One sound fit in a thousand would miss one of its nine parameters.
    assert covers(fit, LAWS[family].parameters(), 0.9999).all()


@pytest.mark.parametrize("seed", range(4))
def test_faces_a_few_cells_apart_are_found_if_named_and_flagged_if_not(seed):
    law, normals = LAWS["gaussian"], [[1, -0.6, 0.8], [-1, 0.45, -0.85]]
    rows = cut_then_rounded(law.sample(8000, rng=seed), normals, 0.5, 0.4)
    assert covers(ut.fit(rows, within="polytope"), law.parameters(), 0.9999).all()
    with warnings.catch_warnings(record=True, action="always") as raised:
        fit = ut.fit(rows)
    assert (
        any(issubclass(own.category, ut.UntruncateWarning) for own in raised)
        or covers(fit, law.parameters(), 0.9999).all()
    )


def test_the_thread_count_does_not_change_blurred_faces():
    rows = cut_then_rounded(LAWS["gaussian"].sample(8000, rng=0), [[1, -0.5, 0.3]], 0.4, 0.2)
    one, two = (ut.fit(rows, n_threads=count) for count in (1, 2))
    assert str(one.survival_set) == str(two.survival_set) and one.params.equals(two.params)


def test_two_humps_are_not_taken_for_blurred_faces():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4000, 3)) + np.outer(rng.random(4000) < 0.4, [1.8, 1.5, -1])
    with pytest.warns(ut.MisfitWarning):
        assert ut.fit(np.round(rows / 0.5) * 0.5).mass == 1


def test_a_light_face_is_kept_out_beside_a_thinned_layer():
    misses = 0
    for seed in range(40):
        values = np.random.default_rng(seed).normal(size=25_000)
        rows = np.round(values[(values > 0.45) & (values < 3.15)] / 0.4) * 0.4
        misses += not covers(ut.fit(rows, within="box"), [0, 1], 0.95)[1]
    # Sound intervals miss more often in one run of 300.
    assert misses <= 6


def test_an_interval_reaches_further_on_the_side_that_a_thin_layer_would_hide(tmp_path):
    rows = np.round(np.random.default_rng(1).normal(size=6000) / 0.4) * 0.4
    learned, known = (ut.fit(rows[rows > 0.1], within=rule) for rule in ("box", ut.Box(0.4)))
    (low, high), (own_low, own_high) = (fit.conf_int().iloc[0] for fit in (learned, known))
    # Rows lacking at a lower edge would put the mean lower. A learned edge adds 0.1% of variance.
    assert low < own_low - 0.2 * known.stderr.iloc[0]
    assert high == pytest.approx(own_high, abs=0.01 * known.stderr.iloc[0])
    learned.save(tmp_path / "fit.json")
    restored = ut.load(tmp_path / "fit.json")
    assert restored.conf_int().to_numpy() == pytest.approx(learned.conf_int().to_numpy())
    assert restored.stderr.to_numpy() == pytest.approx(learned.stderr.to_numpy())


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 2**31), st.integers(1, 3), st.floats(1e-5, 1e-2))
def test_a_net_shortfall_is_a_ridge_estimate(seed, count, variance):
    rng = np.random.default_rng(seed)
    cov = np.atleast_2d(stats.wishart(count + 2, 0.01 * np.eye(count)).rvs(random_state=rng))
    deficits = 0.01 * rng.normal(size=count)
    # Deficits are cov @ shares plus noise. All the shares but the first have a prior sd of 0.4.
    posterior = np.linalg.inv(cov / variance + np.diag(np.arange(count) > 0) / 0.4**2)
    expected = posterior[0] @ deficits / variance, posterior[0, 0] ** 0.5
    assert net_shortfall(deficits, cov, variance) == pytest.approx(expected)


def test_a_few_cells_between_learned_edges_raise_a_warning():
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    y = np.round((0.5 * x + rng.normal(size=20_000)) / 0.5) * 0.5
    kept = np.abs(y) < 1.2
    with pytest.warns(ut.RoundingWarning, match="Only about 5 cells of 'x'"):
        assert "Only about" in str(ut.fit(y[kept], within="box"))
    with pytest.warns(ut.RoundingWarning, match="Only about 5 cells of 'y'"):
        assert "Only about" in str(ut.regress(y[kept], x[kept], within="box"))
    with warnings.catch_warnings(action="error"):
        ut.fit(y[kept], within=ut.Box(-1, 1))
        ut.fit(y[np.abs(y) < 2], within="box")


def test_a_response_of_three_values_says_that_no_edge_was_sought():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    y = np.clip(np.round(0.6 * rng.normal(size=300)), -1, 1)
    with pytest.warns(ut.RoundingWarning, match="too few values"):
        assert "none was sought" in " ".join(ut.regress(y, x, within="box", check=False).notes)


@pytest.mark.parametrize("family", ["gaussian", "lognormal"])
def test_complete_rows_with_cells_at_zero_show_no_face(family):
    # A draw rounded to zero is off in its last digits, which once set it apart from the rows.
    cov = 0.3 + 0.7 * np.eye(8)
    for seed in range(3):
        rng = np.random.default_rng(seed)
        steps, logs = rng.uniform(0.5, 0.8, 8), rng.multivariate_normal(np.zeros(8), cov, 2000)
        rows = np.round((1 + logs if family == "gaussian" else np.exp(logs)) / steps) * steps
        with warnings.catch_warnings(action="error"):
            assert ut.fit(rows, family=family).mass == 1


def test_the_space_between_the_logs_of_cells_is_no_gap():
    for seed in range(20):
        rows = np.round(ut.LogNormal(0, 0.5).sample(3000, rng=seed) / 0.2) * 0.2
        assert ut.fit(rows, family="lognormal").mass == 1


@pytest.mark.parametrize("within", ["auto", "box"])
def test_a_lognormal_cut_inside_its_second_cell(within):
    law = ut.LogNormal([0.5, 0], [[0.3, 0.1], [0.1, 0.3]])
    rows = law.sample(6000, rng=0)
    fit = ut.fit(rows[rows[:, 0] > 1.35].round(), family="lognormal", within=within)
    assert covers(fit, law.parameters(), 0.999).all()
    assert fit.mass < 0.8


def test_three_cells_are_rounded_values_to_a_positive_family():
    law, within = ut.Gamma(3, 2), ut.Box(upper=2)
    rows = law.sample(50_000, rng=0).round()
    rows = rows[within.contains(rows)]
    assert covers(ut.fit(rows, family="gamma", within=within), law.parameters(), 0.999).all()
    with pytest.warns(ut.RoundingWarning, match="only 3 cells"):
        ut.fit(rows, family="gamma", check=False)


@pytest.mark.parametrize("seed", range(3))
def test_a_ratio_cut_before_a_lognormal_was_rounded(seed):
    law = ut.LogNormal(np.zeros(3), 0.1 + 0.4 * np.eye(3))
    rows = law.sample(6000, rng=seed)
    fit = ut.fit(rows[rows[:, 0] ** 2 > 0.63 * rows[:, 1]].round(1), family="lognormal")
    assert covers(fit, law.parameters(), 0.9999).all()


@pytest.mark.parametrize("seed", range(6))
def test_a_disc_that_rounding_blurs_past_belief_is_found_or_flagged(seed):
    # A box explains the shape of each column, but the declined disc far outscores it.
    law = ut.Gaussian([0, 0], [[1, 0.3], [0.3, 1]])
    rows = law.sample(30_000, rng=seed)
    with warnings.catch_warnings(action="ignore"):
        fit = ut.fit(np.round(rows[(rows**2).sum(axis=1) < 0.55] / 0.2) * 0.2)
    assert fit.misfit or covers(fit, law.parameters(), 0.9999).all()


def test_a_regression_leaves_out_the_ramp_of_a_set_that_was_learned_jointly():
    rng = np.random.default_rng(0)
    x = rng.normal(size=40_000)
    y = 0.6 * x + 0.8 * rng.normal(size=40_000)
    kept = y - x > 0.11
    learner = ut.learners.PolytopeLearner(max_faces=1)
    fit = ut.regress(np.round(y[kept] / 0.2) * 0.2, x[kept], within=learner, covariates="gaussian")
    assert fit.misfit is None and covers(fit, [0, 0.6, 0.8], 0.999).all()


def test_the_cells_of_an_uneven_grid_meet_unless_there_is_a_gap():
    logs = np.log(np.repeat(np.append(np.arange(1, 30), np.arange(45, 60)), 20))
    start, width = (values[::20] for values in _cells(logs)[:2])
    spaces = start[1:] - (start + width)[:-1]
    assert np.flatnonzero(spaces > 1e-12).tolist() == [28]
