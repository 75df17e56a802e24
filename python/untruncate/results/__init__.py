"""What `fit` returns, and the parts that other results share with it."""

from untruncate.results.base import Result
from untruncate.results.fit import Fit

__all__ = ["Fit", "Result"]
