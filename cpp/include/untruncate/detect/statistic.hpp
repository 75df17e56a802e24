#pragma once

#include "untruncate/detect/cube.hpp"
#include "untruncate/detect/features.hpp"
#include "untruncate/detect/pairs.hpp"

namespace untruncate::detect {

/// The ways to the same sums. Every basis allows the first two.
enum class Route { kFeatures, kProduct, kGaussian, kCube };

/// Measured nanoseconds of one thread, to within a factor of about two.
inline double route_cost(Route route, Index n_rows, Index dim, Index degree) {
  const double rows = n_rows, pairs = rows * (rows + kLaneCount) / 2;
  const double features = count_monomials(dim, degree) - 1;
  switch (route) {
    case Route::kFeatures:
      if (features > kMaxFeatures) return kInfinity;
      return features * (2 + rows * (degree > 2 ? 0.05 : 0.08)) + 1.5 * rows * dim * degree;
    case Route::kProduct:
      return pairs * 0.17 * dim * degree;
    case Route::kGaussian:
      return pairs * (0.3 * degree + 0.05 * dim);
    case Route::kCube:
      if (dim > kMaxCubeColumns) return kInfinity;
      return pairs * (0.5 + 0.002 * dim) + 2 * rows * dim;
  }
  return kInfinity;
}

/// The cheaper of the feature route and the route over pairs that suits the basis.
inline Route cheapest_route(Route over_pairs, Index n_rows, Index dim, Index degree) {
  const auto cost = [&](Route route) { return route_cost(route, n_rows, dim, degree); };
  return cost(Route::kFeatures) < cost(over_pairs) ? Route::kFeatures : over_pairs;
}

/// The U-statistics of one basis by one route, ready to be applied to many samples.
class Statistic {
 public:
  Statistic(Recurrence basis, Route route) : basis_(std::move(basis)), route_(route) {
    require(basis_.degree() >= 1 && basis_.degree() <= kMaxDegree, "degree must be from 1 to 10");
    counts_ = count_features(basis_);
    if (route == Route::kFeatures) plan_.emplace(basis_);
  }

  const Recurrence& basis() const { return basis_; }
  /// The number of features of each degree.
  const Vector& counts() const { return counts_; }
  double cost(Index n_rows) const {
    return route_cost(route_, n_rows, basis_.dim(), basis_.degree());
  }

  /// The sum of K_d over all pairs of distinct rows, for each degree.
  Vector pair_sums(const Rows& rows, const Execution& execution) const {
    require(rows.cols() == basis_.dim(), "the rows and the basis differ in their columns");
    if (plan_) return plan_->pair_sums(plan_->accumulate(rows, execution));
    const Execution shared = execution.threaded_if(worth_threads(cost(rows.rows())));
    if (route_ == Route::kCube) return sum_cube_pairs(basis_, rows, shared);
    return sum_tiles(tile_kernel(), basis_, rows, shared);
  }

  /// Scales pair sums to mean 0 and variance 1 under the background: z_d.
  Vector standardise(const Vector& pair_sums, Index n_rows) const {
    const double pairs = 0.5 * n_rows * (n_rows - 1.0);
    Vector z = Vector::Zero(counts_.size());
    for (Index d = 0; d < z.size(); ++d) {
      if (counts_[d] > 0) z[d] = pair_sums[d] / std::sqrt(pairs * counts_[d]);
    }
    return z;
  }

  /// Cuts the rows into batches of `size`. Entry (a, b) of matrix d - 1 is the sum of K_d over the
  /// pairs with one row in batch a and the other in batch b; the diagonal is 0.
  std::vector<Matrix> batch_kernels(const Rows& rows, Index size,
                                    const Execution& execution) const {
    const Index n_batches = rows.rows() / size;
    std::vector<Matrix> kernels(basis_.degree(), Matrix::Zero(n_batches, n_batches));
    if (plan_) {
      add_feature_kernels(rows, size, execution, kernels);
    } else {
      add_tile_kernels(rows, size, execution, kernels);
    }
    for (Matrix& kernel : kernels) {
      for (Index a = 0; a < n_batches; ++a) {
        for (Index b = 0; b < a; ++b) kernel(b, a) = kernel(a, b);
        kernel(a, a) = 0;
      }
    }
    return kernels;
  }

 private:
  TileKernel tile_kernel() const {
    return route_ == Route::kGaussian ? add_gaussian_tile : add_product_tile;
  }

  void add_feature_kernels(const Rows& rows, Index size, const Execution& execution,
                           std::vector<Matrix>& kernels) const {
    const Matrix sums = plan_->batch_sums(rows, size, execution);
    std::vector<Indices> members(kernels.size());
    plan_->visit_degrees([&](Index index, Index degree) { members[degree - 1].push_back(index); });
    for_each_chunk(basis_.degree(), execution, [&](Index d) {
      Matrix part(sums.rows(), members[d].size());
      for (Index k = 0; k < part.cols(); ++k) part.col(k) = sums.col(members[d][k]);
      kernels[d].noalias() = part * part.transpose();
    });
  }

  void add_tile_kernels(const Rows& rows, Index size, const Execution& execution,
                        std::vector<Matrix>& kernels) const {
    Matrix points(rows.rows(), rows.cols());
    copy_rows(rows, 0, points);
    for_each_chunk(rows.rows() / size, execution, [&](Index a) {
      for (Index b = 0; b < a; ++b) {
        execution.poll();
        Vector sums = Vector::Zero(basis_.degree());
        tile_kernel()(basis_, points.middleRows(a * size, size), points.middleRows(b * size, size),
                      false, sums);
        for (Index d = 0; d < sums.size(); ++d) kernels[d](a, b) = sums[d];
      }
    });
  }

  Recurrence basis_;
  Route route_;
  Vector counts_;
  std::optional<FeaturePlan> plan_;
};

}  // namespace untruncate::detect
