import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import untruncate as ut
from untruncate.families import CustomFamily, ParetoFamily, PolynomialFamily, PolynomialLaw

pytestmark = pytest.mark.filterwarnings("error::untruncate.UntruncateWarning")
misfit_allowed = pytest.mark.usefixtures("_quiet")


@pytest.fixture
def _quiet():
    warnings.simplefilter("ignore", ut.MisfitWarning)


def assert_recovers(fit, law):
    assert np.abs((fit.params - law.parameters()) / fit.stderr).max() < 4


@misfit_allowed
def test_pareto_indices_of_insurance_claims(data_dir, reference):
    danish, known = pd.read_csv(data_dir / "danish_fire.csv"), reference["pareto_danish"]
    fit = ut.fit(danish.loss[danish.loss > 10], within=ut.Box(10, None), family="pareto")
    assert fit.law.index == pytest.approx(known["index"], rel=1e-9)
    assert fit.stderr.iloc[0] == pytest.approx(known["index"] / np.sqrt(fit.n_rows))
    assert "scale cannot be identified" in fit.summary()
    yearly = ut.fit(
        danish.loss, lower=danish.groupby("year").loss.transform("min"), family="pareto"
    )
    assert yearly.law.index == pytest.approx(known["index_all_rows_with_yearly_minimum_as_limit"])
    sizes = pd.read_csv(data_dir / "secura_claims.csv")["size"]
    fit = ut.fit(sizes[sizes > 2580026], lower=2580026, family="pareto")
    assert fit.law.index == pytest.approx(reference["pareto_secura"]["index"], rel=1e-9)


@misfit_allowed
def test_quasars_with_two_limits_a_row(data_dir, reference):
    table = pd.read_csv(data_dir / "quasars_efron_petrosian.csv")
    known = reference["quasars_per_row_limits"]
    fit = ut.fit(table, lower="lower", upper="upper")
    found = [fit.mean[0], fit.cov[0, 0] ** 0.5, fit.loglik]
    np.testing.assert_allclose(found, list(known["gaussian"].values()), rtol=1e-5)
    fit = ut.fit(table.log_lum, lower=table.lower, upper=table.upper, family="exponential")
    found = [fit.law.rate[0], fit.loglik]
    np.testing.assert_allclose(found, list(known["exponential"].values()), rtol=1e-5)


@misfit_allowed
def test_b_values_of_earthquakes(data_dir, reference):
    magnitudes, known = pd.read_csv(data_dir / "quakes_fiji.csv").mag, reference["b_value_fiji"]
    for cut, b in known["by_cut"].items():
        fit = ut.fit(magnitudes[magnitudes >= float(cut)], lower=float(cut), family="exponential")
        assert fit.law.rate / np.log(10) == pytest.approx(b, rel=1e-9)
    fit = ut.fit(magnitudes, family="exponential")
    assert fit.resolution == 0.1 and "soft lower edge" in fit.summary()
    found = [fit.law.rate[0] / np.log(10), fit.selection.centre, fit.selection.width]
    np.testing.assert_allclose(found, list(known["probit_edge_all_rows"].values()), rtol=0.02)


@pytest.mark.parametrize(
    ("law", "family", "edge"),
    [
        (ut.Exponential(1.5), "exponential", "auto"),
        (ut.Pareto(1.5), "pareto", "auto"),
        (ut.Weibull(1.5, 2), "weibull", "soft"),
        (ut.LogNormal(1, 0.5), "lognormal", "soft"),
    ],
)
def test_a_soft_edge_is_fitted_with_the_law(law, family, edge):
    x = law.sample(20_000, rng=0)[:, 0]
    depth = (x - 2) / 0.2 if family == "exponential" else np.log(x / 2) / 0.1
    kept = np.random.default_rng(0).normal(size=len(x)) < depth
    fit = ut.fit(x[kept], family=family, edge=edge)
    assert_recovers(fit, law)
    assert fit.selection(np.array([2.0])) == pytest.approx(0.5, abs=0.15)
    share = fit.derived(0.9999).loc["share kept"]
    assert family == "pareto" or share.lower < kept.mean() < share.upper < 3 * kept.mean()


@pytest.mark.parametrize("seed", range(3))
def test_a_cap_on_a_lognormals_total_is_found_though_it_is_soft_in_the_logs(seed):
    law = ut.LogNormal(np.zeros(8), 0.1 + 0.3 * np.eye(8))
    rows = ut.Truncated(law, ut.Halfspace(-np.ones(8), -9)).sample(1000, rng=seed)
    assert_recovers(ut.fit(rows, family="lognormal"), law)


def test_a_weibulls_halfspace_is_not_lost_to_the_gamma_that_stands_in_for_it():
    law, within = ut.Weibull(np.full(8, 3.0)), ut.Halfspace([0] * 6 + [-1, -1], -1.8)
    assert_recovers(ut.fit(ut.Truncated(law, within).sample(4000, rng=0), family="weibull"), law)


