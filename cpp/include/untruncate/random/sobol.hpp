#pragma once

#include <array>

#include "untruncate/math/normal.hpp"
#include "untruncate/random/generator.hpp"
#include "untruncate/random/sobol_table.hpp"

namespace untruncate {

/// Sobol points with a random linear scramble and digital shift (Matousek 1998): each point is
/// uniform, and any aligned run of 2^m points is balanced. Dimensions past 256 are pseudo-random.
class Sobol {
 public:
  Sobol(Index dim, Seed seed) : seed_(seed) {
    Generator generator(seed);
    const std::uint16_t* entry = detail::kSobolTable;
    for (Index j = 0; j < std::min<Index>(dim, detail::kSobolDimensions); ++j) {
      const Directions plain = j == 0 ? van_der_corput() : read_directions(entry);
      axes_.push_back({scramble(plain, generator), static_cast<Word>(generator())});
    }
  }

  /// Points [first, first + out.rows()), one a row, strictly inside the unit cube.
  void fill_uniform(Index first, MatrixOut out) const {
    for (Index j = 0; j < out.cols(); ++j) fill_axis(j, first, out.rows(), out.col(j).data());
  }

  /// The same points mapped to the standard normal.
  void fill_normal(Index first, MatrixOut out) const {
    Array uniform(out.rows());
    for (Index j = 0; j < out.cols(); ++j) {
      fill_axis(j, first, out.rows(), uniform.data());
      normal_quantile(uniform, out.col(j).array());
    }
  }

 private:
  using Word = std::uint32_t;
  static constexpr int kBits = 32;
  using Directions = std::array<Word, kBits>;
  struct Axis {
    Directions directions;
    Word shift;
  };

  static Directions van_der_corput() {
    Directions v;
    for (int i = 0; i < kBits; ++i) v[i] = Word{1} << (kBits - 1 - i);
    return v;
  }

  static Directions read_directions(const std::uint16_t*& entry) {
    const Word polynomial = *entry++;
    int degree = 0;
    while (polynomial >> (degree + 1)) ++degree;
    Directions v;
    for (int i = 0; i < degree; ++i) v[i] = Word{*entry++} << (kBits - 1 - i);
    for (int i = degree; i < kBits; ++i) {
      v[i] = v[i - degree] ^ (v[i - degree] >> degree);
      for (int k = 1; k < degree; ++k) v[i] ^= ((polynomial >> (degree - k)) & 1) * v[i - k];
    }
    return v;
  }

  /// Multiplies by a random unit lower-triangular bit matrix.
  static Directions scramble(const Directions& plain, Generator& generator) {
    Directions scrambled{};
    for (int bit = 0; bit < kBits; ++bit) {
      const Word own = Word{1} << bit, column = own | (static_cast<Word>(generator()) & (own - 1));
      for (int i = 0; i < kBits; ++i) scrambled[i] ^= ((plain[i] >> bit) & 1) * column;
    }
    return scrambled;
  }

  static int trailing_zeros(std::uint64_t value) {
#if defined(__GNUC__)
    return __builtin_ctzll(value);
#else
    int count = 0;
    for (; !(value & 1); value >>= 1) ++count;
    return count;
#endif
  }

  void fill_axis(Index j, Index first, Index count, double* out) const {
    if (j >= detail::kSobolDimensions) {
      return Generator(substream(seed_, j), first).fill_uniform(out, count);
    }
    const Axis& axis = axes_[j];
    // In Gray-code order consecutive points differ by one direction number.
    Word value = axis.shift;
    for (Index gray = first ^ (first >> 1), i = 0; gray; gray >>= 1, ++i) {
      if (gray & 1) value ^= axis.directions[i];
    }
    for (Index i = 0; i < count; ++i) {
      out[i] = (value + 0.5) * 0x1p-32;
      value ^= axis.directions[trailing_zeros(first + i + 1)];
    }
  }

  Seed seed_;
  std::vector<Axis> axes_;
};

}  // namespace untruncate
