#pragma once

#include "untruncate/sample/family_in_set.hpp"
#include "untruncate/solve/tilted_cloud.hpp"

namespace untruncate {

/// Rows that share a survival set.
struct Group {
  SetPtr set;
  double weight;
};

/// What the clouds of some groups say at one theta.
struct GroupMoments {
  /// Of the score, averaged over the groups by weight.
  ScoreMoments pooled;
  /// A row per group.
  Array log_mass;
  Matrix mean_score;
};

/// The gradient of the log kernel at each point: t(x), unless the family is not exponential.
inline Matrix scores_of(const Family& family, const Vector& theta, const Block& points) {
  const auto* product = dynamic_cast<const Product*>(&family);
  if (!product) return family.statistics(points);
  Matrix scores(points.rows(), family.n_params());
  product->score(theta, points, scores);
  return scores;
}

inline Vector mean_score(const Family& family, const Vector& theta, const Rows& rows,
                         const ConstArray& weights, const Execution& execution = Execution()) {
  const auto add = [&](Vector& part, Index first, MatrixOut block) {
    const Index n = block.rows();
    const Vector own = weights.size() > 0 ? Vector(weights.segment(first, n)) : Vector::Ones(n);
    part.noalias() += scores_of(family, theta, block).transpose() * own;
  };
  return sum_blocks(rows, execution, Vector(Vector::Zero(family.n_params())), add) /
         (weights.size() > 0 ? weights.sum() : static_cast<double>(rows.rows()));
}

/// Shares about `budget` points among the groups by weight, with enough in each to see its shape.
inline GroupMoments group_moments(const Family& family, const Vector& theta,
                                  const std::vector<Group>& groups, Index budget, Seed seed,
                                  const Execution& execution = Execution()) {
  const auto count = static_cast<Index>(groups.size());
  const Index p = family.n_params(), size = std::clamp<Index>(count / 8, 1, 64);
  double total = 0;
  for (const Group& group : groups) total += group.weight;
  GroupMoments all{{}, Array(count), Matrix(count, p)};
  const Execution inner = execution.threaded_if(count == 1);
  const auto work = [&](Index chunk) {
    Matrix part = Matrix::Zero(p, p + 1);
    for (Index g = chunk * size; g < std::min(count, (chunk + 1) * size); ++g) {
      const double share = groups[g].weight / total;
      const CloudMaker clouds = clouds_of(family, *groups[g].set, inner);
      Index points = 64;
      while (points < share * static_cast<double>(budget)) points *= 2;
      Cloud cloud = clouds(theta, points, substream(seed, g));
      while (!cloud.exact && (cloud.size() == 0 || cloud.effective_size() < 20 + 480.0 * share)) {
        if ((points *= 4) > 4 * most_cloud_points(family)) {
          throw EstimationError("the set is too small to hit: the acceptance rate is " +
                                brief(4.0 * cloud.size() / points));
        }
        cloud = clouds(theta, points, substream(seed, g));
      }
      const Moments own = moments_of(scores_of(family, theta, cloud.points), cloud.weights);
      all.log_mass[g] = cloud.log_mass, all.mean_score.row(g) = own.mean;
      part.leftCols(p) += share * own.cov(), part.col(p) += share * own.mean;
    }
    return part;
  };
  const Matrix sums = reduce_chunks(
      count_chunks(count, size), execution.threaded_if(groups[0].set->thread_safe()),
      Matrix(Matrix::Zero(p, p + 1)), work, [](Matrix& sum, const Matrix& part) { sum += part; });
  all.pooled = {0, sums.col(p), sums.leftCols(p)};
  return all;
}

struct ScoringFit {
  Vector theta;
  /// Monte Carlo variance as a share of the sampling variance.
  double monte_carlo_share;
};

/// Fisher scoring on clouds with a fixed seed, for the fits that `fit_by_reweighting` cannot reduce
/// to one statistic and one set: sets that differ by row, and families that are not exponential.
/// `rows_score` gives the rows' mean score at a theta.
inline ScoringFit fit_by_scoring(const Family& family,
                                 const std::function<Vector(const Vector& theta)>& rows_score,
                                 const std::vector<Group>& groups, Vector theta,
                                 double effective_rows, Seed seed,
                                 const Execution& execution = Execution()) {
  const Index p = family.n_params();
  const double sampling_variance = p / effective_rows;
  Index budget = 1 << 13;
  ScoreMoments last;
  const auto excess = [&](const Vector& at) {
    if (!family.admits(at)) return ScoreMoments();
    last = group_moments(family, at, groups, budget, seed, execution).pooled;
    last.mean -= rows_score(at);
    return last;
  };
  theta = solve_moments(excess, Vector::Zero(p), theta, std::max(0.01, sampling_variance));
  budget = std::min(std::max<Index>(std::lround(16 * effective_rows), 1 << 16),
                    most_cloud_points(family));
  theta = solve_moments(excess, Vector::Zero(p), theta, 0.03 * sampling_variance);
  // The score under another seed holds the errors of both.
  seed = substream(seed, ~Seed{0});
  const Vector noise = excess(theta).mean;
  return {theta, noise.dot(Eigen::LLT<Matrix>(last.cov).solve(noise)) / 2 / sampling_variance};
}

}  // namespace untruncate