@pytest.mark.parametrize("step", [0, 0.1])
@pytest.mark.parametrize("cut", [0, 2])
def test_a_sharp_edge_or_none_is_not_made_soft(cut, step):
    x = ut.Truncated(ut.Exponential(), ut.Box(cut - step / 2, None)).sample(5000, rng=1)
    fit = ut.fit(np.round(x / step) * step if step else x, family="exponential")
    assert fit.selection is None and fit.mass == pytest.approx(np.exp(-cut), rel=0.15)
    assert_recovers(fit, ut.Exponential())


@pytest.mark.parametrize("law", [ut.Exponential([1, 2, 0.5]), ut.LogNormal([0, 0], 1)])
def test_rounding_in_several_columns_under_an_oblique_cut(law):
    rows, cut = np.round(law.sample(40_000, rng=2) * 5) / 5, ut.Halfspace(np.ones(law.dim), 1.5)
    fit = ut.fit(rows[cut.contains(rows)], within=cut, family=type(law).__name__.lower())
    assert (fit.resolution == 0.2).all()
    assert_recovers(fit, law)


def test_a_far_halfspace_is_reached_by_tilting():
    total = stats.gamma(5)
    for sign, limit, log_mass in ((1, 200, total.logsf(200)), (-1, 0.01, total.logcdf(0.01))):
        far = ut.Truncated(
            ut.Exponential(np.ones(5)),
            ut.Halfspace(sign * np.ones(5), sign * limit),
            tolerance=1e-3,
        )
        assert far.log_mass == pytest.approx(log_mass, abs=5 * far.log_mass_error)
        sums = far.sample(2000, rng=3).sum(axis=1)
        shares = np.exp((total.logsf(sums) if sign > 0 else total.logcdf(sums)) - log_mass)
        assert stats.kstest(shares, "uniform").pvalue > 1e-3


@pytest.mark.parametrize(
    ("law", "family", "cut"),
    [
        (ut.Exponential([1, 1.7]), "exponential", ut.Halfspace([0.57, -1], -0.01)),
        (ut.Pareto([2, 2]), ParetoFamily(1), ut.Halfspace([-1, 0.13], -1.2)),
    ],
)
def test_a_cut_that_meets_the_support_is_found(law, family, cut):
    rows = ut.Truncated(law, cut).sample(8000, rng=13)
    assert_recovers(ut.fit(rows, within="halfspace", family=family), law)


def test_any_known_set_and_a_known_mass():
    law, ring = ut.Exponential([1, 2]), ut.Oracle(lambda x: np.abs(np.hypot(*x.T) - 1.5) > 0.7)
    truncated = ut.Truncated(law, ring, tolerance=1e-3)
    rows = truncated.sample(3000, rng=4)
    assert_recovers(ut.fit(rows, within=ring, family="exponential"), law)
    x = ut.Truncated(ut.Gamma(3), ut.Box(4, None)).sample(2000, rng=4)
    free, told = (
        ut.fit(x, lower=4, family="gamma", mass=mass) for mass in (None, stats.gamma.sf(4, 3))
    )
    assert told.mass == pytest.approx(stats.gamma.sf(4, 3), rel=1e-5)
    assert (told.stderr < free.stderr / 2).all()


def test_gaussian_columns_with_limits_by_row_match_the_factorised_likelihood():
    rows = ut.Gaussian([0, 1], [[1, 0.6], [0.6, 2]]).sample(900, rng=5)
    lower = np.column_stack([np.linspace(-2, 1, 900), np.full(900, -np.inf)])
    rows, lower = rows[rows[:, 0] > lower[:, 0]], lower[rows[:, 0] > lower[:, 0]]
    both, first = ut.fit(rows, lower=lower), ut.fit(rows[:, 0], lower=lower[:, 0])
    slope, intercept = np.polyfit(*rows.T, 1)
    expected = [first.mean[0], intercept + slope * first.mean[0], first.cov[0, 0]]
    # The Monte Carlo error is meant to be a tenth of the sampling error or less.
    assert (np.abs(both.params[:3] - expected) < 0.2 * both.stderr[:3]).all()
    np.testing.assert_allclose(both.stderr.iloc[[0, 2]], first.stderr, rtol=0.03)


def test_strays_wild_codes_and_weights():
    law = ut.Exponential([1, 2])
    rows = ut.Truncated(law, ut.Box([1, 0], None)).sample(5000, rng=6)
    rows[:3, 0], rows[3, 1], rows[4, 1] = [0.2, 0.5, 0.7], -999, 9999
    fit = ut.fit(rows, within="box", family="exponential")
    assert fit.strays.tolist() == [0, 1, 2, 3, 4]
    assert_recovers(fit, law)
    heavy = ut.Pareto(0.7).sample(5000, rng=6)
    assert ut.fit(heavy, lower=1, family="pareto").strays.size == 0
    counts, times = np.arange(1.0, 7), np.array([1062, 263, 120, 50, 22, 7])
    tallied = ut.fit(counts, freq_weights=times, within="box", family="poisson", check=False)
    rate = optimize.brentq(lambda r: r / -np.expm1(-r) - counts @ times / times.sum(), 0.1, 5)
    assert tallied.law.rate == pytest.approx(rate)


