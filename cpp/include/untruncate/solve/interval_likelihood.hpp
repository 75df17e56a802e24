#pragma once

#include "untruncate/core/blocks.hpp"
#include "untruncate/families/univariate.hpp"
#include "untruncate/solve/minimize.hpp"

namespace untruncate {

/// Unions of intervals of x, one a row, each standing for `weights` observations.
struct WeightedIntervals {
  Matrix lower, upper;
  Array weights;

  Index size() const { return lower.rows(); }

  Intervals row(Index i) const {
    Intervals values(lower.cols());
    for (Index k = 0; k < lower.cols(); ++k) values[k] = {lower(i, k), upper(i, k)};
    return values;
  }
};

/// The exact likelihood of one column, whose rows may each have their own limits and be rounded:
/// the product over rows of (density at the value, or mass of its cell) / (mass within its limits).
class IntervalLikelihood {
 public:
  /// Observations are either exact `values` (with `weights`, which may be empty) or `cells`. The
  /// arguments must outlive the object.
  IntervalLikelihood(const Univariate& family, const Rows& values, const ConstArray& weights,
                     const WeightedIntervals& cells, const WeightedIntervals& limits,
                     const Execution& execution = Execution())
      : family_(family),
        values_(values),
        weights_(weights),
        cells_(cells),
        limits_(limits),
        execution_(execution) {
    require(values.cols() == 1 && (weights.size() == 0 || weights.size() == values.rows()),
            "the values must be one column, with one weight each");
  }

  const Univariate& family() const { return family_; }
  double total_weight() const { return limits_.weights.sum(); }

  /// Minus the mean log likelihood. The Hessian is exact only for an exponential family.
  double operator()(const Vector& theta, Vector& gradient, Matrix* hessian) {
    if (!theta.allFinite() || !family_.admits(theta)) return kInfinity;
    const Index p = theta.size();
    // An exponential family sees exact values only through one sum.
    if (!family_.natural() || summed_at_.size() == 0) summed_ = sum_values(summed_at_ = theta);
    const Matrix sums = sum_intervals(theta, limits_) - sum_intervals(theta, cells_);
    gradient = (sums.col(p).head(p) - summed_.head(p)) / total_weight();
    if (hessian) *hessian = sums.topLeftCorner(p, p) / total_weight();
    const double of_values = summed_[p] + (theta - summed_at_).dot(summed_.head(p));
    return (sums(p, p) - of_values) / total_weight();
  }

 private:
  /// The score, then the log density of x up to its normaliser.
  Vector sum_values(const Vector& theta) const {
    const Index p = theta.size();
    const auto add = [&](Vector& part, Index first, MatrixOut block) {
      Matrix terms(block.rows(), p + 1);
      family_.to_coordinates(block.col(0).array());
      family_.score(theta, block.col(0).array(), terms.leftCols(p));
      family_.log_kernel(theta, block.col(0).array(), terms.col(p).array());
      if (family_.scale() == Univariate::Scale::logarithmic) terms.col(p) -= block.col(0);
      for (Index j = 0; j <= p; ++j) {
        if (weights_.size() > 0) terms.col(j).array() *= weights_.segment(first, block.rows());
        part[j] += terms.col(j).sum();
      }
    };
    return sum_blocks(values_, execution_, Vector(Vector::Zero(p + 1)), add);
  }

  /// [covariance of the score, its mean; unused, log integral], summed.
  Matrix sum_intervals(const Vector& theta, const WeightedIntervals& terms) const {
    const Index p = theta.size();
    const Matrix zero = Matrix::Zero(p + 1, p + 1);
    const auto work = [&](Index chunk) {
      Matrix part = zero;
      ScoreMoments moments;
      const Index end = std::min(terms.size(), (chunk + 1) * kBlockRows);
      for (Index i = chunk * kBlockRows; i < end; ++i) {
        family_.moments(theta, family_.pieces_of(terms.row(i)), moments);
        part.topLeftCorner(p, p) += terms.weights[i] * moments.cov;
        part.col(p).head(p) += terms.weights[i] * moments.mean;
        part(p, p) += terms.weights[i] * moments.log_integral;
      }
      return part;
    };
    return reduce_chunks(count_chunks(terms.size(), kBlockRows), execution_, zero, work,
                         [](Matrix& total, const Matrix& part) { total += part; });
  }

  const Univariate& family_;
  const Rows& values_;
  const ConstArray& weights_;
  const WeightedIntervals &cells_, &limits_;
  Execution execution_;
  Vector summed_at_, summed_;
};

/// Replaces `hessian`, a stand-in that gives the scales, by central differences of the gradient.
/// It is left alone if a step leaves the domain.
inline void difference_hessian(const Objective& objective, const Vector& x, Matrix& hessian) {
  Matrix slopes(x.size(), x.size());
  Vector ahead, behind;
  for (Index j = 0; j < x.size(); ++j) {
    const double step = 1e-4 * std::min(1 / std::sqrt(std::abs(hessian(j, j))), 1 + std::abs(x[j]));
    const Vector move = step * Vector::Unit(x.size(), j);
    if (!std::isfinite(objective(x + move, ahead, nullptr) +
                       objective(x - move, behind, nullptr))) {
      return;
    }
    slopes.col(j) = (ahead - behind) / (2 * step);
  }
  hessian = (slopes + slopes.transpose()) / 2;
}

/// The maximum, with the observed information per unit weight as its Hessian. The status is
/// `converged` only at a finite maximum; otherwise `x` shows where the search was heading.
inline Minimum fit_intervals(IntervalLikelihood& likelihood, Vector start) {
  const Objective scoring = std::ref(likelihood);
  const Objective observed = [&](const Vector& theta, Vector& gradient, Matrix* hessian) {
    const double value = scoring(theta, gradient, hessian);
    if (std::isfinite(value)) difference_hessian(scoring, theta, *hessian);
    return value;
  };
  const bool natural = likelihood.family().natural();
  const Objective& exact = natural ? scoring : observed;
  Minimum best = newton(scoring, std::move(start), {natural ? 100 : 20, 1e-7});
  if (!natural && !best.converged()) best = newton(observed, best.x, {50, 1e-7});
  // Near the maximum, rounding hides gains in the value sooner than it hides the gradient.
  Vector step = Vector::Zero(best.x.size());
  double decrement = kInfinity;
  for (int round = 0; round < 12 && decrement > 1e-19; ++round) {
    best.value = exact(best.x -= step, best.gradient, &best.hessian);
    const Eigen::LLT<Matrix> factor(best.hessian);
    if (!std::isfinite(best.value) || factor.info() != Eigen::Success) {
      return best.status = Minimum::Status::stalled, best;
    }
    step = factor.solve(best.gradient);
    decrement = step.dot(best.gradient);
    if (decrement > 1e-3) break;
  }
  // On a slope that only flattens out the decrement vanishes, but the steps do not.
  const bool settled =
      decrement < 1e-11 && (step.array().abs() <= 1e-4 * (1 + best.x.array().abs())).all();
  best.status = settled ? Minimum::Status::converged : Minimum::Status::stalled;
  return best;
}

}  // namespace untruncate
