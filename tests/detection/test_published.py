import math

import numpy as np
import pytest
from scipy import stats

import untruncate as ut
from untruncate import detection


def test_random_thresholds_are_homogeneous_and_balanced():
    cut = detection.random_threshold(12, 3, rng=0)
    assert cut.exponents.shape == (math.comb(12, 3), 12)
    assert (cut.exponents.sum(axis=1) == 3).all()
    X = detection.sample_cube(cut, 500, rng=0)
    assert X.shape == (500, 12)
    # An odd polynomial keeps exactly one of each pair of opposite points.
    assert cut.contains(X).all()
    assert not cut.contains(-X).any()


def test_two_halves_decides_with_enough_rows():
    cut = detection.sample_cube(detection.random_threshold(16, 2, rng=0), 1000, rng=1)
    whole = np.random.default_rng(0).choice([-1, 1], (1000, 16))
    tests = [
        detection.two_halves(X, background="cube", degree=2, epsilon=0.4) for X in (cut, whole)
    ]
    assert [test.truncated for test in tests] == [True, False]
    assert tests[1].false_alarm_bound < 0.05


def test_the_planned_rows_give_about_the_planned_power():
    n_rows = detection.rows_needed(24, 2, power=0.7, background="cube")
    samples = (
        detection.sample_cube(detection.random_threshold(24, 2, rng=i), n_rows, rng=1000 + i)
        for i in range(100)
    )
    power = np.mean(
        [
            ut.detect(X, background="cube", rng=i, max_draws=199).pvalue <= 0.05
            for i, X in enumerate(samples)
        ]
    )
    assert 0.55 < power < 0.85  # Three standard errors.
    assert detection.rows_needed(4000, 4) / detection.rows_needed(2000, 4) == pytest.approx(
        4, rel=0.01
    )


@pytest.mark.parametrize(
    ("within", "rule"), [("box", ut.Box([-1, -2], [2, 9])), ("halfspace", ut.Halfspace([1, 1], -1))]
)
def test_consistent_set(within, rule):
    law = ut.Gaussian([0, 0], [[1, 0.5], [0.5, 1]])
    cut = ut.Truncated(law, rule)
    test = detection.consistent_set(cut.sample(1000, rng=0), background=law, within=within, rng=0)
    assert test.pvalue < 1e-10
    assert test.mass == pytest.approx(cut.mass, abs=0.03)  # An edge placed by 500 rows.


def test_consistent_set_holds_its_level_when_the_learner_always_cuts():
    class Overfit:
        def learn(self, X):
            return ut.Box(*np.quantile(X, [0.1, 0.9], axis=0))

    samples = np.random.default_rng(0).random((200, 40, 3))
    tests = (
        detection.consistent_set(X, background=stats.uniform(), within=Overfit(), rng=i)
        for i, X in enumerate(samples)
    )
    assert sum(test.pvalue <= 0.05 for test in tests) <= stats.binom.isf(1e-3, 200, 0.05)


def test_limits():
    with pytest.raises(ValueError, match="too many terms"):
        detection.random_threshold(10_000, 50)
    with pytest.raises(ut.EstimationError, match="only 0 of"):
        detection.sample_cube(ut.Halfspace([1, 1], 5), 10)
    with pytest.raises(ValueError, match="no features"):
        detection.rows_needed(2, 3, background="cube")
