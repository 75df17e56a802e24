#pragma once

#include "untruncate/families/family.hpp"
#include "untruncate/solve/gate_selection.hpp"

namespace untruncate {

/// Fixed points on which the mass is integrated: the sum of exp(log_weight + theta . t(x)) f(x)
/// estimates the integral of h(x) exp(theta . t(x)) f(x), for every theta nearby.
struct Proposal {
  /// As the family sees them, and standardised as the gates see them.
  Block points, standardised;
  ConstArray log_weights;
};

/// The density exp(theta . t(x)) selection(u), where u is a standardised row times `directions`.
struct GateModel {
  Vector theta;
  Selection selection;
  /// Orthonormal columns. If fewer than the rows have, the family must be the Gaussian of u and
  /// the rows exactly white. The other directions then add a constant to the likelihood, the mean
  /// of t(u) is the same for all directions, and they can be fitted too.
  Matrix directions;

  Index n_params() const { return theta.size() + selection.n_coefficients(); }
  bool projects() const { return directions.cols() < directions.rows(); }
};

struct GateGuards {
  /// The share of rows taken to come from the untruncated law. It bounds what one row can cost.
  double stray_share = 1e-3;
  /// Pseudo-rows of the untruncated law at the data's moments, which keep theta admissible.
  double prior_rows = 1;
};

/// A model with what one pass over the rows and points found.
struct GateState {
  GateModel model;
  /// The log-likelihood, less that of the fit that ignores truncation.
  double gain = -kInfinity;
  double mass = 0;
  /// Each point's share of the truncated law.
  Array point_weights{};
  /// The probability that each row came through the gates and is no stray.
  Array row_weights{};
  /// The largest slope at each point and row. Where it is tiny, the gates' derivatives vanish.
  Array point_slopes{}, row_slopes{};
};

/// The gradient and the Fisher information in theta and the gates' coefficients, in that order,
/// and the same for turning the directions. The two groups are orthogonal.
struct GateScore {
  Vector gradient;
  Matrix information;
  Matrix turn_gradient, turn_information;
};

/// The likelihood of rows that passed a selection function, a few strays apart.
class GateLikelihood {
 public:
  /// `rows` are standardised. All arguments must outlive this object.
  GateLikelihood(const Family& family, const Block& rows, const Vector& mean_statistic,
                 const Proposal& proposal, const GateGuards& guards, const Execution& execution)
      : family_(family),
        rows_(rows),
        mean_statistic_(mean_statistic),
        proposal_(proposal),
        guards_(guards),
        execution_(execution),
        plain_fit_(untruncated_fit(family.match_moments(mean_statistic))) {}

  /// How many times `evaluate` has run: a measure of effort that, unlike time, is reproducible.
  Index evaluations() const { return evaluations_; }

  GateState evaluate(GateModel model) const {
    ++evaluations_;
    GateState state{std::move(model)};
    if (!family_.admits(state.model.theta)) return state;
    weigh_points(state);
    // Left alone, the gates could find a mass of zero between the points.
    if (!(kLeastPoints * state.point_weights.square().sum() < 1)) return state;
    const double n = static_cast<double>(rows_.rows());
    const auto [log_ratios, kept] = weigh_rows(state);
    // A gate shut on nearly every row is an exponential factor, which theta has already.
    if (kept < kLeastKept * n) return state;
    state.gain = (n + guards_.prior_rows) * (untruncated_fit(state.model.theta) - plain_fit_) +
                 log_ratios - n * std::log1p(guards_.stray_share);
    return state;
  }

  GateScore score(const GateState& state) const {
    const Vector& theta = state.model.theta;
    const Index p = theta.size();
    const double passed = state.row_weights.sum();
    const double untruncated = static_cast<double>(rows_.rows()) - passed + guards_.prior_rows;
    const Indices near = points_near_edge(state);

    GateScore result;
    result.gradient = -passed * expected_score(state, near);
    result.gradient.head(p) +=
        (passed + untruncated) * mean_statistic_ - untruncated * family_.mean_statistic(theta);
    add_row_scores(state, result);
    result.information = passed * score_covariance(state, near);
    result.information.topLeftCorner(p, p) += untruncated * statistic_covariance(theta);
    return result;
  }

  using EdgeSum = std::function<void(Matrix& part, const Matrix& rows, const Matrix& u,
                                     const GateValues& at, const Matrix& row_weights)>;

  /// Sums what `add` finds in each block of the rows near an edge.
  Matrix sum_near_edge(const GateState& state, const Matrix& zero, const EdgeSum& add) const {
    Indices near;
    for (Index i = 0; i < rows_.rows(); ++i) {
      if (state.row_slopes[i] * state.row_weights[i] > kFlat) near.push_back(i);
    }
    const auto visit = [&](Matrix& part, Index first, Index count, GateValues& at) {
      const Matrix rows = gate_detail::gather(rows_, near, first, count);
      const Matrix u = gate_detail::product(rows, state.model.directions);
      state.model.selection.evaluate(u, at);
      add(part, rows, u, at, gate_detail::gather(state.row_weights.matrix(), near, first, count));
    };
    return gate_detail::sum_spans(length(near), state.model.n_params(), execution_, zero, visit);
  }

