#pragma once

#include <optional>

#include "untruncate/solve/minimize.hpp"
#include "untruncate/solve/tilted_cloud.hpp"

namespace untruncate {

/// What is known of the set's mass: its value, or a floor under it.
struct MassConstraint {
  double mass;
  bool at_least = false;
};

struct ReweightingOptions {
  /// The effective number of rows, which says how much Monte Carlo error is negligible.
  double rows = 1e4;
  /// The Monte Carlo variance to aim for, as a share of the sampling variance.
  double tolerance = 0.004;
  /// The entries of theta that may move; all of them when absent.
  std::optional<Indices> free;
  std::optional<MassConstraint> mass;
  /// For rows that are observed coarsely: the mean of E[t | row, theta], which replaces the target.
  std::function<Vector(const Vector& theta)> retarget;
  Index least_points = 2048, most_points = 1 << 18;
  Seed seed = 0;
};

namespace detail {

/// The likelihood near `origin`, as one cloud sees it.
class LocalProblem {
 public:
  /// E[t] and the log mass at the origin, from this cloud or from a better one.
  struct Anchor {
    Vector mean;
    double log_mass;
  };
  struct Step {
    Vector move;
    /// What `move` does to the cloud's E[t]. Their product is its squared size in standard errors
    /// of one row.
    Vector response;
    double log_mass = 0;
    /// False when the trust region cut it short.
    bool complete = false;
    /// Of the mass constraint.
    double multiplier = 0;
  };

  LocalProblem(const Family& family, Cloud cloud, const Vector& origin, const Vector& target,
               const ReweightingOptions& options, const Execution& execution)
      : family_(family),
        tilted_(family, std::move(cloud), execution),
        origin_(origin),
        target_(target),
        options_(options),
        execution_(execution),
        own_{weighted_statistic(family, tilted_.cloud().points, tilted_.cloud().weights, execution),
             tilted_.cloud().log_mass},
        origin_partition_(family.log_partition(origin)) {
    for (Index p = 0; p < family.n_params(); ++p) free_.push_back(p);
    if (options.free) free_ = *options.free;
  }

  const Anchor& own() const { return own_; }
  const Cloud& cloud() const { return tilted_.cloud(); }

  /// Maximises the likelihood. A better `anchor` corrects the cloud's error to first order, as a
  /// control variate, so that a small cloud need only supply the curvature.
  Step solve(const Anchor& anchor, double tolerance, Step step) const {
    Terms terms{anchor, target_, step.multiplier, 10};
    const bool few = family_.n_params() <= TiltedCloud::kFewParams;
    const double slack = few ? 1e-8 : std::max(1e-8, std::sqrt(tolerance) / 10);
    // The mass term is stiff, and a quasi-Newton method overshoots until it has learned that.
    const MinimizeOptions limits = few             ? MinimizeOptions{50, 1e-19, 1}
                                   : options_.mass ? MinimizeOptions{200, slack * slack, 8}
                                                   : MinimizeOptions{200, tolerance, 1};
    const Objective objective = [&](const Vector& x, Vector& gradient, Matrix* hessian) {
      execution_.poll();
      return loss(terms, x, gradient, hessian);
    };
    // Each pass is a step of EM on the target, or of the method of multipliers on the mass.
    for (int pass = 0; pass < 60; ++pass) {
      const Vector start = step.move(free_);
      const Minimum found =
          few ? newton(objective, start, limits) : quasi_newton(objective, start, limits);
      step = {expand(found.x), terms.response, terms.log_mass, false, terms.multiplier};
      if (found.status == Minimum::Status::blocked || !std::isfinite(found.value)) break;
      step.complete = true;
      if (!family_.admits(origin_ + step.move)) break;
      if (options_.retarget) {
        const Vector next = options_.retarget(origin_ + step.move);
        step.complete = (next - terms.target).squaredNorm() <= std::max(tolerance, 1e-16);
        terms.target = next;
      }
      if (options_.mass) {
        const double pull = terms.pull(*options_.mass);
        step.complete =
            step.complete && std::abs(pull - terms.multiplier) <= slack * terms.stiffness;
        terms.multiplier = pull, terms.stiffness = std::min(3 * terms.stiffness, 1e6);
      } else {
        step.log_mass = log_mass_at(anchor, origin_ + step.move, terms.cumulant);
      }
      if (step.complete) break;
    }
    return step;
  }

 private:
  struct Terms {
    const Anchor& anchor;
    Vector target;
    double multiplier, stiffness;
    /// At the point last evaluated.
    double cumulant = 0, log_mass = 0;
    Vector response = Vector::Zero(target.size());

    double pull(const MassConstraint& known) const {
      const double force = multiplier - stiffness * (log_mass - std::log(known.mass));
      return known.at_least ? std::max(force, 0.0) : force;
    }
  };

  Vector expand(const Vector& x) const {
    Vector move = Vector::Zero(family_.n_params());
    move(free_) = x;
    return move;
  }

  double log_mass_at(const Anchor& anchor, const Vector& theta, double cumulant) const {
    return anchor.log_mass + origin_partition_ + cumulant - family_.log_partition(theta);
  }

  /// The Hessian of the log partition, by differences on whichever side stays in the family.
  Matrix untruncated_information(const Vector& theta) const {
    const Vector mean = family_.mean_statistic(theta);
    Matrix information(theta.size(), theta.size());
    for (Index p = 0; p < theta.size(); ++p) {
      double step = 1e-7;
      while (!family_.admits(theta + step * Vector::Unit(theta.size(), p))) step /= -2;
      information.col(p) =
          (family_.mean_statistic(theta + step * Vector::Unit(theta.size(), p)) - mean) / step;
    }
    return information;
  }

  /// Minus the mean log likelihood, up to a constant, plus the augmented Lagrangian's term.
  double loss(Terms& terms, const Vector& x, Vector& gradient, Matrix* hessian) const {
    const Vector move = expand(x), correction = terms.anchor.mean - own_.mean;
    if (options_.mass && !family_.admits(origin_ + move)) return kInfinity;
    Vector mean;
    const double cumulant = tilted_.cumulant(move, mean, hessian) + move.dot(correction);
    if (!std::isfinite(cumulant)) return kInfinity;
    terms.cumulant = cumulant, terms.response = mean - own_.mean, mean += correction;
    double value = cumulant - move.dot(terms.target);
    Vector slope = mean - terms.target;
    if (options_.mass) {
      const Vector theta = origin_ + move;
      terms.log_mass = log_mass_at(terms.anchor, theta, cumulant);
      const double pull = terms.pull(*options_.mass);
      const Vector mass_slope = mean - family_.mean_statistic(theta);
      value += pull * pull / (2 * terms.stiffness);
      slope -= pull * mass_slope;
      if (hessian && (pull > 0 || !options_.mass->at_least)) {
        *hessian += pull * (untruncated_information(theta) - *hessian);
        for (Index p = 0; p < slope.size(); ++p)
          hessian->col(p) += terms.stiffness * mass_slope[p] * mass_slope;
      }
    }
    gradient = slope(free_);
    if (hessian && options_.free) *hessian = (*hessian)(free_, free_).eval();
    return value;
  }

  const Family& family_;
  TiltedCloud tilted_;
  Vector origin_, target_;
  const ReweightingOptions& options_;
  const Execution& execution_;
  Anchor own_;
  double origin_partition_;
  Indices free_;
};

}  // namespace detail
}  // namespace untruncate
