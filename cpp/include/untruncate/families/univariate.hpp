#pragma once

#include <memory>

#include "untruncate/families/moment_matching.hpp"
#include "untruncate/math/quantile_table.hpp"

namespace untruncate {

/// Replaces probabilities, strictly between 0 and 1, by quantiles.
using Quantiles = std::function<void(ArrayOut)>;

/// A family on the line, given by the density of a coordinate s of the value x, up to a constant.
/// Masses, moments and quantiles all follow by quadrature, unless a closed form overrides it.
class Univariate {
 public:
  enum class Scale {
    linear,       ///< s = x
    logarithmic,  ///< s = log x, which turns a power tail or a pole at zero into an exponential
    counts        ///< s = x, a whole number
  };

  virtual ~Univariate() = default;

  virtual Index n_params() const = 0;
  virtual Scale scale() const = 0;
  /// Of s.
  virtual Interval support() const = 0;
  virtual bool admits(const Vector& theta) const = 0;
  virtual void log_kernel(const Vector& theta, const ConstArray& s, ArrayOut out) const = 0;
  /// The gradient of `log_kernel` in theta, a row per point.
  virtual void score(const Vector& theta, const ConstArray& s, MatrixOut out) const = 0;
  /// A value of s near each peak of the density.
  virtual std::vector<double> landmarks(const Vector& theta) const = 0;
  /// A member with about this mean and variance of s.
  virtual Vector guess(double mean, double variance) const = 0;

  /// Whether this is an exponential family: the score is then t(x), whatever theta is.
  virtual bool natural() const { return true; }
  /// The parameter that multiplies x itself in the log density, or -1.
  virtual Index linear_parameter() const { return -1; }

  /// All intervals from here on are in s and within the support.
  virtual void moments(const Vector& theta, const Intervals& pieces, ScoreMoments& out) const {
    const DensityRule nodes = rule(theta, pieces);
    Matrix scores(nodes.nodes.size(), n_params());
    score(theta, nodes.nodes, scores);
    out.log_integral = nodes.log_integral;
    out.mean.resize(n_params()), out.cov.resize(n_params(), n_params());
    for (Index j = 0; j < n_params(); ++j) {
      auto column = scores.col(j).array();
      column -= out.mean[j] = (column * nodes.weights).sum();
      for (Index k = 0; k <= j; ++k) {
        out.cov(j, k) = out.cov(k, j) = (column * scores.col(k).array() * nodes.weights).sum();
      }
    }
  }

  virtual double log_integral(const Vector& theta, const Intervals& pieces) const {
    return rule(theta, pieces).log_integral;
  }

  /// Of s, for pieces that hold some mass.
  virtual Quantiles quantiles(const Vector& theta, const Intervals& pieces) const {
    return [table = QuantileTable(density(theta), rule(theta, pieces))](ArrayOut values) {
      table.invert(values);
    };
  }

  /// A rule for the kernel times exp(tilt * s).
  DensityRule rule(const Vector& theta, const Intervals& pieces, double tilt = 0) const {
    AdaptiveRule builder(density(theta, tilt), landmarks(theta));
    for (const auto [lower, upper] : pieces) {
      scale() == Scale::counts ? builder.add_whole_numbers(lower, upper)
                               : builder.add_interval(lower, upper);
    }
    return builder.finish();
  }

  double coordinate(double x) const {
    return scale() != Scale::logarithmic ? x : x > 0 ? std::log(x) : -kInfinity;
  }

  void to_coordinates(ArrayOut x) const {
    if (scale() == Scale::logarithmic) x = x.log();
  }

  void to_values(ArrayOut s) const {
    if (scale() == Scale::logarithmic) s = s.exp();
  }

  /// The parts of some intervals of x that lie in the support, as intervals of s.
  Intervals pieces_of(const Intervals& values) const {
    const Interval all = support();
    Intervals pieces;
    for (const auto [lower, upper] : values) {
      Interval piece{std::max(coordinate(lower), all.lower),
                     std::min(coordinate(upper), all.upper)};
      if (scale() == Scale::counts) piece = {std::ceil(piece.lower), std::floor(piece.upper)};
      const bool single = scale() == Scale::counts && piece.lower == piece.upper;
      if (piece.lower < piece.upper || (single && std::isfinite(piece.lower))) {
        pieces.push_back(piece);
      }
    }
    return pieces;
  }

 private:
  LogDensity density(const Vector& theta, double tilt = 0) const {
    return [this, &theta, tilt](const ConstArray& s, ArrayOut out) {
      log_kernel(theta, s, out);
      if (tilt != 0) out += tilt * s;
    };
  }
};

using UnivariatePtr = std::shared_ptr<const Univariate>;

}  // namespace untruncate
