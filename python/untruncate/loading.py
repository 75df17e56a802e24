"""Opens a saved result of either kind."""

import json
import os
from pathlib import Path
from typing import Any

import untruncate.regression  # noqa: F401  Registers its kind of result.
from untruncate.results import Result


def load(path: str | os.PathLike[str]) -> Any:
    """The fit or regression in a file that `save` or `--json` wrote."""
    try:
        return Result.from_dict(json.loads(Path(path).read_bytes()))
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None
