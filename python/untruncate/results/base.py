"""What every fitted result offers: parameters, standard errors, intervals, a summary."""

from abc import ABC, abstractmethod
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from untruncate._arrays import Floats, Immutable
from untruncate._options import fraction
from untruncate.results.text import Summary
from untruncate.uncertainty import Uncertainty

if TYPE_CHECKING:
    import pandas as pd


def critical_value(level: float) -> float:
    """How many standard errors a two-sided interval reaches."""
    return NormalDist().inv_cdf((1 + fraction("level", level)) / 2)


class Result(Immutable, ABC):
    """The pandas objects are made anew on each access, so changing one changes nothing here."""

    _uncertainty: Uncertainty

    @abstractmethod
    def _labels(self) -> list[str]: ...

    @abstractmethod
    def _values(self) -> Floats: ...

    @abstractmethod
    def summary(self) -> Summary: ...

    @cached_property
    def _stderr(self) -> Floats:
        return np.sqrt(np.maximum(self._uncertainty.variances(), 0))

    def _series(self, values: Floats, name: str) -> "pd.Series":
        import pandas as pd

        return pd.Series(values, index=self._labels(), name=name, copy=True)

    def _bounds_frame(self, bounds: Floats) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(bounds, index=self._labels(), columns=["lower", "upper"], copy=True)

    def _wald_bounds(self, level: float) -> Floats:
        return self._values()[:, None] + critical_value(level) * np.outer(self._stderr, [-1, 1])

    @property
    def params(self) -> "pd.Series":
        return self._series(self._values(), "estimate")

    @property
    def stderr(self) -> "pd.Series":
        return self._series(self._stderr, "stderr")

    def cov_params(self) -> "pd.DataFrame":
        """The sampling covariance of `params`."""
        import pandas as pd

        return pd.DataFrame(
            self._uncertainty.matrix(), index=self._labels(), columns=self._labels()
        )

    def conf_int(self, level: float = 0.95) -> "pd.DataFrame":
        """An interval for each of `params`, in the columns `lower` and `upper`."""
        return self._bounds_frame(self._wald_bounds(level))

    def __str__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
