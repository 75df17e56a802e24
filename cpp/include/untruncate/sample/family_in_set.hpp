#pragma once

#include "untruncate/integrate/gaussian_cloud.hpp"
#include "untruncate/integrate/replicates.hpp"
#include "untruncate/integrate/restricted_product.hpp"
#include "untruncate/sample/polynomial_family.hpp"

// Any family in any set: the one place that picks a route by the kind of family. The set given
// with a PolynomialFamily must lie within its support.

namespace untruncate {

/// The family, the set and the execution must outlive the result.
inline CloudMaker clouds_of(const Family& family, const Set& set, const Execution& execution) {
  require(family.dim() == set.dim(), "the law and the set differ in dimension");
  return [&](const Vector& theta, Index budget, Seed seed) {
    if (const auto* product = dynamic_cast<const Product*>(&family)) {
      return RestrictedProduct(*product, theta, set).cloud(budget, seed, execution);
    }
    if (const auto* polynomial = dynamic_cast<const PolynomialFamily*>(&family)) {
      return polynomial->cloud_in(theta, set, budget, seed);
    }
    if (const auto* gaussian = dynamic_cast<const GaussianFamily*>(&family)) {
      return GaussianIntegrator(set, execution)(gaussian->law(theta), budget, seed);
    }
    Matrix points(budget, family.dim());
    Generator generator(seed);
    family.sample(theta, generator, points);
    const Index kept = compact_rows(points, contains(set, points, execution));
    return Cloud::from_log_weights(points.topRows(kept), Array::Constant(kept, -std::log(budget)));
  };
}

/// The most points to ask for at once, which keeps a cloud near 16 MB.
inline Index most_cloud_points(const Family& family) {
  Index points = 1 << 19;
  while (points * family.dim() > (1 << 21) && points > 4096) points /= 2;
  return points;
}

/// The mass of `set`, and the mean and covariance within it.
inline TruncatedMoments truncated_moments(const Family& family, const Vector& theta, const Set& set,
                                          const IntegrationOptions& options = {},
                                          const Execution& execution = Execution()) {
  const Index dim = family.dim();
  const CloudMaker clouds = clouds_of(family, set, execution);
  const CloudSource source{[&](Index budget, Seed seed) { return clouds(theta, budget, seed); },
                           dim, 4096, most_cloud_points(family)};
  const auto* product = dynamic_cast<const Product*>(&family);
  if (!product) return integrate_replicates(source, options, execution);
  const RestrictedProduct restricted(*product, theta, set);
  const Gaussian zero{Vector::Zero(dim), Matrix::Zero(dim, dim)};
  TruncatedMoments found = restricted.factorises()
                               ? TruncatedMoments{restricted.log_bound(), 0, zero, zero}
                               : integrate_replicates(source, options, execution);
  for (Index j = 0; options.with_moments && j < dim; ++j) {
    // No cloud can show that a moment is infinite; the column's own range does.
    const auto [mean, variance] = restricted.column(j).mean_and_variance();
    if (restricted.factorises() || std::isinf(mean)) found.moments.mean[j] = mean;
    if (restricted.factorises() || std::isinf(variance)) found.moments.cov(j, j) = variance;
  }
  return found;
}

/// Independent draws.
inline void sample_truncated(const Family& family, const Vector& theta, const Set& set,
                             DrawsOut out, Seed seed, const Execution& execution = Execution()) {
  if (const auto* polynomial = dynamic_cast<const PolynomialFamily*>(&family)) {
    const FittedProposal proposal = polynomial->proposal_in(theta, set);
    return sample_log_concave(proposal, proposal.highest_log_weight(), set, out, seed, execution);
  }
  const auto* product = dynamic_cast<const Product*>(&family);
  if (!product) {
    return sample_by_rejection(family, theta, set, out, seed, execution.threaded_if(false));
  }
  const RestrictedProduct restricted(*product, theta, set);
  const Proposer propose = [&](Generator& generator, MatrixOut points) {
    return restricted.propose(generator, points);
  };
  sample_by_rejection(propose, set, out, seed, execution);
}

}  // namespace untruncate
