"""Linear regression from truncated rows."""

from untruncate.regression.api import regress
from untruncate.regression.result import Regression

__all__ = ["Regression", "regress"]
