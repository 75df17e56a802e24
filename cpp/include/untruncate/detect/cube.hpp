#pragma once

#include <cstring>

#include "untruncate/core/blocks.hpp"
#include "untruncate/detect/basis.hpp"

/// The route for columns of two equally likely values, where K_d depends only on the Hamming
/// distance of a pair.
namespace untruncate::detect {
namespace detail {

/// Rows as bits, and the moments of their distances.
///
/// For a tile of rows, a table holds the distance from each of them to every value of each group
/// of bits. Another row's distances to the whole tile are then a few additions of byte vectors,
/// which is faster than a population count for each pair and needs no special instruction.
class BitRows {
 public:
  static constexpr Index kTile = 128;

  BitRows(const Recurrence& basis, const Rows& rows, const Execution& execution)
      : n_rows_(rows.rows()),
        dim_(rows.cols()),
        groups_(2 * count_chunks(dim_, 2 * kGroupBits)),
        codes_(count_chunks(n_rows_, kTile) * kTile * groups_, 0) {
    for_each_block(rows, execution, [&](Index first, MatrixOut block) {
      for (Index group = 0; group < groups_; ++group) {
        double code[kBlockRows] = {};
        for (Index c = group * kGroupBits; c < std::min(dim_, (group + 1) * kGroupBits); ++c) {
          const double middle = basis.shift(0, c), *x = &block(0, c);
          for (Index i = 0; i < block.rows(); ++i) code[i] = 2 * code[i] + (x[i] > middle ? 1 : 0);
        }
        for (Index i = 0; i < block.rows(); ++i) {
          codes_[(first + i) * groups_ + group] = static_cast<std::uint8_t>(code[i]);
        }
      }
    });
  }

  /// Entry k - 1 is the sum of (distance - columns / 2)^k over the pairs of a row in this tile and
  /// a later row, for k up to `Powers`.
  template <Index Powers>
  Vector sum_powers(Index tile) const {
    const Index first = tile * kTile;
    const std::vector<Bytes> table = tabulate(first);
    Eigen::Array<double, kLaneCount, Powers> sums = decltype(sums)::Zero();
    for (Index row = first + 1; row < n_rows_; ++row) {
      std::uint16_t distance[kTile];
      double excess[kTile];
      measure(table.data(), &codes_[row * groups_], distance);
      for (Index j = 0; j < kTile; ++j) excess[j] = distance[j] - 0.5 * dim_;
      for (Index j = row - first; j < kTile; ++j) excess[j] = 0;
      for (Index j = 0; j < kTile; j += kLaneCount) {
        const Lanes x = load_lanes(excess + j), square = x * x;
        Lanes even = square;
        sums.col(0) += x, sums.col(1) += square;
#pragma GCC unroll 4
        for (Index k = 2; k < Powers; k += 2) {
          sums.col(k) += even * x, sums.col(k + 1) += even * square;
          even *= square;
        }
      }
    }
    return sums.colwise().sum().transpose();
  }

 private:
  /// Two groups' distances fit in half a byte, which halves the table.
  static constexpr Index kGroupBits = 7, kValues = 1 << kGroupBits, kHalf = kTile / 2;
  /// As many groups, in pairs, as cannot overflow a byte.
  static constexpr Index kRun = 255 / kGroupBits / 2 * 2;
  /// Byte j holds row j of the tile in its low half, and row j + kHalf in its high half.
  struct alignas(64) Bytes {
    std::uint8_t lane[kHalf];
  };

  std::vector<Bytes> tabulate(Index first) const {
    std::vector<Bytes> table(groups_ * kValues);
    for (Index group = 0; group < groups_; ++group) {
      Bytes* entries = &table[group * kValues];
      std::uint8_t code[kTile];
      for (Index j = 0; j < kTile; ++j) code[j] = codes_[(first + j) * groups_ + group];
      // Each bit doubles the values whose distance is known.
      for (int bit = 1; bit < kValues; bit *= 2) {
        Bytes set;
        for (Index j = 0; j < kHalf; ++j)
          set.lane[j] = ((code[j] & bit) != 0) + 16 * ((code[j + kHalf] & bit) != 0);
        for (Index value = 0; value < bit; ++value) {
          const Bytes known = entries[value];
          for (Index j = 0; j < kHalf; ++j) entries[value].lane[j] = known.lane[j] + set.lane[j];
          for (Index j = 0; j < kHalf; ++j)
            entries[value + bit].lane[j] = known.lane[j] + 0x11 - set.lane[j];
        }
      }
    }
    return table;
  }

  void measure(const Bytes* table, const std::uint8_t* code, std::uint16_t* distance) const {
    constexpr std::uint64_t kLowHalves = 0x0f0f0f0f0f0f0f0f;
    for (Index start = 0; start < groups_; start += kRun) {
      // No byte carries, so whole words may be added; compilers vectorise that more reliably.
      std::uint64_t words[kTile / 8] = {};
      for (Index group = start; group < std::min(groups_, start + kRun); group += 2) {
        const Bytes &one = table[group * kValues + code[group]],
                    &other = table[(group + 1) * kValues + code[group + 1]];
        for (Index w = 0; w < kHalf / 8; ++w) {
          std::uint64_t a, b;
          std::memcpy(&a, one.lane + 8 * w, 8), std::memcpy(&b, other.lane + 8 * w, 8);
          words[w] += (a + b) & kLowHalves, words[w + kHalf / 8] += ((a + b) >> 4) & kLowHalves;
        }
      }
      std::uint8_t sum[kTile];
      std::memcpy(sum, words, kTile);
      for (Index j = 0; j < kTile; ++j) distance[j] = (start == 0 ? 0 : distance[j]) + sum[j];
    }
  }

  Index n_rows_, dim_, groups_;
  std::vector<std::uint8_t> codes_;
};

}  // namespace detail

/// Distances are held in 16 bits.
inline constexpr Index kMaxCubeColumns = 65'535;

/// The sum of K_d over all pairs of distinct rows, for each degree. K_d is a Krawtchouk polynomial:
/// with s = x.y in n columns, (d + 1) K_{d+1} = s K_d - (n - d + 1) K_{d-1}.
inline Vector sum_cube_pairs(const Recurrence& basis, const Rows& rows,
                             const Execution& execution) {
  const Index dim = rows.cols();
  require(dim <= kMaxCubeColumns, "the cube route takes at most 65,535 columns");
  const detail::BitRows bits(basis, rows, execution);
  const Index degree = std::min(basis.degree(), dim);
  const auto work = [&](Index tile) -> Vector {
    return (degree <= 4 ? bits.sum_powers<4>(tile) : bits.sum_powers<kMaxDegree>(tile))
        .head(degree);
  };
  // Entry k of these is the sum of s^k times K_d, and times K_{d-1}.
  Vector last(degree + 1), before = Vector::Zero(degree + 1), sums = Vector::Zero(basis.degree());
  last << 0.5 * rows.rows() * (rows.rows() - 1.0),
      reduce_chunks(count_chunks(rows.rows(), bits.kTile), execution, Vector::Zero(degree).eval(),
                    work, [](Vector& total, const Vector& part) { total += part; });
  for (Index k = 1; k <= degree; ++k) last[k] *= std::pow(-2.0, k);
  for (Index d = 0; d < degree; ++d) {
    const Index left = degree - d;
    before.head(left) = (last.segment(1, left) - (dim - d + 1.0) * before.head(left)) / (d + 1.0);
    last.swap(before);
    sums[d] = last[0];
  }
  return sums;
}

}  // namespace untruncate::detect
