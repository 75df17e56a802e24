#pragma once

#include "untruncate/core/errors.hpp"
#include "untruncate/families/family.hpp"
#include "untruncate/integrate/cloud.hpp"
#include "untruncate/math/elementary.hpp"
#include "untruncate/math/moments.hpp"

namespace untruncate {
namespace detail {

inline constexpr Index kCloudChunk = 4 * kBlockRows;

inline Execution for_cloud(const Family& family, Index points, const Execution& execution) {
  return execution.threaded_if(worth_threads(0.5 * points * family.n_params()));
}

/// The sum of `part(first, size)` over the chunks of `n` points.
inline Matrix sum_cloud_chunks(Index n, Index rows, Index cols, const Execution& execution,
                               const std::function<Matrix(Index, Index)>& part) {
  return reduce_chunks(
      count_chunks(n, kCloudChunk), execution, Matrix(Matrix::Zero(rows, cols)),
      [&](Index chunk) {
        return part(chunk * kCloudChunk, std::min(kCloudChunk, n - chunk * kCloudChunk));
      },
      [](Matrix& total, const Matrix& own) { total += own; });
}

}  // namespace detail

/// The sum of weight * t(x) over many points.
inline Vector weighted_statistic(const Family& family, const Block& points, const Array& weights,
                                 const Execution& execution = Execution()) {
  return detail::sum_cloud_chunks(points.rows(), family.n_params(), 1,
                                  detail::for_cloud(family, points.rows(), execution),
                                  [&](Index first, Index size) -> Matrix {
                                    return family.weighted_statistic(points.middleRows(first, size),
                                                                     weights.segment(first, size));
                                  });
}

/// A cloud made for one member of a family, reweighted to stand for nearby members. Its cumulant
/// K(move) = log sum(weight * exp(move . t)) is smooth and exactly convex, whatever the set.
class TiltedCloud {
 public:
  /// With no more parameters than this, t(x) is stored and Hessians are cheap.
  static constexpr Index kFewParams = 20;

  TiltedCloud(const Family& family, Cloud cloud, const Execution& execution)
      : family_(family),
        cloud_(std::move(cloud)),
        execution_(detail::for_cloud(family, cloud_.size(), execution)) {
    if (family.n_params() <= kFewParams) statistics_ = family.statistics(cloud_.points);
  }

  const Cloud& cloud() const { return cloud_; }

  /// K, its gradient E[t] and its Hessian Cov[t]. Infinite where reweighting would leave less than
  /// a quarter of the cloud's information: that is the trust region.
  double cumulant(const Vector& move, Vector& gradient, Matrix* hessian) const {
    const Index n = cloud_.size(), m = family_.n_params();
    constexpr Index kChunk = detail::kCloudChunk;
    const bool stored = statistics_.size() > 0;
    Array weights = Array::Zero(n);
    if (stored) {
      weights.matrix().noalias() = statistics_ * move;
    } else if (!move.isZero(0)) {
      for_each_chunk(count_chunks(n, kChunk), execution_, [&](Index chunk) {
        const Index first = chunk * kChunk, size = std::min(+kChunk, n - first);
        family_.energy(move, cloud_.points.middleRows(first, size), weights.segment(first, size));
      });
    }
    const double peak = weights.maxCoeff();
    for (double& weight : weights) weight = quick_exp(weight - peak);
    const double total = (cloud_.weights * weights).sum();
    if (!((cloud_.weights * weights.square()).sum() < 4 * total * total)) return kInfinity;
    weights *= cloud_.weights / total;
    gradient = stored ? Vector(statistics_.transpose() * weights.matrix())
                      : weighted_statistic(family_, cloud_.points, weights, execution_);
    if (hessian) {
      const Matrix lower =
          detail::sum_cloud_chunks(n, m, m, execution_, [&](Index first, Index size) {
            Matrix t = stored ? Matrix(statistics_.middleRows(first, size))
                              : family_.statistics(cloud_.points.middleRows(first, size));
            const Array roots = weights.segment(first, size).sqrt();
            for (Index p = 0; p < m; ++p)
              t.col(p).array() = roots * (t.col(p).array() - gradient[p]);
            Matrix products = Matrix::Zero(m, m);
            add_cross_products(t, products);
            return products;
          });
      *hessian = lower.selfadjointView<Eigen::Lower>();
    }
    return peak + std::log(total);
  }

 private:
  const Family& family_;
  Cloud cloud_;
  Execution execution_;
  Matrix statistics_;
};

/// Cov[t] in a cloud: the Fisher information of one row.
inline Matrix information(const Family& family, Cloud cloud,
                          const Execution& execution = Execution()) {
  Vector mean;
  Matrix covariance;
  TiltedCloud(family, std::move(cloud), execution)
      .cumulant(Vector::Zero(family.n_params()), mean, &covariance);
  return covariance;
}

}  // namespace untruncate
