#pragma once

#include "untruncate/math/linear.hpp"
#include "untruncate/solve/minimize.hpp"
#include "untruncate/solve/regression_sums.hpp"

namespace untruncate {

/// One pass over all rows, wherever they are kept. This is all that the solvers know of the data.
using RegressionPass = std::function<RegressionSums(const LinearModel&)>;

struct RegressionFit {
  LinearModel model;
  /// At `model`, to within the solver's last step.
  RegressionSums sums;
  int steps = 0;
};

/// Ordinary least squares for a response of about this `spread`. `pass` must sum rows that have no
/// limits and no rounding.
inline LinearModel least_squares(const RegressionPass& pass, Index n_terms, double spread) {
  LinearModel model{Vector::Zero(n_terms), spread};
  // One round is enough unless the fit is so close that the sum of squares cancels.
  for (int round = 0; round < 6; ++round) {
    const RegressionSums sums = pass(model);
    const Eigen::LLT<Matrix> gram(Matrix(sums.information.topLeftCorner(n_terms, n_terms)));
    require(gram.info() == Eigen::Success, "the covariates are linearly dependent");
    const Vector pull = sums.score.head(n_terms), step = gram.solve(pull);
    const double before = 1 + 2 * sums.score[n_terms] / sums.weight;
    const double after = before - step.dot(pull) / sums.weight;
    const double floor = 1e-8 * std::max(before, 1.0);
    model.coefficients += model.sigma * step;
    model.sigma *= std::sqrt(std::max(after, floor));
    if (model.sigma < 1e-13 * spread) break;
    if (after > floor) return model;
  }
  throw EstimationError(
      "the covariates give the response exactly, so the likelihood has no finite maximum");
}

struct RegressionOptions {
  /// On the squared Newton decrement per row. One more step is taken after it is met.
  double tolerance = 1e-16;
  /// The fit is given up when sigma passes this multiple of its starting value.
  double max_widening = 100;
};

/// Maximises the conditional likelihood, which is concave in (coefficients, 1) / sigma^2.
inline RegressionFit fit_regression(const RegressionPass& pass, const LinearModel& start,
                                    const RegressionOptions& options = {}) {
  // theta = (shift, 1) / spread^2 for the law N(x . shift, spread^2) of the start's own z.
  const Index p = start.coefficients.size();
  const auto model_at = [&](const Vector& theta) {
    return LinearModel{start.coefficients + start.sigma / theta[p] * theta.head(p),
                       start.sigma / std::sqrt(theta[p])};
  };
  const double least_precision = std::pow(options.max_widening, -2);
  RegressionSums sums;
  Vector first_curvature;
  const auto curvature = [&] {
    const Eigen::LLT<Matrix> factor(Matrix(sums.information.topLeftCorner(p, p)));
    return factor.info() == Eigen::Success ? Vector(factor.matrixLLT().diagonal())
                                           : Vector(Vector::Zero(p));
  };
  const Objective objective = [&](const Vector& theta, Vector& gradient, Matrix* hessian) {
    if (!(theta[p] > 0)) return kInfinity;
    if (theta[p] < least_precision) {
      if (theta[p] < least_precision / 2) return kInfinity;
      throw EstimationError(
          "the likelihood has no finite maximum: it keeps rising as sigma grows, because the "
          "response thins out from its limit no faster than an exponential does. Try the log of "
          "the response, or check the limits");
    }
    sums = pass(model_at(theta));
    if (first_curvature.size() == 0) first_curvature = curvature();
    const double spread = 1 / std::sqrt(theta[p]);
    Matrix to_theta = spread * Matrix::Identity(p + 1, p + 1);
    to_theta.row(p) = -spread / theta[p] * theta;
    to_theta(p, p) = -1 / theta[p];
    gradient = to_theta * sums.score / -sums.weight;
    *hessian = to_theta * sums.information * to_theta.transpose() / sums.weight;
    return -sums.log_likelihood / sums.weight - std::log(start.sigma);
  };
  const Minimum best = newton(objective, Vector::Unit(p + 1, p), {80, options.tolerance});
  if (!best.converged() || (curvature().array() <= 1e-4 * first_curvature.array()).any()) {
    throw EstimationError(
        "the likelihood has no finite maximum: a coefficient grows without bound, as when all "
        "rows of one level of a factor lie on a limit. Merge or drop such levels");
  }
  const Vector last_step = Eigen::LLT<Matrix>(best.hessian).solve(best.gradient);
  sums.log_likelihood += sums.weight * best.gradient.dot(last_step) / 2;
  return {model_at(best.x - last_step), std::move(sums), best.steps};
}

}  // namespace untruncate
