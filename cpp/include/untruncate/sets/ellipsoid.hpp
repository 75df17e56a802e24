#pragma once

#include "untruncate/math/linear.hpp"
#include "untruncate/sets/linear_set.hpp"

namespace untruncate {

/// (x - center)' shape^-1 (x - center) <= 1.
class Ellipsoid : public Set {
 public:
  Ellipsoid(Vector center, const Matrix& shape)
      : center_(std::move(center)), to_ball_(invert_lower(cholesky(shape))) {
    require(center_.size() == shape.rows(), "an ellipsoid's center and shape differ in size");
  }

  Index dim() const override { return center_.size(); }

  void contains(const Block& points, MaskOut inside) const override {
    Matrix in_ball(points.rows(), dim());
    apply_affine(points.rowwise() - center_.transpose(), to_ball_, Vector::Zero(dim()), in_ball);
    Array squared = Array::Zero(points.rows());
    for (Index j = 0; j < dim(); ++j) squared += in_ball.col(j).array().square();
    inside = squared <= 1 + kRoundoff;
  }

  /// The cube around the ball, which lets a small or distant ellipsoid be reached.
  Envelope envelope() const override {
    const Array middle = to_ball_ * center_;
    return {to_ball_, middle - 1, middle + 1, false};
  }

  std::vector<double> crossings(const Vector& origin, const Vector& direction) const override {
    const Vector at = to_ball_ * (origin - center_), rate = to_ball_ * direction;
    const double nearest = -at.dot(rate) / rate.squaredNorm();
    const double room = 1 - (at + nearest * rate).squaredNorm();
    if (!(room > 0)) return {};
    const double half = std::sqrt(room) / rate.norm();
    return {nearest - half, nearest + half};
  }

 private:
  Vector center_;
  Matrix to_ball_;
};

}  // namespace untruncate
