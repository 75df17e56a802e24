#pragma once

#include "untruncate/integrate/gaussian_cloud.hpp"
#include "untruncate/integrate/reduction.hpp"

namespace untruncate {

struct IntegrationOptions {
  /// The standard error to aim for: relative for the mass, in the law's own spread for moments.
  double tolerance = 1e-5;
  /// Points times dimensions after which a larger error is reported instead.
  double max_work = 3e7;
  /// Whether the tolerance applies to the moments; they are skipped otherwise.
  bool with_moments = true;
  Seed seed = 0;
};

/// A truncated law's mass and moments, each with its standard error (zero where exact).
struct TruncatedMoments {
  double log_mass = 0, log_mass_error = 0;
  Gaussian moments, errors;
};

namespace detail {

/// Averages independent estimates, weighting each one's moments by its mass.
inline TruncatedMoments pool(const std::vector<TruncatedMoments>& parts) {
  const auto count = static_cast<double>(parts.size());
  double peak = -kInfinity, total = 0;
  for (const auto& part : parts) peak = std::max(peak, part.log_mass);
  for (const auto& part : parts) total += std::exp(part.log_mass - peak);
  const Index dim = parts[0].moments.dim();
  const Gaussian zero{Vector::Zero(dim), Matrix::Zero(dim, dim)};
  TruncatedMoments all{peak + std::log(total / count), 0, zero, zero};
  const auto share = [&](const TruncatedMoments& part) {
    return std::exp(part.log_mass - peak) / total;
  };
  for (const auto& part : parts) all.moments.mean += share(part) * part.moments.mean;
  for (const auto& part : parts) {
    const Vector gap = part.moments.mean - all.moments.mean;
    all.moments.cov += share(part) * (part.moments.cov + gap * gap.transpose());
  }
  for (const auto& part : parts) {
    all.log_mass_error += std::pow(share(part) - 1 / count, 2);
    all.errors.mean += (share(part) * (part.moments.mean - all.moments.mean)).cwiseAbs2();
    all.errors.cov += (share(part) * (part.moments.cov - all.moments.cov)).cwiseAbs2();
  }
  const double unbias = count / std::max(count - 1, 1.0);
  all.log_mass_error = std::sqrt(unbias * all.log_mass_error);
  all.errors = {(unbias * all.errors.mean).cwiseSqrt(), (unbias * all.errors.cov).cwiseSqrt()};
  return all;
}

}  // namespace detail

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
  const GaussianIntegrator integrator(view, execution);
  constexpr Index kLeastReplicates = 8;
  Index points = integrator.least_points(), replicates = kLeastReplicates;
  for (Seed stream = 0;;) {
    std::vector<TruncatedMoments> parts;
    Index hits = 0;
    for (Index r = 0; r < replicates; ++r) {
      const Cloud cloud =
          integrator(Gaussian::standard(dim), points, substream(options.seed, stream++));
      hits += cloud.size();
      parts.push_back({cloud.log_mass, 0, {}, {}});
      if (!options.with_moments) continue;
      const Moments own = moments_of(cloud.points, cloud.weights, Mask(), execution);
      parts.back().moments = cloud.size() > 0 ? reduction.restore({own.mean, own.cov()}) : law;
    }
    const TruncatedMoments all = detail::pool(parts);
    double error = hits < 100 ? kInfinity : all.log_mass_error;
    if (options.with_moments && hits >= 100) {
      const Vector unit = all.moments.cov.diagonal().cwiseSqrt().cwiseInverse();
      const double spread =
          (unit.asDiagonal() * all.errors.cov * unit.asDiagonal()).norm() / law.dim();
      error = std::max(spread, all.errors.mean.cwiseProduct(unit).maxCoeff());
    }
    const double room = options.max_work / (static_cast<double>(points) * replicates * dim);
    if (error <= options.tolerance || room < 2) {
      if (hits >= 10) return all;
      throw EstimationError("the set is empty or too small to hit: " + std::to_string(hits) +
                            " of " + std::to_string(points * replicates) +
                            " points fell in it, an acceptance rate of " +
                            brief(static_cast<double>(hits) / (points * replicates)));
    }
    // Quasi-random error falls about as 1 / points; cautious steps suit the faster product rule.
    const double wanted = std::min({1.3 * error / options.tolerance, room / 2, 16.0});
    for (double grown = 1; grown == 1 || grown < wanted; grown *= 2) {
      (points < integrator.most_points() ? points : replicates) *= 2;
    }
  }
}

}  // namespace untruncate
