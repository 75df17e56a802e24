"""The errors and warnings that are particular to this package."""


class EstimationError(RuntimeError):
    """Well-formed input with no answer: no finite maximum, no convergence, an empty set."""


class UntruncateWarning(UserWarning):
    """Base of this package's warnings."""


class MisfitWarning(UntruncateWarning):
    """The data clearly do not follow the fitted family."""


class CensoringWarning(UntruncateWarning):
    """Rows pile up at a limit: values beyond it were replaced, not dropped."""


class RoundingWarning(UntruncateWarning):
    """The rounding hides where the edges are, or whether there are any."""
