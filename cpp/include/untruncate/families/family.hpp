#pragma once

#include "untruncate/core/blocks.hpp"
#include "untruncate/random/generator.hpp"

namespace untruncate {

/// An exponential family: density h(x) exp(theta . t(x) - A(theta)).
class Family {
 public:
  virtual ~Family() = default;

  virtual Index dim() const = 0;
  virtual Index n_params() const = 0;

  /// t(x) of each point, into `out` of shape (points, n_params).
  virtual void statistic(const Block& points, MatrixOut out) const = 0;

  /// Whether `theta` gives a distribution before truncation. The admitted set must be convex.
  virtual bool admits(const Vector& theta) const = 0;

  /// A(theta).
  virtual double log_partition(const Vector& theta) const = 0;

  /// E[t(x)] before truncation, the gradient of A.
  virtual Vector mean_statistic(const Vector& theta) const = 0;

  /// The `theta` whose `mean_statistic` is `mean`: the fit that ignores truncation.
  virtual Vector match_moments(const Vector& mean) const = 0;

  /// Fills `out` with independent untruncated draws, one a row.
  virtual void sample(const Vector& theta, Generator& generator, MatrixOut out) const = 0;

  /// theta . t(x) of each point. Override this and the next where t(x) need not be formed.
  virtual void energy(const Vector& theta, const Block& points, ArrayOut out) const {
    out = (statistics(points) * theta).array();
  }

  /// The sum of weight * t(x) over the points.
  virtual Vector weighted_statistic(const Block& points, const ConstArray& weights) const {
    return statistics(points).transpose() * weights.matrix();
  }

  Matrix statistics(const Block& points) const {
    Matrix t(points.rows(), n_params());
    statistic(points, t);
    return t;
  }
};

}  // namespace untruncate
