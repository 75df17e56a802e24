"""Statistics from data that was recorded only when it passed some rule, often an unknown one."""

from untruncate import detection, families, learners
from untruncate._native import get_cmake_dir, get_include
from untruncate.detection import detect
from untruncate.errors import CensoringWarning, EstimationError, MisfitWarning, UntruncateWarning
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
from untruncate.regression import Regression, regress
from untruncate.results import Fit, load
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
