#pragma once

#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <untruncate/core/errors.hpp>
#include <untruncate/core/parallel.hpp>
#include <untruncate/core/types.hpp>

namespace py = pybind11;

namespace untruncate::bindings {

using namespace py::literals;
using WithoutGil = py::call_guard<py::gil_scoped_release>;

/// Threads, and a poll that turns Ctrl-C into KeyboardInterrupt. Call with the GIL released.
inline Execution interruptible(int n_threads) {
  return Execution(n_threads, [] {
    py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
}

}  // namespace untruncate::bindings
