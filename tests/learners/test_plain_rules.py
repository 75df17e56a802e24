"""The second look: rules of few numbers, on rows too few for the search to pay for them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import untruncate as ut
from untruncate._native import core
from untruncate.learners.plain_rules import RuleScan

RULES = {
    "product": lambda z: z[:, 1] * z[:, 4] > -0.2,
    "disc": lambda z: z[:, 1] ** 2 + z[:, 4] ** 2 < 2.2,
    "disc off centre": lambda z: (z[:, 1] - 0.6) ** 2 + z[:, 4] ** 2 < 2,
    "parabola": lambda z: z[:, 1] > 0.5 * z[:, 4] ** 2 - 0.8,
    "either": lambda z: (z[:, 1] > 0.3) | (z[:, 4] < -0.4),
    "any of three": lambda z: (z[:, [1, 4, 6]] > 0.4).any(axis=1),
    "slab": lambda z: abs(z[:, 1] - 0.6 * z[:, 4] - 0.3) < 1.2,
}
#: Of about 50 parameters, chance puts one so many standard errors off once in 3,000 fits.
FAR = 4.5


def draws(n, dim=8, seed=0):
    return np.random.default_rng(seed).standard_normal((n, dim))


def survivors(shape, n=600, seed=0):
    population = draws(4 * n, seed=seed)
    return population[RULES[shape](population)][:n]


def disagreement(learned, rule, population):
    return np.mean(learned.contains(population) != rule(population))


@pytest.mark.parametrize("shape", RULES)
def test_a_rule_on_a_few_of_many_columns_is_found_in_600_rows(shape):
    fit = ut.fit(survivors(shape))
    truth = ut.Gaussian(np.zeros(8), 1).parameters()
    assert np.abs((fit.params - truth) / fit.stderr).max() < FAR
    # An edge is off by a few rows per number; each rule removes over a quarter.
    assert disagreement(fit.survival_set, RULES[shape], draws(20_000, seed=99)) < 0.03


def test_a_cap_on_the_total_of_a_positive_family_is_found():
    population = np.random.default_rng(0).exponential(size=(30_000, 10))

    def capped(x):
        return x.sum(axis=1) < 10.5

    fit = ut.fit(population[capped(population)][:400], family="exponential")
    assert np.abs((fit.params - 1) / fit.stderr).max() < FAR
    assert disagreement(fit.survival_set, capped, population) < 0.03


def test_regress_finds_a_rule_on_the_response_or_one_covariate():
    z = draws(30_000)
    table = np.column_stack([z[:, :7], 1 + z[:, :7].sum(axis=1) / 4 + z[:, 7]])

    def either(rows):
        return (rows[:, 7] > 1) | (rows[:, 2] > 0.5)

    kept = table[either(table)][:600]
    reg = ut.regress(kept[:, 7], kept[:, :7])
    assert np.abs((reg.params - [1, *[0.25] * 7, 1]) / reg.stderr).max() < FAR
    assert disagreement(reg.survival_set, either, table) < 0.03


@pytest.mark.parametrize("n", [1000, 6000])
def test_regress_finds_a_disc_that_flat_edges_would_approximate(n):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (6 * n, 2))
    table = np.column_stack([x, 0.5 + x @ [0.6, -0.3] + rng.normal(size=len(x))])

    def disc(rows):
        return (rows[:, 0] - 0.4) ** 2 + (rows[:, 2] - 0.5) ** 2 < 2.2

    kept = table[disc(table)][:n]
    reg = ut.regress(kept[:, 2], kept[:, :2])
    assert np.abs((reg.params - [0.5, 0.6, -0.3, 1]) / reg.stderr).max() < FAR
    # Where x can be recorded at all, an edge of five numbers is off by about ten rows' worth.
    near = table[np.abs(table[:, 0] - 0.4) < 1.45]
    assert disagreement(reg.survival_set, disc, near) < 30 / n


def test_flat_covariates_inside_a_disc_are_not_taken_for_a_boundless_gaussian():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 40_000)
    y = 0.3 * x + rng.normal(size=len(x))
    kept = x**2 + y**2 < 3
    disc = ut.PolynomialSet({(0, 0): 3, (2, 0): -1, (0, 2): -1})
    reg = ut.regress(y[kept], x[kept], within=disc)
    assert reg.likelihood == "conditional"
    assert np.abs((reg.params - [0, 0.3, 1]) / reg.stderr).max() < FAR


@pytest.mark.parametrize("seed", range(5))
def test_complete_rows_get_no_rule(seed):
    rows = draws(300, seed=seed)
    assert isinstance(ut.fit(rows).survival_set, ut.sets.Everything)
    assert isinstance(ut.regress(rows.sum(axis=1), rows[:, 1:]).survival_set, ut.sets.Everything)


@pytest.mark.parametrize("shape", RULES)
def test_a_rule_as_a_set_agrees_with_its_heights(shape):
    rows, points = survivors(shape), draws(4000, seed=1)
    rules = RuleScan(rows, points, len(rows) / len(points), np.arange(8)).hopeful(
        0.0, flat=False, logs=False
    )
    assert rules
    for rule in rules:
        assert np.array_equal(rule.as_set().contains(points), rule.heights(points) >= 0)


@given(st.integers(0, 10**6), st.integers(1, 900), st.integers(1, 4), st.integers(1, 9))
def test_emptiest_sides_matches_a_count_at_each_level(seed, n, dim, count):
    rng = np.random.default_rng(seed)
    rows, points = 0.7 * rng.standard_normal((n, dim)), rng.standard_normal((500, dim))
    normals, weight = rng.standard_normal((dim, count)), n / 500
    found = core.emptiest_sides(rows, points, normals, weight, 0.0)
    for normal, answer in zip(normals.T, found, strict=True):
        levels = np.sort(rows @ normal)[: 3 + n // 400]
        below = (points @ normal < levels[:, None]).sum(axis=1)
        lacking = weight * below - core.STRAY_COST * np.arange(len(levels))
        assert answer == pytest.approx([lacking.max(), levels[lacking.argmax()]])


def test_emptiest_boxes_finds_a_corner_that_is_empty_only_in_three_columns():
    rows, points = survivors("any of three", 2000), draws(8000, seed=1)
    edges = np.tile(np.arange(-8, 9)[:, None] / 5, 8)
    expected = np.tile([-np.inf, np.inf], (8, 1))
    expected[[1, 4, 6], 1] = 0.4
    best = core.emptiest_boxes(rows, points, edges, len(rows) / len(points), 2.0, 6)[0]
    assert np.array_equal(best, expected)


@pytest.mark.filterwarnings("ignore::untruncate.MisfitWarning")
@pytest.mark.parametrize("most", [1, 2])
@pytest.mark.parametrize("n", [800, 6000])
def test_fit_and_regress_keep_to_the_faces_allowed(n, most):
    x, noise = np.random.default_rng(0).normal(size=(2, n))
    rows = np.column_stack([x, x + noise])[np.abs(noise + 0.5 * x) < 1.2]
    learner = ut.learners.PolytopeLearner(max_faces=most)
    for fit in ut.fit(rows, within=learner), ut.regress(rows[:, 1], rows[:, 0], within=learner):
        faces = len(getattr(fit.survival_set, "offsets", ()))
        assert faces == 2 if most == 2 else faces <= 1
