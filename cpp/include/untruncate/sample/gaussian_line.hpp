#pragma once

#include "untruncate/core/blocks.hpp"
#include "untruncate/integrate/gaussian_line.hpp"
#include "untruncate/random/ziggurat.hpp"

namespace untruncate {

/// Exact draws of the distance s along a slope, by whichever of Robert's (1995) three proposals
/// suits it. Each accepts at least a third of what it proposes. Here the slope may start below
/// zero, if it ends further above.
inline void sample_slope(const NormalSlope& slope, Generator& generator, double* out, Index count) {
  constexpr Index kBatch = Generator::kBatch;
  const double start = slope.start, width = slope.width;
  const double top = start < 0 ? start * start / 2 : 0;
  const bool flat = slope.log_height(width) - top > -0.7, central = !flat && start < 0.5;
  // The best exponential has rate start + peak, and its ratio to the density is largest at peak.
  const double peak = 2 / (start + std::sqrt(start * start + 4)), rate = start + peak;
  const double beyond = std::exp(-rate * width), scale = -1 / rate;
  double s[kBatch], slack[kBatch];
  for (Index done = 0; done < count;) {
    const Index n = std::min(kBatch, 2 * (count - done) + 8);
    if (central) {
      fill_normal(generator, s, n);
      for (Index i = 0; i < n; ++i) {
        s[i] = (start < 0 ? s[i] : std::abs(s[i])) - start;
        slack[i] = s[i] < width - s[i] ? s[i] : width - s[i];
      }
    } else {
      generator.fill_uniform(s, n), generator.fill_uniform(slack, n);
      if (flat) {
        for (Index i = 0; i < n; ++i)
          slack[i] = quick_exp(slope.log_height(s[i] *= width) - top) - slack[i];
      } else {
        for (Index i = 0; i < n; ++i) s[i] = scale * quick_log(beyond + (1 - beyond) * s[i]);
        for (Index i = 0; i < n; ++i)
          slack[i] = quick_exp(-0.5 * (s[i] - peak) * (s[i] - peak)) - slack[i];
      }
    }
    Index kept = 0;
    for (Index i = 0; i < n; ++i) s[kept] = s[i], kept += slack[i] >= 0;
    kept = std::min(kept, count - done);
    std::copy_n(s, kept, out + done);
    done += kept;
  }
}

/// Exact independent draws from a one-dimensional truncated Gaussian.
inline void sample_line(const GaussianLine& line, Generator& generator, double* out, Index count) {
  constexpr Index kBatch = 2048;
  if (line.is_central()) {
    for (Index first = 0; first < count; first += kBatch) {
      const Index n = std::min(kBatch, count - first);
      generator.fill_uniform(out + first, n);
      line.central_quantiles(out + first, n, out + first);
    }
    return;
  }
  const auto& pieces = line.pieces();
  if (pieces.size() == 2 && pieces[0].anchor == pieces[1].anchor) {
    // One interval around the mean. Distances count from its nearer end, or from 12 sd (mass
    // 1e-33).
    const bool mirrored = pieces[1].slope.width < pieces[0].slope.width;
    const auto &near = pieces[mirrored], &far = pieces[!mirrored];
    const double back = std::min(near.slope.width, 12.0);
    sample_slope({-back, back + far.slope.width}, generator, out, count);
    Eigen::Map<Array> view(out, count);
    view = (far.anchor + far.stride * (view - back)).max(pieces[0].end).min(pieces[1].end);
    return;
  }
  const auto fill = [&](const GaussianLine::Piece piece, double* values, Index n) {
    sample_slope(piece.slope, generator, values, n);
    const double low = std::min(piece.anchor, piece.end), high = std::max(piece.anchor, piece.end);
    Eigen::Map<Array> view(values, n);
    view = (piece.anchor + piece.stride * view).max(low).min(high);
  };
  Array grouped(pieces.size() > 1 ? kBatch : 0), choice(grouped.size());
  std::vector<double*> next(pieces.size());
  for (Index first = 0; first < count; first += kBatch) {
    const Index n = std::min(kBatch, count - first);
    double* values = out + first;
    if (pieces.size() == 1) {
      fill(pieces[0], values, n);
      continue;
    }
    // Choose a piece for each position, draw piece by piece, and deal the draws back out.
    generator.fill_uniform(values, n);
    choice.setZero();
    Index reached = n;
    for (std::size_t p = 0; p < pieces.size(); ++p) {
      const double boundary = p + 1 < pieces.size() ? pieces[p + 1].share_below : 2;
      Index later = 0;
      for (Index i = 0; i < n; ++i)
        later += values[i] >= boundary, choice[i] += values[i] >= boundary ? 1.0 : 0.0;
      next[p] = grouped.data() + (n - reached);
      fill(pieces[p], next[p], reached - later);
      reached = later;
    }
    for (Index i = 0; i < n; ++i) values[i] = *next[static_cast<Index>(choice[i])]++;
  }
}

}  // namespace untruncate