def test_the_wrong_family_is_flagged_and_a_better_one_named():
    x = ut.Truncated(ut.LogNormal(), ut.Box(1, None)).sample(4000, rng=7)
    with pytest.warns(ut.MisfitWarning, match="log scale|weibull"):
        assert ut.fit(x, lower=1, family="pareto").family == "pareto"
    counts = np.random.default_rng(7).negative_binomial(2, 0.3, 4000)
    with pytest.warns(ut.MisfitWarning):
        ut.fit(counts[counts > 0], lower=1, family="poisson")


def test_a_polynomial_family_on_a_triangle():
    triangle = ut.Polytope([[1, 0], [0, 1], [-1, -1]], [0, 0, -1])
    flat = PolynomialLaw([0, 0], np.eye(2), triangle)
    np.testing.assert_allclose(
        flat.logpdf([[0.2, 0.2], [0.9, 0.9]]), [np.log(2), -np.inf], atol=2e-3
    )
    law, cut = PolynomialLaw([2, -3], np.eye(2), triangle), ut.Box([0.2, 0], None)
    rows = ut.Truncated(law, cut).sample(3000, rng=8)
    assert_recovers(ut.fit(rows, within=cut, family=PolynomialFamily(1, support=triangle)), law)


def test_the_log_concave_sampler_on_a_distant_narrow_quartic():
    law = PolynomialLaw([-1e4, -1, -1], 4 * np.eye(3), center=[50, 0, 0])
    fourth_powers = ((law.sample(50_000, rng=9) - law.center) ** 4 * -law.coefficients).sum(axis=1)
    assert stats.kstest(fourth_powers, stats.gamma(0.75).cdf).pvalue > 1e-3


def test_moment_matching_without_a_closed_form():
    for law in (ut.Gamma([0.3, 40], 2), PolynomialLaw([1, -0.5, -0.2], [[1, 1], [4, 0], [0, 4]])):
        frame, theta = law.member()
        found = frame.native.match_moments(frame.native.mean_statistic(theta))
        np.testing.assert_allclose(found, theta, rtol=2e-3)


def test_a_custom_family_needs_no_normaliser_to_be_fitted():
    family = CustomFamily(
        np.log, lambda t, n, rng: rng.beta(t[0], 1, n), [1], admits=lambda t: t > 0
    )
    x = np.random.default_rng(10).beta(3, 1, 4000)
    fit = ut.fit(x[x > 0.6], within="box", family=family)
    assert abs(fit.params.iloc[0] - 3) < 4 * fit.stderr.iloc[0]
    assert fit.truncated.cdf(fit.truncated.ppf(0.3)) == pytest.approx(0.3, abs=1e-4)
    with pytest.raises(ValueError, match="log_partition"):
        fit.law.logpdf(x)
    with pytest.raises(ValueError, match=r"statistic returned shape \(3, 1\), not \(3, 2\)"):
        CustomFamily(np.log, lambda t, n, rng: rng.random(n), [1, 1])


UNIFORM = np.random.default_rng(11).random(300)


@pytest.mark.parametrize(
    ("X", "options", "error", "message"),
    [
        (UNIFORM - 0.1, {"family": "gamma"}, ValueError, "positive values, but row"),
        (UNIFORM - 0.1, {"family": "exponential"}, ValueError, "0 or more, but row"),
        (UNIFORM, {"family": "poisson"}, ValueError, "whole numbers.*row 0"),
        (UNIFORM + 1, {"family": ParetoFamily(1.5)}, ValueError, "below its scale"),
        (UNIFORM, {"family": "gamma", "mean": 1}, ValueError, "held fixed"),
        (UNIFORM, {"family": PolynomialFamily(3)}, ValueError, "finite integral"),
        (UNIFORM**0.5, {"family": "exponential", "upper": 1}, ut.EstimationError, "no finite max"),
        (UNIFORM**-1, {"family": "gamma", "lower": 1}, ut.EstimationError, "no finite max"),
        (np.ones(50), {"family": "poisson", "lower": 1}, ut.EstimationError, "be identified"),
        (
            np.eye(3).repeat(9, 0),
            {"family": "bernoulli", "within": lambda x: x.sum(1) == 1},
            ut.EstimationError,
            "be identified",
        ),
        (UNIFORM, {"lower": UNIFORM[::-1]}, ValueError, "outside their limits"),
        (UNIFORM, {"lower": UNIFORM[:7]}, ValueError, "lower has shape"),
        (UNIFORM, {"lower": np.where(UNIFORM < 0.5, np.nan, 0)}, ValueError, "NaN"),
        (UNIFORM, {"lower": 0, "within": "box"}, ValueError, "not both"),
    ],
)
def test_bad_input_names_its_cause(X, options, error, message):
    with pytest.raises(error, match=message):
        ut.fit(X, **options)


def test_a_cut_gamma_is_fitted_from_its_tally():
    for seed in range(12):
        values = np.random.default_rng(seed).gamma(4, 5, 50_000).round()
        distinct, counts = np.unique(values[values >= 20], return_counts=True)
        fit = ut.fit(distinct, freq_weights=counts, lower=20, family="gamma", check=False)
        assert (np.abs(fit.params - [4, 0.2]) < 4 * fit.stderr).all()
