#pragma once

#include "untruncate/integrate/cloud.hpp"
#include "untruncate/math/linear.hpp"
#include "untruncate/math/moments.hpp"
#include "untruncate/random/sobol.hpp"
#include "untruncate/sets/set.hpp"

namespace untruncate {

/// Writes the log of an unnormalised density at each point.
using Energy = std::function<void(const Block& points, ArrayOut out)>;

/// A proposal fitted to a density in a set: an affine map of independent coordinates that are
/// nearly normal but have power tails. A log-concave density has tails that are at most
/// exponential, so its ratio to the proposal is bounded. The set must outlive the object.
class FittedProposal {
 public:
  /// Adaptive importance sampling from the given mean and root of the scale matrix. Weights are
  /// flattened while too few points carry them, so the proposal travels to a distant target.
  FittedProposal(Energy energy, const Set& set, Vector mean, Matrix root)
      : energy_(std::move(energy)), set_(set), mean_(std::move(mean)), root_(std::move(root)) {
    Index budget = 2048;
    while (budget < 40 * dim() * dim()) budget *= 2;
    for (int round = 0, settled = 0, misses = 0; settled < 2; ++round) {
      if (round > 300) throw EstimationError("the density has no finite integral");
      auto [points, logs] = weigh(budget, round);
      if (points.rows() < 10 * dim() + 20) {
        // Look harder, and then alternately nearer and further.
        if (budget < 1 << 16)
          budget *= 4;
        else if (++misses <= 24)
          root_ *= std::pow(4.0, misses % 2 ? -misses : misses);
        else
          throw EstimationError("the set is empty or too small to hit: the acceptance rate is 0");
        continue;
      }
      const double enough = std::min(0.2 * points.rows(), 200.0 + 10 * dim());
      Cloud cloud = Cloud::from_log_weights(points, logs);
      const bool arrived = cloud.effective_size() >= enough;
      while (cloud.effective_size() < enough) cloud = Cloud::from_log_weights(points, logs *= 0.7);
      const Moments moments = moments_of(cloud.points, cloud.weights);
      const Vector travel = arrived ? Vector::Zero(dim()) : Vector(moments.mean - mean_);
      root_ = cholesky(moments.cov() + travel * travel.transpose());
      mean_ = moments.mean, settled = arrived ? settled + 1 : 0;
    }
  }

  Index dim() const { return mean_.size(); }
  const Vector& mean() const { return mean_; }
  const Matrix& root() const { return root_; }

  /// Its `log_mass` is the log of the density's integral over the set.
  Cloud cloud(Index budget, Seed seed) const {
    auto [points, logs] = weigh(budget, seed);
    return Cloud::from_log_weights(std::move(points), logs - std::log(budget));
  }

  /// Fills `points` and returns their log weights, whether or not they are in the set.
  Array propose(Generator& generator, MatrixOut points) const {
    Matrix uniforms(points.rows(), dim());
    generator.fill_uniform(uniforms.data(), uniforms.size());
    return transform(uniforms, points);
  }

  /// The greatest log weight among many points of the set.
  double highest_log_weight() const { return weigh(1 << 15, 0).second.maxCoeff(); }

 private:
  /// Each coordinate's quantile function is a blend of the normal's and Student's with two degrees
  /// of freedom, so its slope is the reciprocal of the density.
  Array transform(const Block& uniforms, MatrixOut points) const {
    constexpr double kNormal = 0.8, kStudent = 0.22;
    const Index n = uniforms.rows();
    Matrix z(n, dim());
    Array slopes = Array::Constant(n, root_.diagonal().array().log().sum()), logs(n);
    for (Index j = 0; j < dim(); ++j) {
      const auto u = uniforms.col(j).array();
      auto own = z.col(j).array();
      normal_quantile(u, own);
      const Array stretch = (2 * u * (1 - u)).rsqrt();
      slopes +=
          (kNormal * (own.square() / 2 + kLogSqrtTwoPi).exp() + kStudent * stretch.cube()).log();
      own = kNormal * own + kStudent * (2 * u - 1) * stretch;
    }
    apply_affine(z, root_, mean_, points);
    energy_(points, logs);
    return logs + slopes;
  }

  /// The quasi-random points that fall in the set, and their log weights.
  std::pair<Matrix, Array> weigh(Index budget, Seed seed) const {
    Matrix table(budget, dim() + 1), uniforms;
    const Sobol sobol(dim(), seed);
    for (Index first = 0; first < budget; first += kBlockRows) {
      uniforms.resize(std::min(kBlockRows, budget - first), dim());
      sobol.fill_uniform(first, uniforms);
      MatrixOut part = table.middleRows(first, uniforms.rows());
      part.col(dim()) = transform(uniforms, part.leftCols(dim()));
    }
    const Mask usable =
        contains(set_, table.leftCols(dim())) && table.col(dim()).array().isFinite();
    const Index kept = compact_rows(table, usable);
    return {table.topLeftCorner(kept, dim()), table.col(dim()).head(kept)};
  }

  Energy energy_;
  const Set& set_;
  Vector mean_;
  Matrix root_;
};

}  // namespace untruncate
