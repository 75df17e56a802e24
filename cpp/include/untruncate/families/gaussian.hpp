#pragma once

#include "untruncate/families/family.hpp"
#include "untruncate/math/linear.hpp"
#include "untruncate/math/normal.hpp"
#include "untruncate/random/ziggurat.hpp"

namespace untruncate {

struct Gaussian {
  Vector mean;
  Matrix cov;

  static Gaussian standard(Index dim) { return {Vector::Zero(dim), Matrix::Identity(dim, dim)}; }
  Index dim() const { return mean.size(); }
};

inline Array log_density(const Gaussian& law, const Rows& rows,
                         const Execution& execution = Execution()) {
  require(rows.cols() == law.dim(), "the rows and the law differ in dimension");
  const Matrix whitener = invert_lower(cholesky(law.cov));
  const double constant = whitener.diagonal().array().log().sum() - law.dim() * kLogSqrtTwoPi;
  Array result(rows.rows());
  for_each_block(rows, execution, [&](Index first, MatrixOut block) {
    Matrix white(block.rows(), block.cols());
    block.rowwise() -= law.mean.transpose();
    apply_affine(block, whitener, Vector::Zero(law.dim()), white);
    auto out = result.segment(first, block.rows());
    out = constant;
    for (Index j = 0; j < law.dim(); ++j) out -= 0.5 * white.col(j).array().square();
  });
  return result;
}

/// t(x) = (x, then -x_i x_j for i > j and -x_j^2 / sqrt 2, column by column), so that theta holds
/// precision * mean and the precision's lower triangle with its diagonal over sqrt 2. With this
/// scaling Cov[t] is the identity under the standard normal, and theta's Euclidean norm on the
/// precision is proportional to Frobenius's.
class GaussianFamily : public Family {
 public:
  explicit GaussianFamily(Index dim) : dim_(dim) {}

  Index dim() const override { return dim_; }
  Index n_params() const override { return dim_ * (dim_ + 3) / 2; }

  Vector natural(const Vector& shift, const Matrix& precision) const {
    Vector theta(n_params());
    theta.head(dim_) = shift;
    for_each_pair(
        [&](Index p, Index i, Index j, double scale) { theta[p] = scale * precision(i, j); });
    return theta;
  }

  Vector natural(const Gaussian& law) const {
    const Matrix inverse = invert_positive_definite(law.cov);
    return natural(inverse * law.mean, inverse);
  }

  Matrix precision(const Vector& theta) const {
    Matrix matrix(dim_, dim_);
    for_each_pair([&](Index p, Index i, Index j, double scale) {
      matrix(i, j) = matrix(j, i) = theta[p] / scale;
    });
    return matrix;
  }

  Gaussian law(const Vector& theta) const {
    Matrix cov = invert_positive_definite(precision(theta));
    return {cov * theta.head(dim_), cov};
  }

  /// E[t(x)] under any law with this mean and covariance.
  Vector statistic_of(const Gaussian& moments) const {
    return natural(moments.mean, -(moments.cov + moments.mean * moments.mean.transpose()));
  }

  /// The inverse of `statistic_of`.
  Gaussian moments_from(const Vector& mean_of_t) const {
    const Vector mean = mean_of_t.head(dim_);
    return {mean, -precision(mean_of_t) - mean * mean.transpose()};
  }

  void statistic(const Block& points, MatrixOut out) const override {
    out.leftCols(dim_) = points;
    for_each_pair([&](Index p, Index i, Index j, double scale) {
      out.col(p) = -scale * points.col(i).cwiseProduct(points.col(j));
    });
  }

  bool admits(const Vector& theta) const override {
    return theta.allFinite() && Eigen::LLT<Matrix>(precision(theta)).info() == Eigen::Success;
  }

  double log_partition(const Vector& theta) const override {
    const Matrix inverse_root = invert_lower(cholesky(precision(theta)));
    return (inverse_root * theta.head(dim_)).squaredNorm() / 2 +
           inverse_root.diagonal().array().log().sum() + dim_ * kLogSqrtTwoPi;
  }

  Vector mean_statistic(const Vector& theta) const override { return statistic_of(law(theta)); }
  Vector match_moments(const Vector& mean) const override { return natural(moments_from(mean)); }

  void sample(const Vector& theta, Generator& generator, MatrixOut out) const override {
    const Gaussian member = law(theta);
    Matrix standard(out.rows(), dim_);
    fill_normal(generator, standard);
    apply_affine(standard, cholesky(member.cov), member.mean, out);
  }

  void energy(const Vector& theta, const Block& points, ArrayOut out) const override {
    Matrix slope(points.rows(), dim_);
    apply_affine(points, -0.5 * precision(theta), theta.head(dim_), slope);
    out.setZero();
    for (Index j = 0; j < dim_; ++j) out += slope.col(j).array() * points.col(j).array();
  }

  Vector weighted_statistic(const Block& points, const ConstArray& weights) const override {
    const Matrix weighted = weights.matrix().asDiagonal() * points;
    Vector sum(n_params());
    for (Index j = 0; j < dim_; ++j) sum[j] = weighted.col(j).sum();
    Matrix products(dim_, dim_);
    const bool wide = dim_ > 12;
    if (wide) products.triangularView<Eigen::Lower>() = weighted.transpose() * points;
    for_each_pair([&](Index p, Index i, Index j, double scale) {
      sum[p] = -scale * (wide ? products(i, j) : weighted.col(i).dot(points.col(j)));
    });
    return sum;
  }

  /// Calls `visit(position in theta, i, j, scale)` for each i >= j.
  template <class Visit>
  void for_each_pair(Visit&& visit) const {
    for (Index j = 0, p = dim_; j < dim_; ++j) {
      for (Index i = j; i < dim_; ++i) visit(p++, i, j, i == j ? std::sqrt(0.5) : 1.0);
    }
  }

 private:
  Index dim_;
};

}  // namespace untruncate
