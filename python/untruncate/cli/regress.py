"""Recover the linear model behind the rows of a file."""

import argparse
import re
from typing import Any

from untruncate.cli import options
from untruncate.cli.output import add_output_arguments, report
from untruncate.cli.tables import add_file_arguments, read_table
from untruncate.learners import SHAPES
from untruncate.regression import regress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument(
        "formula", nargs="?", metavar="FORMULA", help="such as 'hours ~ kids + C(region)'"
    )
    parser.add_argument(
        "-f", "--formula", dest="formula_flag", metavar="FORMULA", help="the same, as a flag"
    )
    for side in ("lower", "upper"):
        parser.add_argument(
            f"--{side}", metavar="LIMIT", help=f"{side} limit on the response: a number or a column"
        )
    parser.add_argument(
        "--within", choices=[*SHAPES, "none"], help="the shape of an unknown set (default: auto)"
    )
    parser.add_argument(
        "--covariates", choices=["auto", "any", "gaussian"], help="what to assume of them"
    )
    parser.add_argument(
        "--cov-type", choices=["model", "robust", "cluster"], help="of the standard errors"
    )
    parser.add_argument("--cluster", metavar="COLUMN")
    parser.add_argument(
        "--no-check", dest="check", action="store_false", help="skip the goodness-of-fit check"
    )
    options.add_weight_arguments(parser)
    options.add_set_arguments(parser, limits=False)
    options.add_run_arguments(parser)
    add_output_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    formula = arguments.formula or arguments.formula_flag
    if formula is None:
        raise ValueError("give a formula after the file, such as 'hours ~ kids + C(region)'")
    if "~" in arguments.file and "~" not in formula:
        arguments.file, formula = formula, arguments.file  # The order of `ut.regress`.
    table = read_table(arguments)
    chosen: dict[str, Any] = options.given(
        arguments, "lower", "upper", "cluster", "weights", "freq_weights"
    )
    for option, value in chosen.items():
        if option in ("lower", "upper") and value not in table.frame and options.is_number(value):
            chosen[option] = float(value)
    named = {value for value in chosen.values() if isinstance(value, str)}
    everything = re.search(r"~.*(?<![\w.])\.(?![\w.])", formula)
    used = [
        name
        for name in table.frame.columns
        if everything or re.search(rf"(?<!\w){re.escape(name)}(?!\w)", formula)
    ]
    frame = table.frame.assign(**{name: table.term(name) for name in {*used, *named}})
    chosen |= options.rule(
        arguments, options.known_set(arguments, limits=False)
    ) | options.resolution(arguments)
    chosen |= options.given(
        arguments, "covariates", "cov_type", "outside", "check", "rng", "n_threads"
    )
    with table.citing_lines():
        result = regress(formula, frame.reset_index(drop=True), **chosen)
    report(result, table, arguments)
