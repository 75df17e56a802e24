#include <untruncate/sets/sections.hpp>
#include <untruncate/solve/frontier.hpp>
#include <untruncate/solve/regression.hpp>

#include "common.hpp"

namespace untruncate::bindings {
namespace {

/// Sums cross to Python as a plain tuple, so that they pickle between workers.
using SumsTuple = std::tuple<double, double, Vector, Matrix, double, double, Vector>;

SumsTuple pack_sums(const RegressionSums& s) {
  return {s.weight,
          s.log_likelihood,
          s.score,
          s.information,
          s.population,
          s.population_variance,
          s.population_gradient};
}

/// `call(coefficients, sigma)` returns the tuple of sums.
RegressionPass as_regression_pass(const py::function& call) {
  return [&call](const LinearModel& model) {
    RegressionSums s;
    std::tie(s.weight, s.log_likelihood, s.score, s.information, s.population,
             s.population_variance, s.population_gradient) =
        call(Vector(model.coefficients), model.sigma).cast<SumsTuple>();
    return s;
  };
}

/// Binds `kernel(rows, model, execution)` with the fields of the first two as arguments.
template <class Kernel>
void def_regression_kernel(py::module_& module, const char* name, Kernel kernel) {
  module.def(
      name,
      [kernel](const Rows& covariates, const Rows& response, const Rows& lower, const Rows& upper,
               const Rows& weights, const Vector& centre, bool intercept, double step,
               const Vector& coefficients, double sigma, int n_threads) {
        return kernel({covariates, response, lower, upper, weights, centre, intercept, step},
                      {coefficients, sigma}, interruptible(n_threads));
      },
      WithoutGil());
}

}  // namespace

void bind_regression(py::module_& module) {
  def_regression_kernel(
      module, "regression_sums",
      [](const RegressionRows& rows, const LinearModel& model, const Execution& run) {
        return pack_sums(regression_sums(rows, model, run));
      });
  def_regression_kernel(module, "regression_scores", &regression_scores);
  module.def("least_squares", [](const py::function& pass, Index n_terms, double spread) {
    const LinearModel model = least_squares(as_regression_pass(pass), n_terms, spread);
    return std::pair(model.coefficients, model.sigma);
  });
  module.def("fit_regression", [](const py::function& pass, const Vector& coefficients,
                                  double sigma, double tolerance) {
    const RegressionFit fit =
        fit_regression(as_regression_pass(pass), {coefficients, sigma}, {tolerance});
    return std::tuple(fit.model.coefficients, fit.model.sigma, pack_sums(fit.sums));
  });
  module.def(
      "normal_rows",
      [](const Rows& lower, const Rows& upper) {
        require(lower.rows() == upper.rows() && lower.cols() == upper.cols(),
                "the lower and upper limits differ in shape");
        Array log_mass(lower.rows()), mean(lower.rows()), variance(lower.rows());
        NormalRows normal;
        Matrix ends;
        for_each_block(lower, interruptible(1), [&](Index first, MatrixOut starts) {
          ends.resize(starts.rows(), starts.cols());
          copy_rows(upper, first, ends);
          normal.compute(starts, ends);
          log_mass.segment(first, ends.rows()) = normal.log_mass;
          mean.segment(first, ends.rows()) = normal.mean_z;
          variance.segment(first, ends.rows()) = normal.var_z;
        });
        return std::tuple(std::move(log_mass), std::move(mean), std::move(variance));
      },
      "lower"_a, "upper"_a, WithoutGil());
  module.def(
      "sections_of",
      [](const Set& set, const Rows& rows, double scale, int n_threads) {
        Sections sections = sections_of(set, rows, scale, interruptible(n_threads));
        return std::pair(std::move(sections.lower), std::move(sections.upper));
      },
      "set"_a, "rows"_a, "scale"_a, "n_threads"_a, WithoutGil());
  module.def(
      "lower_frontier",
      [](const Block& features, const ConstArray& heights, const Vector& pull) {
        const Frontier frontier = lower_frontier(features, heights, pull, interruptible(1));
        return std::pair(frontier.coefficients, frontier.support);
      },
      "features"_a, "heights"_a, "pull"_a, WithoutGil());
}

}  // namespace untruncate::bindings
