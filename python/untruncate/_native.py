"""The only importer of the compiled kernels. It picks the build that this CPU can run."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING


def _choose_variant() -> str:
    runnable = ["baseline"]
    if import_module("untruncate._cpu_probe").supports_x86_64_v3():
        runnable.insert(0, "x86_64_v3")
    usable = [name for name in runnable if find_spec(f"untruncate._core_{name}")]
    if not usable:
        raise ImportError("no build of untruncate's kernels runs on this CPU; reinstall it")
    wanted = os.environ.get("UNTRUNCATE_VARIANT") or usable[0]
    if wanted not in usable:
        raise ImportError(f"UNTRUNCATE_VARIANT is {wanted!r}, but only {usable} can run here")
    return wanted


variant = _choose_variant()
if TYPE_CHECKING:
    from untruncate import _core as core
else:
    core = import_module(f"untruncate._core_{variant}")


def get_include() -> str:
    """The one include path that compiles against the C++ core: its headers and Eigen's."""
    return os.path.join(os.path.dirname(core.__file__), "include")


def get_cmake_dir() -> str:
    """The folder to pass to CMake as `untruncate_DIR`."""
    return os.path.join(os.path.dirname(core.__file__), "share", "cmake", "untruncate")
