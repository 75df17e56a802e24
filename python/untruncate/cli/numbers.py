"""Numbers as people spell them: decimal commas, grouped digits, currency signs."""

import re
from collections.abc import Iterable

lazy import pandas as pd

#: Spellings of a missing value, beyond those that pandas knows.
MISSING = [
    "-",
    "--",
    "\u2013",
    "\u2014",
    ".",
    "?",
    "na",
    "Na",
    "none",
    "missing",
    "#DIV/0!",
    "#VALUE!",
]
_DECORATION = "[\\s\u00a0\u202f\u2009'\u2019$€£]"


def _spelling(decimal: str) -> str:
    mark, group = re.escape(decimal), re.escape("." if decimal == "," else ",")
    whole = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+"
    return rf"[+-]?(?:(?:{whole})(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d+)?"


def decimal_mark(cells: Iterable[str], delimiter: str) -> str:
    """The mark that the cells can be read with. Raises if they read differently with each."""
    spellings = {mark: re.compile(_spelling(mark)) for mark in ".,"}
    votes, doubtful = {".": 0, ",": 0}, None
    for cell in cells:
        bare = re.sub(_DECORATION, "", cell).replace("\u2212", "-")
        readable = [mark for mark, spelling in spellings.items() if spelling.fullmatch(bare)]
        if len(readable) == 1:
            votes[readable[0]] += 1
        elif readable and ("," in bare or ("." in bare and delimiter == ";")):
            doubtful = doubtful or cell
    if doubtful and not any(votes.values()):
        raise ValueError(
            f"in {doubtful!r} the mark may start the decimals or group the thousands; "
            "say which starts the decimals with --decimal . or --decimal ,"
        )
    return "," if votes[","] > votes["."] else "."


def read_numbers(cells: pd.Series, decimal: str) -> pd.Series:
    """The value of each text cell, NaN where it has none."""
    text = cells.astype("string").str.strip()
    # A space or apostrophe inside a number must be followed by exactly three digits.
    grouped = ~text.str.contains(r"\d[ '](?:\d{1,2}|\d{4,})(?:\D|$)", na=False)
    bare = text.str.replace(_DECORATION, "", regex=True).str.replace("\u2212", "-")
    bare = bare.where(grouped & bare.str.fullmatch(_spelling(decimal) + "|[+-]?[iI]nf", na=False))
    return bare.str.replace("." if decimal == "," else ",", "").str.replace(",", ".").astype(float)
