#pragma once

#include "untruncate/core/blocks.hpp"

namespace untruncate {

/// Adds the inner product of column a of `left` and column b of `right`, which have a multiple of
/// four rows, to out[a + b * left.cols()]; if `Lower`, only where a >= b. Tiles of A by B products
/// share their loads. The operands are too thin to repay the packing of a general matrix product.
template <Index A, Index B, bool Lower = false>
void add_inner_products(const Block& left, const Block& right, double* out) {
  using Packet = Eigen::Array4d;
  for (Index b0 = 0; b0 < right.cols(); b0 += B) {
    for (Index a0 = Lower ? b0 : 0; a0 < left.cols(); a0 += A) {
      const double *x[A], *y[B];
      for (Index a = 0; a < A; ++a) x[a] = left.col(std::min(a0 + a, left.cols() - 1)).data();
      for (Index b = 0; b < B; ++b) y[b] = right.col(std::min(b0 + b, right.cols() - 1)).data();
      Packet sums[A * B];
#pragma GCC unroll 12
      for (Packet& sum : sums) sum.setZero();
      for (Index i = 0; i < left.rows(); i += 4) {
#pragma GCC unroll 12
        for (Index k = 0; k < A * B; ++k) {
          sums[k] += Packet::Map(x[k % A] + i) * Packet::Map(y[k / A] + i);
        }
      }
#pragma GCC unroll 12
      for (Index k = 0; k < A * B; ++k) {
        const Index a = a0 + k % A, b = b0 + k / A;
        if (a < left.cols() && b < right.cols() && !(Lower && a < b))
          out[a + b * left.cols()] += sums[k].sum();
      }
    }
  }
}

/// Adds block' * block to the lower triangle of `sum`.
inline void add_cross_products(const Block& block, Matrix& sum) {
  const Index tiled = block.cols() > 3 ? block.rows() / 4 * 4 : 0, rest = block.rows() - tiled;
  if (tiled > 0)
    add_inner_products<3, 4, true>(block.topRows(tiled), block.topRows(tiled), sum.data());
  for (Index j = 0; rest > 0 && j < block.cols(); ++j) {
    for (Index i = j; i < block.cols(); ++i)
      sum(i, j) += block.col(i).tail(rest).dot(block.col(j).tail(rest));
  }
}

}  // namespace untruncate
