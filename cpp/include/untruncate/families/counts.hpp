#pragma once

#include "untruncate/families/univariate.hpp"

namespace untruncate {

/// Probability h(x) exp(theta x) on whole numbers.
class Counts : public Univariate {
 public:
  Index n_params() const override { return 1; }
  Scale scale() const override { return Scale::counts; }
  Index linear_parameter() const override { return 0; }
  void score(const Vector&, const ConstArray& s, MatrixOut out) const override { out.col(0) = s; }
};

/// theta is the log of the mean.
class Poisson : public Counts {
 public:
  Interval support() const override { return {0, kInfinity}; }
  /// Beyond a mean of about 1e9 the sums grow too long and the log kernel too coarse.
  bool admits(const Vector& theta) const override { return theta.allFinite() && theta[0] < 21; }
  std::vector<double> landmarks(const Vector& theta) const override { return {std::exp(theta[0])}; }
  Vector guess(double mean, double) const override { return Vector::Constant(1, std::log(mean)); }

  void log_kernel(const Vector& theta, const ConstArray& s, ArrayOut out) const override {
    for (Index i = 0; i < s.size(); ++i) out[i] = theta[0] * s[i] - log_factorial(s[i]);
  }

 private:
  /// std::lgamma writes a global, so threads cannot share it.
  static double log_factorial(double count) {
    double x = count + 1, skipped = 1;
    for (; x < 16; ++x) skipped *= x;
    const double r = 1 / (x * x);
    const double series = (1 - r / 30 * (1 - r * 2 / 7 * (1 - r * 3 / 4))) / (12 * x);
    return (x - 0.5) * std::log(x) - x + 0.91893853320467274178 + series - std::log(skipped);
  }
};

/// theta is the log odds of a one.
class Bernoulli : public Counts {
 public:
  Interval support() const override { return {0, 1}; }
  bool admits(const Vector& theta) const override { return std::isfinite(theta[0]); }
  std::vector<double> landmarks(const Vector& theta) const override {
    return {theta[0] > 0 ? 1. : 0.};
  }

  Vector guess(double mean, double) const override {
    return Vector::Constant(1, std::log(mean / (1 - mean)));
  }

  void log_kernel(const Vector& theta, const ConstArray& s, ArrayOut out) const override {
    out = theta[0] * s;
  }
};

}  // namespace untruncate
