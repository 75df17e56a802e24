#pragma once

#include "untruncate/integrate/reduction.hpp"
#include "untruncate/sample/gaussian_line.hpp"
#include "untruncate/sample/staged.hpp"

namespace untruncate {
namespace detail {

/// For a set that depends on one form: exact draws of that form, and the rest as it was.
inline Proposer one_form_proposer(const Reduction& reduction, GaussianLine line) {
  const Matrix root = cholesky(reduction.anchor.cov);
  const Matrix along = (reduction.project * root).transpose();
  const Matrix axes = root * extend_basis(along, Matrix::Identity(root.rows(), root.rows()));
  return [to_points = AffineMap(axes, reduction.anchor.mean), line = std::move(line)](
             Generator& generator, MatrixOut points) {
    Matrix& z = scratch(0, points.rows(), points.cols());
    sample_line(line, generator, z.data(), z.rows());
    fill_normal(generator, z.rightCols(z.cols() - 1));
    to_points.apply(z, points);
    return points.rows();
  };
}

inline Proposer cheapest_proposer(const Gaussian& law, const Set& set) {
  const Separation separation(law, set.envelope());
  const double mass = std::exp(separation.log_bound()), bounded = separation.bounded();
  // Tilting accepts exp(-log_bound) times as often, and a tilted coordinate costs six plain ones.
  if (6 * mass < 1) return tilted_proposer(separation);
  // A failure is found about halfway, and stages cost as much as four coordinates.
  const double unused = law.dim() - std::min(bounded, (bounded + Separation::kPanel) / 2);
  return plain_proposer((1 - mass) * unused > 4 ? separation
                                                : Separation(law, set.Set::envelope()));
}

}  // namespace detail

/// Fills `out` with exact, independent draws of `law` within `set`, by the cheapest method.
inline void sample_truncated(const Gaussian& law, const Set& set, DrawsOut out, Seed seed,
                             const Execution& execution = Execution()) {
  require(law.dim() == set.dim() && law.dim() == out.cols(),
          "the law, the set and the draws differ in dimension");
  const Index dim = law.dim();
  if (dim == 1) {
    require(out.outerStride() == 1, "one-dimensional draws must be contiguous");
    const GaussianLine line = gaussian_line(law.mean[0], std::sqrt(law.cov(0, 0)), set);
    return fill_chunks(out, 1 << 16, seed, execution, [&](Generator& generator, DrawsOut rows) {
      sample_line(line, generator, rows.data(), rows.rows());
    });
  }
  const Reduction reduction(law, set.forms());
  const Proposer propose =
      reduction.dim() == 1
          ? detail::one_form_proposer(reduction, gaussian_line(0, 1, reduction.view(set)))
          : detail::cheapest_proposer(law, set);
  sample_by_rejection(propose, set, out, seed, execution);
}

}  // namespace untruncate
