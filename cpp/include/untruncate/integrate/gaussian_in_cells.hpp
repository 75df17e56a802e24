#pragma once

#include <numeric>
#include <tuple>

#include "untruncate/integrate/cell_posterior.hpp"
#include "untruncate/integrate/cloud.hpp"
#include "untruncate/integrate/separation.hpp"
#include "untruncate/math/moments.hpp"
#include "untruncate/random/sobol.hpp"

namespace untruncate {

/// Rows that are known only to lie between limits. Equal limits, in every row, make a column exact.
///
/// Propagation is a few percent off where two columns are both in doubt and lean on each other. A
/// sample of such rows is also integrated, and stands for the error of them all.
class Cells {
 public:
  struct Expected {
    Gaussian moments;
    /// The mean over the rows. Along an exact column it is a density.
    double log_mass;
  };

  /// `shares` sum to one. The sample is large enough for so many `rows`, under a law like `rough`.
  Cells(Matrix lower, Matrix upper, Vector shares, const Gaussian& rough, double rows)
      : lower_(std::move(lower)),
        upper_(std::move(upper)),
        shares_(std::move(shares)),
        sd_(rough.cov.diagonal().cwiseSqrt()) {
    require(lower_.cols() == rough.dim() && upper_.cols() == dim() && upper_.rows() == size() &&
                shares_.size() == size(),
            "the limits, the shares and the law do not match");
    for (Index j = 0; j < dim(); ++j) {
      (lower_.col(j) == upper_.col(j) ? exact_ : open_).push_back(j);
    }
    if (rows > 0 && open_.size() > 1) pick(rough, rows);
  }

  /// The E step.
  Expected under(const Gaussian& law, const Execution& execution = Execution()) const {
    require(law.dim() == dim(), "the limits and the law differ in dimension");
    Matrix sums = propagate(law, execution) + integrate(law, execution);
    sums = Matrix(sums.selfadjointView<Eigen::Lower>());
    const Vector shift = sums.col(dim()).head(dim());
    return {{law.mean + shift, sums.topLeftCorner(dim(), dim()) - shift * shift.transpose()},
            sums(dim(), dim())};
  }

  /// By propagation, each row's expected gaps from the law's mean, and then their products, as the
  /// upper triangle row by row.
  Matrix statistics(const Gaussian& law) const {
    require(law.dim() == dim(), "the limits and the law differ in dimension");
    Matrix all(size(), dim() * (dim() + 3) / 2);
    for (Index first = 0; first < size(); first += block_rows()) {
      auto out = all.middleRows(first, std::min(block_rows(), size() - first));
      const CellPosterior rows = posterior(law, first, out.rows());
      out.leftCols(dim()) = rows.means();
      for (Index i = 0, column = dim(); i < dim(); ++i) {
        for (Index j = i; j < dim(); ++j) out.col(column++) = rows.products(i, j);
      }
    }
    return all;
  }

 private:
  /// A row that stands for `share` of all, with a run of quasi-random points of its own.
  struct Pick {
    Index row, first_point, points;
    double share;
  };
  /// Propagation is off by under 0.05% in a row whose doubt is less.
  static constexpr double kLeastDoubt = 0.005;
  static constexpr double kRunsPerRow = 0.03, kFewestRuns = 48, kMostNumbers = 4e6;
  static constexpr Index kRun = 256;

