#pragma once

#include "untruncate/core/blocks.hpp"
#include "untruncate/core/errors.hpp"
#include "untruncate/math/inner_products.hpp"

namespace untruncate {

/// Weighted mean, scatter and range of some rows. Parts merge, in any grouping.
struct Moments {
  Index count = 0;
  double weight = 0, squared_weight = 0;
  Vector mean;
  /// The sum of weight * (x - mean)(x - mean)'. Only its lower triangle is kept.
  Matrix scatter;
  Vector min, max;

  explicit Moments(Index dim = 0)
      : mean(Vector::Zero(dim)),
        scatter(Matrix::Zero(dim, dim)),
        min(Vector::Constant(dim, kInfinity)),
        max(Vector::Constant(dim, -kInfinity)) {}

  /// The maximum-likelihood covariance, with divisor `weight`.
  Matrix cov() const { return Matrix(scatter.selfadjointView<Eigen::Lower>()) / weight; }

  /// Adds the rows of `block`, which it overwrites. Empty `weights` count each row once.
  void add(MatrixOut block, const ConstArray& weights = Array()) {
    const bool plain = weights.size() == 0;
    const double total = plain ? static_cast<double>(block.rows()) : weights.sum();
    if (total <= 0) return;
    Vector centre(block.cols());
    const Array roots = weights.sqrt();
    for (Index j = 0; j < block.cols(); ++j) {
      auto column = block.col(j).array();
      min[j] = std::min(min[j], column.minCoeff());
      max[j] = std::max(max[j], column.maxCoeff());
      centre[j] = (plain ? column.sum() : (column * weights).sum()) / total;
      column -= centre[j];
      if (!plain) column *= roots;
    }
    add_cross_products(block, scatter);
    absorb(block.rows(), total, plain ? total : weights.square().sum(), centre);
  }

  void merge(const Moments& other) {
    if (other.weight <= 0) return;
    scatter += other.scatter;
    min = min.cwiseMin(other.min), max = max.cwiseMax(other.max);
    absorb(other.count, other.weight, other.squared_weight, other.mean);
  }

 private:
  /// Chan, Golub and LeVeque's update, which stays accurate when the mean dwarfs the spread.
  void absorb(Index rows, double added, double added_squares, const Vector& centre) {
    const Vector gap = centre - mean;
    const double share = added / (weight + added);
    for (Index j = 0, d = gap.size(); j < d; ++j) {
      scatter.col(j).tail(d - j) += (weight * share * gap[j]) * gap.tail(d - j);
    }
    mean += share * gap;
    count += rows, weight += added, squared_weight += added_squares;
  }
};

/// Moves the rows marked in `keep` to the top of `block`, in order, and returns how many there are.
inline Index compact_rows(MatrixOut block, const Eigen::Ref<const Mask>& keep) {
  if (keep.all()) return block.rows();
  Indices kept(block.rows());
  Index count = 0;
  for (Index i = 0; i < block.rows(); ++i) kept[count] = i, count += keep[i];
  for (Index j = 0; j < block.cols(); ++j) {
    double* column = block.col(j).data();
    for (Index i = 0; i < count; ++i) column[i] = column[kept[i]];
  }
  return count;
}

/// Moments of the rows marked in `keep`, in one pass. Either of `weights` and `keep` may be empty.
/// A value that is not finite makes its column's mean so.
inline Moments moments_of(const Rows& rows, const ConstArray& weights = Array(),
                          const Eigen::Ref<const Mask>& keep = Mask(),
                          const Execution& execution = Execution()) {
  require(weights.size() == 0 || weights.size() == rows.rows(), "one weight per row is needed");
  require(keep.size() == 0 || keep.size() == rows.rows(), "one flag per row is needed");
  const auto add = [&](Moments& part, Index first, MatrixOut block) {
    Index n = block.rows();
    Matrix own = weights.size() > 0 ? Matrix(weights.segment(first, n)) : Matrix(0, 1);
    if (keep.size() > 0) {
      if (own.size() > 0) compact_rows(own, keep.segment(first, n));
      n = compact_rows(block, keep.segment(first, n));
    }
    part.add(block.topRows(n), own.col(0).head(std::min(n, own.rows())).array());
  };
  return reduce_blocks(rows, execution, Moments(rows.cols()), add,
                       [](Moments& total, const Moments& part) { total.merge(part); });
}

}  // namespace untruncate
