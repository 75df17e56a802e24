"""`within="auto"`, `"polytope"` and `"polynomial"`, and soft edges, through `ut.fit`."""

import io
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import untruncate as ut
from untruncate import progress
from untruncate.learners.skew import gradual_start_gain

pytestmark = pytest.mark.filterwarnings("ignore::untruncate.MisfitWarning")

RULES = {
    "ball": lambda z: np.linalg.norm(z[:, :3] - [1, 0, 0], axis=1) < 1.8,
    "wedge": lambda z: z[:, 1] + 0.8 > 1.3 * abs(z[:, 0]),
    "union": lambda z: (z[:, 0] > 0.5) | (z[:, 1] > 0.3),
    "gap": lambda z: abs(z[:, 0] + z[:, 1] - 0.5) > 0.4,
    "ring": lambda z: abs(np.linalg.norm(z[:, :2], axis=1) - 1.3) < 0.6,
    "cubic": lambda z: z[:, 1] > 0.3 * z[:, 0] ** 3 - 0.7 * z[:, 0],
    "two gaps": lambda z: (abs(z[:, 0] - 0.5) > 0.2) & (abs(z[:, 1] + 0.4) > 0.25),
    "halfspace": lambda z: z[:, 0] + 0.5 * z[:, 1] > 0,
    "box": lambda z: (z[:, 0] > -0.5) & (z[:, 2] < 1),
}


def draws(n, dim=3, seed=0):
    return np.random.default_rng(seed).standard_normal((n, dim))


def survivors(shape, n=12_000, dim=3, seed=0):
    population = draws(n, dim, seed)
    return population[RULES[shape](population)]


def chosen(fit):
    (name,) = fit.candidates.index[fit.candidates["note"] == "chosen"]
    return name


def disagreement(fit, shape, dim=3):
    """The share of the population on which the learned rule and the true one differ."""
    population = draws(50_000, dim, seed=99)
    return np.mean(fit.survival_set.contains(population) != RULES[shape](population))


def assert_recovers_the_standard_normal(fit):
    truth = ut.Gaussian(np.zeros(len(fit.mean)), 1).parameters()
    assert np.abs((fit.params - truth) / fit.stderr).max() < 4


@pytest.mark.parametrize("shape", RULES)
def test_auto_matches_the_fit_that_knows_the_set(shape):
    rows = survivors(shape)
    fit, told = ut.fit(rows), ut.fit(rows, within=RULES[shape])
    # They differ by the rows in the margin: few, but for a cubic also those furthest out, which
    # weigh most. Over 40 seeds its largest gap was 1.2 standard errors.
    allowed = 1.5 if shape == "cubic" else 1
    assert np.abs((fit.params - told.params) / told.stderr).max() < allowed
    # An edge is off by a few rows per coefficient: for a cubic, by 0.001 to 0.01 over 40 seeds.
    assert disagreement(fit, shape) < (0.012 if shape == "cubic" else 0.006)
    assert fit.mass == pytest.approx(told.mass, abs=0.02 * allowed)
    assert len(fit.strays) <= 2


@pytest.mark.parametrize(
    ("shape", "name"),
    [
        ("box", "box"),
        ("halfspace", "halfspace"),
        ("wedge", "polytope, 2 faces"),
        ("ball", "polynomial, degree 2"),
        ("union", "pieces of degree 1 | 1"),
    ],
)
def test_auto_names_the_simplest_shape(shape, name):
    fit = ut.fit(survivors(shape, seed=1))
    assert chosen(fit) == fit.candidates["score"].idxmax() == name
    assert fit.candidates.loc["no truncation", "score"] == 0
    assert name in str(fit.summary())


def test_a_rule_on_few_directions_is_found_in_wide_data():
    rotation = np.linalg.qr(draws(25, 25))[0]
    fit = ut.fit(survivors("ball", 30_000, 25) @ rotation)
    assert fit.survival_set.projection.shape == (3, 25)
    assert np.abs(fit.mean / fit.stderr[:25]).max() < 4


