#pragma once

#include <numeric>

#include "untruncate/learn/edge.hpp"

namespace untruncate {

/// What a column's values say about how they were recorded.
struct ColumnProfile {
  double median = 0;
  /// The standard deviation as the central quantiles see it.
  double spread = 0;
  /// The values are origin + step * integer; the step is zero when they are not on an even grid.
  double step = 0, origin = 0;
  /// The lowest and highest value if far too many rows hold it, as under censoring; else NaN.
  double low_pile = std::nan(""), high_pile = std::nan("");
};

namespace detail {

struct Tally {
  std::vector<double> values, counts;
};

/// Whether counts zigzag, as they do when values are heaped or were rescaled from a coarser score.
inline bool zigzags(const std::vector<double>& counts) {
  const auto cells = static_cast<Index>(counts.size());
  Index valleys = 0;
  for (Index i = 2; i + 2 < cells; ++i) {
    const double rim =
        std::min(std::max(counts[i - 2], counts[i - 1]), std::max(counts[i + 1], counts[i + 2]));
    valleys += rim - counts[i] > 2.7 * std::sqrt(rim + counts[i]);
  }
  return valleys >= 3 && valleys >= cells / 20;
}

inline void find_grid(const Tally& tally, double rows, double noise, Index fewest_values,
                      ColumnProfile& profile) {
  const auto distinct = static_cast<Index>(tally.values.size());
  if (distinct < fewest_values || distinct > 0.9 * rows) return;
  // Such a column counts rare events: rounding alone would spread it more than it is spread.
  if (*std::max_element(tally.counts.begin(), tally.counts.end()) > 0.85 * rows) return;
  std::vector<double> gaps;
  for (Index i = 1; i < distinct; ++i) gaps.push_back(tally.values[i] - tally.values[i - 1]);
  std::nth_element(gaps.begin(), gaps.begin() + gaps.size() / 8, gaps.end());
  double step = gaps[gaps.size() / 8];
  if (step < 16 * noise) return;
  // Walking outward refines the step before its error can add up to a miscount.
  const double origin = profile.median, reach = 12 * profile.spread;
  const Index middle =
      std::lower_bound(tally.values.begin(), tally.values.end(), origin) - tally.values.begin();
  const auto on_grid = [&](double cells) {
    return std::abs(cells - std::round(cells)) <= 2e-3 + 4 * noise / step;
  };
  for (Index away = 1; away < distinct; ++away) {
    for (const Index i : {middle - away, middle + away}) {
      if (i < 0 || i >= distinct) continue;
      const double cells = (tally.values[i] - origin) / step;
      if (std::abs(cells) > 0.5 && std::abs(cells) * step < reach && on_grid(cells))
        step *= cells / std::round(cells);
    }
  }
  const auto half = static_cast<Index>(std::min(reach / step + 2, 1e5));
  std::vector<double> counts(2 * half + 1);
  Index first = 2 * half, last = 0;
  double off_grid = 0;
  for (Index i = 0; i < distinct; ++i) {
    const double cells = (tally.values[i] - origin) / step;
    if (std::abs(cells) >= half) continue;
    if (!on_grid(cells)) off_grid += tally.counts[i];
    const Index cell = half + std::lround(cells);
    counts[cell] += tally.counts[i], first = std::min(first, cell), last = std::max(last, cell);
  }
  if (off_grid > 0.01 * rows || zigzags({counts.begin() + first, counts.begin() + last + 1}))
    return;
  profile.step = step, profile.origin = origin;
}

/// Whether the first count is far above what the following ones lead up to. Among under `fewest`
/// values it may be the end of a rating scale.
inline bool piled(const std::vector<double>& counts, double rows, bool even, Index fewest) {
  if (static_cast<Index>(counts.size()) < (even ? fewest : 8) || counts[0] < 0.01 * rows)
    return false;
  const double trend = counts[1] * std::min(counts[1] / counts[2], 2.0);
  // Off an even grid, a value further in may be as heaped as the first.
  const double least = even ? counts[1] * std::sqrt(std::min(counts[1] / counts[3], 1.0))
                            : *std::max_element(counts.begin() + 1, counts.begin() + 8);
  // A count under ten may be low by chance, so several are averaged.
  const Index next = std::min<Index>(counts.size() - 1, 6);
  const double usual = std::accumulate(&counts[1], &counts[1] + next, 0.0) / next;
  const double expected = std::max({trend, least, std::min(usual, 10.0)});
  return counts[0] > 1.5 * expected + 4 * std::sqrt(expected);
}

}  // namespace detail

/// Profiles each column from up to 2048 rows. `epsilon` is the precision that they were stored in.
/// A column with under `fewest_values` is taken for a code, and has no grid.
inline std::vector<ColumnProfile> profile_columns(const Rows& rows, double epsilon = kEpsilon,
                                                  Index fewest_values = 4) {
  Matrix sample = spread_rows(rows, 2048);
  const Index n = sample.rows();
  std::vector<ColumnProfile> profiles(rows.cols());
  for (Index j = 0; n > 0 && j < rows.cols(); ++j) {
    double* x = sample.col(j).data();
    std::sort(x, x + n);
    ColumnProfile& profile = profiles[j];
    profile.median = x[n / 2];
    profile.spread =
        std::max((x[n - 1 - n / 4] - x[n / 4]) / 1.349, (x[n - 1 - n / 10] - x[n / 10]) / 2.563);
    const double noise = epsilon * (std::abs(profile.median) + 4 * profile.spread);
    detail::Tally tally;
    for (Index i = 0; i < n; ++i) {
      if (i == 0 || x[i] - x[i - 1] > 2 * noise)
        tally.values.push_back(x[i]), tally.counts.push_back(0);
      ++tally.counts.back();
    }
    detail::find_grid(tally, n, noise, fewest_values, profile);
    const auto piled = [&] {
      return detail::piled(tally.counts, n, profile.step > 0, fewest_values < 4 ? 4 : 8);
    };
    if (piled()) profile.low_pile = x[0];
    std::reverse(tally.counts.begin(), tally.counts.end());
    if (piled()) profile.high_pile = x[n - 1];
  }
  return profiles;
}

}  // namespace untruncate
