"""Edges that run through the cells of a grid."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

import untruncate as ut
from untruncate.learners.blurred_start import starts_at_an_edge
from untruncate.learners.layer_counts import _apart
from untruncate.learners.partial_layers import FIRST, judge_layer
from untruncate.regression.intervals import profile_bounds
from untruncate.regression.solution import Solution
from untruncate.sets.rounded import OnceRounded

#: For the largest of up to 90 errors, in standard errors: one sound fit in 1,500 exceeds it.
CHANCE = 4.5


def rounded(values, step):
    return np.round(values / step) * step


def worst(fit, law):
    return np.abs((fit.params - law.parameters()) / fit.stderr).max()


def correlated(dim):
    return ut.Gaussian(np.zeros(dim), 0.7 * np.eye(dim) + 0.3)


LAWS = {
    "gaussian": correlated,
    "lognormal": lambda dim: ut.LogNormal(np.zeros(dim), correlated(dim).cov / 4),
    "exponential": lambda dim: ut.Exponential(np.ones(dim)),
}


def test_the_mass_of_a_staircase_is_the_sum_over_its_cells():
    step, plane = np.array([0.5, 0.0]), ut.Halfspace([1, 0.1], 0.63)
    centres = 0.1 + 0.5 * np.arange(-20, 21)
    cells = stats.norm.cdf(centres + 0.25) - stats.norm.cdf(centres - 0.25)
    exact = cells @ stats.norm.sf((0.63 - centres) / 0.1)
    stairs = OnceRounded(plane, step, np.array([0.1, 0.0]))
    found = ut.Gaussian([0, 0], 1).log_mass(stairs, tolerance=2e-4)
    # Five times the tolerance. The plane itself has 1.7% more.
    assert found == pytest.approx(np.log(exact), abs=1e-3)


@pytest.mark.parametrize("tilt", [0.02, 0.08, 0.5])
@pytest.mark.parametrize(("dim", "columns"), [(2, 1), (5, 5)])
@pytest.mark.parametrize("family", LAWS)
def test_a_known_plane_close_to_the_grid_or_not(family, dim, columns, tilt):
    law = LAWS[family](dim)
    rows = law.sample(100_000, rng=1)
    normal = np.append(1, np.random.default_rng(dim).normal(size=dim - 1) * tilt)
    plane = ut.Halfspace(normal, np.quantile(rows @ normal, 0.45))
    rows[:, :columns] = rounded(rows[:, :columns], 0.3)
    assert worst(ut.fit(rows[plane.contains(rows)], within=plane, family=family), law) < CHANCE


@pytest.mark.parametrize(
    "within",
    [
        ut.Polytope([[0.47, 1, 0, 0], [0.97, -1, 0, 0]], [0.1, -0.3]),
        ut.Halfspace([0.47, 1, 0, 0], 0.1) & ut.Halfspace([0.97, -1, 0, 0], -0.3),
        ut.Box([0.45, None, None, None]) | ut.Box([None, 0.85, None, None]),
        ~ut.Box([-0.45, -0.85, None, None], [0.85, 0.45, None, None]),
    ],
    ids=["wedge", "two halfspaces", "union", "complement"],
)
def test_known_sets_with_corners(within):
    rows = correlated(4).sample(300_000, rng=2)
    rows[:, 1:] = rounded(rows[:, 1:], 0.4)
    assert worst(ut.fit(rows[within.contains(rows)], within=within), correlated(4)) < CHANCE


@pytest.mark.parametrize("before", [False, True])
@pytest.mark.parametrize(("dim", "mass"), [(2, 0.3), (5, 0.7), (8, 0.1)])
def test_auto_finds_an_oblique_cut_on_a_coarse_grid(dim, mass, before):
    exact = correlated(dim).sample(int(8000 / mass), rng=dim)
    normal, rows = np.random.default_rng(dim).normal(size=dim), rounded(exact, 0.4)
    heights = (exact if before else rows) @ normal
    kept = heights >= np.quantile(heights, 1 - mass)
    fit = ut.fit(rows[kept])
    assert isinstance(fit.survival_set, ut.Halfspace)
    # A blurred edge is reported at its foot, which takes in cells that were only partly kept.
    assert np.mean(fit.survival_set.contains(rows) != kept) < (0.25 if before else 0.01)
    assert worst(fit, correlated(dim)) < CHANCE
    assert len(fit.strays) < 0.002 * 8000
    assert any("partly filled" in note for note in fit.notes) == before


@pytest.mark.parametrize("filled", [0.05, 0.4, 0.8])
@pytest.mark.parametrize(
    ("family", "law"),
    [
        ("lognormal", ut.LogNormal([0, 0.2], [[0.3, 0.1], [0.1, 0.2]])),
        ("gamma", ut.Gamma([3, 2], [2.5, 1.5])),
        ("exponential", ut.Exponential([1.2])),
    ],
    ids=["lognormal", "gamma", "exponential"],
)
def test_auto_finds_a_limit_before_rounding_in_other_families(family, law, filled):
    exact = law.sample(40_000, rng=3)
    fit = ut.fit(rounded(exact[exact[:, 0] > 0.9 - 0.2 * filled], 0.2), family=family)
    assert isinstance(fit.survival_set, ut.Box) and fit.selection is None and fit.misfit is None
    assert worst(fit, law) < CHANCE


def test_a_halfspace_along_a_column_with_a_thin_first_cell():
    law = ut.Gamma([3, 2.2], [1.5, 1.6])
    exact = law.sample(100_000, rng=4)
    fit = ut.fit(rounded(exact[exact[:, 1] > 1.77], 0.4), family="gamma", within="halfspace")
    assert worst(fit, law) < CHANCE


@pytest.mark.parametrize("filled", [1, 0.88])
def test_intervals_hold_when_the_count_cannot_show_whether_a_cell_is_full(filled):
    covered = []
    for seed in range(150):
        values = np.random.default_rng(seed).normal(size=7000)
        fit = ut.fit(rounded(values[values > 0.6 - 0.4 * filled], 0.4), within="box", check=False)
        lower, upper = fit.conf_int().iloc[0]
        covered.append(lower < 0 < upper)
    # 0.88 is the least favourable share: 0.85 are covered, give or take 0.03, and 0.45 would be
    # if the cell were trusted.
    assert np.mean(covered) > 0.75


def test_a_light_face_in_a_partly_filled_cell_does_not_narrow_the_fit():
    errors = []
    for seed in range(30):
        exact = np.random.default_rng(seed).normal(size=(2000, 2))
        fit = ut.fit(rounded(exact[(exact > [0.2, -2.35]).all(axis=1)], 0.4), within="box")
        errors.append(fit.cov[1, 1] - 1)
    # Ignoring the face takes 0.06 off the variance. The mean of 30 fits varies by 0.01.
    assert abs(np.mean(errors)) < 0.03


@pytest.mark.filterwarnings("ignore::untruncate.MisfitWarning")
@pytest.mark.parametrize("step", [0.15, 0.3, 0.6])
@pytest.mark.parametrize("law", [stats.gamma(3), stats.gumbel_r(), stats.lognorm(0.4)])
def test_rounded_skew_is_left_uncorrected(law, step):
    rows = rounded(law.rvs(20_000, random_state=0) / law.std(), step)
    assert ut.fit(rows).mean[0] == pytest.approx(rows.mean())


def test_skew_along_no_column_is_a_misfit_that_says_what_to_try():
    rng = np.random.default_rng(0)
    latent = np.column_stack([rng.gamma(6, size=6000) / 6**0.5, rng.normal(size=(6000, 7))])
    mixed = latent @ np.linalg.qr(np.column_stack([np.ones(8), rng.normal(size=(8, 7))]))[0].T
    with pytest.warns(ut.MisfitWarning):
        fit = ut.fit(rounded(mixed, 0.3))
    assert fit.mass == 1 and "name the shape" in " ".join(fit.notes)


@pytest.mark.filterwarnings("ignore::untruncate.UntruncateWarning")
@pytest.mark.parametrize(("step", "noted"), [(0.2, False), (0.9, True)])
def test_cells_too_wide_for_an_edge_are_named(step, noted):
    values = np.random.default_rng(0).normal(size=50_000)
    fit = ut.fit(rounded(values[values > step / 2], step), within="box")
    assert any("too coarse" in note for note in fit.notes) == noted


@pytest.mark.parametrize("filled", [0.1, 0.5, 1])
def test_the_lead_of_an_edge_over_skew_matches_the_cells_likelihoods(filled):
    bounds = np.append(np.arange(10) * 0.3, np.inf)
    start = 0.3 * (1 - filled)
    counts = np.round(
        -3000 * np.diff(stats.norm.sf(np.maximum(bounds, start))) / stats.norm.sf(start)
    )

    def best(law, guess):
        def loss(p):
            return -counts @ np.log(np.maximum(np.diff(law(p).cdf(bounds)), 1e-300))

        return -optimize.minimize(loss, guess, method="Nelder-Mead", tol=1e-6).fun

    lead = counts @ np.log(counts / counts.sum()) - max(
        best(lambda p: stats.lognorm(abs(p[0]), p[1], abs(p[2])), [0.6, -0.1, 1]),
        best(lambda p: stats.gamma(2 + p[0] ** 2, p[1], abs(p[2])), [0.3, 0, 0.4]),
        best(lambda p: stats.chi(2 + p[0] ** 2, p[1], abs(p[2])), [0.3, -0.1, 0.7]),
    )
    heights, step = np.repeat(np.arange(10) * 0.3, counts.astype(int)), np.array([0.3])
    # The window discounts the far tail, which holds up to half of the evidence.
    assert starts_at_an_edge(heights, step, lead / 2 - 1, gaussian=True)
    assert not starts_at_an_edge(heights, step, 1.2 * lead + 1, gaussian=True)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.floats(-0.5, 1.5), st.floats(0.01, 0.5))
def test_the_doubt_about_a_layer_matches_quadrature(shortfall, stderr):
    def moment(power):
        def weighted(share):
            return share**power * np.exp(-((shortfall - share) ** 2 - nearest**2) / stderr**2 / 2)

        peak = np.clip(shortfall, 0, 1)
        spread = integrate.quad(weighted, 0, 1, points=[peak, min(peak + stderr / 5, 1)])[0]
        return 0.85 * spread + 0.15 * weighted(0)

    nearest = shortfall - np.clip(shortfall, 0, 1)
    verdict = judge_layer(shortfall, stderr, FIRST)
    # The midpoint rule on 200 shares.
    assert verdict.doubt.lacking == pytest.approx(
        (moment(2) / moment(0)) ** 0.5, rel=0.03, abs=3e-3
    )
    assert not verdict.left_out or shortfall > 2.5 * stderr


@pytest.mark.parametrize("filled", [1, 0.4])
def test_the_bootstrap_is_as_wary_of_the_first_cell_as_the_other_intervals(filled):
    values = np.random.default_rng(0).normal(size=40_000)
    fit = ut.fit(rounded(values[values > 0.6 - 0.4 * filled], 0.4), within="box")
    widths = [np.diff(fit.conf_int(method=method)) for method in ("bootstrap", "wald")]
    # A width from 399 resamples varies by 5%.
    np.testing.assert_allclose(*widths, rtol=0.2)


@pytest.mark.parametrize("step", [0.1, 0.3])
def test_a_gap_cut_before_rounding(step):
    exact = correlated(2).sample(8000, rng=0)
    fit = ut.fit(rounded(exact[np.abs(exact[:, 0] - 0.2) > 0.57], step))
    assert worst(fit, correlated(2)) < CHANCE


@pytest.mark.parametrize("family", ["gaussian", "lognormal", "gamma"])
@pytest.mark.parametrize(
    "within", [ut.Box([1.5, 0.9]), ut.Halfspace([1, 1], 3.1)], ids=["box", "halfspace"]
)
def test_the_log_likelihood_is_that_of_the_cells(within, family):
    rows = rounded(1.5 + 0.4 * correlated(2).sample(10_000, rng=0), 0.2)
    rows = rows[within.contains(rows) & (rows > 0).all(axis=1)]
    fit = ut.fit(rows, within=within, family=family, check=False)
    nodes, weights = np.polynomial.legendre.leggauss(6)
    density = sum(
        u * v / 4 * np.exp(fit.law.logpdf(rows + 0.1 * np.array([a, b])))
        for a, u in zip(nodes, weights, strict=True)
        for b, v in zip(nodes, weights, strict=True)
    )
    # Half of the lead that decides between families. The middles' densities are 10 to 100 off.
    assert fit.loglik == pytest.approx(np.log(density / fit.mass).sum(), abs=2.5)


@pytest.mark.parametrize("filled", [0.2, 0.5])
def test_the_log_likelihood_counts_a_thinned_cell_as_thinned(filled):
    values = np.random.default_rng(0).normal(size=50_000)
    rows = rounded(values[values > 0.2 - 0.4 * filled], 0.4)
    fit = ut.fit(rows, within="box")
    cells, counts = np.unique(rows, return_counts=True)
    law = stats.norm(fit.mean[0], fit.cov[0, 0] ** 0.5)
    first = counts[0] / len(rows)
    rest = (1 - first) * (law.cdf(cells[1:] + 0.2) - law.cdf(cells[1:] - 0.2)) / law.sf(0.2)
    # At full density the first cell would add thousands. The rounding's errors are taken as normal.
    assert fit.loglik == pytest.approx(counts @ np.log(np.append(first, rest) / 0.4), abs=2)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_face_without_which_no_member_fits():
    values = 1 + np.random.default_rng(0).pareto(2.5, 4000)
    fit = ut.fit(rounded(values[values > 1.55], 0.1), family="pareto", within="box")
    assert abs(fit.params.iloc[0] - 2.5) < CHANCE * fit.stderr.iloc[0]


@pytest.mark.parametrize("side", [-1, 1])
def test_a_regressions_bounds_allow_for_a_bias_on_its_side_alone(side):
    values, cov = np.array([2.0, 1.5]), np.array([[0.04, -0.01], [-0.01, 0.01]])
    move, (lacking, likely, stderr) = side * np.array([0.5, -0.2]), (0.3, 0.2, 0.25)
    total, doubts = cov + np.outer(move, move) * lacking**2, [[lacking, likely, stderr, *move]]
    found = profile_bounds(
        Solution(values, total, 0, 1, 0, 0, doubts=np.array(doubts)), math.erf(2**0.5)
    )

    def extremes(centre, cov):
        """Over an ellipse in (coefficient, 1) / sigma^2."""
        angles = np.linspace(0, 2 * np.pi, 4000)
        changes = centre[:, None] + 2 * np.linalg.cholesky(cov) @ [np.cos(angles), np.sin(angles)]
        precision = 1 - 2 * changes[1] / values[1]
        points = np.array([values[0] + changes[0] / precision, values[1] / precision**0.5])
        return np.column_stack([points.min(axis=1), points.max(axis=1)])

    plain = extremes(np.zeros(2), cov)
    biased = extremes(likely * move, cov + np.outer(move, move) * stderr**2)
    # The spacing of the angles leaves about 1e-6.
    assert found == pytest.approx(np.where(np.outer(move, [-1, 1]) > 0, biased, plain), abs=1e-4)


def test_a_layer_that_is_thin_at_both_ends_is_not_taken_for_full():
    draws = np.random.default_rng(0).normal(size=(4000, 2)) * [1, 0]
    assert _apart(draws[np.abs(draws[:, 0]) < 1.2][:500], draws[2000:], np.zeros(2))
    assert not _apart(draws[:500], draws[2000:], np.zeros(2))
