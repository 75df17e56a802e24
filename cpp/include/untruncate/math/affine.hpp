#pragma once

#include <numeric>

#include "untruncate/core/types.hpp"

namespace untruncate {

/// Zeroes the entries of `map` that are roundoff beside the rest of their row, so that an
/// `AffineMap` can skip them. `sizes` are those of its inputs.
inline Matrix without_roundoff(Matrix map, const Vector& sizes) {
  const Matrix parts = map.cwiseAbs() * sizes.asDiagonal();
  for (Index i = 0; map.cols() > 0 && i < map.rows(); ++i) {
    const double roundoff = 64 * kEpsilon * parts.row(i).maxCoeff();
    for (Index j = 0; j < map.cols(); ++j) map(i, j) = parts(i, j) < roundoff ? 0 : map(i, j);
  }
  return map;
}

/// points * map' + shift, a row per point. Unlike a GEMM it never packs the points, which pays at
/// these sizes, and it skips the zeros of a triangular or sparse map.
class AffineMap {
 public:
  AffineMap(const Matrix& map, const Vector& shift) : outputs_(map.rows()) {
    Indices ends(map.rows(), map.cols());
    for (Index a = 0; a < map.rows(); ++a) {
      while (ends[a] > 0 && map(a, ends[a] - 1) == 0) --ends[a];
    }
    std::iota(outputs_.begin(), outputs_.end(), 0);
    std::sort(outputs_.begin(), outputs_.end(),
              [&](Index a, Index b) { return ends[a] > ends[b]; });
    inputs_.reserve((map.rows() / 4 + 2) * (map.cols() + 1)),
        numbers_.reserve(map.size() + map.rows());
    for (Index a = 0, width = 4; a < map.rows(); a += width) {
      while (a + width > map.rows()) width /= 2;
      const Index *first = &outputs_[a], *last = first + width;
      for (const Index* row = first; row < last; ++row) numbers_.push_back(shift[*row]);
      for (Index j = 0; j < ends[*first]; ++j) {
        if (std::all_of(first, last, [&](Index row) { return map(row, j) == 0; })) continue;
        inputs_.push_back(j);
        for (const Index* row = first; row < last; ++row) numbers_.push_back(map(*row, j));
      }
      inputs_.push_back(-1);
    }
  }

  /// `out` must not overlap `points`.
  void apply(const Block& points, MatrixOut out) const {
    constexpr int kTile = 3 * Eigen::internal::packet_traits<double>::size;
    points.rows() < kTile ? sweep<1>(points, out) : sweep<kTile>(points, out);
  }

 private:
  template <int Height>
  void sweep(const Block& points, MatrixOut& out) const {
    const Index n = points.rows(), down = points.outerStride(), across = out.outerStride();
    for (Index next = 0; next < n; next += Height) {
      const Index row = std::min(next, n - Height);  // The last tile overlaps its neighbour.
      const Index *output = outputs_.data(), *end = output + outputs_.size(),
                  *input = inputs_.data();
      const double *number = numbers_.data(), *source = points.data() + row;
      double* target = out.data() + row;
      // The sums of a group of outputs stay in registers.
      const auto fill_groups = [&](auto width) {
        using Tile = Eigen::Array<double, Height, 1>;
        for (; end - output >= width; ++input) {
          Tile sums[width];
#pragma GCC unroll 4
          for (Tile& sum : sums) sum.setConstant(*number++);
          for (; *input >= 0; ++input) {
            const Tile x = Tile::Map(source + *input * down);
#pragma GCC unroll 4
            for (Tile& sum : sums) sum += *number++ * x;
          }
#pragma GCC unroll 4
          for (const Tile& sum : sums) Tile::Map(target + *output++ * across) = sum;
        }
      };
      fill_groups(std::integral_constant<int, 4>());
      fill_groups(std::integral_constant<int, 2>());
      fill_groups(std::integral_constant<int, 1>());
    }
  }

  /// The rows of the map, longest first, in groups of four, then two, then one.
  Indices outputs_;
  /// For each group, the columns that it uses, and then -1.
  Indices inputs_;
  /// For each group, its shifts and then its entries in those columns.
  std::vector<double> numbers_;
};

/// For a map that is used once.
inline void apply_affine(const Block& points, const Matrix& map, const Vector& shift,
                         MatrixOut out) {
  AffineMap(map, shift).apply(points, out);
}

}  // namespace untruncate
