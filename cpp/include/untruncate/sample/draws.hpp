#pragma once

#include "untruncate/families/family.hpp"
#include "untruncate/sets/set.hpp"

namespace untruncate {

/// Where draws go: one a row, rows contiguous.
using Draws = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using DrawsOut = Eigen::Ref<Draws>;

/// Fills `points` with proposals. It may clear entries of `accept`, which arrives all true.
using Proposer = std::function<void(Generator& generator, MatrixOut points, MaskOut accept)>;

/// Calls `fill(generator, rows)` on fixed chunks of `out`, each with a random stream of its own.
inline void fill_chunks(DrawsOut out, Index chunk_rows, Seed seed, const Execution& execution,
                        const std::function<void(Generator&, DrawsOut)>& fill) {
  for_each_chunk(count_chunks(out.rows(), chunk_rows), execution, [&](Index chunk) {
    Generator generator(seed, chunk);
    const Index first = chunk * chunk_rows;
    fill(generator, out.middleRows(first, std::min(chunk_rows, out.rows() - first)));
  });
}

/// Fills `out` with the proposals that are accepted and lie in `set`. Gives up within seconds when
/// fewer than one in 100,000 are.
inline void sample_by_rejection(const Proposer& propose, const Set& set, DrawsOut out, Seed seed,
                                const Execution& execution = Execution()) {
  const Index dim = set.dim();
  require(out.cols() == dim, "the draws and the set differ in dimension");
  const Index block = set.thread_safe() ? kBlockRows : kChunkRows;
  const double patience = std::max(1e6, 4e7 / dim);
  const auto fill = [&](Generator& generator, DrawsOut rows) {
    Matrix points(block, dim);
    Mask accept(block), inside(block);
    Indices kept(block);
    double tried = 0;
    for (Index done = 0; done < rows.rows(); tried += block) {
      if (tried >= patience && done < 1e-5 * tried) {
        throw EstimationError(
            "the set is empty or too small to hit: " + std::to_string(done) + " of " +
            brief(tried) + " proposals were accepted, an acceptance rate of " +
            brief(done / tried) + ". For a polytope, try the Markov chain, method \"gibbs\"");
      }
      accept.setConstant(true);
      propose(generator, points, accept);
      set.contains(points, inside);
      Index count = 0;
      for (Index i = 0; i < block; ++i) kept[count] = i, count += Index{accept[i]} * inside[i];
      count = std::min(count, rows.rows() - done);
      for (Index i = 0; i < count; ++i) {
        double* row = &rows(done + i, 0);
        for (Index j = 0; j < dim; ++j) row[j] = points(kept[i], j);
      }
      done += count;
      execution.poll();
    }
  };
  fill_chunks(out, 16 * block, seed, execution.threaded_if(set.thread_safe()), fill);
}

/// Draws from any family in any set.
inline void sample_by_rejection(const Family& family, const Vector& theta, const Set& set,
                                DrawsOut out, Seed seed, const Execution& execution = Execution()) {
  const Proposer propose = [&](Generator& generator, MatrixOut points, MaskOut) {
    family.sample(theta, generator, points);
  };
  sample_by_rejection(propose, set, out, seed, execution);
}

}  // namespace untruncate
