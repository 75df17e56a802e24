#pragma once

#include <algorithm>
#include <cmath>

#include "untruncate/core/blocks.hpp"

namespace untruncate {

/// What a row beyond the edge costs in log likelihood: a rule is taken to leak about one row in a
/// thousand. A clean edge is mistaken for a stray about as often.
inline constexpr double kStrayCost = 7;

/// At most this many of `n` rows may lie beyond one face.
inline Index most_strays(Index n) { return std::min(std::max<Index>(3, n / 100), n / 8); }

/// How many of the lowest values `count_strays` wants to see.
inline Index edge_window(Index n) {
  return std::min(n, most_strays(n) + std::max<Index>(30, most_strays(n)) + 1);
}

/// How many of the `lowest` (sorted) of `n` values lie beyond the edge. Moving the edge inward
/// gains the rows that the emptied stretch should have held, and costs kStrayCost per row left
/// outside. `step` is the values' grid, if any: tied values say nothing of the density on a finer
/// scale.
inline Index count_strays(const std::vector<double>& lowest, Index n, double step = 0) {
  const Index last = std::min<Index>(lowest.size(), edge_window(n)) - 1;
  Index strays = std::min(most_strays(n), last / 2);
  // Where the density climbs away from the edge, a first look overrates it: look again, nearer.
  for (Index limit = strays + 1; strays > 0 && strays < limit;) {
    limit = strays;
    Index end = std::min(last, limit + std::max<Index>(limit, 30));
    while (step > 0 && end < last && lowest[end + 1] == lowest[end]) ++end;  // The whole cell.
    const double density = (end - limit) / std::max({lowest[end] - lowest[limit], step, 1e-300});
    strays = 0;
    for (Index k = 1; k <= limit; ++k) {
      if (density * (lowest[k] - lowest[strays]) > kStrayCost * (k - strays)) strays = k;
    }
  }
  return strays;
}

/// At most `most` evenly spaced positions, with a jitter that no periodic row order can follow.
inline Indices spread_positions(Index count, Index most) {
  Indices positions(std::min(count, most));
  const double spacing = std::max(static_cast<double>(count) / std::max<Index>(most, 1), 1.0);
  for (Index i = 0; i < std::min(count, most); ++i) {
    const double golden = i * 0.6180339887498949;
    const auto first = static_cast<Index>(i * spacing),
               next = static_cast<Index>((i + 1) * spacing);
    positions[i] = first + static_cast<Index>((golden - std::floor(golden)) * (next - first));
  }
  return positions;
}

inline Matrix spread_rows(const Rows& rows, Index most) {
  if (rows.rows() <= most) return rows;
  Matrix picked(most, rows.cols());
  Index i = 0;
  for (const Index position : spread_positions(rows.rows(), most))
    picked.row(i++) = rows.row(position);
  return picked;
}

}  // namespace untruncate