def test_named_shapes_return_their_kind_of_set():
    polytope = ut.fit(survivors("wedge"), within="polytope")
    assert polytope.survival_set.normals.shape == (2, 3)
    assert disagreement(polytope, "wedge") < 0.003
    polynomial = ut.fit(survivors("cubic"), within="polynomial")
    assert polynomial.survival_set.degree == 3
    assert_recovers_the_standard_normal(polynomial)


def test_a_degree_or_a_number_of_faces_can_be_fixed():
    quartic = ut.fit(survivors("ball"), within=ut.learners.PolynomialLearner(degree=4))
    assert quartic.survival_set.degree == 4
    assert_recovers_the_standard_normal(quartic)
    one_face = ut.fit(
        survivors("wedge"), within=ut.learners.PolytopeLearner(max_faces=1), check=False
    )
    assert isinstance(one_face.survival_set, ut.Halfspace)


def test_too_many_features_are_refused_with_their_count():
    with pytest.raises(ValueError, match="75,394,027,566 features"):
        ut.fit(draws(1000, 50), within=ut.learners.PolynomialLearner(degree=10))
    with pytest.raises(ValueError, match="3 directions has 1,771 features"):
        ut.fit(survivors("ball"), within=ut.learners.PolynomialLearner(degree=20))


def test_bad_options_and_too_few_rows_are_named():
    with pytest.raises(ValueError, match="degree must be at least 1"):
        ut.learners.PolynomialLearner(degree=0)
    with pytest.raises(TypeError, match="max_faces"):
        ut.learners.PolytopeLearner(max_faces=2.5)
    with pytest.raises(ValueError, match="at least 30 varied rows"):
        ut.fit(draws(20), within="polytope")


def test_the_result_ignores_threads_and_units_and_leaves_the_rows_alone():
    rows = survivors("wedge", 40_000)
    original = rows.copy()
    one, two = (ut.fit(rows, n_threads=count) for count in (1, 2))
    np.testing.assert_array_equal(one.params, two.params)
    np.testing.assert_array_equal(rows, original)
    scale = np.array([1e-8, 1e8, 1])
    moved = ut.fit(rows * scale + [0, 0, 1e9])
    # Rounding at 1e9 may tip a step of the search, which moves the edge by a few rows.
    np.testing.assert_allclose((moved.mean - [0, 0, 1e9]) / scale, one.mean, atol=0.005)


def test_strays_are_tolerated_and_listed():
    rows = np.vstack([draws(20, seed=5), survivors("ball", 40_000)])
    outside = np.flatnonzero(~RULES["ball"](rows))
    fit = ut.fit(rows)
    assert len(outside) > 5
    assert len(np.setxor1d(fit.strays, outside)) <= 1
    assert_recovers_the_standard_normal(fit)


@pytest.mark.parametrize(("n", "dim"), [(60, 1), (300, 2), (3000, 6), (400, 50), (600, 50)])
def test_complete_gaussian_rows_get_the_plain_estimate(n, dim):
    samples = [draws(n, dim, seed) for seed in range(20)]
    fits = [ut.fit(rows, check=False) for rows in samples]
    plain = [
        str(fit.survival_set) == "no truncation found" and np.allclose(fit.mean, rows.mean(axis=0))
        for fit, rows in zip(fits, samples, strict=True)
    ]
    assert sum(plain) >= 19


@pytest.mark.parametrize(
    "rows",
    [
        draws(3000) / np.sqrt(np.random.default_rng(1).chisquare(5, (3000, 1)) / 5),
        np.exp(draws(3000, 2) / 2),
        np.exp(draws(200, 1) * 0.75),
        np.random.default_rng(2).gamma(5, size=(5000, 1)) - 5,
        np.round(draws(30_000, 2)),
        np.sinh(np.round(np.arcsinh(draws(20_000, 2)) * 8) / 8),
        np.column_stack([draws(3000, 2), draws(3000, 1, seed=1) > 1]),
    ],
    ids=["t", "lognormal", "small lognormal", "gamma", "rounded", "uneven grid", "dummy"],
)
def test_skew_tails_and_ties_are_not_edges(rows):
    assert isinstance(ut.fit(rows).survival_set, ut.Everything)


