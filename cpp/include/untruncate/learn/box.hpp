#pragma once

#include "untruncate/learn/edge.hpp"
#include "untruncate/sets/box.hpp"

namespace untruncate {

/// A value per face of a box: a row per column of the data, with the lower face first.
using PerFace = Eigen::Matrix<double, Eigen::Dynamic, 2>;

struct LearnedBox {
  /// Infinite where the data show no face.
  PerFace limits;
  /// The log likelihood that each kept face gains.
  PerFace support;

  Box box() const { return Box(limits.col(0), limits.col(1)); }
};

/// Fits a family within `limits` and returns how many rows it expects beyond each of `candidates`.
/// Only the faces that are still open in `limits` are read.
using ExpectedBeyond = std::function<PerFace(const PerFace& limits, const PerFace& candidates)>;

namespace detail {

/// The lowest values of each column and of its negative, sorted: `edge_window` of each or so.
inline std::vector<std::vector<double>> column_tails(const Rows& rows, const Execution& execution) {
  using Tails = std::vector<std::vector<double>>;
  const Index faces = 2 * rows.cols(), wanted = edge_window(rows.rows());
  Matrix sample = spread_rows(rows, 8192);
  const double rank = static_cast<double>(wanted) * sample.rows() / rows.rows();
  const Index cut = std::min(static_cast<Index>(rank + 4 * std::sqrt(rank)), sample.rows() - 1);
  Vector bounds(faces);
  for (Index f = 0; f < faces; ++f) {
    double* column = sample.col(f / 2).data();
    std::nth_element(column, column + cut, column + sample.rows());
    bounds[f] = column[cut];
    sample.col(f / 2) *= -1;
  }
  const auto keep_lowest = [wanted](std::vector<double>& tail) {
    if (static_cast<Index>(tail.size()) <= wanted) return;
    std::nth_element(tail.begin(), tail.begin() + wanted, tail.end());
    tail.resize(wanted);
  };
  const auto collect = [&](Tails& part, Index, MatrixOut block) {
    double found[kBlockRows];
    for (Index f = 0; f < faces; ++f) {
      const double *column = block.col(f / 2).data(), sign = f % 2 ? -1 : 1, bound = bounds[f];
      Index count = 0;
      for (Index i = 0; i < block.rows(); ++i)
        found[count] = sign * column[i], count += sign * column[i] <= bound;
      part[f].insert(part[f].end(), found, found + count);
    }
  };
  Tails tails =
      reduce_blocks(rows, execution, Tails(faces), collect, [&](Tails& total, const Tails& part) {
        for (Index f = 0; f < faces; ++f) {
          total[f].insert(total[f].end(), part[f].begin(), part[f].end());
          if (static_cast<Index>(total[f].size()) > 2 * wanted) keep_lowest(total[f]);
        }
      });
  for_each_chunk(faces, execution.threaded_if(worth_threads(50.0 * wanted * faces)), [&](Index f) {
    keep_lowest(tails[f]);
    std::sort(tails[f].begin(), tails[f].end());
  });
  return tails;
}

}  // namespace detail

/// Places a face at each end of each column, inside any strays, and keeps those beyond which the
/// family expects clearly more rows than there are. `steps` holds the columns' grids, or is empty.
/// Faces lie half a step outside the last value on a grid.
inline LearnedBox learn_box(const Rows& rows, const Vector& steps,
                            const ExpectedBeyond& expected_beyond,
                            const Execution& execution = Execution()) {
  const Index n = rows.rows(), dim = rows.cols();
  require(n > 1, "a box cannot be learned from fewer than two rows");
  const auto tails = detail::column_tails(rows, execution);
  PerFace candidates(dim, 2), strays(dim, 2);
  LearnedBox learned{PerFace(dim, 2), PerFace::Zero(dim, 2)};
  for (Index j = 0; j < dim; ++j) {
    for (const int side : {0, 1}) {
      const double step = steps.size() > 0 ? steps[j] : 0, sign = side ? -1 : 1;
      const Index count = count_strays(tails[2 * j + side], n, step);
      candidates(j, side) = sign * (tails[2 * j + side][count] - step / 2);
      strays(j, side) = static_cast<double>(count), learned.limits(j, side) = -sign * kInfinity;
    }
  }
  // With no face there, the rows expected beyond the extreme one follow a standard exponential.
  const double threshold = std::log(2.0 * dim) + std::clamp(0.6 * std::log(n), 2.0, 7.0);
  // A strong face narrows the fitted law and hides a weak one, so look again after each fit.
  for (bool grew = true; grew && !learned.limits.allFinite();) {
    const PerFace gain = expected_beyond(learned.limits, candidates) - kStrayCost * strays;
    grew = false;
    for (Index f = 0; f < gain.size(); ++f) {
      if (std::isfinite(learned.limits(f)) || !(gain(f) > threshold)) continue;
      learned.limits(f) = candidates(f), learned.support(f) = gain(f), grew = true;
    }
  }
  return learned;
}

}  // namespace untruncate
