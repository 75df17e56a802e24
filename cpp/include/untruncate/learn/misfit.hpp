#pragma once

#include "untruncate/math/linear.hpp"
#include "untruncate/math/moments.hpp"

namespace untruncate {

/// For each column, how far the rows' shape is from that of draws from a fitted model: a two-sample
/// score on skew and tail weight, chi-square with two degrees of freedom when the model is right.
/// The scores are bounded, so one row cannot raise an alarm, and are made orthogonal to the mean
/// and variance, so that having fitted those does not blunt the test.
inline Vector shape_misfit(const Rows& rows, const Rows& draws) {
  require(rows.cols() == draws.cols(), "the rows and the draws differ in dimension");
  const Index n = rows.rows(), total = n + draws.rows();
  Vector statistics = Vector::Zero(rows.cols());
  Matrix scores(total, 4);
  for (Index j = 0; j < rows.cols(); ++j) {
    auto z = scores.col(0).array();
    z.head(n) = rows.col(j), z.tail(total - n) = draws.col(j);
    z -= z.mean();
    const double sd = std::sqrt(z.square().mean());
    if (!(sd > 0)) continue;
    z /= sd;
    z *= (1 + z.square() * (1.0 / 16)).rsqrt();
    for (Index p = 1; p < 4; ++p) scores.col(p).array() = z * scores.col(p - 1).array();
    const Vector own = scores.topRows(n).colwise().mean();
    Moments pooled(4);
    pooled.add(scores);
    // The ridge silences the scores that a column with few values cannot tell apart.
    const Matrix whitener = invert_lower(cholesky(pooled.cov() + 1e-9 * Matrix::Identity(4, 4)));
    statistics[j] =
        (whitener * (own - pooled.mean)).tail(2).squaredNorm() * n * (total - 1) / (total - n);
  }
  return statistics;
}

}  // namespace untruncate
