#pragma once

#include <numeric>

#include "untruncate/learn/edge.hpp"
#include "untruncate/math/moments.hpp"
#include "untruncate/sets/polytope.hpp"
#include "untruncate/solve/minimize.hpp"

namespace untruncate {

/// normal . x >= offset, with normal . x of unit variance over the rows.
struct LearnedHalfspace {
  Vector normal;
  /// Passes through the outermost row that is not a stray.
  double offset = 0;
  /// Further in by the uncertainty of the tilt. Fit on the rows beyond this one.
  double inward_offset = 0;
  Index strays = 0;

  Halfspace halfspace() const { return Halfspace(normal, offset); }
  Halfspace working_set() const { return Halfspace(normal, inward_offset); }
};

namespace detail {

/// The direction of greatest skew among whitened rows, which for a Gaussian is the cut's normal.
inline Vector skew_direction(const Matrix& z) {
  // Rows far out are damped, so that a few strays cannot outweigh the edge.
  const Array squared = z.rowwise().squaredNorm();
  const auto dim = static_cast<double>(z.cols());
  const Array damping = ((dim + 5 * std::sqrt(2 * dim) + 10) / squared).min(1.0).square();
  Vector direction = z.transpose() * (damping * (squared - dim - 2)).matrix();
  for (int step = 0; step < 12; ++step) {
    if (!(direction.norm() > 0)) return Vector::Unit(z.cols(), 0);
    const Array height = z * direction.normalized();
    direction = z.transpose() * (damping * (height.square() - 1)).matrix();
  }
  return direction.normalized();
}

/// Fits a plane under whitened rows by the likelihood of a logistic edge with a floor for strays,
/// and sharpens the edge stage by stage. In the limit this is the facet of the rows' convex hull
/// under the middle of the edge, reached as an interior-point method would; rows that are far
/// beyond the edge at some stage stop pulling. Each stage keeps only the rows that can still
/// matter.
class EdgeAnnealer {
 public:
  EdgeAnnealer(Matrix rows, Vector normal) : z_(std::move(rows)), normal_(std::move(normal)) {}

  const Vector& normal() const { return normal_; }

  void replace_rows(Matrix rows) { z_ = std::move(rows); }

  /// `pressure` is the edge's width, counted in rows. Returns the last one used.
  double anneal(double pressure, double final_pressure, const Execution& execution) {
    for (;; pressure = std::max(pressure / 2.5, final_pressure)) {
      execution.poll();
      if (!stage(pressure) || pressure <= final_pressure) return pressure;
    }
  }

 private:
  bool stage(double pressure) {
    const Index dim = z_.cols();
    const Vector all_heights = z_ * normal_;
    const Index outside = (all_heights.array() < offset_).count();
    const Index n =
        std::min(z_.rows(), outside + static_cast<Index>(14 * pressure) + 30 * dim + 200);
    const Index first = std::min(offset_ > -kInfinity ? outside : static_cast<Index>(pressure / 2),
                                 std::max(n / 2, n - 30 * dim - 200));
    const Index band =
        std::min(std::max(static_cast<Index>(2 * pressure), 4 * dim + 30), (n - first) / 2);
    const Index central = std::min(n - 1, first + std::max(3 * band, 20 * dim));
    Indices order(z_.rows());
    std::iota(order.begin(), order.end(), 0);
    const auto lower = [&](Index a, Index b) { return all_heights[a] < all_heights[b]; };
    Index end = z_.rows();
    for (const Index rank : {n - 1, central, first + band, first}) {
      std::nth_element(order.begin(), order.begin() + rank, order.begin() + end, lower);
      end = rank;
    }
    const double base = all_heights[order[first]], span = all_heights[order[first + band]] - base;
    if (!(span > 1e-10)) return false;
    order.resize(n);
    z_ = z_(order, Eigen::all).eval();

    // Unknowns: a tilt about the middle of the edge, and (along the normal) a lift, in edge widths.
    const double width = pressure * span / band;
    Vector pivot = z_.middleRows(first, central - first).colwise().mean();
    pivot += (base - pivot.dot(normal_)) * normal_;
    Matrix levers = z_.rowwise() - pivot.transpose();
    const Array heights = levers * normal_;
    levers -= (heights + 1).matrix() * normal_.transpose();
    const Objective loss = [&](const Vector& x, Vector& gradient, Matrix* hessian) {
      if (x.squaredNorm() > 36) return kInfinity;
      const Array odds = (-(heights / width + (levers * x).array())).max(-60.0).min(60.0).exp();
      const Array gate = (1 + odds).inverse(), held = gate + std::exp(-kStrayCost);
      const Array pull = gate * (1 - gate) / held;
      gradient = -(levers.transpose() * pull.matrix()) - pressure * normal_;
      *hessian = Matrix::Identity(dim, dim) * 1e-3;
      add_cross_products((pull * gate).sqrt().matrix().asDiagonal() * levers, *hessian);
      return -held.log().sum() - pressure * normal_.dot(x);
    };
    const Vector x = newton(loss, Vector::Zero(dim), {12, 0.02, 1}).x * width;
    const double lift = normal_.dot(x);
    const Vector tilted = normal_ + x - lift * normal_;
    offset_ = (tilted.dot(pivot) + lift) / tilted.norm(), normal_ = tilted.normalized();
    return true;
  }

