#pragma once

#include <Eigen/Cholesky>
#include <cmath>
#include <deque>
#include <functional>

#include "untruncate/core/types.hpp"

namespace untruncate {

/// Returns the value at `x`, or infinity outside the domain. It writes the gradient, and the
/// Hessian (or a positive semi-definite stand-in) when `hessian` is not null.
using Objective = std::function<double(const Vector& x, Vector& gradient, Matrix* hessian)>;

struct MinimizeOptions {
  int max_steps = 100;
  /// On the squared Newton decrement g' H^-1 g, twice the predicted gain. It is free of units.
  double tolerance = 1e-18;
  /// Return once the domain, such as a trust region, has cut this many steps short; 0 for never.
  int max_blocked = 0;
};

struct Minimum {
  enum class Status { converged, blocked, stalled };
  Vector x;
  double value = 0;
  Vector gradient;
  /// At `x`; empty after `quasi_newton`.
  Matrix hessian;
  int steps = 0;
  Status status = Status::stalled;

  bool converged() const { return status == Status::converged; }
};

namespace detail {

/// Descends along `direction(state)` with backtracking until the decrement is within tolerance.
template <class Direction>
Minimum descend(const Objective& objective, Vector start, const MinimizeOptions& options,
                bool with_hessian, Direction direction) {
  Minimum at, trial;
  const auto evaluate = [&](Minimum& state) {
    state.value = objective(state.x, state.gradient, with_hessian ? &state.hessian : nullptr);
    return std::isfinite(state.value);
  };
  at.x = std::move(start);
  if (!evaluate(at)) return at;
  for (int cut_short = 0; at.steps < options.max_steps;) {
    const Vector step = direction(at);
    const double decrement = -at.gradient.dot(step);
    if (!(decrement >= 0)) return at;
    if (decrement <= options.tolerance) return at.status = Minimum::Status::converged, at;
    // Values cannot show a gain below their rounding error, though gradients still can.
    const double noise = 64 * kEpsilon * (1 + std::abs(at.value));
    bool blocked = false;
    for (double length = 1;; length /= 2) {
      if (length < 1e-12) return at;
      trial.x = at.x + length * step;
      if (!evaluate(trial)) {
        blocked = true;
      } else if (trial.value <= at.value - 1e-4 * length * decrement + noise) {
        break;
      }
    }
    trial.steps = at.steps + 1;
    std::swap(at, trial);
    if (blocked && ++cut_short == options.max_blocked)
      return at.status = Minimum::Status::blocked, at;
  }
  return at;
}

}  // namespace detail

/// Damped Newton. A Hessian that is not positive definite has its diagonal inflated until it is.
inline Minimum newton(const Objective& objective, Vector start,
                      const MinimizeOptions& options = {}) {
  return detail::descend(objective, std::move(start), options, true, [](const Minimum& at) {
    Eigen::LLT<Matrix> factor(at.hessian);
    for (double damping = 1e-12; factor.info() != Eigen::Success && damping < 1e12; damping *= 30) {
      Matrix damped = at.hessian;
      damped.diagonal().array() += damping * (at.hessian.diagonal().array().abs() + 1e-12);
      factor.compute(damped);
    }
    return Vector(-factor.solve(at.gradient));
  });
}

/// Limited-memory BFGS, for problems scaled so that the Hessian is near the identity.
inline Minimum quasi_newton(const Objective& objective, Vector start,
                            const MinimizeOptions& options = {}) {
  constexpr std::size_t kMemory = 30;
  struct Pair {
    Vector moved, turned;
    double curvature, share;
  };
  std::deque<Pair> history;
  Vector last_x, last_gradient;
  return detail::descend(objective, std::move(start), options, false, [&](const Minimum& at) {
    if (last_x.size() > 0) {
      Pair pair{at.x - last_x, at.gradient - last_gradient, 0, 0};
      pair.curvature = pair.moved.dot(pair.turned);
      if (pair.curvature > 0) history.push_front(std::move(pair));
      if (history.size() > kMemory) history.pop_back();
    }
    last_x = at.x, last_gradient = at.gradient;
    Vector step = -at.gradient;
    for (Pair& pair : history) {
      pair.share = pair.moved.dot(step) / pair.curvature;
      step -= pair.share * pair.turned;
    }
    if (!history.empty()) step *= history[0].curvature / history[0].turned.squaredNorm();
    for (auto pair = history.rbegin(); pair != history.rend(); ++pair) {
      step += (pair->share - pair->turned.dot(step) / pair->curvature) * pair->moved;
    }
    return step;
  });
}

}  // namespace untruncate
