#pragma once

#include "untruncate/detect/statistic.hpp"
#include "untruncate/detect/tails.hpp"

/// From the sums of a sample to one score, and from the score to a p-value by simulation.
namespace untruncate::detect {

/// Far from the streams of the samplers, so that data simulated with the same seed is independent.
inline constexpr std::uint64_t kFirstStream = std::uint64_t{1} << 62;

/// The parts of the test for one sample.
struct Evidence {
  Vector by_degree;  ///< z_d.
  double spread;  ///< Standard normal in the limit: too much or too little in all columns at once.
  EmptyTail tail;
  double score;  ///< The largest part, each on the scale of a normal deviate.
};

/// Wilson and Hilferty's normal deviate of a standardised chi-square variable. Without it, the
/// degree with the fewest features would set the threshold for all.
inline double normal_deviate(double z, double n_features) {
  const double variance = 2 / (9 * n_features);
  return (std::cbrt(1 + z * std::sqrt(2 / n_features)) - 1 + variance) / std::sqrt(variance);
}

/// The spread is two-sided and overlaps z_2. This margin leaves it half of a degree's share of the
/// false alarms.
inline double two_sided(double z) { return std::abs(z) - 0.5; }

/// `deviate` is the part that `spread` plays in the score.
inline Evidence combine(const Vector& z, const Vector& counts, double spread, double deviate,
                        const EmptyTail& tail) {
  double score = std::max(deviate, -normal_quantile(std::clamp(tail.pvalue, 1e-300, 0.999)));
  for (Index d = 0; d < z.size(); ++d) {
    if (counts[d] > 0) score = std::max(score, normal_deviate(z[d], counts[d]));
  }
  return {z, spread, tail, score};
}

/// Ties count, up to rounding, which keeps p-values valid for discrete laws.
inline bool reaches(double score, double observed) {
  return score >= observed - 1e-9 * (1 + std::abs(observed));
}

/// The test for samples of one size from one background.
class Test {
 public:
  Test(Background background, Statistic statistic, Index n_rows, Seed seed)
      : background_(std::move(background)),
        statistic_(std::move(statistic)),
        gauge_(background_, statistic_.basis(), n_rows, Generator(seed, kFirstStream - 1)),
        n_rows_(n_rows),
        seed_(seed) {}

  Evidence weigh(const Vector& pair_sums, const Outline& outline) const {
    Vector z = statistic_.standardise(pair_sums, n_rows_), counts = statistic_.counts();
    const EmptyTail tail = emptiest_tail(gauge_.exposures(outline));
    const double width = spread(outline);
    if (!background_.fitted) return combine(z, counts, width, two_sided(width), tail);
    // Whitening spends the first two degrees. Truncation thins tails, so only low kurtosis counts.
    z.head(2).setZero(), counts.head(2).setZero();
    for (Index d = 2; d < z.size(); ++d) z[d] = undo_whitening(z[d], d + 1);
    return combine(z, counts, width, -width, tail);
  }

  /// The evidence of the sample with this number, drawn from the background.
  Evidence draw(Index number, const Execution& execution) const {
    Generator generator(seed_, kFirstStream + number);
    const Matrix points = background_.draw(n_rows_, generator);
    return weigh(statistic_.pair_sums(points, execution),
                 background_.outline(points, statistic_.basis()));
  }

  /// Besag and Clifford's (1991) sequential p-value, and the draws that it used. It stops once
  /// `enough` draws have reached `score`.
  std::pair<double, Index> simulate(double score, Index max_draws, Index enough,
                                    const Execution& execution) const {
    // Rounds of about 2 ms a thread repay starting the threads and waste few draws.
    const double cost = statistic_.cost(n_rows_) + 5.0 * n_rows_ * background_.dim();
    const Index round = execution.n_threads() * std::clamp<Index>(2e6 / cost, 1, 32);
    const Execution serial = execution.threaded_if(false);
    Index reached = 0;
    for (Index done = 0; done < max_draws; done += round) {
      Vector scores(std::min(round, max_draws - done));
      for_each_chunk(scores.size(), execution,
                     [&](Index k) { scores[k] = draw(done + k, serial).score; });
      for (Index k = 0; k < scores.size(); ++k) {
        reached += reaches(scores[k], score);
        if (reached == enough) return {enough / (done + k + 1.0), done + k + 1};
      }
    }
    return {(reached + 1.0) / (max_draws + 1.0), max_draws};
  }

 private:
  /// Whitening raises z_3 and z_4 by about 3 sqrt(D / 2) / T and narrows every z_d. Both forms are
  /// fitted to simulations; a simulated p-value is exact whatever their error.
  double undo_whitening(double z, Index degree) const {
    const double t = n_rows_, n_features = statistic_.counts()[degree - 1];
    const double bias = degree <= 4 ? 3 * std::sqrt(n_features / 2) / (t + 5) : 0;
    return (z - bias) / std::pow(1 - background_.dim() / t, 1.5);
  }

  double spread(const Outline& outline) const {
    const double t = n_rows_, n = background_.dim();
    if (background_.fitted) {
      // Mardia's (1974) kurtosis, with its exact mean and variance.
      const double variance = 8 * n * (n + 2) * (t - 3) * (t - n - 1) * (t - n + 1) /
                              ((t + 1) * (t + 1) * (t + 3) * (t + 5));
      return (outline.squared_radii / t - n * (n + 2) * (t - 1) / (t + 1)) / std::sqrt(variance);
    }
    const Recurrence& basis = statistic_.basis();
    const Index n_terms = basis.degree() < 2 ? 0 : (basis.scale.row(1).array() != 0).count();
    return n_terms == 0 ? 0 : outline.spread / std::sqrt(t * n_terms);
  }

  Background background_;
  Statistic statistic_;
  TailGauge gauge_;
  Index n_rows_;
  Seed seed_;
};

/// For each of `n_draws` samples from the background (rows) and each degree (columns), the largest
/// absolute sum of a feature over the root of the number of rows.
inline Matrix simulate_largest_terms(const Background& background, const FeaturePlan& plan,
                                     Index n_rows, Index n_draws, Seed seed,
                                     const Execution& execution) {
  Matrix largest = Matrix::Zero(n_draws, plan.degree());
  for_each_chunk(n_draws, execution, [&](Index draw) {
    Generator generator(seed, kFirstStream + draw);
    const Vector sums = plan.accumulate(background.draw(n_rows, generator), Execution()).features;
    plan.visit_degrees([&](Index index, Index degree) {
      largest(draw, degree - 1) = std::max(largest(draw, degree - 1), std::abs(sums[index]));
    });
  });
  return largest / std::sqrt(n_rows);
}

}  // namespace untruncate::detect
