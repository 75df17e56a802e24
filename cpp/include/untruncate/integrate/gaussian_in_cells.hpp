#pragma once

#include "untruncate/families/gaussian.hpp"
#include "untruncate/math/normal_rows.hpp"

namespace untruncate {
namespace detail {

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
        pulls_(means_) {
    for (Index i = 0; i < dim(); ++i) {
      for (Index j = 0; j <= i; ++j) covs_.col(pair(i, j)).setConstant(cov(i, j));
    }
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      double moved = 0;
      for (Index j = 0; j < dim(); ++j) moved = std::max(moved, update(j));
      if (moved < kSettled) break;
    }
  }

  /// Adds the weighted second moments of (values, 1) to the lower triangle of `sums`.
  void add_to(Matrix& sums, const Vector& weights) const {
    for (Index i = 0; i < dim(); ++i) {
      const Vector weighted = weights.cwiseProduct(means_.col(i));
      sums(dim(), i) += weighted.sum();
      for (Index j = 0; j <= i; ++j) {
        sums(i, j) += weighted.dot(means_.col(j)) + weights.dot(covs_.col(pair(i, j)));
      }
    }
    sums(dim(), dim()) += weights.sum();
  }

 private:
  static constexpr int kMostSweeps = 12;
  /// A move of a mean, in its own standard deviations, after which the next would be negligible.
  static constexpr double kSettled = 0.05;
  /// A variance under this share of the law's own is that of an exact value.
  static constexpr double kExact = 1e-10;

  Index dim() const { return prior_.size(); }
  static Index pair(Index i, Index j) { return i < j ? pair(j, i) : i * (i + 1) / 2 + j; }

  /// Returns the largest move of the column's mean.
  double update(Index j) {
    const double least = kExact * prior_[j];
    const Array mean = means_.col(j), variance = covs_.col(pair(j, j)).array().max(least / 2);
    if (variance.maxCoeff() < least) return 0;
    const Array freed = (variance.inverse() - precisions_.col(j).array()).max(1 / prior_[j]);
    const Array centre = (mean / variance - pulls_.col(j).array()) / freed, root = freed.sqrt();
    Array new_mean = lower_.col(j), new_variance = Array::Zero(mean.size());
    if (lower_.col(j) != upper_.col(j)) {
      const Vector from = root * (lower_.col(j).array() - centre);
      const Vector to = root * (upper_.col(j).array() - centre);
      cells_.compute(from, to);
      new_mean = centre + cells_.mean_z / root, new_variance = cells_.var_z / freed;
    }
    Array shift(mean.size()), shrink(mean.size());
    for (Index r = 0; r < mean.size(); ++r) {
      const double own = std::max(new_variance[r], least / 2), open = variance[r] >= least;
      precisions_(r, j) = 1 / own - freed[r];
      pulls_(r, j) = new_mean[r] / own - centre[r] * freed[r];
      shift[r] = open ? (new_mean[r] - mean[r]) / variance[r] : 0;
      shrink[r] = open ? (variance[r] - own) / (variance[r] * variance[r]) : 0;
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
  /// Each has a row for each row. The last two hold what each column's limits added to its law.
  Matrix lower_, upper_, means_, covs_, precisions_, pulls_;
  NormalRows cells_;
};

}  // namespace detail

/// The E step for rows that are known only to lie between limits: their moments under `law`.
/// `weights` may be empty.
inline Gaussian moments_in_cells(const Gaussian& law, const Block& lower, const Block& upper,
                                 const ConstArray& weights,
                                 const Execution& execution = Execution()) {
  const Index n = lower.rows(), dim = law.dim();
  require(lower.cols() == dim && upper.cols() == dim && upper.rows() == n &&
              (weights.size() == 0 || weights.size() == n),
          "the limits, the weights and the law do not match");
  // The rows' covariances should stay in cache.
  const Index size = std::clamp<Index>(64'000 / (dim * dim), 8, kBlockRows), chunk_rows = 8 * size;
  const Matrix zero = Matrix::Zero(dim + 1, dim + 1);
  const auto work = [&](Index chunk) {
    Matrix part = zero;
    const Index end = std::min(n, (chunk + 1) * chunk_rows);
    for (Index first = chunk * chunk_rows; first < end; first += size) {
      const Index count = std::min(size, end - first);
      const auto centred = [&](const Block& limits) -> Matrix {
        return limits.middleRows(first, count).rowwise() - law.mean.transpose();
      };
      detail::CellPosterior(law.cov, centred(lower), centred(upper))
          .add_to(part,
                  weights.size() > 0 ? Vector(weights.segment(first, count)) : Vector::Ones(count));
    }
    return part;
  };
  Matrix sums = reduce_chunks(count_chunks(n, chunk_rows),
                              execution.threaded_if(worth_threads(100.0 * n * dim)), zero, work,
                              [](Matrix& total, const Matrix& part) { total += part; });
  sums = Matrix(sums.selfadjointView<Eigen::Lower>()) / sums(dim, dim);
  const Vector shift = sums.col(dim).head(dim);
  return {law.mean + shift, sums.topLeftCorner(dim, dim) - shift * shift.transpose()};
}

}  // namespace untruncate
