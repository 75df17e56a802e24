#pragma once

#include "untruncate/core/blocks.hpp"
#include "untruncate/detect/basis.hpp"

namespace untruncate::detect {

/// What the checks beside the U-statistics need from the rows. Outlines of chunks merge.
/// The radius of a row is its squared length in standard units, the sum of p_1^2.
struct Outline {
  Index n_rows = 0;
  Array low, high;  ///< Of each column.
  double inner_radius = kInfinity, outer_radius = 0;
  double squared_radii = 0;  ///< Their sum.
  double spread = 0;         ///< The sum of p_2 over all cells.

  static Outline empty(Index dim) {
    return {0, Array::Constant(dim, kInfinity), Array::Constant(dim, -kInfinity)};
  }

  void operator+=(const Outline& other) {
    n_rows += other.n_rows;
    low = low.min(other.low), high = high.max(other.high);
    inner_radius = std::min(inner_radius, other.inner_radius);
    outer_radius = std::max(outer_radius, other.outer_radius);
    squared_radii += other.squared_radii, spread += other.spread;
  }

  void add(const Block& points, const Recurrence& basis) {
    const Index n = points.rows();
    Array radii = Array::Zero(n), first(n), second(n);
    for (Index c = 0; c < points.cols(); ++c) {
      const double* x = points.col(c).data();
      basis.step(c, 1, x, nullptr, nullptr, n, first.data());
      radii += first.square();
      if (basis.degree() < 2) continue;
      basis.step(c, 2, x, first.data(), nullptr, n, second.data());
      spread += second.sum();
    }
    n_rows += n;
    inner_radius = std::min(inner_radius, radii.minCoeff());
    outer_radius = std::max(outer_radius, radii.maxCoeff());
    squared_radii += radii.square().sum();
    widen(points);
  }

  void widen(const Block& points) {
    for (Index c = 0; c < points.cols(); ++c) {
      low[c] = std::min(low[c], points.col(c).minCoeff());
      high[c] = std::max(high[c], points.col(c).maxCoeff());
    }
  }
};

inline Outline outline_of(const Rows& rows, const Recurrence& basis, const Execution& execution) {
  require(rows.cols() == basis.dim(), "the rows and the basis differ in their columns");
  return sum_blocks(rows, execution, Outline::empty(rows.cols()),
                    [&](Outline& part, Index, MatrixOut block) { part.add(block, basis); });
}

}  // namespace untruncate::detect
