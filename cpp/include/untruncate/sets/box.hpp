#pragma once

#include "untruncate/sets/linear_set.hpp"

namespace untruncate {

/// lower <= x <= upper in every coordinate. Infinite limits leave a side open.
class Box : public LinearSet {
 public:
  Box(Vector lower, Vector upper) : lower_(std::move(lower)), upper_(std::move(upper)) {
    require(lower_.size() == upper_.size(), "a box's lower and upper limits differ in length");
    require((lower_.array() <= upper_.array()).all(), "the box is empty");
    for (Index j = 0; j < dim(); ++j) {
      if (lower_[j] > -kInfinity || upper_[j] < kInfinity) cut_.push_back(j);
    }
  }

  const Vector& lower() const { return lower_; }
  const Vector& upper() const { return upper_; }
  Index dim() const override { return lower_.size(); }

  void contains(const Block& points, MaskOut inside) const override {
    Array misses = Array::Zero(points.rows());
    for (const Index j : cut_) {
      const double low = lower_[j] - kRoundoff * std::abs(lower_[j]);
      const double high = upper_[j] + kRoundoff * std::abs(upper_[j]);
      count_misses(points.col(j).array(), low, high, misses);
    }
    inside = misses == 0;
  }

  Envelope envelope() const override {
    const auto faces = static_cast<Index>(cut_.size());
    Envelope limits{Matrix::Zero(faces, dim()), Vector(faces), Vector(faces), true};
    for (Index i = 0; i < faces; ++i) {
      limits.normals(i, cut_[i]) = 1;
      limits.lower[i] = lower_[cut_[i]], limits.upper[i] = upper_[cut_[i]];
    }
    return limits;
  }

 private:
  Vector lower_, upper_;
  Indices cut_;
};

}  // namespace untruncate
