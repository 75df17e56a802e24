"""A table that was read from a file, and speaks of its rows by their lines."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
lazy import pandas as pd

from untruncate.cli.numbers import read_numbers
from untruncate.errors import EstimationError


@dataclass
class FileTable:
    """A table whose index is the line of the file on which each row stands."""

    frame: pd.DataFrame
    decimal: str = "."
    notes: list[str] = field(default_factory=list)

    def column(self, name: str) -> pd.Series:
        if name not in self.frame:
            raise ValueError(
                f"there is no column {name!r}; the file has {', '.join(map(repr, self.frame))}"
            )
        return self.frame[name]

    def typed(self, name: str) -> pd.Series:
        """The column as numbers if most of its cells are, and then all must be."""
        cells = self.column(name)
        if cells.dtype.kind in "fiubMm":
            values = cells
        else:
            values = read_numbers(cells, self.decimal)
            unread = values.isna() & cells.notna()
            nearly = cells[unread].astype(str).str.fullmatch(r"[^\w]*\d[\d.,]*\s*[%)]?")
            if 2 * (unread.sum() - nearly.sum()) > cells.count():
                return cells
            if unread.any():
                line, cell = next(iter(cells[unread].items()))
                raise ValueError(f"line {line}, column {name!r}: {cell!r} is not a number")
        if values.dtype.kind == "f" and np.isinf(values).any():
            raise ValueError(f"line {np.isinf(values).idxmax()}, column {name!r} holds infinity")
        return values

    def term(self, name: str) -> pd.Series:
        """The column as a formula takes it: numbers, or labels that are each spelled one way."""
        values = self.typed(name)
        if values.dtype.kind != "O" or values.dtype == "category":
            return values
        labels = values.dropna().astype(str).str.strip().str.normalize("NFC")
        spellings = labels.drop_duplicates()
        plain = spellings.str.normalize("NFKC").str.casefold().str.rstrip(".")
        if plain.duplicated().any():
            twins = spellings[plain == plain[plain.duplicated()].iloc[0]]
            listed = " and ".join(f"{label!r} (line {line})" for line, label in twins.items())
            raise ValueError(
                f"column {name!r} has {listed}; spell them alike if they are one label"
            )
        return labels.reindex(values.index)

    def numeric(self, name: str) -> pd.Series:
        values = self.typed(name)
        if values.dtype.kind not in "fiub":
            line, cell = next(iter(values.dropna().items()), (1, None))
            raise ValueError(f"column {name!r} is not numeric: line {line} holds {cell!r}")
        return values

    def measurements(self, chosen: Sequence[str] | None, reserved: Sequence[str] = ()) -> list[str]:
        """The columns asked for, or by default every numeric one that is not a row number."""
        if chosen:
            return [
                part
                for name in chosen
                for part in ([name] if name in self.frame else name.split(","))
            ]
        names = []
        for name in (name for name in self.frame.columns if name not in reserved):
            values = self.typed(name)
            if values.dtype.kind not in "fiu" or values.isna().all():
                self.notes.append(f"Column {name!r} was skipped: it does not hold numbers.")
            elif not name.strip() or (len(values) > 5 and (np.diff(values) == 1).all()):
                self.notes.append(f"Column {name!r} was skipped: it numbers the rows.")
            else:
                names.append(name)
        if not names:
            raise ValueError("the file has no numeric columns")
        return names

    def complete(self, names: Sequence[str]) -> pd.DataFrame:
        """Those columns as numbers. Rows in which one is missing leave this table too."""
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"column {repeated[0]!r} is named twice")
        table = pd.DataFrame({name: self.numeric(name) for name in names})
        keep = table.notna().all(axis=1)
        if not keep.all():
            self.notes.append(f"{(~keep).sum()} rows with missing values were dropped.")
        self.frame = self.frame[keep]
        return table[keep]

    def in_lines(self, message: str) -> str:
        """Rewrites the positions that a message cites as lines of the file."""

        def replace(found: re.Match[str]) -> str:
            positions = [int(position) for position in found[2].split(", ")]
            if max(positions) >= len(self.frame):
                return found[0]
            return f"line{found[1]} {', '.join(map(str, self.frame.index[positions]))}"

        return re.sub(r"\brow(s?) (\d+(?:, \d+)*)", replace, message)

    @contextlib.contextmanager
    def citing_lines(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, EstimationError) as error:
            kind = EstimationError if isinstance(error, EstimationError) else ValueError
            raise kind(self.in_lines(str(error))) from None
