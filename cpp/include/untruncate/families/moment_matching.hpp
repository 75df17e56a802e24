#pragma once

#include <Eigen/Cholesky>
#include <functional>

#include "untruncate/core/errors.hpp"
#include "untruncate/core/types.hpp"

namespace untruncate {

/// The log of a kernel's integral, and the moments of its score: t(x), in an exponential family.
struct ScoreMoments {
  double log_integral = -kInfinity;
  Vector mean;
  Matrix cov;
};

/// The theta whose mean of t(x) is `target`, where there is no closed form: Newton's method on the
/// untruncated likelihood (Appendix C of Lee, Mehrotra and Zampetakis). `moments_at` returns an
/// empty result outside the family. It may be noisy, so steps are damped by their length in the
/// information metric, not by a line search, and `tolerance` is on that length squared.
inline Vector solve_moments(const std::function<ScoreMoments(const Vector&)>& moments_at,
                            const Vector& target, Vector theta, double tolerance = 1e-12) {
  ScoreMoments at = moments_at(theta);
  for (int round = 0, cuts = 0; round < 300 && at.mean.size() > 0; ++round) {
    const Vector gap = target - at.mean;
    Vector step = Eigen::LLT<Matrix>(at.cov).solve(gap);
    const double decrement = step.dot(gap);
    if (!(decrement >= 0)) break;
    step /= 1 + std::sqrt(decrement);
    at = moments_at(theta + step);
    // Steps that keep leaving the family are heading for its boundary.
    for (; cuts < 60 && at.mean.size() == 0; ++cuts) at = moments_at(theta + (step /= 2));
    theta += step;
    if (decrement < tolerance && at.mean.size() > 0) return theta;
  }
  throw EstimationError(
      "the likelihood has no finite maximum: no member of the family has the rows' moments. Check "
      "the set, or try a family with heavier tails");
}

}  // namespace untruncate
