#pragma once

#include <array>
#include <numeric>

#include "untruncate/solve/gate_selection.hpp"

namespace untruncate {

/// A unit vector along which white rows are not Gaussian.
struct Departure {
  Vector direction;
  /// For a fixed direction that the rule ignores, a chi-square with `terms` degrees of freedom.
  double statistic = 0;
  Index terms = 0;
};

/// Projection pursuit. Along any direction w that the rule ignores, y = w . z is standard normal
/// and independent of u, the coordinates found so far. So E[h_j(y) f(u)] = 0 for the Hermite
/// polynomials h_1 to h_4 and any f; the statistic sums their squares up to total degree 4.
class DirectionPursuit {
 public:
  /// `known` has orthonormal columns, perhaps none. The arguments must outlive this object.
  DirectionPursuit(const Block& rows, const Matrix& known, const Execution& execution)
      : rows_(rows), known_(known), execution_(execution) {
    require(rows.cols() == known.rows(), "the rows and the directions differ in dimension");
    const Index k = known.cols(), quadratics = static_cast<Index>(count_monomials(k, 2));
    partners_ = {quadratics, quadratics, k + 1, 1};
    context_.setOnes(rows.rows(), 1);
    if (k == 0) return;
    Selection(k, {Gate{Vector::Zero(quadratics)}})
        .expand(gate_detail::product(rows, known), context_);
    // Gram-Schmidt keeps the order of degrees, so each h_j pairs with a prefix.
    context_ = std::sqrt(rows.rows()) * gate_detail::orthonormalised(context_);
  }

  /// The best direction met by a fixed-point iteration from each column of `starts`. The weaker
  /// half of the starts is dropped every few steps.
  Departure climb(Matrix starts, int max_steps) const {
    Departure best;
    best.terms = partners_[0] + partners_[1] + partners_[2] + partners_[3];
    normalise(starts);
    for (int step = 1;; ++step) {
      const Matrix means = cross_moments(starts);
      const Vector statistics = rows_.rows() * means.colwise().squaredNorm();
      Indices order(starts.cols());
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(),
                       [&](Index a, Index b) { return statistics[a] > statistics[b]; });
      const bool settled = starts.cols() == 1 && statistics[0] < 1.01 * best.statistic;
      if (step == 1 || statistics[order[0]] > best.statistic) {
        best.direction = starts.col(order[0]);
        best.statistic = statistics[order[0]];
      }
      if (settled || step >= max_steps) return best;
      const Matrix next = update(starts, means);
      starts.resize(next.rows(), step % 2 == 0 ? (next.cols() + 1) / 2 : next.cols());
      for (Index j = 0; j < starts.cols(); ++j) starts.col(j) = next.col(order[j]);
      normalise(starts);
    }
  }

 private:
  static constexpr Index kOrders = 4;

  void normalise(Matrix& directions) const {
    for (Index j = 0; j < known_.cols(); ++j) remove_component(directions, known_.col(j));
    for (Index j = 0; j < directions.cols(); ++j) directions.col(j).normalize();
  }

  /// h_0 to h_4 of the projections, clipped so that no single row can decide a direction.
  std::array<Matrix, kOrders + 1> hermite(Index first, Index count, const Matrix& along) const {
    std::array<Matrix, kOrders + 1> h;
    h[0].setOnes(count, along.cols());
    h[1] = gate_detail::product(rows_.middleRows(first, count), along).cwiseMax(-4.5).cwiseMin(4.5);
    for (Index j = 1; j < kOrders; ++j) {
      h[j + 1] = (h[1].cwiseProduct(h[j]) - std::sqrt(j) * h[j - 1]) * (1 / std::sqrt(j + 1));
    }
    return h;
  }

  /// The means of h_j(y) f(u), stacked by j, one column per direction.
  Matrix cross_moments(const Matrix& along) const {
    const auto add = [&](Matrix& part, Index first, Index count, GateValues&) {
      const auto h = hermite(first, count, along);
      for (Index j = 0, at = 0; j < kOrders; at += partners_[j++]) {
        gate_detail::add_cross(context_.block(first, 0, count, partners_[j]), h[j + 1],
                               part.middleRows(at, partners_[j]));
      }
    };
    const Index terms = std::accumulate(partners_.begin(), partners_.end(), Index{0});
    return gate_detail::sum_spans(rows_.rows(), along.size(), execution_,
                                  Matrix::Zero(terms, along.cols()), add) /
           static_cast<double>(rows_.rows());
  }

  /// E[z g'(y) - w g''(y)] for g = sum of mean * h_j(y) f(u). By Stein's identity it has no part
  /// in the directions that the rule ignores.
  Matrix update(const Matrix& along, const Matrix& means) const {
    const auto add = [&](Matrix& part, Index first, Index count, GateValues&) {
      const auto h = hermite(first, count, along);
      Matrix slopes = Matrix::Zero(count, along.cols()), bends = slopes;
      for (Index j = 0, at = 0; j < kOrders; at += partners_[j++]) {
        const Matrix factor = gate_detail::product(context_.block(first, 0, count, partners_[j]),
                                                   means.middleRows(at, partners_[j]));
        slopes += std::sqrt(j + 1) * factor.cwiseProduct(h[j]);
        if (j > 0) bends += std::sqrt(j * (j + 1)) * factor.cwiseProduct(h[j - 1]);
      }
      gate_detail::add_cross(rows_.middleRows(first, count), slopes, part);
      for (Index j = 0; j < along.cols(); ++j) part.col(j) -= bends.col(j).sum() * along.col(j);
    };
    return gate_detail::sum_spans(rows_.rows(), along.size(), execution_,
                                  Matrix::Zero(along.rows(), along.cols()), add);
  }

  const Block& rows_;
  const Matrix& known_;
  const Execution& execution_;
  /// Orthonormal polynomials of u up to degree 2, at each row.
  Matrix context_;
  /// How many of them pair with h_1, ..., h_4.
  std::array<Index, kOrders> partners_;
};

}  // namespace untruncate
