"""Level and power of `ut.detect` in each mode. The wide grids are in the benchmark."""

import pickle

import numpy as np
import pytest
from scipy import stats

import untruncate as ut
from untruncate import detection

CORRELATED = ut.Gaussian([1, 2, 3], 0.9 + 0.1 * np.eye(3))


def assert_level(pvalues):
    """Fails for a valid test one time in a thousand at each level."""
    for level in (0.05, 0.2):
        assert np.sum(np.array(pvalues) <= level) <= stats.binom.isf(1e-3, len(pvalues), level)


def mode_options(mode, reference, law="gaussian"):
    return {"stated": {"background": law}, "reference": {"reference": reference}, "unknown": {}}[
        mode
    ]


def cut(rng, n_rows, dim, keep):
    X = rng.normal(size=(5 * n_rows, dim))
    return X[keep(X)][:n_rows]


@pytest.mark.parametrize(
    ("law", "shape"),
    [
        (stats.norm(5, 2), (10, 2)),
        (stats.norm(), (30, 40)),
        (stats.uniform(), (60, 5)),
        (stats.bernoulli(0.5), (10, 3)),
        (stats.bernoulli(0.05), (60, 8)),
        (stats.poisson(2), (40, 3)),
        (stats.lognorm(0.7), (80, 2)),
    ],
)
def test_simulated_level(law, shape):
    samples = law.rvs((200, *shape), random_state=0)
    assert_level(
        [ut.detect(X, background=law, rng=i, max_draws=99).pvalue for i, X in enumerate(samples)]
    )


@pytest.mark.parametrize("options", [{"background": CORRELATED}, {}, {"robust": True}])
def test_level_with_correlated_columns(options):
    tests = [
        ut.detect(CORRELATED.sample(40, rng=1000 + i), rng=i, max_draws=99, **options)
        for i in range(200)
    ]
    pvalues = [test.pvalue for test in tests]
    assert_level(pvalues)
    assert 0.4 < np.mean(pvalues) < 0.6  # Uniform, within five standard errors.
    assert_level([test.edge.pvalue if test.edge else 1 for test in tests])


@pytest.mark.parametrize(
    ("law", "stated"), [(stats.norm(), True), (stats.expon(), True), (stats.norm(), False)]
)
def test_large_sample_level(law, stated):
    options = {"background": law if stated else None, "calibration": "large-sample"}
    assert_level(
        [
            ut.detect(law.rvs((500, 30), random_state=i), degree=3, rng=i, **options).pvalue
            for i in range(80)
        ]
    )


@pytest.mark.parametrize("sizes", [(8, 30), (500, 450)])
def test_level_against_a_skewed_reference(sizes):
    rng = np.random.default_rng(0)
    pairs = ([rng.lognormal(size=(n, 2)) for n in sizes] for _ in range(100))
    assert_level(
        [ut.detect(X, reference=R, degree=2, max_draws=39, rng=rng).pvalue for X, R in pairs]
    )


@pytest.mark.parametrize(
    ("keep", "tail"),
    [
        (lambda x: (x**2).sum(1) < stats.chi2.ppf(0.9, 20), "the outside of a ball"),
        (lambda x: np.abs(x).max(1) < stats.norm.ppf(0.5 + 0.9**0.05 / 2), "the outside of a box"),
        (lambda x: x[:, 3] < stats.norm.ppf(0.9), "the upper tail of x3"),
        (lambda x: np.abs(x[:, 3]) < stats.norm.ppf(0.95), "both tails of x3"),
    ],
)
def test_empty_tails_of_mass_a_tenth(keep, tail):
    rng = np.random.default_rng(0)
    tests = [ut.detect(cut(rng, 100, 20, keep), background="gaussian", rng=rng) for _ in range(5)]
    assert sum(test.pvalue <= 0.05 and test.empty_tail == tail for test in tests) >= 4


@pytest.mark.parametrize("mode", ["stated", "reference", "unknown"])
def test_a_cubic_cut_is_found_at_degree_three(mode):
    rng = np.random.default_rng(0)
    X = cut(rng, 600, 6, lambda x: x[:, 0] * x[:, 2] * x[:, 5] > 0)
    options = mode_options(mode, rng.normal(size=(900, 6)))
    test = ut.detect(X, rng=0, **options)
    assert test.pvalue == 0.001
    assert test.by_degree.idxmax() == 3
    assert test.witness.terms.index[0] == "x0*x2*x5"


def test_simulation_stops_early_and_large_inputs_skip_it():
    X = np.random.default_rng(1).normal(size=(100_000, 5))
    small, large = (ut.detect(rows, background="gaussian", rng=0) for rows in (X[:100], X))
    assert small.pvalue == 20 / small.n_draws
    assert (large.calibration, large.n_draws) == ("large-sample", 0)


