"""Recover the population behind the rows of a file."""

import argparse

from untruncate.cli import options
from untruncate.cli.output import add_output_arguments, report
from untruncate.cli.tables import add_file_arguments, read_table
from untruncate.estimation import fit
from untruncate.families import FAMILIES
from untruncate.learners import SHAPES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument(
        "-c", "--columns", nargs="+", metavar="NAME", help="default: every numeric column"
    )
    parser.add_argument(
        "--within", choices=[*SHAPES, "none"], help="the shape of an unknown set (default: auto)"
    )
    parser.add_argument("--family", choices=FAMILIES, help="default: gaussian")
    parser.add_argument("--solver", choices=["newton", "psgd"])
    parser.add_argument("--split", action="store_true", help="the published three-way sample split")
    parser.add_argument("--edge", choices=["auto", "sharp", "soft"])
    parser.add_argument("--mass", type=float, help="the share of the population that was kept")
    parser.add_argument("--min-mass", type=float, help="a floor under that share")
    parser.add_argument("--mean", nargs="+", metavar="M", help="hold the mean fixed")
    parser.add_argument(
        "--cov", nargs="+", metavar="C", help="diagonal, or a matrix to hold fixed: '2,1;1,3'"
    )
    parser.add_argument(
        "--no-check", dest="check", action="store_false", help="skip the goodness-of-fit check"
    )
    parser.add_argument(
        "--tolerance", type=float, help="Monte Carlo variance over sampling variance"
    )
    options.add_weight_arguments(parser)
    options.add_set_arguments(parser)
    options.add_run_arguments(parser)
    add_output_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    table = read_table(arguments)
    # Options that name a column hold a value per row; --lower and --upper may too.
    by_row = options.given(arguments, "weights", "freq_weights")
    sides = options.given(arguments, "lower", "upper")
    limits_by_row = any(values[0] in table.frame for values in sides.values())
    numeric_limits = {}
    for side, values in sides.items() if limits_by_row else ():
        if values[0] in table.frame:
            by_row[side] = values[0]
        else:
            numeric_limits[side] = options.numbers(f"--{side}", values)
    names = table.measurements(arguments.columns, reserved=list(by_row.values()))
    rows = table.complete([*names, *by_row.values()])
    chosen = {
        **options.rule(arguments, options.known_set(arguments, limits=not limits_by_row)),
        **options.resolution(arguments),
        **options.given(
            arguments,
            "family",
            "solver",
            "split",
            "edge",
            "mass",
            "min_mass",
            "outside",
            "check",
            "tolerance",
            "rng",
            "n_threads",
        ),
        **{option: rows[column].to_numpy() for option, column in by_row.items()},
        **numeric_limits,
        "mean": options.numbers("--mean", arguments.mean),
        "cov": "diagonal"
        if arguments.cov == ["diagonal"]
        else options.matrix("--cov", arguments.cov),
    }
    with table.citing_lines():
        result = fit(rows[names], **chosen)
    report(result, table, arguments, kind="all")
