#pragma once

#include "untruncate/families/univariate.hpp"

namespace untruncate {

/// Density exp(theta x) for x >= 0, so theta is minus the rate. One interval has closed forms.
class Exponential : public Univariate {
 public:
  Index n_params() const override { return 1; }
  Scale scale() const override { return Scale::linear; }
  Interval support() const override { return {0, kInfinity}; }
  bool admits(const Vector& theta) const override { return theta.allFinite() && theta[0] < 0; }
  Index linear_parameter() const override { return 0; }
  std::vector<double> landmarks(const Vector&) const override { return {0}; }
  Vector guess(double mean, double) const override { return Vector::Constant(1, -1 / mean); }

  void log_kernel(const Vector& theta, const ConstArray& s, ArrayOut out) const override {
    out = theta[0] * s;
  }

  void score(const Vector&, const ConstArray& s, MatrixOut out) const override { out.col(0) = s; }

  double log_integral(const Vector& theta, const Intervals& pieces) const override {
    if (pieces.size() != 1) return Univariate::log_integral(theta, pieces);
    const auto [lower, upper] = pieces[0];
    return theta[0] * lower + std::log(std::expm1(theta[0] * (upper - lower)) / theta[0]);
  }

  void moments(const Vector& theta, const Intervals& pieces, ScoreMoments& out) const override {
    if (pieces.size() != 1) return Univariate::moments(theta, pieces, out);
    // The mean and variance of a unit exponential below w; by series where the exact forms cancel.
    const double rate = -theta[0], w = rate * (pieces[0].upper - pieces[0].lower), w2 = w * w;
    double mean = 1, variance = 1;
    if (w < 0.1) {
      mean = w / 2 - w2 / 12 * (1 - w2 / 60 * (1 - w2 / 42 * (1 - w2 / 40)));
      variance = w2 / 12 * (1 - w2 / 20 * (1 - w2 * 5 / 126 * (1 - w2 * 7 / 200)));
    } else if (w < 60) {
      const double ratio = w / std::expm1(w);
      mean = 1 - ratio, variance = 1 - ratio * (ratio + w);
    }
    out.log_integral = log_integral(theta, pieces);
    out.mean.setConstant(1, pieces[0].lower + mean / rate);
    out.cov.setConstant(1, 1, variance / (rate * rate));
  }

  Quantiles quantiles(const Vector& theta, const Intervals& pieces) const override {
    if (pieces.size() != 1) return Univariate::quantiles(theta, pieces);
    const double mean = -1 / theta[0], lower = pieces[0].lower;
    const double kept = -std::expm1(theta[0] * (pieces[0].upper - lower));
    return [=](ArrayOut u) {
      // log1p, in a form that vectorises: the ratio repairs the rounding of 1 - p.
      const Array p = (kept * u).max(1e-300), rest = (1 - p).min(1 - kEpsilon);
      u = lower - mean * rest.log() * p / (1 - rest);
    };
  }
};

/// Density x^(theta - 1) for x >= 1, so theta is minus the index: log x is exponential.
class Pareto : public Exponential {
 public:
  Scale scale() const override { return Scale::logarithmic; }
  Index linear_parameter() const override { return -1; }
};

}  // namespace untruncate
