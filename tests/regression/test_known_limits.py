from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess

import untruncate as ut
from untruncate._native import core
from untruncate.regression.likelihood import Model, Rows, least_squares, maximise
from untruncate.regression.log_scale import gain_on_log_scale
from untruncate.regression.solution import Solution
from untruncate.regression.uncounted import uncounted_share

pytestmark = pytest.mark.filterwarnings("error::untruncate.UntruncateWarning")
TRUTH = np.array([0.5, 1.0, -0.7, 1.3])


def population(n, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=n), rng.random(n) < 0.4])
    return X, TRUTH[0] + X @ TRUTH[1:3] + TRUTH[3] * rng.normal(size=n)


def survivors(n, seed=0):
    X, y = population(n, seed)
    return X[y > 0], y[y > 0]


def row_logliks(params, y, X, lower, upper):
    mean, sd = params[0] + X @ params[1:-1], params[-1]
    return stats.truncnorm.logpdf(y, (lower - mean) / sd, (upper - mean) / sd, mean, sd)


def assert_recovers(reg, truth=TRUTH):
    # Four standard errors: one chance in 4,000 over four parameters.
    assert np.abs((reg.params - truth) / reg.stderr).max() < 4


@pytest.mark.parametrize(
    ("key", "file", "flag"),
    [
        ("regression_laborsub", "mroz_hours.csv", "in_laborsub"),
        ("regression_ucla", "ucla_achievement.csv", "in_ucla"),
    ],
)
def test_matches_r_truncreg(data_dir, reference, key, file, flag):
    table, known = pd.read_csv(data_dir / file).query(f"{flag} == 1"), reference[key]
    if "prog" in table:
        table["prog"] = pd.Categorical(table["prog"], ["general", "academic", "vocational"])
    reg = ut.regress(known["formula"], table, lower=known["lower"])
    np.testing.assert_allclose(reg.params, list(known["params"].values()), rtol=1e-5)
    np.testing.assert_allclose(reg.stderr, list(known["stderr"].values()), rtol=1e-3)
    assert reg.loglik == pytest.approx(known["loglik"], rel=1e-9)


def test_limits_by_row_match_scipy_with_all_three_kinds_of_error():
    X, y = population(700)
    rng = np.random.default_rng(1)
    lower = rng.uniform(-2, 0.5, len(y))
    upper = np.where(rng.random(len(y)) < 0.5, np.inf, lower + 3)
    kept = (y > lower) & (y < upper)
    rows = (y[kept], X[kept], lower[kept], upper[kept])
    limits, groups = {"lower": rows[2], "upper": rows[3]}, np.arange(kept.sum()) % 40
    reg = ut.regress(*rows[:2], **limits)
    params = reg.params.to_numpy()
    scores = approx_fprime(params, row_logliks, args=rows, centered=True)
    bread = np.linalg.inv(-approx_hess(params, lambda p: row_logliks(p, *rows).sum()))
    totals = pd.DataFrame(scores).groupby(groups).sum().to_numpy()
    # Finite differences limit all of these.
    np.testing.assert_allclose(bread @ scores.sum(axis=0), 0, atol=1e-7)
    assert reg.loglik == pytest.approx(row_logliks(params, *rows).sum(), rel=1e-10)
    for options, cov in [
        ({}, bread),
        ({"cov_type": "robust"}, bread @ scores.T @ scores @ bread),
        ({"cluster": groups.astype(str)}, bread @ totals.T @ totals @ bread * 40 / 39),
    ]:
        found = ut.regress(*rows[:2], **limits, **options).cov_params()
        np.testing.assert_allclose(found, cov, rtol=1e-4, atol=1e-7)


def test_no_limits_is_least_squares():
    X, y = population(300)
    reg = ut.regress(y, X, within=None)
    expected, squares = np.linalg.lstsq(np.column_stack([np.ones(300), X]), y)[:2]
    np.testing.assert_allclose(reg.params, [*expected, np.sqrt(squares[0] / 300)], rtol=1e-10)
    assert reg.mass == 1


