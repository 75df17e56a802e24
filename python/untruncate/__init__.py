"""Statistics from data that was recorded only when it passed some rule, often an unknown one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from untruncate import detection
    from untruncate.detection import detect
    from untruncate.regression import Regression, regress
    from untruncate.results import load

#: These are imported on first use, which takes a third off `import untruncate`.
_DEFERRED = {"detect": "detection", "regress": "regression", "Regression": "regression"}


def __getattr__(name: str) -> Any:
    if name == "detection":
        return import_module("untruncate.detection")
    if name == "load":
        import_module("untruncate.regression")  # A file may hold either kind of result.
        return import_module("untruncate.results").load
    if name in _DEFERRED:
        return getattr(import_module(f"untruncate.{_DEFERRED[name]}"), name)
    raise AttributeError(f"module 'untruncate' has no attribute {name!r}")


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
