"""A positive, skewed column starts abruptly without having been cut."""

import numpy as np
import pytest
from scipy import stats

import untruncate as ut
from untruncate.regression.uncut_rivals import _gamma_loglik

pytestmark = pytest.mark.filterwarnings("error::untruncate.UntruncateWarning")


@pytest.mark.parametrize("step", [1e-9, 0.5])
@pytest.mark.parametrize("others", [0, 2])
def test_waiting_times_are_not_taken_for_the_upper_part_of_a_gaussian(step, others):
    rng = np.random.default_rng(1)
    waits = np.round(10 * rng.weibull(1.35, 5000) / step) * step
    rows = np.column_stack([waits, rng.normal(size=(5000, others))])
    with pytest.warns(ut.MisfitWarning):
        fit = ut.fit(rows)
    assert fit.mean[0] == pytest.approx(waits.mean(), rel=0.01)  # But for a few strays.


def test_the_rival_is_named_and_the_extrapolation_is_kept_aside():
    waits = 10 * np.random.default_rng(1).weibull(1.35, 5000)
    with pytest.warns(ut.MisfitWarning, match="a weibull law that was never cut"):
        fit = ut.fit(waits)
    assert np.isnan(fit.mass) and fit.rejected.mass < 0.6
    assert ut.fit(waits, check=False).mass == fit.rejected.mass


def test_a_gamma_is_not_taken_for_an_exponential_behind_a_soft_edge():
    with pytest.warns(ut.MisfitWarning, match="a gamma law that was never cut"):
        fit = ut.fit(np.random.default_rng(2).gamma(2.5, size=5000), family="exponential")
    assert fit.family == "exponential"


@pytest.mark.parametrize("step", [1e-9, 0.1])
@pytest.mark.parametrize("mean", [-0.5, 0, 1, 2])
def test_a_gaussian_that_was_cut_at_zero_is_still_corrected(mean, step):
    exact = np.random.default_rng(3).normal(mean, 1, 8000)
    fit = ut.fit(np.round(exact[exact > 0] / step) * step)
    # Chance exceeds four standard errors once in 16,000 times.
    assert (np.abs(fit.params - [mean, 1]) < 4 * fit.stderr).all()


COLUMNS = {
    "poisson": lambda rng, means: rng.poisson(means),
    "overdispersed": lambda rng, means: rng.negative_binomial(1.4, 1.4 / (3 * means + 1.4)),
    "losses": lambda rng, means: -rng.gamma(1.1, means),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_counts_and_losses_are_left_as_they_are(kind):
    column = COLUMNS[kind](np.random.default_rng(4), np.full(5000, 2.0))
    with pytest.warns(ut.MisfitWarning):
        fit = ut.fit(column)
    assert fit.mean[0] == pytest.approx(column.mean(), rel=0.01)


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_regression_of_those_is_left_as_least_squares(kind):
    rng = np.random.default_rng(5)
    x = rng.normal(size=3000)
    y = COLUMNS[kind](rng, 2 * np.exp(0.1 * x))
    with pytest.warns(ut.MisfitWarning, match="never cut"):
        reg = ut.regress(y, x)
    assert [*reg.coef, reg.intercept] == pytest.approx(np.polyfit(x, y, 1), abs=0.02)


@pytest.mark.parametrize("step", [1e-9, 1])
def test_a_response_that_was_cut_at_zero_is_still_corrected(step):
    rng = np.random.default_rng(6)
    x = rng.normal(size=8000)
    y = np.round((1 + x + 4 * rng.normal(size=8000)) / step) * step
    reg = ut.regress(y[y >= 0], x[y >= 0])
    assert (np.abs(reg.params - [1, 1, 4]) < 4 * reg.stderr).all()


def test_a_slowly_falling_response_is_not_extrapolated_without_bound():
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=400), 18 + rng.exponential(size=400)
    with pytest.warns(ut.MisfitWarning, match="falls off so slowly"):
        reg = ut.regress(y, x)
    assert reg.intercept == pytest.approx(19, abs=0.2)  # Four standard errors.
    assert np.isinf(reg.rejected.conf_int()).any(axis=None)


@pytest.mark.parametrize("step", [0, 0.5])
def test_the_gamma_regression_matches_scipy_without_covariates(step):
    sizes = np.random.default_rng(7).gamma(3, 2, 2000)
    shape, _, scale = stats.gamma.fit(sizes, floc=0)
    law = stats.gamma(shape, scale=scale)
    expected = law.logpdf(sizes).sum()
    if step:
        sizes = np.round(sizes / step) * step
        expected = np.log((law.cdf(sizes + step / 2) - law.cdf(sizes - step / 2)) / step).sum()
    basis = np.full((2000, 1), 2000**-0.5)
    # SciPy's fit is to the exact values, which moves the maximum by a few hundredths.
    assert _gamma_loglik(basis, sizes, step) == pytest.approx(expected, abs=0.1)
