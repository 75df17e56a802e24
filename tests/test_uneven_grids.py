"""Cuts in columns whose values tie but have no one step."""

import numpy as np
import pandas as pd
import pytest

import untruncate as ut

PAIR = ut.Gaussian([0, 0], [[1, 0.5], [0.5, 1.25]])


def rounded(values, step):
    return np.round(values / step) * step


def in_two_figures(values):
    return rounded(values, 10 ** (np.floor(np.log10(values)) - 1))


GRIDS = {
    "converted": lambda y: rounded(rounded(y, 0.254), 0.1),
    "two precisions": lambda y: rounded(y, np.where(np.arange(len(y)) % 5 < 2, 0.4, 0.2)),
}


def assert_near(fit, truth):
    assert fit.misfit is None and (np.abs(fit.params - truth) < 4 * fit.stderr).all()


@pytest.mark.parametrize("within", ["auto", "box", None])
@pytest.mark.parametrize("grid", GRIDS)
def test_a_limit_on_an_uneven_grid(grid, within):
    x, y = PAIR.sample(20_000, rng=0).T
    rows = np.column_stack([x, GRIDS[grid](y)])
    rows = rows[rows[:, 1] >= 0]
    given = rows.copy()
    fit = ut.fit(rows, **({"within": within} if within else {"lower": [-np.inf, 0]}))
    reg = ut.regress(rows[:, 1], rows[:, 0], **({"within": within} if within else {"lower": 0}))
    assert_near(fit, PAIR.parameters())
    assert_near(reg, [0, 0.5, 1])
    # Taken as exact, the values put the mean 1.4 or more too low.
    assert abs(fit.mean[1]) < 0.25 and abs(reg.intercept) < 0.25
    assert np.array_equal(rows, given) and fit.survival_set.contains(rows).all()


def test_counts_of_uneven_values_give_what_their_rows_do():
    values = GRIDS["converted"](np.random.default_rng(0).normal(size=20_000))
    distinct, counts = np.unique(values[values >= 0], return_counts=True)
    whole = ut.fit(values[values >= 0], lower=0)
    tallied = ut.fit(distinct, freq_weights=counts, lower=0)
    # One row cannot be spread, which leaves out the variance within one cell.
    assert (np.abs(tallied.params - whole.params) < 0.2 * whole.stderr).all()


def test_exact_values_can_be_asked_for():
    values = GRIDS["converted"](np.random.default_rng(0).normal(size=20_000))
    fit = ut.fit(values[values >= 0], lower=0, resolution=None, check=False)
    assert fit.survival_set.lower[0] == 0 and not fit.notes


@pytest.mark.filterwarnings("ignore::untruncate.MisfitWarning")
def test_a_column_that_no_rule_involves_keeps_its_values():
    rng = np.random.default_rng(0)
    brackets = rng.choice([1, 2, 4, 7, 11, 16, 25, 40, 60], 5000)
    table = pd.DataFrame({"score": np.abs(rng.normal(size=5000)), "bracket": brackets})
    fit = ut.fit(table, lower=[0, -np.inf], cov="diagonal", check=False)
    assert fit.mean[1] == pytest.approx(brackets.mean(), rel=1e-9)


@pytest.mark.parametrize("n", [5000, 60_000])
@pytest.mark.parametrize("record", [np.round, in_two_figures])
@pytest.mark.parametrize(
    ("family", "law"), [("lognormal", ut.LogNormal(3, 0.49)), ("gaussian", ut.Gaussian(60, 400))]
)
def test_whole_numbers_and_significant_figures(family, law, record, n):
    values = record(np.maximum(law.sample(n, rng=0)[:, 0], 1))
    fit = ut.fit(values[values >= np.median(values).round()], family=family)
    assert_near(fit, law.parameters())


def test_empty_cells_among_few_rows_leave_an_even_grid_even():
    values = np.repeat(np.arange(12.0), [9, 20, 30, 25, 20, 12, 0, 7, 0, 2, 0, 1])
    assert ut.fit(values, family="gamma", within=None).resolution[0] == 1


@pytest.mark.filterwarnings("ignore::untruncate.UntruncateWarning")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("grid", GRIDS)
def test_values_are_not_spread_out_of_the_familys_support(grid, seed):
    values = GRIDS[grid](np.random.default_rng(seed).exponential(2, 20_000))
    # The sampling error is 0.7%, and taking the values as exact adds less than that.
    assert ut.fit(values, family="exponential").mean[0] == pytest.approx(2, rel=0.05)
    assert ut.fit(values + 1, family=ut.families.ParetoFamily(1), within="box").n_rows > 0.9e4
