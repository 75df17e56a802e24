#pragma once

#include <memory>

#include "untruncate/detect/marginal.hpp"
#include "untruncate/detect/outline.hpp"
#include "untruncate/math/linear.hpp"

namespace untruncate::detect {

/// The law that rows follow when nothing was cut: independent columns, which the statistic reads,
/// and optionally a mixing of them into the correlated columns whose tails are checked.
struct Background {
  std::vector<std::shared_ptr<Marginal>> columns;
  /// A symmetric root of the correlation matrix of a Gaussian; empty for a product law.
  Matrix mixing;
  /// Whether the data were whitened by their own moments, so that every draw must be too.
  bool fitted = false;

  Index dim() const { return static_cast<Index>(columns.size()); }

  Matrix draw_independent(Index n_rows, Generator& generator) const {
    Matrix points(n_rows, dim());
    for (Index c = 0; c < dim(); ++c) columns[c]->draw(generator, points.col(c).data(), n_rows);
    return points;
  }

  /// A sample as the statistic sees it. When fitted, it has the law of the whitened data given
  /// their mean and covariance, whatever the true ones are.
  Matrix draw(Index n_rows, Generator& generator) const {
    Matrix points = draw_independent(n_rows, generator);
    if (!fitted) return points;
    for (Index c = 0; c < dim(); ++c) points.col(c).array() -= points.col(c).mean();
    const Matrix cov = points.transpose() * points;
    return transformed(points, invert_lower(cholesky(cov / static_cast<double>(n_rows))));
  }

  Matrix mixed(const Matrix& points) const {
    return mixing.size() == 0 ? points : transformed(points, mixing);
  }

  Outline outline(const Matrix& points, const Recurrence& basis) const {
    Outline result = outline_of(points, basis, Execution());
    if (mixing.size() > 0) {
      result.low.setConstant(kInfinity), result.high.setConstant(-kInfinity);
      result.widen(mixed(points));
    }
    return result;
  }

 private:
  static Matrix transformed(const Matrix& points, const Matrix& map) {
    Matrix result(points.rows(), points.cols());
    result.noalias() = points * map.transpose();
    return result;
  }
};

}  // namespace untruncate::detect
