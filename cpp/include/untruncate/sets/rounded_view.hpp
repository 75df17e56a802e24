#pragma once

#include "untruncate/sets/set.hpp"

namespace untruncate {

/// The points that lie in a set once rounded to `origin + step * integer`. A step of zero leaves
/// its coordinate as it is.
class RoundedView : public Set {
 public:
  RoundedView(SetPtr set, Vector step, Vector origin)
      : set_(std::move(set)), step_(std::move(step)), origin_(std::move(origin)) {
    require(step_.size() == dim() && origin_.size() == dim(),
            "the grid and the set differ in dimension");
  }

  Index dim() const override { return set_->dim(); }
  bool thread_safe() const override { return set_->thread_safe(); }

  void contains(const Block& points, MaskOut inside) const override {
    Matrix rounded = points;
    for (Index j = 0; j < dim(); ++j) {
      auto column = rounded.col(j).array();
      if (step_[j] > 0) column = origin_[j] + step_[j] * ((column - origin_[j]) / step_[j]).rint();
    }
    set_->contains(rounded, inside);
  }

  /// Each rounded column that the set looks at, and the rest of each of its forms.
  Matrix forms() const override {
    const Matrix own = set_->forms();
    const Vector rounded = (step_.array() > 0).cast<double>();
    const Vector used = (own.array() != 0).colwise().any().cast<double>().transpose();
    Matrix forms(dim() + own.rows(), dim());
    forms << Matrix(rounded.cwiseProduct(used).asDiagonal()),
        own * (Vector::Ones(dim()) - rounded).asDiagonal();
    return forms;
  }

  /// The set's own limits, moved out by the most that rounding can shift a point.
  Envelope envelope() const override {
    const Envelope limits = set_->envelope();
    const Vector shift = limits.normals.cwiseAbs() * step_ / 2;
    return {limits.normals, limits.lower - shift, limits.upper + shift, false};
  }

 private:
  SetPtr set_;
  Vector step_, origin_;
};

}  // namespace untruncate
