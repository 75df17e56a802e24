"""The `untruncate` command."""

import argparse
import os
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import metadata

from untruncate.cli import detect, fit, regress, sample
from untruncate.errors import EstimationError, UntruncateWarning

BAD_INPUT, NO_ANSWER, INTERRUPTED = 2, 1, 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="untruncate",
        description="Statistics from rows that were recorded only when they passed a rule.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    commands = parser.add_subparsers(dest="command", required=True)
    for module in (fit, regress, detect, sample):
        command = commands.add_parser(
            module.__name__.rpartition(".")[2], help=module.__doc__, description=module.__doc__
        )
        # Otherwise argparse takes values such as -1,2 or -inf for flags.
        command._negative_number_matcher = re.compile(r"-(\.?\d|inf)")
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        print("untruncate", metadata.version("untruncate"))
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UntruncateWarning)  # The output says the same.
            arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return INTERRUPTED
    except (EstimationError, ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        print(
            f"untruncate {arguments.command}: {_in_flags(str(error)) or 'out of memory'}",
            file=sys.stderr,
        )
        return NO_ANSWER if isinstance(error, EstimationError) else BAD_INPUT
    return 0


def _in_flags(message: str) -> str:
    """Rewrites advice such as `outside="drop"` as the flag that does the same."""
    message = re.sub(r'\b(outside|family|within|edge|solver)="(\w+)"', r"--\1 \2", message)
    return re.sub(r"\bmin_mass\b", "--min-mass", message)