  Index dim() const { return lower_.cols(); }
  Index size() const { return lower_.rows(); }
  /// The rows' covariances should stay in cache.
  Index block_rows() const { return std::clamp<Index>(64'000 / (dim() * dim()), 8, kBlockRows); }

  CellPosterior posterior(const Gaussian& law, Index first, Index count) const {
    return {law.cov, lower_.middleRows(first, count).rowwise() - law.mean.transpose(),
            upper_.middleRows(first, count).rowwise() - law.mean.transpose()};
  }

  /// Each row's squared partial correlations within its box, summed over the pairs of columns.
  Array doubts(const Gaussian& law) const {
    const Matrix precision = invert_positive_definite(law.cov);
    Matrix links = precision.cwiseAbs2(), variances = 12 / (upper_ - lower_).array().square();
    links.diagonal().setZero();
    variances = (variances.rowwise() + precision.diagonal().transpose()).cwiseInverse();
    const Array total = (variances * links).cwiseProduct(variances).rowwise().sum() / 2;
    return (total > kLeastDoubt).select(total.min(1.0), 0);
  }

  /// Systematic sampling by share and doubt, with like rows next to each other.
  void pick(const Gaussian& law, double rows) {
    const Array doubt = doubts(law).sqrt(), need = doubt * shares_.array();
    const Array level = upper_ * sd_.cwiseInverse();
    Indices order;
    for (Index row = 0; row < size(); ++row) {
      if (need[row] > 0) order.push_back(row);
    }
    std::sort(order.begin(), order.end(), [&](Index a, Index b) {
      return std::tuple(doubt[a], level[a], a) < std::tuple(doubt[b], level[b], b);
    });
    const double wanted = std::max(kRunsPerRow * rows, kFewestRuns) * need.sum();
    const double rate = std::min(wanted, kMostNumbers / kRun / open_.size()) / need.sum();
    double reached = 0.5;
    for (const Index row : order) {
      const auto before = static_cast<Index>(reached);
      const double expected = rate * need[row];
      const Index runs = static_cast<Index>(reached += expected) - before;
      if (runs == 0) continue;
      picks_.push_back({row, before * kRun, runs * kRun, shares_[row] / std::min(expected, 1.0)});
      shares_[row] -= picks_.back().share;
    }
  }

  /// Adds up parts that hold, in their lower triangle, the second moments of (gaps from the law's
  /// mean, 1). The corner holds the log mass instead.
  Matrix add_up(Index parts, const Execution& execution,
                const std::function<void(Index part, Matrix& sums)>& add) const {
    constexpr Index kChunk = 8;
    const Matrix zero = Matrix::Zero(dim() + 1, dim() + 1);
    const auto work = [&](Index chunk) {
      Matrix sums = zero;
      for (Index i = chunk * kChunk; i < std::min(parts, (chunk + 1) * kChunk); ++i) add(i, sums);
      return sums;
    };
    return reduce_chunks(count_chunks(parts, kChunk),
                         execution.threaded_if(worth_threads(100.0 * kRun * parts * dim())), zero,
                         work, [](Matrix& total, const Matrix& part) { total += part; });
  }

  Matrix propagate(const Gaussian& law, const Execution& execution) const {
    return add_up(count_chunks(size(), block_rows()), execution, [&](Index block, Matrix& sums) {
      const Index first = block * block_rows(), count = std::min(block_rows(), size() - first);
      const CellPosterior rows = posterior(law, first, count);
      const auto shares = shares_.segment(first, count);
      for (Index i = 0; i < dim(); ++i) {
        sums(dim(), i) += shares.dot(rows.means().col(i));
        for (Index j = 0; j <= i; ++j) sums(i, j) += shares.dot(rows.products(i, j));
      }
      sums(dim(), dim()) += shares.dot(rows.log_mass().matrix());
    });
  }

  /// Of the open columns, in standard deviations of the rough law.
  Vector widths_of(Index row) const {
    return (upper_.row(row) - lower_.row(row)).transpose().cwiseQuotient(sd_)(open_);
  }

  Matrix integrate(const Gaussian& law, const Execution& execution) const {
    const Index open = open_.size();
    const Gaussian known{Vector::Zero(exact_.size()), law.cov(exact_, exact_)};
    const Matrix gain = law.cov(open_, exact_) * invert_positive_definite(known.cov);
    const Matrix cov = law.cov(open_, open_) - gain * law.cov(exact_, open_);
    const Sobol sobol(open, 0);
    return add_up(picks_.size(), execution, [&](Index number, Matrix& sums) {
      const Pick& own = picks_[number];
      const Vector upper = upper_.row(own.row).transpose() - law.mean, given = upper(exact_);
      const Vector lower = lower_.row(own.row).transpose() - law.mean;
      Indices order(open);
      std::iota(order.begin(), order.end(), 0);
      const Vector widths = widths_of(own.row);
      std::stable_sort(order.begin(), order.end(),
                       [&](Index a, Index b) { return widths[a] < widths[b]; });
      const Envelope box{Matrix::Identity(open, open)(order, Eigen::all), lower(open_)(order),
                         upper(open_)(order), true};
      const Separation separation({gain * given, cov}, box, true);
      Matrix uniforms(own.points, open), z(own.points, open), points(own.points, open);
      Array log_weights = Array::Constant(own.points, -std::log(own.points));
      sobol.fill_uniform(own.first_point, uniforms);
      separation.draw(uniforms, z, log_weights);
      separation.to_points().apply(z, points);
      const Cloud cloud = Cloud::from_log_weights(std::move(points), log_weights);
      const Moments inside = moments_of(cloud.points, cloud.weights, Mask());
      Vector mean = Vector::Ones(dim() + 1);
      mean(exact_) = given, mean(open_) = inside.mean;
      Matrix part = mean * mean.transpose();
      part(open_, open_) += inside.cov();
      part(dim(), dim()) = cloud.log_mass;
      if (open < dim()) part(dim(), dim()) += log_density(known, given.transpose())[0];
      sums += own.share * part;
    });
  }

  Matrix lower_, upper_;
  /// What propagation accounts for. A row that stands for others has a negative share.
  Vector shares_;
  Vector sd_;
  Indices exact_, open_;
  std::vector<Pick> picks_;
};

}  // namespace untruncate
