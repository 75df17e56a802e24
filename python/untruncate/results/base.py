"""What every fitted result offers: parameters, standard errors, intervals, a summary."""

import json
import os
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from statistics import NormalDist
from typing import Any, ClassVar, Self

import numpy as np
lazy import pandas as pd

from untruncate._arrays import Floats, Immutable
from untruncate._files import json_ready, replacing
from untruncate._options import fraction
from untruncate.results.text import Summary
from untruncate.uncertainty import Uncertainty

#: Raised whenever a saved file gains a meaning that an older release would misread.
FORMAT_VERSION = 1


def critical_value(level: float) -> float:
    """How many standard errors a two-sided interval reaches."""
    return NormalDist().inv_cdf((1 + fraction("level", level)) / 2)


class Result(Immutable, ABC):
    """The pandas objects are made anew on each access, so changing one changes nothing here."""

    #: Subclasses by name, for `from_dict`.
    _kinds: ClassVar[dict[str, type[Result]]] = {}

    _uncertainty: Uncertainty

    def __init_subclass__(cls) -> None:
        Result._kinds[cls.__name__] = cls

    @abstractmethod
    def _saved(self) -> dict[str, Any]:
        """The fields of `to_dict`; arrays may stay as they are."""

    @classmethod
    @abstractmethod
    def _restore(cls, data: dict[str, Any]) -> Self: ...

    @abstractmethod
    def _labels(self) -> list[str]: ...

    @abstractmethod
    def _values(self) -> Floats: ...

    @abstractmethod
    def summary(self) -> Summary: ...

    @cached_property
    def _stderr(self) -> Floats:
        return np.sqrt(np.maximum(self._uncertainty.variances(), 0))

    def _series(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(values, index=self._labels(), name=name, copy=True)

    def _bounds_frame(self, bounds: Floats) -> pd.DataFrame:
        return pd.DataFrame(bounds, index=self._labels(), columns=["lower", "upper"], copy=True)

    def _wald_bounds(self, level: float) -> Floats:
        return self._values()[:, None] + critical_value(level) * np.outer(self._stderr, [-1, 1])

    @property
    def params(self) -> pd.Series:
        return self._series(self._values(), "estimate")

    @property
    def stderr(self) -> pd.Series:
        return self._series(self._stderr, "stderr")

    def cov_params(self) -> pd.DataFrame:
        """The sampling covariance of `params`."""
        return pd.DataFrame(
            self._uncertainty.matrix(), index=self._labels(), columns=self._labels()
        )

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """An interval for each of `params`, in the columns `lower` and `upper`."""
        return self._bounds_frame(self._wald_bounds(level))

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, which `from_dict` reads back. It holds none of the rows."""
        return json_ready(
            {"kind": type(self).__name__, "format_version": FORMAT_VERSION, **self._saved()}
        )

    @staticmethod
    def from_dict(data: Any) -> Any:
        if not isinstance(data, dict) or not isinstance(data.get("format_version"), int):
            raise ValueError("this is not a saved result of untruncate: it has no format_version")
        if data["format_version"] > FORMAT_VERSION:
            raise ValueError(
                f"it was saved by a newer untruncate, in format version {data['format_version']}, "
                f"and this release reads up to version {FORMAT_VERSION}. Upgrade to open it"
            )
        try:
            return Result._kinds[data["kind"]]._restore(data)
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"the saved result is damaged: {error!r}") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `to_dict` as JSON, for `ut.load`."""
        with replacing(Path(path)) as file:
            file.write(json.dumps(self.to_dict(), allow_nan=False).encode())

    def __str__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