  Matrix z_;
  Vector normal_;
  double offset_ = -kInfinity;
};

/// The rows with normal . x <= reach.
inline Matrix rows_below(const Rows& rows, const Vector& normal, double reach,
                         const Execution& execution) {
  using Values = std::vector<double>;
  const auto collect = [&](Values& part, Index, MatrixOut block) {
    const Vector heights = block * normal;
    for (Index i = 0; i < block.rows(); ++i) {
      for (Index j = 0; heights[i] <= reach && j < block.cols(); ++j) part.push_back(block(i, j));
    }
  };
  const Values found =
      reduce_blocks(rows, execution, Values(), collect, [](Values& total, const Values& part) {
        total.insert(total.end(), part.begin(), part.end());
      });
  const auto count = static_cast<Index>(found.size()) / rows.cols();
  return Matrix::Map(found.data(), rows.cols(), count).transpose();
}

inline double value_at_rank(Vector values, Index rank) {
  rank = std::min(rank, values.size() - 1);
  std::nth_element(values.data(), values.data() + rank, values.data() + values.size());
  return values[rank];
}

}  // namespace detail

/// The halfspace that cut the rows, whose `moments` are given. It always returns one: whether the
/// cut is real is for the likelihood to say. `start`, if not empty, is a guess at the normal. The
/// edge is at first as wide as `first_share` of the rows, which should be less for a close guess.
inline LearnedHalfspace learn_halfspace(const Rows& rows, const Moments& moments,
                                        const Vector& start = Vector(),
                                        const Execution& execution = Execution(),
                                        double first_share = 1.0 / 12) {
  const Index n = rows.rows(), dim = rows.cols();
  require(n > 2 * dim + 4,
          "too few rows to learn a halfspace: more than twice the columns plus four are needed");
  const Matrix root = cholesky(moments.cov()), whitener = invert_lower(root);
  const auto whiten = [&](const Matrix& points) {
    Matrix z(points.rows(), dim);
    transform_rows(points, moments.mean, whitener, z, execution);
    return z;
  };
  Matrix z = whiten(spread_rows(rows, std::max<Index>(20000, std::min(1500 * dim, n / 6))));
  const Vector guess = start.size() > 0 ? Vector((root.transpose() * start).normalized())
                                        : detail::skew_direction(z);
  const auto sharpest = [&](Index size) { return size < n ? 2.0 * dim + 10 : 0.3; };
  Index size = z.rows();
  detail::EdgeAnnealer annealer(z, guess);
  double pressure = annealer.anneal(first_share * size, sharpest(size), execution);
  // Settle on every sixteenth row of a very long table, and then on all. Of those, only the ones
  // near the edge matter.
  while (size < n) {
    const Index stride = n > 64 * size ? 16 : 1;
    const Eigen::Map<const Matrix, 0, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>> more(
        rows.data(), n / stride, dim, {rows.outerStride(), stride * rows.innerStride()});
    const double scale = static_cast<double>(more.rows()) / size;
    const auto wanted = static_cast<Index>(edge_window(n) * size / n + 14 * pressure + 100);
    const Vector normal = whitener.transpose() * annealer.normal();
    const double reach =
        detail::value_at_rank(z * annealer.normal(), wanted) + normal.dot(moments.mean);
    // Tied rows may all lie just at `reach`, or be rarer here than in the rows before.
    const double slack = 1e-9 + 1e-13 * normal.cwiseAbs().dot(moments.mean.cwiseAbs());
    const Matrix near = detail::rows_below(more, normal, reach + slack, execution);
    if (near.rows() > 2 * dim + 4) z = whiten(near);
    annealer.replace_rows(z);
    pressure = annealer.anneal(pressure * scale, sharpest(size = more.rows()), execution);
  }
  const Vector heights = z * annealer.normal();
  std::vector<double> lowest(heights.data(), heights.data() + heights.size());
  const Index window = std::min<Index>(lowest.size(), edge_window(n) + 3 * dim);
  std::nth_element(lowest.begin(), lowest.begin() + window - 1, lowest.end());
  std::sort(lowest.begin(), lowest.begin() + window);
  lowest.resize(window);
  LearnedHalfspace learned{whitener.transpose() * annealer.normal(), 0, 0, count_strays(lowest, n)};
  // The plane rests on `dim` rows, and its tilt is uncertain by about as many again.
  const Index inward = std::min(learned.strays + std::min(2 * dim - 1, n / 10), window - 1);
  const double center = learned.normal.dot(moments.mean);
  const double roundoff =
      8 * kEpsilon * (learned.normal.cwiseAbs().dot(moments.mean.cwiseAbs()) + 100 * dim);
  learned.offset = center + lowest[learned.strays] - roundoff;
  learned.inward_offset =
      center + (lowest[std::max<Index>(inward - 1, learned.strays)] + lowest[inward]) / 2 -
      roundoff;
  return learned;
}

}  // namespace untruncate
