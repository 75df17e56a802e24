"""Cuts in columns that heap on round values, because some rows were rounded more coarsely."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtri

import untruncate as ut
from untruncate.heaping import Thinned, Thinning, find_heaps
from untruncate.heaping.levels import mended
from untruncate.heaping.tally import Tally
from untruncate.sample import Sample

pytestmark = pytest.mark.filterwarnings("error::untruncate.UntruncateWarning")

PAIR = ut.Gaussian([0, 70], [[1, 6], [6, 144]])
LINE = [70, 6, 108**0.5]
#: The chance of each step, for given values. A step of 1e-12 leaves a value exact.
HABITS = {
    "some fives": lambda y: {5: 0.15, 1: 0.85},
    "mostly fives": lambda y: {5: 0.85, 1: 0.15},
    "fives and tens": lambda y: {10: 0.25, 5: 0.3, 1: 0.45},
    "evens": lambda y: {2: 0.3, 1: 0.7},
    "fives among exact values": lambda y: {5: 0.3, 1e-12: 0.7},
    "more fives higher up": lambda y: {5: 0.3 + 0.006 * (y - 70), 1: 1},
}


def reported(habit, count=40_000, seed=0):
    """The exact rows, and the same with the last column as people gave it."""
    rng = np.random.default_rng(seed)
    exact = PAIR.sample(count, rng=rng)
    y, draws = exact[:, 1], rng.random(count)
    chances = HABITS[habit](y)
    reached = np.cumsum(np.broadcast_arrays(y, *chances.values())[1:], axis=0)
    steps = np.array(list(chances))[(draws > reached[:-1]).sum(axis=0)]
    return exact, np.column_stack([exact[:, 0], np.round(y / steps) * steps])


def assert_near(fit, truth):
    """Chance exceeds four standard errors once in 16,000 times."""
    assert (np.abs(fit.params - truth) < 4 * fit.stderr).all()
    assert any("heap on round values" in note for note in fit.notes)


def assert_share_kept(result, kept):
    share = result.derived(0.9999).filter(like="kept", axis=0).iloc[0]
    assert share["lower"] < kept.mean() < share["upper"]
    assert result.n_rows + len(result.strays) == kept.sum()


def heaps_of(values):
    return find_heaps(Sample.plain(values[:, None], ("x",)), np.finfo(float).eps)


@pytest.mark.parametrize("limit", [68, 70])
@pytest.mark.parametrize("rule", ["known", "after rounding", "before rounding"])
@pytest.mark.parametrize("habit", HABITS)
def test_a_limit_among_heaps(habit, rule, limit):
    exact, rows = reported(habit)
    kept = exact[:, 1] > limit + 0.3 if rule == "before rounding" else rows[:, 1] >= limit
    rows, known = rows[kept], rule == "known"
    fit = ut.fit(rows, lower=[None, limit] if known else None)
    reg = ut.regress(rows[:, 1], rows[:, 0], lower=limit if known else None)
    assert_near(fit, PAIR.parameters())
    assert_near(reg, LINE)
    for result in (fit, reg):
        assert_share_kept(result, kept)


@pytest.mark.parametrize("habit", ["some fives", "mostly fives", "fives among exact values"])
def test_limits_by_row_that_lie_on_heaps(habit):
    _, rows = reported(habit, 200_000)
    limits = np.resize([55, 60, 65, 72], len(rows))
    (x, y), limits = rows[kept := rows[:, 1] >= limits].T, limits[kept]
    assert_near(ut.fit(y, lower=limits), [70, 144])
    assert_near(ut.regress(y, x, lower=limits), LINE)


def test_a_row_outside_its_limit_is_refused_even_if_it_would_be_set_aside():
    x, y = reported("mostly fives")[1].T
    x, y = np.append(x[y >= 65], 0), np.append(y[y >= 65], 63)
    for call in (
        lambda: ut.fit(y, lower=np.full(len(y), 64.0)),
        lambda: ut.regress(y, x, lower=64),
    ):
        with pytest.raises(ValueError, match=f"row {len(y) - 1}"):
            call()


@pytest.mark.parametrize("habit", ["some fives", "fives and tens", "fives among exact values"])
def test_a_top_code_on_a_heap_is_censoring(habit):
    y = reported(habit)[1][:, 1]
    y = np.minimum(y[kept := y >= 58], 85)
    with pytest.warns(ut.CensoringWarning, match=f"{(y == 85).sum()} rows pile up at x = 85"):
        fit = ut.fit(y, lower=58)
    assert_near(fit, [70, 144])
    assert_share_kept(fit, kept)


@pytest.mark.parametrize("habit", ["more fives higher up", "fives and tens"])
def test_with_no_cut_every_row_is_fitted(habit):
    rows = reported(habit, 150_000)[1]
    fit, reg = ut.fit(rows), ut.regress(rows[:, 1], rows[:, 0], covariates="any")
    np.testing.assert_allclose(fit.mean, rows.mean(axis=0), atol=1e-9)
    np.testing.assert_allclose([*reg.coef, reg.intercept], np.polyfit(*rows.T, 1), rtol=1e-3)
    assert fit.mass == reg.mass == 1


def test_counts_give_what_their_rows_do_and_wild_codes_are_listed():
    y = reported("fives and tens")[1][:, 1]
    y = np.append(-999, y[y >= 66])
    values, counts = np.unique(y, return_counts=True)
    whole, tallied = ut.fit(y), ut.fit(values, freq_weights=counts)
    np.testing.assert_allclose(tallied.params, whole.params, rtol=1e-3)
    assert 0 in whole.strays and tallied.n_rows == whole.n_rows


def test_survey_weights_undo_a_design_among_heaps():
    rows = reported("some fives", 80_000)[1]
    chances = np.where(rows[:, 0] > 0, 0.3, 1)
    kept = (rows[:, 1] >= 68) & (np.random.default_rng(1).random(len(rows)) < chances)
    rows, weights = rows[kept], 1 / chances[kept]
    assert_near(ut.fit(rows, lower=[None, 68], weights=weights), PAIR.parameters())
    assert_near(ut.regress(rows[:, 1], rows[:, 0], lower=68, weights=weights), LINE)


def test_a_saved_fit_keeps_its_totals(tmp_path):
    y = reported("some fives")[1][:, 1]
    (fit := ut.fit(y[y >= 70])).save(tmp_path / "fit.json")
    loaded = ut.load(tmp_path / "fit.json")
    assert (loaded.n_rows, loaded.mass, loaded.notes) == (fit.n_rows, fit.mass, fit.notes)


def test_a_wild_code_in_the_top_row_does_not_shift_the_grid():
    x, y = PAIR.sample(20_000, rng=0).T
    y = np.round(y / 5) * 5
    x, y = x[y >= 68], y[y >= 68]
    clean, dirty = ut.regress(y, x, lower=68), ut.regress([9999, *y], [0, *x], lower=68)
    np.testing.assert_allclose(dirty.params, clean.params, rtol=1e-6)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    law=st.sampled_from(["normal", "exponential", "lognormal", "uniform"]),
    step=st.floats(0.01, 0.8),
    count=st.sampled_from([100, 2000, 30_000]),
    gap=st.tuples(st.floats(-1, 1), st.floats(0, 1.5)),
    seed=st.integers(0, 1000),
)
def test_one_precision_has_no_heaps_even_beside_a_gap(law, step, count, gap, seed):
    values = getattr(np.random.default_rng(seed), law)(size=count)
    values = (values - values.mean()) / values.std()
    values = values[np.abs(values - gap[0]) > gap[1] / 2]
    assert heaps_of(np.round(values / step) * step) == ()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=300, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6))
def test_any_mix_of_steps_leaves_some_rows(seed):
    rng = np.random.default_rng(seed)
    count, steps = int(10 ** rng.uniform(2, 4)), rng.choice([1e-9, 1, 1, 2, 5, 10, 50], 3)
    exact = rng.lognormal(rng.uniform(2, 5), rng.uniform(0.1, 1), count)
    steps = rng.choice(steps, count, p=rng.dirichlet([0.5] * 3))
    values = (np.round(exact / steps) * steps)[exact > np.quantile(exact, rng.uniform(0, 0.5))]
    sample = Sample.plain(values[:, None], ("x",))
    rows = Thinned(sample, Thinning.of(heaps_of(values), sample))
    assert 0 < rows.thinning.share <= 1 and 0 < rows.share <= 1


def test_a_heap_with_nothing_beside_it_may_end_a_tail():
    counts = np.array([9.0, 1, 2, 20, 30, 400, 50, 55, 60, 60, 500, 55, 50])
    shares = np.where(np.arange(13) % 5 == 0, 0.0, 1.0)
    tally = Tally.of(np.arange(13), counts, None)
    assert np.array_equal(mended(tally, shares, 5, known=True), shares)


def test_a_value_that_is_truly_common_is_no_heap():
    years = np.arange(5, 18)
    counts = np.array([4, 6, 8, 30, 25, 44, 43, 381, 44, 51, 14, 57, 46])
    assert heaps_of(np.repeat(years, counts).astype(float)) == ()


@pytest.mark.parametrize(("habit", "fine"), [("some fives", 0.85), ("fives and tens", 0.45)])
def test_thinning_leaves_the_share_that_has_the_finer_step(habit, fine):
    sample = Sample.plain(reported(habit)[1], ("x", "y"))
    heaps = find_heaps(sample, np.finfo(float).eps)
    rows = Thinned(sample, Thinning.of(heaps, sample))
    # That share is binomial on 40,000 rows, with a standard deviation under 0.003.
    assert rows.share == pytest.approx(fine, abs=0.012)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("within", ["auto", None])
@pytest.mark.parametrize("family", ["gamma", "lognormal"])
def test_a_positive_family_with_a_heap_at_zero(family, within):
    law = ut.Gamma(3, 0.2) if family == "gamma" else ut.LogNormal(2.5, 0.4)
    rng = np.random.default_rng(0)
    steps = rng.choice([1, 5], 20_000, p=[0.6, 0.4])
    values = np.round(law.sample(20_000, rng=rng).ravel() / steps) * steps
    assert values.min() == 0
    assert_near(ut.fit(values, family=family, within=within), law.parameters())


@pytest.mark.parametrize("lower", [None, [0, None]], ids=["learned", "known"])
@pytest.mark.parametrize("habit", HABITS)
def test_heaps_in_a_column_that_the_rule_ignores_add_no_variance(habit, lower):
    exact, rows = (own[own[:, 0] >= 0] for own in reported(habit, 100_000))
    fit, unrounded = ut.fit(rows, lower=lower), ut.fit(exact, lower=[0, None])
    # The same people's rounding errors scatter it by 0.16 at most; fives and tens add 2.7.
    assert fit.cov[1, 1] == pytest.approx(unrounded.cov[1, 1], abs=0.5)
    assert "was taken out" in fit.notes[-1]


@pytest.mark.parametrize("rule", ["known", "after rounding", "before rounding"])
@pytest.mark.parametrize(
    ("sd", "shares", "limit"),
    [
        (22, (0.24, 0, 0.51, 0.25), 184.1),  # The second cell of fives, on a curved trend.
        (9, (0.47, 0.15, 0.32, 0.06), 167.3),  # Twos and fives, which hide the tens.
        (11, (0.7, 0.05, 0.15, 0.1), 176.1),  # Slight twos.
        (13, (0.07, 0.06, 0.82, 0.05), 167.4),  # Few rows between the heaps.
        (19, (0.9, 0, 0.03, 0.07), 175.8),  # A small heap beyond the cut.
        (12, (0.12, 0.01, 0.36, 0.51), 163),  # Mostly tens.
    ],
)
def test_any_mix_of_ones_twos_fives_and_tens(sd, shares, limit, rule):
    """The rows are quantiles, so any error is bias, which should be well inside an interval."""
    counts = np.rint(100_000 * np.array(shares)).astype(int)
    exact = np.concatenate([175 + sd * ndtri((np.arange(n) + 0.5) / n) for n in counts])
    steps = np.repeat([1, 2, 5, 10], counts)
    rows = np.round(exact / steps) * steps
    rows = rows[(exact if rule == "before rounding" else rows) >= limit]
    fit = ut.fit(
        np.random.default_rng(0).permutation(rows), lower=limit if rule == "known" else None
    )
    assert (np.abs(fit.params - [175, sd**2]) < 1.5 * fit.stderr).all()


def test_a_bell_in_wide_cells_has_no_contrast():
    cells = np.arange(-1, 9)
    own, beside, _ = Tally.of(cells, 1e6 * np.exp(-(cells**2) / 18), None).contrast(np.ones(10))
    assert own == pytest.approx(beside, rel=1e-4)  # Half a row is added before the logs.


@pytest.mark.parametrize("mean", [0.5, 1.5, 4, 9])
@pytest.mark.parametrize("count", [3000, 20_000])
def test_significant_figures_are_no_heaps(count, mean):
    exact = np.random.default_rng(0).normal(mean, 0.6 * mean + 0.5, count)
    exact = exact[exact > 0.1]
    steps = 10 ** (np.floor(np.log10(exact)) - 1)
    assert not heaps_of(np.round(exact / steps) * steps)
