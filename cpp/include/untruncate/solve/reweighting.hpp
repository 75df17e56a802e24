#pragma once

#include "untruncate/solve/local_problem.hpp"

namespace untruncate {

struct ReweightingFit {
  Vector theta;
  double log_mass = 0;
  /// Monte Carlo variance as a share of the sampling variance, averaged over the parameters.
  double monte_carlo_share = 0;
  /// The points behind the last step.
  Index points = 0;
};

namespace detail {

/// The outer loop of `fit_by_reweighting`.
class Reweighting {
 public:
  Reweighting(const Family& family, const CloudMaker& make_cloud, const ReweightingOptions& options,
              const Execution& execution)
      : family_(family),
        make_cloud_(make_cloud),
        options_(options),
        execution_(execution),
        n_free_(options.free ? static_cast<Index>(options.free->size()) : family.n_params()),
        sampling_variance_(std::max<Index>(n_free_, 1) / options.rows),
        pilot_(options.least_points) {
    while (pilot_ < 10 * n_free_) pilot_ *= 2;
    most_ = std::max(options.most_points, pilot_), points_ = pilot_;
  }

  ReweightingFit run(Vector target, Vector theta) {
    LocalProblem::Step start{Vector::Zero(theta.size()), Vector()};
    int escapes = 0;
    bool near = false;
    double last_size = kInfinity, stride = 1;
    // A cloud that had to grow to its limit makes each round slow, and is rarely a good sign.
    const Index costly = std::max(most_, 16 * pilot_);
    for (int spent = 0; spent < 200; spent += points_ >= costly ? 10 : 1) {
      if (options_.retarget) target = options_.retarget(theta);
      const LocalProblem local(family_, pilot_cloud(theta), theta, target, options_, execution_);
      const double noise = local.cloud().exact ? 0 : n_free_ / local.cloud().effective_size();
      Refined refined{{}, 0};
      if (near && !local.cloud().exact) {
        refined = refine(local, theta, start);
      } else {
        refined.step = local.solve(local.own(), std::max(1e-3 * noise, 1e-19), start);
      }
      const LocalProblem::Step& step = refined.step;
      const double size = std::abs(step.move.dot(step.response));
      start.multiplier = step.multiplier;
      const bool admitted = family_.admits(theta + step.move);
      // On a constraint, rounding can block the last digits of a step that is already negligible.
      const bool stalled = options_.mass && size < 1e-3 * sampling_variance_ &&
                           std::abs(step.log_mass - std::log(options_.mass->mass)) < 1e-4;
      if (admitted && (step.complete || stalled)) {
        // The pilot's curvature is off by about sqrt(noise), and so is the step that used it.
        const double allowed = options_.tolerance * sampling_variance_;
        const bool done =
            local.cloud().exact
                ? size < 1e-6
                : near && size * noise <= 4 * std::max(allowed, refined.variance) &&
                      (refined.variance <= allowed || !grow(refined.variance / allowed));
        if (done) {
          return {theta + step.move, step.log_mass, refined.variance / sampling_variance_,
                  local.cloud().exact ? local.cloud().size() : points_ * replicates_};
        }
        // With too few points for each parameter, steps overshoot by as much as they correct.
        if (noise > 0.02 && size > 0.25 * last_size) {
          if (pilot_ < most_) {
            pilot_ *= 2;
          } else {
            stride = size > last_size ? std::max(0.7 * stride, 0.3) : std::min(stride, 0.7);
          }
        }
        near = size < 0.3 + noise, escapes = 0, last_size = size;
      } else if (!admitted) {
        // A finite cloud has an optimum even outside the family. If it stays there, so does the
        // true one.
        if (step.complete && escapes % 3 == 1 && pilot_ < most_) pilot_ *= 2;
        if ((escapes += step.complete ? 3 : 1) > 18) throw no_finite_maximum();
      }
      double length = stride;
      while (!family_.admits(theta + 1.25 * length * step.move)) length *= 0.7;
      theta += length * step.move;
    }
    throw EstimationError(
        "the fit did not converge: the likelihood may have no finite maximum. Check "
        "the set and the family, or bound the share kept with min_mass");
  }

 private:
  struct Refined {
    LocalProblem::Step step;
    double variance;
  };

  static EstimationError no_finite_maximum() {
    return EstimationError(
        "the likelihood has no finite maximum: the rows fall off too slowly inside the set for any "
        "member of this family. Try a family with heavier tails, more rows, or bound the share "
        "kept "
        "with min_mass");
  }

