#pragma once

#include "untruncate/families/univariate.hpp"

namespace untruncate {

/// Survival function exp(-(x / scale)^shape), with theta = (shape, -shape log scale), in which the
/// log kernel is concave. It is not an exponential family.
class Weibull : public Univariate {
 public:
  Index n_params() const override { return 2; }
  Scale scale() const override { return Scale::logarithmic; }
  Interval support() const override { return {-kInfinity, kInfinity}; }
  bool admits(const Vector& theta) const override { return theta[0] > 0; }
  bool natural() const override { return false; }

  void log_kernel(const Vector& theta, const ConstArray& s, ArrayOut out) const override {
    out = theta[0] * s - (theta[0] * s + theta[1]).exp();
  }

  void score(const Vector& theta, const ConstArray& s, MatrixOut out) const override {
    out.col(1) = -(theta[0] * s + theta[1]).exp();
    out.col(0) = s * (1 + out.col(1).array());
  }

  std::vector<double> landmarks(const Vector& theta) const override {
    return {-theta[1] / theta[0]};
  }

  Vector guess(double mean, double variance) const override {
    // shape * log(x / scale) has mean minus Euler's constant and variance pi^2 / 6.
    const double shape = 1.2825498 / std::sqrt(variance);
    return (Vector(2) << shape, -0.5772157 - shape * mean).finished();
  }
};

}  // namespace untruncate
