#pragma once

#include <algorithm>

#include "untruncate/core/errors.hpp"
#include "untruncate/math/normal.hpp"
#include "untruncate/random/ziggurat.hpp"

namespace untruncate::detect {

/// The law of one column: a normal law, or a table of quantiles.
class Marginal {
 public:
  Marginal(double mean, double sd) : mean_(mean), sd_(sd) {}

  /// Cell i holds the probability between levels[i] and levels[i + 1], which run from 0 to 1. With
  /// one value a cell, it is an atom; with one value a level, it is uniform between two values.
  Marginal(Array values, Array levels) : values_(std::move(values)), levels_(std::move(levels)) {
    const Index cells = levels_.size() - 1;
    require(cells >= 1 && (values_.size() == cells || values_.size() == cells + 1) &&
                levels_[0] == 0 && levels_[cells] == 1,
            "a quantile table needs levels from 0 to 1 and a value for each cell or level");
    slopes_ = Array::Zero(cells);
    for (Index i = 0; i < cells && !is_discrete(); ++i) {
      const double mass = levels_[i + 1] - levels_[i];
      if (mass > 0) slopes_[i] = (values_[i + 1] - values_[i]) / mass;
    }
    for (Index slot = 0, cell = 0; slot < kGuideSlots; ++slot) {
      while (levels_[cell + 1] * kGuideSlots <= slot) ++cell;
      guide_.push_back(static_cast<int>(cell));
    }
  }

  bool is_discrete() const { return values_.size() + 1 == levels_.size(); }

  void draw(Generator& generator, double* out, Index count) const {
    if (is_normal()) {
      fill_normal(generator, out, count);
      for (Index i = 0; i < count; ++i) out[i] = mean_ + sd_ * out[i];
      return;
    }
    generator.fill_uniform(out, count);
    for (Index i = 0; i < count; ++i) {
      const double u = out[i];
      Index cell = guide_[static_cast<Index>(u * kGuideSlots)];
      while (levels_[cell + 1] < u) ++cell;
      out[i] = values_[cell] + slopes_[cell] * (u - levels_[cell]);
    }
  }

  /// P(X < x).
  double below(double x) const {
    if (is_normal()) return normal_cdf((x - mean_) / sd_);
    if (is_discrete()) return levels_[nearest_value(x)];
    const Index cell = std::upper_bound(values_.begin(), values_.end(), x) - values_.begin() - 1;
    if (cell < 0 || cell == slopes_.size()) return cell < 0 ? 0 : 1;
    return levels_[cell] + (slopes_[cell] > 0 ? (x - values_[cell]) / slopes_[cell] : 0);
  }

  /// P(X > x).
  double above(double x) const {
    return 1 - (is_discrete() ? levels_[nearest_value(x) + 1] : below(x));
  }

  /// The first of the values that is further than `tolerance` from every atom, or -1.
  Index first_off_atoms(const Eigen::Ref<const Vector, 0, Eigen::InnerStride<>>& column,
                        double tolerance) const {
    require(is_discrete(), "only a discrete law has atoms");
    const double first = values_[0], last = values_[values_.size() - 1];
    for (Index i = 0; i < column.size(); ++i) {
      const double x = column[i];
      // Spares two-valued columns the search.
      if (std::min(std::abs(x - first), std::abs(x - last)) <= tolerance) continue;
      if (std::abs(x - values_[nearest_value(x)]) > tolerance) return i;
    }
    return -1;
  }

 private:
  static constexpr Index kGuideSlots = 2048;

  bool is_normal() const { return levels_.size() == 0; }

  /// A bisection without branches, which random data would mispredict.
  Index nearest_value(double x) const {
    Index first = 0;
    for (Index count = values_.size(); count > 1; count -= count / 2) {
      const Index middle = first + count / 2;
      first += (2 * x > values_[middle - 1] + values_[middle]) * (count / 2);
    }
    return first;
  }

  double mean_ = 0, sd_ = 1;
  Array values_, levels_, slopes_;
  /// The first cell that reaches into each of equal slots of probability.
  std::vector<int> guide_;
};

}  // namespace untruncate::detect
