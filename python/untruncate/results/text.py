"""Summaries that print as aligned text and render as HTML in a notebook."""

import html
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Cells:
    """Labelled rows of cells, under an optional header."""

    rows: Sequence[Sequence[Any]]
    header: Sequence[str] = ()

    def _cells(self) -> list[list[str]]:
        return [
            [_cell(value) for value in row]
            for row in ([self.header] if self.header else []) + list(self.rows)
        ]

    def text(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        align = str.rjust if self.header else str.ljust
        lines = (
            "  ".join(
                [row[0].ljust(widths[0]), *map(align, row[1:], widths[1:], strict=True)]
            ).rstrip()
            for row in cells
        )
        return "\n".join(lines)

    def html(self) -> str:
        lines = []
        for number, row in enumerate(self._cells()):
            tag = "th" if self.header and number == 0 else "td"
            sides = ["left"] + ["right" if self.header else "left"] * (len(row) - 1)
            cells = (
                f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>'
                for cell, side in zip(row, sides, strict=True)
            )
            lines.append(f"<tr>{''.join(cells)}</tr>")
        return f"<table>{''.join(lines)}</table>"


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "-" if math.isnan(value) else f"{value:.6g}"
    return str(value)


class Summary(str):
    """A string made of paragraphs and tables of cells."""

    _parts: tuple[str | Cells, ...] = ()

    @staticmethod
    def of(*parts: str | Cells) -> Summary:
        text = (
            part.text() if isinstance(part, Cells) else textwrap.fill(part, 100) for part in parts
        )
        summary = Summary("\n\n".join(text))
        summary._parts = parts
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return "".join(
            part.html() if isinstance(part, Cells) else f"<p>{html.escape(part)}</p>"
            for part in self._parts
        )
