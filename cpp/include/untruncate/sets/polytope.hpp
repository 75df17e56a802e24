#pragma once

#include "untruncate/math/linear.hpp"
#include "untruncate/sets/linear_set.hpp"

namespace untruncate {

/// normals * x >= offsets, a face per row.
class Polytope : public LinearSet {
 public:
  Polytope(Matrix normals, Vector offsets)
      : normals_(std::move(normals)), offsets_(std::move(offsets)) {
    require(normals_.rows() == offsets_.size(), "a polytope needs one offset per normal");
  }

  const Matrix& normals() const { return normals_; }
  const Vector& offsets() const { return offsets_; }
  Index dim() const override { return normals_.cols(); }

  void contains(const Block& points, MaskOut inside) const override {
    const Index n = points.rows();
    Matrix margins(n, offsets_.size());
    apply_affine(points, normals_, -offsets_, margins);
    Array largest(dim());
    for (Index j = 0; j < dim(); ++j) largest[j] = n > 0 ? points.col(j).cwiseAbs().maxCoeff() : 0;
    inside.setConstant(true);
    for (Index face = 0; face < margins.cols(); ++face) {
      const Array sizes = kRoundoff * normals_.row(face).transpose().array().abs();
      const double doubt = (sizes * largest).sum();
      const double* margin = margins.col(face).data();
      Index doubtful = 0;
      for (Index i = 0; i < n; ++i) doubtful += (margin[i] < 0) & !(margin[i] < -doubt);
      if (doubtful > 0) margins.col(face) += points.cwiseAbs() * sizes.matrix();
      inside = inside && margins.col(face).array() >= 0;
    }
  }

  Envelope envelope() const override {
    return {normals_, offsets_, Vector::Constant(offsets_.size(), kInfinity), true};
  }

 private:
  Matrix normals_;
  Vector offsets_;
};

/// normal . x >= offset.
class Halfspace : public Polytope {
 public:
  Halfspace(const Vector& normal, double offset)
      : Polytope(normal.transpose(), Vector::Constant(1, offset)) {}

  Vector normal() const { return normals().row(0); }
  double offset() const { return offsets()[0]; }
};

}  // namespace untruncate
