#pragma once

#include "untruncate/families/univariate.hpp"

namespace untruncate {

/// Survival function exp(-(x / scale)^shape), which is not an exponential family. The hazard of s
/// is exp(theta_0 s + theta_1), so theta_0 is the shape; in these the likelihood above a cut is
/// concave.
class Weibull : public Univariate {
 public:
  Index n_params() const override { return 2; }
  Scale scale() const override { return Scale::logarithmic; }
  Interval support() const override { return {-kInfinity, kInfinity}; }
  bool admits(const Vector& theta) const override { return theta.allFinite() && theta[0] > 0; }
  bool natural() const override { return false; }

  void log_kernel(const Vector& theta, const ConstArray& s, ArrayOut out) const override {
    out = theta[0] * s - (theta[0] * s + theta[1]).exp() / theta[0];
  }

  void score(const Vector& theta, const ConstArray& s, MatrixOut out) const override {
    out.col(1) = -(theta[0] * s + theta[1]).exp() / theta[0];
    out.col(0) = s + (s - 1 / theta[0]) * out.col(1).array();
  }

  std::vector<double> landmarks(const Vector& theta) const override {
    return {(std::log(theta[0]) - theta[1]) / theta[0]};
  }

  Vector guess(double mean, double variance) const override {
    // shape * log(x / scale) has mean minus Euler's constant and variance pi^2 / 6.
    const double shape = 1.2825498 / std::sqrt(variance);
    return (Vector(2) << shape, std::log(shape) - 0.5772157 - shape * mean).finished();
  }
};

}  // namespace untruncate
