#include <pybind11/functional.h>

#include <untruncate/learn/l1_regression.hpp>
#include <untruncate/solve/gaussian_psgd.hpp>

#include "common.hpp"

namespace untruncate::bindings {
namespace {

/// Keeps pybind11 from turning the function into a Python callable.
struct ParameterSet {
  Projection project;
};

}  // namespace

void bind_published(py::module_& module) {
  module.attr("MAX_L1_TERMS") = kMaxL1Terms;
  module.def(
      "fit_l1_polynomial",
      [](const Rows& rows, const ConstArray& targets, Index degree, double tolerance,
         int n_threads) {
        return fit_l1_polynomial(rows, targets, degree, tolerance, interruptible(n_threads));
      },
      "rows"_a, "targets"_a, "degree"_a, "tolerance"_a, "n_threads"_a, WithoutGil());

  py::class_<ParameterSet>(module, "ParameterSet")
      .def_static("general",
                  [](const Vector& start, double alpha) {
                    return ParameterSet{general_parameter_set(start, alpha)};
                  })
      .def_static("gaussian",
                  [](Index dim, const Vector& start, double alpha) {
                    return ParameterSet{gaussian_parameter_set(dim, start, alpha)};
                  })
      .def_static("exponential",
                  [](Index dim, double alpha) {
                    return ParameterSet{exponential_parameter_set(dim, alpha)};
                  })
      .def("nearest", [](const ParameterSet& set, Vector theta) {
        set.project(theta);
        return theta;
      });
  py::class_<PsgdOptions>(module, "PsgdOptions")
      .def(py::init<double, double, Index, std::optional<Index>, std::optional<double>,
                    std::optional<Index>, Seed>(),
           "rows"_a, "min_mass"_a, "repeats"_a, "batch_size"_a, "step_size"_a, "steps"_a, "seed"_a)
      .def_readonly("min_mass", &PsgdOptions::min_mass)
      .def_readwrite("retarget", &PsgdOptions::retarget)
      .def("apply_to", [](const PsgdOptions& psgd, GaussianFitOptions& options) {
        options.solver = gaussian_psgd(psgd);
      });
  module.def(
      "fit_by_psgd",
      [](const Family& family, const Set& set, const Vector& target, const Vector& start,
         const ParameterSet& parameters, const PsgdOptions& options, int n_threads) {
        PsgdFit fit = fit_by_psgd(family, set, target, start, parameters.project, options,
                                  interruptible(n_threads));
        return std::pair(std::move(fit.theta), fit.monte_carlo_share);
      },
      WithoutGil());
}

}  // namespace untruncate::bindings
