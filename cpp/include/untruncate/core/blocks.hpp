#pragma once

#include "untruncate/core/parallel.hpp"

namespace untruncate {

/// Rows handled at a time. Not a power of two, whose columns would share cache sets.
inline constexpr Index kBlockRows = 264;
/// Rows in one unit of threaded work.
inline constexpr Index kChunkRows = 32 * kBlockRows;

inline Index count_chunks(Index total, Index size = kChunkRows) {
  return (total + size - 1) / size;
}

/// Whether a pass of about `operations` arithmetic steps repays starting threads.
inline bool worth_threads(double operations) { return operations > 4e5; }

/// Copies rows [first, first + out.rows()) into the column-major `out`.
inline void copy_rows(const Rows& rows, Index first, MatrixOut out) {
  const Index n = out.rows(), down = rows.innerStride(), across = rows.outerStride();
  const double* source = rows.data() + first * down;
  Index j = 0;
  // Four columns at a time use half a cache line of a row-major source per visit.
  for (; across == 1 && j + 4 <= out.cols(); j += 4) {
    double *a = &out(0, j), *b = &out(0, j + 1), *c = &out(0, j + 2), *d = &out(0, j + 3);
    for (Index i = 0; i < n; ++i) {
      const double* row = source + i * down + j;
      a[i] = row[0], b[i] = row[1], c[i] = row[2], d[i] = row[3];
    }
  }
  for (; j < out.cols(); ++j) {
    double* column = &out(0, j);
    for (Index i = 0; i < n; ++i) column[i] = source[i * down + j * across];
  }
}

/// Calls `visit(first_row, block)` on a scratch copy, which it may change, of each block of a
/// chunk.
template <class Visit>
void visit_chunk(const Rows& rows, Index chunk, Visit&& visit) {
  const Index end = std::min(rows.rows(), (chunk + 1) * kChunkRows);
  Matrix scratch(std::min(kBlockRows, rows.rows()), rows.cols());
  for (Index first = chunk * kChunkRows; first < end; first += kBlockRows) {
    MatrixOut block = scratch.topRows(std::min(kBlockRows, end - first));
    copy_rows(rows, first, block);
    visit(first, block);
  }
}

/// `visit(first_row, block)` over all rows, on several threads and in no fixed order.
template <class Visit>
void for_each_block(const Rows& rows, const Execution& execution, Visit&& visit) {
  for_each_chunk(count_chunks(rows.rows()), execution.threaded_if(worth_threads(rows.size())),
                 [&](Index chunk) { visit_chunk(rows, chunk, visit); });
}

/// Accumulates `add(part, first_row, block)` into a copy of `zero` per chunk, then merges the
/// parts in order by `merge(total, part)`.
template <class Total, class Add, class Merge>
Total reduce_blocks(const Rows& rows, const Execution& execution, const Total& zero, Add add,
                    Merge merge) {
  const auto work = [&](Index chunk) {
    Total part = zero;
    visit_chunk(rows, chunk, [&](Index first, MatrixOut block) { add(part, first, block); });
    return part;
  };
  return reduce_chunks(count_chunks(rows.rows()), execution.threaded_if(worth_threads(rows.size())),
                       zero, work, merge);
}

/// The same for totals that merge by addition.
template <class Total, class Add>
Total sum_blocks(const Rows& rows, const Execution& execution, const Total& zero, Add add) {
  return reduce_blocks(rows, execution, zero, add,
                       [](Total& total, const Total& part) { total += part; });
}

}  // namespace untruncate
