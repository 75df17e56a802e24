#pragma once

#include <algorithm>
#include <vector>

#include "untruncate/core/errors.hpp"
#include "untruncate/learn/edge.hpp"

// Places that draws from a fit fill and the rows do not. Each draw stands for `draw_weight` rows,
// and a place lacks that many for each draw in it, less kStrayCost for each row.

namespace untruncate {

/// The points at least `radius` from the origin.
inline Matrix beyond_radius(const Matrix& points, double radius) {
  if (radius <= 0) return points;
  Array squares = Array::Zero(points.rows());
  for (Index j = 0; j < points.cols(); ++j) squares += points.col(j).array().square();
  Indices far(points.rows());
  Index count = 0;
  for (Index at = 0; at < points.rows(); ++at)
    far[count] = at, count += squares[at] >= radius * radius;
  far.resize(count);
  return points(far, Eigen::all);
}

/// The `count` lowest heights of some points, ascending; infinite where there are too few.
inline Vector lowest_heights(const Matrix& points, const ConstVector& normal, Index count) {
  Vector heights = Vector::Zero(points.rows()), lowest = Vector::Constant(count, kInfinity);
  for (Index j = 0; j < points.cols(); ++j) heights += normal[j] * points.col(j);
  for (const double height : heights) {
    if (!(height < lowest[count - 1])) continue;
    Index at = count - 1;
    for (; at > 0 && lowest[at - 1] > height; --at) lowest[at] = lowest[at - 1];
    lowest[at] = height;
  }
  return lowest;
}

/// For each column of `normals`: the rows lacking below the best level, and that level, which is
/// the height of the lowest row that is no stray. Heights within `tie` of it count as on it.
/// It is quickest for whitened points, of which only the outer ones matter.
inline Matrix emptiest_sides(const Matrix& rows, const Matrix& draws, const Matrix& normals,
                             double draw_weight, double tie) {
  require(rows.rows() > 0 && rows.cols() == normals.rows() && draws.cols() == normals.rows(),
          "the rows, the draws and the normals must agree in dimension");
  const Index levels = std::min(rows.rows(), 3 + rows.rows() / 400);
  const double radius = normals.cols() > 4 ? 1.8 : 0;
  const Matrix outer_rows = beyond_radius(rows, radius);
  Matrix lowest(levels, normals.cols()), found(normals.cols(), 2);
  double reach = kInfinity;
  for (Index k = 0; k < normals.cols(); ++k) {
    const auto depth = [&] { return -lowest(levels - 1, k) / normals.col(k).norm(); };
    lowest.col(k) = lowest_heights(outer_rows, normals.col(k), levels);
    if (radius > 0 && depth() < radius)
      lowest.col(k) = lowest_heights(rows, normals.col(k), levels);
    reach = std::min(reach, depth());
  }
  const Matrix outer_draws = beyond_radius(draws, reach);
  std::vector<Index> just_below(levels);
  Vector heights(outer_draws.rows());
  for (Index k = 0; k < normals.cols(); ++k) {
    heights.setConstant(tie);
    for (Index j = 0; j < draws.cols(); ++j) heights += normals(j, k) * outer_draws.col(j);
    found.row(k) << -kInfinity, lowest(0, k);
    std::fill(just_below.begin(), just_below.end(), 0);
    const double *first = &lowest(0, k), *last = first + levels - 1;
    for (const double height : heights)
      if (height < *last) ++just_below[std::upper_bound(first, last, height) - first];
    for (Index strays = 0, below = 0; strays < levels; ++strays) {
      below += just_below[strays];
      const double lacking = draw_weight * below - kStrayCost * strays;
      if (lacking > found(k, 0)) found.row(k) << lacking, first[strays];
    }
  }
  return found;
}

/// Finds boxes on a few columns, with faces on a lattice. A box that is empty in three columns is
/// only thin in two of them, so the search starts from thin corners as well as empty rectangles.
class EmptyBoxes {
 public:
  /// `edges` has an ascending column for each of theirs. A face must gain `face_cost`.
  EmptyBoxes(const Matrix& rows, const Matrix& draws, const Matrix& edges, double draw_weight,
             double face_cost)
      : edges_(edges), n_(rows.rows()), draw_weight_(draw_weight), face_cost_(face_cost) {
    require(rows.cols() == edges.cols() && draws.cols() == edges.cols(),
            "the rows, the draws and the edges must agree in dimension");
    bins_.setZero(n_ + draws.rows(), edges.cols());
    for (Index j = 0; j < edges.cols(); ++j) {
      for (const double edge : edges.col(j)) {
        bins_.col(j).head(n_) += (rows.col(j).array() >= edge).cast<int>();
        bins_.col(j).tail(draws.rows()) += (draws.col(j).array() >= edge).cast<int>();
      }
    }
  }

