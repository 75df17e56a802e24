#pragma once

#include "untruncate/families/gaussian.hpp"
#include "untruncate/math/normal_interval.hpp"
#include "untruncate/sets/set.hpp"

namespace untruncate {

/// Limits on a standard normal z, each with a unit normal and no two parallel.
inline Envelope standardised(const Envelope& limits, const Vector& mean, const Matrix& root) {
  Envelope result{limits.normals * root, limits.lower, limits.upper, limits.exact};
  const Vector at = limits.normals * mean;
  Index kept = 0;
  for (Index i = 0; i < limits.size(); ++i) {
    const double length = result.normals.row(i).norm();
    const Vector normal = result.normals.row(i) / length;
    double lower = (limits.lower[i] - at[i]) / length, upper = (limits.upper[i] - at[i]) / length;
    Index twin = 0;
    for (; twin < kept; ++twin) {
      const double cosine = result.normals.row(twin).dot(normal);
      if (std::abs(cosine) < 1 - 4 * kEpsilon) continue;
      if (cosine < 0) std::swap(lower, upper), lower = -lower, upper = -upper;
      lower = std::max(lower, result.lower[twin]), upper = std::min(upper, result.upper[twin]);
      break;
    }
    if (!(lower < upper)) throw EstimationError("the set is empty: the acceptance rate is 0");
    if (twin == kept) result.normals.row(kept++) = normal;
    result.lower[twin] = lower, result.upper[twin] = upper;
  }
  return {result.normals.topRows(kept), result.lower.head(kept), result.upper.head(kept),
          limits.exact};
}

/// Genz's (1992) separation of variables with Botev's (2017) minimax tilting. It writes a Gaussian
/// as mean + axes * z so that k independent limits of an envelope bound z_1, ..., z_k one after
/// another. Drawing each from a shifted normal within its bounds gives weights that stay nearly
/// constant however small the mass is.
class Separation {
 public:
  static constexpr Index kPanel = 8;

  /// With the limits `in_order`, the points move smoothly with the law.
  Separation(const Gaussian& law, const Envelope& limits, bool in_order = false) : mean_(law.mean) {
    const Matrix root = cholesky(law.cov);
    const Matrix basis = order_limits(standardised(limits, law.mean, root), in_order);
    axes_ = root * extend_basis(basis, Matrix::Identity(law.dim(), law.dim()));
    axes_ = without_roundoff(axes_, Vector::Ones(dim()));  // A box's are triangular.
    solve_tilt();
    for (Index first = 0; first < bounded(); first += kPanel) {
      const Index size = panel_size(first);
      const Matrix earlier = coupling_.block(0, first, first, size).transpose();
      to_centres_.emplace_back(without_roundoff(earlier, Vector::Ones(first)),
                               tilt_.segment(first, size));
    }
  }

  Index dim() const { return mean_.size(); }
  /// How many leading coordinates of z are bounded.
  Index bounded() const { return lower_.size(); }
  const Vector& mean() const { return mean_; }
  const Matrix& axes() const { return axes_; }
  /// The limits on the bounded coordinates, with lower-triangular normals.
  Envelope limits() const {
    return {coupling_.transpose() + Matrix::Identity(bounded(), bounded()), lower_, upper_, exact_};
  }
  /// Whether every point that it makes lies in the set.
  bool exact() const { return exact_; }
  /// No log weight exceeds this, so it bounds the log mass too.
  double log_bound() const { return log_bound_; }

  /// Whether some limits are so nearly parallel that the weights fall like a step.
  bool steep() const { return (coupling_.array().abs() > 25).any(); }

  /// Whether the tilt was found, so that the weights come near that bound.
  bool tilted() const { return tilted_; }

  /// Turns uniforms into the bounded coordinates, and adds the log weights.
  void draw(const Block& uniforms, MatrixOut z, ArrayOut log_weights) const {
    log_weights += log_bound_;
    for (Index first = 0; first < bounded(); first += kPanel) {
      draw_panel(first, uniforms.middleCols(first, panel_size(first)), z, log_weights);
    }
  }

  /// How many bounded coordinates make up the panel that starts at `first`.
  Index panel_size(Index first) const { return std::min(kPanel, bounded() - first); }

  /// Draws one panel given the earlier ones, and adds its part of the log weight less the bound.
  /// That part is never positive, so a proposal can be rejected before it is complete.
  void draw_panel(Index first, const Block& uniforms, MatrixOut z, ArrayOut log_weights) const {
    const Index n = z.rows(), size = panel_size(first);
    Array low(n), high(n), factor = Array::Ones(n);
    Matrix centres(n, size);
    to_centres_[first / kPanel].apply(z, centres);
    for (Index i = first; i < first + size; ++i) {
      auto centre = centres.col(i - first).array();
      for (Index j = first; j < i; ++j) centre += coupling_(j, i) * z.col(j).array();
      low = lower_[i] - centre, high = upper_[i] - centre;
      draw_between(low, high, uniforms.col(i - first).array(), z.col(i).array(), factor,
                   log_weights);
      log_weights -= intercept_[i] + slope_[i] * centre;
      z.col(i).array() += tilt_[i];
    }
    for (Index row = 0; row < n; ++row) log_weights[row] += quick_log(factor[row]);
  }

