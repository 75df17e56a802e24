#pragma once

#include <Eigen/Cholesky>

#include "untruncate/math/monomials.hpp"

/// Least absolute deviations in the Hermite basis, as a linear program solved by Mehrotra's
/// predictor-corrector method (the Frisch-Newton method of Portnoy and Koenker 1997).
namespace untruncate {

/// Each step factors a matrix of this order.
inline constexpr Index kMaxL1Terms = 3100;

namespace detail {

/// Products with the matrix of features, which is expanded block by block and never held.
class HermiteDesign {
 public:
  HermiteDesign(const Rows& rows, Index degree, const Execution& execution)
      : rows_(rows),
        terms_(rows.cols(), degree),
        basis_(Recurrence::hermite(rows.cols(), degree)),
        execution_(execution) {}

  Index size() const { return terms_.size(); }

  Array times(const Vector& coefficients) const {
    Array values(rows_.rows());
    for_each_block(rows_, execution_, [&](Index first, MatrixOut block) {
      values.segment(first, block.rows()) = expand(block) * coefficients;
    });
    return values;
  }

  Vector transposed_times(const Array& values) const {
    return sum_blocks(rows_, execution_, Vector::Zero(size()).eval(),
                      [&](Vector& sum, Index first, MatrixOut block) {
                        sum += expand(block).transpose() *
                               values.segment(first, block.rows()).matrix();
                      });
  }

  /// Only the lower triangle is filled.
  Matrix gram(const Array& weights) const {
    return sum_blocks(rows_, execution_, Matrix::Zero(size(), size()).eval(),
                      [&](Matrix& sum, Index first, MatrixOut block) {
                        execution_.poll();
                        Matrix features = expand(block);
                        const Array roots = weights.segment(first, block.rows()).sqrt();
                        for (Index j = 0; j < size(); ++j) features.col(j).array() *= roots;
                        sum.selfadjointView<Eigen::Lower>().rankUpdate(features.transpose());
                      });
  }

 private:
  Matrix expand(const Block& points) const {
    Matrix features(points.rows(), size());
    terms_.expand(points, basis_, features);
    return features;
  }

  const Rows& rows_;
  Monomials terms_;
  Recurrence basis_;
  const Execution& execution_;
};

/// A point of the program, or a step. The residual is `above - below`, and `share` in (0, 1) is the
/// dual variable: at the optimum it is 1 where the residual is positive and 0 where negative.
struct L1Point {
  Vector coefficients;
  Array share, above, below;

  double gap() const { return (share * below + (1 - share) * above).sum(); }

  /// Goes along `step`, stopping just short of any bound.
  L1Point advanced(const L1Point& step) const {
    const auto length = [](double steepest) { return 0.9995 / std::max(steepest, 0.9995); };
    const double dual = length((-step.share / share).max(step.share / (1 - share)).maxCoeff());
    const double primal = length((-step.above / above).max(-step.below / below).maxCoeff());
    return {coefficients + primal * step.coefficients, share + dual * step.share,
            above + primal * step.above, below + primal * step.below};
  }
};

}  // namespace detail

/// The coefficients, in the order of Monomials, of the Hermite polynomial of this degree whose sum
/// of absolute differences from `targets` is least, to within `tolerance` a row.
inline Vector fit_l1_polynomial(const Rows& rows, const ConstArray& targets, Index degree,
                                double tolerance = 1e-7, const Execution& execution = Execution()) {
  constexpr int kMaxSteps = 200;
  const Index n = rows.rows();
  require(targets.size() == n, "each row needs one target");
  require(count_monomials(rows.cols(), degree) <= std::min(n, kMaxL1Terms),
          "an L1 fit takes at most 3100 terms, and no more terms than rows");
  const detail::HermiteDesign design(rows, degree, execution);
  detail::L1Point point{Vector::Zero(design.size()), Array::Constant(n, 0.5),
                        targets.max(0.0) + 0.5, (-targets).max(0.0) + 0.5};
  for (int count = 0; count < kMaxSteps; ++count) {
    const double gap = point.gap();
    if (2 * gap <= tolerance * n) return point.coefficients;
    const Array &share = point.share, rest = 1 - share;
    const Array weights = 1 / (point.above / rest + point.below / share);
    Matrix gram = design.gram(weights);
    gram.diagonal() *= 1 + 1e-13;
    const Eigen::LLT<Matrix> factor(gram);
    if (factor.info() != Eigen::Success) break;
    // Newton's step towards share * below = low and rest * above = high.
    const auto towards = [&](const Array& low, const Array& high) {
      const Array to_below = low / share - point.below, to_above = high / rest - point.above;
      const Array pull = weights * (to_below - to_above);
      detail::L1Point step;
      step.coefficients = factor.solve(design.transposed_times(pull));
      step.share = pull - weights * design.times(step.coefficients);
      step.below = to_below - point.below / share * step.share;
      step.above = to_above + point.above / rest * step.share;
      return step;
    };
    const detail::L1Point trial = towards(Array::Zero(n), Array::Zero(n));
    const double centre = std::pow(point.advanced(trial).gap() / gap, 3) * gap / (2 * n);
    point = point.advanced(
        towards(centre - trial.share * trial.below, centre + trial.share * trial.above));
  }
  throw EstimationError("the L1 regression did not converge; try a lower degree");
}

}  // namespace untruncate
