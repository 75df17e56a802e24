#pragma once

#include "untruncate/math/normal.hpp"
#include "untruncate/math/quadrature.hpp"

namespace untruncate {

struct MassAndMoments {
  double log_mass, mean, variance;
};

/// The standard normal on [start, start + width] with start >= 0, described by the distance s from
/// `start`, whose density is proportional to exp(-s (start + s / 2)). Differences of cdfs lose
/// every digit far out or on a narrow interval; nothing here takes one.
struct NormalSlope {
  double start, width;

  double log_height(double s) const { return -s * (start + s / 2); }

  /// The area under exp(log_height).
  double area() const {
    const double drop = -log_height(width);
    if (drop > 0.02) return mills_ratio(start) - std::exp(-drop) * mills_ratio(start + width);
    const auto& rule = GaussLegendre<5>::rule();
    double sum = 0;
    for (int i = 0; i < 5; ++i)
      sum += rule.weights[i] * std::exp(log_height(width * rule.nodes[i]));
    return width * sum;
  }

  double log_mass() const { return normal_log_pdf(start) + std::log(area()); }

  double area_before(double s) const { return NormalSlope{start, s}.area(); }
  double area_after(double s) const {
    return s < width ? std::exp(log_height(s)) * NormalSlope{start + s, width - s}.area() : 0;
  }

  /// The distance at which the log height has fallen by `drop`.
  double distance_at(double drop) const {
    return 2 * drop / (start + std::sqrt(start * start + 2 * drop));
  }

  /// Calls `visit(s, weight)` on a rule for the area, good to rounding error for smooth functions.
  template <class Visit>
  void for_each_node(Visit&& visit) const {
    constexpr int kNodes = 32;
    const auto& rule = GaussLegendre<kNodes>::rule();
    const double reach = std::min(width, distance_at(42));
    for (int i = 0; i < kNodes; ++i) {
      const double s = reach * rule.nodes[i];
      visit(s, reach * rule.weights[i] * std::exp(log_height(s)));
    }
  }

  /// The mean is that of s.
  MassAndMoments moments() const {
    double total = 0, first = 0, second = 0;
    for_each_node([&](double s, double weight) {
      total += weight, first += weight * s, second += weight * s * s;
    });
    const double mean = first / total;
    return {normal_log_pdf(start) + std::log(total), mean, second / total - mean * mean};
  }

  /// The s with shares `before` and `after` of the area on its two sides. They sum to one; both are
  /// given so that the smaller keeps its digits.
  double quantile(double before, double after) const {
    if (before <= 0) return 0;
    if (after <= 0) return width;
    const double total = area();
    if (before <= 0.5) {
      // The area before s is concave, so Newton's steps rise to the root from the left.
      double s = before * total;
      for (int step = 0; step < 50; ++step) {
        const double move = (before * total - area_before(s)) / std::exp(log_height(s));
        s += move;
        if (move <= 1e-8 * s) break;
      }
      return s;
    }
    const double beyond = std::exp(log_height(width)) * mills_ratio(start + width);
    if (beyond > total) return width - distance_from_end(after * total);
    // The log of the area from s to infinity is concave too, and Newton falls to its root.
    const double target = std::log(after * total + beyond);
    double s = distance_at(std::log(mills_ratio(start)) - target);
    for (int step = 0; step < 50; ++step) {
      const double ratio = mills_ratio(start + s);
      const double move = (log_height(s) + std::log(ratio) - target) * ratio;
      s += move;
      if (-move <= 1e-8 * s) break;
    }
    return std::min(s, width);
  }

