"""What the outermost cell of a grid may hide: a strict limit, a Pareto's scale, censored rows."""

import numpy as np
import pytest

import untruncate as ut
from untruncate._data import as_table
from untruncate.families import Settings
from untruncate.families.gamma import GammaFamily
from untruncate.learners.faces import Layers
from untruncate.learners.layer_counts import count_layers
from untruncate.screening import read_sample

LAW = ut.Gaussian([0, 0], [[1, 0.5], [0.5, 1]])


def rounded(rows, step):
    return np.round(rows / step) * step


def assert_near(fit, truth):
    assert fit.misfit is None
    assert (np.abs(fit.params - truth) < 4 * fit.stderr).all()


@pytest.mark.parametrize("excess", [0, 1e-9, 1e-4])
@pytest.mark.parametrize("form", ["box", "upper", "sum", "by row"])
def test_a_limit_on_a_value_that_no_row_holds_was_strict(form, excess):
    rows = rounded(LAW.sample(20_000, rng=0), 0.25)
    limits = np.column_stack([np.arange(20_000) % 2 / 2, np.full(20_000, -np.inf)])
    kept, options = {
        "box": (rows[:, 0] > 0, {"within": ut.Box([excess, -np.inf])}),
        "upper": (rows[:, 1] < 0.5, {"upper": [np.inf, 0.5 - excess]}),
        "sum": (rows.sum(axis=1) > 0, {"within": ut.Halfspace([1, 1], excess)}),
        "by row": (above := rows[:, 0] > limits[:, 0], {"lower": limits[above] + excess}),
    }[form]
    assert_near(ut.fit(rows[kept], **options), LAW.parameters())


def test_a_strict_rule_that_meets_the_grid_for_some_covariates():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=20_000)
    y = rounded(1 + x + rng.normal(size=20_000), 0.25)
    rule = ut.Halfspace([1.1, 1], 1 + 1e-7)
    kept = rule.contains(np.column_stack([x, y]))
    assert_near(ut.regress(y[kept], x[kept], within=rule), [1, 1, 1])


def test_three_values_between_known_limits_are_cells():
    rng = np.random.default_rng(0)
    x = rng.normal(size=30_000)
    y = rounded(x + rng.normal(size=30_000), 0.8)
    kept = np.abs(y) < 1
    assert_near(ut.regress(y[kept], x[kept], lower=-1, upper=1), [0, 1, 1])


@pytest.mark.parametrize("step", [0.05, 0.17, 0.5])
@pytest.mark.parametrize("options", [{}, {"within": ut.Everything()}, {"lower": 1}])
def test_a_paretos_scale_inside_its_first_cell(step, options):
    law = ut.Pareto([2.0, 1.5])
    fit = ut.fit(rounded(law.sample(20_000, rng=2), step), family="pareto", **options)
    assert_near(fit, law.parameters())


@pytest.mark.filterwarnings("ignore::untruncate.UntruncateWarning")
@pytest.mark.parametrize("share", [0.2, 0.3, 0.4, 0.6, 0.9])
@pytest.mark.parametrize("family", ["gaussian", "lognormal"])
def test_censoring_on_a_coarse_grid_is_named_and_left_out(family, share):
    law = LAW if family == "gaussian" else ut.LogNormal(LAW.mean, LAW.cov / 3)
    rows = rounded(law.sample(10_000, rng=0), 0.3 if family == "gaussian" else 0.2)
    limit = np.quantile(rows[:, 0], share, method="nearest")
    rows[:, 0] = (np.maximum if share < 0.5 else np.minimum)(rows[:, 0], limit)
    fit = ut.fit(rows, family=family)
    assert_near(fit, law.parameters())
    assert "censoring" in " ".join(fit.notes)


def test_a_code_in_a_covariate_with_a_weak_slope_is_left_out():
    rng = np.random.default_rng(0)
    x = 10 * rng.normal(size=6000)
    y = 0.012 * x + rng.normal(size=6000)
    x[:10] = -999
    assert_near(ut.regress(y[y > -0.2], x[y > -0.2], lower=-0.2), [0, 0.012, 1])


