"""Test whether the rows of a file were cut at all."""

import argparse
import re
from typing import Any

lazy from scipy import stats

from untruncate.cli import options
from untruncate.cli.output import add_output_arguments, report
from untruncate.cli.tables import add_file_arguments, read_table
from untruncate.detection import detect
from untruncate.families import Gaussian

_OWN_NAMES = ("gaussian", "uniform", "cube")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument(
        "-c", "--columns", nargs="+", metavar="NAME", help="default: every numeric column"
    )
    group = parser.add_argument_group("the law of uncut rows (default: some Gaussian)")
    group.add_argument(
        "--background",
        nargs="+",
        metavar="LAW",
        help="gaussian, uniform (on -1 to 1), cube, or a SciPy law such as 'norm(170,7)'; "
        "one for all columns, or one each",
    )
    group.add_argument("--mean", nargs="+", metavar="M", help="with --cov: a known Gaussian")
    group.add_argument("--cov", nargs="+", metavar="C", help="variances, or a matrix: '2,1;1,3'")
    group.add_argument("--reference", metavar="FILE", help="a sample of uncut rows")
    parser.add_argument("--degree", type=int, help="compare moments up to this degree (default: 4)")
    parser.add_argument("--robust", action="store_true", help="withstand wild cells")
    parser.add_argument("--calibration", choices=["auto", "simulation", "large-sample"])
    parser.add_argument("--max-draws", type=int, metavar="N")
    options.add_run_arguments(parser)
    add_output_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    table = read_table(arguments)
    names = table.measurements(arguments.columns)
    rows = table.complete(names)
    chosen = options.given(
        arguments, "degree", "robust", "calibration", "max_draws", "rng", "n_threads"
    )
    if arguments.reference:
        uncut = read_table(argparse.Namespace(**{**vars(arguments), "file": arguments.reference}))
        chosen["reference"] = uncut.complete(names)
        table.notes += [f"In the reference: {note}" for note in uncut.notes]
    background = _background(arguments)
    with table.citing_lines():
        result = detect(rows, background=background, **chosen)
    report(result, table, arguments)


def _background(arguments: argparse.Namespace) -> Any:
    if arguments.mean or arguments.cov:
        if arguments.background or not (arguments.mean and arguments.cov):
            raise ValueError("--mean and --cov go together, in place of --background")
        return Gaussian(
            options.numbers("--mean", arguments.mean), options.matrix("--cov", arguments.cov)
        )
    if arguments.background is None:
        return None
    laws = [_law(text) for text in arguments.background]
    return laws[0] if len(laws) == 1 else laws


def _law(text: str) -> Any:
    if text in _OWN_NAMES:
        return text
    found = re.fullmatch(r"(\w+)(?:\((.*)\))?", text.strip())
    family = getattr(stats, found[1], None) if found else None
    if not found or not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise ValueError(
            f"--background {text!r} is not {', '.join(_OWN_NAMES)} or a SciPy distribution"
        )
    return family(
        *(options.numbers("--background", [word]) for word in (found[2] or "").split(",") if word)
    )
