"""Where the table is in a text file as people save it: its delimiter, header and first row."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass

_LOOKS_NUMERIC = re.compile(r"[\s$€£'(+\u2212-]*[.,]?\d[\d\s.,'\u2019]*([eE][+-]?\d+)?[\s%$€£)]*")
#: Commas come late because they also mark decimals, and spaces because they also part words.
_DELIMITERS = "\t;|, "

Record = tuple[int, list[str]]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    #: None when the file has no header.
    names: list[str] | None
    #: The lines before the first row of data.
    skipped: int
    #: The cells of the first rows of data.
    rows: list[list[str]]


def looks_numeric(cell: str) -> bool:
    return _LOOKS_NUMERIC.fullmatch(cell) is not None


def find_layout(head: str, delimiter: str | None, decimal: str | None) -> Layout:
    """`head` is the first lines of the file."""
    delimiter = delimiter or _likeliest_delimiter(head, decimal)
    records = _records(head, delimiter)
    patterns = Counter(tuple(map(looks_numeric, cells)) for _, cells in records)
    usual = next((pattern for pattern, _ in patterns.most_common() if any(pattern)), None)
    if usual is None:
        raise ValueError("it holds no rows of numbers" if records else "it is empty")
    width = Counter(_filled(cells) for _, cells in records).most_common(1)[0][0]

    def is_data(cells: list[str]) -> bool:
        numeric = sum(
            looks_numeric(cell) for cell, expected in zip(cells, usual, strict=False) if expected
        )
        words = sum(
            cell[:1].isalpha() for cell, expected in zip(cells, usual, strict=False) if expected
        )
        counting = len(cells) > 1 and [cell for cell in cells if cell] == [
            str(j) for j in range(_filled(cells))
        ]
        return numeric > words and not (counting and cells is records[0][1])

    first = next((at for at, (_, cells) in enumerate(records) if is_data(cells)), len(records) - 1)
    # Above the data come titles, which are narrow, then the header, then perhaps incomplete rows.
    wide = [
        at
        for at in range(first)
        if 2 * _filled(records[at][1]) > width - (width > 1 and not records[at][1][0])
    ]
    textual = [at for at in wide if not any(map(looks_numeric, records[at][1]))] or wide
    if not textual:
        if first > 0:
            line, cells = records[first - 1]
            raise ValueError(
                f"line {line} names {_filled(cells)} column(s), but later rows have {width}. "
                "If their commas are decimal marks, pass --decimal ,"
            )
        return Layout(delimiter, None, records[0][0] - 1, [cells for _, cells in records])
    header = _best_header(records, textual)
    below = records[textual[-1] + 1 :]
    return Layout(
        delimiter,
        records[header][1],
        below[0][0] - 1 if below else 0,
        [cells for _, cells in below],
    )


def _best_header(records: list[Record], candidates: list[int]) -> int:
    """The last line of words, unless it only gives the units of the line above."""
    last = candidates[-1]
    cells = [cell for cell in records[last][1] if cell]
    units = len(set(cells)) < len(cells) or all(cell[0] in "([" for cell in cells)
    return last - 1 if units and last - 1 in candidates else last


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _records(text: str, delimiter: str) -> list[Record]:
    """Each record that is not blank, with the line on which it starts."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    records, line = [], 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells):
                records.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} cannot be read: {error}") from None
    return records


def _likeliest_delimiter(text: str, decimal: str | None) -> str:
    """The first that splits most lines, a line of words among them if there is one, equally."""
    for delimiter in _DELIMITERS.replace(decimal or ".", ""):
        records = [cells for _, cells in _records(text, delimiter)]
        widths = Counter(map(len, records)).most_common(1)
        if not widths or widths[0][0] < 2 or widths[0][1] <= len(records) / 2:
            continue
        whole = [row for row in records if len(row) == widths[0][0]]
        # Spaces that group the digits of one column leave its header whole.
        if (
            delimiter != " "
            or len(records[0]) == widths[0][0]
            or not all(map(looks_numeric, whole[0]))
        ):
            return delimiter
    return "\t" if decimal == "," else ","