 private:
  /// A slope below this is left out of the derivatives.
  static constexpr double kFlat = 1e-4;
  static constexpr double kLeastPoints = 20, kLeastKept = 0.1;

  static Index length(const Indices& indices) { return static_cast<Index>(indices.size()); }

  static void largest_slopes(const GateValues& at, ArrayOut out) {
    out.setZero();
    for (Index g = 0; g < at.slopes.cols(); ++g) out = out.max(at.slopes.col(g).array());
  }

  double untruncated_fit(const Vector& theta) const {
    return theta.dot(mean_statistic_) - family_.log_partition(theta);
  }

  void weigh_points(GateState& state) const {
    const GateModel& model = state.model;
    const Index total = proposal_.points.rows();
    const double log_partition = family_.log_partition(model.theta);
    state.point_weights.resize(total);
    state.point_slopes.resize(total);
    const auto add = [&](Matrix& part, Index first, Index count, GateValues& at) {
      ArrayOut weights = state.point_weights.segment(first, count);
      family_.energy(model.theta, proposal_.points.middleRows(first, count), weights);
      model.selection.evaluate(proposal_.standardised.middleRows(first, count), at);
      // The floor keeps products clear of subnormal numbers, which are slow.
      weights = (weights + proposal_.log_weights.segment(first, count) - log_partition).max(-300.0);
      weights = weights.exp() * at.kept;
      largest_slopes(at, state.point_slopes.segment(first, count));
      part(0, 0) += weights.sum();
    };
    state.mass =
        gate_detail::sum_spans(total, model.n_params(), execution_, Matrix::Zero(1, 1), add)(0);
    state.point_weights /= state.mass;
  }

  /// Returns the sum of log(selection / mass + stray_share), and that of the selection.
  std::pair<double, double> weigh_rows(GateState& state) const {
    const GateModel& model = state.model;
    state.row_weights.resize(rows_.rows());
    state.row_slopes.resize(rows_.rows());
    const auto add = [&](Matrix& part, Index first, Index count, GateValues& at) {
      model.selection.evaluate(
          gate_detail::product(rows_.middleRows(first, count), model.directions), at);
      const Array ratio = at.kept / state.mass + guards_.stray_share;
      state.row_weights.segment(first, count) = 1 - guards_.stray_share / ratio;
      largest_slopes(at, state.row_slopes.segment(first, count));
      part(0, 0) += ratio.log().sum();
      part(1, 0) += at.kept.sum();
    };
    const Matrix sums =
        gate_detail::sum_spans(rows_.rows(), model.n_params(), execution_, Matrix::Zero(2, 1), add);
    return {sums(0), sums(1)};
  }

  Indices points_near_edge(const GateState& state) const {
    const double least = kFlat / static_cast<double>(state.point_weights.size());
    Indices near;
    for (Index j = 0; j < state.point_weights.size(); ++j) {
      if (state.point_weights[j] * state.point_slopes[j] > least) near.push_back(j);
    }
    return near;
  }

  /// Adds the weighted sum of the derivatives of log(selection) in the coefficients.
  static void add_gate_scores(const Selection& selection, const GateValues& at,
                              const ConstVector& weights, MatrixOut sum) {
    for (Index g = 0; g < selection.n_gates(); ++g) {
      gate_detail::add_cross(at.terms.leftCols(selection.size(g)),
                             gate_detail::weighted(at.slopes.col(g), weights),
                             sum.middleRows(selection.offset(g), selection.size(g)));
    }
  }

  /// The mean, under the model, of t(x) and of the derivatives of log(selection).
  Vector expected_score(const GateState& state, const Indices& near) const {
    const Selection& selection = state.model.selection;
    const Index p = state.model.theta.size(), m = selection.n_coefficients();
    const auto add_statistic = [&](Matrix& part, Index first, Index count, GateValues&) {
      part.col(0) += family_.weighted_statistic(proposal_.points.middleRows(first, count),
                                                state.point_weights.segment(first, count));
    };
    const auto add_gates = [&](Matrix& part, Index first, Index count, GateValues& at) {
      selection.evaluate(gate_detail::gather(proposal_.standardised, near, first, count), at);
      const Matrix weights = gate_detail::gather(state.point_weights.matrix(), near, first, count);
      add_gate_scores(selection, at, weights.col(0), part);
    };
    Vector mean(p + m);
    mean.head(p) = gate_detail::sum_spans(proposal_.points.rows(), p, execution_,
                                          Matrix::Zero(p, 1), add_statistic);
    mean.tail(m) =
        gate_detail::sum_spans(length(near), m, execution_, Matrix::Zero(m, 1), add_gates);
    return mean;
  }

