"""Laws, and the families that `fit` chooses them from."""

from typing import Any

from untruncate.families.base import Estimate, Family, Law, Settings
from untruncate.families.counts import Bernoulli, BernoulliFamily, Poisson, PoissonFamily
from untruncate.families.custom import CustomFamily
from untruncate.families.exponential import Exponential, ExponentialFamily
from untruncate.families.gamma import Gamma, GammaFamily
from untruncate.families.gaussian import Gaussian, GaussianFamily
from untruncate.families.lognormal import LogNormal, LogNormalFamily
from untruncate.families.pareto import Pareto, ParetoFamily
from untruncate.families.polynomial import PolynomialFamily, PolynomialLaw
from untruncate.families.weibull import Weibull, WeibullFamily

__all__ = [
    "FAMILIES",
    "Bernoulli",
    "CustomFamily",
    "Estimate",
    "Exponential",
    "Family",
    "Gamma",
    "Gaussian",
    "GaussianFamily",
    "Law",
    "LogNormal",
    "Pareto",
    "ParetoFamily",
    "Poisson",
    "PolynomialFamily",
    "PolynomialLaw",
    "Settings",
    "Weibull",
    "resolve_family",
]

FAMILIES: dict[str, type[Family]] = {
    "gaussian": GaussianFamily,
    "normal": GaussianFamily,
    "exponential": ExponentialFamily,
    "lognormal": LogNormalFamily,
    "pareto": ParetoFamily,
    "gamma": GammaFamily,
    "weibull": WeibullFamily,
    "poisson": PoissonFamily,
    "bernoulli": BernoulliFamily,
}


def resolve_family(family: Any) -> Family:
    """The family that `family=` stands for: itself, its name, or the class of its laws."""
    if isinstance(family, Family):
        return family
    if isinstance(family, type) and issubclass(family, Law):
        family = family.__name__.lower()
    if not isinstance(family, str):
        raise TypeError(f"family must be a name or a Family, not {type(family).__name__}")
    if family not in FAMILIES:
        raise ValueError(f"unknown family {family!r}; choose from {', '.join(FAMILIES)}")
    return FAMILIES[family]()
