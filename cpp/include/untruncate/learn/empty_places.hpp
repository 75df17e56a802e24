#pragma once

#include <algorithm>
#include <vector>

#include "untruncate/core/errors.hpp"
#include "untruncate/learn/edge.hpp"

// Places that draws from a fit fill and the rows do not. Each draw stands for `draw_weight` rows,
// and a place lacks that many for each draw in it, less kStrayCost for each row.

namespace untruncate {

/// For each column of `normals`: the rows lacking below the best level, and that level, which is
/// the height of the lowest row that is no stray. Heights within `tie` of it count as on it.
inline Matrix emptiest_sides(const Matrix& rows, const Matrix& draws, const Matrix& normals,
                             double draw_weight, double tie) {
  require(rows.rows() > 0 && rows.cols() == normals.rows() && draws.cols() == normals.rows(),
          "the rows, the draws and the normals must agree in dimension");
  const Index levels = std::min(rows.rows(), 4 + rows.rows() / 300);
  Matrix found(normals.cols(), 2);
  Vector seen, drawn;
  std::vector<Index> just_below(levels);
  for (Index k = 0; k < normals.cols(); ++k) {
    seen.noalias() = rows * normals.col(k), drawn.noalias() = draws * normals.col(k);
    std::partial_sort(seen.begin(), seen.begin() + levels, seen.end());
    std::fill(just_below.begin(), just_below.end(), 0);
    const double highest = seen[levels - 1] - tie;
    for (const double height : drawn) {
      if (!(height < highest)) continue;
      const auto above = std::upper_bound(seen.begin(), seen.begin() + levels - 1, height + tie);
      ++just_below[above - seen.begin()];
    }
    found.row(k) << -kInfinity, seen[0];
    for (Index strays = 0, below = 0; strays < levels; ++strays) {
      below += just_below[strays];
      const double lacking = draw_weight * below - kStrayCost * strays;
      if (lacking > found(k, 0)) found.row(k) << lacking, seen[strays];
    }
  }
  return found;
}

/// The quadrant of two columns that lacks most, among those with a corner on the lattice of
/// `edges`.
struct Corner {
  double lacking = -kInfinity;
  Index first = 0, second = 0;
  /// Its rows have `sign * x < sign * limit` in both columns.
  double first_sign = 1, second_sign = 1, first_limit = 0, second_limit = 0;
};

/// One for each pair of columns. `edges` has an ascending column for each of theirs.
inline std::vector<Corner> emptiest_corners(const Matrix& rows, const Matrix& draws,
                                            const Matrix& edges, double draw_weight) {
  require(rows.cols() == edges.cols() && draws.cols() == edges.cols(),
          "the rows, the draws and the edges must agree in dimension");
  const Index n = rows.rows(), total = n + draws.rows(), size = edges.rows();
  Eigen::ArrayXXi bins = Eigen::ArrayXXi::Zero(total, edges.cols());
  for (Index j = 0; j < edges.cols(); ++j) {
    for (const double edge : edges.col(j)) {
      bins.col(j).head(n) += (rows.col(j).array() >= edge).cast<int>();
      bins.col(j).tail(total - n) += (draws.col(j).array() >= edge).cast<int>();
    }
  }
  std::vector<Corner> corners;
  Matrix sums(size + 1, size + 1);
  for (Index i = 0; i < edges.cols(); ++i) {
    for (Index j = i + 1; j < edges.cols(); ++j) {
      sums.setZero();
      for (Index at = 0; at < total; ++at)
        sums(bins(at, i), bins(at, j)) += at < n ? -kStrayCost : draw_weight;
      for (Index a = 1; a <= size; ++a) sums.row(a) += sums.row(a - 1);
      for (Index b = 1; b <= size; ++b) sums.col(b) += sums.col(b - 1);
      Corner& best = corners.emplace_back();
      for (Index b = 0; b < size; ++b) {
        for (Index a = 0; a < size; ++a) {
          const auto consider = [&](double lacking, double first_sign, double second_sign) {
            if (lacking > best.lacking)
              best = {lacking, i, j, first_sign, second_sign, edges(a, i), edges(b, j)};
          };
          const double both = sums(a, b), first = sums(a, size), second = sums(size, b);
          consider(both, 1, 1), consider(first - both, 1, -1), consider(second - both, -1, 1);
          consider(sums(size, size) - first - second + both, -1, -1);
        }
      }
    }
  }
  return corners;
}

}  // namespace untruncate