  void add_row_scores(const GateState& state, GateScore& result) const {
    const GateModel& model = state.model;
    const Selection& selection = model.selection;
    const Index m = selection.n_coefficients(), k = selection.dim(), d = rows_.cols();
    // One pass fills three stacked parts: coefficients (first column), turn, turn information.
    const auto add = [&](Matrix& part, const Matrix& rows, const Matrix&, const GateValues& at,
                         const Matrix& weights) {
      add_gate_scores(selection, at, weights.col(0), part.topLeftCorner(m, 1));
      for (Index g = 0; model.projects() && g < selection.n_gates(); ++g) {
        const Matrix normals = selection.gradients(g, at.terms);
        const Matrix pulls =
            gate_detail::weighted(normals, weights.col(0).cwiseProduct(at.slopes.col(g)));
        gate_detail::add_cross(rows, pulls, part.middleRows(m, d));
        gate_detail::add_cross(normals, gate_detail::weighted(pulls, at.open.col(g)),
                               part.bottomRows(k));
      }
    };
    const Matrix sums = sum_near_edge(state, Matrix::Zero(m + d + k, k), add);
    result.gradient.tail(m) += sums.col(0).head(m);
    result.turn_gradient = sums.middleRows(m, d);
    for (Index j = 0; j < k; ++j) remove_component(result.turn_gradient, model.directions.col(j));
    result.turn_information = sums.bottomRows(k);
  }

  /// The covariance of the score under the model. It only steers the steps, so a few thousand
  /// points near the edges and as many away from them are enough.
  Matrix score_covariance(const GateState& state, const Indices& near) const {
    const Selection& selection = state.model.selection;
    const Index p = state.model.theta.size(), size = state.model.n_params();
    const Index total = state.point_weights.size(), enough = 1000 + 30 * size;
    const double near_share = std::min(1.0, 2.0 * enough / std::max<Index>(length(near), 1));
    const double far_share = std::min(1.0, 2.0 * enough / total);
    Indices chosen;
    std::vector<double> roots;
    for (Index j = 0, next = 0; j < total; ++j) {
      const bool is_near = next < length(near) && near[next] == j;
      next += is_near;
      const double share = is_near ? near_share : far_share;
      // Whole runs of consecutive points are kept: a stride would spoil a quasi-random sequence.
      const double ticket = static_cast<double>((j / 64 * 40503) % 65536) / 65536;
      if (ticket >= share || state.point_weights[j] * total < kFlat) continue;
      chosen.push_back(j);
      roots.push_back(std::sqrt(state.point_weights[j] / share));
    }
    const auto add = [&](Matrix& part, Index first, Index count, GateValues& at) {
      Matrix scores(count, size + 1);
      family_.statistic(gate_detail::gather(proposal_.points, chosen, first, count),
                        scores.leftCols(p));
      selection.evaluate(gate_detail::gather(proposal_.standardised, chosen, first, count), at);
      for (Index g = 0; g < selection.n_gates(); ++g) {
        scores.middleCols(p + selection.offset(g), selection.size(g)) =
            gate_detail::weighted(at.terms.leftCols(selection.size(g)), at.slopes.col(g));
      }
      scores.col(size).setOnes();
      scores = gate_detail::weighted(scores, Eigen::Map<const Vector>(&roots[first], count));
      part.selfadjointView<Eigen::Lower>().rankUpdate(scores.transpose());
    };
    Matrix moments = gate_detail::sum_spans(length(chosen), size * size / 8, execution_,
                                            Matrix::Zero(size + 1, size + 1), add)
                         .selfadjointView<Eigen::Lower>();
    moments /= moments(size, size);
    const Vector mean = moments.col(size).head(size);
    for (Index j = 0; j < size; ++j) moments.col(j).head(size) -= mean[j] * mean;
    return moments.topLeftCorner(size, size);
  }

  /// Cov[t(x)] before truncation, by differences. It grows without bound where theta stops being
  /// admissible, and so turns steps away from there.
  Matrix statistic_covariance(const Vector& theta) const {
    const Vector mean = family_.mean_statistic(theta);
    Matrix covariance = Matrix::Zero(theta.size(), theta.size());
    for (Index j = 0; j < theta.size(); ++j) {
      const double step = 1e-7 * (std::abs(theta[j]) + 1e-2 * theta.norm() + kEpsilon);
      const Vector moved = theta + step * Vector::Unit(theta.size(), j);
      if (family_.admits(moved)) covariance.col(j) = (family_.mean_statistic(moved) - mean) / step;
    }
    return (covariance + covariance.transpose()) / 2;
  }

  const Family& family_;
  const Block& rows_;
  const Vector& mean_statistic_;
  const Proposal& proposal_;
  GateGuards guards_;
  const Execution& execution_;
  double plain_fit_;
  mutable Index evaluations_ = 0;
};

}  // namespace untruncate
