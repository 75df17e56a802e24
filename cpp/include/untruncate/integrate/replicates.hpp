#pragma once

#include "untruncate/families/gaussian.hpp"
#include "untruncate/integrate/cloud.hpp"
#include "untruncate/math/moments.hpp"

namespace untruncate {

/// Independent estimates whose spread gives the standard error.
inline constexpr Index kLeastReplicates = 8;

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

/// Independent clouds of one law in one set.
struct CloudSource {
  std::function<Cloud(Index budget, Seed seed)> make;
  Index dim, least_points, most_points;
  /// Maps a cloud's moments to the caller's coordinates.
  std::function<Gaussian(const Gaussian&)> restore = [](const Gaussian& own) { return own; };
};

/// Averages replicates, with more points each round, until their spread is within tolerance.
inline TruncatedMoments integrate_replicates(const CloudSource& source,
                                             const IntegrationOptions& options,
                                             const Execution& execution) {
  Index points = source.least_points, replicates = kLeastReplicates;
  for (Seed stream = 0;;) {
    std::vector<TruncatedMoments> parts;
    Index hits = 0;
    for (Index r = 0; r < replicates; ++r) {
      const Cloud cloud = source.make(points, substream(options.seed, stream++));
      if (cloud.exact && cloud.size() == 0) throw EstimationError("the law has no mass in the set");
      hits += cloud.size();
      parts.push_back({cloud.log_mass, 0, {}, {}});
      if (options.with_moments) {
        const Moments own = moments_of(cloud.points, cloud.weights, Mask(), execution);
        parts.back().moments =
            source.restore({own.mean, cloud.size() > 0 ? own.cov() : own.scatter});
      }
      if (cloud.exact) return detail::pool(parts);
    }
    const TruncatedMoments all = detail::pool(parts);
    double error = hits < 100 ? kInfinity : all.log_mass_error;
    if (options.with_moments && hits >= 100) {
      const Vector unit = all.moments.cov.diagonal().cwiseSqrt().cwiseInverse();
      const double spread =
          (unit.asDiagonal() * all.errors.cov * unit.asDiagonal()).norm() / unit.size();
      error = std::max(spread, all.errors.mean.cwiseProduct(unit).maxCoeff());
    }
    const double room = options.max_work / (static_cast<double>(points) * replicates * source.dim);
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
      (points < source.most_points ? points : replicates) *= 2;
    }
  }
}

}  // namespace untruncate
