#pragma once

#include "untruncate/families/univariate.hpp"

namespace untruncate {

/// Density exp(sum of theta_k s^powers_k) on an interval. It may have several peaks.
class PolynomialCurve : public Univariate {
 public:
  PolynomialCurve(Indices powers, Interval support)
      : powers_(std::move(powers)), support_(support) {
    require(!powers_.empty() && *std::min_element(powers_.begin(), powers_.end()) >= 1,
            "powers must be at least 1");
    degree_ = *std::max_element(powers_.begin(), powers_.end());
  }

  Index n_params() const override { return static_cast<Index>(powers_.size()); }
  Scale scale() const override { return Scale::linear; }
  Interval support() const override { return support_; }

  bool admits(const Vector& theta) const override {
    const Vector c = coefficients(theta);
    const Index top = c.size() - 1;
    const double leftward = top % 2 ? -c[top] : c[top];
    return (support_.upper < kInfinity || c[top] < 0) &&
           (support_.lower > -kInfinity || leftward < 0);
  }

  void log_kernel(const Vector& theta, const ConstArray& s, ArrayOut out) const override {
    const Vector c = coefficients(theta);
    out.setZero();
    for (Index k = c.size() - 1; k > 0; --k) out = (out + c[k]) * s;
  }

  void score(const Vector&, const ConstArray& s, MatrixOut out) const override {
    for (Index k = 0; k < n_params(); ++k) {
      out.col(k) = s;
      for (Index power = 1; power < powers_[k]; ++power) out.col(k).array() *= s;
    }
  }

  std::vector<double> landmarks(const Vector& theta) const override {
    std::vector<double> points = turning_points(coefficients(theta));
    if (points.empty()) points.push_back(0);
    return points;
  }

  /// For centred values, or for values of order one.
  Vector guess(double, double variance) const override {
    Vector theta = Vector::Zero(n_params());
    for (Index k = 0; k < n_params(); ++k) {
      if (powers_[k] == 2) theta[k] = -0.5 / variance;
      if (powers_[k] != degree_) continue;
      const bool rising = degree_ % 2 == 1 && support_.upper < kInfinity;
      theta[k] = (rising ? 1 : -1) * 2 * std::pow(4 * variance, -0.5 * degree_);
    }
    return theta;
  }

 private:
  /// From the constant up to the highest power that is present.
  Vector coefficients(const Vector& theta) const {
    Vector c = Vector::Zero(degree_ + 1);
    for (Index k = 0; k < n_params(); ++k) c[powers_[k]] += theta[k];
    Index top = degree_;
    while (top > 0 && c[top] == 0) --top;
    return c.head(top + 1);
  }

  /// The slope is monotone between its own turning points, so each such stretch has one root at
  /// most.
  static std::vector<double> turning_points(const Vector& c) {
    const Index top = c.size() - 2;
    if (top < 1) return {};
    Vector slope(top + 1);
    for (Index k = 0; k <= top; ++k) slope[k] = static_cast<double>(k + 1) * c[k + 1];
    const auto rising = [&](double x) {
      double value = 0;
      for (Index k = top; k >= 0; --k) value = value * x + slope[k];
      return value > 0;
    };
    double bound = 1e-300;  // Fujiwara's, on the size of the roots.
    for (Index k = 0; k < top; ++k) {
      bound = std::max(bound, 2.1 * std::pow(std::abs(slope[k] / slope[top]), 1.0 / (top - k)));
    }
    std::vector<double> ends = turning_points(slope), roots;
    ends.insert(ends.begin(), -bound), ends.push_back(bound);
    for (std::size_t i = 0; i + 1 < ends.size(); ++i) {
      double left = ends[i], right = ends[i + 1];
      const bool at_left = rising(left);
      if (at_left == rising(right)) continue;
      for (int step = 0; step < 60; ++step) {
        const double middle = (left + right) / 2;
        (rising(middle) == at_left ? left : right) = middle;
      }
      roots.push_back(left);
    }
    return roots;
  }

  Indices powers_;
  Interval support_;
  Index degree_;
};

}  // namespace untruncate
