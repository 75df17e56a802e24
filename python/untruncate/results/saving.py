"""What a saved fit holds."""

import dataclasses
from typing import Any

import numpy as np

from untruncate._arrays import Floats, frozen
from untruncate.families import Law
from untruncate.goodness import FitCheck
from untruncate.learners import Candidate
from untruncate.results.base import Result
from untruncate.selection import Selection
from untruncate.sets import Set
from untruncate.uncertainty import (
    BiasedUncertainty,
    DenseUncertainty,
    MarginalUncertainty,
    Uncertainty,
)
lazy from untruncate.results.fit import Fit

#: A saved fit keeps the joint covariance of at most this many parameters, else their variances.
_MOST_SAVED = 300
_SAVED_PLAIN = ("family", "names", "learned", "misfit", "notes")
_SAVED_NUMBERS = ("log_mass", "loglik", "n_rows", "monte_carlo_error")


def saved_fields(fit: Fit) -> dict[str, Any]:
    known = fit._uncertainty.affordable
    stderr = fit._stderr if known else np.full(len(fit._values()), np.nan)
    whole = known and len(stderr) <= _MOST_SAVED
    return {
        **{
            name: getattr(fit, name)
            for name in ("mean", "cov", "mass", *_SAVED_PLAIN, *_SAVED_NUMBERS)
        },
        "survival_set": fit.survival_set.to_dict(),
        "law": fit.law.to_dict(),
        "params": dict(zip(fit._labels(), fit._values().tolist(), strict=True)),
        "stderr": dict(zip(fit._labels(), stderr.tolist(), strict=True)),
        "cov_params": fit._uncertainty.matrix() if whole else None,
        "biases": _saved_biases(fit._uncertainty) if whole else None,
        "log_mass_stderr": fit._log_mass_stderr if known else None,
        "strays": fit.strays,
        "resolution": fit.resolution,
        "check": fit.check and dataclasses.asdict(fit.check),
        "selection": fit.selection and fit.selection.to_dict(),
        "rejected": fit.rejected and fit.rejected.to_dict(),
        "candidates": [dataclasses.asdict(candidate) for candidate in fit._candidates],
    }


def restored_attributes(data: dict[str, Any]) -> dict[str, Any]:
    def number(value: float | None, missing: float = np.nan) -> float:
        return missing if value is None else float(value)

    return dict(
        **{
            name: tuple(data[name]) if isinstance(data[name], list) else data[name]
            for name in _SAVED_PLAIN
        },
        **{name: number(data[name]) for name in _SAVED_NUMBERS},
        law=Law.from_dict(data["law"]),
        survival_set=Set.from_dict(data["survival_set"]),
        strays=frozen(data["strays"], np.intp),
        resolution=frozen(data["resolution"]),
        check=data["check"] and FitCheck(**data["check"]),
        selection=data["selection"] and Selection.from_dict(data["selection"]),
        rejected=data["rejected"] and Result.from_dict(data["rejected"]),
        _candidates=tuple(
            Candidate(**{**own, "score": number(own["score"], -np.inf)})
            for own in data["candidates"]
        ),
        _log_mass_stderr=number(data["log_mass_stderr"]),
        _uncertainty=_restored_uncertainty(data),
    )


def _saved_biases(uncertainty: Uncertainty) -> dict[str, Floats] | None:
    if not isinstance(uncertainty, BiasedUncertainty):
        return None
    return {"directions": uncertainty.directions, "sizes": uncertainty.sizes}


def _restored_uncertainty(data: dict[str, Any]) -> Uncertainty:
    if data["cov_params"] is None:
        return MarginalUncertainty(frozen(list(data["stderr"].values())) ** 2)
    cov = frozen(data["cov_params"])
    if not (saved := data.get("biases")):
        return DenseUncertainty(cov)
    directions, sizes = frozen(saved["directions"]), frozen(saved["sizes"])
    sampling = DenseUncertainty(cov - (directions * sizes[:, 0] ** 2) @ directions.T)
    return BiasedUncertainty(sampling, DenseUncertainty(np.eye(len(cov))), directions, sizes)
