#pragma once

#include <algorithm>
#include <cmath>

#include "untruncate/math/elementary.hpp"

namespace untruncate {

inline constexpr double kLogSqrtTwoPi = 0.91893853320467274178;
inline constexpr double kInverseSqrtTwoPi = 0.39894228040143267794;

namespace detail {

/// The three rational pieces of Wichura's (1988) algorithm AS 241.
EIGEN_ALWAYS_INLINE double central_quantile(double p_minus_half) {
  constexpr double top[] = {3.3871328727963666080,   1.3314166789178437745e2,
                            1.9715909503065514427e3, 1.3731693765509461125e4,
                            4.5921953931549871457e4, 6.7265770927008700853e4,
                            3.3430575583588128105e4, 2.5090809287301226727e3};
  constexpr double bottom[] = {1,
                               4.2313330701600911252e1,
                               6.8718700749205790830e2,
                               5.3941960214247511077e3,
                               2.1213794301586595867e4,
                               3.9307895800092710610e4,
                               2.8729085735721942674e4,
                               5.2264952788528545610e3};
  const double r = 0.180625 - p_minus_half * p_minus_half;
  return p_minus_half * polynomial(top, r) / polynomial(bottom, r);
}

/// `root` is sqrt(-log(tail probability)), up to 5 here and beyond 5 in the next.
EIGEN_ALWAYS_INLINE double near_tail_quantile(double root) {
  constexpr double top[] = {1.42343711074968357734,    4.63033784615654529590,
                            5.76949722146069140550,    3.64784832476320460504,
                            1.27045825245236838258,    2.41780725177450611770e-1,
                            2.27238449892691845833e-2, 7.74545014278341407640e-4};
  constexpr double bottom[] = {1,
                               2.05319162663775882187,
                               1.67638483018380384940,
                               6.89767334985100004550e-1,
                               1.48103976427480074590e-1,
                               1.51986665636164571966e-2,
                               5.47593808499534494600e-4,
                               1.05075007164441684324e-9};
  return polynomial(top, root - 1.6) / polynomial(bottom, root - 1.6);
}

inline double far_tail_quantile(double root) {
  constexpr double top[] = {6.65790464350110377720,    5.46378491116411436990,
                            1.78482653991729133580,    2.96560571828504891230e-1,
                            2.65321895265761230930e-2, 1.24266094738807843860e-3,
                            2.71155556874348757815e-5, 2.01033439929228813265e-7};
  constexpr double bottom[] = {1,
                               5.99832206555887937690e-1,
                               1.36929880922735805310e-1,
                               1.48753612908506148525e-2,
                               7.86869131145613259100e-4,
                               1.84631831751005468180e-5,
                               1.42151175831644588870e-7,
                               2.04426310338993978564e-15};
  return polynomial(top, root - 5) / polynomial(bottom, root - 5);
}

inline constexpr double kCentralReach = 0.425;
inline constexpr Index kNormalBatch = 264;

}  // namespace detail

inline double normal_log_pdf(double x) { return -x * x / 2 - kLogSqrtTwoPi; }

/// P(Z > x) / pdf(x) for x >= 0, infinity included, to 2e-15. It never underflows, so tail
/// quantities are built from it. A Chebyshev fit of (x + 4) times the ratio in (x - 4) / (x + 4).
EIGEN_ALWAYS_INLINE double mills_ratio(double x) {
  constexpr double c[] = {1.893219063308483,       -1.5237709108199833,     0.970409554868127,
                          -0.4675409629983191,     0.15139176229082396,     -0.018900450862729047,
                          -0.008722294934670206,   0.004087855699923973,    0.00033424187000875746,
                          -0.0005792694653014752,  -4.770245141370666e-06,  8.8096507875331e-05,
                          1.7576622866877578e-06,  -1.4845580970857103e-05, -1.504020858052661e-06,
                          2.5731047677420953e-06,  5.888136419758956e-07,   -4.0574430520271746e-07,
                          -1.4192274407094445e-07, 4.865441022034113e-08,   1.6941044496128486e-08,
                          -3.126368774356563e-09};
  const double inverse = 1 / (x + 4);
  return inverse * detail::polynomial(c, 1 - 8 * inverse);
}

inline double normal_cdf(double x) {
  const double tail = kInverseSqrtTwoPi * std::exp(-x * x / 2) * mills_ratio(std::abs(x));
  return x > 0 ? 1 - tail : tail;
}

inline double normal_log_cdf(double x) {
  return x > 0 ? std::log1p(-normal_cdf(-x)) : normal_log_pdf(x) + std::log(mills_ratio(-x));
}

inline double normal_quantile(double p) {
  if (std::abs(p - 0.5) <= detail::kCentralReach) return detail::central_quantile(p - 0.5);
  const double root = std::sqrt(-std::log(std::min(p, 1 - p)));
  if (std::isinf(root)) return std::copysign(root, p - 0.5);
  const double size =
      root <= 5 ? detail::near_tail_quantile(root) : detail::far_tail_quantile(root);
  return std::copysign(size, p - 0.5);
}

/// Vectorised. `out` must not overlap `x`.
inline void normal_cdf(const ConstArray& x, ArrayOut out) {
  const double* __restrict in = x.data();
  double* __restrict result = out.data();
  const Index n = x.size();
  // Two short loops overlap their iterations better than one long one.
  for (Index i = 0; i < n; ++i) result[i] = quick_exp(-0.5 * in[i] * in[i]);
  for (Index i = 0; i < n; ++i) {
    const double size = std::abs(in[i]), ratio = mills_ratio(size);
    const double tail = kInverseSqrtTwoPi * result[i] * (size > 37 ? 0.0 : ratio);
    result[i] = in[i] > 0 ? 1 - tail : tail;
  }
}

/// Vectorised, for p from 1e-307 to just under 1. `out` must not overlap `p`.
inline void normal_quantile(const ConstArray& p, ArrayOut out) {
  for (Index first = 0; first < p.size(); first += detail::kNormalBatch) {
    const Index n = std::min(detail::kNormalBatch, p.size() - first);
    const double* __restrict in = p.data() + first;
    double* __restrict result = out.data() + first;
    for (Index i = 0; i < n; ++i) result[i] = detail::central_quantile(in[i] - 0.5);
    // Only the tails need a logarithm: gather them, and redo them together.
    if ((Eigen::Map<const Array>(in, n) - 0.5).abs().maxCoeff() <= detail::kCentralReach) continue;
    Index where[detail::kNormalBatch], tails = 0;
    for (Index i = 0; i < n; ++i) {
      where[tails] = i;
      tails += std::abs(in[i] - 0.5) > detail::kCentralReach;
    }
    double root[detail::kNormalBatch], size[detail::kNormalBatch];
    for (Index t = 0; t < tails; ++t) root[t] = std::min(in[where[t]], 1 - in[where[t]]);
    for (Index t = 0; t < tails; ++t) root[t] = std::sqrt(-quick_log(root[t]));
    for (Index t = 0; t < tails; ++t) size[t] = detail::near_tail_quantile(root[t]);
    for (Index t = 0; t < tails; ++t) {
      const double value = root[t] <= 5 ? size[t] : detail::far_tail_quantile(root[t]);
      result[where[t]] = std::copysign(value, in[where[t]] - 0.5);
    }
  }
}

}  // namespace untruncate
