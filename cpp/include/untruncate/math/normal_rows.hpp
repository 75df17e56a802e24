#pragma once

#include "untruncate/core/blocks.hpp"
#include "untruncate/math/normal_interval.hpp"

namespace untruncate {

/// Row by row, the mass of a standard normal z in a union of intervals, and the first two moments
/// there of its sufficient statistics z and q = z^2 / 2.
struct NormalRows {
  Array log_mass, mean_z, mean_q, var_z, cov_zq, var_q;

  /// Row i has the disjoint intervals [lower(i, k), upper(i, k)]; any with lower >= upper is empty.
  /// There are at most kBlockRows rows. A row with no mass gets a log mass of minus infinity and
  /// NaN moments.
  void compute(const Block& lower, const Block& upper) {
    const Index n = lower.rows();
    sums_.topRows(n).setZero();
    for (Index k = 0; k < lower.cols(); ++k) {
      add_edge(lower.col(k).array(), 1);
      limit_ = upper.col(k).array().max(lower.col(k).array());
      add_edge(limit_, -1);
    }
    const auto sum = [&](Index k) { return sums_.col(k).head(n).array(); };
    mass_ = sum(kSteps) + sum(kTails);
    log_mass = mass_.max(1e-300);
    for (Index i = 0; i < n; ++i) log_mass[i] = quick_log(log_mass[i]);
    limit_ = mass_.inverse();
    // By parts, E z^(k+1) = k E z^(k-1) + (edge terms in z^k) / mass.
    mean_z = sum(0) * limit_;
    mean_q = 0.5 + 0.5 * sum(1) * limit_;
    var_z = 2 * mean_q - mean_z.square();
    cov_zq = mean_z * (1 - mean_q) + 0.5 * sum(2) * limit_;
    var_q = mean_q * (1.5 - mean_q) + 0.25 * sum(3) * limit_;
    for (Index i = 0; i < n; ++i) {
      if (!(mass_[i] > 1e-18 + 1e-4 * sums_(i, kTailSizes))) integrate_row(i, lower, upper);
    }
  }

 private:
  /// Columns 0 to 3 of `sums_` hold the edge terms z^k pdf(z). The cdf is split into a unit step
  /// and a tail, summed apart, so that a small mass keeps its digits.
  enum : Index { kSteps = 4, kTails, kTailSizes, kSums };
  static constexpr double kFar = 15;

  void add_edge(const ConstArray& limits, double sign) {
    if (limits.maxCoeff() <= -kFar) return;
    if (limits.minCoeff() >= kFar)
      return void(sums_.col(kSteps).head(limits.size()).array() -= sign);
    const double* __restrict in = limits.data();
    double* __restrict out = sums_.data();
    constexpr Index n = kBlockRows;
    for (Index i = 0, size = limits.size(); i < size; ++i) {
      const double above = in[i] > -kFar ? in[i] : -kFar, z = above < kFar ? above : kFar;
      const double pdf = sign * kInverseSqrtTwoPi * quick_exp(-0.5 * z * z);
      const double tail = pdf * mills_ratio(std::abs(z));
      out[i] += pdf, out[n + i] += pdf * z;
      out[2 * n + i] += pdf * z * z, out[3 * n + i] += pdf * z * z * z;
      out[kSteps * n + i] -= z > 0 ? sign : 0.0;
      out[kTails * n + i] += z > 0 ? tail : -tail;
      out[kTailSizes * n + i] += std::abs(tail);
    }
  }

  /// Far out or on narrow intervals the closed forms cancel, so integrate about the densest point.
  void integrate_row(Index i, const Block& lower, const Block& upper) {
    double origin = kInfinity, power[5] = {};
    for (Index k = 0; k < lower.cols(); ++k) {
      if (!(lower(i, k) < upper(i, k))) continue;
      const double nearest = std::clamp(0.0, lower(i, k), upper(i, k));
      if (std::abs(nearest) < std::abs(origin)) origin = nearest;
    }
    const auto add_slope = [&](double start, double end, double side) {
      if (!(start < end)) return;
      const double height = std::exp((std::abs(origin) - start) * (std::abs(origin) + start) / 2);
      NormalSlope{start, end - start}.for_each_node([&](double s, double weight) {
        weight *= height;
        for (double& total : power) total += weight, weight *= (side * start - origin) + side * s;
      });
    };
    for (Index k = 0; k < lower.cols(); ++k) {
      add_slope(std::max(lower(i, k), 0.0), upper(i, k), 1);
      add_slope(std::max(-upper(i, k), 0.0), -lower(i, k), -1);
    }
    const double shift = power[1] / power[0], square = power[2] / power[0];
    const double var = square - shift * shift, cov = (power[3] / power[0] - shift * square) / 2;
    log_mass[i] = normal_log_pdf(origin) + std::log(power[0]);
    mean_z[i] = origin + shift;
    mean_q[i] = origin * (origin / 2 + shift) + square / 2;
    var_z[i] = var;
    cov_zq[i] = origin * var + cov;
    var_q[i] = origin * (origin * var + 2 * cov) + (power[4] / power[0] - square * square) / 4;
  }

  Matrix sums_{kBlockRows, +kSums};
  Array mass_, limit_;
};

}  // namespace untruncate
