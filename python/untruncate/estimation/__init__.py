"""Recovering a population from truncated rows."""

from untruncate.estimation.api import fit

__all__ = ["fit"]
