"""The result of `ut.detect`."""

import html
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
lazy import pandas as pd

from untruncate._figures import new_figure
from untruncate._options import fraction
from untruncate.detection.calibration import Verdict
from untruncate.detection.causes import Cause
from untruncate.detection.edge import Edge
from untruncate.detection.witness import Clues, Witness


@dataclass(frozen=True, eq=False, repr=False)
class Detection:
    """A small `pvalue` shows that the data disagree with the background; a cut is one reason."""

    #: The background, in words.
    background: str
    n_rows: int
    _verdict: Verdict
    _clues: Clues
    #: Flaws found in the data that would also set off the test.
    causes: tuple[Cause, ...] = field(default=(), kw_only=True)
    #: Against an unknown Gaussian, the separate evidence of a sharp edge.
    edge: Edge | None = field(default=None, kw_only=True)
    #: Rows that robust mode set aside before it fitted a Gaussian.
    left_out: tuple[int, ...] = field(default=(), kw_only=True)

    @property
    def pvalue(self) -> float:
        return self._verdict.pvalue

    @property
    def statistic(self) -> float:
        """The strongest part of the test, on the scale of a normal deviate."""
        return self._verdict.evidence.score

    @property
    def degree(self) -> int:
        return len(self._verdict.evidence.by_degree)

    @property
    def by_degree(self) -> pd.Series:
        """The score z_d of each degree, of mean 0 and variance 1 under the background."""
        degrees = pd.RangeIndex(1, self.degree + 1, name="degree")
        return pd.Series(self._verdict.evidence.by_degree, degrees, name="z", copy=True)

    @property
    def spread(self) -> float:
        """A z-score that is negative when all columns together are too narrow (or, against an
        unknown Gaussian, too short-tailed)."""
        return self._verdict.evidence.spread

    @property
    def empty_tail(self) -> str | None:
        """A region that the background would have reached and the data did not, if any."""
        evidence = self._verdict.evidence
        return evidence.tail if evidence.tail_pvalue <= 0.05 else None

    @property
    def calibration(self) -> str:
        """How the p-value was found: "simulation", "large-sample" or "permutation"."""
        return self._verdict.calibration

    @property
    def n_draws(self) -> int:
        return self._verdict.n_draws

    @cached_property
    def witness(self) -> Witness:
        """The terms and directions that are off. Computed on first use."""
        return self._clues.witness()

    def summary(self, *, level: float = 0.05) -> str:
        rows = self._findings(fraction("level", level))
        width = max(len(label) for label, _ in rows)
        return "\n".join([self._headline(level), *(f"  {a:<{width}}  {b}" for a, b in rows)])

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON."""
        return {
            "pvalue": self.pvalue,
            "statistic": self.statistic,
            "by_degree": {str(degree): z for degree, z in self.by_degree.to_dict().items()},
            "spread": self.spread,
            "empty_tail": self.empty_tail,
            "background": self.background,
            "n_rows": self.n_rows,
            "columns": list(self._clues.background.names),
            "calibration": self.calibration,
            "n_draws": self.n_draws,
            "witness": self.witness.to_dict(),
            "causes": [asdict(cause) for cause in self.causes],
            "edge": None if self.edge is None else self.edge.to_dict(),
            "left_out": list(self.left_out),
        }

    def plot(self) -> Any:
        """The score of each degree beside the significant terms, as a Matplotlib figure."""
        figure, (left, right) = new_figure(2)
        figure.suptitle(self._headline(0.05), parse_math=False, wrap=True, fontsize="medium")
        scores = self._scores()
        left.bar(list(scores), list(scores.values()))
        left.axhspan(-2, 2, color="0.9", zorder=0, label="usual under the background")
        left.set_yscale("symlog", linthresh=5)
        left.set(xlabel="degree", ylabel="z")
        left.legend(loc="best")
        terms = self.witness.terms.head(10)[::-1]
        places = np.arange(len(terms))
        right.barh(places, terms["z"])
        right.plot(np.sign(terms["z"]) * terms["threshold"], places, "k|", markersize=12)
        right.set_yticks(places, terms.index, parse_math=False)
        right.set_xlabel("z of each significant term" if len(terms) else str(self.witness))
        return figure

    def __repr__(self) -> str:
        return f"<Detection: {self._headline(0.05)}>"

    def __str__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        cell = '<{0} style="text-align: left">{1}</{0}>'.format
        rows = "".join(
            f"<tr>{cell('th', label)}{cell('td', html.escape(text))}</tr>"
            for label, text in self._findings(0.05)
        )
        return f"<p><b>{html.escape(self._headline(0.05))}</b></p><table>{rows}</table>"

    @property
    def _is_fitted(self) -> bool:
        return self._clues.background.fitted

    def _headline(self, level: float) -> str:
        if self.pvalue > level:
            return (
                f"No evidence that the data disagree with the background (p = {self.pvalue:.3g})."
            )
        return f"The data disagree with the stated background (p = {self.pvalue:.3g})."

    def _scores(self) -> dict[str, float]:
        evidence, first = self._verdict.evidence, 3 if self._is_fitted else 1
        scores = {str(d): evidence.by_degree[d - 1] for d in range(first, self.degree + 1)}
        return scores | {"kurtosis" if self._is_fitted else "spread": evidence.spread}

    def _findings(self, level: float) -> list[tuple[str, str]]:
        rejected = self.pvalue <= level
        draws = f", {self.n_draws} draws" if self.n_draws else ""
        rows = [
            ("background", self.background),
            ("data", f"{self.n_rows:,} rows, {self._clues.background.dim} columns"),
            ("statistic", f"{self.statistic:.2f} (p-value: {self.calibration}{draws})"),
            ("z by degree", ", ".join(f"{part}: {z:.1f}" for part, z in self._scores().items())),
        ]
        if self.edge is not None:
            found = f"yes, {self.edge.survival_set}" if self.edge.pvalue <= level else "none found"
            rows.append(
                ("not Gaussian", f"{'yes' if rejected else 'not shown'} (p = {self.pvalue:.3g})")
            )
            rows.append(("sharp edge", f"{found} (p = {self.edge.pvalue:.3g})"))
        if self.left_out:
            rows.append(("left out", f"{len(self.left_out):,} rows with wild cells"))
        if rejected and self.empty_tail:
            rows.append(("empty tail", self.empty_tail))
        if rejected:
            rows.append(("witness", str(self.witness)))
        rows += [("likely cause" if rejected else "noticed", str(cause)) for cause in self.causes]
        if rejected and not self.causes:
            rows.append(("note", "a cut would do this, and so would a background that is wrong"))
        return rows