@pytest.mark.parametrize("mode", ["stated", "reference", "unknown"])
def test_threads_and_units_change_nothing(mode):
    X, R = np.random.default_rng(0).normal(size=(2, 400, 4))
    X.flags.writeable = R.flags.writeable = False

    def run(loc, scale, n_threads):
        options = mode_options(mode, loc + scale * R, stats.norm(loc, scale))
        return ut.detect(loc + scale * X, rng=5, n_threads=n_threads, **options)

    first = run(0, 1, 1)
    assert run(0, 1, 3).to_dict() == first.to_dict()
    for loc, scale in [(0, 1e-8), (0, 1e8), (1e9, 1)]:
        # Adding 1e9 rounds each value by 1e-7.
        assert run(loc, scale, 1).statistic == pytest.approx(first.statistic, abs=1e-4)


@pytest.mark.parametrize("fitted", [False, True])
def test_sums_of_chunks_give_the_test_of_the_whole(fitted):
    X = CORRELATED.sample(5000, rng=0)
    law = ut.Gaussian(X.mean(0), np.cov(X.T, bias=True)) if fitted else CORRELATED
    chunks = [
        detection.Sums.of(rows, background=law, fitted=fitted) for rows in np.split(X, [0, 1, 3000])
    ]
    merged = sum(pickle.loads(pickle.dumps(chunks))).test(rng=0)
    whole = ut.detect(X, background=None if fitted else law, rng=0)
    np.testing.assert_allclose(merged.by_degree, whole.by_degree, atol=1e-9)
    assert (merged.n_rows, merged.pvalue) == (5000, pytest.approx(whole.pvalue))
    with pytest.raises(ValueError, match="same columns"):
        chunks[1] + detection.Sums.of(X, background=law, degree=3)


def test_a_sharp_edge_is_told_from_skew():
    rng = np.random.default_rng(0)
    for X in (rng.lognormal(sigma=0.3, size=(3000, 3)), rng.standard_t(5, size=(3000, 3))):
        test = ut.detect(X, rng=0)
        assert test.pvalue < 0.01 < test.edge.pvalue
    oblique = ut.detect(cut(rng, 3000, 3, lambda x: x @ [1, 2, -2] > 0), rng=0).edge
    normal = oblique.survival_set.normal
    assert oblique.pvalue < 0.01
    assert normal @ [1, 2, -2] / np.linalg.norm(normal) / 3 > 0.999
    face = ut.detect(cut(rng, 3000, 3, lambda x: np.abs(x[:, 1] + 2) < 3), rng=0).edge
    assert face.pvalue < 0.01
    assert face.survival_set.contains([[0, 0.99, 0], [0, 1.02, 0]]).tolist() == [True, False]


def test_real_weights_are_skewed_but_not_cut(data_dir):
    import pandas as pd

    weight = pd.read_csv(data_dir / "nhanes_men.csv")["weight_kg"].dropna()
    whole, heavy = ut.detect(weight, rng=0), ut.detect(weight[weight > 75], rng=0)
    assert whole.pvalue < 0.01 < whole.edge.pvalue
    assert heavy.edge.pvalue < 0.01


@pytest.mark.parametrize("mode", ["stated", "reference", "unknown"])
def test_robust_mode_ignores_a_wild_cell_and_still_finds_a_cut(mode):
    rng = np.random.default_rng(2)
    options = mode_options(mode, rng.normal(size=(500, 4)))
    whole, half = rng.normal(size=(500, 4)), cut(rng, 500, 4, lambda x: x[:, 0] > x[:, 1])
    clean = ut.detect(whole, robust=True, rng=0, **options).statistic
    whole[7, 2] = half[7, 2] = 999
    # Half a standard deviation, where the plain test would move by hundreds.
    assert ut.detect(whole, robust=True, rng=0, **options).statistic == pytest.approx(
        clean, abs=0.5
    )
    assert ut.detect(half, robust=True, rng=0, **options).pvalue < 0.01


def test_reference_columns_are_matched_by_name():
    a, b = np.random.default_rng(0).normal([[0], [50]], size=(2, 400))
    X = {"a": a[:200], "b": b[:200], "same": np.ones(200)}
    R = {"same": np.ones(200), "b": b[200:], "extra": a[:200], "a": a[200:]}
    assert ut.detect(X, reference=R, rng=0).pvalue > 0.05
    with pytest.raises(ValueError, match="no column 'extra'"):
        ut.detect(R, reference=X)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.eye(5), {}, "at least 8 rows"),
        ([[1.0]], {"background": "gaussian"}, "at least 2 rows"),
        ([1, np.nan, 2], {"background": "gaussian"}, "NaN in row 1"),
        (np.c_[np.arange(9), np.ones(9)], {}, "'x1' of X is constant"),
        (np.c_[np.arange(9), 2 * np.arange(9)], {}, "linear function"),
        (np.arange(9), {"degree": 2}, "at least 3"),
        (np.arange(9), {"background": "gaussian", "reference": np.arange(9)}, "not both"),
        (np.arange(9), {"reference": np.eye(5)}, "5 columns"),
        (np.arange(9), {"calibration": "exact"}, "calibration"),
    ],
)
def test_bad_input(X, options, message):
    with pytest.raises(ValueError, match=message):
        ut.detect(X, **options)
