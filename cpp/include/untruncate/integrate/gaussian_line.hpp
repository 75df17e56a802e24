#pragma once

#include "untruncate/core/errors.hpp"
#include "untruncate/integrate/cloud.hpp"
#include "untruncate/math/normal_interval.hpp"
#include "untruncate/sets/intervals.hpp"

namespace untruncate {

/// A one-dimensional Gaussian on a union of intervals, to rounding error. The intervals are split
/// at the mean into pieces, and each piece is measured from its end nearer the mean.
class GaussianLine {
 public:
  struct Piece {
    double anchor, end;
    /// A point of the piece is anchor + stride * s.
    double stride;
    NormalSlope slope;
    double share = 0, share_below = 0, share_above = 0;

    double at(double s) const {
      return stride > 0 ? std::min(anchor + stride * s, end) : std::max(anchor + stride * s, end);
    }
  };

  GaussianLine(double mean, double sd, const std::vector<Interval>& intervals)
      : mean_(mean), sd_(sd), intervals_(intervals) {
    const auto add = [&](double anchor, double end) {
      const NormalSlope slope{std::abs(anchor - mean) / sd, std::abs(end - anchor) / sd};
      pieces_.push_back({anchor, end, std::copysign(sd, end - anchor), slope});
    };
    double lost = 0, covered_to = -kInfinity;
    for (const auto& [lower, upper] : intervals) {
      if (lower < mean) add(std::min(upper, mean), lower);
      if (upper > mean) add(std::max(lower, mean), upper);
      lost += std::exp(normal_log_mass((covered_to - mean) / sd, (lower - mean) / sd));
      covered_to = upper;
    }
    if (pieces_.empty()) throw EstimationError("the set is empty: the acceptance rate is 0");
    lost += normal_cdf((mean - covered_to) / sd);
    assign_shares();
    if (lost < 0.5) log_mass_ = std::log1p(-lost);
  }

  const std::vector<Piece>& pieces() const { return pieces_; }
  double log_mass() const { return log_mass_; }

  MassAndMoments moments() const {
    // Offsets from one anchor keep their digits where the points themselves would not.
    const auto largest = [](const Piece& a, const Piece& b) { return a.share < b.share; };
    const double origin = std::max_element(pieces_.begin(), pieces_.end(), largest)->anchor;
    double first = 0, second = 0;
    for (const Piece& piece : pieces_) {
      const MassAndMoments own = piece.slope.moments();
      const double offset = (piece.anchor - origin) + piece.stride * own.mean;
      first += piece.share * offset;
      second += piece.share * (sd_ * sd_ * own.variance + offset * offset);
    }
    return {log_mass_, origin + first, second - first * first};
  }

  Cloud cloud() const {
    std::vector<double> points, weights;
    for (const Piece& piece : pieces_) {
      const double scale = piece.share / piece.slope.area();
      piece.slope.for_each_node([&](double s, double weight) {
        if (scale > 0) points.push_back(piece.at(s)), weights.push_back(scale * weight);
      });
    }
    const auto n = static_cast<Index>(points.size());
    return {Eigen::Map<Matrix>(points.data(), n, 1), Eigen::Map<Array>(weights.data(), n),
            log_mass_, true};
  }

  double cdf(double x) const {
    if (std::isnan(x)) return x;
    const Piece* found = nullptr;
    for (const Piece& piece : pieces_) {
      if (x > std::min(piece.anchor, piece.end)) found = &piece;
    }
    if (!found) return 0;
    const auto& [anchor, end, stride, slope, share, below, above] = *found;
    if (x >= std::max(anchor, end)) return 1 - above < 0.5 ? below + share : 1 - above;
    const double s = (x - anchor) / stride;
    const double area = stride > 0 ? slope.area_before(s)
                                   : std::exp(slope.log_height(s)) *
                                         NormalSlope{slope.start + s, (x - end) / sd_}.area();
    return std::min(below + share * area / areas_[found - pieces_.data()], 1.0);
  }