  /// How far before the end of a nearly flat interval `wanted` of the area remains.
  double distance_from_end(double wanted) const {
    double gap = std::min(width, wanted / std::exp(log_height(width)));
    for (int step = 0; step < 50; ++step) {
      const double height = std::exp(log_height(width - gap));
      const double move = wanted / height - NormalSlope{start + (width - gap), gap}.area();
      gap += move;
      if (-move <= 1e-8 * gap) break;
    }
    return gap;
  }
};

/// log P(lower <= Z <= upper), accurate however far out or narrow the interval is.
inline double normal_log_mass(double lower, double upper) {
  if (!(lower < upper)) return -kInfinity;
  if (lower >= 0) return NormalSlope{lower, upper - lower}.log_mass();
  if (upper <= 0) return NormalSlope{-upper, upper - lower}.log_mass();
  const double lost = normal_cdf(lower) + normal_cdf(-upper);
  if (lost < 0.5) return std::log1p(-lost);
  return std::log(NormalSlope{0, -lower}.area() + NormalSlope{0, upper}.area()) - kLogSqrtTwoPi;
}

/// Mass, mean and variance of Z given lower <= Z <= upper, for lower < upper.
inline MassAndMoments normal_moments(double lower, double upper) {
  if (upper < -lower) {
    const MassAndMoments mirrored = normal_moments(-upper, -lower);
    return {mirrored.log_mass, -mirrored.mean, mirrored.variance};
  }
  const double width = upper - lower;
  if (lower > 4 || width < 0.2) {
    // The slope's formulas hold for a slightly negative start as well.
    const MassAndMoments slope = NormalSlope{lower, width}.moments();
    return {slope.log_mass, lower + slope.mean, slope.variance};
  }
  const double log_mass = normal_log_mass(lower, upper);
  const double at_lower = std::exp(normal_log_pdf(lower) - log_mass);
  const double at_upper = std::exp(normal_log_pdf(upper) - log_mass);
  const double mean = at_lower - at_upper;
  const double spread =
      (at_lower > 0 ? lower * at_lower : 0) - (at_upper > 0 ? upper * at_upper : 0);
  return {log_mass, mean, 1 + spread - mean * mean};
}

/// The `u` quantile of Z given lower <= Z <= upper, for u strictly between 0 and 1.
inline double normal_quantile_between(double lower, double upper, double u) {
  const double width = upper - lower;
  if (lower >= 0) return lower + NormalSlope{lower, width}.quantile(u, 1 - u);
  if (upper <= 0) return upper - NormalSlope{-upper, width}.quantile(1 - u, u);
  const NormalSlope left{0, -lower}, right{0, upper};
  const double share = left.area() / (left.area() + right.area());
  if (u < share) return -left.quantile(1 - u / share, u / share);
  return right.quantile((u - share) / (1 - share), (1 - u) / (1 - share));
}

/// Vectorised `normal_quantile_between`, which also takes each interval's mass into a weight of
/// `factor` * exp(`log_weight`). A call shrinks `factor` by at most 1e-30, so one log serves
/// several. Ordinary intervals take plain cdf differences (to about 1e-11); the others, the careful
/// route.
inline void draw_between(const ConstArray& lower, const ConstArray& upper, const ConstArray& u,
                         ArrayOut draws, ArrayOut factor, ArrayOut log_weight) {
  constexpr Index kBatch = detail::kNormalBatch;
  using View = Eigen::Map<Array>;
  using ConstView = Eigen::Map<const Array>;
  double near[kBatch], far[kBatch], side[kBatch], mass[kBatch], level[kBatch], safety[kBatch];
  for (Index first = 0; first < u.size(); first += kBatch) {
    const Index n = std::min(kBatch, u.size() - first);
    const double *a = lower.data() + first, *b = upper.data() + first, *at = u.data() + first;
    double* z = draws.data() + first;
    // Mirror each interval towards the left tail, where the cdf keeps its relative accuracy.
    for (Index i = 0; i < n; ++i) {
      side[i] = a[i] > -b[i] ? -1.0 : 1.0;
      near[i] = std::min(b[i], -a[i]), far[i] = std::min(a[i], -b[i]);
    }
    normal_cdf(View(near, n), View(mass, n));
    if (View(far, n).maxCoeff() < -37) {
      View(level, n).setZero();
    } else {
      normal_cdf(View(far, n), View(level, n));
    }
    for (Index i = 0; i < n; ++i) {
      mass[i] -= level[i];
      safety[i] = mass[i] - (1e-4 * level[i] + 1e-30);
      const double p = level[i] + (0.5 + side[i] * (at[i] - 0.5)) * mass[i];
      const double above_zero = p > 1e-300 ? p : 1e-300;
      level[i] = above_zero < 1 ? above_zero : 1 - kEpsilon / 2;
    }
    normal_quantile(View(level, n), View(z, n));
    View(z, n) = (View(side, n) * View(z, n)).max(ConstView(a, n)).min(ConstView(b, n));
    for (Index i = View(safety, n).minCoeff() < 0 ? 0 : n; i < n; ++i) {
      if (safety[i] >= 0) continue;
      mass[i] = 1, log_weight[first + i] += normal_log_mass(a[i], b[i]);
      z[i] = a[i] < b[i] ? normal_quantile_between(a[i], b[i], at[i]) : a[i];
    }
    factor.segment(first, n) *= View(mass, n);
  }
}

}  // namespace untruncate
