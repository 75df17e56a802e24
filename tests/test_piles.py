"""Censoring that is slight beside the table's length, and ends that are no censoring."""

import numpy as np
import pytest
from scipy import stats

import untruncate as ut
from untruncate._data import as_table
from untruncate.piles import pile_ups
from untruncate.screening import read_sample

PAIR = ut.Gaussian([0, 0], [[1, 0.5], [0.5, 1.25]])


def rounded(values, step):
    return np.round(values / step) * step if step else values


def piles_in(values, **options):
    sample, profile, _ = read_sample(as_table(values, "X"), **options)
    return pile_ups(sample, profile)[1]


@pytest.mark.parametrize("limits", [False, True])
@pytest.mark.parametrize(("share", "step"), [(0.001, 0), (0.008, 0), (0.004, 0.1), (0.02, 0.3)])
def test_a_slight_top_code_in_a_long_table_is_named_and_left_out(share, step, limits):
    rows = PAIR.sample(100_000, rng=0)
    rows[:, 1] = rounded(np.minimum(rows[:, 1], np.quantile(rows[:, 1], 1 - share)), step)
    rows, lower = (rows[rows[:, 1] >= 0], 0) if limits else (rows, None)
    with pytest.warns(ut.CensoringWarning):
        fit = ut.fit(rows, lower=[-np.inf, 0] if limits else None)
    with pytest.warns(ut.CensoringWarning):
        reg = ut.regress(rows[:, 1], rows[:, 0], lower=lower)
    # One sound pair of fits in 2,000 has one of its eight errors beyond this.
    assert np.abs((fit.params - PAIR.parameters()) / fit.stderr).max() < 4
    assert np.abs((reg.params - [0, 0.5, 1]) / reg.stderr).max() < 4


def test_counts_show_the_pile_that_their_rows_would():
    values = np.minimum(np.random.default_rng(0).normal(size=50_000), 2.7)
    distinct, counts = np.unique(values, return_counts=True)
    assert piles_in(distinct, freq_weights=counts) == piles_in(values) != []
    assert piles_in(distinct, weights=counts.astype(float)) == []


@pytest.mark.parametrize("step", [0, 0.05, 0.2, 0.5])
@pytest.mark.parametrize(
    "law", [stats.norm(), stats.lognorm(0.7), stats.gamma(3), stats.t(4), stats.uniform(0, 4)]
)
def test_a_tail_that_fades_or_was_cut_is_no_pile(law, step):
    values = rounded(law.rvs(100_000, random_state=0), step)
    for share in (0, 0.001, 0.02, 0.2):
        assert piles_in(values[values <= np.quantile(values, 1 - share)]) == []
    assert piles_in(values[values >= np.quantile(values, 0.7)]) == []


@pytest.mark.parametrize(("share", "step"), [(0.002, 0), (0.01, 0.05)])
@pytest.mark.parametrize("law", [ut.Exponential(1), ut.Gamma([2, 3], 1), ut.Weibull(1.5)], ids=repr)
def test_a_cap_far_out_in_a_long_tail_is_a_cut(law, share, step):
    rows = rounded(law.sample(60_000, rng=0), step)
    cap = np.quantile(rows[:, 0], 1 - share)
    fit = ut.fit(rows[rows[:, 0] <= cap], family=type(law).__name__.lower())
    # Within half a step, or the gap in which the exact rows leave about five of their own.
    assert fit.survival_set.upper[0] == pytest.approx(cap, abs=0.05) and fit.misfit is None


def assert_near(fit, truth):
    assert fit.misfit is None and (np.abs(fit.params - truth) < 4 * fit.stderr).all()


@pytest.mark.parametrize("options", [{}, {"within": "box"}, {"lower": 1}])
@pytest.mark.parametrize("top", [4, 6, 8])
def test_top_coded_counts(top, options):
    counts = np.minimum(np.random.default_rng(0).poisson(3, 100_000), top)
    with pytest.warns(ut.CensoringWarning, match=f"= {top}"):
        assert_near(ut.fit(counts[counts > 0], family="poisson", **options), [3])


@pytest.mark.parametrize("rate", [0.3, 3, 40])
def test_counts_that_were_cut_are_no_pile(rate):
    counts = np.random.default_rng(0).poisson(rate, (100_000, 2))
    top, totals = np.ceil(rate) + 1, counts.sum(axis=1)
    for kept in (counts[:, 0] <= top, totals <= 2 * top, (totals > rate) & (counts[:, 0] <= top)):
        sample, profile, _ = read_sample(as_table(counts[kept], "X"), resolution=None)
        assert pile_ups(sample, profile, of_counts=True)[1] == []


@pytest.mark.parametrize(("lowest", "step"), [(2.5, 0), (1.5, 0), (2.5, 0.1), (1.5, 0.5)])
def test_rows_censored_at_limits_of_their_own(lowest, step):
    x, y = PAIR.sample(100_000, rng=0).T
    limits = lowest + np.arange(len(y)) % 3 / 2
    coded = rounded(np.minimum(y, limits), step)
    with pytest.warns(ut.CensoringWarning):
        assert_near(ut.fit(coded, upper=limits), [0, 1.25])
    with pytest.warns(ut.CensoringWarning):
        assert_near(ut.regress(coded, x, upper=limits), [0, 0.5, 1])
    kept = (y := rounded(y, step)) <= limits
    assert "censoring" not in " ".join(ut.fit(y[kept], upper=limits[kept]).notes)
    assert not ut.regress(y[kept], x[kept], upper=limits[kept]).notes