  /// The best boxes from so many starts of each kind, best first. Each has a row per column, with
  /// its lower limit, which it includes, and its upper one.
  std::vector<Matrix> search(Index starts) const {
    std::vector<Found> empty, thin, ends;
    Matrix seen(size(), size()), drawn(size(), size());
    for (Index i = 0; i < bins_.cols(); ++i) {
      for (Index j = i + 1; j < bins_.cols(); ++j) {
        seen.setZero(), drawn.setZero();
        for (Index at = 0; at < n_; ++at) ++seen(bins_(at, i), bins_(at, j));
        for (Index at = n_; at < bins_.rows(); ++at) ++drawn(bins_(at, i), bins_(at, j));
        empty.push_back(rectangle(draw_weight_ * drawn - kStrayCost * seen, i, j));
        thin.push_back(corner(draw_weight_ * drawn - kThinCost * seen, i, j));
      }
    }
    for (Found& start : leaders(empty, starts)) ends.push_back(climb(start, {kStrayCost}));
    if (bins_.cols() > 2) {
      for (Found& start : leaders(thin, starts)) ends.push_back(climb(start, {1.6, 3, kStrayCost}));
    }
    std::vector<Matrix> boxes;
    for (const Found& end : leaders(ends, 2 * starts)) {
      if (std::find(boxes.begin(), boxes.end(), limits(end)) == boxes.end())
        boxes.push_back(limits(end));
    }
    return boxes;
  }

 private:
  static constexpr double kThinCost = 1.25;

  /// The bins from `from` up to but without `to`.
  struct Run {
    double gain;
    int from, to;
  };
  struct Found {
    double gain;
    Eigen::ArrayXi from, to;
  };

  int size() const { return static_cast<int>(edges_.rows()) + 1; }

  double cost(int from, int to) const { return face_cost_ * ((from > 0) + (to < size())); }

  Found whole() const {
    return {-kInfinity, Eigen::ArrayXi::Zero(bins_.cols()),
            Eigen::ArrayXi::Constant(bins_.cols(), size())};
  }

  static std::vector<Found>& leaders(std::vector<Found>& all, Index count) {
    std::stable_sort(all.begin(), all.end(), [](auto& a, auto& b) { return a.gain > b.gain; });
    all.resize(std::min<std::size_t>(all.size(), count));
    return all;
  }

  Matrix limits(const Found& box) const {
    Matrix ends(bins_.cols(), 2);
    for (Index j = 0; j < bins_.cols(); ++j) {
      ends(j, 0) = box.from[j] > 0 ? edges_(box.from[j] - 1, j) : -kInfinity;
      ends(j, 1) = box.to[j] < size() ? edges_(box.to[j] - 1, j) : kInfinity;
    }
    return ends;
  }

