#pragma once

#include "untruncate/core/blocks.hpp"
#include "untruncate/detect/basis.hpp"

/// Two routes that visit pairs of rows and never name a feature. K_d(x, y) is the inner
/// product of the degree-d features of x and y.
namespace untruncate::detect {

/// Rows in one tile of pairs.
inline constexpr Index kTileRows = 136;

/// Adds K_d(x, y) to sums[d - 1] over x in the first block and y in the second. When the flag says
/// that they are one block, each pair of distinct rows counts once.
using TileKernel = void (*)(const Recurrence&, const Block&, const Block&, bool, Vector& sums);

namespace detail {

/// Calls `visit(i, j, weight)` for each row i of one tile and each lane j of the other. The weight
/// is 1 where the pair counts and 0 elsewhere.
template <class Visit>
void visit_pairs(Index n_first, Index n_second, bool same, Visit visit) {
  Array weight = Array::Zero(pad_to_lanes(n_second));
  weight.head(n_second).setOnes();
  for (Index i = 0; i < n_first; ++i) {
    if (same) weight[i] = 0;
    for (Index j = same ? (i + 1) / kLaneCount * kLaneCount : 0; j < n_second; j += kLaneCount) {
      visit(i, j, load_lanes(&weight[j]));
    }
  }
}

/// p_1 of each column, padded with zeros to whole lanes.
inline Matrix standardise(const Block& points, const Recurrence& basis) {
  Matrix z = Matrix::Zero(pad_to_lanes(points.rows()), points.cols());
  for (Index c = 0; c < z.cols(); ++c) {
    basis.step(c, 1, points.col(c).data(), nullptr, nullptr, points.rows(), &z(0, c));
  }
  return z;
}

}  // namespace detail

/// Any basis: the coefficient of t^d in the product over columns of 1 + sum_j p_j(x) p_j(y) t^j.
inline void add_product_tile(const Recurrence& basis, const Block& first, const Block& second,
                             bool same, Vector& sums) {
  Matrix x, y;
  evaluate_basis(first, basis, x);
  evaluate_basis(second, basis, y);
  LaneTotals totals;
  detail::visit_pairs(first.rows(), second.rows(), same,
                      [&](Index i, Index j, const Lanes& weight) {
                        const auto product = [&](Index term) -> Lanes {
                          return x(i, term) * load_lanes(&y(j, term));
                        };
                        add_kernels(basis, weight, product, totals.by_degree);
                      });
  totals.add_to(sums);
}

/// Hermite bases, by the recurrence that follows from Mehler's formula. With s = x.y and
/// q = |x|^2 + |y|^2 in n columns,
/// (d + 1) K_{d+1} = s (K_d + K_{d-2}) + (n - q + 2d - 2) K_{d-1} - (n + d - 3) K_{d-3}.
inline void add_gaussian_tile(const Recurrence& basis, const Block& first, const Block& second,
                              bool same, Vector& sums) {
  const Matrix x = detail::standardise(first, basis), y = detail::standardise(second, basis);
  const Matrix inner = y * x.transpose();
  const Vector x_norms = x.rowwise().squaredNorm(), y_norms = y.rowwise().squaredNorm();
  const Index degree = basis.degree();
  double rise[kMaxDegree], fall[kMaxDegree], inverse[kMaxDegree];
  for (Index d = 0; d < degree; ++d) {
    rise[d] = basis.dim() + 2.0 * d - 2, fall[d] = basis.dim() + d - 3.0,
    inverse[d] = 1 / (d + 1.0);
  }
  LaneTotals totals;
  detail::visit_pairs(
      first.rows(), second.rows(), same, [&](Index i, Index j, const Lanes& weight) {
        const Lanes s = load_lanes(&inner(j, i)), q = load_lanes(&y_norms[j]) + x_norms[i];
        Lanes k0 = weight, k1 = Lanes::Zero(), k2 = k1, k3 = k1;
        for (Index d = 0; d < degree; ++d) {
          const Lanes next = (s * (k0 + k2) + (rise[d] - q) * k1 - fall[d] * k3) * inverse[d];
          k3 = k2, k2 = k1, k1 = k0, k0 = next;
          totals.by_degree[d] += next;
        }
      });
  totals.add_to(sums);
}

/// The sum of K_d over all pairs of distinct rows, for each degree.
inline Vector sum_tiles(TileKernel kernel, const Recurrence& basis, const Rows& rows,
                        const Execution& execution) {
  const Index n_tiles = count_chunks(rows.rows(), kTileRows);
  const auto load = [&](Index tile) {
    Matrix points(std::min(kTileRows, rows.rows() - tile * kTileRows), rows.cols());
    copy_rows(rows, tile * kTileRows, points);
    return points;
  };
  const Vector zero = Vector::Zero(basis.degree());
  const auto work = [&](Index tile) {
    Vector sums = zero;
    const Matrix points = load(tile);
    kernel(basis, points, points, true, sums);
    for (Index other = tile + 1; other < n_tiles; ++other) {
      execution.poll();
      kernel(basis, points, load(other), false, sums);
    }
    return sums;
  };
  return reduce_chunks(n_tiles, execution, zero, work,
                       [](Vector& total, const Vector& part) { total += part; });
}

}  // namespace untruncate::detect
