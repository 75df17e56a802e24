#pragma once

#include <numeric>

#include "untruncate/detect/calibration.hpp"

/// The test against a reference sample. The pooled rows are cut into equal batches, each from one
/// sample. Relabelling whole batches is as exact as relabelling rows, and needs the statistic once.
namespace untruncate::detect {

/// Row 0 marks the first `n_marked` of `n_batches` with 1; each later row is a shuffle of it.
inline Matrix relabellings(Index n_batches, Index n_marked, Index n_shuffles, Seed seed) {
  Generator generator(seed);
  Indices order(n_batches);
  std::iota(order.begin(), order.end(), 0);
  Matrix marks = Matrix::Zero(n_shuffles + 1, n_batches);
  for (Index row = 0; row <= n_shuffles; ++row) {
    for (Index k = 0; k < n_marked; ++k) {
      if (row > 0) std::swap(order[k], order[k + generator.below(n_batches - k)]);
      marks(row, order[k]) = 1;
    }
  }
  return marks;
}

namespace detail {

/// Any function of all labellings alike keeps the test exact. Values that differ only by the
/// rounding of terms of this `size` become 0.
inline Array standard_scores(const Array& values, double size) {
  const Array centred = values - values.mean();
  const double sd = std::sqrt(centred.square().mean());
  return centred * (sd > 1e-10 * size ? 1 / sd : 0);
}

/// The unbiased squared distance between the mean features of the marked batches and the others.
inline Array discrepancies(const Matrix& kernel, const Matrix& marks) {
  const double m = marks.row(0).sum(), r = marks.cols() - m, total = kernel.sum();
  Matrix towards(marks.rows(), marks.cols());
  towards.noalias() = marks * kernel.transpose();
  const Array within = towards.cwiseProduct(marks).rowwise().sum();
  const Array across = towards.rowwise().sum().array() - within;
  return within / (m * (m - 1)) + (total - within - 2 * across) / (r * (r - 1)) -
         2 * across / (m * r);
}

/// For each labelling, the exposure of the upper tail of a quantity with these batch maxima.
inline Array tail_exposures(const Vector& maxima, const Matrix& marks) {
  Indices order(maxima.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](Index a, Index b) { return maxima[a] > maxima[b]; });
  const double each = -std::log1p(-marks.row(0).mean());
  Array exposures(marks.rows());
  for (Index row = 0; row < marks.rows(); ++row) {
    Index beyond = 0;
    while (marks(row, order[beyond]) == 0) ++beyond;
    const double reach = maxima[order[beyond]] + 1e-9;
    while (beyond > 0 && maxima[order[beyond - 1]] <= reach) --beyond;
    exposures[row] = beyond * each;
  }
  return exposures;
}

}  // namespace detail

/// The evidence for the labelling in row 0 of `marks`, and its p-value among all rows. `whitened`
/// and `columns` are the pooled rows, with and without their correlations removed.
inline std::pair<Evidence, double> permutation_test(const Statistic& statistic,
                                                    const Rows& whitened, const Rows& columns,
                                                    const Matrix& marks,
                                                    const Execution& execution) {
  const Recurrence& basis = statistic.basis();
  const Index dim = basis.dim(), n_batches = marks.cols(), size = whitened.rows() / n_batches;
  Matrix maxima(n_batches, 2 * dim + kRowTails);
  Vector spreads(n_batches);
  for_each_chunk(n_batches, execution, [&](Index batch) {
    Outline outline = outline_of(whitened.middleRows(batch * size, size), basis, Execution());
    const Outline plain = outline_of(columns.middleRows(batch * size, size), basis, Execution());
    outline.low = plain.low, outline.high = plain.high;
    maxima.row(batch) << -outline.low.matrix().transpose(), outline.high.matrix().transpose(),
        row_extremes(outline, basis).matrix().transpose();
    spreads[batch] = outline.spread;
  });
  Eigen::ArrayXXd exposures(maxima.cols(), marks.rows()), z(basis.degree(), marks.rows());
  for (Index k = 0; k < maxima.cols(); ++k) {
    exposures.row(k) = detail::tail_exposures(maxima.col(k), marks).transpose();
  }
  const std::vector<Matrix> kernels = statistic.batch_kernels(whitened, size, execution);
  for_each_chunk(basis.degree(), execution, [&](Index d) {
    const Array distances = detail::discrepancies(kernels[d], marks);
    z.row(d) = detail::standard_scores(distances, kernels[d].cwiseAbs().mean()).transpose();
  });
  const Array spread = detail::standard_scores((marks * spreads).array(), whitened.size());
  const auto weigh = [&](Index row) {
    const Array all = exposures.col(row);
    const EmptyTail tail =
        emptiest_tail({all.head(dim), all.segment(dim, dim), all.tail(kRowTails)});
    return combine(z.col(row).matrix(), statistic.counts(), spread[row], two_sided(spread[row]),
                   tail);
  };
  const Evidence observed = weigh(0);
  double reached = 0;
  for (Index row = 0; row < marks.rows(); ++row)
    reached += reaches(weigh(row).score, observed.score);
  return {observed, reached / marks.rows()};
}

}  // namespace untruncate::detect
