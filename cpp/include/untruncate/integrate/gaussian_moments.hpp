#pragma once

#include "untruncate/integrate/gaussian_mass.hpp"
#include "untruncate/integrate/reduction.hpp"
#include "untruncate/integrate/replicates.hpp"

namespace untruncate {

/// The mass of `set` under `law`, and the mean and covariance within it.
inline TruncatedMoments truncated_moments(const Gaussian& law, const Set& set,
                                          const IntegrationOptions& options = {},
                                          const Execution& execution = Execution()) {
  require(law.dim() == set.dim(), "the law and the set differ in dimension");
  const Gaussian no_error{Vector::Zero(law.dim()), Matrix::Zero(law.dim(), law.dim())};
  if (law.dim() == 1) {
    const MassAndMoments line = gaussian_line(law.mean[0], std::sqrt(law.cov(0, 0)), set).moments();
    return {line.log_mass,
            0,
            {Vector::Constant(1, line.mean), Matrix::Constant(1, 1, line.variance)},
            no_error};
  }
  const Reduction reduction(law, set.forms());
  const Index dim = reduction.dim();
  if (dim == 0) {
    if (contains(set, law.mean.transpose())[0]) return {0, 0, law, no_error};
    throw EstimationError("the set is empty: the acceptance rate is 0");
  }
  const AffineView view = reduction.view(set);
  if (dim == 1) {
    const TruncatedMoments line = truncated_moments(Gaussian::standard(1), view);
    return {line.log_mass, 0, reduction.restore(line.moments), no_error};
  }
  if (const Envelope limits = view.envelope(); limits.exact && !options.with_moments) {
    const Separation separation(Gaussian::standard(dim), limits);
    if (separation.exact() && separation.tilted())
      return separated_mass(separation, options, execution);
  }
  const GaussianIntegrator integrator(view, execution);
  const CloudSource source{
      [&](Index budget, Seed seed) { return integrator(Gaussian::standard(dim), budget, seed); },
      dim, integrator.least_points(), integrator.most_points(),
      [&](const Gaussian& own) { return reduction.restore(own); }};
  return integrate_replicates(source, options, execution);
}

}  // namespace untruncate
