"""Prints a result, after everything that could fail has been done."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from untruncate._files import json_ready, replacing
from untruncate.cli.file_table import FileTable


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object, not a summary")
    parser.add_argument(
        "--plot", metavar="FILE", type=picture_path, help="save a picture: .png, .svg or .pdf"
    )


def picture_path(text: str) -> Path:
    # Insisting on these endings also keeps a slip of the hand from overwriting the data.
    if Path(text).suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
        raise argparse.ArgumentTypeError(f"{text!r} must end in .png, .svg, .pdf or .jpg")
    return Path(text)


def report(
    result: Any, table: FileTable, arguments: argparse.Namespace, **plot_options: Any
) -> None:
    if arguments.json:
        data = result.to_dict()
        data["notes"] = [*data.get("notes", ()), *table.notes]
        if "strays" in data:
            data["stray_lines"] = table.frame.index[data["strays"]].tolist()
        text = json.dumps(json_ready(data), allow_nan=False)
    else:
        text = "\n\n".join([table.in_lines(str(result.summary())), *table.notes])
    if arguments.plot:
        figure = result.plot(**plot_options)
        with replacing(arguments.plot) as file:
            figure.savefig(file, format=arguments.plot.suffix[1:].lower(), dpi=130)
    print(text)
    if arguments.json:
        for warning in filter(None, [getattr(result, "misfit", None), *table.notes]):
            print(warning, file=sys.stderr)
