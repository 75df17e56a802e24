#pragma once

#include <algorithm>
#include <cmath>
#include <functional>

#include "untruncate/core/errors.hpp"
#include "untruncate/core/types.hpp"
#include "untruncate/math/interval.hpp"

namespace untruncate {

/// Writes the log of an unnormalised density on the line, at each point.
using LogDensity = std::function<void(const ConstArray& points, ArrayOut out)>;

/// Nodes and weights that integrate smooth functions against a density to rounding error.
struct DensityRule {
  Array nodes;
  /// Sums to one.
  Array weights;
  double log_integral = -kInfinity;
  /// Stretches on which the density is nearly a polynomial. Empty for a rule on whole numbers.
  Intervals panels;
};

/// Collects a DensityRule for one density over disjoint intervals. It walks down from each peak
/// until the density is negligible, so the accuracy is relative however far out an interval lies.
class AdaptiveRule {
 public:
  /// `landmarks` has a point near every peak of the density.
  AdaptiveRule(LogDensity density, std::vector<double> landmarks)
      : density_(std::move(density)), landmarks_(std::move(landmarks)) {
    std::sort(landmarks_.begin(), landmarks_.end());
  }

  void add_interval(double lower, double upper) {
    if (!(lower < upper)) return;
    double left = lower;
    for (const double landmark : landmarks_) {
      if (landmark > left && landmark < upper) add_slope(left, landmark), left = landmark;
    }
    add_slope(left, upper);
  }

  /// Sums over the whole numbers of the interval. The density must have one peak.
  void add_whole_numbers(double lower, double upper) {
    lower = std::ceil(lower), upper = std::floor(upper);
    if (lower > upper) return;
    const double start = std::clamp(std::round(landmarks_.front()), lower, upper);
    const double cutoff = at(start) - kDepth;
    const auto reach = [&](double end) {
      double last = start;
      for (double stride = 8; last != end && at(last) > cutoff; stride *= 1.5) {
        if (stride > 1e7) throw EstimationError("the counts spread over too many values to sum");
        last = std::clamp(end, start - std::floor(stride), start + std::floor(stride));
      }
      return last;
    };
    const double first = reach(lower), last = reach(upper);
    Array points(static_cast<Index>(last - first) + 1), logs(points.size());
    for (Index i = 0; i < points.size(); ++i) points[i] = first + static_cast<double>(i);
    density_(points, logs);
    for (Index i = 0; i < points.size(); ++i) keep(points[i], logs[i], 1);
  }

  DensityRule finish() {
    DensityRule rule;
    if (nodes_.empty()) return rule;
    const auto view = [](const std::vector<double>& values) {
      return Eigen::Map<const Array>(values.data(), static_cast<Index>(values.size()));
    };
    const double peak = view(logs_).maxCoeff();
    rule.nodes = view(nodes_);
    rule.weights = (view(logs_) - peak).exp() * view(widths_);
    rule.log_integral = peak + std::log(rule.weights.sum());
    rule.weights /= rule.weights.sum();
    std::sort(panels_.begin(), panels_.end(),
              [](Interval a, Interval b) { return a.lower < b.lower; });
    rule.panels = std::move(panels_);
    return rule;
  }

 private:
  static constexpr int kOrder = 16;
  /// exp(-kDepth) of the peak is below rounding error even when multiplied by a fourth power.
  static constexpr double kDepth = 50;
  static constexpr double kPi = 3.14159265358979323846;

  /// Clenshaw-Curtis on [0, 1]. Its nodes include the ends, so no cliff hides beside a panel's
  /// edge, and every other node makes the coarser rule that measures the error.
  struct Stencil {
    Array nodes = Array(kOrder + 1), fine = Array(kOrder + 1), coarse = Array::Zero(kOrder + 1);

    Stencil() {
      for (int k = 0; k <= kOrder; ++k) {
        nodes[k] = (1 - std::cos(kPi * k / kOrder)) / 2;
        fine[k] = weight(k, kOrder);
        if (k % 2 == 0) coarse[k] = weight(k / 2, kOrder / 2);
      }
    }

    static double weight(int k, int order) {
      double sum = 1;
      for (int j = 1; 2 * j <= order; ++j) {
        sum -= (2 * j == order ? 1 : 2) * std::cos(2 * kPi * j * k / order) / (4 * j * j - 1);
      }
      return sum / order * (k == 0 || k == order ? 0.5 : 1);
    }
  };

  double at(double point) const {
    if (std::isinf(point)) return -kInfinity;
    double value;
    density_(Eigen::Map<const Array>(&point, 1), Eigen::Map<Array>(&value, 1));
    return std::isnan(value) ? -kInfinity : value;
  }

  void keep(double node, double log_density, double width) {
    if (log_density == -kInfinity) return;
    nodes_.push_back(node), logs_.push_back(log_density), widths_.push_back(width);
  }

  void add_slope(double a, double b) {
    static const Stencil stencil;
    if (std::isinf(a) || at(b) > at(a)) std::swap(a, b);
    const double direction = b > a ? 1 : -1;
    double height = at(a), peak = height, width = std::min(std::abs(b - a), 1 + std::abs(a));
    double log_total = -kInfinity;
    Array points(kOrder + 1), logs(kOrder + 1), values(kOrder + 1);
    for (int trial = 0; a != b && height > peak - kDepth; ++trial) {
      if (trial > 20000 || std::isinf(width)) {
        throw EstimationError("the density has no finite integral");
      }
      const double end = width >= std::abs(b - a) ? b : a + direction * width;
      width = std::abs(end - a);
      const bool divisible = width > 64 * kEpsilon * std::abs(a) + 1e-300;
      const double change = std::abs(at(end) - height);
      if (!(change <= 10) && divisible) {
        width /= change < 40 ? 2 : 4;
        continue;
      }
      points = a + (end - a) * stencil.nodes;
      density_(points, logs);
      const double top = logs.maxCoeff();
      values = (logs - top).exp();
      const double fine = (values * stencil.fine).sum(), log_width = top + std::log(width);
      // The fine rule's error is about the square of the coarse one's.
      const double allowed = (1e-8 + 16 * kEpsilon * std::abs(top)) *
                             (fine + std::exp(std::min(log_total - log_width, 15.0)));
      const double error = std::abs(fine - (values * stencil.coarse).sum());
      if (error > allowed && divisible) {
        width /= 2;
        continue;
      }
      for (int k = 0; k <= kOrder; ++k) keep(points[k], logs[k], width * stencil.fine[k]);
      panels_.push_back({std::min(a, end), std::max(a, end)});
      log_total = std::max(log_total, log_width + std::log(fine));
      a = end, height = logs[kOrder], peak = std::max(peak, top);
      width *= change < 0.1 ? 4 : change < 5 && error < allowed / 30 ? 2 : 1;
    }
  }

  LogDensity density_;
  std::vector<double> landmarks_, nodes_, logs_, widths_;
  Intervals panels_;
};

}  // namespace untruncate
