#pragma once

#include "untruncate/solve/gaussian_fit.hpp"
#include "untruncate/solve/psgd.hpp"

namespace untruncate {
namespace detail {

/// With few draws a step, the time goes into factoring the precision. This does it once.
class DescendingGaussian : public GaussianFamily {
 public:
  using GaussianFamily::GaussianFamily;

  /// The projection has already kept the precision positive definite.
  bool admits(const Vector& theta) const override { return theta.allFinite(); }

  /// With precision L L', a draw x solves L' x = z + inverse(L) shift.
  void sample(const Vector& theta, Generator& generator, MatrixOut out) const override {
    constexpr Index kFewDraws = 32;
    if (out.rows() > kFewDraws) return GaussianFamily::sample(theta, generator, out);
    const Matrix root = cholesky(precision(theta));
    const Index n = out.rows();
    Matrix points(n, dim());
    fill_normal(generator, points);
    Vector centre = theta.head(dim());
    for (Index j = 0; j < dim(); ++j) {
      for (Index k = 0; k < j; ++k) centre[j] -= root(j, k) * centre[k];
      centre[j] /= root(j, j);
    }
    for (Index j = dim() - 1; j >= 0; --j) {
      for (Index k = j + 1; k < dim(); ++k) {
        for (Index i = 0; i < n; ++i) points(i, j) -= root(k, j) * points(i, k);
      }
      for (Index i = 0; i < n; ++i) points(i, j) = (points(i, j) + centre[j]) / root(j, j);
    }
    out = points;
  }
};

}  // namespace detail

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
    const PsgdFit fit = fit_by_psgd(detail::DescendingGaussian(family.dim()), set, target, start,
                                    project, options, execution);
    const Index points = std::min(kMassPoints, problem.most_points);
    return ReweightingFit{fit.theta, make_cloud(fit.theta, points, problem.seed).log_mass,
                          fit.monte_carlo_share, points};
  };
}

}  // namespace untruncate
