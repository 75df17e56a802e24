"""Times R's tmvtnorm, where it is installed."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np


def tmvtnorm_seconds(call: str, **arrays: np.ndarray) -> float | None:
    """CPU seconds of an R `call` that has `arrays` as variables. None without the peer."""
    if shutil.which("Rscript") is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        script = "suppressMessages(library(tmvtnorm));"
        for name, values in arrays.items():
            np.savetxt(Path(folder, name), values)
            script += f"{name} <- drop(unname(as.matrix(read.table('{name}'))));"
        script += f"cat(sum(system.time(suppressWarnings({call}))[1:2]))"
        done = subprocess.run(["Rscript", "-e", script], cwd=folder, capture_output=True, text=True)
    if "there is no package" in done.stderr:
        return None
    done.check_returncode()
    return float(done.stdout)
