"""Whatever a table holds, a call gives a usable result or an error that the library words."""

import json
import pickle

import numpy as np
import pytest

import untruncate as ut

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "ignore::untruncate.UntruncateWarning"
)

COLUMNS = [
    lambda z, rng: z,
    lambda z, rng: np.exp(z),
    lambda z, rng: np.round(2 * z),
    lambda z, rng: 1.0 * (z > rng.normal()),
    lambda z, rng: rng.standard_t(2, len(z)),
    lambda z, rng: rng.uniform(size=len(z)),
    lambda z, rng: 1.0 * rng.poisson(np.exp(z / 2)),
    lambda z, rng: np.maximum(z, -0.5),
    lambda z, rng: z + 4 * (rng.random(len(z)) < 0.4),
]
FAMILIES = ["gaussian"] * 4 + ["exponential", "lognormal", "weibull", "pareto", "poisson"]


def messy_table(rng):
    n, dim = rng.choice([12, 60, 400]), rng.integers(1, 4)
    latent = 0.8 * rng.normal(size=(dim, n)) + 0.6 * rng.normal(size=n)
    X = np.column_stack([COLUMNS[rng.integers(len(COLUMNS))](z, rng) for z in latent])
    heights = X @ rng.normal(size=dim)
    return X[heights >= np.quantile(heights, rng.choice([0, 0.4]))]


@pytest.mark.parametrize("seed", range(120))
def test_a_result_can_be_used_in_every_way(seed):
    rng = np.random.default_rng(seed)
    X, family = messy_table(rng), str(rng.choice(FAMILIES))
    options = {"within": str(rng.choice(["auto", "auto", "box", "halfspace", "polynomial"]))}
    if rng.random() < 0.2:
        options["weights"] = rng.uniform(1, 3, len(X))
    try:
        if seed % 3 == 0:
            result = ut.regress(X[:, 0], np.column_stack([X[:, 1:], rng.random(len(X))]), **options)
        else:
            X = X if family == "gaussian" else np.abs(X.round() if family == "poisson" else X)
            result = ut.fit(X, family=family, **options)
    except (ValueError, ut.EstimationError) as error:
        # NumPy's LinAlgError is a ValueError too, but names no cause in the data.
        assert type(error) in (ValueError, ut.EstimationError) and "box is empty" not in str(error)
        return
    assert np.isfinite(result.params).all() and len(result.strays) <= max(0.1 * len(X), 4)
    assert np.isfinite(result.loglik) or result.misfit
    saved = result.from_dict(json.loads(json.dumps(result.to_dict(), allow_nan=False)))
    for twin in (saved, pickle.loads(pickle.dumps(result))):
        assert twin.summary() and twin.params.equals(result.params)


def test_claims_that_fall_off_like_an_exponential_are_not_extrapolated():
    sizes = 1000 + 500 * -np.log(np.linspace(0.003, 0.999, 400))
    fit = ut.fit(sizes)
    assert fit.mean[0] == pytest.approx(sizes.mean()) and "exponential" in fit.misfit
    assert fit.rejected.mean[0] < -2000


@pytest.mark.parametrize("family", ["lognormal", "weibull"])
def test_values_rounded_to_zero_leave_errors_and_likelihood_finite(family):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.weibull(1.5, 2000).round(1), rng.weibull(1.5, 2000)])
    fit = ut.fit(rows, family=family, within=None, weights=rng.uniform(1, 2, 2000), check=False)
    assert (rows == 0).any() and np.isfinite([*fit.stderr, fit.loglik]).all()


def test_a_plane_that_would_leave_only_zero_counts_is_not_taken():
    fit = ut.fit(np.eye(12)[0], family="poisson", within="halfspace")
    assert fit.mean[0] == pytest.approx(1 / 12)
