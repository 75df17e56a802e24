#pragma once

#include "untruncate/families/gaussian.hpp"
#include "untruncate/math/normal_rows.hpp"

namespace untruncate {

/// Expectation propagation (Minka 2001) for a few rows at once, each known only to lie in a box.
/// A row's law is kept Gaussian: each column in turn is given the mean and variance that it has
/// between its own limits, with what was concluded from those limits before taken out.
class CellPosterior {
 public:
  /// The limits are measured from the law's mean. Equal limits give a value exactly.
  CellPosterior(const Matrix& cov, Matrix lower, Matrix upper)
      : prior_(cov.diagonal()),
        lower_(std::move(lower)),
        upper_(std::move(upper)),
        means_(Matrix::Zero(lower_.rows(), dim())),
        covs_(lower_.rows(), dim() * (dim() + 1) / 2),
        precisions_(means_),
        pulls_(means_),
        anchors_(means_),
        heights_(means_),
        log_mass_(Array::Zero(lower_.rows())) {
    for (Index i = 0; i < dim(); ++i) {
      for (Index j = 0; j <= i; ++j) covs_.col(pair(i, j)).setConstant(cov(i, j));
    }
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      double moved = 0;
      for (Index j = 0; j < dim(); ++j) moved = std::max(moved, update(j, sweep));
      if (moved < kSettled) break;
    }
  }

  const Matrix& means() const { return means_; }
  /// Each row's expected product of two columns.
  auto products(Index i, Index j) const {
    return means_.col(i).cwiseProduct(means_.col(j)) + covs_.col(pair(i, j));
  }
  /// Of each row's box. Along an exact column it is a density.
  const Array& log_mass() const { return log_mass_; }

 private:
  static constexpr int kMostSweeps = 12;
  /// A move of a mean, in its own standard deviations, after which the next would be negligible.
  static constexpr double kSettled = 0.05;
  /// A variance under this share of the law's own is that of an exact value.
  static constexpr double kExact = 1e-10;

  Index dim() const { return prior_.size(); }
  static Index pair(Index i, Index j) { return i < j ? pair(j, i) : i * (i + 1) / 2 + j; }

  static Array log_height(const Array& x, const Array& mean, const Array& precision) {
    return (precision.log() - precision * (x - mean).square()) / 2 - kLogSqrtTwoPi;
  }

  /// Returns the largest move of the column's mean.
  double update(Index j, int sweep) {
    const double least = kExact * prior_[j];
    const Array mean = means_.col(j), variance = covs_.col(pair(j, j)).array().max(least / 2);
    if (variance.maxCoeff() < least) return 0;
    const Array freed = (variance.inverse() - precisions_.col(j).array()).max(1 / prior_[j]);
    const Array centre = (mean / variance - pulls_.col(j).array()) / freed, root = freed.sqrt();
    Array new_mean = lower_.col(j), new_variance = Array::Zero(mean.size());
    Array log_mass;
    if (lower_.col(j) == upper_.col(j)) {
      log_mass = log_height(new_mean, centre, freed);
    } else {
      const Vector from = root * (lower_.col(j).array() - centre);
      const Vector to = root * (upper_.col(j).array() - centre);
      cells_.compute(from, to);
      new_mean = centre + cells_.mean_z / root, new_variance = cells_.var_z / freed;
      log_mass = cells_.log_mass;
    }
    // The stand-in for the column's limits is scaled to give the mass that they do. The old one is
    // taken out at the point where its height is known.
    const auto open = variance >= least;
    if (sweep > 0) {
      const Array at = anchors_.col(j);
      log_mass_ -= open.select(heights_.col(j).array() + log_height(at, centre, freed) -
                                   log_height(at, mean, variance.inverse()),
                               0);
    }
    log_mass_ += open.select(log_mass, 0);
    new_variance = new_variance.max(least / 2);
    anchors_.col(j) = new_mean;
    heights_.col(j) = log_mass + log_height(new_mean, new_mean, new_variance.inverse()) -
                      log_height(new_mean, centre, freed);
    Array shift(mean.size()), shrink(mean.size());
    for (Index r = 0; r < mean.size(); ++r) {
      const double own = new_variance[r];
      precisions_(r, j) = 1 / own - freed[r];
      pulls_(r, j) = new_mean[r] / own - centre[r] * freed[r];
      shift[r] = open[r] ? (new_mean[r] - mean[r]) / variance[r] : 0;
      shrink[r] = open[r] ? (variance[r] - own) / (variance[r] * variance[r]) : 0;
    }
    Matrix links(mean.size(), dim());
    for (Index i = 0; i < dim(); ++i) links.col(i) = covs_.col(pair(i, j));
    for (Index i = 0; i < dim(); ++i) {
      means_.col(i).array() += shift * links.col(i).array();
      new_variance = shrink * links.col(i).array();
      for (Index k = 0; k <= i; ++k) {
        covs_.col(pair(i, k)).array() -= new_variance * links.col(k).array();
      }
    }
    return (shift.abs() * variance.sqrt()).maxCoeff();
  }

  Vector prior_;
  /// Each has a row for each row.
  Matrix lower_, upper_, means_, covs_;
  /// The Gaussian stand-in for each column's limits, and its log height at an anchor.
  Matrix precisions_, pulls_, anchors_, heights_;
  Array log_mass_;
  NormalRows cells_;
};

}  // namespace untruncate