  /// Enough points in the set to see the curvature in every direction.
  Cloud pilot_cloud(const Vector& theta) {
    for (;; pilot_ *= 2) {
      Cloud cloud = make_cloud_(theta, pilot_, options_.seed);
      const double effective = cloud.size() > 0 ? cloud.effective_size() : 0;
      const bool enough =
          effective >= 4 * n_free_ && cloud.size() >= std::min<Index>(pilot_, 1000) / 2;
      if (cloud.exact || enough || (pilot_ >= most_ && effective >= 2 * n_free_ + 10)) {
        points_ = std::max(points_, pilot_);
        return cloud;
      }
      if (pilot_ < most_) continue;
      throw EstimationError("the set is too small to hit: " + std::to_string(cloud.size()) +
                            " of " + std::to_string(pilot_) +
                            " points fell in it, an acceptance rate of " +
                            brief(static_cast<double>(cloud.size()) / pilot_) +
                            ". Describe it by linear limits if you can, or set min_mass");
    }
  }

  /// Solves once for each of four independent groups of clouds; their spread is the error.
  Refined refine(const LocalProblem& local, const Vector& theta, LocalProblem::Step step) {
    Matrix moves(theta.size(), kGroups), responses(theta.size(), kGroups);
    double log_mass = 0;
    bool complete = true;
    for (Index group = 0; group < kGroups; ++group) {
      const LocalProblem::Anchor anchor = pooled_anchor(theta);
      step = local.solve(anchor, 0.03 * options_.tolerance * sampling_variance_, step);
      moves.col(group) = step.move, responses.col(group) = step.response;
      log_mass += step.log_mass / kGroups;
      complete = complete && step.complete && std::isfinite(anchor.log_mass);
    }
    if (!complete && points_ < most_) points_ *= 2;
    step = {moves.rowwise().mean(), responses.rowwise().mean(), log_mass, complete,
            step.multiplier};
    moves.colwise() -= step.move;
    return {step, std::abs(moves.cwiseProduct(responses).sum()) / (kGroups * (kGroups - 1))};
  }

  LocalProblem::Anchor pooled_anchor(const Vector& theta) {
    const Index count = replicates_ / kGroups;
    LocalProblem::Anchor sum{Vector::Zero(family_.n_params()), 0};
    for (Index r = 0; r < count; ++r) {
      const Cloud cloud = make_cloud_(theta, points_, substream(options_.seed, ++stream_));
      sum.log_mass += cloud.log_mass / count;
      sum.mean += weighted_statistic(family_, cloud.points, cloud.weights, execution_) / count;
    }
    return sum;
  }

  /// Spends more points, given how many times too large the variance is. False if that is not worth
  /// it.
  bool grow(double excess) {
    // Past about a tenth of a second of points, five times the tolerance is a better bargain.
    const auto wanted = [&] {
      return points_ * replicates_ * family_.dim() > 4e6 ? excess / 5 : excess;
    };
    if (wanted() <= 1 || (points_ >= most_ && replicates_ >= kMostReplicates)) return false;
    for (double cut = 1; cut < std::min(1.3 * wanted(), 300.0); cut *= 2.6) {
      if (points_ < most_) {
        points_ *= 2;
      } else if (replicates_ < kMostReplicates) {
        replicates_ *= 2;
      }
    }
    return true;
  }

  static constexpr Index kGroups = 4, kMostReplicates = 64;
  const Family& family_;
  const CloudMaker& make_cloud_;
  const ReweightingOptions& options_;
  const Execution& execution_;
  Index n_free_;
  double sampling_variance_;
  Index pilot_, most_, points_, replicates_ = kGroups;
  Seed stream_ = 0;
};

}  // namespace detail

/// The maximum-likelihood member of `family` in a known set, given the rows' mean of t(x).
/// It alternates making a cloud and maximising the likelihood on it (Geyer and Thompson 1992), then
/// adds points until the Monte Carlo error is small beside the sampling error. Standardise the rows
/// first, so that Cov[t] is of order one.
inline ReweightingFit fit_by_reweighting(const Family& family, const CloudMaker& make_cloud,
                                         const Vector& mean_of_t, const Vector& start,
                                         const ReweightingOptions& options = {},
                                         const Execution& execution = Execution()) {
  require(family.admits(start), "the starting point is not a member of the family");
  return detail::Reweighting(family, make_cloud, options, execution).run(mean_of_t, start);
}

}  // namespace untruncate
