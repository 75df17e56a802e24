#pragma once

#include "untruncate/families/gaussian.hpp"
#include "untruncate/sets/affine_view.hpp"

namespace untruncate {

/// Coordinates y = project * (x - center) along the k forms on which a set depends, scaled so that
/// an anchor Gaussian is standard in them. Under it, x - center - lift * y is independent of y,
/// so truncation leaves that part alone and only a k-dimensional problem remains.
struct Reduction {
  Gaussian anchor;
  Matrix project, lift;

  Reduction(Gaussian law, const Matrix& forms) : anchor(std::move(law)) {
    const Matrix root = cholesky(anchor.cov);
    // Rooted in the forms, not in the columns, so that reordering the columns changes nothing.
    const Matrix basis = span_of(root.transpose() * forms.transpose());
    lift = root * basis;
    project = basis.transpose() * invert_lower(root);
  }

  Index dim() const { return lift.cols(); }
  AffineView view(const Set& set) const { return AffineView(set, anchor.mean, lift); }

  Gaussian reduce(const Gaussian& moments) const {
    return {project * (moments.mean - anchor.mean), project * moments.cov * project.transpose()};
  }

  /// The moments of x when y has the given ones and the rest is as under the anchor.
  Gaussian restore(const Gaussian& reduced) const {
    const Matrix cov = residual_cov() + lift * reduced.cov * lift.transpose();
    return {anchor.mean + lift * reduced.mean, (cov + cov.transpose()) / 2};
  }

  Matrix residual_cov() const {
    // As a sandwich it cannot go negative, and is zero to second order along the forms.
    const Matrix rest = Matrix::Identity(anchor.dim(), anchor.dim()) - lift * project;
    return rest * anchor.cov * rest.transpose();
  }
};

}  // namespace untruncate
