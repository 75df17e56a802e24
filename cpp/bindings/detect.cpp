#include <untruncate/detect/permutation.hpp>

#include "common.hpp"

namespace untruncate::bindings {
namespace {

void bind_detection_bases(py::module_& module) {
  using namespace detect;
  py::class_<Recurrence>(module, "Recurrence")
      .def(py::init<Matrix, Matrix, Matrix>(), "shift"_a, "back"_a, "scale"_a);
  module.def("orthonormal_basis",
             [](const ConstArray& nodes, const ConstArray& weights, Index degree) {
               const Recurrence basis = orthonormal_basis(nodes, weights, degree);
               return std::tuple(basis.shift, basis.back, basis.scale);
             });
  module.def("evaluate_basis", [](const Block& points, const Recurrence& basis) {
    Matrix values;
    evaluate_basis(points, basis, values);
    return Matrix(values.topRows(points.rows()));
  });
  module.def("sum_by_degree", &sum_by_degree);
  module.attr("MAX_DEGREE") = kMaxDegree;
}

void bind_detection_statistics(py::module_& module) {
  using namespace detect;
  py::enum_<Route>(module, "Route")
      .value("features", Route::kFeatures)
      .value("product", Route::kProduct)
      .value("gaussian", Route::kGaussian)
      .value("cube", Route::kCube);
  module.def("route_cost", &route_cost).def("cheapest_route", &cheapest_route);

  py::class_<FeaturePlan>(module, "FeaturePlan")
      .def(py::init<Recurrence>(), WithoutGil())
      .def("exponents", &FeaturePlan::exponents)
      .def("low_degrees", &FeaturePlan::low_degrees)
      .def("degrees",
           [](const FeaturePlan& plan) {
             Eigen::Array<std::int8_t, Eigen::Dynamic, 1> degrees(plan.size());
             plan.visit_degrees([&](Index index, Index degree) { degrees[index] = degree; });
             return degrees;
           })
      .def(
          "accumulate",
          [](const FeaturePlan& plan, const Rows& rows, int n_threads) {
            FeatureSums sums = plan.accumulate(rows, interruptible(n_threads));
            return std::pair(std::move(sums.features), std::move(sums.diagonal));
          },
          WithoutGil())
      .def(
          "batch_sums",
          [](const FeaturePlan& plan, const Rows& rows, Index size, int n_threads) {
            return plan.batch_sums(rows, size, interruptible(n_threads));
          },
          WithoutGil())
      .def("pair_sums", [](const FeaturePlan& plan, Vector features, Vector diagonal) {
        return plan.pair_sums({std::move(features), std::move(diagonal)});
      });

  py::class_<Statistic>(module, "Statistic")
      .def(py::init<Recurrence, Route>(), WithoutGil())
      .def_property_readonly("counts", &Statistic::counts)
      .def("standardise", &Statistic::standardise)
      .def(
          "pair_sums",
          [](const Statistic& statistic, const Rows& rows, int n_threads) {
            return statistic.pair_sums(rows, interruptible(n_threads));
          },
          WithoutGil());

  py::class_<Outline>(module, "Outline")
      .def(py::init<Index, Array, Array, double, double, double, double>())
      .def("merge", &Outline::operator+=)
      .def("fields", [](const Outline& o) {
        return std::tuple(o.n_rows, o.low, o.high, o.inner_radius, o.outer_radius, o.squared_radii,
                          o.spread);
      });
  module.def(
      "outline_of",
      [](const Rows& rows, const Recurrence& basis, int n_threads) {
        return outline_of(rows, basis, interruptible(n_threads));
      },
      WithoutGil());
}

void bind_detection_tests(py::module_& module) {
  using namespace detect;
  py::class_<Marginal, std::shared_ptr<Marginal>>(module, "Marginal")
      .def(py::init<double, double>(), py::kw_only(), "mean"_a, "sd"_a)
      .def(py::init<Array, Array>(), py::kw_only(), "values"_a, "levels"_a)
      .def("first_off_atoms", &Marginal::first_off_atoms, WithoutGil());
  py::class_<Background>(module, "Background")
      .def(py::init<std::vector<std::shared_ptr<Marginal>>, Matrix, bool>())
      .def(
          "draw",
          [](const Background& background, Index n_rows, Seed seed) {
            Generator generator(seed);
            return background.mixed(background.draw(n_rows, generator));
          },
          WithoutGil());

  py::class_<Evidence>(module, "Evidence").def("fields", [](const Evidence& e) {
    return std::tuple(e.by_degree, e.spread, static_cast<int>(e.tail.kind), e.tail.column,
                      e.tail.pvalue, e.score);
  });
  py::class_<Test>(module, "Test")
      .def(py::init<Background, Statistic, Index, Seed>(), WithoutGil())
      .def("weigh", &Test::weigh)
      .def(
          "simulate",
          [](const Test& test, double score, Index max_draws, Index enough, int n_threads) {
            return test.simulate(score, max_draws, enough, interruptible(n_threads));
          },
          WithoutGil());
  module.def(
      "simulate_largest_terms",
      [](const Background& background, const FeaturePlan& plan, Index n_rows, Index n_draws,
         Seed seed, int n_threads) {
        return simulate_largest_terms(background, plan, n_rows, n_draws, seed,
                                      interruptible(n_threads));
      },
      WithoutGil());

  module.def("relabellings", &relabellings, WithoutGil());
  module.def(
      "permutation_test",
      [](const Statistic& statistic, const Rows& whitened, const Rows& columns, const Matrix& marks,
         int n_threads) {
        return permutation_test(statistic, whitened, columns, marks, interruptible(n_threads));
      },
      WithoutGil());
}

}  // namespace

void bind_detect(py::module_& module) {
  module.def("count_monomials", &count_monomials);
  py::class_<Monomials>(module, "Monomials")
      .def(py::init<Index, Index>(), "dim"_a, "degree"_a)
      .def("__len__", &Monomials::size)
      .def("exponents", &Monomials::exponents)
      .def(
          "expand",
          [](const Monomials& terms, const Rows& rows, MatrixOut out, int n_threads) {
            expand_rows(terms, rows, out, interruptible(n_threads));
          },
          WithoutGil());
  py::module_ area = module.def_submodule("detect");
  bind_detection_bases(area);
  bind_detection_statistics(area);
  bind_detection_tests(area);
}

}  // namespace untruncate::bindings
