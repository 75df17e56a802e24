#pragma once

#include "untruncate/families/univariate.hpp"
#include "untruncate/math/normal.hpp"

namespace untruncate {

/// Another family's members, each value kept with probability Phi(side * (s - centre) / width).
/// theta is that family's, then the centre and the log of the width. A side of 1 loses low values.
class SoftEdge : public Univariate {
 public:
  SoftEdge(UnivariatePtr base, double side)
      : base_(std::move(base)), side_(side), own_(base_->n_params()) {}

  Index n_params() const override { return own_ + 2; }
  Scale scale() const override { return base_->scale(); }
  Interval support() const override { return base_->support(); }
  bool natural() const override { return false; }

  bool admits(const Vector& theta) const override {
    return base_->admits(theta.head(own_)) && std::abs(theta[own_ + 1]) < 30;
  }

  void log_kernel(const Vector& theta, const ConstArray& s, ArrayOut out) const override {
    base_->log_kernel(theta.head(own_), s, out);
    const Array z = depths(theta, s);
    for (Index i = 0; i < z.size(); ++i) out[i] += z[i] < 9 ? normal_log_cdf(z[i]) : 0;
  }

  void score(const Vector& theta, const ConstArray& s, MatrixOut out) const override {
    base_->score(theta.head(own_), s, out.leftCols(own_));
    const Array z = depths(theta, s);
    const double steepness = side_ * std::exp(-theta[own_ + 1]);
    for (Index i = 0; i < z.size(); ++i) {
      const double hazard = z[i] < 9 ? std::exp(normal_log_pdf(z[i]) - normal_log_cdf(z[i])) : 0;
      out(i, own_) = -steepness * hazard, out(i, own_ + 1) = -z[i] * hazard;
    }
  }

  /// The peak lies on the kept side of both the centre and the family's own peak.
  std::vector<double> landmarks(const Vector& theta) const override {
    std::vector<double> points = base_->landmarks(theta.head(own_));
    for (double& point : points) point = side_ * std::max(side_ * point, side_ * theta[own_]);
    return points;
  }

  Vector guess(double mean, double variance) const override {
    Vector theta(n_params());
    theta << base_->guess(mean, variance), mean - side_ * std::sqrt(variance),
        std::log(variance / 9) / 2;
    return theta;
  }

 private:
  Array depths(const Vector& theta, const ConstArray& s) const {
    return (s - theta[own_]) * (side_ * std::exp(-theta[own_ + 1]));
  }

  UnivariatePtr base_;
  double side_;
  Index own_;
};

}  // namespace untruncate
