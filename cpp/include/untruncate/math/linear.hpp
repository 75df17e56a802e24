#pragma once

#include <Eigen/Cholesky>

#include "untruncate/core/blocks.hpp"
#include "untruncate/core/errors.hpp"
#include "untruncate/math/affine.hpp"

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

/// out = (rows - centre) * map'. Centring first keeps the digits of columns that lie far from zero.
inline void transform_rows(const Rows& rows, const Vector& centre, const Matrix& map, MatrixOut out,
                           const Execution& execution = Execution()) {
  require(centre.size() == rows.cols() && map.cols() == rows.cols() && out.rows() == rows.rows() &&
              out.cols() == map.rows(),
          "the rows, the centre, the map and the output differ in size");
  const AffineMap affine(map, Vector::Zero(map.rows()));
  for_each_block(rows, execution, [&](Index first, MatrixOut block) {
    for (Index j = 0; j < block.cols(); ++j) block.col(j).array() -= centre[j];
    affine.apply(block, out.middleRows(first, block.rows()));
  });
}

}  // namespace untruncate