POSITIVE = {
    "gamma": ut.Gamma([2.0, 3.0], [1.0, 1.5]),
    "weibull": ut.Weibull([1.5], [1.8]),
    "exponential": ut.Exponential([0.8, 1.0]),
    "lognormal": ut.LogNormal([0.2, 0.4], [[0.7, 0.3], [0.3, 0.6]]),
}


@pytest.mark.parametrize("within", ["auto", "box"])
@pytest.mark.parametrize("cut", [0.1, 0.2, 0.3])
@pytest.mark.parametrize("family", POSITIVE)
def test_a_cut_inside_the_cell_of_zero(family, cut, within):
    rows = POSITIVE[family].sample(20_000, rng=0)
    fit = ut.fit(rounded(rows[rows[:, 0] > cut], 0.8), family=family, within=within)
    assert_near(fit, POSITIVE[family].parameters())
    lower, upper = fit.derived(0.9999).loc["share kept"].iloc[1:]
    # The fit reports no share unless the cell's count shows the cut.
    assert fit.mass == 1 or lower < (rows[:, 0] > cut).mean() < upper


@pytest.mark.parametrize("family", POSITIVE)
def test_a_full_cell_of_zero_is_fitted_with_the_rest(family):
    rows = rounded(POSITIVE[family].sample(20_000, rng=1), 0.8)
    fit, plain = (ut.fit(rows, family=family, within=own) for own in ("box", ut.Everything()))
    assert isinstance(fit.survival_set, ut.Everything)
    assert fit.params.to_numpy() == pytest.approx(plain.params.to_numpy(), rel=1e-9)


def test_a_thin_cell_of_zero_does_not_excuse_the_wrong_family():
    rows = rounded(POSITIVE["lognormal"].sample(50_000, rng=0), 0.8)
    with pytest.warns(ut.MisfitWarning, match="lognormal"):
        ut.fit(rows, family="weibull", within="box")


def test_the_count_of_a_column_matches_that_from_draws():
    rows = POSITIVE["gamma"].sample(40_000, rng=0)
    rows = rounded(rows[rows[:, 0] > 1], 0.8)
    sample, counts = read_sample(as_table(rows[rows[:, 0] > 0.5], "X"))[0], []
    for within in (ut.Box([0.4, -np.inf]), ut.Halfspace([1, 0], 0.4)):
        options = np.zeros(4 if isinstance(within, ut.Box) else 1), np.array([0]), sample
        counts += count_layers(Layers(within, sample), *options, GammaFamily(), Settings()).values()
    exact, drawn = counts
    # The draws are four times as many as the rows, which adds a quarter to the variance.
    assert drawn.stderr == pytest.approx(exact.stderr * 1.25**0.5, rel=0.1)
    assert drawn.shortfall == pytest.approx(exact.shortfall, abs=2 * exact.stderr)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_many_columns_whose_outer_cells_hold_every_row():
    law = ut.Exponential(np.ones(60))
    fit = ut.fit(rounded(law.sample(3000, rng=0), 0.4), family="exponential", within="box")
    assert_near(fit, law.parameters())


@pytest.mark.filterwarnings("ignore::untruncate.CensoringWarning")
@pytest.mark.parametrize("share", [0.01, 0.02, 0.04])
@pytest.mark.parametrize("law", [ut.Gaussian(0, 1), POSITIVE["weibull"]], ids=repr)
def test_slight_censoring_on_a_coarse_grid(law, share):
    rows = law.sample(50_000, rng=0)
    rows = rounded(np.minimum(rows, np.quantile(rows, 1 - share)), 0.65)
    assert_near(ut.fit(rows, family=type(law).__name__.lower()), law.parameters())


@pytest.mark.filterwarnings("ignore::untruncate.CensoringWarning")
@pytest.mark.parametrize("share", [0.01, 0.02, 0.05])
@pytest.mark.parametrize("step", [0.45, 0.7])
def test_a_slightly_censored_response_on_a_coarse_grid(step, share):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 50_000)
    y = 1 + 0.5 * x + rng.normal(size=len(x))
    reg = ut.regress(rounded(np.minimum(y, np.quantile(y, 1 - share)), step), x)
    assert_near(reg, [1, 0.5, 1])
    assert "censoring" in " ".join(reg.notes) or share < 0.05
    assert ut.Regression.from_dict(reg.to_dict()).conf_int().equals(reg.conf_int())
