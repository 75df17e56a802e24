#pragma once

#include "untruncate/integrate/fitted_proposal.hpp"
#include "untruncate/sample/draws.hpp"

namespace untruncate {

/// Independent draws by rejection from a proposal that was fitted in `set`. The bound on the
/// weights comes from a pilot run; if a point of the set is found above it, all draws are made
/// again under a higher one, so none that are returned came from an envelope known to be too low.
inline void sample_log_concave(const FittedProposal& proposal, double log_bound, const Set& set,
                               DrawsOut out, Seed seed, const Execution& execution = Execution()) {
  struct BoundTooLow {};
  for (log_bound += 0.2;; log_bound += 0.4) {
    const Proposer propose = [&](Generator& generator, MatrixOut points) {
      const Array logs = proposal.propose(generator, points) - log_bound;
      if ((logs > 0).any() && ((logs > 0) && contains(set, points)).any()) throw BoundTooLow();
      Array uniform(points.rows());
      generator.fill_uniform(uniform.data(), uniform.size());
      return compact_rows(points, uniform.log() <= logs);
    };
    try {
      return sample_by_rejection(propose, set, out, seed, execution);
    } catch (const BoundTooLow&) {
    }
  }
}

}  // namespace untruncate
