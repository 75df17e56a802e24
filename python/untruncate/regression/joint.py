"""The regression inside a joint Gaussian of covariates and response (the paper's Corollary 3.20).

Where a set involves the covariates, their own distortion says something about the cut, which the
conditional likelihood leaves unused. That gain is taken only if they do look Gaussian.
"""

import numpy as np
lazy from scipy.special import chdtrc

from untruncate._arrays import Floats
from untruncate._data import Table
from untruncate.estimation.solve import fit_learned
from untruncate.families import GaussianFamily, Settings
from untruncate.learners import LearnedSet, Learner
from untruncate.regression.screening import Data
from untruncate.regression.solution import Solution
from untruncate.results import Fit
from untruncate.screening import read_sample
from untruncate.sets import Set

#: The covariance of a joint Gaussian's parameters grows as the fourth power of its columns.
_MOST_COVARIATES = 60
#: A column with fewer distinct values is not a rounded Gaussian.
_FEWEST_VALUES = 8
#: The conditional likelihood loses little, so doubt well short of a misfit is enough to prefer it.
_DOUBT = 0.01
#: A variance with this relative error is within two errors of being infinite.
_VAGUE = 0.5


def obstacle(data: Data) -> str | None:
    """Why the joint Gaussian cannot be used, if that is plain before fitting it."""
    terms = data.terms
    if not terms.intercept:
        return "the model has no intercept"
    if len(terms.covariates) > _MOST_COVARIATES:
        return f"there are more than {_MOST_COVARIATES} covariates"
    for name, column in zip(terms.covariates, data.rows.thinned(2000).covariates.T, strict=True):
        if (count := len(np.unique(column))) < _FEWEST_VALUES:
            return f"covariate {name!r} takes only {count} values, so it is not Gaussian"
    return None


def fit_jointly(data: Data, rule: Set | Learner, settings: Settings) -> Fit:
    table = Table(data.joined(), data.terms.columns, True)
    weights = {"weights" if data.survey else "freq_weights": data.rows.weights}
    sample = read_sample(table, **weights, n_threads=settings.n_threads)[0]  # type: ignore[arg-type]
    family, learner = GaussianFamily(), rule if isinstance(rule, Learner) else None
    family.validate(sample, settings)
    if isinstance(rule, Set):
        found = LearnedSet(rule)
    else:
        found = rule.learn(sample.for_learning(), family, settings)
    result = fit_learned(sample, found, family, settings, learner=learner, check=True, rescue=False)
    return result.rejected or result


def is_promising(conditional: Solution) -> bool:
    """Where the noise's variance is vague, a joint fit is slow to find that it has no maximum."""
    return bool(2 * conditional.cov[-1, -1] ** 0.5 < _VAGUE * conditional.values[-1])


def looks_gaussian(joint: Fit) -> bool:
    """Flat covariates inside a closed edge pass for a Gaussian of boundless variance."""
    i, j = np.triu_indices(dim := joint.law.dim)
    bounded = (joint._stderr[dim:][i == j] < _VAGUE * joint.cov.diagonal()).all()
    return bool(bounded) and joint.check is not None and joint.check.pvalue > _DOUBT


def read_off(joint: Fit, conditional: Solution, data: Data) -> Solution:
    mean, cov = joint.mean, joint.cov
    sd = np.sqrt(np.outer(*[cov.diagonal()[:-1]] * 2))
    precision = np.linalg.inv(cov[:-1, :-1] / sd) / sd
    slopes = precision @ cov[:-1, -1]
    # The residual is contrast @ (x, y); a change in cov acts only through cov @ contrast.
    contrast = np.append(-slopes, 1)
    sigma = np.sqrt(contrast @ cov @ contrast)
    dim = len(mean)
    i, j = np.triu_indices(dim)
    pushes = np.eye(dim)[:, i] * contrast[j] + np.eye(dim)[:, j] * contrast[i] * (i != j)
    by_cov = precision @ pushes[:-1]
    jacobian = np.zeros((dim + 1, dim + len(i)))
    jacobian[0, :dim] = contrast
    jacobian[:, dim:] = np.vstack([-mean[:-1] @ by_cov, by_cov, contrast @ pushes / (2 * sigma)])
    values = np.concatenate([[contrast @ mean], slopes, [sigma]])
    carried = jacobian @ joint._uncertainty.matrix() @ jacobian.T
    masses = joint.log_mass, joint._log_mass_stderr
    solution = Solution(values, carried, np.nan, conditional.n_rows, *masses, "joint")
    loglik = data.rows.sums(solution.model(data.rows)).loglik
    return Solution(values, carried, loglik, conditional.n_rows, *masses, "joint")


def agree(joint: Solution, conditional: Solution) -> bool:
    """Hausman's test: the conditional estimate is right whatever the covariates' law is."""
    # The intercept is left to the others: far from zero it is all but a combination of them.
    whitener = _whitener(conditional.cov[1:, 1:])
    gains, axes = np.linalg.eigh(whitener @ (conditional.cov - joint.cov)[1:, 1:] @ whitener.T)
    gaps = axes.T @ whitener @ (joint.values - conditional.values)[1:]
    statistic = (gaps**2 / np.maximum(gains, 0.05)).sum()
    return bool(chdtrc(max(np.clip(gains / 0.05, 0, 1).sum(), 1), statistic) > _DOUBT)


def _whitener(cov: Floats) -> Floats:
    return np.linalg.inv(np.linalg.cholesky(cov)).astype(np.float64)