  double quantile(double p) const {
    if (!(p >= 0 && p <= 1)) return std::numeric_limits<double>::quiet_NaN();
    const Piece* piece = p == 1 ? &pieces_.back() : &pieces_.front();
    const auto beyond = [p](const Piece& own) {
      return p <= 0.5 ? p > own.share_below + own.share : 1 - p < own.share_above;
    };
    while (piece != &pieces_.back() && beyond(*piece)) ++piece;
    if (p == 0) return std::min(piece->anchor, piece->end);
    if (p == 1) return std::max(piece->anchor, piece->end);
    double left = (p - piece->share_below) / piece->share, right = 1 - left;
    if (p > 0.5) right = (1 - p - piece->share_above) / piece->share, left = 1 - right;
    if (piece->stride < 0) std::swap(left, right);
    // Very near the far end, measure from there: that end may be the one close to zero.
    const NormalSlope& slope = piece->slope;
    const double end_height = std::exp(slope.log_height(slope.width));
    const double wanted = right * areas_[piece - pieces_.data()];
    if (wanted * (1 + slope.start + slope.width) < 1e-3 * end_height) {
      return piece->end - piece->stride * slope.distance_from_end(std::max(wanted, 0.0));
    }
    return piece->at(slope.quantile(left, right));
  }

  /// `quantile` of many levels. On one ordinary interval it inverts the cdf directly, and is
  /// careful only where the result is so near zero that this would leave it few digits.
  void quantiles(const ConstArray& levels, ArrayOut out) const {
    const auto [lower, upper] = intervals_[0];
    const double mass = std::exp(log_mass_), tiny = 1e-4 * (sd_ + std::abs(mean_));
    const bool direct = intervals_.size() == 1 && mass > 1e-250;
    const double below = normal_cdf((lower - mean_) / sd_),
                 above = normal_cdf((mean_ - upper) / sd_);
    const Index n = levels.size();
    if (is_central()) {
      central_quantiles(levels.data(), n, out.data());
      const bool sound = out.abs().minCoeff() > tiny && (levels * (1 - levels)).minCoeff() > 1e-50;
      for (Index i = sound && !std::isnan(levels.sum()) ? n : 0; i < n; ++i) {
        if (!(std::abs(out[i]) > tiny && levels[i] > 1e-50 && levels[i] < 1))
          out[i] = quantile(levels[i]);
      }
      return;
    }
    Array tail(n), side(n);
    for (Index i = 0; i < n; ++i) {
      const double left = below + levels[i] * mass, right = above + (1 - levels[i]) * mass;
      tail[i] = left < right ? left : right, side[i] = left < right ? sd_ : -sd_;
    }
    normal_quantile(tail, out);
    out = (mean_ + side * out).max(lower).min(upper);
    for (Index i = 0; i < n; ++i) {
      const bool sound = direct && levels[i] > 1e-50 && levels[i] < 1 && std::abs(out[i]) > tiny;
      if (!sound) out[i] = quantile(levels[i]);
    }
  }

  /// Whether this is one interval, not very narrow, on which one rational function inverts the cdf.
  bool is_central() const {
    const auto [lower, upper] = intervals_[0];
    return intervals_.size() == 1 && upper - lower > 1e-3 * sd_ &&
           std::max(mean_ - lower, upper - mean_) < 1.43 * sd_;
  }

  /// Only if `is_central`. `out` may be `levels`.
  void central_quantiles(const double* levels, Index count, double* out) const {
    const double lower = intervals_[0].lower, upper = intervals_[0].upper, mean = mean_, sd = sd_;
    const double start = normal_cdf((lower - mean) / sd) - 0.5, mass = std::exp(log_mass_);
    for (Index i = 0; i < count; ++i) {
      const double value = mean + sd * detail::central_quantile(start + levels[i] * mass);
      const double raised = value > lower ? value : lower;
      out[i] = raised < upper ? raised : upper;
    }
  }

 private:
  void assign_shares() {
    double nearest = kInfinity, total = 0;
    for (const Piece& piece : pieces_) nearest = std::min(nearest, piece.slope.start);
    for (Piece& piece : pieces_) {
      const double start = piece.slope.start;
      areas_.push_back(piece.slope.area());
      total += piece.share = areas_.back() * std::exp((nearest - start) * (nearest + start) / 2);
    }
    log_mass_ = normal_log_pdf(nearest) + std::log(total);
    double below = 0, above = 0;
    for (Piece& piece : pieces_) piece.share_below = below, below += piece.share /= total;
    for (auto piece = pieces_.rbegin(); piece != pieces_.rend(); ++piece) {
      piece->share_above = above, above += piece->share;
    }
  }

  double mean_, sd_, log_mass_ = 0;
  std::vector<Interval> intervals_;
  std::vector<Piece> pieces_;
  std::vector<double> areas_;
};

/// N(mean, sd^2) in a one-dimensional set.
inline GaussianLine gaussian_line(double mean, double sd, const Set& set) {
  return GaussianLine(mean, sd, intervals_of(set, mean, sd));
}

}  // namespace untruncate
