#pragma once

#include "untruncate/integrate/separation.hpp"
#include "untruncate/sample/draws.hpp"

namespace untruncate {

struct GibbsOptions {
  /// Sweeps over all coordinates before a chain's first draw, and between its draws.
  Index burn_in = 200, thin = 2;
};

namespace detail {

/// A point well inside standardised limits and near the origin, by Hildreth's dual ascent on limits
/// drawn in by ever smaller margins.
inline Vector interior_point(const Envelope& limits, const Execution& execution) {
  const Matrix normals = limits.normals.transpose();
  for (double margin = 0.3; margin > 1e-9; margin /= 8) {
    Vector z = Vector::Zero(normals.rows()), force = Vector::Zero(limits.size());
    for (int sweep = 0; sweep < 2000; ++sweep) {
      double worst = 0;
      for (Index f = 0; f < limits.size(); ++f) {
        const double own = std::min(margin, (limits.upper[f] - limits.lower[f]) / 4);
        const double at = normals.col(f).dot(z), released = at - force[f];
        const double allowed = std::clamp(released, limits.lower[f] + own, limits.upper[f] - own);
        z += (allowed - at) * normals.col(f), force[f] = allowed - released;
        worst += std::abs(allowed - at) / own;
      }
      if (worst < 0.5) return z;
      execution.poll();
    }
  }
  throw EstimationError(
      "the polytope is empty: no point satisfies all of its faces, so the acceptance rate is 0");
}

/// One sweep of every chain (a row of `z`), along each axis in turn.
inline void gibbs_sweep(const Envelope& limits, Generator& generator, Matrix& z, Matrix& forms) {
  const Index n = z.rows();
  Array low(n), high(n), u(n), moved(n), unused(n);
  apply_affine(z, limits.normals, Vector::Zero(limits.size()), forms);
  for (Index j = 0; j < z.cols(); ++j) {
    low = -kInfinity, high = kInfinity;
    for (Index f = 0; f < limits.size(); ++f) {
      const double rate = limits.normals(f, j);
      if (std::abs(rate) < 1e-14) continue;
      const double behind = rate > 0 ? limits.lower[f] : limits.upper[f];
      const double ahead = rate > 0 ? limits.upper[f] : limits.lower[f];
      if (std::isfinite(behind)) low = low.max((behind - forms.col(f).array()) * (1 / rate));
      if (std::isfinite(ahead)) high = high.min((ahead - forms.col(f).array()) * (1 / rate));
    }
    low = z.col(j).array() + low.min(0.0), high = z.col(j).array() + high.max(0.0);
    generator.fill_uniform(u.data(), n);
    draw_between(low, high, u, moved, unused.setOnes(), unused);
    moved -= z.col(j).array();
    z.col(j).array() += moved;
    for (Index f = 0; f < limits.size(); ++f) forms.col(f).array() += limits.normals(f, j) * moved;
  }
}

}  // namespace detail

/// Draws from a Gaussian in a box or polytope by Gibbs sampling on whitened coordinates. Up to 264
/// chains run side by side. Their draws are neither exact nor independent, but no mass is too
/// small.
inline void sample_gibbs(const Gaussian& law, const Set& set, DrawsOut out, Seed seed,
                         const GibbsOptions& options = {},
                         const Execution& execution = Execution()) {
  require(law.dim() == set.dim() && law.dim() == out.cols(),
          "the law, the set and the draws differ in dimension");
  require(set.envelope().exact, "the Gibbs sampler needs a set with flat faces only");
  // Axes along the tightest faces let a chain move freely in a thin slab.
  const Matrix axes = Separation(law, set.envelope()).axes();
  const Envelope limits = standardised(set.envelope(), law.mean, axes);
  const Vector start = detail::interior_point(limits, execution);
  const AffineMap to_points(axes, law.mean);
  fill_chunks(out, 256 * kBlockRows, seed, execution, [&](Generator& generator, DrawsOut rows) {
    const Index chains = std::min(kBlockRows, rows.rows());
    Matrix z = start.transpose().replicate(chains, 1), forms(chains, limits.size()),
           points(chains, law.dim());
    for (Index done = 0; done < rows.rows(); done += chains) {
      for (Index sweep = done == 0 ? -options.burn_in : 0; sweep < options.thin; ++sweep) {
        detail::gibbs_sweep(limits, generator, z, forms);
        execution.poll();
      }
      to_points.apply(z, points);
      const Index n = std::min(chains, rows.rows() - done);
      rows.middleRows(done, n) = points.topRows(n);
    }
  });
}

}  // namespace untruncate
