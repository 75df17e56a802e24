"""Known sets on wide cells, against the exact chances of those cells."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import untruncate as ut
from untruncate._native import core
from untruncate.families import CustomFamily, PolynomialFamily

ROWS = 200_000


def gaussian_chances(values, ends):
    """Of each cell of a grid in two columns, by quadrature along the first."""
    *mean, first, shared, second = values
    nodes, weights = np.polynomial.legendre.leggauss(40)
    ends = np.clip(ends, mean[0] - 9 * first**0.5, None)
    half = np.diff(ends)[:, None] / 2
    x = ends[:-1, None] + half * (nodes + 1)
    centres, sd = mean[1] + shared / first * (x - mean[0]), (second - shared**2 / first) ** 0.5
    given = np.diff(stats.norm.cdf(ends, centres[..., None], sd))
    return np.einsum("in,inj->ij", half * weights * stats.norm.pdf(x, mean[0], first**0.5), given)


def lognormal_chances(values, ends):
    return gaussian_chances(values, np.log(np.maximum(ends, 1e-300)))


def product_chances(margin):
    def chances(values, ends):
        return np.outer(*(np.diff(margin(*own).cdf(ends)) for own in np.reshape(values, (2, 2)).T))

    return chances


def exact_errors(chances, truth):
    """Standard errors from the Fisher information of `ROWS` rows in cells with these chances."""
    slopes = [(chances(truth + h) - chances(truth - h)) / 2e-5 for h in 1e-5 * np.eye(len(truth))]
    return np.linalg.inv(ROWS * (slopes / chances(truth)) @ np.transpose(slopes)).diagonal() ** 0.5


def expected_table(table, truth, step, within):
    """Cells, their expected counts, and a function that gives their chances in the set."""
    middles = step * np.arange(-8, 45)
    cells = np.stack(np.meshgrid(middles, middles, indexing="ij"), axis=-1).reshape(-1, 2)
    ends = np.append(middles - step / 2, middles[-1] + step / 2)
    kept = within.contains(cells) & (table(truth, ends).ravel() > 1e-9)

    def chances(values):
        own = table(values, ends).ravel()[kept]
        return own / own.sum()

    # Rounding each count by itself would lose the tails.
    return cells[kept], np.diff(np.round(ROWS * np.cumsum(chances(truth))), prepend=0), chances


@pytest.mark.parametrize(
    ("step", "edge", "cells"),
    [(0.4, 2, 30), (0.8, 1, 15), (0.8, 2, 15), (1, 1, 12), (1.3, 0, 9), (0.4, 0, 3), (0.8, 1.2, 3)],
)
def test_one_steep_gaussian_column(step, edge, cells):
    ends = edge + step * np.arange(cells + 1)
    middles, truth = ends[1:] - step / 2, np.array([0.0, 1.0])

    def chances(values):
        own = -np.diff(stats.norm.sf(ends, values[0], values[1] ** 0.5))
        return own / own.sum()

    # So many rows make whole counts exact. Errors are judged as for `ROWS` of them.
    counts, errors = np.round(1e4 * ROWS * chances(truth)), exact_errors(chances, truth)
    box = ut.Box(middles[0], middles[-1])
    fit = ut.fit(middles, freq_weights=counts, within=box, resolution=step, check=False)
    # The correction rests on 8,192 rows. Normal errors of rounding gave up to 3,000 of these.
    assert (np.abs(fit.params - truth) < 0.2 * errors).all()
    # The information is right to leading order in the step. That of exact values gave half.
    assert 100 * fit.stderr.to_numpy() == pytest.approx(errors, rel=0.1)
    exact = chances(truth) @ np.log(chances(truth) / step)
    assert fit.loglik / counts.sum() == pytest.approx(exact, abs=1e-4)


CASES = {
    "gaussian": (gaussian_chances, [1, 1, 0.25, 0.1, 0.25]),
    "lognormal": (lognormal_chances, [0, 0, 0.25, 0.1, 0.25]),
    "gamma": (product_chances(lambda a, rate: stats.gamma(a, scale=1 / rate)), [3, 4, 3, 4]),
    "weibull": (product_chances(lambda k, scale: stats.weibull_min(k, scale=scale)), [2, 2, 1, 1]),
}
SETS = {
    "box": ut.Box([0.59, 0.29], [1.81, np.inf]),
    "halfspace": ut.Halfspace([-1, -0.45], -1.55),
    "wedge": ut.Polytope([[1, -0.13], [-1, 0.31]], [0.45, -0.97]),
}


@pytest.mark.parametrize("shape", SETS)
@pytest.mark.parametrize("family", CASES)
def test_two_columns_of_any_family(family, shape):
    table, truth = CASES[family][0], np.array(CASES[family][1], dtype=float)
    cells, counts, chances = expected_table(table, truth, 0.3, SETS[shape])
    fit = ut.fit(
        cells, freq_weights=counts, within=SETS[shape], family=family, resolution=0.3, check=False
    )
    errors = exact_errors(chances, truth)
    # What is left is Monte Carlo error, which is aimed at under 0.15 of these.
    assert (np.abs(fit.params - truth) < 0.5 * errors).all()
    # The draws behind the information leave 2% or 3%; that of exact values gave up to 30% less.
    assert fit.stderr.to_numpy() == pytest.approx(errors, rel=0.1)
    # The mass of the set is integrated to about this precision.
    exact = counts @ np.log(chances(truth) / 0.3**2) / counts.sum()
    assert fit.loglik / counts.sum() == pytest.approx(exact, abs=2e-3)


def test_a_tightly_correlated_lognormal_with_many_zeros():
    truth, within = np.array([0, 0, 1, 0.9, 1]), ut.Halfspace([-0.83, -1], -4.06)
    cells, counts, chances = expected_table(lognormal_chances, truth, 1.0, within)
    fit = ut.fit(
        cells, freq_weights=counts, within=within, family="lognormal", resolution=1, check=False
    )
    errors = exact_errors(chances, truth)
    # A quarter of the rows are zero in both columns. Propagation alone is six of these off.
    assert (np.abs(fit.params - truth) < 0.5 * errors).all()
    assert fit.stderr.to_numpy() == pytest.approx(errors, rel=0.1)


@pytest.mark.parametrize(("step", "shared"), [(1.0, 0.0), (1.0, 0.2), (0.3, 0.248)])
def test_a_gaussian_in_cells_too_wide_for_sheppards_correction(step, shared):
    truth, within = np.array([2, 2, 0.25, shared, 0.25]), ut.Box(upper=[np.inf, 3.05])
    cells, counts, chances = expected_table(gaussian_chances, truth, step, within)
    fit = ut.fit(cells, freq_weights=counts, within=within, resolution=step, check=False)
    errors = exact_errors(chances, truth)
    # From the moments alone, a variance was eight of these off.
    assert (np.abs(fit.params - truth) < 0.5 * errors).all()
    assert fit.stderr.to_numpy() == pytest.approx(errors, rel=0.1)


def test_many_coarse_columns_that_move_together():
    law = ut.Gaussian(np.zeros(12), 0.9 + 0.1 * np.eye(12))
    rows, within = law.sample(5000, rng=0).round(), ut.Halfspace(-np.linspace(1, 2, 12), 8.4)
    fit = ut.fit(rows, within=within, outside="drop")
    assert (np.abs(fit.params - law.parameters()) < 4 * fit.stderr).all()


@pytest.mark.filterwarnings("ignore::untruncate.UntruncateWarning")
def test_two_whole_numbers_that_nearly_always_agree():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2000, 5))
    rows[:, 1:] += rows[:, :1]
    rows[:, 2:] = np.round(3 * rows[:, 2:])
    rows[:, 3] = rows[:, 2] + (rng.random(2000) < 0.05)
    rows = rows[rows[:, 0] > -0.5]
    # Three standard errors.
    assert abs(ut.fit(rows, within=ut.Box([-0.5] + [-np.inf] * 4)).mean[0]) < 0.25
    guessed = ut.fit(rows)
    assert guessed.misfit or abs(guessed.mean[0]) < 0.25


@pytest.mark.parametrize("dim", [1, 2])
def test_a_known_mass_pins_one_rate_and_leaves_the_other_its_error(dim):
    rows = np.round(ut.Exponential([1.0] * dim).sample(8000, rng=0) / 0.5) * 0.5
    within, options = ut.Box([1, -np.inf][:dim]), {"family": "exponential", "outside": "drop"}
    errors = ut.fit(rows, within=within, mass=np.exp(-0.75), **options).stderr.to_numpy()
    free = ut.fit(rows, within=within, **options).stderr.to_numpy()
    # The columns are independent. The information comes from draws, to about 2%.
    assert errors == pytest.approx([0, *free[1:]], rel=0.05, abs=1e-3)


def test_zeros_in_two_columns_beside_an_exact_one():
    # Gauss's points for the exact column, and the table of the other two given each of them.
    places, shares = np.polynomial.hermite_e.hermegauss(6)
    rows, counts = [], []
    for place, share in zip(places, shares / shares.sum(), strict=True):
        given = np.array([0.3 * place, 0.3 * place, 0.2, 0.17, 0.2]) - [0.6, 0.6, 0, 0, 0]
        cells, table, _ = expected_table(lognormal_chances, given, 1.0, ut.Everything())
        rows.append(np.column_stack([cells, np.full(len(cells), np.exp(0.4 * place))]))
        counts.append(np.round(share * table))
    fit = ut.fit(
        np.vstack(rows),
        freq_weights=np.concatenate(counts),
        within=ut.Everything(),
        family="lognormal",
        resolution=[1, 1, 0],
        check=False,
    )
    truth = [-0.6, -0.6, 0, 0.29, 0.26, 0.12, 0.29, 0.12, 0.16]
    # As above. Propagation alone is several standard errors off.
    assert (np.abs(fit.params - truth) < 0.5 * fit.stderr).all()


@pytest.mark.parametrize("family", CASES)
def test_limits_that_differ_by_row(family):
    table, truth = CASES[family][0], np.array(CASES[family][1], dtype=float)
    limits = [[0.59, 0.29], [0.29, 0.89]]
    cells, counts, chances = zip(
        *(expected_table(table, truth, 0.3, ut.Box(lower)) for lower in limits), strict=True
    )
    lower = np.repeat(limits, [len(part) for part in cells], axis=0)
    options = {"family": family, "resolution": 0.3, "check": False}
    fit = ut.fit(np.vstack(cells), freq_weights=np.concatenate(counts), lower=lower, **options)
    errors = exact_errors(lambda values: np.concatenate([own(values) for own in chances]), truth)
    # The same reasons as for one set. Rows at the middles of their cells were ten of these off.
    assert (np.abs(fit.params - truth) < 0.5 * errors).all()
    assert fit.stderr.to_numpy() == pytest.approx(errors, rel=0.1)


@pytest.mark.parametrize("family", CASES)
def test_equal_survey_weights_change_no_standard_error(family):
    table, truth = CASES[family][0], np.array(CASES[family][1], dtype=float)
    cells, counts, chances = expected_table(table, truth, 0.5, ut.Box(upper=[2.6, np.inf]))
    rows = np.repeat(cells, counts.astype(int), axis=0)
    options = {"family": family, "resolution": 0.5, "check": False}
    weights = 1 + 1e-3 * (np.arange(len(rows)) % 2)
    fit = ut.fit(rows, weights=weights, within=ut.Box(upper=[2.6, np.inf]), **options)
    # A sandwich doubles the error of the information. Scores at the middles gave up to 3 times.
    assert fit.stderr.to_numpy() == pytest.approx(exact_errors(chances, truth), rel=0.15)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**31), st.floats(-0.95, 0.95), st.floats(1e-7, 2))
def test_the_moments_in_a_cell_beside_an_exact_value(seed, correlation, width):
    value, start = np.random.default_rng(seed).normal(size=2)
    law = core.Gaussian([0.0, 0.0], [[1, correlation], [correlation, 1]])
    cell = core.Cells([[start, value]], [[start + width, value]], [1.0], law, 0)
    found_mean, found_cov, log_mass = cell.under(law, 1)
    nodes, weights = np.polynomial.legendre.leggauss(60)
    x = start + width * (nodes + 1) / 2
    weights = weights * stats.norm.pdf(x, correlation * value, (1 - correlation**2) ** 0.5)
    mean = np.average(x, weights=weights)
    variance = np.average((x - mean) ** 2, weights=weights)
    # With one column in doubt the method is exact, but a variance under 1e-10 counts as that.
    assert found_mean == pytest.approx([mean, value], abs=1e-6)
    assert found_cov == pytest.approx(np.diag([variance, 0]), abs=1e-6)
    mass = weights.sum() * width / 2 * stats.norm.pdf(value)
    assert log_mass == pytest.approx(np.log(mass), abs=1e-3)


def quadratics(rows):
    return np.column_stack([rows, rows**2, rows.prod(axis=1)])


def draw_quadratic(theta, n, rng):
    cov = np.linalg.inv(-np.array([[2 * theta[2], theta[4]], [theta[4], 2 * theta[3]]]))
    return rng.multivariate_normal(cov @ theta[:2], cov, n)


def admits_quadratic(theta):
    return theta[2] < 0 and 4 * theta[2] * theta[3] > theta[4] ** 2


@pytest.mark.parametrize(
    "family",
    [
        PolynomialFamily(2),
        CustomFamily(quadratics, draw_quadratic, [4, 4, -2, -2, 0], admits=admits_quadratic),
    ],
)
@pytest.mark.parametrize(("step", "shared"), [(0.3, 0.1), (0.7, 0.2)])
def test_families_without_columns_of_their_own(family, step, shared):
    truth, within = np.array([1, 1, 0.25, shared, 0.25]), ut.Box([0.59, -np.inf])
    cells, counts, chances = expected_table(gaussian_chances, truth, step, within)
    fit = ut.fit(cells, freq_weights=counts, within=within, family=family, check=False)
    found = np.append(fit.mean, fit.cov[np.triu_indices(2)])
    # A custom law's moments come from draws, whose noise is up to one of these.
    allowed = 2 if isinstance(family, CustomFamily) else 0.5
    assert (np.abs(found - truth) < allowed * exact_errors(chances, truth)).all()


def test_a_polynomial_family_in_many_rounded_columns():
    law, within = ut.Gaussian(np.zeros(5), 0.7 + 0.3 * np.eye(5)), ut.Box(upper=[1.3] * 5)
    rows = np.round(law.sample(100_000, rng=0) / 0.6) * 0.6
    options = {"within": within, "outside": "drop", "check": False}
    fit, peer = ut.fit(rows, family=PolynomialFamily(2), **options), ut.fit(rows, **options)
    found = np.append(fit.mean, fit.cov[np.triu_indices(5)])
    # The same family by another method. The pairs of columns matter by several standard errors.
    assert (np.abs(found - peer.params) < peer.stderr).all()


def test_two_cells_between_limits_cannot_give_a_mean_and_a_variance():
    rows, box = np.repeat([0.0, 0.4], [5200, 4800]), ut.Box(0, 0.4)
    with pytest.raises(ut.EstimationError, match="under three cells of column 'x'"):
        ut.fit(rows, within=box, resolution=0.4)
    held = ut.fit(rows, within=box, resolution=0.4, cov=1.0, check=False)
    chances = np.diff(stats.norm.cdf([-0.2, 0.2, 0.6], held.mean[0]))
    assert chances / chances.sum() == pytest.approx([0.52, 0.48], abs=1e-4)


def test_a_pickled_fit_keeps_the_errors_of_its_cells():
    rows = np.round(ut.Gamma([3, 4], [3, 4]).sample(4000, rng=0) / 0.3) * 0.3
    fit = ut.fit(rows, within=SETS["halfspace"], family="gamma", outside="drop")
    assert pickle.loads(pickle.dumps(fit)).stderr.equals(fit.stderr)


def test_very_wide_cells_in_many_columns():
    law = ut.Gaussian(np.zeros(50), 0.3 + 0.7 * np.eye(50))
    rows = 2 * (law.sample(20_000, rng=0) / 2).round()
    fit = ut.fit(rows, within=None, resolution=2, check=False)
    # The moments alone leave each variance 3% off; their mean has a standard error near 0.4%.
    assert fit.cov.diagonal().mean() == pytest.approx(1, abs=0.012)
    assert np.sqrt(np.mean(((fit.params - law.parameters()) / fit.stderr) ** 2)) < 1.1


def test_very_wide_cells_in_too_many_columns_are_named():
    rows = 2 * (np.random.default_rng(0).normal(size=(3000, 101)) / 2).round()
    with pytest.warns(ut.RoundingWarning, match="over 100 columns"):
        ut.fit(rows, within=None, resolution=2, check=False)
