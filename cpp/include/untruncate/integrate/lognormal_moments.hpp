#pragma once

#include "untruncate/integrate/gaussian_cloud.hpp"
#include "untruncate/integrate/replicates.hpp"

namespace untruncate {

/// The mass of `set` under `logs`, and the mean and covariance there of exp(z).
inline TruncatedMoments lognormal_moments(const Gaussian& logs, const Set& set,
                                          const IntegrationOptions& options = {},
                                          const Execution& execution = Execution()) {
  require(logs.dim() == set.dim(), "the law and the set differ in dimension");
  const GaussianIntegrator integrator(set, execution);
  const auto make = [&](Index budget, Seed seed) {
    Cloud cloud = integrator(logs, budget, seed);
    cloud.points = cloud.points.array().exp();
    return cloud;
  };
  return integrate_replicates(
      {make, set.dim(), integrator.least_points(), integrator.most_points()}, options, execution);
}

}  // namespace untruncate
