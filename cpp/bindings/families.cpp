#include <pybind11/functional.h>

#include <untruncate/families/sampled.hpp>
#include <untruncate/integrate/lognormal_moments.hpp>
#include <untruncate/sets/affine_view.hpp>
#include <untruncate/sets/box.hpp>
#include <untruncate/sets/combined.hpp>
#include <untruncate/sets/log_view.hpp>
#include <untruncate/sets/rounded_view.hpp>
#include <untruncate/solve/reweighting.hpp>
#include <untruncate/solve/scoring.hpp>

#include "common.hpp"

namespace untruncate::bindings {
namespace {

template <double (RestrictedUnivariate::*Function)(double) const>
Array along_column(const Product& family, const Vector& theta, const Set& set, const Rows& values,
                   int n_threads) {
  const RestrictedProduct restricted(family, theta, set);
  const Execution execution = interruptible(n_threads);
  Array out(values.rows());
  for_each_chunk(count_chunks(out.size(), kBlockRows), execution, [&](Index chunk) {
    for (Index i = chunk * kBlockRows; i < std::min(out.size(), (chunk + 1) * kBlockRows); ++i) {
      out[i] = (restricted.column(0).*Function)(values(i, 0));
    }
  });
  return out;
}

/// Each column's intervals as (lower, upper) pairs, or nothing if the set ties columns together.
auto independent_ranges(const Product& family, const Vector& theta, const Set& set) {
  bool whole;
  std::vector<std::vector<std::pair<double, double>>> columns;
  for (const Intervals& range : column_ranges(family, theta, set, whole)) {
    auto& pairs = columns.emplace_back();
    for (const auto [lower, upper] : range) pairs.emplace_back(lower, upper);
  }
  if (!whole) columns.clear();
  return columns;
}

auto integral_fields(const TruncatedMoments& found) {
  return std::tuple(found.log_mass, found.log_mass_error, found.moments.mean, found.moments.cov,
                    found.errors.mean, found.errors.cov);
}

void bind_family_kinds(py::module_& module) {
  py::class_<Product, Family, std::shared_ptr<Product>>(module, "Product")
      .def(py::init<UnivariatePtr, Index>(), "margin"_a, "dim"_a)
      .def_property_readonly("margin", &Product::shared_margin)
      .def(
          "log_density",
          [](const Product& family, const Vector& theta, const Rows& rows, int n_threads) {
            require(rows.cols() == family.dim(), "the rows and the law differ in dimension");
            return family.log_density(theta, rows, interruptible(n_threads));
          },
          "theta"_a, "rows"_a, "n_threads"_a, WithoutGil())
      .def("independent_ranges", &independent_ranges, "theta"_a, "set"_a, WithoutGil())
      .def("cdf", &along_column<&RestrictedUnivariate::cdf>, WithoutGil())
      .def("ppf", &along_column<&RestrictedUnivariate::ppf>, WithoutGil());
  py::class_<PolynomialFamily, Family, std::shared_ptr<PolynomialFamily>>(module,
                                                                          "PolynomialFamily")
      .def(py::init<Eigen::MatrixXi, SetPtr>(), "exponents"_a, "support"_a, py::keep_alive<1, 3>())
      .def("guess", &PolynomialFamily::guess);
  using Own = SampledFamily::Definition;
  py::class_<SampledFamily, Family, std::shared_ptr<SampledFamily>>(module, "SampledFamily")
      .def(py::init([](Index dim, Vector start, decltype(Own::statistic) statistic,
                       decltype(Own::sample) sample, decltype(Own::admits) admits,
                       decltype(Own::log_partition) log_partition) {
             return SampledFamily({dim, start, statistic, sample, admits, log_partition});
           }),
           "dim"_a, "start"_a, "statistic"_a, "sample"_a, "admits"_a, "log_partition"_a);

  py::class_<AffineView, Set, std::shared_ptr<AffineView>>(module, "AffineView")
      .def(py::init<const Set&, Vector, Matrix>(), "set"_a, "origin"_a, "axes"_a,
           py::keep_alive<1, 2>());
  py::class_<LogView, Set, std::shared_ptr<LogView>>(module, "LogView")
      .def(py::init([](SetPtr set, bool set_holds_logs) {
             using Kind = LogView::Kind;
             return LogView(set, set_holds_logs ? Kind::set_holds_logs : Kind::logs_of_members);
           }),
           "set"_a, "set_holds_logs"_a);
  py::class_<RoundedView, Set, std::shared_ptr<RoundedView>>(module, "RoundedView")
      .def(py::init<SetPtr, Vector, Vector>(), "set"_a, "step"_a, "origin"_a);
}

void bind_family_in_set(py::module_& module) {
  module.def(
      "integrate_family",
      [](const Family& family, const Vector& theta, const Set& set, double tolerance,
         double max_work, bool with_moments, Seed seed, int n_threads) {
        const TruncatedMoments found =
            truncated_moments(family, theta, set, {tolerance, max_work, with_moments, seed},
                              interruptible(n_threads));
        return integral_fields(found);
      },
      WithoutGil());
  module.def(
      "lognormal_moments",
      [](const Gaussian& logs, const Set& set, double tolerance, double max_work, Seed seed,
         int n_threads) {
        return integral_fields(lognormal_moments(logs, set, {tolerance, max_work, true, seed},
                                                 interruptible(n_threads)));
      },
      WithoutGil());
  module.def(
      "sample_family",
      [](const Family& family, const Vector& theta, const Set& set, DrawsOut out, Seed seed,
         int n_threads) {
        sample_truncated(family, theta, set, out, seed, interruptible(n_threads));
      },
      WithoutGil());
  module.def("scores_of", &scores_of, "family"_a, "theta"_a, "points"_a, WithoutGil());
}

void bind_family_solvers(py::module_& module) {
  module.def(
      "fit_by_reweighting",
      [](const Family& family, const Set& set, const Vector& mean_of_t, const Vector& start,
         double rows, double tolerance, std::optional<MassConstraint> mass,
         decltype(ReweightingOptions::retarget) retarget, Seed seed, int n_threads) {
        ReweightingOptions options;
        options.rows = rows, options.tolerance = tolerance, options.mass = mass;
        options.retarget = std::move(retarget), options.seed = seed;
        const Execution execution = interruptible(n_threads);
        const ReweightingFit fit = fit_by_reweighting(family, clouds_of(family, set, execution),
                                                      mean_of_t, start, options, execution);
        return std::pair(fit.theta, fit.monte_carlo_share);
      },
      WithoutGil());
  struct Groups {
    std::vector<Group> all;
  };
  py::class_<Groups>(module, "Groups")
      .def(py::init([](SetPtr set) { return Groups{{{std::move(set), 1}}}; }),
           py::keep_alive<1, 2>())
      .def(py::init([](const Matrix& lower, const Matrix& upper, const Array& weights,
                       const std::optional<SetPtr>& common) {
             Groups groups;
             for (Index g = 0; g < weights.size(); ++g) {
               SetPtr box = std::make_shared<Box>(lower.row(g), upper.row(g));
               if (common) box = std::make_shared<Intersection>(box, *common);
               groups.all.push_back({box, weights[g]});
             }
             return groups;
           }),
           "lower"_a, "upper"_a, "weights"_a, "common"_a, py::keep_alive<1, 5>())
      .def(
          "moments",
          [](const Groups& groups, const Family& family, const Vector& theta, Index budget,
             Seed seed, int n_threads) {
            const GroupMoments found =
                group_moments(family, theta, groups.all, budget, seed, interruptible(n_threads));
            return std::tuple(found.log_mass, found.mean_score, found.pooled.cov);
          },
          WithoutGil())
      .def(
          "fit",
          [](const Groups& groups, const Family& family, const Rows& rows,
             const ConstArray& weights, std::function<Vector(const Vector&)> rows_score,
             const Vector& start, double effective_rows, Seed seed, int n_threads) {
            const Execution execution = interruptible(n_threads);
            if (!rows_score) {
              rows_score = [&](const Vector& theta) {
                return mean_score(family, theta, rows, weights, execution);
              };
            }
            const ScoringFit fit = fit_by_scoring(family, rows_score, groups.all, start,
                                                  effective_rows, seed, execution);
            return std::pair(fit.theta, fit.monte_carlo_share);
          },
          WithoutGil());
}

}  // namespace

void bind_families(py::module_& module) {
  bind_family_kinds(module);
  bind_family_in_set(module);
  bind_family_solvers(module);
}

}  // namespace untruncate::bindings
