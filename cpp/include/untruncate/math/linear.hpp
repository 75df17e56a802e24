#pragma once

#include <Eigen/Cholesky>

#include "untruncate/core/blocks.hpp"
#include "untruncate/core/errors.hpp"

namespace untruncate {

/// The lower-triangular L with L L' = `matrix`.
inline Matrix cholesky(const Matrix& matrix) {
  const Eigen::LLT<Matrix> factor(matrix);
  require(factor.info() == Eigen::Success, "the covariance is not positive definite");
  return factor.matrixL();
}

inline Matrix invert_lower(const Matrix& lower) {
  return lower.triangularView<Eigen::Lower>().solve(Matrix::Identity(lower.rows(), lower.rows()));
}

inline Matrix invert_positive_definite(const Matrix& matrix) {
  const Matrix inverse_root = invert_lower(cholesky(matrix));
  return inverse_root.transpose() * inverse_root;
}

/// Takes from each column of `vectors` its part along the unit vector `axis`.
inline void remove_component(Matrix& vectors, const Vector& axis) {
  for (Index j = 0; j < vectors.cols(); ++j) vectors.col(j) -= axis.dot(vectors.col(j)) * axis;
}

/// Extends the orthonormal columns of `basis` until they span the columns of `vectors` too.
inline Matrix extend_basis(Matrix basis, Matrix vectors) {
  constexpr double kDependent = 1e-9;
  for (Index j = 0; j < vectors.cols(); ++j) vectors.col(j).normalize();
  for (Index j = 0; j < basis.cols(); ++j) remove_component(vectors, basis.col(j));
  while (basis.cols() < basis.rows() && vectors.cols() > 0) {
    Index longest;
    if (vectors.colwise().squaredNorm().maxCoeff(&longest) < kDependent * kDependent) break;
    // A second pass restores the orthogonality that a short remainder has lost.
    Vector axis = vectors.col(longest).normalized();
    for (Index j = 0; j < basis.cols(); ++j) axis -= basis.col(j).dot(axis) * basis.col(j);
    axis.normalize();
    remove_component(vectors, axis);
    basis.conservativeResize(Eigen::NoChange, basis.cols() + 1);
    basis.rightCols(1) = axis;
  }
  return basis;
}

/// Orthonormal columns that span those of `vectors`.
inline Matrix span_of(const Matrix& vectors) {
  return extend_basis(Matrix(vectors.rows(), 0), vectors);
}

namespace detail {

/// Two columns of `apply_affine` on `Height` points, held in registers across the sum.
template <int Height>
EIGEN_ALWAYS_INLINE void affine_tile(const Block& points, const Matrix& map, const Vector& shift,
                                     MatrixOut& out, Index row, Index a, Index b, Index terms) {
  using Tile = Eigen::Array<double, Height, 1>;
  Tile first = Tile::Constant(shift[a]), second = Tile::Constant(shift[b]);
  for (Index j = 0; j < terms; ++j) {
    const Eigen::Map<const Tile> x(points.data() + j * points.outerStride() + row);
    first += map(a, j) * x, second += map(b, j) * x;
  }
  Eigen::Map<Tile>(&out(row, a)) = first, Eigen::Map<Tile>(&out(row, b)) = second;
}

}  // namespace detail

/// out = points * map' + shift, a row per point; `out` must not overlap `points`. Unlike a GEMM it
/// packs nothing, which pays at these sizes, and it skips the zeros of a triangular map.
inline void apply_affine(const Block& points, const Matrix& map, const Vector& shift,
                         MatrixOut out) {
  constexpr int kPacket = Eigen::internal::packet_traits<double>::size, kTile = 4 * kPacket;
  const Index n = points.rows(), last = map.rows() - 1;
  Indices terms((map.rows() + 1) / 2, map.cols());
  for (Index a = 0; a <= last; a += 2) {
    Index& used = terms[a / 2];
    while (used > 0 && map(a, used - 1) == 0 && map(std::min(a + 1, last), used - 1) == 0) --used;
  }
  const auto sweep = [&](auto height, Index row) {
    for (; row + height <= n; row += height) {
      for (Index a = 0; a <= last; a += 2) {
        detail::affine_tile<height>(points, map, shift, out, row, a, std::min(a + 1, last),
                                    terms[a / 2]);
      }
    }
    return row;
  };
  Index row = sweep(std::integral_constant<int, kTile>(), 0);
  row = sweep(std::integral_constant<int, kPacket>(), row);
  sweep(std::integral_constant<int, 1>(), row);
}

/// out = (rows - centre) * map'. Centring first keeps the digits of columns that lie far from zero.
inline void transform_rows(const Rows& rows, const Vector& centre, const Matrix& map, MatrixOut out,
                           const Execution& execution = Execution()) {
  require(centre.size() == rows.cols() && map.cols() == rows.cols() && out.rows() == rows.rows() &&
              out.cols() == map.rows(),
          "the rows, the centre, the map and the output differ in size");
  const Vector no_shift = Vector::Zero(map.rows());
  for_each_block(rows, execution, [&](Index first, MatrixOut block) {
    for (Index j = 0; j < block.cols(); ++j) block.col(j).array() -= centre[j];
    apply_affine(block, map, no_shift, out.middleRows(first, block.rows()));
  });
}

}  // namespace untruncate