@given(st.floats(-60, 60), st.floats(-7, 1.5))
def test_row_moments_hold_far_out_and_on_narrow_intervals(start, log_width):
    import mpmath

    end = start + 10**log_width
    with mpmath.workdps(60):
        a, b = (mpmath.mpf(v) * (-1 if start > 0 else 1) for v in (start, end))
        mass = abs(mpmath.ncdf(b) - mpmath.ncdf(a))
        mean = (mpmath.npdf(start) - mpmath.npdf(end)) / mass
        expected = [float(mpmath.log(mass)), float(mean)]
    found = core.normal_rows(np.array([[start]]), np.array([[end]]))
    # The closed form is kept until it has lost four digits.
    np.testing.assert_allclose(np.ravel(found[:2]), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e9)])
def test_units_do_not_matter(scale, shift):
    X, y = survivors(2000)
    plain = ut.regress(y, X, lower=0)
    moved = ut.regress(scale * y + shift, scale * X + shift, lower=shift)
    # Adding 1e9 rounds the data at 1e-7.
    np.testing.assert_allclose(moved.coef, plain.coef, rtol=1e-6)
    assert moved.sigma == pytest.approx(scale * plain.sigma, rel=1e-6)
    np.testing.assert_allclose(moved.stderr[1:-1], plain.stderr[1:-1], rtol=1e-6)


def test_chunks_threads_and_the_pilot_all_give_one_answer():
    X, y = survivors(80_000)
    before = X.copy(), y.copy()
    reg = ut.regress(y, X, lower=0, n_threads=1)
    assert reg.params.equals(ut.regress(y, X, lower=0, n_threads=3).params)
    rows = Rows(X, y, np.array([0.0, 0.5, 1.0]), lower=np.zeros((1, 1)))
    first, second = rows.take(slice(999)), rows.take(slice(999, None))

    def total(a, b):
        return lambda model: a.sums(model).merge(b.sums(model))

    start = least_squares(total(first.unlimited(), second.unlimited()), reg.terms.names, 1.0)
    solution = Solution.of(first, *maximise(total(first, second), start))
    np.testing.assert_allclose(solution.values, reg.params, rtol=1e-9)
    # The pilot's route takes the information one step early.
    np.testing.assert_allclose(solution.cov, reg.cov_params(), rtol=1e-4)
    assert np.array_equal(X, before[0]) and np.array_equal(y, before[1])


def test_frequencies_equal_repeats_and_survey_weights_undo_selection():
    X, y = survivors(600)
    counts = np.arange(len(y)) % 4
    for options in ({}, {"cov_type": "robust"}):
        weighted = ut.regress(y, X, lower=0, freq_weights=counts, check=False, **options)
        repeated = ut.regress(
            y.repeat(counts), X.repeat(counts, 0), lower=0, check=False, **options
        )
        np.testing.assert_allclose(weighted.params, repeated.params, rtol=1e-9)
        np.testing.assert_allclose(weighted.stderr, repeated.stderr, rtol=1e-7)
    X, y = survivors(30_000)
    chance = np.where(y > 1.5, 1, 0.3)
    drawn = np.random.default_rng(2).random(len(y)) < chance
    reg = ut.regress(y[drawn], X[drawn], lower=0, weights=7 / chance[drawn])
    assert reg.cov_type == "robust"
    assert_recovers(reg)


@pytest.mark.parametrize("strict", [False, True])
def test_a_rounded_response_is_fitted_by_its_cells(strict):
    X, y = population(60_000)
    y = np.round(y)
    kept = y > 0 if strict else y >= 0
    reg = ut.regress(y[kept], X[kept], lower=0)
    assert reg.resolution == 1
    assert_recovers(reg)


