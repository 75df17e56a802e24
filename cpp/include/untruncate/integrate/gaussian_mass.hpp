#pragma once

#include "untruncate/integrate/gaussian_cloud.hpp"
#include "untruncate/integrate/replicates.hpp"

namespace untruncate {

/// The mass of an exact separation with two or more bounded coordinates. Its weights alone give
/// that, and the last coordinate has no say in them. Each round extends the sums of the one before.
inline TruncatedMoments separated_mass(const Separation& separation,
                                       const IntegrationOptions& options,
                                       const Execution& execution) {
  const Index dim = separation.bounded();
  // The sum of the weights of points [begin, end), in units of their bound.
  const auto weigh = [&](Index begin, Index end, const auto& fill) {
    const Index block = std::min<Index>(256, end - begin);
    Matrix uniforms = Matrix::Constant(block, dim, 0.5), z(block, dim);
    Array logs(block);
    double sum = 0;
    for (Index first = begin; first < end; first += block) {
      const Index n = std::min(block, end - first);
      logs.setZero();
      fill(first, uniforms.topLeftCorner(n, dim - 1), logs.head(n));
      separation.draw(uniforms.topRows(n), z.topRows(n), logs.head(n));
      sum += (logs.head(n) - separation.log_bound()).exp().sum();
      execution.poll();
    }
    return sum;
  };
  std::vector<Sobol> sequences;
  for (Index r = 0; dim > 3 && r < kLeastReplicates; ++r)
    sequences.emplace_back(dim - 1, substream(options.seed, r));
  std::vector<double> sums(kLeastReplicates);
  std::vector<TruncatedMoments> parts(kLeastReplicates);
  for (Index done = 0, points = dim == 3 ? 1024 : 256;; done = points, points *= 2) {
    const auto extend = [&](Index r) {
      if (dim > 3) {
        sums[r] += weigh(done, points, [&](Index first, MatrixOut u, ArrayOut) {
          sequences[r].fill_uniform(first, u);
        });
        parts[r].log_mass = separation.log_bound() + std::log(sums[r] / points);
        return;
      }
      const detail::ProductRule rule(dim - 1, points, substream(options.seed, r));
      const auto fill = [&](Index first, MatrixOut u, ArrayOut logs) { rule.fill(first, u, logs); };
      parts[r].log_mass = separation.log_bound() + std::log(weigh(0, rule.size(), fill));
    };
    const double work = static_cast<double>(kLeastReplicates * points * dim);
    for_each_chunk(kLeastReplicates, execution.threaded_if(worth_threads(3 * work)), extend);
    const TruncatedMoments all = detail::pool(parts);
    if (all.log_mass_error <= options.tolerance || 2 * work > options.max_work) return all;
  }
}

}  // namespace untruncate
