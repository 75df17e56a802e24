#pragma once

#include "untruncate/core/errors.hpp"
#include "untruncate/families/family.hpp"

namespace untruncate {

/// Another family, seen only through its statistic at fixed weighted draws. Its points are values
/// of the statistic, and its integrals are sums over the table: quick and smooth in theta, where
/// the family's own may take a quadrature or a call to an interpreter.
class TabulatedFamily : public Family {
 public:
  /// `plain` is the member that matches the data's moments. `source` must outlive this object.
  TabulatedFamily(const Family& source, Matrix table, Array log_weights, Vector plain)
      : source_(source),
        table_(std::move(table)),
        log_weights_(std::move(log_weights)),
        plain_(std::move(plain)) {
    require(table_.cols() == source.n_params() && table_.rows() == log_weights_.size() &&
                table_.rows() > 0,
            "the table needs a column per parameter and a weight per row");
    const Index stride = std::max<Index>(1, table_.rows() / 4096), count = table_.rows() / stride;
    few_.resize(count, table_.cols());
    few_log_weights_.resize(count);
    for (Index i = 0; i < count; ++i) {
      few_.row(i) = table_.row(i * stride), few_log_weights_[i] = log_weights_[i * stride];
    }
  }

  Index dim() const override { return table_.cols(); }
  Index n_params() const override { return table_.cols(); }
  bool admits(const Vector& theta) const override { return source_.admits(theta); }
  void statistic(const Block& points, MatrixOut out) const override { out = points; }
  Vector match_moments(const Vector&) const override { return plain_; }

  double log_partition(const Vector& theta) const override {
    const Array logs = (table_ * theta).array() + log_weights_;
    const double peak = logs.maxCoeff();
    return peak + std::log((logs - peak).exp().sum());
  }

  /// From a few thousand of the draws.
  Vector mean_statistic(const Vector& theta) const override {
    const Array logs = (few_ * theta).array() + few_log_weights_;
    const Array weights = (logs - logs.maxCoeff()).exp();
    return weighted_statistic(few_, weights) / weights.sum();
  }

  void sample(const Vector& theta, Generator& generator, MatrixOut out) const override {
    Matrix draws(out.rows(), source_.dim());
    source_.sample(theta, generator, draws);
    source_.statistic(draws, out);
  }

 private:
  const Family& source_;
  Matrix table_, few_;
  Array log_weights_, few_log_weights_;
  Vector plain_;
};

}  // namespace untruncate
