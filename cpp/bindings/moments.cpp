#include <untruncate/families/family.hpp>
#include <untruncate/math/linear.hpp>
#include <untruncate/math/moments.hpp>

#include "common.hpp"

namespace untruncate::bindings {

void bind_moments(py::module_& module) {
  py::class_<Moments>(module, "Moments")
      .def(py::init([](Index count, double weight, double squared_weight, Vector mean,
                       const Matrix& cov, Vector min, Vector max) {
             Moments moments;
             moments.count = count, moments.weight = weight;
             moments.squared_weight = squared_weight;
             moments.mean = std::move(mean), moments.scatter = weight * cov;
             moments.min = std::move(min), moments.max = std::move(max);
             return moments;
           }),
           "count"_a, "weight"_a, "squared_weight"_a, "mean"_a, "cov"_a, "min"_a, "max"_a)
      .def("merge", &Moments::merge, "other"_a)
      .def("fields", [](const Moments& m) {
        return std::tuple(m.count, m.weight, m.squared_weight, m.mean, m.cov(), m.min, m.max);
      });
  module.def(
      "moments_of",
      [](const Rows& rows, const ConstArray& weights, const Eigen::Ref<const Mask>& keep,
         int n_threads) { return moments_of(rows, weights, keep, interruptible(n_threads)); },
      "rows"_a, "weights"_a, "keep"_a, "n_threads"_a, WithoutGil());
  module.def(
      "transform_rows",
      [](const Rows& rows, const Vector& centre, const Matrix& map, MatrixOut out, int n_threads) {
        transform_rows(rows, centre, map, out, interruptible(n_threads));
      },
      "rows"_a, "centre"_a, "map"_a, "out"_a, "n_threads"_a, WithoutGil());

  py::class_<Family, std::shared_ptr<Family>>(module, "Family")
      .def_property_readonly("dim", &Family::dim)
      .def_property_readonly("n_params", &Family::n_params)
      .def("statistics", &Family::statistics, "points"_a)
      .def("admits", &Family::admits, "theta"_a)
      .def("log_partition", &Family::log_partition, "theta"_a)
      .def("mean_statistic", &Family::mean_statistic, "theta"_a)
      .def("match_moments", &Family::match_moments, "mean"_a);
}

}  // namespace untruncate::bindings
