"""Gaussian fits in known sets."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import untruncate as ut

LAW = ut.Gaussian([1, -2, 0.5], [[1, 0.5, 0.2], [0.5, 2, -0.4], [0.2, -0.4, 0.7]])
NORMAL, OFFSET = np.array([1.0, 0.5, -1]), -0.7
HALF = ut.Halfspace(NORMAL, OFFSET)
ROWS = ut.Truncated(LAW, HALF).sample(2000, rng=0)
UPPER = np.triu_indices(3)


def unpack(values):
    cov = np.zeros((3, 3))
    cov[UPPER] = cov.T[UPPER] = values[3:]
    return values[:3], cov


def log_mass(values):
    mean, cov = unpack(values)
    return stats.norm.logsf(OFFSET, NORMAL @ mean, np.sqrt(NORMAL @ cov @ NORMAL))


def loglik(values):
    return stats.multivariate_normal(*unpack(values)).logpdf(ROWS).sum() - len(ROWS) * log_mass(
        values
    )


def derivatives(function, at, step=1e-4):
    return np.array(
        [(function(at + e) - function(at - e)) / (2 * step) for e in step * np.eye(len(at))]
    )


def test_pearson_box_matches_the_reference(data_dir, reference):
    right, heights = (
        reference["gaussian_pearson_box"],
        pd.read_csv(data_dir / "pearson_father_son.csv"),
    )
    fit = ut.fit(heights.query("father > 66.5 and son > 67.5"), within=ut.Box([66.5, 67.5]))
    for name in ("mean", "cov", "mass", "loglik"):
        np.testing.assert_allclose(getattr(fit, name), right[name], atol=1e-4, rtol=0)
    np.testing.assert_allclose(fit.stderr, list(right["stderr"].values()), rtol=1e-3)
    assert list(fit.params.index[:3]) == ["mean[father]", "mean[son]", "var[father]"]


@pytest.mark.parametrize(
    ("options", "free"),
    [
        ({}, range(9)),
        ({"mean": LAW.mean}, range(3, 9)),
        ({"cov": LAW.cov}, range(3)),
        ({"cov": "diagonal"}, [0, 1, 2, 3, 6, 8]),
        ({"cov": "diagonal", "mean": LAW.mean}, [3, 6, 8]),
    ],
)
def test_estimate_and_errors_match_the_closed_form_likelihood(options, free):
    fit, free = ut.fit(ROWS, within=HALF, check=False, tolerance=1e-5, **options), list(free)
    values = fit.params.to_numpy()
    assert fit.loglik == pytest.approx(
        loglik(values), abs=0.3 if "diagonal" in map(str, options.values()) else 1e-8
    )
    cov = np.linalg.inv(
        -derivatives(lambda at: derivatives(loglik, at), values)[np.ix_(free, free)]
    )
    stderr = np.sqrt(cov.diagonal())
    # One more Newton step moves nothing by over 2% of its error; a diagonal fit is not exact.
    assert np.abs(cov @ derivatives(loglik, values)[free] / stderr).max() < 0.02
    np.testing.assert_allclose(
        fit.cov_params().to_numpy()[np.ix_(free, free)] / np.outer(stderr, stderr),
        cov / np.outer(stderr, stderr),
        atol=0.01,
    )
    assert not np.delete(fit.stderr.to_numpy(), free).any()
    if "mean" in options:
        assert np.array_equal(fit.mean, LAW.mean)


@pytest.mark.parametrize("options", [{"mass": 0.3}, {"mass": 0.7}, {"min_mass": 0.8}])
def test_a_mass_constraint_gives_the_constrained_maximum(options):
    (mass,) = options.values()
    fit = ut.fit(ROWS, within=HALF, check=False, **options)
    values = fit.params.to_numpy()
    assert np.exp(log_mass(values)) == pytest.approx(mass, rel=1e-6)
    assert fit.mass == pytest.approx(mass, rel=1e-6)
    slope, across = derivatives(loglik, values), derivatives(log_mass, values)
    assert abs(slope @ across) / np.linalg.norm(slope) / np.linalg.norm(across) == pytest.approx(
        1, abs=1e-6
    )


def test_a_slack_floor_changes_nothing():
    np.testing.assert_allclose(
        ut.fit(ROWS, within=HALF, min_mass=0.01).params, ut.fit(ROWS, within=HALF).params, atol=1e-6
    )


@given(st.integers(0, 10**6), st.floats(-2, 2.5))
def test_one_column_matches_a_scalar_root(seed, cut):
    x = stats.truncnorm(cut, np.inf).rvs(400, random_state=seed) - cut
    if x.std() >= x.mean():
        with pytest.raises(ut.EstimationError, match="no finite maximum"):
            ut.fit(x, within=ut.Box(0), check=False)
        return

    def excess(a):
        hazard = np.exp(stats.norm.logpdf(a) - stats.norm.logsf(a))
        return (1 + a * hazard - hazard**2) / (hazard - a) ** 2 - x.var() / x.mean() ** 2

    fit = ut.fit(x, within=ut.Box(0), check=False)
    assert -fit.mean[0] / fit.cov[0, 0] ** 0.5 == pytest.approx(
        optimize.brentq(excess, -10, 60), rel=1e-5, abs=1e-7
    )


@pytest.mark.parametrize("dim", [1, 2, 5])
def test_heavy_tails_have_no_finite_maximum_unless_the_mass_is_bounded(dim):
    rows = np.random.default_rng(dim).gamma(0.7, size=(3000, dim))
    with pytest.raises(ut.EstimationError, match=r"no finite maximum.*min_mass"):
        ut.fit(rows, within=ut.Box(0))
    assert ut.fit(rows, within=ut.Box(0), min_mass=0.01, check=False).mass == pytest.approx(
        0.01, rel=1e-3
    )


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e9), ([1e-8, 1, 1e8], 0)])
@pytest.mark.parametrize("within", ["known", "box", "halfspace"])
def test_units_do_not_matter(scale, shift, within):
    scale, lower = np.resize(scale, 3), np.array([0.5, -3, -np.inf])
    rows = ROWS if within == "halfspace" else ut.Truncated(LAW, ut.Box(lower)).sample(2000, rng=0)
    rules = (
        (ut.Box(lower), ut.Box(lower * scale + shift)) if within == "known" else (within, within)
    )
    plain, moved = ut.fit(rows, within=rules[0]), ut.fit(rows * scale + shift, within=rules[1])
    # At 1e9 a double resolves 1e-7, and a learned edge is padded by some tens of those.
    np.testing.assert_allclose((moved.mean - shift) / scale, plain.mean, atol=2e-4)
    np.testing.assert_allclose(moved.cov / np.outer(scale, scale), plain.cov, atol=2e-4)


def test_frequencies_equal_repeated_rows():
    counts = np.random.default_rng(0).integers(0, 4, len(ROWS))
    weighted, repeated = (
        ut.fit(ROWS, within=HALF, freq_weights=counts),
        ut.fit(np.repeat(ROWS, counts, axis=0), within=HALF),
    )
    for name in ("params", "stderr", "loglik"):
        np.testing.assert_allclose(getattr(weighted, name), getattr(repeated, name), rtol=1e-8)


def test_survey_weights_undo_unequal_sampling_with_honest_errors():
    scores = []
    for seed in range(150):
        rows = ut.Truncated(LAW, HALF).sample(5000, rng=seed)
        chance = np.where(rows[:, 1] > -2, 0.25, 1)
        taken = np.random.default_rng(seed).random(len(rows)) < chance
        fit = ut.fit(rows[taken], within=HALF, weights=50 / chance[taken])
        scores.append((fit.params - LAW.parameters()) / fit.stderr)
    # Four standard errors of the mean and of the spread of 150 standard normals.
    assert np.abs(np.mean(scores, axis=0)).max() < 0.33
    assert np.abs(np.std(scores, axis=0) - 1).max() < 0.24


def test_results_are_immutable_picklable_and_own_their_data():
    rows = ROWS.copy()
    fit = ut.fit(rows, within=HALF)
    assert np.array_equal(rows, ROWS)
    rows[:] = 0
    assert pickle.loads(pickle.dumps(fit)).summary() == ut.fit(ROWS, within=HALF).summary()
    with pytest.raises(AttributeError, match="immutable"):
        fit.mass = 1
    with pytest.raises(ValueError, match="read-only"):
        fit.mean[0] = 1


def test_threads_do_not_change_a_fit():
    rows = ut.Truncated(ut.Gaussian(np.zeros(8)), ut.Box(-1, 2)).sample(60_000, rng=0)
    assert ut.fit(rows, within="box", n_threads=1).params.equals(
        ut.fit(rows, within="box", n_threads=3).params
    )


def with_cell(row, column, value):
    rows = ROWS.copy()
    rows[row, column] = value
    return pd.DataFrame(rows, columns=list("abc"))


def test_rows_can_be_dropped_and_are_reported():
    clean = ut.fit(np.delete(ROWS, 7, axis=0), within=HALF)
    missing = ut.fit(with_cell(7, 1, np.nan), within=HALF, nan_policy="omit")
    outside = ut.fit(with_cell(7, 0, -5), within=HALF, outside="drop")
    np.testing.assert_allclose([missing.params, outside.params], [clean.params] * 2, rtol=1e-9)
    assert "1 rows with missing values" in missing.summary()
    assert list(outside.strays) == [7]


@pytest.mark.parametrize(
    ("rows", "options", "error", "message"),
    [
        (with_cell(7, 1, np.nan), {}, ValueError, "NaN in row 7, column 'b'"),
        (
            with_cell(9, 2, -np.inf),
            {"nan_policy": "omit"},
            ValueError,
            "infinity in row 9, column 'c'",
        ),
        (with_cell(slice(None), 1, 4.0), {"within": "box"}, ValueError, "column 'b' is constant"),
        (
            with_cell(slice(None), 2, 2 * ROWS[:, 0] + 1),
            {"within": "box"},
            ValueError,
            "'a', 'c' are collinear",
        ),
        (
            with_cell([3, 5], 0, -9),
            {},
            ValueError,
            r'2 of 2000 rows lie outside .*rows 3, 5.*outside="drop"',
        ),
        (ROWS[:3], {}, ValueError, "too few rows"),
        (ROWS[:0], {}, ValueError, "too few rows"),
        (ROWS[:, :2], {}, ValueError, "dimension 3, but X has 2"),
        (np.zeros((2, 2, 2)), {}, ValueError, "rows by columns"),
        (np.zeros((5, 2001)), {"within": "box"}, ValueError, "at most 2000"),
        (pd.DataFrame({"a": ["1", "tall"]}), {}, TypeError, "column 'a' .* row 1 holds 'tall'"),
        (ROWS, {"within": "blob"}, ValueError, "unknown shape"),
        (ROWS, {"within": 3}, TypeError, "within must be"),
        (ROWS, {"family": "cauchy"}, ValueError, "unknown family"),
        (ROWS, {"mass": 1.5}, ValueError, "mass must lie"),
        (ROWS, {"mean": [0, 0]}, ValueError, "mean has 2 entries"),
        (ROWS, {"weights": -np.ones(2000)}, ValueError, "row 0 has -1"),
        (ROWS, {"resolution": 0.5}, ValueError, "not rounded to"),
        (ROWS, {"n_threads": 0}, ValueError, "n_threads"),
    ],
)
def test_bad_input_names_its_cause(rows, options, error, message):
    with pytest.raises(error, match=message):
        ut.fit(rows, **{"within": HALF, **options})


def test_an_oracle_of_tiny_mass_gives_the_fit_of_the_same_set_written_out():
    far = ut.Halfspace(NORMAL, 4.5)
    rows = ut.Truncated(LAW, far).sample(100_000, rng=0)
    exact, by_oracle = ut.fit(rows, within=far), ut.fit(rows, within=lambda x: x @ NORMAL >= 4.5)
    assert exact.mass < 5e-3  # Too few plain draws would hit the oracle.
    assert np.all(
        np.abs(by_oracle.params - exact.params) < 0.4 * exact.stderr
    )  # Aims at 0.06-0.14.
    np.testing.assert_allclose(by_oracle.stderr, exact.stderr, rtol=0.1)


@pytest.mark.parametrize("dim", [25, 34])
@pytest.mark.parametrize("family", ["gaussian", "lognormal"])
def test_a_set_that_needs_every_one_of_many_columns(family, dim):
    law = ut.Gaussian(np.zeros(dim), 0.175 * np.eye(dim) + 0.075)
    rows, within = law.sample(30_000, rng=0), ut.Ellipsoid(np.full(dim, 0.1), dim / 4 * np.eye(dim))
    if family == "lognormal":
        rows, within = np.exp(rows), ut.Halfspace(np.cos(np.arange(dim) ** 2), 0)
    fit = ut.fit(rows[within.contains(rows)], within=within, family=family, check=False)
    errors = (fit.params - law.parameters()).to_numpy()
    # A chi-square on hundreds of degrees of freedom, within four of its standard deviations.
    square = errors @ np.linalg.solve(fit.cov_params(), errors)
    assert square / len(errors) == pytest.approx(1, abs=4 * (2 / len(errors)) ** 0.5)


def test_the_far_tail_of_a_sum_of_many_lognormals():
    law = ut.LogNormal(np.zeros(20), 0.2 * np.eye(20) + 0.05)
    rows, signs = law.sample(300_000, rng=0), np.cos(np.arange(20) ** 2)
    within = ut.Halfspace(signs, np.quantile(rows @ signs, 0.97))
    fit = ut.fit(rows[within.contains(rows)], within=within, family="lognormal")
    # One sound fit in 3,000 has a larger error among its 230.
    assert fit.misfit is None and np.abs((fit.params - law.parameters()) / fit.stderr).max() < 4.8


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("lower", [-np.inf, -0.5])
@pytest.mark.parametrize("rate", [0.4, 0.08])
def test_a_stratum_that_a_survey_draws_less_often_is_no_edge(rate, lower):
    law, rng = ut.Gaussian([0, 0], [[1, 0.5], [0.5, 1]]), np.random.default_rng(0)
    rows = law.sample(30_000, rng=rng)
    chances = np.where(rows[:, 0] > 0, rate, 1)
    drawn = (rng.random(len(rows)) < chances) & (rows[:, 1] > lower)
    fit = ut.fit(rows[drawn], weights=1 / chances[drawn])
    assert (np.abs(fit.params - law.parameters()) < 4 * fit.stderr).all()
    assert (fit.mass == 1) == np.isinf(lower)
