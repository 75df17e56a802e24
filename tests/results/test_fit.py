"""What a fit offers once it is made: intervals, checks, files and pictures."""

import json

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import untruncate as ut

matplotlib.use("Agg")
LAW, RULE = ut.Gaussian([0, 0], [[1, 0.6], [0.6, 1]]), ut.Halfspace([1, 1], 0.9)
TRUTH = ut.Truncated(LAW, RULE)
NAMES = ["<b>score</b>", "$cost$_\\bad"]
FRAME = pd.DataFrame(TRUTH.sample(3000, rng=0), columns=NAMES)


def test_intervals_cover_and_the_check_is_calibrated():
    covered, pvalues = [], []
    for seed in range(300):
        fit = ut.fit(TRUTH.sample(1500, rng=seed), within="halfspace")
        bounds = pd.concat([fit.conf_int(0.9), fit.derived(0.9).drop("rows never seen")])
        truth = [*LAW.parameters(), TRUTH.mass, 0.6]
        covered.append((bounds.lower <= truth) & (truth <= bounds.upper))
        pvalues.append(fit.check.pvalue)
    assert np.abs(np.mean(covered, axis=0) - 0.9).max() < 0.06  # 3.5 binomial errors.
    assert 0.02 < np.mean(np.array(pvalues) < 0.1) < 0.15  # At most its level, and not far below.


def test_without_truncation_the_interval_is_close_to_chi_square():
    x = np.random.default_rng(0).standard_normal(400)
    exact = 400 * x.var() / stats.chi2(399).ppf([0.975, 0.025])
    fit = ut.fit(x, within=None)
    skewed, symmetric = (
        np.abs(fit.conf_int(method=method).loc["var"] - exact).max()
        for method in ("profile", "wald")
    )
    assert skewed < symmetric / 2


def test_the_bootstrap_agrees_with_the_profile():
    fit = ut.fit(FRAME, within="halfspace")
    gap = (fit.conf_int(0.8, method="bootstrap", n_resamples=200) - fit.conf_int(0.8)).div(
        fit.stderr, axis=0
    )
    assert gap.abs().max().max() < 0.6  # A 10% quantile of 200 has an error of 0.12, plus skew.


def test_a_pile_up_is_named_as_censoring_and_does_not_bias_the_fit():
    x = np.random.default_rng(0).normal(10, 2, 20_000)
    for within in (ut.Box(8), "box"):
        with pytest.warns(ut.CensoringWarning, match="pile up at x = 12"):
            fit = ut.fit(np.minimum(x[x > 8], 12), within=within)
        assert np.all(np.abs(fit.params - [10, 4]) < 4 * fit.stderr)
        assert "censoring" in fit.summary()
        assert fit.mass == pytest.approx(stats.norm.cdf(1), abs=0.02)  # Censored rows were kept.
        assert fit.strays.size == 0


@pytest.mark.parametrize("within", ["box", "auto", ut.Box])
@pytest.mark.parametrize("lower", [(168, 70), (170, 80), (174, 85)])
def test_skewed_weights_are_a_misfit_with_the_log_scale_suggested(data_dir, within, lower):
    whole = pd.read_csv(data_dir / "nhanes_men.csv")[["height_cm", "weight_kg"]]
    kept = whole[(whole >= list(lower)).all(axis=1)]
    with pytest.warns(ut.MisfitWarning, match="log scale"):
        fit = ut.fit(kept, within=ut.Box(lower) if within is ut.Box else within)
    assert fit.summary().startswith("Misfit")
    before, after = (
        np.linalg.norm((mean - whole.mean()) / whole.std()) for mean in (kept.mean(), fit.mean)
    )
    assert after <= before * 1.001


def test_a_contradicted_extrapolation_is_withheld():
    x = stats.t(4).rvs(60_000, random_state=0)
    x = x[x > -0.3]
    with pytest.warns(ut.MisfitWarning, match="withheld"):
        fit = ut.fit(x, within=ut.Box(-0.3))
    assert fit.mean[0] == pytest.approx(x.mean(), abs=0.01)
    assert np.isnan(fit.mass)
    assert abs(fit.rejected.mean[0]) > 2 * x.mean()
    assert ut.Fit.from_dict(json.loads(json.dumps(fit.to_dict()))).summary() == fit.summary()


@pytest.mark.parametrize(
    "options",
    [{"within": "halfspace"}, {"within": lambda x: x.sum(axis=1) > 0.9}, {"edge": "soft"}],
)
def test_a_saved_fit_opens_whole(tmp_path, options):
    fit = ut.fit(FRAME, **options)
    fit.save(tmp_path / "fit.json")
    loaded = ut.load(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(loaded.conf_int(), fit.conf_int())
    pd.testing.assert_frame_equal(loaded.derived(), fit.derived())
    assert loaded.summary() == fit.summary()
    if fit.selection is not None:
        assert np.array_equal(loaded.selection(FRAME), fit.selection(FRAME))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "newer untruncate"),
        ({"format_version": None}, "not a saved result"),
        ({"law": {}}, "damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused(tmp_path, change, message):
    (tmp_path / "fit.json").write_text(json.dumps(ut.fit(FRAME, within=RULE).to_dict() | change))
    with pytest.raises(ValueError, match=message):
        ut.load(tmp_path / "fit.json")


def test_column_names_stay_text_in_html():
    html = ut.fit(FRAME, within=RULE)._repr_html_()
    assert "&lt;b&gt;score" in html
    assert "<b>" not in html


@pytest.mark.parametrize(
    ("kind", "panels"), [("population", 2), ("quantiles", 1), ("shrinkage", 1), ("all", 4)]
)
def test_pictures_draw_with_any_column_names(kind, panels):
    figure = ut.fit(FRAME, within="halfspace").plot(kind)
    figure.canvas.draw()
    assert len(figure.axes) == panels
    assert all(axes.has_data() for axes in figure.axes)
    plt.close(figure)


@pytest.mark.parametrize("name", ["nhanes_men", "mroz_hours", "quasars_sdss", "macdonell"])
@pytest.mark.filterwarnings("ignore::untruncate.UntruncateWarning")
def test_whole_real_tables_keep_their_means(data_dir, name):
    table = pd.read_csv(data_dir / f"{name}.csv")
    fit = ut.fit(table)
    assert ((fit.mean - table.mean()) / table.std()).abs().max() < 0.05


@pytest.mark.parametrize("law", [stats.t(3), stats.lognorm(1)])
@pytest.mark.filterwarnings("ignore::untruncate.MisfitWarning")
def test_a_heavy_tail_is_not_wild_but_a_code_in_it_is(law):
    samples = [law.rvs(300, random_state=seed) for seed in range(40)]
    assert sum(ut.fit(x, within=None).strays.size for x in samples) <= 1  # One in 500 each.
    assert list(ut.fit(np.append(samples[0], -9999), within=None).strays) == [300]


def test_a_fit_with_limits_by_row_can_be_pictured():
    x, limits = np.random.default_rng(0).standard_normal((2, 1000))
    figure = ut.fit(x[x > limits], lower=limits[x > limits], family=ut.Gaussian).plot("all")
    assert [axes.has_data() for axes in figure.axes] == [True, True]
    plt.close(figure)
