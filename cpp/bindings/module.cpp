#include "common.hpp"

namespace untruncate::bindings {

// One function per file of this folder. A class must be bound before its subclasses.
void bind_sets(py::module_&);
void bind_regression(py::module_&);
void bind_moments(py::module_&);
void bind_gaussian(py::module_&);
void bind_learn(py::module_&);
void bind_gates(py::module_&);
void bind_detect(py::module_&);
void bind_univariate(py::module_&);
void bind_families(py::module_&);
void bind_published(py::module_&);

}  // namespace untruncate::bindings

PYBIND11_MODULE(UNTRUNCATE_MODULE, module) {
  using namespace untruncate::bindings;
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const untruncate::EstimationError& error) {
      py::set_error(py::module_::import("untruncate.errors").attr("EstimationError"), error.what());
    }
  });
  bind_sets(module);
  bind_regression(module);
  bind_moments(module);
  bind_gaussian(module);
  bind_learn(module);
  bind_gates(module);
  bind_detect(module);
  bind_univariate(module);
  bind_families(module);
  bind_published(module);
}
