import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import untruncate as ut


@pytest.fixture(scope="module")
def slab():
    X = np.random.default_rng(0).normal(size=(4000, 3))
    X = X[(np.abs(X[:, 0] - X[:, 1]) < 1) & (X[:, 2] > -1)]
    table = pd.DataFrame(X, columns=["age", "<b>pay", "$x$_"])
    return ut.detect(table, background=stats.norm(), rng=0)


def test_the_witness_recovers_the_cut(slab):
    witness = slab.witness
    assert {"age*<b>pay", "$x$_", "age^2"} <= set(witness.terms.index)
    assert witness.mean_direction["$x$_"] > 0.98
    assert abs(witness.directions[0] @ [1, -1, 0]) / np.sqrt(2) > 0.98
    # Each within about three standard errors of the truncated normal's moment.
    assert witness.mean_shift == pytest.approx(stats.truncnorm(-1, np.inf).mean(), abs=0.06)
    assert witness.excess[0] == pytest.approx(
        stats.truncnorm(-(0.5**0.5), 0.5**0.5).var() - 1, abs=0.02
    )


def test_uncut_rows_seldom_have_a_significant_term():
    samples = np.random.default_rng(0).normal(size=(100, 40, 4))
    tests = (ut.detect(X, background="gaussian", rng=i, max_draws=1) for i, X in enumerate(samples))
    assert sum(not test.witness.terms.empty for test in tests) <= stats.binom.isf(1e-3, 100, 0.05)


def test_text_html_and_json(slab):
    assert slab.summary().startswith("The data disagree with the stated background")
    assert "No evidence" in slab.summary(level=1e-4)
    assert "&lt;b&gt;pay" in slab._repr_html_()
    assert "<b>pay" not in slab._repr_html_()
    plain = json.loads(json.dumps(slab.to_dict(), allow_nan=False))
    assert (plain["pvalue"], plain["by_degree"]["2"]) == (slab.pvalue, slab.by_degree[2])


def test_immutable_and_picklable(slab):
    assert pickle.loads(pickle.dumps(slab)).summary() == slab.summary()
    with pytest.raises(AttributeError):
        slab.pvalue = 1


def test_plot(slab):
    plt.switch_backend("agg")
    figure = slab.plot()
    figure.canvas.draw()
    assert [bar.get_height() for bar in figure.axes[0].patches[:4]] == slab.by_degree.tolist()
    plt.close(figure)


def with_wild_cell(X):
    X = X.copy()
    X[17, 1] = -999
    return X


FLAWS = {
    "wild cell": with_wild_cell,
    "duplicates": lambda X: np.vstack([X, X[:50]]),
    "rounding": np.round,
    "pile-up": lambda X: np.minimum(X, [np.inf, 1.5, np.inf]),
}


@pytest.mark.parametrize("kind", [None, *FLAWS])
@pytest.mark.parametrize(
    "options",
    [{"background": "gaussian"}, {}, {"reference": stats.norm().rvs((500, 3), random_state=1)}],
)
def test_flaws_are_named(kind, options):
    X = np.random.default_rng(0).normal(size=(1000, 3))
    test = ut.detect(FLAWS[kind](X) if kind else X, rng=0, max_draws=99, **options)
    assert [cause.kind for cause in test.causes] == ([kind] if kind else [])
    assert all(cause.message in test.summary() for cause in test.causes)


def test_ties_that_the_background_expects_are_no_flaw():
    rng = np.random.default_rng(0)
    for X, law in [
        (rng.poisson(2, (2000, 2)), stats.poisson(2)),
        (rng.normal(size=5000).round(3), "gaussian"),
    ]:
        assert ut.detect(X, background=law, rng=0).causes == ()
