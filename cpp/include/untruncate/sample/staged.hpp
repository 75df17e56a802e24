#pragma once

#include "untruncate/integrate/separation.hpp"
#include "untruncate/sample/draws.hpp"
#include "untruncate/sets/linear_set.hpp"

/// Gaussian proposals that are drawn a panel of coordinates at a time and dropped as soon as they
/// fail, so that only the accepted ones are completed.
namespace untruncate::detail {

/// Scratch that lives as long as its thread, so that a block of proposals allocates nothing.
inline Matrix& scratch(int slot, Index rows, Index cols) {
  thread_local Matrix slots[2];
  slots[slot].resize(rows, cols);
  return slots[slot];
}

/// Overwrites each row that has failed with a later one, and returns how many are left.
inline Index drop_failures(MatrixOut table, ArrayOut failure) {
  const Index n = table.rows();
  Index from[kProposalRows + 1], to[kProposalRows + 1], failed = 0, moves = 0;
  for (Index i = 0; i < n; ++i) to[failed] = i, failed += !(failure[i] <= 0);
  for (Index i = n - failed; i < n; ++i) from[moves] = i, moves += failure[i] <= 0;
  for (Index j = 0; j <= table.cols(); ++j) {
    double* column = j < table.cols() ? table.col(j).data() : failure.data();
    for (Index k = 0; k < moves; ++k) column[to[k]] = column[from[k]];
  }
  return n - failed;
}

/// Fills the columns of `table` from `first` on, given those before. A proposal fails when its
/// entry of `failure`, which starts at 0, becomes positive.
using Stage = std::function<void(Generator&, Index first, MatrixOut table, ArrayOut failure)>;

/// The columns of the table past `bounded` are plain normals.
inline Proposer staged_proposer(Stage stage, Index bounded, AffineMap to_points) {
  return [=](Generator& generator, MatrixOut points) {
    const Index dim = points.cols();
    Matrix& table = scratch(0, kProposalRows, dim);
    Index accepted = 0;
    for (Index tried = 0; tried < points.rows(); tried += kProposalRows) {
      Index n = std::min(kProposalRows, points.rows() - tried);
      Array failure = Array::Zero(n);
      for (Index first = 0; first < bounded && n > 0; first += Separation::kPanel) {
        MatrixOut drawn = table.topLeftCorner(n, std::min(first + Separation::kPanel, bounded));
        stage(generator, first, drawn, failure.head(n));
        n = drop_failures(drawn, failure.head(n));
      }
      fill_normal(generator, table.topRightCorner(n, dim - bounded));
      to_points.apply(table.topRows(n), points.middleRows(accepted, n));
      accepted += n;
    }
    return accepted;
  };
}

/// Tilted draws within the bounds, which fail when their weight falls below a uniform draw.
inline Proposer tilted_proposer(const Separation& separation) {
  const Stage stage = [separation](Generator& generator, Index first, MatrixOut z,
                                   ArrayOut failure) {
    const Index n = z.rows();
    if (first == 0) {
      generator.fill_uniform(failure.data(), n);
      for (Index i = 0; i < n; ++i) failure[i] = quick_log(failure[i]);
    }
    Matrix& uniforms = scratch(1, kProposalRows, Separation::kPanel);
    for (Index j = first; j < z.cols(); ++j) generator.fill_uniform(&uniforms(0, j - first), n);
    Array log_weights = Array::Zero(n);
    separation.draw_panel(first, uniforms.topRows(n), z, log_weights);
    failure -= log_weights;
  };
  return staged_proposer(stage, separation.bounded(), separation.to_points());
}

/// Plain draws, which fail at a limit. The table holds the limited forms, each panel regressed on
/// the earlier ones: those of a box are its coordinates, so no second product is needed.
inline Proposer plain_proposer(const Separation& separation) {
  const Index bounded = separation.bounded();
  const Envelope limits = separation.limits();
  const Matrix to_z = invert_lower(limits.normals);
  Vector sizes = Vector::Ones(separation.dim());
  std::vector<AffineMap> steps;
  for (Index first = 0; first < bounded; first += Separation::kPanel) {
    const Index size = separation.panel_size(first);
    Matrix step = limits.normals.block(first, 0, size, first + size);
    step.leftCols(first) *= to_z.topLeftCorner(first, first);
    steps.emplace_back(without_roundoff(step, sizes.head(first + size)), Vector::Zero(size));
    sizes.segment(first, size) = limits.normals.middleRows(first, size).rowwise().norm();
  }
  const Stage stage = [limits, steps](Generator& generator, Index first, MatrixOut table,
                                      ArrayOut misses) {
    const Index size = table.cols() - first;
    MatrixOut forms =
        scratch(1, kProposalRows, Separation::kPanel).topLeftCorner(table.rows(), size);
    fill_normal(generator, table.rightCols(size));
    steps[first / Separation::kPanel].apply(table, forms);
    for (Index j = 0; j < size; ++j) {
      count_misses(forms.col(j).array(), limits.lower[first + j], limits.upper[first + j], misses);
    }
    table.rightCols(size) = forms;
  };
  Matrix map = separation.axes();
  map.leftCols(bounded) *= to_z;
  return staged_proposer(stage, bounded, {without_roundoff(map, sizes), separation.mean()});
}

}  // namespace untruncate::detail
