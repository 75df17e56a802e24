"""What the outermost cell of a grid may hide: a strict limit, a Pareto's scale, censored rows."""

import numpy as np
import pytest

import untruncate as ut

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
