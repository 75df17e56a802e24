"""Flags that several commands share, and their values."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

from untruncate.sets import Box, Halfspace, Set


def words(values: list[str]) -> list[str]:
    """Values may be parted by spaces or by commas."""
    return [word.strip() for value in values for word in value.split(",")]


def is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def numbers(flag: str, values: list[str] | None, *, blank: float | None = None) -> Any:
    """One number, a list of them, or None if the flag is absent. `blank` stands for "none"."""
    if values is None:
        return None
    parsed = []
    for word in words(values):
        if not is_number(word) and (blank is None or word.lower() not in ("", "none")):
            raise ValueError(f"{flag} takes numbers, not {word!r}")
        parsed.append(float(word) if is_number(word) else blank)
    return parsed[0] if len(parsed) == 1 else parsed


def matrix(flag: str, values: list[str] | None) -> Any:
    """Rows parted by semicolons; a single row is a diagonal."""
    if values is None or ";" not in "".join(values):
        return numbers(flag, values)
    return [numbers(flag, [row.strip(", ")]) for row in ",".join(values).split(";")]


def add_set_arguments(parser: argparse.ArgumentParser, *, limits: bool = True) -> None:
    group = parser.add_argument_group("a known set (several flags intersect)")
    for side in ("lower", "upper") if limits else ():
        group.add_argument(
            f"--{side}", nargs="+", metavar="LIMIT", help=f"{side} limit of each column, or none"
        )
    group.add_argument(
        "--normal", nargs="+", metavar="W", help="with --offset: normal . x >= offset"
    )
    group.add_argument("--offset", type=float)
    group.add_argument(
        "--set", metavar="JSON", help="a file with any set, as survival_set is printed"
    )


def known_set(arguments: argparse.Namespace, *, limits: bool = True) -> Set | None:
    parts: list[Set] = []
    if limits and (arguments.lower or arguments.upper):
        parts.append(
            Box(
                numbers("--lower", arguments.lower, blank=-np.inf),
                numbers("--upper", arguments.upper, blank=np.inf),
            )
        )
    if (arguments.normal is None) != (arguments.offset is None):
        raise ValueError("--normal and --offset go together")
    if arguments.normal:
        parts.append(Halfspace(numbers("--normal", arguments.normal), arguments.offset))
    if arguments.set:
        try:
            stored = json.loads(Path(arguments.set).read_bytes())
            parts.append(Set.from_dict(stored.get("survival_set", stored)))
        except (KeyError, AttributeError, json.JSONDecodeError) as error:
            raise ValueError(f"{arguments.set} does not describe a set ({error!r})") from None
    while len(parts) > 1:
        parts.append(parts.pop(0) & parts.pop(0))
    return parts[0] if parts else None


def rule(arguments: argparse.Namespace, known: Set | None) -> dict[str, Any]:
    """The `within=` option, if the flags give one."""
    if known is not None and arguments.within:
        raise ValueError("--within is for an unknown set; leave it out when the set is given")
    if arguments.within == "none":
        return {"within": None}
    return {"within": known or arguments.within} if known or arguments.within else {}


def add_weight_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--weights", metavar="COLUMN", help="survey weights")
    parser.add_argument("--freq-weights", metavar="COLUMN", help="how many times each row was seen")
    parser.add_argument(
        "--resolution", nargs="+", metavar="STEP", help="rounding steps, auto (default) or none"
    )
    parser.add_argument(
        "--outside", choices=["raise", "drop"], help="rows that a known set excludes"
    )


def resolution(arguments: argparse.Namespace) -> dict[str, Any]:
    if arguments.resolution in (None, ["auto"]):
        return {}
    return {"resolution": numbers("--resolution", arguments.resolution, blank=0) or None}


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rng", "--seed", type=int, metavar="SEED")
    parser.add_argument(
        "--n-threads", "--threads", type=int, metavar="N", help="default: the usable cores"
    )


def given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those options that were set, so that the library's defaults stand once."""
    return {
        name: getattr(arguments, name) for name in names if getattr(arguments, name) is not None
    }
