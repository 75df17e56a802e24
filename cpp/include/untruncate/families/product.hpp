#pragma once

#include "untruncate/families/family.hpp"
#include "untruncate/families/univariate.hpp"

namespace untruncate {

/// Independent columns from one univariate family. theta lists each column's parameters in turn.
class Product : public Family {
 public:
  Product(UnivariatePtr margin, Index dim)
      : margin_(std::move(margin)), dim_(dim), each_(margin_->n_params()) {}

  const Univariate& margin() const { return *margin_; }
  const UnivariatePtr& shared_margin() const { return margin_; }
  Vector own(const Vector& theta, Index column) const {
    return theta.segment(column * each_, each_);
  }

  Index dim() const override { return dim_; }
  Index n_params() const override { return dim_ * each_; }

  /// The gradient of the log kernel, which unlike `statistic` exists for any margin.
  void score(const Vector& theta, const Block& points, MatrixOut out) const {
    for (Index j = 0; j < dim_; ++j) {
      Array s = points.col(j);
      margin_->to_coordinates(s);
      margin_->score(own(theta, j), s, out.middleCols(j * each_, each_));
    }
  }

  void statistic(const Block& points, MatrixOut out) const override {
    require(margin_->natural(), "this family has no sufficient statistic");
    score(Vector::Zero(n_params()), points, out);
  }

  bool admits(const Vector& theta) const override {
    for (Index j = 0; j < dim_; ++j) {
      if (!margin_->admits(own(theta, j))) return false;
    }
    return true;
  }

  double log_partition(const Vector& theta) const override {
    double total = 0;
    for (Index j = 0; j < dim_; ++j) {
      total += margin_->log_integral(own(theta, j), {margin_->support()});
    }
    return total;
  }

  Vector mean_statistic(const Vector& theta) const override {
    Vector mean(n_params());
    for (Index j = 0; j < dim_; ++j) mean.segment(j * each_, each_) = whole(own(theta, j)).mean;
    return mean;
  }

  Vector match_moments(const Vector& mean) const override {
    Vector theta(n_params());
    for (Index j = 0; j < dim_; ++j) {
      const Vector target = own(mean, j);
      theta.segment(j * each_, each_) = solve_moments(
          [&](const Vector& at) { return margin_->admits(at) ? whole(at) : ScoreMoments(); },
          target, margin_->guess(target[0], 1));
    }
    return theta;
  }

  void sample(const Vector& theta, Generator& generator, MatrixOut out) const override {
    for (Index j = 0; j < dim_; ++j) {
      generator.fill_uniform(out.col(j).data(), out.rows());
      margin_->quantiles(own(theta, j), {margin_->support()})(out.col(j).array());
      margin_->to_values(out.col(j).array());
    }
  }

  /// Of x, a row per point; minus infinity outside the support.
  Array log_density(const Vector& theta, const Rows& rows, const Execution& execution) const {
    Array result = Array::Constant(rows.rows(), -log_partition(theta));
    const Interval support = margin_->support();
    const Univariate::Scale scale = margin_->scale();
    for_each_block(rows, execution, [&](Index first, MatrixOut block) {
      Array logs(block.rows());
      Mask possible(block.rows());
      for (Index j = 0; j < dim_; ++j) {
        auto s = block.col(j).array();
        const Mask missing = s.isNaN();
        margin_->to_coordinates(s);
        result.segment(first, block.rows()) += missing.select(std::nan(""), Array::Zero(s.size()));
        possible = s >= support.lower && s <= support.upper && s.isFinite();
        if (scale == Univariate::Scale::counts) possible = possible && s == s.floor();
        s = possible.select(s, std::clamp(0.0, support.lower, support.upper));
        margin_->log_kernel(own(theta, j), s, logs);
        if (scale == Univariate::Scale::logarithmic) logs -= s;
        result.segment(first, block.rows()) += possible.select(logs, -kInfinity);
      }
    });
    return result;
  }

 private:
  ScoreMoments whole(const Vector& theta) const {
    ScoreMoments moments;
    margin_->moments(theta, {margin_->support()}, moments);
    return moments;
  }

  UnivariatePtr margin_;
  Index dim_, each_;
};

}  // namespace untruncate
