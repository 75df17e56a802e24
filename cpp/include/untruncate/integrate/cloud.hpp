#pragma once

#include <cmath>
#include <functional>

#include "untruncate/core/types.hpp"

namespace untruncate {

/// Weighted points that stand for a law inside a set: E[f(x) | set] is about sum(weight *
/// f(point)).
struct Cloud {
  /// Points of zero weight are left out.
  Matrix points;
  /// Sums to one.
  Array weights;
  /// Estimate of the log of the law's mass in the set; minus infinity if no point fell in it.
  double log_mass = -kInfinity;
  /// The rule is accurate to rounding error, so replicates would all agree.
  bool exact = false;

  Index size() const { return points.rows(); }
  double effective_size() const { return 1 / weights.square().sum(); }

  /// From finite log weights whose exponentials sum to the mass.
  static Cloud from_log_weights(Matrix points, const Array& log_weights, bool exact = false) {
    if (points.rows() == 0) return {std::move(points), Array(), -kInfinity, exact};
    const double peak = log_weights.maxCoeff();
    const Array weights = (log_weights - peak).exp();
    const double total = weights.sum();
    return {std::move(points), weights / total, peak + std::log(total), exact};
  }
};

/// Gives the cloud of the family member `theta` in a fixed set, from about `budget` points (a power
/// of two). Different seeds give independent, unbiased replicates. This is all that the solver
/// knows of a set.
using CloudMaker = std::function<Cloud(const Vector& theta, Index budget, Seed seed)>;

}  // namespace untruncate
