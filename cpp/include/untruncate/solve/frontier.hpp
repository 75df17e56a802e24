#pragma once

#include <algorithm>
#include <cmath>

#include "untruncate/core/errors.hpp"
#include "untruncate/core/parallel.hpp"
#include "untruncate/random/generator.hpp"

namespace untruncate {

/// A plane under nearly all of some points.
struct Frontier {
  Vector coefficients;
  /// The points that it passes through, one per coefficient.
  Indices support;
};

/// Maximises pull . g - sum(max(0, features_i . g - heights_i)), a tilted quantile regression. If
/// `pull` is k times a weighted mean of the features, about k points end up below the plane; for
/// k < 1 none does, and it is the facet of the lower convex hull beneath that mean.
///
/// The simplex method of Barrodale and Roberts (1973), from g = 0. Features and heights should be
/// of order one.
inline Frontier lower_frontier(const Block& features, const ConstArray& heights, const Vector& pull,
                               const Execution& execution = Execution()) {
  const Index n = features.rows(), q = features.cols();
  require(heights.size() == n && pull.size() == q, "a frontier's inputs do not match in size");
  // A fixed jitter breaks ties, on which the simplex method could cycle.
  Array gaps(n);
  Generator(0).fill_uniform(gaps.data(), n);
  gaps = heights + 1e-11 * gaps;
  Mask below = gaps < 0;
  Vector gradient = features.transpose() * below.cast<double>().matrix() - pull;
  const auto flip = [&](Index i) {
    below[i] = !below[i];
    gradient += (below[i] ? 1.0 : -1.0) * features.row(i).transpose();
  };
  // Column j of `moves` lifts the plane by one at support point j and holds it at the others.
  Matrix moves = Matrix::Identity(q, q);
  Frontier frontier{Vector::Zero(q), Indices(q, -1)};
  std::vector<std::pair<double, Index>> crossings;
  for (Index pivot = 0; pivot < 1000 + 200 * q; ++pivot) {
    execution.poll();
    const Vector slopes = moves.transpose() * gradient;
    Index j = pivot;
    if (pivot >= q) {
      const Array rises = (slopes.array() + 1).min(-slopes.array());
      if (rises.minCoeff() > -1e-9) return frontier;
      (rises / moves.colwise().norm().transpose().array()).minCoeff(&j);
    }
    const Index released = frontier.support[j];
    const double sign = slopes[j] > 0 ? -1 : 1;
    double slope = sign * slopes[j] + (released >= 0 && sign > 0);
    Array rates = sign * (features * moves.col(j));
    for (const Index i : frontier.support) {
      if (i >= 0) rates[i] = 0;
    }
    crossings.clear();
    const double negligible = 1e-9 * moves.col(j).norm();
    for (Index i = 0; i < n; ++i) {
      if ((below[i] ? -rates[i] : rates[i]) > negligible) {
        crossings.emplace_back(-gaps[i] / rates[i], i);
      }
    }
    std::make_heap(crossings.begin(), crossings.end());
    for (;; crossings.pop_back()) {
      if (crossings.empty()) throw EstimationError("the rows do not determine an edge");
      std::pop_heap(crossings.begin(), crossings.end());
      slope += std::abs(rates[crossings.back().second]);
      if (slope >= -1e-12) break;
      flip(crossings.back().second);
    }
    const double length = -crossings.back().first;
    const Index entering = crossings.back().second;
    frontier.coefficients += sign * length * moves.col(j);
    gaps -= length * rates;
    if (below[entering]) flip(entering);
    if (released >= 0) gaps[released] = -sign * length;
    if (released >= 0 && sign > 0) flip(released);
    frontier.support[j] = entering;
    const Vector lifts = moves.transpose() * features.row(entering).transpose();
    moves.col(j) /= lifts[j];
    for (Index k = 0; k < q; ++k) {
      if (k != j) moves.col(k) -= lifts[k] * moves.col(j);
    }
  }
  throw EstimationError("the search for an edge did not converge");
}

}  // namespace untruncate
