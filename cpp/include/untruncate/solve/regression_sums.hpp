#pragma once

#include "untruncate/core/blocks.hpp"
#include "untruncate/core/errors.hpp"
#include "untruncate/math/normal_rows.hpp"

namespace untruncate {

/// Rows of a regression whose response was seen only inside limits. The model is written in centred
/// variables: y - centre_y = [1, x - centre_x] . coefficients + sigma z.
struct RegressionRows {
  /// Without the column of ones.
  Rows covariates;
  /// One column.
  Rows response;
  /// A column per interval, and either one row for all or one per observation.
  Rows lower, upper;
  /// One column, or no rows for equal weights.
  Rows weights;
  /// Of the covariates and then the response. Zero unless there is an intercept.
  Vector centre;
  bool intercept = true;
  /// The response was rounded to this step, if it is positive; the limits lie between grid points.
  double step = 0;

  Index size() const { return response.rows(); }
  Index n_terms() const { return covariates.cols() + intercept; }
};

struct LinearModel {
  Vector coefficients;
  double sigma = 1;
};

/// All that one pass over the rows gives. Sums of different rows add. Derivatives are in the
/// natural parameters of the statistic (z x, z^2 / 2), which are well scaled whatever the units of
/// y.
struct RegressionSums {
  double weight = 0, log_likelihood = 0;
  Vector score;
  Matrix information;
  /// Horvitz and Thompson's count of the population, the sum of weight / mass; its variance for
  /// fixed parameters; and its gradient.
  double population = 0, population_variance = 0;
  Vector population_gradient;

  explicit RegressionSums(Index n_terms = 0)
      : score(Vector::Zero(n_terms + 1)),
        information(Matrix::Zero(n_terms + 1, n_terms + 1)),
        population_gradient(Vector::Zero(n_terms + 1)) {}

  void operator+=(const RegressionSums& other) {
    weight += other.weight, log_likelihood += other.log_likelihood;
    score += other.score, information += other.information;
    population += other.population, population_variance += other.population_variance;
    population_gradient += other.population_gradient;
  }
};

namespace detail {

/// Writes left' right on and below the diagonal. Tiles of 3 by 3 sums stay in registers, which for
/// so few columns is twice as fast as dot products or a GEMM.
inline void lower_products(const Matrix& left, const Matrix& right, Matrix& out) {
  using Lanes = Eigen::Array4d;
  const Index n = left.rows(), whole = n - n % 4;
  for (Index j = 0; j < right.cols(); j += 3) {
    for (Index i = j; i < left.cols(); i += 3) {
      // A tile that overhangs the matrix repeats its last column.
      Index rows[3], cols[3];
      const double *a[3], *b[3];
      Lanes sums[9];
      for (int k = 0; k < 3; ++k) {
        a[k] = &left(0, rows[k] = std::min(i + k, left.cols() - 1));
        b[k] = &right(0, cols[k] = std::min(j + k, right.cols() - 1));
      }
      for (Lanes& sum : sums) sum.setZero();
      for (Index r = 0; r < whole; r += 4) {
#pragma GCC unroll 9
        for (int k = 0; k < 9; ++k) sums[k] += Lanes::Map(a[k / 3] + r) * Lanes::Map(b[k % 3] + r);
      }
#pragma GCC unroll 9
      for (int k = 0; k < 9; ++k) {
        double total = sums[k].sum();
        for (Index r = whole; r < n; ++r) total += a[k / 3][r] * b[k % 3][r];
        out(rows[k / 3], cols[k % 3]) = total;
      }
    }
  }
}

}  // namespace detail

/// The terms of the conditional likelihood for one block of rows at a time.
class RegressionBlock {
 public:
  RegressionBlock(const RegressionRows& rows, const LinearModel& model)
      : rows_(rows), model_(model) {
    const Index n = rows.size();
    const auto fits = [&](const Rows& part) { return part.rows() == n || part.rows() == 1; };
    require(rows.covariates.rows() == n && fits(rows.lower) && fits(rows.upper) &&
                rows.lower.cols() == rows.upper.cols() &&
                (rows.weights.rows() == n || rows.weights.rows() == 0) &&
                rows.centre.size() == rows.covariates.cols() + 1 &&
                model.coefficients.size() == rows.n_terms(),
            "the parts of a regression do not match in size");
  }

  Matrix design;
  Array weights, log_likelihood;
  /// The statistics less their means, and their covariance.
  Array residual_z, residual_q, var_z, cov_zq, var_q;
  /// The standardised response within its limits.
  NormalRows seen;

  void load(Index first, Index n) {
    design.resize(n, rows_.n_terms());
    if (rows_.intercept) design.col(0).setOnes();
    copy_rows(rows_.covariates, first, design.rightCols(rows_.covariates.cols()));
    fitted_.setZero(n);
    for (Index j = 0; j < design.cols(); ++j) {
      const double centre = j < rows_.intercept ? 0 : rows_.centre[j - rows_.intercept];
      const double coefficient = model_.coefficients[j];
      double* __restrict column = design.col(j).data();
      double* __restrict fitted = fitted_.data();
      for (Index i = 0; i < n; ++i) fitted[i] += coefficient * (column[i] -= centre);
    }
    weights.setOnes(n);
    if (rows_.weights.rows() > 0) weights = rows_.weights.col(0).segment(first, n);
    standardise(rows_.lower, first, lower_);
    standardise(rows_.upper, first, upper_);
    seen.compute(lower_, upper_);
    standardise(rows_.response, first, z_);
    if (rows_.step > 0) return observe_cells();
    const auto z = z_.col(0).array();
    log_likelihood = -0.5 * z.square() - (kLogSqrtTwoPi + std::log(model_.sigma)) - seen.log_mass;
    residual_z = z - seen.mean_z, residual_q = 0.5 * z.square() - seen.mean_q;
    var_z = seen.var_z, cov_zq = seen.cov_zq, var_q = seen.var_q;
  }

