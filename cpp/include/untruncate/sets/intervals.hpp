#pragma once

#include <algorithm>
#include <cmath>

#include "untruncate/math/interval.hpp"
#include "untruncate/sets/set.hpp"

namespace untruncate {

namespace detail {

/// Membership of numbers in a one-dimensional set.
inline Mask contains_values(const Set& set, const std::vector<double>& values) {
  Mask inside(values.size());
  set.contains(Eigen::Map<const Matrix>(values.data(), inside.size(), 1), inside);
  return inside;
}

/// The edges between neighbouring probes that differ in membership, all bisected together.
inline std::vector<double> bisect_edges(const Set& set, const std::vector<double>& probes) {
  const Mask inside = contains_values(set, probes);
  std::vector<double> in, out;
  for (Index i = 0; i + 1 < inside.size(); ++i) {
    if (inside[i] == inside[i + 1]) continue;
    in.push_back(probes[inside[i] ? i : i + 1]);
    out.push_back(probes[inside[i] ? i + 1 : i]);
  }
  std::vector<double> middle(in.size());
  for (int step = 0; step < 64 && !in.empty(); ++step) {
    for (std::size_t e = 0; e < in.size(); ++e) middle[e] = in[e] / 2 + out[e] / 2;
    const Mask hit = contains_values(set, middle);
    for (Index e = 0; e < hit.size(); ++e) (hit[e] ? in[e] : out[e]) = middle[e];
  }
  return in;
}

}  // namespace detail

/// A one-dimensional set as disjoint intervals in rising order. Edges that the set does not report
/// are looked for near `center`: down to pieces of 0.002 `scale` there, 0.2% of the distance far
/// off.
inline std::vector<Interval> intervals_of(const Set& set, double center, double scale) {
  require(set.dim() == 1, "only a one-dimensional set is a list of intervals");
  const Envelope limits = set.envelope();
  if (limits.exact) {
    Interval only{-kInfinity, kInfinity};
    for (Index i = 0; i < limits.size(); ++i) {
      const double a = limits.lower[i] / limits.normals(i, 0);
      const double b = limits.upper[i] / limits.normals(i, 0);
      only = {std::max(only.lower, std::min(a, b)), std::min(only.upper, std::max(a, b))};
    }
    return only.lower < only.upper ? std::vector<Interval>{only} : std::vector<Interval>{};
  }
  std::vector<double> edges = set.crossings(Vector::Zero(1), Vector::Ones(1));
  std::sort(edges.begin(), edges.end());
  std::vector<double> probes;
  for (int i = -5000; i <= 5000; ++i) probes.push_back(center + scale * std::sinh(i / 500.0));
  for (const double found : detail::bisect_edges(set, probes)) {
    const auto next = std::lower_bound(edges.begin(), edges.end(), found);
    const auto same = [&](double edge) {
      return std::abs(edge - found) <= 64 * kEpsilon * (std::abs(found) + scale);
    };
    const bool known =
        (next != edges.end() && same(*next)) || (next != edges.begin() && same(*std::prev(next)));
    if (!known) edges.insert(next, found);
  }
  edges.insert(edges.begin(), -kInfinity), edges.push_back(kInfinity);
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  probes.clear();
  for (std::size_t i = 0; i + 1 < edges.size(); ++i) {
    const double a = edges[i], b = edges[i + 1];
    const double step = scale + 1e-8 * std::min(std::abs(a), std::abs(b));
    probes.push_back(std::isinf(a) ? (std::isinf(b) ? center : b - step)
                                   : (std::isinf(b) ? a + step : a / 2 + b / 2));
  }
  const Mask inside = detail::contains_values(set, probes);
  std::vector<Interval> intervals;
  for (Index i = 0; i < inside.size(); ++i) {
    if (!inside[i]) continue;
    if (i == 0 || !inside[i - 1]) intervals.push_back({edges[i], edges[i]});
    intervals.back().upper = edges[i + 1];
  }
  return intervals;
}

}  // namespace untruncate
