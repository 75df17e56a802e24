"""`python bench/python [AREA ...]` prints accuracy and time beside the oracle and the peers."""

import argparse
import importlib
from pathlib import Path

from harness import Report
from threadpoolctl import threadpool_limits


def main() -> None:
    files = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    areas = [file.stem for file in files if "\ndef run(" in file.read_text()]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=", ".join(areas))
    parser.add_argument("--full", action="store_true", help="also run the long simulations")
    parser.add_argument("--seed", type=int, default=1000, help="the first seed")
    arguments = parser.parse_args()
    if unknown := set(arguments.areas) - set(areas):
        parser.error(f"unknown area {unknown.pop()!r}; choose from {', '.join(areas)}")
    report = Report(full=arguments.full, first_seed=arguments.seed)
    for area in arguments.areas or areas:
        module = importlib.import_module(area)
        with threadpool_limits(1):
            module.run(report)
    print(f"\nTargets missed: {len(report.misses)}", *report.misses, sep="\n  ")


if __name__ == "__main__":
    main()