  void add_to(RegressionSums& sums) const {
    const Index p = design.cols();
    // The cap keeps the sums finite when a row had almost no chance.
    Array inverse_mass = (-seen.log_mass).min(300.0);
    for (Index i = 0; i < inverse_mass.size(); ++i) inverse_mass[i] = quick_exp(inverse_mass[i]);
    const Array stands_for = weights * inverse_mass;
    sums.weight += weights.sum();
    sums.log_likelihood += (weights * log_likelihood).sum();
    sums.population += stands_for.sum();
    sums.population_variance += (stands_for * (inverse_mass - 1)).sum();
    sums.score[p] += (weights * residual_q).sum();
    sums.information(p, p) += (weights * var_q).sum();
    sums.population_gradient[p] -= (stands_for * (seen.mean_q - 0.5)).sum();
    // The weighted design, and then the three columns that it is multiplied with besides itself.
    Matrix factors(design.rows(), p + 3), products = Matrix::Zero(p + 3, p);
    factors.col(p) = weights * var_z;
    for (Index j = 0; j < p; ++j) factors.col(j) = design.col(j).cwiseProduct(factors.col(p));
    factors.col(p) = weights * cov_zq, factors.col(p + 1) = weights * residual_z;
    factors.col(p + 2) = stands_for * seen.mean_z;
    detail::lower_products(factors, design, products);
    sums.information.leftCols(p) += products.topRows(p + 1);
    sums.score.head(p) += products.row(p + 1);
    sums.population_gradient.head(p) -= products.row(p + 2);
  }

 private:
  void standardise(const Rows& values, Index first, Matrix& out) const {
    out.resize(fitted_.size(), values.cols());
    if (values.rows() > 1) copy_rows(values, first, out);
    const double centre = rows_.centre[rows_.covariates.cols()];
    for (Index k = 0; k < out.cols(); ++k) {
      if (values.rows() == 1) out.col(k).setConstant(values(0, k));
      out.col(k) = (out.col(k).array() - centre - fitted_) * (1 / model_.sigma);
    }
  }

  /// A rounded response says only that z fell in a cell, so its statistics are their means there.
  void observe_cells() {
    const double half = rows_.step / (2 * model_.sigma);
    lower_ = z_.array() - half, upper_ = z_.array() + half;
    cell_.compute(lower_, upper_);
    log_likelihood = cell_.log_mass - seen.log_mass - std::log(rows_.step);
    residual_z = cell_.mean_z - seen.mean_z, residual_q = cell_.mean_q - seen.mean_q;
    var_z = seen.var_z - cell_.var_z, cov_zq = seen.cov_zq - cell_.cov_zq;
    var_q = seen.var_q - cell_.var_q;
  }

  const RegressionRows& rows_;
  const LinearModel& model_;
  Array fitted_;
  Matrix z_, lower_, upper_;
  NormalRows cell_;
};

namespace detail {

/// Calls `visit(first_row, block)` with each block of a chunk loaded in turn.
template <class Visit>
void visit_regression(const RegressionRows& rows, const LinearModel& model, Index chunk,
                      Visit&& visit) {
  RegressionBlock block(rows, model);
  const Index end = std::min(rows.size(), (chunk + 1) * kChunkRows);
  for (Index first = chunk * kChunkRows; first < end; first += kBlockRows) {
    block.load(first, std::min(kBlockRows, end - first));
    visit(first, block);
  }
}

}  // namespace detail

inline RegressionSums regression_sums(const RegressionRows& rows, const LinearModel& model,
                                      const Execution& execution = Execution()) {
  const auto work = [&](Index chunk) {
    RegressionSums part(rows.n_terms());
    detail::visit_regression(rows, model, chunk,
                             [&](Index, const RegressionBlock& block) { block.add_to(part); });
    return part;
  };
  RegressionSums sums =
      reduce_chunks(count_chunks(rows.size()), execution.threaded_if(rows.size() > 4 * kChunkRows),
                    RegressionSums(rows.n_terms()), work,
                    [](RegressionSums& total, const RegressionSums& part) { total += part; });
  sums.information = Matrix(sums.information.selfadjointView<Eigen::Lower>());
  return sums;
}

/// Each row's term of `RegressionSums::score`, before weighting.
inline Matrix regression_scores(const RegressionRows& rows, const LinearModel& model,
                                const Execution& execution = Execution()) {
  const Index p = rows.n_terms();
  Matrix scores(rows.size(), p + 1);
  const auto write = [&](Index first, const RegressionBlock& block) {
    MatrixOut out = scores.middleRows(first, block.design.rows());
    for (Index j = 0; j < p; ++j) out.col(j) = block.design.col(j).array() * block.residual_z;
    out.col(p) = block.residual_q;
  };
  for_each_chunk(count_chunks(rows.size()), execution.threaded_if(rows.size() > 4 * kChunkRows),
                 [&](Index chunk) { detail::visit_regression(rows, model, chunk, write); });
  return scores;
}

}  // namespace untruncate
