"""Laws, and the families that `fit` chooses them from."""

from typing import Any

from untruncate.families.base import Estimate, Family, Law, Settings
from untruncate.families.gaussian import Gaussian, GaussianFamily

__all__ = [
    "FAMILIES",
    "Estimate",
    "Family",
    "Gaussian",
    "GaussianFamily",
    "Law",
    "Settings",
    "resolve_family",
]

FAMILIES: dict[str, type[Family]] = {
    "gaussian": GaussianFamily,
    "normal": GaussianFamily,
}


def resolve_family(family: Any) -> Family:
    """The family that `family=` names."""
    if isinstance(family, Family):
        return family
    if not isinstance(family, str):
        raise TypeError(f"family must be a name or a Family, not {type(family).__name__}")
    if family not in FAMILIES:
        raise ValueError(f"unknown family {family!r}; choose from {', '.join(FAMILIES)}")
    return FAMILIES[family]()
