#pragma once

#include "untruncate/solve/gate_likelihood.hpp"

namespace untruncate {

struct GateFitOptions {
  int max_steps = 40;
  /// Stop after two steps in a row that each gain less log-likelihood than this.
  double tolerance = 0.5;
  /// Each gate pays this, times its number of coefficients, times the log of their norm. At a real
  /// edge the likelihood alone would sharpen a gate for ever; what is left to gain is in proportion
  /// to the rows on its slope, so this stops it with a fixed number of them per coefficient, while
  /// the likelihood is still smooth.
  double restraint = 1;
  /// Fit theta alone.
  bool hold_gates = false;
  /// Orthonormal columns that the directions are tied to, if any. Without the tie, a direction that
  /// no gate needs yet would drift off to fit noise, and be lost to the gate that does need it.
  Matrix home{};
};

namespace gate_detail {

/// The cost of turning a direction away from home is half this times the squared sine.
inline constexpr double kTie = 200;

/// The part of each direction that lies outside the span of `home`.
inline Matrix away_from(const Matrix& home, Matrix directions) {
  if (home.cols() == 0) directions.setZero();
  for (Index j = 0; j < home.cols(); ++j) remove_component(directions, home.col(j));
  return directions;
}

inline double restrained_gain(const GateState& state, const GateFitOptions& options) {
  const double restraint = options.restraint;
  double value =
      state.gain - kTie * away_from(options.home, state.model.directions).squaredNorm() / 2;
  for (const Gate& gate : state.model.selection.gates()) {
    value -= restraint * gate.coefficients.size() * std::log1p(gate.coefficients.squaredNorm()) / 2;
  }
  return value;
}

inline void restrain(GateScore& score, const GateModel& model, const GateFitOptions& options) {
  score.turn_gradient -=
      kTie * away_from(model.directions, away_from(options.home, model.directions));
  score.turn_information.diagonal().array() += kTie;
  Index at = model.theta.size();
  for (const Gate& gate : model.selection.gates()) {
    const Index size = gate.coefficients.size();
    const double ridge = options.restraint * size / (1 + gate.coefficients.squaredNorm());
    score.gradient.segment(at, size) -= ridge * gate.coefficients;
    score.information.diagonal().segment(at, size).array() += ridge;
    at += size;
  }
}

/// Cuts theta loose from the gates and the directions, which then get no step.
inline void hold_gates(GateScore& score, Index n_theta) {
  const Index rest = score.gradient.size() - n_theta;
  score.gradient.tail(rest).setZero();
  score.information.bottomLeftCorner(rest, n_theta).setZero();
  score.information.topRightCorner(n_theta, rest).setZero();
  score.turn_gradient.setZero();
}

/// Fisher scoring with Levenberg damping. Each gate is damped relative to its own size, so that
/// the damping means the same at any sharpness.
inline Vector damped_step(const GateModel& model, const GateScore& score, double damping) {
  const Index p = model.theta.size();
  Vector metric(model.n_params());
  metric.head(p) = 1e-3 * score.information.diagonal().head(p);
  for (Index g = 0; g < model.selection.n_gates(); ++g) {
    const Vector& coefficients = model.selection.gates()[g].coefficients;
    metric.segment(p + model.selection.offset(g), coefficients.size())
        .setConstant(10 / (1 + coefficients.squaredNorm()));
  }
  for (; damping < 1e12; damping *= 10) {
    Matrix damped = score.information;
    damped.diagonal() += damping * metric;
    const Eigen::LLT<Matrix> factor(damped);
    if (factor.info() == Eigen::Success) return factor.solve(score.gradient);
  }
  return Vector::Zero(model.n_params());
}

inline Matrix damped_turn(const GateScore& score, double damping) {
  Matrix damped = score.turn_information;
  damped.diagonal().array() += 10 * damping;
  return product(score.turn_gradient, invert_positive_definite(damped));
}

inline GateModel moved(GateModel model, const Vector& step, const Matrix& turn, double length) {
  model.theta += length * step.head(model.theta.size());
  model.selection.move(length * step.tail(model.selection.n_coefficients()));
  if (model.projects()) model.directions = orthonormalised(model.directions + length * turn);
  return model;
}

}  // namespace gate_detail

/// Climbs to a local maximum. The gain is minus infinity if the start has no likelihood.
inline GateState fit_gates(const GateLikelihood& likelihood, GateModel start,
                           const GateFitOptions& options = {}) {
  constexpr int kHalvings = 4;
  GateState state = likelihood.evaluate(std::move(start));
  if (!std::isfinite(state.gain)) return state;
  const auto value = [&](const GateState& at) { return gate_detail::restrained_gain(at, options); };
  double damping = 1;
  for (int steps = 0, idle = 0; steps < options.max_steps && idle < 2; ++steps) {
    GateScore score = likelihood.score(state);
    gate_detail::restrain(score, state.model, options);
    if (options.hold_gates) gate_detail::hold_gates(score, state.model.theta.size());
    const Vector step = gate_detail::damped_step(state.model, score, damping);
    const Matrix turn = gate_detail::damped_turn(score, damping);
    const double slope = score.gradient.dot(step) + score.turn_gradient.cwiseProduct(turn).sum();
    if (slope < options.tolerance && damping <= 1) break;

    const GateModel from = state.model;
    const double before = value(state);
    const auto improves = [&](double length) {
      GateState trial = likelihood.evaluate(gate_detail::moved(from, step, turn, length));
      if (!(value(trial) > value(state))) return false;
      state = std::move(trial);
      return true;
    };
    int halvings = 0;
    while (halvings < kHalvings && !improves(std::ldexp(1, -halvings))) ++halvings;
    // A quadratic would gain half the slope. Sharpening gains more, and can go further.
    if (halvings == 0 && value(state) - before > 0.6 * slope) improves(2);
    damping = std::max(halvings == 0 ? damping / 3 : damping * std::pow(3, halvings), 1e-3);
    if (halvings == kHalvings && damping < 1e4) continue;
    idle = value(state) - before < options.tolerance ? idle + 1 : 0;
  }
  return state;
}

/// What the rows on one gate's slope say about it.
struct Edge {
  /// About how many rows lie on the slope.
  double layer = 0;
  /// The logistic scale across the edge, in the gates' coordinates; infinite with no such rows.
  double softness = kInfinity;
  /// The mean of those rows, and their covariance along the edge.
  Vector centre;
  Matrix spread;
};

inline std::vector<Edge> describe_edges(const GateLikelihood& likelihood, const GateState& state) {
  const Selection& selection = state.model.selection;
  const Index k = selection.dim(), width = 2 * k + 2;
  // Second moments of (u, normal, 1, |gradient|), each row weighted by its place on the slope; and
  // in one more row, how many rows pass although the gate is shut.
  const auto add = [&](Matrix& part, const Matrix&, const Matrix& u, const GateValues& at,
                       const Matrix& weights) {
    for (Index g = 0; g < selection.n_gates(); ++g) {
      const Matrix gradients = selection.gradients(g, at.terms);
      const Vector steepness = gradients.rowwise().norm().array() + kEpsilon;
      Matrix values(u.rows(), width);
      values.leftCols(k) = u;
      values.middleCols(k, k) = gate_detail::weighted(gradients, steepness.cwiseInverse());
      values.col(2 * k).setOnes();
      values.col(2 * k + 1) = steepness;
      const Vector share =
          weights.col(0).cwiseProduct(at.slopes.col(g)).cwiseProduct(at.open.col(g));
      gate_detail::add_cross(values, gate_detail::weighted(values, share),
                             part.block(0, g * width, width, width));
      part(width, g) += weights.col(0).dot(at.slopes.col(g)) - share.sum();
    }
  };
  const Matrix sums =
      likelihood.sum_near_edge(state, Matrix::Zero(width + 1, width * selection.n_gates()), add);
  std::vector<Edge> edges;
  for (Index g = 0; g < selection.n_gates(); ++g) {
    const double total = sums(2 * k, g * width + 2 * k);
    if (!(total > 0)) {
      edges.push_back({0, kInfinity, Vector::Zero(k), Matrix::Identity(k, k)});
      continue;
    }
    const Matrix moments = sums.block(0, g * width, width, width) / total;
    const Vector centre = moments.col(2 * k).head(k), normal = moments.col(2 * k).segment(k, k);
    Matrix spread = moments.topLeftCorner(k, k);
    for (Index j = 0; j < k; ++j) spread.col(j) -= centre[j] * centre;
    remove_component(spread, normal);
    spread.transposeInPlace();
    remove_component(spread, normal);
    edges.push_back({4 * total, 1 / moments(2 * k, 2 * k + 1), centre, spread});
    // At an edge that count is about `total`. With far more, the gate's exponential foot is shaping
    // the density, as it can for a mixture, and its steepness higher up means nothing.
    if (Edge& edge = edges.back(); sums(width, g) > 4 * total + 10) {
      edge.layer = sums(width, g), edge.softness = std::max(edge.softness, 1.0);
    }
  }
  return edges;
}

}  // namespace untruncate