@pytest.mark.parametrize("sign", [1, -1])
def test_few_skewed_rows_are_told_from_few_cut_ones(sign):
    def share_with_an_edge(transform):
        fits = (ut.fit(sign * transform(draws(200, 1, seed)), check=False) for seed in range(40))
        return np.mean([fit.mass < 1 for fit in fits])

    # The two laws are about 0.06 a row apart in log likelihood, so each errs a few times in 100.
    assert share_with_an_edge(lambda z: np.exp(0.6 * z) - 3) <= 0.15
    assert share_with_an_edge(np.abs) >= 0.9


@pytest.mark.parametrize(("clusters", "apart"), [(2, 2), (2, 6), (5, 3)])
def test_clusters_are_not_carved_up_by_gates(clusters, apart):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        centres = apart * rng.normal(size=(clusters, 2))
        rows = centres[rng.integers(clusters, size=1000)] + 0.7 * draws(1000, 2, seed)
        fit = ut.fit(rows)
        assert len(fit.strays) <= 10
        assert np.abs((fit.mean - rows.mean(axis=0)) / rows.std(axis=0)).max() < 0.05


@pytest.mark.parametrize("cut", [False, True])
def test_copies_of_rows_make_no_gaps(cut):
    originals = survivors("halfspace", 600) if cut else draws(300)
    counts = np.random.default_rng(1).integers(1, 20, len(originals))
    repeated = ut.fit(np.repeat(originals, counts, axis=0), check=False)
    assert str(repeated.survival_set) == str(ut.fit(originals).survival_set)
    counted = ut.fit(originals, freq_weights=counts, check=False)
    np.testing.assert_allclose(counted.mean, repeated.mean, atol=1e-9)


@pytest.mark.parametrize("shape", [None, "box", "halfspace"])
@pytest.mark.parametrize("kind", ["rating", "code"])
def test_the_ends_of_a_short_scale_are_not_edges(kind, shape):
    rows = draws(4000) if shape is None else survivors(shape, 8000)
    latent = draws(len(rows), 1, seed=5)
    scale = np.clip(np.round(3.4 + 1.1 * latent), 1, 5)
    if kind == "code":
        scale = np.random.default_rng(5).integers(4, size=latent.shape)
    fit = ut.fit(np.hstack([rows, scale]))
    # The uncut columns' means have a standard error of about 0.06.
    assert abs(fit.mean[-1] - scale.mean()) < 0.05 and np.abs(fit.mean[:3]).max() < 0.25


def test_coarse_whole_numbers_with_a_thin_tail_do_show_an_edge():
    rows = np.round(draws(20_000, 1))
    with pytest.warns(ut.RoundingWarning, match="only 4 cells"):
        assert str(ut.fit(rows[rows >= 0]).survival_set) == "x >= -0.5"


def test_each_skewed_rival_gains_what_scipy_says():
    heights = stats.lognorm(0.5).ppf(np.linspace(0.001, 0.999, 500))
    plain = stats.norm(*stats.norm.fit(heights)).logpdf(heights).sum()
    best = stats.lognorm(*stats.lognorm.fit(heights)).logpdf(heights).sum()
    # The start is taken from a grid, which loses under one in log likelihood here.
    assert best - plain - 1 < gradual_start_gain(heights) <= best - plain
    ramp = stats.rayleigh.ppf(np.linspace(0.001, 0.999, 500))
    plain = stats.norm(*stats.norm.fit(ramp)).logpdf(ramp).sum()
    best = stats.rayleigh(*stats.rayleigh.fit(ramp)).logpdf(ramp).sum()
    assert best - plain - 1 < gradual_start_gain(ramp) <= best - plain


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("quakes_fiji", ["depth"]),
        ("quakes_fiji", ["mag", "depth"]),
        ("mroz_hours", ["education"]),
        ("ucla_achievement", ["langscore"]),
    ],
)
def test_no_family_is_stretched_to_fit_odd_columns(data_dir, name, columns):
    table = pd.read_csv(data_dir / f"{name}.csv")[columns]
    assert np.abs((ut.fit(table).mean - table.mean()) / table.std()).max() < 0.05