def test_claims_above_their_own_deductibles_and_capped_at_one_limit():
    claims = np.random.default_rng(0).lognormal(0, 1, 20_000)
    deductibles = 0.25 * (1 + np.arange(len(claims)) % 4)
    kept = claims > deductibles
    with pytest.warns(ut.CensoringWarning, match="= 6"):
        fit = ut.fit(np.minimum(claims[kept], 6), lower=deductibles[kept], family="lognormal")
    assert_near(fit, [0, 1])


def test_a_few_rows_beyond_a_pile_do_not_hide_it():
    values = np.append(np.minimum(np.random.default_rng(0).normal(size=200_000), 2.6), [3.1, 3.3])
    assert [pile.value for pile in piles_in(values)] == [2.6]


@pytest.mark.parametrize("seed", range(6))
def test_any_pattern_of_limits_on_a_grid_is_no_pile(seed):
    rng = np.random.default_rng(seed)
    x, y = PAIR.sample(60_000, rng=seed).T
    y, group = rounded(y, 0.25), rng.integers(3, size=len(y))
    lower = (rng.integers(-8, 2, 3) / 4)[group]
    upper = lower + rng.choice([0.25, 0.5, 1, 3, np.inf], 3)[group]
    kept = (lower <= y) & (y <= upper)
    limits = {"lower": lower[kept], "upper": upper[kept], "resolution": 0.25}
    for fit in ut.fit(y[kept], **limits), ut.regress(y[kept], x[kept], **limits):
        assert "censoring" not in " ".join(fit.notes)


@pytest.mark.parametrize("floor", [-np.inf, -1.5])
def test_censored_rows_of_a_regression_were_seen(floor):
    x, noise = np.random.default_rng(0).standard_normal((2, 40_000))
    y = np.minimum(x + noise, 1.5)
    with pytest.warns(ut.CensoringWarning):
        reg = ut.regress(y[y > floor], x[y > floor])
    assert reg.n_rows + len(reg.strays) == (y > floor).sum()
    share = reg.derived(0.999).filter(like="kept", axis=0).iloc[0]
    assert share["lower"] <= (y > floor).mean() <= share["upper"] < share["lower"] + 0.1


@pytest.mark.parametrize(
    "counts", [[469, 604, 1165, 1949, 2615, 3120], [239, 194, 305, 445, 535, 689, 673, 663]]
)
def test_a_top_code_in_a_wide_cell_is_named_unless_it_may_end_a_rating(counts):
    values = np.repeat(np.arange(len(counts), 0.0, -1), counts)
    assert [pile.rows for pile in piles_in(48 + 4 * values)] == counts[:1]
    assert len(piles_in(values)) == (len(counts) > 7)


def test_a_top_code_is_found_though_the_first_rows_show_no_tail():
    counts = [700, 337, 420, 530, 660, 830, 1030, 1300, 30_000, 50_000]
    values = np.repeat(np.arange(54.0, 34, -2), counts)
    for seed in range(40):
        assert piles_in(np.random.default_rng(seed).permutation(values))[-1].value == 54


def test_a_common_wild_code_does_not_hide_a_top_code():
    values = np.append(np.random.default_rng(0).normal(size=900).clip(max=1), np.full(30, 999))
    with pytest.warns(ut.CensoringWarning, match="pile up at x = 1. "):
        assert len(ut.fit(values, within=None).strays) == 30


def test_wild_codes_are_left_out_under_limits_by_row():
    rng = np.random.default_rng(0)
    claims, deductibles = rng.gamma(3, 2, 6000), rng.uniform(0, 5, 6000)
    claims, deductibles = claims[claims > deductibles], deductibles[claims > deductibles]
    claims[:2], deductibles[1] = (99_999, 301), 300
    fit = ut.fit(claims, lower=deductibles, family="gamma")
    assert list(fit.strays) == [0]
    assert (np.abs(fit.params - [3, 0.5]) < 4 * fit.stderr).all()


@pytest.mark.parametrize("family", ["gaussian", "gamma", "lognormal"])
@pytest.mark.parametrize(("code", "copies"), [(-999, 1), (999, 300)])
@pytest.mark.filterwarnings("error")
def test_counts_show_the_wild_codes_that_their_rows_would(family, code, copies):
    rng = np.random.default_rng(0)
    values = np.append(65 + rng.gamma(1.3, 8, 20_000).round(), np.full(copies, code))
    distinct, counts = np.unique(values, return_counts=True)
    options = {"within": None, "family": family, "check": False}
    whole, tallied = ut.fit(values, **options), ut.fit(distinct, freq_weights=counts, **options)
    assert list(distinct[tallied.strays]) == [code]
    np.testing.assert_allclose(tallied.params, whole.params, rtol=1e-6)


@pytest.mark.filterwarnings("error")
def test_a_common_code_past_a_long_tail_is_no_pile():
    values = np.append(np.random.default_rng(0).exponential(10, 5000), np.full(150, 999))
    assert len(ut.fit(values, family="exponential", within=None).strays) == 150


def test_a_cell_that_is_full_by_chance_on_a_fine_grid_is_no_pile():
    rng = np.random.default_rng(0)
    found = [piles_in(rounded(6.35 + rng.exponential(10, 600), 0.1)) for _ in range(400)]
    assert sum(map(bool, found)) <= 2


def test_a_long_tail_in_one_significant_figure_holds_no_code():
    values = np.exp(np.random.default_rng(0).normal(4.6, 1, 30_000))
    values = (values / (unit := 10 ** np.floor(np.log10(values)))).round() * unit
    assert not len(ut.fit(values, family="lognormal", within=None, check=False).strays)
