#pragma once

#include "untruncate/families/moment_matching.hpp"
#include "untruncate/sample/log_concave.hpp"

namespace untruncate {

/// Density exp(sum of theta_k prod_j x_j^exponents(k, j)) on a support. Nothing about it has a
/// closed form, so it stands on the integrator and the sampler. Coordinates should be of order one.
class PolynomialFamily : public Family {
 public:
  PolynomialFamily(Eigen::MatrixXi exponents, SetPtr support)
      : exponents_(std::move(exponents)), support_(std::move(support)) {
    require(exponents_.cols() == support_->dim() && exponents_.minCoeff() >= 0,
            "the exponents need one column per dimension, and cannot be negative");
    // Far points in many directions, the axes and their pairwise diagonals among them.
    const Index d = dim();
    Matrix far = Matrix::Zero(1024 + 4 * d * d, d);
    Sobol(d, 0).fill_normal(0, far.topRows(1024));
    for (Index k = 0; k < 4 * d * d; ++k) {
      far(1024 + k, k / 4 % d) = k & 1 ? 1 : -1, far(1024 + k, k / 4 / d) = k & 2 ? 1 : -1;
    }
    far *= 1e8;
    const Index kept = compact_rows(far, contains(*support_, far));
    far_statistics_ = statistics(far.topRows(kept));
  }

  Index dim() const override { return exponents_.cols(); }
  Index n_params() const override { return exponents_.rows(); }

  void statistic(const Block& points, MatrixOut out) const override {
    out.setOnes();
    for (Index k = 0; k < n_params(); ++k) {
      for (Index j = 0; j < dim(); ++j) {
        for (int power = 0; power < exponents_(k, j); ++power) {
          out.col(k).array() *= points.col(j).array();
        }
      }
    }
  }

  /// The density must have died out at the far points of the support.
  bool admits(const Vector& theta) const override {
    return theta.allFinite() && ((far_statistics_ * theta).array() < -100).all();
  }

  double log_partition(const Vector& theta) const override { return member(theta)->log_partition; }
  Vector mean_statistic(const Vector& theta) const override { return moments(theta).mean; }

  Vector match_moments(const Vector& mean) const override {
    const auto at = [&](const Vector& theta) {
      return admits(theta) ? moments(theta) : ScoreMoments();
    };
    return solve_moments(at, mean, guess(), 1e-4);
  }

  void sample(const Vector& theta, Generator& generator, MatrixOut out) const override {
    const auto own = member(theta);
    Draws draws(out.rows(), dim());
    sample_log_concave(own->proposal, own->log_bound, *support_, draws, generator());
    out = draws;
  }

  /// A bell shape, from the highest power of each column alone and from its square.
  Vector guess() const {
    Vector theta = Vector::Zero(n_params());
    for (Index k = 0; k < n_params(); ++k) {
      Index j;
      const int power = exponents_.row(k).maxCoeff(&j);
      const bool highest = power == exponents_.col(j).maxCoeff();
      if (power == exponents_.row(k).sum() && (power == 2 || highest)) {
        theta[k] = -std::pow(0.5, power - 1);
      }
    }
    return theta;
  }

  /// For `set`, which must lie within the support and outlive the result.
  FittedProposal proposal_in(const Vector& theta, const Set& set) const {
    const auto own = member(theta);
    return FittedProposal(energy_at(theta), set, own->proposal.mean(), own->proposal.root());
  }

  Cloud cloud_in(const Vector& theta, const Set& set, Index budget, Seed seed) const {
    Cloud cloud = proposal_in(theta, set).cloud(budget, seed);
    cloud.log_mass -= log_partition(theta);
    return cloud;
  }

 private:
  static constexpr Index kPoints = 1 << 16;

  struct Member {
    Vector theta;
    FittedProposal proposal;
    double log_partition, log_bound;
  };

  Energy energy_at(const Vector& theta) const {
    return [this, theta](const Block& points, ArrayOut out) { energy(theta, points, out); };
  }

  /// Callers ask about one theta many times in a row, so the last one is kept.
  std::shared_ptr<const Member> member(const Vector& theta) const {
    if (const auto last = std::atomic_load(&last_); last && last->theta == theta) return last;
    require(theta.size() == n_params() && admits(theta), "the density has no finite integral");
    const FittedProposal proposal(energy_at(theta), *support_, Vector::Zero(dim()),
                                  Matrix::Identity(dim(), dim()));
    const auto made = std::make_shared<const Member>(Member{
        theta, proposal, proposal.cloud(kPoints, 0).log_mass, proposal.highest_log_weight()});
    std::atomic_store(&last_, made);
    return made;
  }

  ScoreMoments moments(const Vector& theta) const {
    const Cloud cloud = member(theta)->proposal.cloud(kPoints, 0);
    const Moments of_t = moments_of(statistics(cloud.points), cloud.weights);
    return {cloud.log_mass, of_t.mean, of_t.cov()};
  }

  Eigen::MatrixXi exponents_;
  SetPtr support_;
  Matrix far_statistics_;
  mutable std::shared_ptr<const Member> last_;
};

}  // namespace untruncate