def test_a_search_survives_gates_that_are_nowhere_open(data_dir):
    table = pd.read_csv(data_dir / "quakes_fiji.csv")[["depth", "stations"]]
    assert ut.fit(table).misfit


def test_a_box_is_not_passed_over_for_a_tilted_copy_that_scores_less(data_dir):
    table = pd.read_csv(data_dir / "macdonell.csv").query("height_in >= 64")
    assert str(ut.fit(table).survival_set) == "height_in >= 63.5"


@pytest.mark.parametrize("name", ["pearson_father_son", "macdonell", "nhanes_men"])
def test_complete_real_data_are_left_alone(data_dir, name):
    table = pd.read_csv(data_dir / f"{name}.csv").select_dtypes("number").iloc[:, :2].dropna()
    assert np.abs((ut.fit(table).mean - table.mean()) / table.std()).max() < 0.05


@pytest.mark.parametrize("cut_first", [True, False])
def test_a_rounded_edge_is_still_an_edge(cut_first):
    population = draws(40_000, 2)
    recorded = np.round(population / 0.3) * 0.3
    fit = ut.fit(recorded[RULES["wedge"]((population if cut_first else recorded) + 0.01)])
    assert chosen(fit) == "polytope, 2 faces"
    assert_recovers_the_standard_normal(fit)


@pytest.fixture(scope="module")
def softly_selected():
    rng = np.random.default_rng(0)
    population = rng.standard_normal((60_000, 2))
    return population[rng.random(60_000) < expit(population.sum(axis=1) / 0.25)]


def test_a_soft_edge_is_fitted_only_when_asked_for(softly_selected):
    ignored = ut.fit(softly_selected)
    assert isinstance(ignored.survival_set, ut.Everything)
    assert "edge too soft" in ignored.candidates.loc["halfspace", "note"]

    fit = pickle.loads(pickle.dumps(ut.fit(softly_selected, edge="soft")))
    assert_recovers_the_standard_normal(fit)
    points = draws(200, 2, seed=1)
    np.testing.assert_allclose(fit.selection(points), expit(points.sum(axis=1) / 0.25), atol=0.06)
    assert fit.mass == pytest.approx(0.5, abs=0.04)
    assert "soft edge" in str(fit.summary())
    named = ut.fit(softly_selected, within="halfspace", edge="soft")
    np.testing.assert_allclose(named.mean, fit.mean, atol=0.01)


@pytest.mark.parametrize("option", [{"mass": 0.5}, {"within": "box"}, {"weights": np.ones(100)}])
def test_a_soft_edge_refuses_what_it_would_ignore(softly_selected, option):
    with pytest.raises(ValueError, match='edge="soft"'):
        ut.fit(softly_selected[:100], edge="soft", **option)


@pytest.mark.parametrize("within", ["auto", "polynomial"])
def test_other_families_are_fitted_under_curved_sets(within):
    rows = np.random.default_rng(0).exponential([1, 0.5], (15_000, 2))
    rows = rows[rows[:, 0] * rows[:, 1] > 0.1]
    fit = ut.fit(rows, family="exponential", within=within)
    assert np.abs((fit.params - [1, 2]) / fit.stderr).max() < 4


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("stream", "shown"), [(Terminal, True), (io.StringIO, False)])
def test_progress_is_shown_only_on_a_terminal(monkeypatch, stream, shown):
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(sys, "stderr", stream())
    ut.fit(survivors("wedge", 2000))
    assert ("Learning the survival set" in sys.stderr.getvalue()) == shown
