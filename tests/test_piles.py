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
