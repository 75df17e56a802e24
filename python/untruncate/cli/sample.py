"""Draw rows from a truncated law, as CSV."""

import argparse
import contextlib
import csv
import io
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

lazy import pyarrow
lazy from pyarrow.csv import WriteOptions, write_csv

from untruncate._arrays import Floats, Names, default_names
from untruncate._files import replacing
from untruncate._options import resolve_threads
from untruncate.cli import options
from untruncate.families import Gaussian, Law
from untruncate.loading import load
from untruncate.sets import Everything, Set
from untruncate.truncated import Truncated

_BLOCK_ROWS = 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "--n", "--rows", type=int, required=True, help="how many rows")
    parser.add_argument("--mean", nargs="+", metavar="M", help="of a Gaussian (default: 0)")
    parser.add_argument(
        "--cov", nargs="+", metavar="C", help="variances, or a matrix: '2,1;1,3' (default: 1)"
    )
    parser.add_argument("--fit", metavar="JSON", help="take the law and the set from a saved fit")
    parser.add_argument("--population", action="store_true", help="ignore the saved fit's set")
    parser.add_argument("--names", nargs="+", metavar="NAME", help="of the columns")
    parser.add_argument("--method", choices=["exact", "gibbs"])
    parser.add_argument("--burn-in", type=int, metavar="SWEEPS")
    parser.add_argument("--thin", type=int, metavar="SWEEPS")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="a new file (default: standard output)"
    )
    options.add_set_arguments(parser)
    options.add_run_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    if arguments.output and arguments.output.exists():
        raise ValueError(f"{arguments.output} exists already; remove it or choose another name")
    law, within, names = _law_and_set(arguments)
    if arguments.names:
        names = tuple(options.words(arguments.names))
    if len(names) != law.dim:
        raise ValueError(f"--names gives {len(names)} names for {law.dim} columns")
    chosen = options.given(arguments, "rng", "method", "burn_in", "thin", "n_threads")
    draws = Truncated(law, within).sample(arguments.n, **chosen)
    with (
        replacing(arguments.output)
        if arguments.output
        else contextlib.nullcontext(sys.stdout.buffer) as file
    ):
        _write_csv(file, names, draws, resolve_threads(arguments.n_threads))


def _law_and_set(arguments: argparse.Namespace) -> tuple[Law, Set, Names]:
    known = options.known_set(arguments)
    if arguments.fit:
        if arguments.mean or arguments.cov:
            raise ValueError("give --fit, or --mean and --cov, not both")
        saved = load(arguments.fit)
        if not hasattr(saved, "law"):
            raise ValueError(
                f"{arguments.fit} holds a regression, which has no law of rows to draw from"
            )
        if saved.selection is not None and not (arguments.population or known):
            raise ValueError(
                f"{arguments.fit} has a soft edge; pass --population to draw without it"
            )
        return (
            saved.law,
            known or (Everything() if arguments.population else saved.survival_set),
            saved.names,
        )
    mean, cov = options.numbers("--mean", arguments.mean), options.matrix("--cov", arguments.cov)
    if known and known.dim and not isinstance(mean, list):
        mean = [mean or 0.0] * known.dim
    law = Gaussian(0.0 if mean is None else mean, 1.0 if cov is None else cov)
    return law, known or Everything(), default_names(law.dim)


def _write_csv(file: BinaryIO, names: Names, rows: Floats, n_threads: int) -> None:
    header = io.StringIO()
    # A spreadsheet would run a name that starts like a formula; the apostrophe keeps it text.
    csv.writer(header, lineterminator="\n").writerow(
        "'" * name.lstrip().startswith(tuple("=+-@")) + name for name in names
    )
    file.write(header.getvalue().encode())

    def as_text(first: int) -> Any:
        # From buffers, because handing Arrow an array makes it import pandas.
        columns = [
            pyarrow.Array.from_buffers(pyarrow.float64(), len(own), [None, pyarrow.py_buffer(own)])
            for own in rows[first : first + _BLOCK_ROWS].T.copy()
        ]
        block, text = pyarrow.RecordBatch.from_arrays(columns, names), pyarrow.BufferOutputStream()
        write_csv(block, text, WriteOptions(include_header=False))
        return text.getvalue()

    starts = range(0, len(rows), _BLOCK_ROWS)
    with ThreadPoolExecutor(n_threads) as pool:
        # A few blocks at a time, so that a slow reader does not make the text pile up in memory.
        for at in range(0, len(starts), 4 * n_threads):
            file.writelines(pool.map(as_text, starts[at : at + 4 * n_threads]))
