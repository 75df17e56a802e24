#pragma once

#include "untruncate/math/linear.hpp"
#include "untruncate/sets/set.hpp"

namespace untruncate {

/// A set in other coordinates: the y for which origin + axes * y is in it. The set must outlive it.
class AffineView : public Set {
 public:
  AffineView(const Set& set, Vector origin, Matrix axes)
      : set_(set), origin_(std::move(origin)), axes_(std::move(axes)) {}

  Index dim() const override { return axes_.cols(); }
  Matrix forms() const override { return set_.forms() * axes_; }
  bool thread_safe() const override { return set_.thread_safe(); }

  void contains(const Block& points, MaskOut inside) const override {
    Matrix original(points.rows(), set_.dim());
    apply_affine(points, axes_, origin_, original);
    set_.contains(original, inside);
  }

  Envelope envelope() const override {
    const Envelope limits = set_.envelope();
    const Vector at = limits.normals * origin_;
    return {limits.normals * axes_, limits.lower - at, limits.upper - at, limits.exact};
  }

  std::vector<double> crossings(const Vector& origin, const Vector& direction) const override {
    return set_.crossings(origin_ + axes_ * origin, axes_ * direction);
  }

 private:
  const Set& set_;
  Vector origin_;
  Matrix axes_;
};

}  // namespace untruncate
