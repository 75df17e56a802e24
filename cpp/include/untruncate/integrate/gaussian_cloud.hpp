#pragma once

#include "untruncate/integrate/gaussian_line.hpp"
#include "untruncate/integrate/separation.hpp"
#include "untruncate/math/moments.hpp"
#include "untruncate/random/sobol.hpp"

namespace untruncate {
namespace detail {

/// A randomly shifted trapezoid rule on the normal scale, in every dimension, mapped into the unit
/// cube. It is unbiased, and on smooth integrands its error falls exponentially with the nodes.
class ProductRule {
 public:
  ProductRule(Index dim, Index budget, Seed seed)
      : nodes_(std::max<Index>(18, std::lround(std::pow(budget, 1.0 / dim)))),
        levels_(nodes_, dim),
        log_weights_(nodes_, dim) {
    const double reach = std::min(7.5, 1.35 * std::sqrt(nodes_)), step = 2 * reach / nodes_;
    for (Index j = 0; j < dim; ++j) {
      const double shift = unit_interval(substream(seed, j));
      for (Index i = 0; i < nodes_; ++i) {
        const double s = (i + shift) * step - reach;
        levels_(i, j) = normal_cdf(s), log_weights_(i, j) = normal_log_pdf(s) + std::log(step);
      }
      size_ *= nodes_;
    }
  }

  Index size() const { return size_; }

  void fill(Index first, MatrixOut uniforms, ArrayOut log_weights) const {
    log_weights.setZero();
    for (Index j = 0, run = 1; j < uniforms.cols(); ++j, run *= nodes_) {
      Index node = first / run % nodes_, left = run - first % run;
      for (Index i = 0; i < uniforms.rows(); ++i) {
        uniforms(i, j) = levels_(node, j), log_weights[i] += log_weights_(node, j);
        if (--left == 0) left = run, node = node + 1 == nodes_ ? 0 : node + 1;
      }
    }
  }

 private:
  Index nodes_, size_ = 1;
  Matrix levels_, log_weights_;
};

}  // namespace detail

/// Makes clouds of Gaussians in one set: the one place that picks an integration rule.
/// Pass a set that has been reduced to the forms it depends on; it must outlive this object.
class GaussianIntegrator {
 public:
  explicit GaussianIntegrator(const Set& set, Execution execution = Execution())
      : set_(set), limits_(set.envelope()), execution_(std::move(execution)) {
    if (set.dim() == 1) intervals_ = intervals_of(set, 0, 1);
  }

  /// The fewest points worth asking for.
  Index least_points() const {
    const Index dim = set_.dim();
    if (!limits_.exact || limits_.size() > 2 * dim) return 8192;
    return dim <= 2 ? 512 : 2048;
  }

  /// The most points to ask for at once, which keeps a cloud near 32 MB.
  Index most_points() const {
    Index points = 1 << 20;
    while (points * set_.dim() > (1 << 22)) points /= 2;
    return points;
  }

  Cloud operator()(const Gaussian& law, Index budget, Seed seed) const {
    if (set_.dim() == 1)
      return GaussianLine(law.mean[0], std::sqrt(law.cov(0, 0)), intervals_).cloud();
    Separation separation(law, limits_);
    // An envelope that holds most of the law and still needs the test saves less than it costs.
    if (!limits_.exact && separation.log_bound() > -1)
      separation = Separation(law, set_.Set::envelope());
    if (separation.exact() && set_.dim() <= 3 && !separation.steep()) {
      const detail::ProductRule rule(set_.dim(), budget, seed);
      return integrate(separation, rule.size(),
                       [&](Index first, MatrixOut u, ArrayOut log_weights) {
                         rule.fill(first, u, log_weights);
                       });
    }
    const Sobol sobol(set_.dim(), seed);
    return integrate(separation, budget, [&](Index first, MatrixOut u, ArrayOut log_weights) {
      sobol.fill_uniform(first, u);
      log_weights = -std::log(static_cast<double>(budget));
    });
  }

