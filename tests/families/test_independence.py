"""A family of independent columns, fitted to columns that are or are not."""

import numpy as np
import pytest
from scipy import stats

import untruncate as ut

LAWS = {
    "gamma": stats.gamma(2),
    "exponential": stats.expon(),
    "pareto": stats.pareto(1.5),
    "poisson": stats.poisson(2),
}


def draw(law, correlation, shape, seed):
    rng = np.random.default_rng(seed)
    normals = rng.normal(size=shape)
    normals[:, 1] = correlation * normals[:, 0] + (1 - correlation**2) ** 0.5 * normals[:, 1]
    return law.ppf(stats.norm.cdf(normals))


@pytest.mark.parametrize("family", LAWS)
def test_dependent_columns_are_a_misfit(family):
    rows = draw(LAWS[family], 0.4, (4000, 3), 0)
    with pytest.warns(ut.MisfitWarning, match="dependence of 'x0' and 'x1'"):
        ut.fit(rows[rows[:, 0] >= 1], lower=[1, -np.inf, -np.inf], family=family)


@pytest.mark.parametrize("shape", [(60, 8), (3000, 20)])
@pytest.mark.parametrize("family", LAWS)
def test_dependence_that_the_rule_made_is_no_misfit(family, shape):
    for seed in range(3):
        rows = draw(LAWS[family], 0, shape, seed)
        within = ut.Halfspace(np.arange(shape[1]) < 2, 2.5)
        family_used = ut.families.ParetoFamily(1) if family == "pareto" else family
        assert ut.fit(rows[within.contains(rows)], within=within, family=family_used).misfit is None
