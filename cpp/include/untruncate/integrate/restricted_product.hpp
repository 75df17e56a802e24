#pragma once

#include "untruncate/families/product.hpp"
#include "untruncate/integrate/cloud.hpp"
#include "untruncate/integrate/restricted_univariate.hpp"
#include "untruncate/math/moments.hpp"
#include "untruncate/random/sobol.hpp"
#include "untruncate/sets/intervals.hpp"

namespace untruncate {
namespace detail {

/// An envelope as one-sided faces, normals * x >= offsets.
struct Faces {
  Matrix normals;
  Vector offsets;

  explicit Faces(const Envelope& limits) : normals(2 * limits.size(), limits.normals.cols()) {
    offsets.resize(normals.rows());
    Index count = 0;
    for (Index i = 0; i < limits.size(); ++i) {
      for (const double sign : {1.0, -1.0}) {
        offsets[count] = sign > 0 ? limits.lower[i] : -limits.upper[i];
        normals.row(count) = sign * limits.normals.row(i);
        count += std::isfinite(offsets[count]);
      }
    }
    normals.conservativeResize(count, Eigen::NoChange), offsets.conservativeResize(count);
  }

  bool oblique(Index face) const { return (normals.row(face).array() != 0).count() > 1; }

  /// Narrows each column to what each face allows, given the most that the others can contribute.
  void narrow(Intervals& box) const {
    for (Index face = 0; face < offsets.size(); ++face) {
      for (Index j = 0; j < normals.cols(); ++j) {
        if (normals(face, j) == 0) continue;
        double needed = offsets[face];
        for (Index k = 0; k < normals.cols(); ++k) {
          const double slope = normals(face, k);
          if (k != j && slope != 0) needed -= slope * (slope > 0 ? box[k].upper : box[k].lower);
        }
        const double limit = needed / normals(face, j);
        if (normals(face, j) > 0) box[j].lower = std::max(box[j].lower, limit);
        if (normals(face, j) < 0) box[j].upper = std::min(box[j].upper, limit);
      }
    }
  }
};

/// The runs of whole numbers in a one-dimensional set, tested one by one around `center`.
inline Intervals whole_numbers_of(const Set& set, Interval range, double center) {
  range = {std::ceil(range.lower), std::floor(range.upper)};
  if (range.lower > range.upper) return {};
  const double middle = std::clamp(std::round(center), range.lower, range.upper);
  const double reach = std::round(4096 + 40 * std::sqrt(std::abs(center)));
  const double first = std::max(range.lower, middle - reach);
  Matrix probes(static_cast<Index>(std::min(range.upper, middle + reach) - first) + 1, 1);
  for (Index i = 0; i < probes.size(); ++i) probes(i) = first + static_cast<double>(i);
  const Mask inside = contains(set, probes);
  Intervals runs;
  for (Index i = 0; i < inside.size(); ++i) {
    if (!inside[i]) continue;
    if (i == 0 || !inside[i - 1]) runs.push_back({i == 0 ? range.lower : probes(i), 0});
    runs.back().upper = i + 1 == inside.size() ? range.upper : probes(i);
  }
  return runs;
}

}  // namespace detail

/// The values of each column that `set` may hold within the margin's support. `whole` reports
/// whether their product is the set. `theta` says where to look for the edges of an oracle.
inline std::vector<Intervals> column_ranges(const Product& family, const Vector& theta,
                                            const Set& set, bool& whole) {
  require(set.dim() == family.dim(), "the law and the set differ in dimension");
  const Univariate& margin = family.margin();
  const bool counts = margin.scale() == Univariate::Scale::counts;
  Interval support = margin.support();
  if (margin.scale() == Univariate::Scale::logarithmic) {
    support = {std::exp(support.lower), std::exp(support.upper)};
  }
  const Envelope limits = set.envelope();
  const detail::Faces faces(limits);
  Intervals box(family.dim(), support);
  for (int round = 0; round < 3; ++round) faces.narrow(box);
  whole = limits.exact;
  for (Index face = 0; face < faces.offsets.size(); ++face) whole = whole && !faces.oblique(face);
  std::vector<Intervals> ranges;
  for (const Interval& side : box) {
    // A count on a face must survive the rounding of the division that placed the face.
    ranges.push_back({counts ? Interval{side.lower - 1e-6, side.upper + 1e-6} : side});
  }
  if (family.dim() > 1 || (whole && !counts)) return ranges;
  const RestrictedUnivariate free(margin, theta, {support});
  const double center = free.ppf(0.5);
  ranges[0] = counts ? detail::whole_numbers_of(set, ranges[0][0], center)
                     : intervals_of(set, center, free.ppf(0.75) - free.ppf(0.25));
  whole = true;
  return ranges;
}

/// A member of a product family in any set. Proposals are confined to the set's bounding box and,
/// where the family allows, tilted by exp(tilt . x) towards its oblique faces. The tilt minimises
/// Chernoff's bound on the mass, so weights are bounded and a far halfspace is hit often.
/// The family and the set must outlive the object.
class RestrictedProduct {
 public:
  RestrictedProduct(const Product& family, const Vector& theta, const Set& set)
      : family_(family), set_(set), tilt_(Vector::Zero(family.dim())) {
    require(theta.size() == family.n_params() && family.admits(theta),
            "the parameters give no distribution");
    const std::vector<Intervals> ranges = column_ranges(family, theta, set, factorises_);
    if (!factorises_ && family.margin().linear_parameter() >= 0) choose_tilt(theta, ranges);
    const Vector proposal = tilted(theta, tilt_);
    log_bound_ = family.log_partition(proposal) - family.log_partition(theta) - floor_;
    for (Index j = 0; j < family.dim(); ++j) {
      columns_.emplace_back(family.margin(), family.own(proposal, j), ranges[j]);
      log_bound_ += columns_.back().log_mass();
    }
  }

