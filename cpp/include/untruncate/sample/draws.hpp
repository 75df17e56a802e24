#pragma once

#include "untruncate/families/family.hpp"
#include "untruncate/sets/set.hpp"

namespace untruncate {

/// Where draws go: one a row, rows contiguous.
using Draws = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using DrawsOut = Eigen::Ref<Draws>;

/// Proposals made at a time: enough that a tenth of them still fill the vector loops.
inline constexpr Index kProposalRows = 2 * kBlockRows;

/// Makes as many proposals as `points` has rows, puts those that it accepts at the top, and returns
/// their number.
using Proposer = std::function<Index(Generator& generator, MatrixOut points)>;

/// Calls `fill(generator, rows)` on fixed chunks of `out`, each with a random stream of its own.
inline void fill_chunks(DrawsOut out, Index chunk_rows, Seed seed, const Execution& execution,
                        const std::function<void(Generator&, DrawsOut)>& fill) {
  for_each_chunk(count_chunks(out.rows(), chunk_rows), execution, [&](Index chunk) {
    Generator generator(seed, chunk);
    const Index first = chunk * chunk_rows;
    fill(generator, out.middleRows(first, std::min(chunk_rows, out.rows() - first)));
  });
}

/// Copies the rows of `points` that `kept` lists.
inline void copy_draws(const Matrix& points, const Index* kept, DrawsOut out) {
  Index i = 0;
  // Four rows at a time share the cache lines of each column.
  for (; i + 4 <= out.rows(); i += 4) {
    double *a = &out(i, 0), *b = &out(i + 1, 0), *c = &out(i + 2, 0), *d = &out(i + 3, 0);
    for (Index j = 0; j < out.cols(); ++j) {
      const double* column = points.col(j).data();
      a[j] = column[kept[i]], b[j] = column[kept[i + 1]];
      c[j] = column[kept[i + 2]], d[j] = column[kept[i + 3]];
    }
  }
  for (; i < out.rows(); ++i) out.row(i) = points.row(kept[i]);
}

/// Fills `out` with the proposals that are accepted and lie in `set`. Gives up within seconds when
/// fewer than one in 100,000 are.
inline void sample_by_rejection(const Proposer& propose, const Set& set, DrawsOut out, Seed seed,
                                const Execution& execution = Execution()) {
  const Index dim = set.dim();
  require(out.cols() == dim, "the draws and the set differ in dimension");
  const Index block = set.thread_safe() ? kProposalRows : kChunkRows;
  const double patience = std::max(1e6, 4e7 / dim);
  const auto fill = [&](Generator& generator, DrawsOut rows) {
    Matrix points(block, dim);
    Mask inside(block);
    Indices kept(block);
    double tried = 0;
    for (Index done = 0; done < rows.rows(); tried += block) {
      if (tried >= patience && done < 1e-5 * tried) {
        throw EstimationError(
            "the set is empty or too small to hit: " + std::to_string(done) + " of " +
            brief(tried) + " proposals were accepted, an acceptance rate of " +
            brief(done / tried) + ". For a polytope, try the Markov chain, method \"gibbs\"");
      }
      const Index accepted = propose(generator, points);
      if (accepted > 0) set.contains(points.topRows(accepted), inside.head(accepted));
      Index count = 0;
      for (Index i = 0; i < accepted; ++i) kept[count] = i, count += inside[i];
      count = std::min(count, rows.rows() - done);
      copy_draws(points, kept.data(), rows.middleRows(done, count));
      done += count;
      execution.poll();
    }
  };
  fill_chunks(out, 16 * block, seed, execution.threaded_if(set.thread_safe()), fill);
}

/// Draws from any family in any set.
inline void sample_by_rejection(const Family& family, const Vector& theta, const Set& set,
                                DrawsOut out, Seed seed, const Execution& execution = Execution()) {
  const Proposer propose = [&](Generator& generator, MatrixOut points) {
    family.sample(theta, generator, points);
    return points.rows();
  };
  sample_by_rejection(propose, set, out, seed, execution);
}

}  // namespace untruncate
