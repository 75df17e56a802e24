#pragma once

#include <cstring>

#include "untruncate/core/blocks.hpp"
#include "untruncate/detect/basis.hpp"

/// The route for columns of two equally likely values, where K_d depends only on the Hamming
/// distance of a pair.
namespace untruncate::detect {
namespace detail {

/// Rows as bits, and the histogram of their distances.
///
/// For a tile of rows, a table holds the distance from each of them to every value of each group
/// of bits. Another row's distances to the whole tile are then a few additions of byte vectors,
/// which is faster than a population count for each pair and needs no special instruction.
class BitRows {
 public:
  static constexpr Index kTile = 128;
  using Counts = Eigen::Matrix<std::int64_t, Eigen::Dynamic, 1>;

  BitRows(const Recurrence& basis, const Rows& rows, const Execution& execution)
      : n_rows_(rows.rows()),
        dim_(rows.cols()),
        groups_(count_chunks(dim_, kGroupBits)),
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

  /// How many pairs of a row in this tile and a later row differ in each number of columns.
  Counts count_distances(Index tile) const {
    const Index first = tile * kTile, bins = dim_ + 1;
    const std::vector<Bytes> table = tabulate(first);
    // Several histograms, so that an increment seldom waits for the one before it.
    Counts counts = Counts::Zero(kCopies * bins);
    std::int64_t* histograms = counts.data();
    for (Index row = first + 1; row < n_rows_; ++row) {
      std::uint16_t distance[kTile];
      measure(table.data(), &codes_[row * groups_], distance);
      const Index earlier = std::min(kTile, row - first), whole = earlier - earlier % kCopies;
      for (Index j = 0; j < whole; j += kCopies) {
        for (Index k = 0; k < kCopies; ++k) ++histograms[k * bins + distance[j + k]];
      }
      for (Index j = whole; j < earlier; ++j) ++histograms[distance[j]];
    }
    Counts total = Counts::Zero(bins);
    for (Index k = 0; k < counts.size(); ++k) total[k % bins] += counts[k];
    return total;
  }

 private:
  static constexpr Index kGroupBits = 6, kValues = 1 << kGroupBits, kCopies = 4;
  /// As many groups as cannot overflow a byte.
  static constexpr Index kRun = 255 / kGroupBits;
  struct alignas(64) Bytes {
    std::uint8_t lane[kTile];
  };

  std::vector<Bytes> tabulate(Index first) const {
    std::vector<Bytes> table(groups_ * kValues);
    for (Index group = 0; group < groups_; ++group) {
      Bytes* entries = &table[group * kValues];
      Bytes code;
      for (Index j = 0; j < kTile; ++j) code.lane[j] = codes_[(first + j) * groups_ + group];
      // Each bit doubles the values whose distance is known.
      for (int bit = 1; bit < kValues; bit *= 2) {
        Bytes set;
        for (Index j = 0; j < kTile; ++j) set.lane[j] = (code.lane[j] & bit) != 0;
        for (Index value = 0; value < bit; ++value) {
          const Bytes known = entries[value];
          for (Index j = 0; j < kTile; ++j) entries[value].lane[j] = known.lane[j] + set.lane[j];
          for (Index j = 0; j < kTile; ++j)
            entries[value + bit].lane[j] = known.lane[j] + 1 - set.lane[j];
        }
      }
    }
    return table;
  }

  void measure(const Bytes* table, const std::uint8_t* code, std::uint16_t* distance) const {
    for (Index start = 0; start < groups_; start += kRun) {
      // No byte carries, so whole words may be added; compilers vectorise that more reliably.
      std::uint64_t words[kTile / 8] = {}, entry[kTile / 8];
      for (Index group = start; group < std::min(groups_, start + kRun); ++group) {
        for (Index w = 0; w < kTile / 8; ++w) {
          std::memcpy(entry + w, table[group * kValues + code[group]].lane + 8 * w, 8);
          words[w] += entry[w];
        }
      }
      Bytes sum;
      std::memcpy(sum.lane, words, kTile);
      for (Index j = 0; j < kTile; ++j) distance[j] = (start == 0 ? 0 : distance[j]) + sum.lane[j];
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
  using Counts = detail::BitRows::Counts;
  const Index dim = rows.cols();
  require(dim <= kMaxCubeColumns, "the cube route takes at most 65,535 columns");
  const detail::BitRows bits(basis, rows, execution);
  const Counts counts = reduce_chunks(
      count_chunks(rows.rows(), bits.kTile), execution, Counts::Zero(dim + 1).eval(),
      [&](Index tile) { return bits.count_distances(tile); },
      [](Counts& total, const Counts& part) { total += part; });
  Vector sums = Vector::Zero(basis.degree());
  for (Index distance = 0; distance <= dim; ++distance) {
    double last = 1, before = 0;
    for (Index d = 0; d < std::min(basis.degree(), dim); ++d) {
      before = ((dim - 2.0 * distance) * last - (dim - d + 1.0) * before) / (d + 1.0);
      std::swap(last, before);
      sums[d] += static_cast<double>(counts[distance]) * last;
    }
  }
  return sums;
}

}  // namespace untruncate::detect
