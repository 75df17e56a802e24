"""Rewrites the stubs in python/untruncate/_core from the built extension, by pybind11-stubgen."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from untruncate._native import core

TARGET = Path(__file__).parents[2] / "python" / "untruncate" / "_core"
HEADER = """# Written by cpp/bindings/make_stubs.py.
import collections.abc
import types
import typing

import numpy.typing
"""
#: pybind11 spells out every shape, flag and conversion; these leave what a type checker can use.
SIMPLER = [
    (r'(?s)""".*?"""', ""),
    (r"(?m)^(import |from __future__|__all__).*\n", ""),
    (
        r'typing\.Annotated\[numpy\.typing\.ArrayLike, [\w.]+(, "[^"]*")*\]',
        "numpy.typing.ArrayLike",
    ),
    (
        r'typing\.Annotated\[numpy\.typing\.NDArray\[[\w.]+\](, "[^"]*")*\]',
        "numpy.typing.NDArray[typing.Any]",
    ),
    (r"typing\.SupportsInt \| typing\.SupportsIndex", "typing.SupportsIndex"),
    (r"typing\.SupportsFloat \| typing\.SupportsIndex", "typing.SupportsFloat"),
    (r"(: |class |\()set\b", r"\1Set"),
    (r"collections\.abc\.Sequence\[typing\.Supports\w+\]", "numpy.typing.ArrayLike"),
    (r"self: [\w.]+", "self"),
    (r"from \. import (\w+)", r"from . import \1 as \1"),
    (r"(?m) *# value = .*$", ""),
    (re.escape(core.__name__), "untruncate._core"),
]

with tempfile.TemporaryDirectory() as folder:
    subprocess.run(
        [sys.executable, "-m", "pybind11_stubgen", core.__name__, "-o", folder], check=True
    )
    TARGET.mkdir(exist_ok=True)
    for stub in Path(folder).rglob("*.pyi"):
        text = stub.read_text()
        for pattern, replacement in SIMPLER:
            text = re.sub(pattern, replacement, text)
        (TARGET / stub.name).write_text(HEADER + text)
for step in (["format"], ["check", "--fix"], ["format"]):
    subprocess.run(["ruff", *step, "--quiet", TARGET], check=True)
