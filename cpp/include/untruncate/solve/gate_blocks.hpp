#pragma once

#include "untruncate/core/blocks.hpp"
#include "untruncate/math/linear.hpp"

namespace untruncate {

/// The gates at a block of points. A pass reuses one of these as its scratch space.
struct GateValues {
  /// The Hermite terms, one column each.
  Matrix terms;
  /// sigmoid(q), one column per gate.
  Matrix open;
  /// The derivative of log(kept) in each q.
  Matrix slopes;
  /// The probability that the point survives.
  Array kept;
};

namespace gate_detail {

/// Sums `add(part, first, count)` over the blocks of [0, total), in an order that does not depend
/// on the thread count. `cost` is the arithmetic per item.
inline Matrix sum_spans(Index total, Index cost, const Execution& execution, const Matrix& zero,
                        const std::function<void(Matrix&, Index, Index, GateValues&)>& add) {
  constexpr Index kSpan = 8 * kBlockRows;
  const auto work = [&](Index chunk) {
    Matrix part = zero;
    GateValues scratch;
    const Index end = std::min(total, (chunk + 1) * kSpan);
    for (Index first = chunk * kSpan; first < end; first += kBlockRows) {
      add(part, first, std::min(kBlockRows, end - first), scratch);
    }
    return part;
  };
  const double operations = static_cast<double>(total) * static_cast<double>(cost);
  return reduce_chunks(count_chunks(total, kSpan), execution.threaded_if(worth_threads(operations)),
                       zero, work, [](Matrix& sum, const Matrix& part) { sum += part; });
}

// Each kind of product is written once: every new Eigen expression costs seconds to compile.

/// left * right.
inline Matrix product(const Block& left, const Block& right) {
  Matrix result(left.rows(), right.cols());
  apply_affine(left, right.transpose(), Vector::Zero(right.cols()), result);
  return result;
}

/// sum += left' * right.
inline void add_cross(const Block& left, const Block& right, MatrixOut sum) {
  sum.noalias() += left.transpose() * right;
}

/// Gram-Schmidt on the columns, in order.
inline Matrix orthonormalised(const Matrix& columns) {
  Matrix gram = Matrix::Zero(columns.cols(), columns.cols());
  add_cross(columns, columns, gram);
  gram.diagonal() *= 1 + 1e-12;
  return product(columns, invert_lower(cholesky(gram)).transpose());
}

/// Each row times its weight.
inline Matrix weighted(const Block& rows, const ConstVector& weights) {
  Matrix result(rows.rows(), rows.cols());
  for (Index j = 0; j < rows.cols(); ++j) result.col(j) = rows.col(j).cwiseProduct(weights);
  return result;
}

/// The rows `chosen[first]` to `chosen[first + count - 1]` of `source`.
inline Matrix gather(const Block& source, const Indices& chosen, Index first, Index count) {
  Matrix result(count, source.cols());
  for (Index j = 0; j < source.cols(); ++j) {
    for (Index i = 0; i < count; ++i) result(i, j) = source(chosen[first + i], j);
  }
  return result;
}

}  // namespace gate_detail

}  // namespace untruncate
