#pragma once

#include "untruncate/families/family.hpp"
#include "untruncate/families/moment_matching.hpp"
#include "untruncate/math/moments.hpp"
#include "untruncate/math/quadrature.hpp"

namespace untruncate {

/// An exponential family known only by its statistic and a sampler. The rest is found from draws,
/// always with the same seed, so that it varies smoothly with theta.
class SampledFamily : public Family {
 public:
  struct Definition {
    Index dim;
    /// Any member.
    Vector start;
    std::function<Matrix(const Matrix& points)> statistic;
    std::function<Matrix(const Vector& theta, Index count, Seed seed)> sample;
    std::function<bool(const Vector& theta)> admits;
    /// If empty, it is estimated up to a constant that makes it zero at `start`.
    std::function<double(const Vector& theta)> log_partition;
  };

  explicit SampledFamily(Definition definition) : own_(std::move(definition)) {}

  Index dim() const override { return own_.dim; }
  Index n_params() const override { return own_.start.size(); }
  bool admits(const Vector& theta) const override { return own_.admits(theta); }
  Vector mean_statistic(const Vector& theta) const override { return moments(theta).mean; }

  void statistic(const Block& points, MatrixOut out) const override {
    if (points.rows() > 0) out = own_.statistic(points);
  }

  void sample(const Vector& theta, Generator& generator, MatrixOut out) const override {
    out = own_.sample(theta, out.rows(), generator());
  }

  /// Path sampling: the gradient of A is E[t], integrated along the line from `start`.
  double log_partition(const Vector& theta) const override {
    if (own_.log_partition) return own_.log_partition(theta);
    const auto& rule = GaussLegendre<8>::rule();
    const Vector line = theta - own_.start;
    double total = 0;
    for (int k = 0; k < 8; ++k) {
      total += rule.weights[k] * line.dot(moments(own_.start + rule.nodes[k] * line, 4096).mean);
    }
    return total;
  }

  Vector match_moments(const Vector& mean) const override {
    const auto at = [&](const Vector& theta) {
      return admits(theta) ? moments(theta) : ScoreMoments();
    };
    return solve_moments(at, mean, own_.start, 1e-3 * n_params());
  }

 private:
  ScoreMoments moments(const Vector& theta, Index count = 1 << 14) const {
    const Moments of_t = moments_of(statistics(own_.sample(theta, count, 0)));
    return {0, of_t.mean, of_t.cov()};
  }

  Definition own_;
};

}  // namespace untruncate
