#pragma once

#include <array>

#include "untruncate/detect/background.hpp"

/// The check for an empty tail. Balls, boxes and one-column cuts of large mass barely move the
/// low moments, but leave a region bare that the background would have reached.
///
/// The exposure of a bare tail is minus the log of the chance that all rows miss it. Under the
/// background it is standard exponential, or smaller where values tie.
namespace untruncate::detect {

/// Quantities of a row whose upper tail is checked: its radius, minus its radius, and its largest
/// standardised value, negated value and absolute value.
inline constexpr Index kRowTails = 5;

struct Exposures {
  Array low, high;  ///< Of each column.
  Array rows;       ///< Of each of the kRowTails.
};

/// The tail that is hardest to explain.
struct EmptyTail {
  enum Kind { kLow, kHigh, kBoth, kOutsideBall, kInsideBall, kAllHigh, kAllLow, kOutsideBox };
  Kind kind = kLow;
  Index column = 0;  ///< For the first three kinds.
  /// Valid for all tails together, by a weighted union bound.
  double pvalue = 1;
};

inline EmptyTail emptiest_tail(const Exposures& exposures) {
  constexpr double kOneSidedShare = 0.3, kSymmetricShare = 0.3, kRangeShare = 0.1, kRowShare = 0.3;
  const Index dim = exposures.low.size();
  EmptyTail worst;
  const auto consider = [&](Index kind, Index column, double pvalue) {
    if (pvalue < worst.pvalue) worst = {static_cast<EmptyTail::Kind>(kind), column, pvalue};
  };
  for (Index c = 0; c < dim; ++c) {
    const double low = exposures.low[c], high = exposures.high[c], both = low + high;
    consider(EmptyTail::kLow, c, std::exp(-low) * 2 * dim / kOneSidedShare);
    consider(EmptyTail::kHigh, c, std::exp(-high) * 2 * dim / kOneSidedShare);
    consider(EmptyTail::kBoth, c, (1 + both) * std::exp(-both) * dim / kRangeShare);
    consider(EmptyTail::kBoth, c, std::exp(-2 * std::min(low, high)) * dim / kSymmetricShare);
  }
  for (Index k = 0; k < kRowTails; ++k) {
    consider(EmptyTail::kOutsideBall + k, 0, std::exp(-exposures.rows[k]) * kRowTails / kRowShare);
  }
  return worst;
}

/// The kRowTails at their largest over the rows that an outline describes.
inline Array row_extremes(const Outline& outline, const Recurrence& basis) {
  double high = -kInfinity, low = -kInfinity;
  for (Index c = 0; c < basis.dim(); ++c) {
    high = std::max(high, (outline.high[c] - basis.shift(0, c)) * basis.scale(0, c));
    low = std::max(low, (basis.shift(0, c) - outline.low[c]) * basis.scale(0, c));
  }
  Array extremes(kRowTails);
  extremes << outline.outer_radius, -outline.inner_radius, high, low, std::max(high, low);
  return extremes;
}

/// Measures exposures against a background. The tails of rows have no closed form, so they are
/// ranked among M draws: the top r of the pooled rows are all draws with a chance below
/// (M / (M + T))^r, which makes r log(1 + T / M) an exposure for any M.
class TailGauge {
 public:
  TailGauge(const Background& background, Recurrence basis, Index n_rows, Generator generator)
      : columns_(background.columns), basis_(std::move(basis)), n_rows_(n_rows) {
    constexpr Index kMaxDraws = 16'384;
    // Whitening draws the radii of a small sample together, so it must act on as many rows here.
    const bool whitened = background.fitted && n_rows <= kMaxDraws;
    const Index size = whitened ? n_rows : kBlockRows;
    for (Index done = 0; done < std::min(20 * n_rows, kMaxDraws); done += size) {
      const Matrix points = whitened ? background.draw(size, generator)
                                     : background.draw_independent(size, generator);
      add_draws(points, background.mixed(points));
    }
    for (auto& draws : draws_) std::sort(draws.begin(), draws.end());
  }

  Exposures exposures(const Outline& outline) const {
    Exposures result{Array(basis_.dim()), Array(basis_.dim()), row_extremes(outline, basis_)};
    const auto exposure = [&](double mass) {
      return -n_rows_ * std::log1p(-std::min(mass, 0.999));
    };
    for (Index c = 0; c < basis_.dim(); ++c) {
      result.low[c] = exposure(columns_[c]->below(outline.low[c]));
      result.high[c] = exposure(columns_[c]->above(outline.high[c]));
    }
    for (Index k = 0; k < kRowTails; ++k) {
      const std::vector<double>& draws = draws_[k];
      // The margin keeps rounding from breaking the ties of a discrete background.
      const double reach = result.rows[k] + 1e-5 * (1 + std::abs(result.rows[k]));
      const auto beyond = draws.end() - std::upper_bound(draws.begin(), draws.end(), reach);
      result.rows[k] = beyond * std::log1p(n_rows_ / static_cast<double>(draws.size()));
    }
    return result;
  }

 private:
  void add_draws(const Matrix& points, const Matrix& mixed) {
    const Index n = points.rows();
    Array radii = Array::Zero(n), z(n);
    Array high = Array::Constant(n, -kInfinity), low = high;
    for (Index c = 0; c < basis_.dim(); ++c) {
      basis_.step(c, 1, points.col(c).data(), nullptr, nullptr, n, z.data());
      radii += z.square();
      basis_.step(c, 1, mixed.col(c).data(), nullptr, nullptr, n, z.data());
      high = high.max(z), low = low.max(-z);
    }
    for (Index i = 0; i < n; ++i) {
      const double tails[] = {radii[i], -radii[i], high[i], low[i], std::max(high[i], low[i])};
      for (Index k = 0; k < kRowTails; ++k) draws_[k].push_back(tails[k]);
    }
  }

  std::vector<std::shared_ptr<Marginal>> columns_;
  Recurrence basis_;
  Index n_rows_;
  std::array<std::vector<double>, kRowTails> draws_;
};

}  // namespace untruncate::detect
