#pragma once

#include "untruncate/families/univariate.hpp"

namespace untruncate {

/// One member of a univariate family within some intervals, accurate however far out they lie.
/// Arguments and results are values of x. The family must outlive it.
class RestrictedUnivariate {
 public:
  RestrictedUnivariate(const Univariate& family, Vector theta, const Intervals& values)
      : family_(family), theta_(std::move(theta)), pieces_(family.pieces_of(values)) {
    require(theta_.size() == family.n_params() && family.admits(theta_),
            "the parameters give no distribution");
    log_integral_ = family.log_integral(theta_, pieces_);
    if (log_integral_ == -kInfinity) throw EstimationError("the law has no mass in the set");
    quantiles_ = family.quantiles(theta_, pieces_);
  }

  double log_mass() const {
    return std::min(0.0, log_integral_ - family_.log_integral(theta_, {family_.support()}));
  }

  /// Replaces uniform numbers by draws.
  void draw(ArrayOut values) const { quantiles_(values), family_.to_values(values); }

  /// The rule's nodes are values of x.
  DensityRule rule() const {
    DensityRule nodes = family_.rule(theta_, pieces_);
    family_.to_values(nodes.nodes);
    return nodes;
  }

  /// Either may be infinite.
  std::pair<double, double> mean_and_variance() const {
    if (family_.scale() == Univariate::Scale::logarithmic) {
      // The tail that decides a moment can lie beyond the one that decides the mass.
      const double mean = power_moment(1), variance = power_moment(2) - mean * mean;
      if (std::isinf(mean)) return {mean, mean};
      if (variance > 0.01 * mean * mean) return {mean, variance};
    }
    const DensityRule nodes = rule();
    const double mean = (nodes.weights * nodes.nodes).sum();
    return {mean, (nodes.weights * (nodes.nodes - mean).square()).sum()};
  }

  double cdf(double x) const {
    if (std::isnan(x)) return x;
    const double s = family_.coordinate(x);
    const double below = std::exp(log_share(s, true));
    return below <= 0.5 ? below : 1 - std::exp(log_share(s, false));
  }

  double ppf(double probability) const {
    Array s = Array::Constant(1, probability);
    if (probability == 0 || probability == 1) {
      s[0] = probability == 0 ? pieces_.front().lower : pieces_.back().upper;
    } else {
      quantiles_(s);
      s[0] = counts() ? search_counts(s[0], probability) : polish(s[0], probability);
    }
    return family_.scale() == Univariate::Scale::logarithmic ? std::exp(s[0]) : s[0];
  }

 private:
  bool counts() const { return family_.scale() == Univariate::Scale::counts; }

  double power_moment(double power) const {
    if (std::isinf(pieces_.back().upper)) {
      const Array far = Array::LinSpaced(2, 0x1p40, 0x1p41);
      Array logs(2);
      family_.log_kernel(theta_, far, logs);
      if (logs[1] + power * far[1] >= logs[0] + power * far[0] && std::isfinite(logs[0])) {
        return kInfinity;
      }
    }
    return std::exp(family_.rule(theta_, pieces_, power).log_integral - log_integral_);
  }

  /// The log of the share at or below `s`, or of the share above it.
  double log_share(double s, bool below) const {
    Intervals part;
    for (auto [lower, upper] : pieces_) {
      if (below) upper = std::min(upper, s);
      if (!below) lower = std::max(lower, counts() ? std::floor(s) + 1 : s);
      if (lower < upper || (counts() && lower == upper && std::isfinite(lower))) {
        part.push_back({lower, upper});
      }
    }
    return family_.log_integral(theta_, part) - log_integral_;
  }

  /// Newton's method on the log of the nearer tail, which is nearly straight far out.
  double polish(double s, double probability) const {
    const bool below = probability <= 0.5;
    const double target = below ? std::log(probability) : std::log1p(-probability);
    Interval piece = pieces_.front();
    for (const Interval& next : pieces_) piece = s >= next.lower ? next : piece;
    for (int step = 0; step < 200; ++step) {
      const double share = log_share(s, below), miss = share - target;
      if (!std::isfinite(miss)) break;
      Array height(1);
      family_.log_kernel(theta_, Array::Constant(1, s), height);
      const double reach = std::exp(share + log_integral_ - height[0]);
      const double wanted = s + (below ? -miss : miss) * reach;
      const double next = std::clamp(wanted, (s + piece.lower) / 2, (s + piece.upper) / 2);
      if (next == s || std::abs(miss) < 1e-7) return next;
      s = next;
    }
    return s;
  }

  /// The least count whose cdf reaches `probability`, by bisection outward from a guess.
  double search_counts(double guess, double probability) const {
    const auto reaches = [&](double k) { return cdf(k) >= probability; };
    double low = guess - 1, high = guess;
    for (double stride = 1; reaches(low); stride *= 2) high = low, low -= stride;
    for (double stride = 1; !reaches(high); stride *= 2) low = high, high += stride;
    while (high - low > 1) {
      const double middle = std::floor((low + high) / 2);
      (reaches(middle) ? high : low) = middle;
    }
    return high;
  }

  const Univariate& family_;
  Vector theta_;
  Intervals pieces_;
  double log_integral_;
  Quantiles quantiles_;
};

}  // namespace untruncate