  /// The same for a law that is being fitted to whitened rows. Where it rarely hits the set, the
  /// points come from around the rows instead, so that no mass is too small.
  Cloud near_rows(const Gaussian& law, Index budget, Seed seed) const {
    constexpr Index kProbe = 1024;
    if (set_.dim() == 1 || (limits_.exact && limits_.size() <= set_.dim()))
      return (*this)(law, budget, seed);
    const Index hits = (*this)(law, kProbe, 0).size();
    if (hits > kProbe / 16) return (*this)(law, budget, seed);
    // Wider than the rows, whose tails may be nearly exponential; less so as that gets costly.
    const double dim = set_.dim(), width = 1 + std::min(0.5 + 5 / dim, 12 / dim);
    // In many columns a guide's weights are so uneven that the law's own few hits are safer, if
    // they can give ten points for each parameter, or more than the guide does.
    const bool enough = hits * most_points() >= kProbe * 5 * set_.dim() * set_.dim();
    const bool guide_is_worse =
        dim > kFewColumns && hits > kProbe / 128 &&
        (enough || guided(law, width, 4 * kProbe, 0).effective_size() < 4.0 * hits);
    return guide_is_worse ? (*this)(law, budget, seed) : guided(law, width, budget, seed);
  }

 private:
  using Rule = std::function<void(Index first, MatrixOut uniforms, ArrayOut log_weights)>;
  static constexpr Index kFewColumns = 8;

  /// From a centred Gaussian with `width` for each variance.
  Cloud guided(const Gaussian& law, double width, Index budget, Seed seed) const {
    Gaussian guide = Gaussian::standard(set_.dim());
    guide.cov *= width;
    Cloud cloud = (*this)(guide, budget, seed);
    const Array log_weights = cloud.weights.log() + cloud.log_mass +
                              log_density(law, cloud.points, execution_) -
                              log_density(guide, cloud.points, execution_);
    return Cloud::from_log_weights(std::move(cloud.points), log_weights);
  }

  Cloud integrate(const Separation& separation, Index size, const Rule& rule) const {
    constexpr Index kChunk = 8 * kBlockRows;
    const Index dim = set_.dim(), bounded = separation.bounded();
    Matrix points(size, dim);
    Array log_weights(size);
    const AffineMap to_points = separation.to_points();
    const auto work = [&](Index chunk) {
      Matrix uniforms(kBlockRows, dim), z(kBlockRows, dim);
      const Index end = std::min(size, (chunk + 1) * kChunk);
      for (Index first = chunk * kChunk; first < end; first += kBlockRows) {
        const Index n = std::min(kBlockRows, end - first);
        rule(first, uniforms.topRows(n), log_weights.segment(first, n));
        separation.draw(uniforms.topRows(n), z.topRows(n), log_weights.segment(first, n));
        for (Index j = bounded; j < dim; ++j) {
          normal_quantile(uniforms.col(j).head(n).array(), z.col(j).head(n).array());
        }
        to_points.apply(z.topRows(n), points.middleRows(first, n));
      }
    };
    for_each_chunk(count_chunks(size, kChunk),
                   execution_.threaded_if(worth_threads(10.0 * points.size())), work);
    if (!separation.exact() || separation.steep()) {
      Mask inside = contains(set_, points, execution_);
      // Past a step the points lie so far out that any reweighting would make them the heaviest.
      if (separation.steep()) inside = inside && log_weights > log_weights.maxCoeff() - 20;
      compact_rows(points, inside);
      const Index kept = compact_rows(log_weights.matrix(), inside);
      points = points.topRows(kept).eval(), log_weights.conservativeResize(kept);
    }
    return Cloud::from_log_weights(std::move(points), log_weights);
  }

  const Set& set_;
  Envelope limits_;
  Execution execution_;
  std::vector<Interval> intervals_;
};

}  // namespace untruncate