def test_rounded_likelihood_matches_scipy():
    X, y = population(400)
    y = np.round(y * 2) / 2
    X, y = X[y >= -0.5], y[y >= -0.5]

    def loss(params):
        law = stats.norm(params[0] + X @ params[1:3], params[3])
        return -np.log((law.cdf(y + 0.25) - law.cdf(y - 0.25)) / law.sf(-0.75)).sum()

    reg = ut.regress(y, X, lower=-0.5, resolution=0.5)
    np.testing.assert_allclose(reg.params, optimize.minimize(loss, TRUTH).x, atol=1e-5)
    expected = np.linalg.inv(approx_hess(reg.params.to_numpy(), loss))
    np.testing.assert_allclose(reg.cov_params(), expected, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("by_row", [False, True])
def test_a_pile_up_is_named_as_censoring_and_left_out(by_row):
    X, y = population(5000)
    lower = np.random.default_rng(3).uniform(-1, 0, len(y)) if by_row else 0
    with pytest.warns(ut.CensoringWarning, match="censoring"):
        assert_recovers(ut.regress(np.maximum(y, lower), X, lower=lower))


def test_wild_codes_are_listed_but_real_far_rows_are_kept():
    X, y = survivors(3000)
    y[5], X[9, 0] = 9999, -999
    X[20], y[20] = [80, 0], 80.5
    reg = ut.regress(y, X, lower=0)
    assert reg.strays.tolist() == [5, 9]
    assert_recovers(reg)


def test_the_share_kept_is_recovered():
    rng = np.random.default_rng(4)
    X = rng.uniform(-1, 1, (40_000, 1))
    y = X[:, 0] + rng.normal(size=len(X))
    figures = ut.regress(y[y > 0], X[y > 0], lower=0).derived(0.999)
    assert figures.loc["share kept", "lower"] < 0.5 < figures.loc["share kept", "upper"] < 0.56


def test_misfits_are_flagged_and_the_log_scale_is_suggested():
    X, y = population(6000)
    y = np.exp(y / 5)
    with pytest.warns(ut.MisfitWarning, match="log scale"):
        reg = ut.regress(y[y > 0.7], X[y > 0.7], lower=0.7)
    assert reg.summary().startswith("Misfit")
    X, y = population(6000)
    y += np.random.default_rng(5).normal(size=len(y)) * np.exp(X[:, 0] / 2)
    with pytest.warns(ut.MisfitWarning, match="spread"):
        ut.regress(y[y > -2], X[y > -2], lower=-2)


def test_a_lognormal_response_gets_the_line_of_its_uncut_values():
    def fitted(seed):
        X, logs = population(8000, seed)
        kept = logs > 0
        X, y = X[kept], np.exp(logs[kept] / 4)
        means = np.exp((TRUTH[0] + X @ TRUTH[1:3]) / 4 + (TRUTH[3] / 4) ** 2 / 2)
        design = np.column_stack([np.ones(len(y)), X])
        line, off_line = np.linalg.lstsq(design, means)[:2]
        variance = np.mean(means**2) * np.expm1((TRUTH[3] / 4) ** 2) + off_line[0] / len(y)
        return ut.regress(y, X, lower=1), np.append(line, np.sqrt(variance))

    with pytest.warns(ut.MisfitWarning, match="withheld"):
        pairs = [fitted(seed) for seed in range(100)]
    assert {reg.likelihood for reg, _ in pairs} == {"log scale"}
    scores = np.array([(reg.params - truth) / reg.stderr for reg, truth in pairs])
    # Over 100 runs a standard score's mean has sd 0.1, and its sd has 0.07; these are 3.5 of each.
    assert np.abs(scores.mean(axis=0)).max() < 0.35 and np.abs(scores.std(axis=0) - 1).max() < 0.25
    reg, truth = pairs[0]
    assert abs(reg.rejected.intercept - truth[0]) > 10 * reg.stderr["Intercept"]


def test_skewed_weights_cut_from_below_come_nearer_the_truth_than_least_squares(data_dir):
    men = pd.read_csv(data_dir / "nhanes_men.csv")
    heavy = men[men.weight_kg >= 80]
    truth, naive = (np.polyfit(t.height_cm, t.weight_kg, 1) for t in (men, heavy))
    with pytest.warns(ut.MisfitWarning, match="withheld"):
        reg = ut.regress("weight_kg ~ height_cm", heavy, lower=80)
    lines = [[*each.coef, each.intercept] for each in (reg, reg.rejected)] + [naive]
    shown, withheld, plain = (
        np.abs(np.polyval(own - truth, men.height_cm)).mean() for own in lines
    )
    # Weight is more skewed than a lognormal, so most of least squares' error remains.
    assert shown < plain < withheld / 3


def test_the_hours_of_all_working_women_keep_the_maximum_likelihood(data_dir):
    table, formula = pd.read_csv(data_dir / "mroz_hours.csv"), "hours ~ youngkids + oldkids + age"
    with pytest.warns(ut.MisfitWarning):
        reg = ut.regress(formula, table, lower=0)
    pd.testing.assert_series_equal(
        reg.params, ut.regress(formula, table, lower=0, check=False).params
    )


def test_the_check_and_the_intervals_are_calibrated():
    fits = [ut.regress(*survivors(800, seed)[::-1], lower=0) for seed in range(200)]
    assert stats.kstest([fit.check.pvalue for fit in fits], "uniform").pvalue > 1e-3
    for method in ("wald", "profile"):
        bounds = np.array([fit.conf_int(method=method) for fit in fits])
        # 800 correlated trials: three standard errors of a rate of 0.95 is about 0.035.
        assert 0.915 < ((bounds[..., 0] < TRUTH) & (bounds[..., 1] > TRUTH)).mean() < 0.985


def test_no_finite_maximum_is_an_error():
    rng = np.random.default_rng(6)
    X = rng.normal(size=(2000, 1))
    with pytest.raises(ut.EstimationError, match="sigma grows"):
        ut.regress(rng.pareto(4, 2000), X, lower=0)
    with pytest.raises(ut.EstimationError, match="exactly"):
        ut.regress(3 + 2 * X[:, 0], X, lower=-50)
    X, y = population(2000)
    y = np.where(X[:, 1], 0, np.round(y))
    X, y = X[y >= 0], y[y >= 0]
    few = (X[:, 1] == 0) | (np.arange(len(y)) < 12)
    for resolution in (1, None):
        with pytest.raises(ut.EstimationError, match="without bound"):
            ut.regress(y[few], X[few], lower=0, resolution=resolution)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda X, y: {"X": np.column_stack([X, X @ [1, 2]])}, ValueError, "'x2'.*'x0', 'x1'"),
        (lambda X, y: {"X": np.column_stack([X, 0 * y + 3])}, ValueError, "'x2' is constant"),
        (lambda X, y: {"X": X[1:]}, ValueError, "rows, but X has"),
        (lambda X, y: {"y": np.where(np.arange(len(y)) == 4, np.nan, y)}, ValueError, "row 4"),
        (lambda X, y: {"y": 0 * y + 1}, ValueError, "constant"),
        (lambda X, y: {"y": y[:4], "X": X[:4]}, ValueError, "too few rows"),
        (lambda X, y: {"lower": 0.5}, ValueError, "lie outside their limits"),
        (lambda X, y: {"lower": [0, 1]}, ValueError, "lower has shape"),
        (lambda X, y: {"lower": "floor"}, ValueError, "'floor'"),
        (lambda X, y: {"lower": np.nan}, TypeError, "lower must be"),
        (lambda X, y: {"upper": -1}, ValueError, "not below"),
        (lambda X, y: {"within": "box"}, ValueError, "not both"),
        (lambda X, y: {"cov_type": "cluster"}, ValueError, "go together"),
        (lambda X, y: {"cluster": 0 * y}, ValueError, "two clusters"),
        (lambda X, y: {"cluster": 1}, ValueError, "cluster"),
        (lambda X, y: {"weights": -y}, ValueError, "not negative"),
    ],
)
def test_bad_input_names_its_cause(change, error, message):
    X, y = survivors(200)
    with pytest.raises(error, match=message):
        ut.regress(**{"y": y, "X": X, "lower": 0} | change(X, y))


