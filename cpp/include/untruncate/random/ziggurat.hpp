#pragma once

#include <cmath>
#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include "untruncate/random/generator.hpp"

namespace untruncate {
namespace detail {

/// Marsaglia and Tsang's (2000) cover of exp(-x^2/2) by layers of equal area. With 1024 layers
/// 99.6% of draws need one multiplication and one comparison.
struct Ziggurat {
  static constexpr int kLayers = 1024;
  /// Where the tail starts: the value at which the layers close exactly at the mode.
  static constexpr double kTail = 4.038849846109504;
  double width[kLayers + 1];
  double height[kLayers + 1];

  Ziggurat() {
    const double floor = std::exp(-kTail * kTail / 2);
    const double area = kTail * floor + std::sqrt(std::acos(0.0)) * std::erfc(kTail / std::sqrt(2));
    width[0] = area / floor, height[0] = 0;
    width[1] = kTail, height[1] = floor;
    for (int i = 2; i < kLayers; ++i) {
      height[i] = height[i - 1] + area / width[i - 1];
      width[i] = std::sqrt(-2 * std::log(height[i]));
    }
    width[kLayers] = 0, height[kLayers] = 1;
  }

  static int layer(std::uint64_t bits) { return static_cast<int>(bits & (kLayers - 1)); }
  double propose(std::uint64_t bits) const {
    return (2 * unit_interval(bits) - 1) * width[layer(bits)];
  }

  /// Finishes a draw whose proposal may lie outside the curve.
  EIGEN_DONT_INLINE double settle(std::uint64_t bits, Generator& generator) const {
    for (;; bits = generator()) {
      const int i = layer(bits);
      const double x = propose(bits);
      if (std::abs(x) < width[i + 1]) return x;
      if (i == 0) return std::copysign(tail(generator), x);
      const double level = height[i] + generator.uniform() * (height[i + 1] - height[i]);
      if (level < std::exp(-x * x / 2)) return x;
    }
  }

  static double tail(Generator& generator) {
    for (;;) {
      const double excess = -std::log(generator.uniform()) / kTail;
      if (-2 * std::log(generator.uniform()) > excess * excess) return kTail + excess;
    }
  }
};

}  // namespace detail

/// Independent standard normal draws.
inline void fill_normal(Generator& generator, double* out, Index count) {
  static const detail::Ziggurat table;
  std::uint64_t bits[Generator::kBatch];
  for (Index done = 0; done < count; done += Generator::kBatch) {
    const Index n = std::min(Generator::kBatch, count - done);
    double* x = out + done;
    generator.fill_bits(bits, n);
    Index i = 0;
#if defined(__AVX2__)
    // The loop below, four at a time. Compilers vectorise neither its table look-up nor its branch.
    for (; i + 4 <= n; i += 4) {
      const auto widths = [&](Index k) { return table.width + table.layer(bits[i + k]); };
      const __m256d even = _mm256_loadu2_m128d(widths(2), widths(0));
      const __m256d odd = _mm256_loadu2_m128d(widths(3), widths(1));
      const __m256i words = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bits + i));
      const __m256d fraction = _mm256_castsi256_pd(_mm256_srli_epi64(words, 12));
      const __m256d two_to_four = _mm256_or_pd(fraction, _mm256_set1_pd(2));
      const __m256d signed_unit =
          _mm256_add_pd(_mm256_sub_pd(two_to_four, _mm256_set1_pd(3)), _mm256_set1_pd(kEpsilon));
      const __m256d draws = _mm256_mul_pd(signed_unit, _mm256_unpacklo_pd(even, odd));
      const __m256d sizes = _mm256_andnot_pd(_mm256_set1_pd(-0.0), draws);
      const int doubtful =
          _mm256_movemask_pd(_mm256_cmp_pd(sizes, _mm256_unpackhi_pd(even, odd), _CMP_GE_OQ));
      _mm256_storeu_pd(x + i, draws);
      if (doubtful == 0) continue;
      for (int k = 0; k < 4; ++k) {
        if (doubtful >> k & 1) x[i + k] = table.settle(bits[i + k], generator);
      }
    }
#endif
    for (; i < n; ++i) {
      const double draw = table.propose(bits[i]);
      x[i] = std::abs(draw) < table.width[table.layer(bits[i]) + 1]
                 ? draw
                 : table.settle(bits[i], generator);
    }
  }
}

inline void fill_normal(Generator& generator, MatrixOut out) {
  if (out.outerStride() == out.rows()) return fill_normal(generator, out.data(), out.size());
  for (Index j = 0; j < out.cols(); ++j) fill_normal(generator, out.col(j).data(), out.rows());
}

}  // namespace untruncate
