#pragma once

#include "untruncate/solve/psgd_run.hpp"

/// Algorithms 3 and 4 of Lee, Mehrotra and Zampetakis: projected stochastic gradient descent on the
/// likelihood of a family in a set, with gradients from rejection sampling.
namespace untruncate {

struct PsgdOptions {
  /// The number of rows behind the target, which sets how precise the answer must be.
  double rows = 1;
  /// The paper's alpha: a floor under the set's mass.
  double min_mass = 0.01;
  /// Independent runs, of which those that agree are averaged.
  Index repeats = 3;
  /// Draws a step; by default enough that the bias of a noisy path is below the sampling error.
  std::optional<Index> batch_size;
  /// By default half the inverse of the largest curvature.
  std::optional<double> step_size;
  /// Steps a run, of which the last half are averaged; by default as many as convergence takes.
  std::optional<Index> steps;
  Seed seed = 0;
  /// The entries of theta that may move; by default all.
  std::optional<Indices> free = {};
  /// Gives the target at the current theta, where rounding makes it depend on that.
  std::function<Vector(const Vector& theta)> retarget = {};
};

struct PsgdFit {
  Vector theta;
  /// Monte Carlo variance as a share of the sampling variance.
  double monte_carlo_share = 0;
  /// Of each run.
  Index steps = 0;
};

namespace detail {

/// Products with the Hessian, Cov[t], as a sample of points estimates it.
inline Vector times_hessian(const Family& family, const Matrix& points, const Vector& direction) {
  Array energy(points.rows());
  family.energy(direction, points, energy);
  return family.weighted_statistic(points, (energy - energy.mean()) / points.rows());
}

inline double largest_curvature(const Family& family, const Matrix& points, const Vector& mask) {
  Vector direction = mask.cwiseProduct(Vector::LinSpaced(mask.size(), 1, 2));
  for (int k = 0; k < 12; ++k) {
    direction = mask.cwiseProduct(times_hessian(family, points, direction.normalized()));
  }
  return direction.norm();
}

/// The mean of the columns near the one whose median distance to the rest is least, and how many
/// those are. It is close to the truth if most columns are, which boosts the confidence.
inline std::pair<Vector, Index> consensus(const Matrix& answers) {
  const Index count = answers.cols();
  Array nearest;
  double radius = kInfinity;
  for (Index k = 0; k < count; ++k) {
    Array distances(count);
    for (Index j = 0; j < count; ++j) distances[j] = (answers.col(j) - answers.col(k)).norm();
    Array sorted = distances;
    std::sort(sorted.begin(), sorted.end());
    if (k == 0 || sorted[count / 2] < radius) radius = sorted[count / 2], nearest = distances;
  }
  const Vector agree = (nearest <= 5 * radius).cast<double>();
  return {answers * agree / agree.sum(), static_cast<Index>(agree.sum())};
}

/// All runs, advanced a stage at a time.
class Descent {
 public:
  Descent(const Family& family, const Set& set, const Vector& target, const Vector& start,
          const Projection& project, const PsgdOptions& options, const Execution& execution)
      : family_(family),
        target_(target),
        project_(project),
        options_(options),
        execution_(execution.threaded_if(set.thread_safe())),
        mask_(Vector::Constant(start.size(), options.free ? 0 : 1)) {
    for (Index entry : options.free.value_or(Indices())) mask_[entry] = 1;
    batch_ = options.batch_size.value_or(static_cast<Index>(
        std::max({128.0, std::sqrt(mask_.sum() * options.rows), options.rows / 400})));
    // Bounds the time spent crawling towards a maximum that does not exist.
    const double max_proposals = options.steps ? kInfinity : 3e8 + 1000 * options.rows;
    for (Index k = 0; k < options.repeats; ++k) {
      runs_.emplace_back(family, set, start, options.min_mass, max_proposals,
                         Generator(options.seed, k));
    }
  }

  /// Setbacks a step in the last stage.
  double setback_rate() const { return setback_rate_; }

  /// Larger batches calm a path that noise alone takes to a bound.
  void calm() { batch_ *= options_.batch_size ? 1 : 2; }

