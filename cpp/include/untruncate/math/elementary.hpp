#pragma once

#include <cstring>

#include "untruncate/core/types.hpp"

// Branch-free exp and log, good to about 2 ulp, that inline into a loop and vectorise with it.
// They skip the special cases, which is why they run about twice as fast as Eigen's.

namespace untruncate {
namespace detail {

/// c[0] + c[1] x + ... for an even number of terms, as two chains that overlap in the pipeline.
template <int N>
EIGEN_ALWAYS_INLINE double polynomial(const double (&c)[N], double x) {
  const double square = x * x;
  double even = c[N - 2], odd = c[N - 1];
#pragma GCC unroll 16
  for (int i = N - 4; i >= 0; i -= 2) even = even * square + c[i], odd = odd * square + c[i + 1];
  return even + x * odd;
}

template <class To, class From>
EIGEN_ALWAYS_INLINE To same_bits(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

inline constexpr double kLogTwoHigh = 0.693147180369123816490,
                        kLogTwoLow = 1.90821492927058770002e-10;

}  // namespace detail

/// exp(x) for x up to 709. Below -690 it returns exp(-690), so that a product is rarely a denormal,
/// which is a hundred times slower.
EIGEN_ALWAYS_INLINE double quick_exp(double x) {
  constexpr double c[] = {1.0,
                          1.0,
                          0.5000000000000019,
                          0.1666666666666668,
                          0.04166666666648666,
                          0.00833333333331949,
                          0.0013888888952696516,
                          0.00019841269890340666,
                          2.4801485074105115e-05,
                          2.7557240604663896e-06,
                          2.763279054211718e-07,
                          2.511015364692893e-08};
  constexpr double kRounder = 0x1.8p52;  // Adding it leaves the nearest integer in the low bits.
  x = x < -690 ? -690 : x;
  const double shifted = x * 1.4426950408889634 + kRounder, k = shifted - kRounder;
  const double rest = (x - k * detail::kLogTwoHigh) - k * detail::kLogTwoLow;
  const auto exponent = (detail::same_bits<std::uint64_t>(shifted) + 1023) << 52;
  return detail::polynomial(c, rest) * detail::same_bits<double>(exponent);
}

/// log(x) for a positive, normal, finite x.
EIGEN_ALWAYS_INLINE double quick_log(double x) {
  constexpr double c[] = {2.0,
                          0.6666666666666765,
                          0.3999999999929807,
                          0.2857142876160948,
                          0.22222196953363016,
                          0.181836372994809,
                          0.1531237773583146,
                          0.14811282567749026};
  constexpr std::uint64_t kSqrtHalf = 0x3fe6a09e667f3bcd, kOne = 0x3ff0000000000000;
  // Split x into 2^k times a mantissa in [sqrt(1/2), sqrt 2), whose log is 2 atanh(s).
  const std::uint64_t bits = detail::same_bits<std::uint64_t>(x) + (kOne - kSqrtHalf);
  const double k = detail::same_bits<double>((bits >> 52) | 0x4330000000000000) - (0x1p52 + 1023);
  const double mantissa = detail::same_bits<double>((bits & 0x000fffffffffffff) + kSqrtHalf);
  const double s = (mantissa - 1) / (mantissa + 1);
  return k * detail::kLogTwoHigh + (s * detail::polynomial(c, s * s) + k * detail::kLogTwoLow);
}

}  // namespace untruncate