@pytest.mark.parametrize("held_by", [1, 3, 8])
@pytest.mark.parametrize("errors", ["robust", "survey", "cluster"])
def test_sandwich_errors_cover_a_dummy_that_few_rows_hold(errors, held_by):
    rng, ratios = np.random.default_rng(held_by), []
    for _ in range(150):
        x = rng.normal(size=600)
        y = 2 + x + rng.normal(size=600)
        x, y = x[y > -1], y[y > -1]
        options = {
            "robust": {"cov_type": "robust"},
            "survey": {"weights": rng.uniform(0.5, 2, len(y))},
            "cluster": {"cluster": np.arange(len(y)) // 8},
        }[errors]
        X = np.column_stack([x, np.arange(len(y)) < held_by])
        reg = ut.regress(y, X, lower=-1, check=False, **options)
        ratios.append(abs(reg.coef[1]) / reg.stderr.iloc[2])
    # By Student's law HC0 alone covers 0.75 with 3 rows; 0.91 is two standard errors under 0.95.
    assert np.mean(np.array(ratios) < 1.96) > 0.91
    assert max(ratios) < 4.5


def test_default_intervals_hold_under_a_deep_cut_on_few_rows():
    rng, truth, missed = np.random.default_rng(0), np.array([0, 0.5, 1]), np.zeros(2)
    for _ in range(400):
        x = rng.uniform(-2, 2, 1500)
        y = 0.5 * x + rng.normal(size=len(x))
        fit = ut.regress(y[y > 1.3], x[y > 1.3], lower=1.3, check=False)
        for at, options in enumerate(({}, {"method": "wald"})):
            lower, upper = fit.conf_int(0.99, **options).to_numpy().T
            missed[at] += ((truth < lower) | (upper < truth))[0]
    # Four misses are expected, and over ten come once in 350.
    assert missed[0] <= 10 < missed[1]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_rows_in_a_far_tail_do_not_bound_the_share_kept_from_below():
    x = np.linspace(0, 1, 50)
    rows = Rows(x[:, None], x, np.zeros(2), lower=np.full((1, 1), 0.0))
    assert uncounted_share(rows, Model(np.array([-60.0, 30.0]), 1.0), 50) == 1


def test_coarse_cells_do_not_favour_the_log_scale():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200_000, 1))
    y = np.round((50 + 4 * x[:, 0] + 8.7 * rng.normal(size=len(x))) / 6) * 6
    rows = Rows(x[y >= 48], y[y >= 48], np.array([0, 50.0]), True)
    rows = replace(rows, lower=np.array([[45.0]]), step=6.0)
    # No model beats the true one by much, and this one is plainly wrong.
    assert gain_on_log_scale(rows, ("Intercept", "x")) < 0


def test_intervals_allow_for_the_few_clusters_that_make_up_an_error():
    rng, groups, covered = np.random.default_rng(0), np.arange(2000) // 40, []
    for _ in range(400):
        x, noise = (rng.normal(size=(2, 50))[:, groups] + rng.normal(size=(2, 2000))) / 2**0.5
        kept = (y := 0.5 + x + noise) > 0
        fit = ut.regress(y[kept], x[kept], lower=0, cluster=groups[kept], check=False)
        covered.append(np.prod(fit.conf_int().to_numpy()[1:] - 1, axis=1) < 0)
    # Normal quantiles cover 0.88; 0.91 is over three standard errors under the nominal level.
    assert (np.mean(covered, axis=0) > 0.91).all()
    again = ut.Regression.from_dict(fit.to_dict())
    np.testing.assert_allclose(again.table(), fit.table())
