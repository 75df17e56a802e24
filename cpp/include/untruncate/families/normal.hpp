#pragma once

#include "untruncate/families/polynomial_curve.hpp"
#include "untruncate/math/normal_rows.hpp"

namespace untruncate {

/// t = (s, s^2): the normal family or, on the logarithmic scale, the lognormal. It is here for
/// limits that differ by row, where a closed form is ten times quicker than quadrature.
class Normal : public PolynomialCurve {
 public:
  explicit Normal(bool logarithmic)
      : PolynomialCurve({1, 2}, {-kInfinity, kInfinity}), logarithmic_(logarithmic) {}

  Scale scale() const override { return logarithmic_ ? Scale::logarithmic : Scale::linear; }

  void moments(const Vector& theta, const Intervals& pieces, ScoreMoments& out) const override {
    const double variance = -0.5 / theta[1], sd = std::sqrt(variance), mean = theta[0] * variance;
    // Far from the origin, moving the moments from z to s would cancel their digits.
    if (pieces.size() != 1 || std::abs(mean) > 10) return Univariate::moments(theta, pieces, out);
    thread_local NormalRows z;
    const double lower = (pieces[0].lower - mean) / sd, upper = (pieces[0].upper - mean) / sd;
    z.compute(Eigen::Map<const Matrix>(&lower, 1, 1), Eigen::Map<const Matrix>(&upper, 1, 1));
    // s^2 = mean^2 + a z + b q.
    const double a = 2 * mean * sd, b = 2 * variance;
    const double with_z = a * z.var_z[0] + b * z.cov_zq[0],
                 with_q = a * z.cov_zq[0] + b * z.var_q[0];
    out.log_integral = z.log_mass[0] + mean * theta[0] / 2 + std::log(sd) + kLogSqrtTwoPi;
    out.mean.resize(2), out.cov.resize(2, 2);
    out.mean << mean + sd * z.mean_z[0], mean * mean + a * z.mean_z[0] + b * z.mean_q[0];
    out.cov << variance * z.var_z[0], sd * with_z, sd * with_z, a * with_z + b * with_q;
  }

 private:
  bool logarithmic_;
};

}  // namespace untruncate
