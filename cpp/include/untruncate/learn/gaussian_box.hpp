#pragma once

#include "untruncate/learn/box.hpp"
#include "untruncate/solve/gaussian_fit.hpp"

namespace untruncate {

/// `ExpectedBeyond` for a Gaussian. Given the other columns, a column is a one-dimensional normal
/// between its own limits whatever the other faces are, so no integral is needed.
inline PerFace gaussian_expected_beyond(const Rows& rows, const PerFace& limits,
                                        const PerFace& candidates, GaussianFitOptions options,
                                        const Execution& execution = Execution()) {
  const Index dim = rows.cols();
  if (const Index most = std::max<Index>(50000, 200 * dim); rows.rows() > 2 * most) {
    const double scale = static_cast<double>(rows.rows()) / most;
    return scale * gaussian_expected_beyond(spread_rows(rows, most), limits, candidates, options,
                                            execution);
  }
  const Box box(limits.col(0), limits.col(1));
  const Mask inside = box.envelope().size() > 0 ? contains(box, rows, execution) : Mask();
  options.rows.reset(), options.tolerance = 1, options.aligned_rounding = 1;
  Gaussian law =
      fit_gaussian(moments_of(rows, Array(), inside, execution), box, options, execution).law;
  if (options.rounding.size() > 0) law.cov.diagonal() += options.rounding;
  const Matrix precision = invert_positive_definite(law.cov);
  const Vector inverse_sd = precision.diagonal().cwiseSqrt();
  Matrix regression = -(inverse_sd.cwiseInverse().asDiagonal() * precision);
  regression.diagonal().setZero();
  const auto add = [&](PerFace& sum, Index, MatrixOut block) {
    const Index n = block.rows();
    Matrix means(n, dim);
    block.rowwise() -= law.mean.transpose();
    apply_affine(block, regression, Vector::Zero(dim), means);
    Array z(n), beyond(n), within(n);
    for (Index j = 0; j < dim; ++j) {
      for (const int side : {0, 1}) {
        if (std::isfinite(limits(j, side))) continue;
        const auto share_below = [&](double limit, Array& out) {
          z = (side ? -1 : 1) * ((limit - law.mean[j]) * inverse_sd[j] - means.col(j).array());
          normal_cdf(z, out);
        };
        share_below(candidates(j, side), beyond);
        if (std::isfinite(limits(j, 1 - side)))
          share_below(limits(j, 1 - side), within), beyond /= within.max(1e-100);
        sum(j, side) += (beyond * (1 + 0.5 * beyond)).sum();  // -log(1 - p), kept finite.
      }
    }
  };
  return sum_blocks(rows, execution, PerFace(PerFace::Zero(dim, 2)), add);
}

/// The box that cut a Gaussian's rows.
inline LearnedBox learn_gaussian_box(const Rows& rows, const Vector& steps = Vector(),
                                     Seed seed = 0, const Execution& execution = Execution()) {
  GaussianFitOptions options;
  options.rounding = steps.cwiseAbs2() / 12, options.seed = seed;
  const ExpectedBeyond expected = [&](const PerFace& limits, const PerFace& candidates) {
    return gaussian_expected_beyond(rows, limits, candidates, options, execution);
  };
  return learn_box(rows, steps, expected, execution);
}

}  // namespace untruncate
