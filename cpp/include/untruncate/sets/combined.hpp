#pragma once

#include "untruncate/sets/set.hpp"

namespace untruncate {
namespace detail {

inline Matrix stacked(const Matrix& top, const Matrix& bottom) {
  Matrix both(top.rows() + bottom.rows(), top.cols());
  both.topRows(top.rows()) = top, both.bottomRows(bottom.rows()) = bottom;
  return both;
}

class PairOfSets : public Set {
 public:
  PairOfSets(SetPtr left, SetPtr right) : left_(std::move(left)), right_(std::move(right)) {
    require(left_->dim() == right_->dim(), "sets of different dimensions cannot be combined");
  }

  Index dim() const override { return left_->dim(); }
  Matrix forms() const override { return stacked(left_->forms(), right_->forms()); }
  bool thread_safe() const override { return left_->thread_safe() && right_->thread_safe(); }

  std::vector<double> crossings(const Vector& origin, const Vector& direction) const override {
    std::vector<double> found = left_->crossings(origin, direction);
    for (const double t : right_->crossings(origin, direction)) found.push_back(t);
    return found;
  }

 protected:
  /// Writes membership of the left set into `inside` and returns that of the right.
  Mask test_both(const Block& points, MaskOut inside) const {
    Mask other(points.rows());
    left_->contains(points, inside);
    right_->contains(points, other);
    return other;
  }

  SetPtr left_, right_;
};

}  // namespace detail

class Intersection : public detail::PairOfSets {
 public:
  using PairOfSets::PairOfSets;

  void contains(const Block& points, MaskOut inside) const override {
    const Mask other = test_both(points, inside);
    inside = inside && other;
  }

  Envelope envelope() const override {
    const Envelope a = left_->envelope(), b = right_->envelope();
    return {detail::stacked(a.normals, b.normals), detail::stacked(a.lower, b.lower),
            detail::stacked(a.upper, b.upper), a.exact && b.exact};
  }
};

class Union : public detail::PairOfSets {
 public:
  using PairOfSets::PairOfSets;

  void contains(const Block& points, MaskOut inside) const override {
    const Mask other = test_both(points, inside);
    inside = inside || other;
  }
};

class Complement : public Set {
 public:
  explicit Complement(SetPtr inner) : inner_(std::move(inner)) {}

  Index dim() const override { return inner_->dim(); }
  Matrix forms() const override { return inner_->forms(); }
  bool thread_safe() const override { return inner_->thread_safe(); }

  void contains(const Block& points, MaskOut inside) const override {
    inner_->contains(points, inside);
    inside = !inside;
  }

  /// Only the complement of a single one-sided limit is again a linear limit.
  Envelope envelope() const override {
    Envelope limits = inner_->envelope();
    if (!limits.exact || limits.size() != 1) return Set::envelope();
    double &lower = limits.lower[0], &upper = limits.upper[0];
    if (upper == kInfinity) return upper = lower, lower = -kInfinity, limits;
    if (lower == -kInfinity) return lower = upper, upper = kInfinity, limits;
    return Set::envelope();
  }

  std::vector<double> crossings(const Vector& origin, const Vector& direction) const override {
    return inner_->crossings(origin, direction);
  }

 private:
  SetPtr inner_;
};

}  // namespace untruncate
