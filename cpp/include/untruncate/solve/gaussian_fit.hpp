#pragma once

#include "untruncate/integrate/gaussian_cloud.hpp"
#include "untruncate/integrate/reduction.hpp"
#include "untruncate/solve/gaussian_cells.hpp"
#include "untruncate/solve/reweighting.hpp"

namespace untruncate {

/// Beyond this many forms a cloud would not fit in memory.
inline constexpr Index kMostForms = 256;

/// Takes the place of fit_by_reweighting, and is also given the set in the family's coordinates.
using GaussianSolver =
    std::function<ReweightingFit(const Family&, const Set&, const CloudMaker&, const Vector& target,
                                 const Vector& start, const ReweightingOptions&, const Execution&)>;

struct GaussianFitOptions {
  std::optional<Vector> mean;
  std::optional<Matrix> cov;
  bool diagonal = false;
  std::optional<MassConstraint> mass;
  /// Each column's rounding variance, step^2 / 12; empty for exact data.
  Vector rounding;
  /// The share of that variance which lies between the recorded values and the set's edge: 1 when
  /// the edge runs between the cells of the grid, 0 when it cuts across them.
  double aligned_rounding = 0;
  /// The effective number of rows, when weights make it differ from their sum.
  std::optional<double> rows;
  double tolerance = ReweightingOptions().tolerance;
  Seed seed = 0;
  GaussianSolver solver = {};
  /// For a coarse grid and an edge between its cells: some of the rows, each with the share of them
  /// all that it stands for. Without them the errors of rounding are taken to be normal.
  Matrix cells{};
  Array cell_shares{};
};

struct GaussianFit {
  Gaussian law;
  double log_mass = 0, loglik = 0;
  /// As in ReweightingFit.
  double monte_carlo_share = 0;
  Index points = 0;
  /// The coordinates in which the fit was made, and the law of the recorded values in them.
  Reduction reduction;
  Gaussian reduced;
  /// The natural parameters of `reduced` that were free.
  Indices free;
};

namespace detail {

/// Whitening by this Gaussian makes each constraint a matter of holding entries of theta still.
inline Gaussian constrained_anchor(const Gaussian& data, const GaussianFitOptions& options) {
  Gaussian anchor{options.mean.value_or(data.mean), data.cov};
  require(anchor.dim() == data.dim(), "the fixed mean and the rows differ in dimension");
  anchor.cov += (data.mean - anchor.mean) * (data.mean - anchor.mean).transpose();
  if (options.diagonal) anchor.cov = Matrix(Vector(anchor.cov.diagonal()).asDiagonal());
  if (options.cov) {
    require(options.cov->rows() == data.dim(),
            "the fixed covariance and the rows differ in dimension");
    anchor.cov = *options.cov;
    if (options.rounding.size() > 0) anchor.cov.diagonal() += options.rounding;
  }
  return anchor;
}

inline Indices free_entries(const GaussianFamily& family, const GaussianFitOptions& options) {
  Indices free;
  for (Index j = 0; !options.mean && j < family.dim(); ++j) free.push_back(j);
  family.for_each_pair([&](Index p, Index i, Index j, double) {
    if (!options.cov && (i == j || !options.diagonal)) free.push_back(p);
  });
  return free;
}

/// The mean log density under `law` of rows with the moments `data`.
inline double mean_log_density(const Gaussian& law, const Gaussian& data) {
  const Matrix whitener = invert_lower(cholesky(law.cov));
  const double spread = (whitener * data.cov).cwiseProduct(whitener).sum() +
                        (whitener * (data.mean - law.mean)).squaredNorm();
  return whitener.diagonal().array().log().sum() - law.dim() * kLogSqrtTwoPi - spread / 2;
}

inline UniformErrors uniform_errors(const Reduction& reduction, const Vector& rounding,
                                    const GaussianFitOptions& options) {
  Matrix middles(options.cells.rows(), reduction.dim());
  if (middles.rows() > 0) {
    require(options.cells.cols() == rounding.size() && options.cell_shares.size() == middles.rows(),
            "each cell needs a value in every column, and a share");
    transform_rows(options.cells, reduction.anchor.mean, reduction.project, middles);
  }
  return {std::move(middles), options.cell_shares,
          reduction.project * (12 * rounding).cwiseSqrt().asDiagonal()};
}

inline Matrix coarse_checked(Matrix cov) {
  if (Eigen::LLT<Matrix>(cov).info() == Eigen::Success) return cov;
  throw EstimationError(
      "the rounding step is too coarse for the spread of the rows; check the resolution");
}

}  // namespace detail

/// The maximum-likelihood Gaussian, from the moments of rows that all lie in `set`.
inline GaussianFit fit_gaussian(const Moments& moments, const Set& set,
                                const GaussianFitOptions& options = {},
                                const Execution& execution = Execution()) {
  const Gaussian data{moments.mean, moments.cov()};
  require(data.dim() == set.dim(), "the rows and the set differ in dimension");
  Matrix forms = set.forms();
  if (options.diagonal) forms = Matrix(Vector(forms.cwiseAbs().colwise().sum()).asDiagonal());
  const Reduction reduction(detail::constrained_anchor(data, options), forms);
  const Index dim = reduction.dim();
  require(dim <= kMostForms, "the set depends on more than 256 linear forms, the limit of a fit");
  const GaussianFamily family(dim);
  GaussianFit fit{
      {}, 0, 0, 0, 0, reduction, Gaussian::standard(dim), detail::free_entries(family, options)};
  const Vector rounding = options.rounding.size() > 0 ? options.rounding : Vector::Zero(data.dim());
  if (dim > 0) {
    const Gaussian recorded = reduction.reduce(data);
    const Matrix noise = options.aligned_rounding * reduction.project * rounding.asDiagonal() *
                         reduction.project.transpose();
    const AffineView view = reduction.view(set);
    const GaussianIntegrator integrator(view, execution);
    ReweightingOptions solver;
    solver.rows = options.rows.value_or(moments.weight), solver.tolerance = options.tolerance;
    solver.mass = options.mass, solver.seed = options.seed;
    solver.least_points = integrator.least_points(), solver.most_points = integrator.most_points();
    if (static_cast<Index>(fit.free.size()) < family.n_params()) solver.free = fit.free;
    const UniformErrors uniform = detail::uniform_errors(reduction, rounding, options);
    if (!noise.isZero(0)) {
      solver.retarget = [&](const Vector& theta) {
        const Gaussian law = family.law(theta);
        return family.statistic_of(uniform.corrected(unrounded(recorded, law, noise), law));
      };
    }
    const CloudMaker make_cloud = [&](const Vector& theta, Index budget, Seed seed) {
      return integrator.near_rows(family.law(theta), budget, seed);
    };
    const Vector start =
        family.natural({fit.reduced.mean, detail::coarse_checked(fit.reduced.cov - noise)});
    const Vector target = family.statistic_of(recorded);
    const ReweightingFit found =
        options.solver ? options.solver(family, view, make_cloud, target, start, solver, execution)
                       : fit_by_reweighting(family, make_cloud, target, start, solver, execution);
    fit.reduced = family.law(found.theta);
    fit.loglik = moments.weight * uniform.under(fit.reduced).log_density;
    fit.reduced.cov += noise;
    fit.log_mass = std::min(found.log_mass, 0.0), fit.points = found.points;
    fit.monte_carlo_share = found.monte_carlo_share;
  }
  fit.law = reduction.restore(fit.reduced);
  fit.loglik += moments.weight * (detail::mean_log_density(fit.law, data) - fit.log_mass);
  fit.law.cov.diagonal() -= rounding;
  if (options.diagonal) fit.law.cov = Matrix(Vector(fit.law.cov.diagonal()).asDiagonal());
  fit.law = {options.mean.value_or(fit.law.mean),
             detail::coarse_checked(options.cov.value_or(fit.law.cov))};
  return fit;
}

struct GaussianInformation {
  Matrix information;
  Vector log_mass_gradient;
};

/// One row's Fisher information on the natural parameters of `reduced`, a fit's law in the
/// coordinates y with x = center + lift * y.
inline GaussianInformation gaussian_information(const Gaussian& reduced, const Set& set,
                                                const Vector& center, const Matrix& lift,
                                                Seed seed = 0,
                                                const Execution& execution = Execution()) {
  const GaussianFamily family(reduced.dim());
  const AffineView view(set, center, lift);
  const GaussianIntegrator integrator(view, execution);
  // The inverse is biased upward by about n_params / points.
  const double wanted = 30.0 * family.n_params() + 200;
  for (Index points = 8 * integrator.least_points();; points *= 2) {
    if (points < wanted) continue;
    Cloud cloud = integrator.near_rows(reduced, points, seed);
    if (cloud.exact || points >= integrator.most_points() ||
        (cloud.size() > 2000 && cloud.effective_size() >= wanted)) {
      const Vector gradient = weighted_statistic(family, cloud.points, cloud.weights, execution) -
                              family.statistic_of(reduced);
      return {information(family, std::move(cloud), execution), gradient};
    }
  }
}

}  // namespace untruncate