  /// Takes `steps` steps, at this share of the default step size, and averages them.
  PsgdFit advance(Index steps, double pace) {
    probe_ = runs_[0].draw(kProbeDraws, execution_);
    const double step_size =
        options_.step_size.value_or(0.5 * pace / largest_curvature(family_, probe_, mask_));
    const Array shares = Array::Constant(batch_, 1.0 / batch_);
    Matrix averages = Matrix::Zero(mask_.size(), options_.repeats);
    for_each_chunk(options_.repeats, execution_, [&](Index k) {
      PsgdRun& run = runs_[k];
      Vector target = target_;
      for (Index step = 0; step < steps; ++step) {
        if (options_.retarget && step % kRetargetSteps == 0)
          target = options_.retarget(run.theta());
        const Vector gradient =
            family_.weighted_statistic(run.draw(batch_, execution_), shares) - target;
        run.move(step_size * mask_.cwiseProduct(gradient), project_);
        averages.col(k) += run.theta() / steps;
      }
    });
    setback_rate_ = 0;
    for (Index k = 0; k < options_.repeats; ++k) {
      setback_rate_ += runs_[k].setbacks() / static_cast<double>(steps * options_.repeats);
      runs_[k].set_checkpoint(averages.col(k));
    }
    steps_ += steps;
    const auto [theta, agreeing] = consensus(averages);
    return {theta, options_.rows / (static_cast<double>(batch_) * steps * agreeing), steps_};
  }

  /// The squared distance between two fits, in units of the sampling error of all of theta.
  double separation(const Vector& first, const Vector& second) const {
    const Vector change = first - second;
    return options_.rows * change.dot(times_hessian(family_, probe_, change)) / mask_.sum();
  }

 private:
  static constexpr Index kProbeDraws = 2000, kRetargetSteps = 16;

  const Family& family_;
  const Vector& target_;
  const Projection& project_;
  const PsgdOptions& options_;
  Execution execution_;
  Vector mask_;
  std::vector<PsgdRun> runs_;
  Matrix probe_;
  Index batch_ = 0, steps_ = 0;
  double setback_rate_ = 0;
};

}  // namespace detail

/// Finds the theta in a convex parameter set at which E[t | set] is `target`, the rows' mean of t.
///
/// The paper's step size and count have constants too large to use. Here stages of doubling length
/// and shrinking steps follow each other until two agree to well within the sampling error.
inline PsgdFit fit_by_psgd(const Family& family, const Set& set, const Vector& target, Vector start,
                           const Projection& project, const PsgdOptions& options,
                           const Execution& execution = Execution()) {
  constexpr Index kFirstSteps = 200, kStages = 9;
  constexpr double kAgreement = 0.25, kMaxShare = 0.03, kHarmlessRate = 0.002;
  require(
      options.repeats >= 1 && options.batch_size.value_or(1) >= 1 && options.steps.value_or(2) >= 2,
      "gradient descent needs a run, a draw a step and two steps");
  if (options.free && options.free->empty()) return {start};
  project(start);
  detail::Descent descent(family, set, target, start, project, options, execution);
  if (options.steps) {
    descent.advance(*options.steps / 2, 1);
    return descent.advance(*options.steps - *options.steps / 2, 1);
  }
  // The curvature grows severalfold on the way from the start, so measure it often at first.
  for (Index steps = 4; steps < kFirstSteps; steps *= 2) descent.advance(steps, 0.5);
  PsgdFit last = descent.advance(kFirstSteps, 1);
  for (Index stage = 1, hindered_stages = 0; stage < kStages; ++stage) {
    const PsgdFit fit = descent.advance(kFirstSteps << stage, std::pow(2.0, -0.5 * stage));
    const bool settled = descent.separation(fit.theta, last.theta) <= kAgreement;
    const bool hindered = descent.setback_rate() > kHarmlessRate;
    if (settled && fit.monte_carlo_share <= kMaxShare && !hindered) return fit;
    if (hindered && ++hindered_stages == 4) {
      throw EstimationError(
          std::string("gradient descent keeps meeting the edge of its parameter set") +
          detail::kPsgdAdvice);
    }
    if (hindered) descent.calm();
    last = fit;
  }
  throw EstimationError("gradient descent did not converge in " + std::to_string(last.steps) +
                        " steps; use larger batches, or solver=\"newton\"");
}

}  // namespace untruncate
