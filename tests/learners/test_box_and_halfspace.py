"""The default learners of boxes and halfspaces, beside the fit that is told the true set."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import untruncate as ut


def design(shape, dim, mass, rng):
    root = rng.standard_normal((dim, 2 * dim))
    law = ut.Gaussian(rng.standard_normal(dim), root @ root.T / dim)
    normal = rng.standard_normal(dim) if shape == "halfspace" else np.eye(dim)[0]
    offset = stats.norm.isf(mass, normal @ law.mean, np.sqrt(normal @ law.cov @ normal))
    if shape == "halfspace":
        return law, ut.Halfspace(normal, offset)
    upper = np.full(dim, np.inf)
    upper[-1] = law.mean[-1] + 1.5 * law.cov[-1, -1] ** 0.5
    return law, ut.Box([offset] + [None] * (dim - 1), upper)


def gap_in_errors(fit, oracle):
    return np.max(np.abs(fit.params - oracle.params) / oracle.stderr)


@settings(max_examples=30)
@given(
    st.sampled_from(["box", "halfspace"]),
    st.integers(2, 12),
    st.floats(0.15, 0.95),
    st.integers(0, 10**6),
    st.booleans(),
)
def test_a_learned_set_gives_the_oracles_fit_even_with_strays(shape, dim, mass, seed, dirty):
    rng = np.random.default_rng(seed)
    law, truth = design(shape, dim, mass, rng)
    rows = ut.Truncated(law, truth).sample(20_000, rng=rng)
    oracle = ut.fit(rows, within=truth)
    if dirty:
        rows = np.vstack([rows, law.sample(20, rng=rng), np.append(-999, law.mean[1:])])
    fit = ut.fit(rows, within=shape)
    # Both see nearly the same rows, so they differ by less than their own error.
    assert gap_in_errors(fit, oracle) < 1
    assert (fit.survival_set.contains(rows) != truth.contains(rows)).sum() < 10 + dim
    assert not dirty or 20_020 in fit.strays


def test_only_faces_with_support_are_kept():
    truth = ut.Box([0, None, None, None], [2.8, None, 1, None])
    rows = ut.Truncated(ut.Gaussian(0, 0.3 + 0.7 * np.eye(4)), truth).sample(50_000, rng=1)
    learned = ut.fit(rows, within="box").survival_set
    # The faint face at 2.8 has 100 rows per unit near it; the others, tens of thousands.
    np.testing.assert_allclose(
        [learned.lower, learned.upper], [truth.lower, truth.upper], atol=0.05
    )


@pytest.mark.parametrize("shape", ["box", "halfspace"])
@pytest.mark.parametrize(("n", "dim"), [(100, 1), (300, 3), (20_000, 2), (5000, 20), (400, 50)])
def test_complete_rows_are_left_alone(shape, n, dim):
    fits = [
        ut.fit(np.random.default_rng(seed).standard_normal((n, dim)), within=shape)
        for seed in range(20)
    ]
    assert (
        sum(isinstance(fit.survival_set, ut.Everything) for fit in fits) >= 17
    )  # About 5% false faces.


def test_a_large_sample_is_settled_on_all_its_rows():
    law, truth = design("halfspace", 4, 0.4, np.random.default_rng(2))
    rows = ut.Truncated(law, truth).sample(400_000, rng=0)
    rows = rows[np.argsort(rows[:, 0])]  # Row order must not matter.
    fit = ut.fit(rows, within="halfspace")
    assert gap_in_errors(fit, ut.fit(rows, within=truth)) < 0.2
    assert fit.strays.size < 5


@pytest.mark.parametrize("weights", [(1, 1), (1, 2), (2, 1)])
def test_real_heights_cut_at_a_weighted_sum(data_dir, weights):
    heights = pd.read_csv(data_dir / "pearson_father_son.csv")
    kept = heights[heights @ weights > (heights @ weights).median()]
    fit = ut.fit(kept, within="halfspace")
    assert np.linalg.norm(fit.mean - heights.mean()) < 0.4 * np.linalg.norm(
        kept.mean() - heights.mean()
    )


def test_one_stray_among_real_heights(data_dir):
    heights = pd.read_csv(data_dir / "pearson_father_son.csv")
    kept = heights.query("father > 66.5 and son > 67.5")
    fit = ut.fit(np.vstack([kept, [63, 64]]), within="box")
    assert list(fit.strays) == [len(kept)]
    np.testing.assert_allclose(fit.params, ut.fit(kept, within="box").params, rtol=1e-6)


def test_a_learner_of_ones_own():
    class AboveLowest:
        def learn(self, X):
            return ut.Box(X.min(axis=0))

    x = stats.truncnorm(0, np.inf).rvs(500, random_state=0)
    np.testing.assert_allclose(
        ut.fit(x, within=AboveLowest()).params, ut.fit(x, within=ut.Box(x.min())).params
    )


@pytest.mark.parametrize("seed", range(4))
def test_auto_keeps_a_faint_face_opposite_a_strong_one(seed):
    truth = ut.Box([0, -2.7, None, -0.5], [2.7, 0.5, None, None])
    rows = ut.Truncated(ut.Gaussian(0, 0.3 + 0.7 * np.eye(4)), truth).sample(20_000, rng=seed)
    fit = ut.fit(rows)
    assert isinstance(fit.survival_set, ut.Box)
    assert gap_in_errors(fit, ut.fit(rows, within=truth)) < 0.6  # Without a face it is over 3.


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_halfspace_is_settled_in_stages_on_a_very_long_table(order):
    cut = ut.Halfspace([1, -2], 0.3)
    rows = ut.Truncated(ut.Gaussian([0, 0]), cut).sample(1_400_000, rng=0)
    rows[::1000] = np.random.default_rng(0).normal(size=(1400, 2))
    fit = ut.fit(np.asarray(rows, order=order), within="halfspace")
    # A row's spacing at the edge is about 1e-6, so all but a few are on their true side.
    assert np.sum(fit.survival_set.contains(rows) != cut.contains(rows)) < 20
    assert np.abs(fit.mean / fit.stderr.iloc[:2]).max() < 4


@pytest.mark.parametrize("within", ["box", "halfspace", "auto"])
def test_strays_may_outnumber_the_rows_near_the_edge(within):
    cut = ut.Halfspace([1, 0 if within == "box" else -2], 0.3)
    rows = ut.Truncated(ut.Gaussian([0, 0]), cut).sample(200_000, rng=0)
    rows[:1600] = np.random.default_rng(0).normal(size=(1600, 2))
    # A stray within a few rows' spacing of the edge cannot be told from a survivor.
    assert abs(len(ut.fit(rows, within=within).strays) - (~cut.contains(rows)).sum()) < 10


@pytest.mark.parametrize("family", ["gaussian", "exponential"])
def test_a_column_with_all_but_two_rows_tied_gets_no_faces(family):
    fit = ut.fit(np.repeat([1.0, 2.0], [38, 2]), family=family, within="box", check=False)
    assert isinstance(fit.survival_set, ut.Everything) and fit.mean[0] == pytest.approx(1.05)
