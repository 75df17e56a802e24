import ctypes
import importlib.util
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy

import untruncate as ut

LAW = ut.Gaussian([0.3, -0.2], [[1, 0.3], [0.3, 0.8]])


def in_ring(rows):
    return np.abs(np.linalg.norm(rows, axis=1) - 1.5) <= 1


ROWS = ut.Truncated(LAW, in_ring).sample(5000, rng=0)
needs_compiler = pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler")


def test_an_extension_with_its_own_set_agrees_with_python():
    if not os.environ.get("UNTRUNCATE_REQUIRE_EXAMPLE") and not importlib.util.find_spec(
        "ring_example"
    ):
        pytest.skip("the example extension in tests/embedding is not installed")
    import ring_example

    fit = ut.fit(ROWS, within=in_ring)
    # The same points, through code compiled for other instructions: only rounding differs.
    for theirs, ours in zip(
        ring_example.fit_in_ring(ROWS, 0.5, 2.5), (fit.mean, fit.cov, fit.mass), strict=True
    ):
        np.testing.assert_allclose(theirs, ours, rtol=1e-7)


@needs_compiler
def test_a_compiled_oracle_agrees_with_a_python_one(tmp_path):
    source = """#include <cmath>
    extern "C" int ring(double* x, long, void* middle) {
      return std::abs(std::hypot(x[0], x[1]) - *static_cast<double*>(middle)) <= 1;
    }"""
    command = ["c++", "-x", "c++", "-shared", "-fPIC", "-o", tmp_path / "ring.so", "-"]
    subprocess.run(command, input=source, text=True, check=True)
    function, middle = ctypes.CDLL(tmp_path / "ring.so").ring, ctypes.c_double(1.5)
    function.argtypes = (ctypes.POINTER(ctypes.c_double), ctypes.c_ssize_t, ctypes.c_void_p)
    oracle = scipy.LowLevelCallable(function, ctypes.cast(ctypes.pointer(middle), ctypes.c_void_p))
    assert ut.fit(ROWS, within=oracle, n_threads=2).params.equals(
        ut.fit(ROWS, within=in_ring).params
    )


@needs_compiler
def test_one_include_path_is_enough():
    if not Path(ut.get_include()).is_dir():
        pytest.skip("the package is used from its source tree, not installed")
    assert Path(ut.get_cmake_dir(), "untruncateConfig.cmake").is_file()
    command = ["c++", "-std=c++17", "-M", "-x", "c++", f"-I{ut.get_include()}", "-"]
    used = subprocess.run(
        command,
        input="#include <untruncate/untruncate.hpp>",
        text=True,
        check=True,
        capture_output=True,
    )
    eigen = [path for path in used.stdout.split() if "/Eigen/" in path]
    assert eigen and all(path.startswith(ut.get_include()) for path in eigen)