  /// From z to the law's own coordinates.
  AffineMap to_points() const { return {axes_, mean_}; }

 private:
  /// Takes next the limit that is least likely to hold, given the earlier coordinates at their
  /// conditional means (Gibson, Glasbey and Elston 1994). Returns the orthonormal directions.
  Matrix order_limits(const Envelope& limits, bool in_order) {
    const Index faces = limits.size(), most = std::min(faces, dim());
    Matrix rest = limits.normals.transpose(), basis(dim(), most), loadings(most, faces);
    // Ties go by how much a limit overlaps the others, which does not depend on their order.
    const Vector overlap = (limits.normals * rest).colwise().squaredNorm();
    Vector expected = Vector::Zero(faces);
    coupling_ = Matrix::Zero(most, most), lower_.resize(most), upper_.resize(most);
    Index k = 0;
    for (; k < most; ++k) {
      Index best = -1;
      double best_score = kInfinity, length = 0;
      for (Index f = 0; f < faces && !(in_order && best >= 0); ++f) {
        const double own = rest.col(f).norm();
        if (own < 1e-7) continue;
        const double score = normal_log_mass((limits.lower[f] - expected[f]) / own,
                                             (limits.upper[f] - expected[f]) / own) *
                             (1 + 1e-7 * overlap[f]);
        if (score < best_score) best = f, best_score = score, length = own;
      }
      if (best < 0) break;
      basis.col(k) = rest.col(best) / length;
      loadings.row(k) = basis.col(k).transpose() * rest;
      remove_component(rest, basis.col(k));
      coupling_.col(k).head(k) = loadings.col(best).head(k) / length;
      lower_[k] = limits.lower[best] / length, upper_[k] = limits.upper[best] / length;
      const double shift = expected[best] / length;
      expected +=
          normal_moments(lower_[k] - shift, upper_[k] - shift).mean * loadings.row(k).transpose();
    }
    coupling_.conservativeResize(k, k), lower_.conservativeResize(k), upper_.conservativeResize(k);
    exact_ = limits.exact && k == faces;
    return basis.leftCols(k);
  }

  /// The saddle point of the log weight. With y = T z the bounded forms, P = (T T')^-1, and y(v)
  /// the means of N(v, 1) within the bounds, it is the root of (y - v) - P y, which is finite for
  /// every v. Newton's method is damped on the size of that residual.
  void solve_tilt() {
    const Index k = bounded();
    tilt_ = slope_ = intercept_ = Vector::Zero(k);
    if (k == 0) return;
    log_bound_ = intercept_[0] = normal_log_mass(lower_[0], upper_[0]);
    if (k == 1) return;
    const Matrix identity = Matrix::Identity(k, k);
    const Matrix to_z = invert_lower(limits().normals);
    const Matrix excess = to_z.transpose() * to_z - identity;
    Vector v = Vector::Zero(k), y(k), sd(k), log_mass(k), residual(k);
    const auto evaluate = [&](const Vector& at) {
      for (Index i = 0; i < k; ++i) {
        const MassAndMoments own = normal_moments(lower_[i] - at[i], upper_[i] - at[i]);
        y[i] = at[i] + own.mean, sd[i] = std::sqrt(own.variance), log_mass[i] = own.log_mass;
      }
      residual = -at - excess * y;
      return residual.norm();
    };
    double size = evaluate(v);
    for (int step = 0; step < 200; ++step) {
      if (size < 1e-9 * (1 + v.norm())) {
        slope_ = y - v, intercept_ = log_mass - slope_.cwiseProduct(v);
        tilt_ = coupling_ * slope_, tilted_ = true;
        log_bound_ = intercept_.sum() + tilt_.dot(slope_ + tilt_ / 2);
        return;
      }
      const Matrix system = identity + sd.asDiagonal() * excess * sd.asDiagonal();
      const Vector scaled = Eigen::LLT<Matrix>(system).solve(Vector(sd.cwiseProduct(residual)));
      const Vector move = residual - excess * sd.cwiseProduct(scaled);
      double length = 1, next = evaluate(v + move);
      while (!(next < size) && length > 1e-8) next = evaluate(v + (length /= 2) * move);
      if (!(next < size)) return;  // Untilted draws are still exact, only slower.
      v += length * move, size = next;
    }
  }

  Vector mean_;
  Matrix axes_;
  /// z_i + coupling.col(i) . z lies in [lower_i, upper_i]; column i involves earlier z only.
  Matrix coupling_;
  Vector lower_, upper_, tilt_;
  /// The log mass of each coordinate's bounds is concave in its centre. These are its tangents at
  /// the saddle point, and the tilt cancels their sum.
  Vector intercept_, slope_;
  /// What the tilt and the earlier panels add to the centres of each panel.
  std::vector<AffineMap> to_centres_;
  double log_bound_ = 0;
  bool exact_ = false, tilted_ = false;
};

}  // namespace untruncate
