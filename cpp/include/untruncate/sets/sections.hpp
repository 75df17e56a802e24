#pragma once

#include <cmath>

#include "untruncate/sets/set.hpp"

namespace untruncate {

/// For each row, the values of the last coordinate that keep it in a set: a column per interval.
/// Rows with fewer intervals than others have the rest empty, with lower >= upper.
struct Sections {
  Matrix lower, upper;
};

namespace detail {

inline Sections flat_sections(const Envelope& limits, const Rows& rows) {
  const Index n = rows.rows(), last = rows.cols() - 1;
  Sections sections{Matrix::Constant(n, 1, -kInfinity), Matrix::Constant(n, 1, kInfinity)};
  for (Index face = 0; face < limits.size(); ++face) {
    const double rate = limits.normals(face, last);
    if (rate == 0) continue;
    Array rest = Array::Zero(n);
    for (Index j = 0; j < last; ++j) rest += limits.normals(face, j) * rows.col(j).array();
    const Array a = (limits.lower[face] - rest) / rate, b = (limits.upper[face] - rest) / rate;
    sections.lower = sections.lower.array().max(a.min(b));
    sections.upper = sections.upper.array().min(a.max(b));
  }
  return sections;
}

/// Appends to `edges[i]`, in rising order, where row i of `block` enters and leaves the set.
inline void probe_sections(const Set& set, Matrix block, double scale, std::vector<double>* edges) {
  constexpr int kReach = 48;
  const Index n = block.rows(), last = block.cols() - 1;
  const Vector own = block.col(last);
  const auto offset = [&](int k) { return scale * std::sinh(k / 10.0); };
  struct Bracket {
    Index row;
    double in, out;
  };
  std::vector<Bracket> brackets;
  Mask before(n), inside(n);
  for (int k = -kReach; k <= kReach; ++k, before = inside) {
    block.col(last) = own.array() + offset(k);
    set.contains(block, inside);
    for (Index i = 0; i < n; ++i) {
      if (k == -kReach && inside[i]) edges[i].push_back(-kInfinity);
      if (k == -kReach || inside[i] == before[i]) continue;
      brackets.push_back({i, own[i] + offset(k - before[i]), own[i] + offset(k - inside[i])});
    }
  }
  const auto count = static_cast<Index>(brackets.size());
  Matrix points(count, block.cols());
  for (Index b = 0; b < count; ++b) points.row(b) = block.row(brackets[b].row);
  Mask hit(count);
  for (int step = 0; step < 36 && count > 0; ++step) {
    for (Index b = 0; b < count; ++b) points(b, last) = brackets[b].in / 2 + brackets[b].out / 2;
    set.contains(points, hit);
    for (Index b = 0; b < count; ++b) (hit[b] ? brackets[b].in : brackets[b].out) = points(b, last);
  }
  for (const Bracket& bracket : brackets) edges[bracket.row].push_back(bracket.out);
  for (Index i = 0; i < n; ++i) {
    if (inside[i]) edges[i].push_back(kInfinity);
  }
}

}  // namespace detail

/// Flat faces are solved for; those that do not involve the last coordinate are left out. Other
/// edges are searched for around each row's own value: pieces wider than 0.1 `scale`, or than a
/// tenth of their distance, are found out to 60 `scale`.
inline Sections sections_of(const Set& set, const Rows& rows, double scale,
                            const Execution& execution = Execution()) {
  require(rows.cols() == set.dim(), "the rows and the set differ in dimension");
  if (const Envelope limits = set.envelope(); limits.exact) {
    return detail::flat_sections(limits, rows);
  }
  const Index n = rows.rows(), size = set.thread_safe() ? kBlockRows : kChunkRows;
  std::vector<std::vector<double>> edges(n);
  for_each_chunk(count_chunks(n, size), execution.threaded_if(set.thread_safe()), [&](Index chunk) {
    const Index first = chunk * size;
    detail::probe_sections(set, rows.middleRows(first, std::min(size, n - first)), scale,
                           &edges[first]);
  });
  std::size_t most = 2;
  for (const auto& row : edges) most = std::max(most, row.size());
  Sections sections{Matrix::Zero(n, most / 2), Matrix::Zero(n, most / 2)};
  for (Index i = 0; i < n; ++i) {
    for (std::size_t e = 0; e < edges[i].size(); ++e) {
      (e % 2 == 0 ? sections.lower : sections.upper)(i, e / 2) = edges[i][e];
    }
  }
  return sections;
}

}  // namespace untruncate