  /// Whether the columns stay independent, so that `column` and `log_bound` describe the law.
  bool factorises() const { return factorises_; }
  const RestrictedUnivariate& column(Index j) const { return columns_.at(j); }
  /// On the log of the mass.
  double log_bound() const { return log_bound_; }

  /// A `Proposer` for `sample_by_rejection`.
  Index propose(Generator& generator, MatrixOut points) const {
    for (Index j = 0; j < points.cols(); ++j) {
      generator.fill_uniform(points.col(j).data(), points.rows());
      columns_[j].draw(points.col(j).array());
    }
    if (tilt_.isZero(0)) return points.rows();
    Array uniform(points.rows());
    generator.fill_uniform(uniform.data(), uniform.size());
    return compact_rows(points, uniform.log() <= log_weights(points));
  }

  Cloud cloud(Index budget, Seed seed, const Execution& execution = Execution()) const {
    Matrix points;
    const bool exact = tabulate(points);
    if (!exact) points.resize(budget, family_.dim() + 1);
    const Index dim = family_.dim(), size = 4 * kBlockRows;
    const Sobol sobol(dim, seed);
    for_each_chunk(exact ? 0 : count_chunks(budget, size),
                   execution.threaded_if(worth_threads(10.0 * budget * dim)), [&](Index chunk) {
                     MatrixOut part =
                         points.middleRows(chunk * size, std::min(size, budget - chunk * size));
                     sobol.fill_uniform(chunk * size, part.leftCols(dim));
                     for (Index j = 0; j < dim; ++j) columns_[j].draw(part.col(j).array());
                     part.col(dim).setConstant(-std::log(budget));
                   });
    const Index kept = dim == 1
                           ? points.rows()
                           : compact_rows(points, contains(set_, points.leftCols(dim), execution));
    const Block inside = points.topLeftCorner(kept, dim);
    const Array logs = points.col(dim).head(kept).array() + log_weights(inside) + log_bound_;
    return Cloud::from_log_weights(inside, logs, exact);
  }

 private:
  static constexpr double kMostTabulated = 1 << 17;

  Array log_weights(const Block& points) const { return floor_ - (points * tilt_).array(); }

  /// Every node of the product rule and then its log weight, if that is exact and short enough.
  bool tabulate(Matrix& points) const {
    const Index dim = family_.dim();
    if (dim > 1 && family_.margin().scale() != Univariate::Scale::counts) return false;
    std::vector<DensityRule> rules;
    Index size = 1;
    for (const RestrictedUnivariate& column : columns_) {
      size *= rules.emplace_back(column.rule()).nodes.size();
      if (dim > 1 && size > kMostTabulated) return false;
    }
    points.setZero(size, dim + 1);
    for (Index j = 0, run = 1; j < dim; run *= rules[j++].nodes.size()) {
      const Array logs = rules[j].weights.log();
      for (Index i = 0; i < size; ++i) {
        const Index node = i / run % logs.size();
        points(i, j) = rules[j].nodes[node], points(i, dim) += logs[node];
      }
    }
    return true;
  }

  Vector tilted(Vector theta, const Vector& tilt) const {
    const Index each = family_.margin().n_params(), linear = family_.margin().linear_parameter();
    for (Index j = 0; linear >= 0 && j < tilt.size(); ++j) theta[j * each + linear] += tilt[j];
    return theta;
  }

  /// Coordinate descent on one non-negative multiplier per oblique face, by damped Newton steps.
  void choose_tilt(const Vector& theta, const std::vector<Intervals>& ranges) {
    const Univariate& margin = family_.margin();
    const Index linear = margin.linear_parameter();
    const detail::Faces faces(set_.envelope());
    Vector multipliers = Vector::Zero(faces.offsets.size()), mean(tilt_.size()), variance = mean;
    ScoreMoments moments;
    bool stale = true;
    for (int sweep = 0; sweep < 200; ++sweep) {
      double longest = 0;
      for (Index face = 0; face < multipliers.size(); ++face) {
        if (!faces.oblique(face)) continue;
        for (Index j = 0; stale && j < tilt_.size(); ++j) {
          margin.moments(family_.own(tilted(theta, tilt_), j), margin.pieces_of(ranges[j]),
                         moments);
          mean[j] = moments.mean[linear], variance[j] = moments.cov(linear, linear);
        }
        const Vector normal = faces.normals.row(face);
        const double sd = std::sqrt(normal.cwiseAbs2().dot(variance));
        const double shortfall = (faces.offsets[face] - normal.dot(mean)) / sd;
        double step = std::max(shortfall / (1 + std::abs(shortfall)) / sd, -multipliers[face]);
        stale = sd > 0 && std::abs(step * sd) > 0.02;
        if (!stale) continue;
        while (!family_.admits(tilted(theta, tilt_ + 2 * step * normal))) step /= 2;
        multipliers[face] += step, tilt_ += step * normal;
        longest = std::max(longest, std::abs(step * sd));
      }
      if (longest < 0.02) break;
    }
    floor_ = multipliers.dot(faces.offsets);
  }

  const Product& family_;
  const Set& set_;
  bool factorises_ = false;
  /// tilt . x >= floor everywhere in the set.
  Vector tilt_;
  double floor_ = 0, log_bound_ = 0;
  std::vector<RestrictedUnivariate> columns_;
};

}  // namespace untruncate
