"""Reads a table from CSV, TSV, Excel, Parquet or standard input."""

import argparse
import io
import itertools
import re
import sys
import warnings
from pathlib import Path
from typing import Any, TextIO

import numpy as np
lazy import pandas as pd

from untruncate._arrays import default_names
from untruncate.cli.file_table import FileTable
from untruncate.cli.layout import find_layout
from untruncate.cli.numbers import MISSING, decimal_mark

#: The layout is found from this many lines.
_LINES_SAMPLED = 300
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="CSV, TSV, Excel or Parquet; - for standard input"
    )
    group = parser.add_argument_group("reading the file")
    group.add_argument("--delimiter", help="between cells (default: found from the file)")
    group.add_argument(
        "--decimal", choices=[".", ","], help="decimal mark (default: found from the file)"
    )
    group.add_argument("--encoding", default="utf-8-sig", help="of a text file (default: UTF-8)")
    group.add_argument("--sheet", help="of an Excel workbook that has several")


def read_table(arguments: argparse.Namespace) -> FileTable:
    content = (
        sys.stdin.buffer.read() if arguments.file == "-" else Path(arguments.file).read_bytes()
    )
    try:
        if content.startswith(b"PAR1"):
            return _read_parquet(content)
        if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            sheet = io.StringIO(_sheet_as_text(content, arguments.sheet))
            return _read_text(sheet, "\t", arguments.decimal)
        return _read_text(
            io.TextIOWrapper(io.BytesIO(content), encoding=arguments.encoding),
            arguments.delimiter and arguments.delimiter.replace("\\t", "\t"),
            arguments.decimal,
        )
    except UnicodeError as error:
        raise ValueError(
            f"cannot read {arguments.file}: {error}. "
            "Save it as UTF-8, or pass --encoding (such as cp1252 or utf-16)"
        ) from None
    except (ValueError, LookupError) as error:
        raise ValueError(f"cannot read {arguments.file}: {str(error).strip()}") from None


def _read_parquet(content: bytes) -> FileTable:
    frame = pd.read_parquet(io.BytesIO(content)).rename(columns=str)
    return FileTable(frame.set_axis(range(1, len(frame) + 1)))


def _sheet_as_text(content: bytes, sheet: str | None) -> str:
    try:
        sheets = pd.read_excel(io.BytesIO(content), sheet_name=None, header=None, engine="calamine")
    except ImportError:
        raise
    except Exception as error:
        raise ValueError(f"it is not a workbook that can be opened ({error})") from None
    if sheet is None:
        filled = [name for name, cells in sheets.items() if cells.count().sum() > 5] or list(
            sheets
        )[:1]
        if len(filled) > 1:
            raise ValueError(
                f"it has data on the sheets {', '.join(map(repr, filled))}; choose one with --sheet"
            )
        sheet = filled[0]
    if sheet not in sheets:
        raise ValueError(f"it has no sheet {sheet!r}, only {', '.join(map(repr, sheets))}")
    return sheets[sheet].to_csv(sep="\t", header=False, index=False)


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise UnicodeError("it holds NUL characters")
    return text


class _Resumed(io.TextIOBase):
    """Some text and then the rest of a stream, so that a long file is never copied whole."""

    def __init__(self, start: str, rest: TextIO) -> None:
        self._start, self._rest = start, rest

    def read(self, size: int | None = -1) -> str:
        start, self._start = self._start, ""
        return start + _without_nul(self._rest.read(-1 if size is None else size))


def _read_text(stream: TextIO, delimiter: str | None, decimal: str | None) -> FileTable:
    head = list(itertools.islice(stream, _LINES_SAMPLED))
    layout = find_layout(_without_nul("".join(head)), delimiter, decimal)
    decimal = decimal or decimal_mark(
        (cell for row in layout.rows for cell in row), layout.delimiter
    )
    named = layout.names or list(default_names(len(layout.rows[0])))
    if repeated := [name for name in named if name and named.count(name) > 1]:
        raise ValueError(f"more than one column is named {repeated[0]!r}")
    width = max(len(named), *map(len, layout.rows))
    options: dict[str, Any] = {
        "decimal": decimal,
        "na_values": MISSING,
        "skipinitialspace": True,
        "skip_blank_lines": False,
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        # Blank lines in place of the header keep the line numbers of the parser's messages right.
        frame = pd.read_csv(
            _Resumed("\n" * layout.skipped + "".join(head[layout.skipped :]), stream),
            sep=layout.delimiter,
            names=range(width),
            **options,
        )
    frame = frame.set_axis(range(1, len(frame) + 1)).dropna(how="all")
    extra = frame.iloc[:, len(named) :].notna().any(axis=1)
    if extra.any():
        raise ValueError(
            f"line {extra.idxmax()} has more cells than the {len(named)} that the header names"
        )
    # Columns without a name are told apart by runs of spaces.
    labels = [name or " " * (j + 1) for j, name in enumerate(named)]
    frame = frame.iloc[:, : len(named)].set_axis(labels, axis=1)
    frame = frame.drop(
        columns=[name for name in labels if not name.strip() and frame[name].isna().all()]
    )
    table = FileTable(frame, decimal)
    _drop_furniture(table)
    return table


def _drop_furniture(table: FileTable) -> None:
    """Drops repeated headers and comments anywhere, and footnotes and totals at the end."""
    frame = table.frame
    if frame.empty:
        raise ValueError("it has no rows of data")
    first = frame.iloc[:, 0]
    if first.dtype.kind not in "fiub":
        words = first.astype(str).str.strip()
        comments = words.str.startswith("#") & frame.iloc[:, 1:].isna().all(axis=1)
        frame = frame[(words != frame.columns[0]) & ~comments]
    while len(frame) > 2 and (reason := _not_a_record(frame)):
        table.notes.append(f"Line {frame.index[-1]} was skipped: it is {reason}.")
        frame = frame.iloc[:-1]
    table.frame = frame


def _not_a_record(frame: pd.DataFrame) -> str | None:
    last = frame.iloc[-1].dropna()
    words = [
        cell.strip() for cell in last if isinstance(cell, str) and re.search(r"[^\W\d]{2}", cell)
    ]
    if any(map(_TOTAL.fullmatch, words)):
        return "a total"
    if words and len(words) == len(last) and (frame.shape[1] > len(last) or " " in words[0]):
        return "a note"
    summed = frame.select_dtypes("number")
    own, above = summed.iloc[-1].dropna(), summed.iloc[:-1].sum()
    return (
        "a total" if own.any() and np.allclose(own, above[own.index], rtol=1e-4, atol=0) else None
    )
