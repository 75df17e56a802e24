"""A fit in words and tables."""

import dataclasses
from typing import Any

import numpy as np

from untruncate.results.text import Cells, Summary
from untruncate.screening import listed_rows
from untruncate.sets import Everything
lazy from untruncate.results.fit import Fit

#: A summary lists at most this many parameters.
_MOST_LISTED = 30


def summarise(fit: Fit) -> Summary:
    parts: list[str | Cells] = [fit.misfit] if fit.misfit else []
    parts.append(Cells(_facts(fit)))
    labels, values = fit._labels(), fit._values()
    listed = len(labels) if len(labels) <= _MOST_LISTED else min(fit.law.dim, _MOST_LISTED)
    if fit._uncertainty.affordable:
        table = np.column_stack([values, fit._stderr, fit._bounds(0.95)])
        header = ("", "estimate", "stderr", "95% lower", "95% upper")
        parts.append(Cells([(labels[p], *table[p]) for p in range(listed)], header))
        if not np.isnan(fit.log_mass):
            figures = fit._figures(0.95, with_correlations=fit.law.dim <= 8)
            shown = figures[2:] if fit.log_mass == 0 else figures
            parts += [Cells(shown, ("", "estimate", "95% lower", "95% upper"))] * bool(shown)
    else:
        parts.append(Cells([(labels[p], values[p]) for p in range(listed)], ("", "estimate")))
    if listed < len(labels):
        parts.append(f"{len(labels) - listed} more parameters are in params and stderr.")
    if fit._candidates:
        rows = [dataclasses.astuple(candidate) for candidate in fit._candidates]
        parts.append(Cells(rows, ("candidate set", "score", "")))
    return Summary.of(*parts, *fit.notes)


def _facts(fit: Fit) -> list[tuple[str, Any]]:
    rule: Any = fit.survival_set if fit.selection is None else fit.selection
    source = "learned" if fit.learned else "known"
    facts: list[tuple[str, Any]] = [
        ("Family", fit.family),
        ("Rows", f"{fit.n_rows:,.0f}"),
        (
            f"Rule ({source})",
            "no truncation" if isinstance(rule, Everything) and not fit.learned else rule,
        ),
        ("Mass kept", fit.mass),
        ("Log-likelihood", "-" if np.isnan(fit.loglik) else f"{fit.loglik:.3f}"),
    ]
    if fit.strays.size:
        facts.append(("Strays left out", f"{fit.strays.size}: {listed_rows(fit.strays)}"))
    if fit.resolution.any():
        steps = zip(fit.names, fit.resolution, strict=True)
        facts.append(("Rounded to", ", ".join(f"{name}: {step:g}" for name, step in steps if step)))
    if fit.monte_carlo_error >= 0.005:
        facts.append(("Monte Carlo error", f"{fit.monte_carlo_error:.0%} of the sampling error"))
    if fit.check is not None:
        facts.append(("Goodness of fit", f"p = {fit.check.pvalue:.2g}"))
    return facts