  /// The run with the largest sum, net of its faces.
  Run best_run(const ConstVector& gains) const {
    Run best{-kInfinity, 0, size()};
    double open = 0;
    for (int from = 0, to = 1; to <= size(); ++to) {
      open += gains[to - 1];
      if (open - cost(0, to) > best.gain) best = {open - cost(0, to), from, to};
      if (open < -face_cost_) open = -face_cost_, from = to;
    }
    return best;
  }

  Found rectangle(const Matrix& gains, Index i, Index j) const {
    Found best = whole();
    Vector strip(size());
    for (int from = 0; from < size(); ++from) {
      strip.setZero();
      for (int to = from + 1; to <= size(); ++to) {
        strip += gains.col(to - 1);
        if (const Run run = best_run(strip); run.gain - cost(from, to) > best.gain) {
          best.gain = run.gain - cost(from, to);
          best.from[i] = run.from, best.to[i] = run.to, best.from[j] = from, best.to[j] = to;
        }
      }
    }
    return best;
  }

  Found corner(Matrix sums, Index i, Index j) const {
    const int last = size() - 1;
    for (int a = 1; a <= last; ++a) sums.row(a) += sums.row(a - 1);
    for (int b = 1; b <= last; ++b) sums.col(b) += sums.col(b - 1);
    Found best = whole();
    for (int b = 0; b < last; ++b) {
      for (int a = 0; a < last; ++a) {
        const auto consider = [&](double gain, bool above_a, bool above_b) {
          if (gain <= best.gain) return;
          best.gain = gain;
          best.from[i] = above_a ? a + 1 : 0, best.to[i] = above_a ? size() : a + 1;
          best.from[j] = above_b ? b + 1 : 0, best.to[j] = above_b ? size() : b + 1;
        };
        const double both = sums(a, b), first = sums(a, last), second = sums(last, b);
        consider(both, false, false),
            consider(sums(last, last) - first - second + both, true, true);
        consider(first - both, false, true), consider(second - both, true, false);
      }
    }
    return best;
  }

  /// Resets the column that gains most, for as long as one does, at each cost of a row in turn.
  Found climb(Found box, std::initializer_list<double> row_costs) const {
    const auto outside = [&](Index j) {
      return (bins_.col(j) < box.from[j] || bins_.col(j) >= box.to[j]).cast<int>();
    };
    // Column j adds dim + j if it leaves a point out, so a mark under 2 dim names the only one.
    const int dim = static_cast<int>(bins_.cols());
    Eigen::ArrayXi marks = Eigen::ArrayXi::Zero(bins_.rows());
    for (int j = 0; j < dim; ++j) marks += (dim + j) * outside(j);
    Matrix gains(size(), dim);
    for (const double row_cost : row_costs) {
      for (int step = 0;; ++step) {
        gains.setZero();
        for (Index at = 0; at < marks.size(); ++at) {
          if (marks[at] >= 2 * dim) continue;
          const double weight = at < n_ ? -row_cost : draw_weight_;
          const int first = marks[at] ? marks[at] - dim : 0, end = marks[at] ? first + 1 : dim;
          for (int j = first; j < end; ++j) gains(bins_(at, j), j) += weight;
        }
        const double inside = gains.col(0).segment(box.from[0], box.to[0] - box.from[0]).sum();
        Run move{1e-6, 0, 0};
        int moved = -1;
        box.gain = inside;
        for (int j = 0; j < dim; ++j) {
          Run run = best_run(gains.col(j));
          box.gain -= cost(box.from[j], box.to[j]);
          run.gain -= inside - cost(box.from[j], box.to[j]);
          if (run.gain > move.gain) move = run, moved = j;
        }
        if (moved < 0 || step == 8) break;
        marks -= (dim + moved) * outside(moved);
        box.from[moved] = move.from, box.to[moved] = move.to;
        marks += (dim + moved) * outside(moved);
      }
    }
    return box;
  }

  Matrix edges_;
  Index n_;
  double draw_weight_, face_cost_;
  Eigen::ArrayXXi bins_;
};

}  // namespace untruncate
