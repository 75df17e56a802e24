"""Imports point one way, in both languages."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]

# From the bottom up; a module may import only from its own level or an earlier one.
PYTHON = [
    "errors _native _cpu_probe _options _arrays _files _figures progress uncertainty",
    "_data solvers",
    "sets expansion",
    "rounding selection survey",
    "sample",
    "screening",
    "piles",
    "uneven_ends heaping",
    "families",
    "truncated goodness",
    "learners",
    "chunked",
    "results",
    "estimation",
    "regression detection",
    "loading",
    "cli sklearn",
    "__init__ __main__",
]
CPP = ["core", "math", "random", "sets families", "integrate", "sample", "solve", "learn detect"]


def upward(levels, edges):
    rank = {name: level for level, names in enumerate(levels) for name in names.split()}
    return [(file, target) for file, source, target in edges if rank[target] > rank[source]]


def test_python_imports_point_down():
    package = ROOT / "python" / "untruncate"
    edges = [
        (file.name, file.relative_to(package).parts[0].removesuffix(".py"), name.split(".")[1])
        for file in package.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom)
        and (name := node.module or "").startswith("untruncate.")
    ]
    assert len(edges) > 100
    assert upward(PYTHON, edges) == []


def test_cpp_includes_point_down_and_sets_and_families_stay_apart():
    edges = [
        (file.name, file.parent.name, target)
        for file in (ROOT / "cpp" / "include" / "untruncate").glob("*/*.hpp")
        for target in re.findall(r'#include "untruncate/(\w+)/', file.read_text())
    ]
    assert len(edges) > 100
    assert upward(CPP, edges) == []
    assert [edge for edge in edges if set(edge[1:]) == {"sets", "families"}] == []
