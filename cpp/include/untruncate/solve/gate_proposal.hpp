#pragma once

#include "untruncate/families/gaussian.hpp"
#include "untruncate/random/sobol.hpp"

namespace untruncate {

/// Draws `count` points from each of the family members `thetas` and returns them with the log
/// weights of a `Proposal`. Every point is weighted by the whole mixture, so each member bounds
/// the weights where the others have few points.
inline std::pair<Matrix, Array> draw_proposal(const Family& family,
                                              const std::vector<Vector>& thetas, Index count,
                                              Seed seed, const Execution& execution) {
  const Index members = static_cast<Index>(thetas.size()), dim = family.dim();
  const auto* gaussian = dynamic_cast<const GaussianFamily*>(&family);
  Matrix points(members * count, dim);
  Array log_partitions(members);
  for (Index c = 0; c < members; ++c) {
    require(thetas[c].size() == family.n_params() && family.admits(thetas[c]),
            "a proposal needs members of the family");
    log_partitions[c] = family.log_partition(thetas[c]);
  }
  for_each_chunk(members, execution.threaded_if(worth_threads(8.0 * points.size())), [&](Index c) {
    MatrixOut out = points.middleRows(c * count, count);
    if (!gaussian) {
      Generator generator(seed, c);
      return family.sample(thetas[c], generator, out);
    }
    const Gaussian law = gaussian->law(thetas[c]);
    Matrix standard(count, dim);
    Sobol(dim, substream(seed, c)).fill_normal(0, standard);
    apply_affine(standard, cholesky(law.cov), law.mean, out);
  });

  Array log_weights(points.rows());
  for_each_block(points, execution, [&](Index first, MatrixOut block) {
    Array peak = Array::Constant(block.rows(), -kInfinity), sum = Array::Zero(block.rows());
    Matrix densities(block.rows(), members);
    for (Index c = 0; c < members; ++c) {
      family.energy(thetas[c], block, densities.col(c).array());
      densities.col(c).array() -= log_partitions[c];
      peak = peak.max(densities.col(c).array());
    }
    for (Index c = 0; c < members; ++c) sum += (densities.col(c).array() - peak).exp();
    log_weights.segment(first, block.rows()) = -peak - (sum * static_cast<double>(count)).log();
  });
  return {std::move(points), std::move(log_weights)};
}

}  // namespace untruncate
