#pragma once

#include <cmath>

#include "untruncate/sets/set.hpp"

namespace untruncate {

/// A set seen through the logarithm or the exponential of every coordinate.
class LogView : public Set {
 public:
  enum class Kind {
    logs_of_members,  ///< z is in the view if exp(z) is in the set
    set_holds_logs    ///< x is in the view if log(x) is in the set
  };

  LogView(SetPtr set, Kind kind) : set_(std::move(set)), kind_(kind) {}

  Index dim() const override { return set_->dim(); }
  bool thread_safe() const override { return set_->thread_safe(); }

  void contains(const Block& points, MaskOut inside) const override {
    if (kind_ == Kind::logs_of_members)
      return set_->contains(points.array().exp().matrix(), inside);
    set_->contains(points.array().max(1e-300).log().matrix(), inside);
    inside = inside && (points.array() > 0).rowwise().all();
  }

  /// The columns that the set looks at.
  Matrix forms() const override {
    return (set_->forms().array() != 0).colwise().any().cast<double>().matrix().asDiagonal();
  }

  /// Only limits on single columns stay flat.
  Envelope envelope() const override {
    Envelope limits = set_->envelope();
    Indices flat;
    for (Index i = 0; i < limits.size(); ++i) {
      if ((limits.normals.row(i).array() != 0).count() != 1) continue;
      const double slope = limits.normals.row(i).sum();
      const double a = to_view(limits.lower[i] / slope), b = to_view(limits.upper[i] / slope);
      limits.normals.row(i) /= slope;
      limits.lower[i] = std::min(a, b), limits.upper[i] = std::max(a, b);
      flat.push_back(i);
    }
    return {limits.normals(flat, Eigen::all), limits.lower(flat), limits.upper(flat),
            limits.exact && static_cast<Index>(flat.size()) == limits.size()};
  }

 private:
  double to_view(double value) const {
    return kind_ == Kind::set_holds_logs ? std::exp(value) : std::log(std::max(value, 0.0));
  }

  SetPtr set_;
  Kind kind_;
};

}  // namespace untruncate
