"""Statistics from data that was recorded only when it passed some rule, often an unknown one."""

from untruncate import families, learners
from untruncate._native import get_cmake_dir, get_include
from untruncate.errors import (
    CensoringWarning,
    EstimationError,
    MisfitWarning,
    RoundingWarning,
    UntruncateWarning,
)
from untruncate.estimation import fit
from untruncate.expansion import monomial_exponents, monomials
from untruncate.families import (
    Bernoulli,
    Exponential,
    Gamma,
    Gaussian,
    LogNormal,
    Pareto,
    Poisson,
    Weibull,
)
from untruncate.results import Fit
from untruncate.sets import (
    Box,
    Ellipsoid,
    Everything,
    Halfspace,
    Oracle,
    PolynomialSet,
    Polytope,
    Set,
)
from untruncate.solvers import PSGD
from untruncate.truncated import Truncated

# Loading these on first use takes a third off `import untruncate`.
lazy import untruncate.detection as detection
lazy from untruncate.detection import detect
lazy from untruncate.loading import load
lazy from untruncate.regression import Regression, regress


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "PSGD",
    "Bernoulli",
    "Box",
    "CensoringWarning",
    "Ellipsoid",
    "EstimationError",
    "Everything",
    "Exponential",
    "Fit",
    "Gamma",
    "Gaussian",
    "Halfspace",
    "LogNormal",
    "MisfitWarning",
    "Oracle",
    "Pareto",
    "Poisson",
    "PolynomialSet",
    "Polytope",
    "Regression",
    "RoundingWarning",
    "Set",
    "Truncated",
    "UntruncateWarning",
    "Weibull",
    "detect",
    "detection",
    "families",
    "fit",
    "get_cmake_dir",
    "get_include",
    "learners",
    "load",
    "monomial_exponents",
    "monomials",
    "regress",
]
