#pragma once

#include "untruncate/math/adaptive_rule.hpp"

namespace untruncate {

/// The quantile function of a density on the line, by cubic Hermite interpolation (Hoermann and
/// Leydold 2003), to about 1e-9 in probability. On whole numbers it is exact.
class QuantileTable {
 public:
  /// `rule` integrates `density` and is not empty.
  QuantileTable(const LogDensity& density, const DensityRule& rule) {
    if (rule.panels.empty()) {
      for (Index i = 0; i < rule.nodes.size(); ++i) add(rule.weights[i], {rule.nodes[i], 0, 0, 0});
    }
    for (const Interval& panel : rule.panels) add_panel(density, panel, rule.log_integral);
    const double total = edges_.back();
    for (double& edge : edges_) edge /= total;
    guide_.resize(2 * cells_.size());
    std::size_t cell = 0;
    for (std::size_t k = 0; k < guide_.size(); ++k) {
      while (edges_[cell + 1] * static_cast<double>(guide_.size()) < static_cast<double>(k)) ++cell;
      guide_[k] = cell;
    }
  }

  /// Replaces each probability, strictly between 0 and 1, by its quantile.
  void invert(ArrayOut values) const {
    const auto buckets = static_cast<double>(guide_.size());
    for (Index i = 0; i < values.size(); ++i) {
      const double u = values[i];
      std::size_t k = guide_[std::min(static_cast<std::size_t>(u * buckets), guide_.size() - 1)];
      while (edges_[k + 1] < u) ++k;
      const Cell& cell = cells_[k];
      const double t = (u - edges_[k]) / (edges_[k + 1] - edges_[k]);
      const double bend = t * (1 - t) * ((1 - t) * cell.first_bend - t * cell.last_bend);
      values[i] = cell.start + cell.width * std::clamp(t + bend, 0.0, 1.0);
    }
  }

 private:
  static constexpr Index kCellsPerPanel = 64;

  /// A bend is the slope of the quantile function at one end over its mean slope, less one.
  struct Cell {
    double start, width, first_bend, last_bend;
  };

  void add(double mass, const Cell& cell) {
    if (!(edges_.back() + mass > edges_.back())) return;
    edges_.push_back(edges_.back() + mass);
    cells_.push_back(cell);
  }

  void add_panel(const LogDensity& density, const Interval& panel, double log_integral) {
    const double width = (panel.upper - panel.lower) / kCellsPerPanel;
    const Array points = Array::LinSpaced(2 * kCellsPerPanel + 1, panel.lower, panel.upper);
    Array f(points.size());
    density(points, f);
    f = (f - log_integral).exp();
    for (Index k = 0; k < 2 * kCellsPerPanel; k += 2) {
      const double simpson = (f[k] + 4 * f[k + 1] + f[k + 2]) / 6;
      add(simpson * width, {points[k], width, simpson / f[k] - 1, simpson / f[k + 2] - 1});
    }
  }

  std::vector<double> edges_{0.0};
  std::vector<Cell> cells_;
  std::vector<std::size_t> guide_;
};

}  // namespace untruncate
