#pragma once

#include "untruncate/families/univariate.hpp"

namespace untruncate {

/// Density x^(shape - 1) exp(-rate x), with theta = (shape, -rate).
class Gamma : public Univariate {
 public:
  Index n_params() const override { return 2; }
  Scale scale() const override { return Scale::logarithmic; }
  Interval support() const override { return {-kInfinity, kInfinity}; }
  bool admits(const Vector& theta) const override {
    return theta.allFinite() && theta[0] > 0 && theta[1] < 0;
  }
  Index linear_parameter() const override { return 1; }

  void log_kernel(const Vector& theta, const ConstArray& s, ArrayOut out) const override {
    out = theta[0] * s + theta[1] * s.exp();
  }

  void score(const Vector&, const ConstArray& s, MatrixOut out) const override {
    out.col(0) = s, out.col(1) = s.exp();
  }

  std::vector<double> landmarks(const Vector& theta) const override {
    return {std::log(-theta[0] / theta[1])};
  }

  Vector guess(double mean, double variance) const override {
    // From var log x = 1 / k + 1 / (2 k^2) and E log x = log((k - 1/2) / rate), both for large k.
    const double shape = (1 + std::sqrt(1 + 2 * variance)) / (2 * variance);
    return (Vector(2) << shape, -shape * std::exp(-mean - 1 / (2 * shape))).finished();
  }
};

}  // namespace untruncate
