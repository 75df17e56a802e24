#pragma once

#include "untruncate/integrate/reduction.hpp"
#include "untruncate/integrate/separation.hpp"
#include "untruncate/math/moments.hpp"
#include "untruncate/sample/draws.hpp"
#include "untruncate/sample/gaussian_line.hpp"

namespace untruncate {
namespace detail {

/// Scratch that lives as long as its thread, so that a block of proposals allocates nothing.
inline Matrix& scratch(int slot, Index rows, Index cols) {
  thread_local Matrix slots[2];
  slots[slot].resize(rows, cols);
  return slots[slot];
}

inline Proposer plain_proposer(const Gaussian& law) {
  return
      [mean = law.mean, root = cholesky(law.cov)](Generator& generator, MatrixOut points, MaskOut) {
        Matrix& z = scratch(0, points.rows(), points.cols());
        fill_normal(generator, z);
        apply_affine(z, root, mean, points);
      };
}

/// For a set that depends on one form: exact draws of that form, and the rest as it was.
inline Proposer one_form_proposer(const Reduction& reduction, GaussianLine line) {
  const Matrix root = cholesky(reduction.anchor.cov);
  const Matrix along = (reduction.project * root).transpose();
  Matrix axes = root * extend_basis(along, Matrix::Identity(root.rows(), root.rows()));
  return [mean = reduction.anchor.mean, axes = std::move(axes), line = std::move(line)](
             Generator& generator, MatrixOut points, MaskOut) {
    Matrix& z = scratch(0, points.rows(), points.cols());
    sample_line(line, generator, z.data(), z.rows());
    fill_normal(generator, z.rightCols(z.cols() - 1));
    apply_affine(z, axes, mean, points);
  };
}

inline Proposer tilted_proposer(Separation separation) {
  return
      [separation = std::move(separation)](Generator& generator, MatrixOut points, MaskOut accept) {
        const Index n = points.rows(), bounded = separation.bounded();
        Matrix &z = scratch(0, n, points.cols()), &uniforms = scratch(1, n, bounded + 1);
        generator.fill_uniform(uniforms.data(), uniforms.size());
        Array log_weights = Array::Constant(n, -separation.log_bound());
        separation.draw(uniforms, z, log_weights);
        for (Index i = 0; i < n; ++i) log_weights[i] -= quick_log(uniforms(i, bounded));
        // Only accepted proposals are worth completing.
        const Index kept = compact_rows(z.leftCols(bounded), log_weights >= 0);
        fill_normal(generator, z.topRightCorner(kept, z.cols() - bounded));
        separation.to_points(z.topRows(kept), points.topRows(kept));
        points.bottomRows(n - kept).setZero();
        accept.tail(n - kept).setConstant(false);
      };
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
  const auto choose = [&]() -> Proposer {
    const Reduction reduction(law, set.forms());
    if (reduction.dim() == 1)
      return detail::one_form_proposer(reduction, gaussian_line(0, 1, reduction.view(set)));
    Separation separation(law, set.envelope());
    // Tilting accepts exp(-log_bound) times as often, and a bounded coordinate costs 6 plain ones.
    const double relative_cost =
        std::exp(separation.log_bound()) * (1 + 5.0 * separation.bounded() / dim);
    return relative_cost < 1 ? detail::tilted_proposer(std::move(separation))
                             : detail::plain_proposer(law);
  };
  sample_by_rejection(choose(), set, out, seed, execution);
}

}  // namespace untruncate
