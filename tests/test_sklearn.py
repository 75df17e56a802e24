import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import untruncate as ut
from untruncate.sklearn import TruncatedCovariance, TruncatedRegressor

LAW = ut.Gaussian([0, 1], [[1, 0.6], [0.6, 1]])
FRAME = pd.DataFrame(ut.Truncated(LAW, ut.Box([None, 1])).sample(5000, rng=0), columns=["x", "y"])


@pytest.mark.filterwarnings("ignore::untruncate.UntruncateWarning")
@parametrize_with_checks([TruncatedCovariance(), TruncatedRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_the_covariance_is_that_of_fit():
    estimator, fit = TruncatedCovariance(within="box").fit(FRAME), ut.fit(FRAME, within="box")
    np.testing.assert_allclose(estimator.covariance_, fit.cov)
    assert str(estimator.survival_set_) == str(fit.survival_set)
    assert estimator.score(FRAME) == pytest.approx(fit.loglik / len(FRAME))
    assert estimator.mahalanobis(pd.DataFrame([fit.mean], columns=["x", "y"]))[0] == pytest.approx(
        0
    )


def test_the_regressor_recovers_the_slope_and_scores_among_survivors():
    X, y = FRAME[["x"]], FRAME.y
    assert TruncatedRegressor(lower=1).fit(X, y).coef_[0] == pytest.approx(
        0.6, abs=0.08
    )  # 4 errors.
    survivors, population = (
        cross_val_score(TruncatedRegressor(lower=1, among=among), X, y).mean()
        for among in ("survivors", "population")
    )
    assert survivors > 0.1 > population
