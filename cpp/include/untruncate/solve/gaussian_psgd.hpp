#pragma once

#include "untruncate/solve/gaussian_fit.hpp"
#include "untruncate/solve/psgd.hpp"

namespace untruncate {

/// For GaussianFitOptions::solver. fit_gaussian whitens the rows, which is Algorithm 7.
inline GaussianSolver gaussian_psgd(PsgdOptions psgd) {
  return [psgd](const Family& family, const Set& set, const CloudMaker& make_cloud,
                const Vector& target, const Vector& start, const ReweightingOptions& problem,
                const Execution& execution) {
    constexpr Index kMassPoints = 1 << 16;
    require(!problem.mass || problem.mass->at_least, "gradient descent cannot hold the mass fixed");
    PsgdOptions options = psgd;
    options.free = problem.free, options.retarget = problem.retarget;
    const Projection project = gaussian_parameter_set(family.dim(), start, options.min_mass);
    const PsgdFit fit = fit_by_psgd(family, set, target, start, project, options, execution);
    const Index points = std::min(kMassPoints, problem.most_points);
    return ReweightingFit{fit.theta, make_cloud(fit.theta, points, problem.seed).log_mass,
                          fit.monte_carlo_share, points};
  };
}

}  // namespace untruncate
