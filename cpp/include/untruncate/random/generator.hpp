#pragma once

#include <cstring>

#include "untruncate/core/types.hpp"

namespace untruncate {

/// One step of SplitMix64 (Steele, Lea and Flood 2014), which turns any seed into well-mixed bits.
inline std::uint64_t split_mix(std::uint64_t& state) {
  std::uint64_t z = state += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

/// The seed of an independent stream, such as that of one chunk or one replicate.
inline Seed substream(Seed seed, std::uint64_t stream) {
  std::uint64_t state = split_mix(seed) ^ stream;
  return split_mix(state);
}

/// The top 52 bits as a number strictly between 0 and 1.
inline double unit_interval(std::uint64_t bits) {
  bits = (bits >> 12) | 0x3ff0000000000000;
  double in_one_to_two;
  std::memcpy(&in_one_to_two, &bits, sizeof bits);
  return in_one_to_two - (1 - kEpsilon / 2);
}

/// Eight interleaved xoshiro256++ generators (Blackman and Vigna 2021), stepped together so that
/// the compiler vectorises them. Satisfies the standard's UniformRandomBitGenerator.
class Generator {
 public:
  using result_type = std::uint64_t;
  static constexpr Index kLanes = 8;
  static constexpr Index kBatch = 256;

  explicit Generator(Seed seed, std::uint64_t stream = 0) {
    std::uint64_t mixer = substream(seed, stream);
    for (auto& word : state_) {
      for (auto& lane : word) lane = split_mix(mixer);
    }
  }

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type{0}; }

  result_type operator()() {
    if (used_ == kSpare) fill_bits(spare_, kSpare), used_ = 0;
    return spare_[used_++];
  }

  double uniform() { return unit_interval((*this)()); }

  /// An integer in [0, bound).
  Index below(Index bound) { return static_cast<Index>(uniform() * static_cast<double>(bound)); }

  /// Writes `count` words, rounded up to a multiple of kLanes: `out` must have room for that.
  void fill_bits(std::uint64_t* __restrict out, Index count) {
    for (Index i = 0; i < count; i += kLanes) {
#pragma GCC unroll 1
      for (Index lane = 0; lane < kLanes; ++lane) {
        const std::uint64_t a = state_[0][lane], b = state_[1][lane];
        const std::uint64_t c = state_[2][lane] ^ a, d = state_[3][lane] ^ b;
        out[i + lane] = rotate(a + state_[3][lane], 23) + a;
        state_[0][lane] = a ^ d;
        state_[1][lane] = b ^ c;
        state_[2][lane] = c ^ (b << 17);
        state_[3][lane] = rotate(d, 45);
      }
    }
  }

  /// Uniform draws strictly between 0 and 1.
  void fill_uniform(double* out, Index count) {
    std::uint64_t bits[kBatch];
    for (Index done = 0; done < count; done += kBatch) {
      const Index n = std::min(kBatch, count - done);
      fill_bits(bits, n);
      for (Index i = 0; i < n; ++i) out[done + i] = unit_interval(bits[i]);
    }
  }

 private:
  static constexpr Index kSpare = 32;
  static std::uint64_t rotate(std::uint64_t x, int by) { return (x << by) | (x >> (64 - by)); }

  std::uint64_t state_[4][kLanes];
  std::uint64_t spare_[kSpare];
  Index used_ = kSpare;
};

}  // namespace untruncate
