#pragma once

#include <array>

#include "untruncate/solve/gate_selection.hpp"

namespace untruncate {

/// A range of a probe's values where the model has mass and the data have little.
struct Gap {
  double lower = -kInfinity, upper = kInfinity;
  /// The rows expected there, less a cost for each row found.
  double deficit = 0;
};

namespace gate_detail {

inline constexpr Index kProbeBins = 256;

/// The weight in each bin, one column per probe. The first and last bins are unbounded. Probes
/// are scaled so that their value is the bin's number.
inline Matrix probe_histograms(const Block& points, const ConstArray& weights, const Matrix& probes,
                               const Selection& basis, const Execution& execution) {
  const auto add = [&](Matrix& part, Index first, Index count, GateValues& at) {
    basis.expand(points.middleRows(first, count), at.terms);
    const Matrix bins = product(at.terms, probes).cwiseMax(0.0).cwiseMin(kProbeBins - 1.0);
    for (Index j = 0; j < probes.cols(); ++j) {
      for (Index i = 0; i < count; ++i) part(static_cast<int>(bins(i, j)), j) += weights[first + i];
    }
  };
  return sum_spans(points.rows(), probes.size(), execution, Matrix::Zero(kProbeBins, probes.cols()),
                   add);
}

/// The runs of bins with the largest sum: from the first bin, in between, and up to the last.
inline std::array<Gap, 3> largest_runs(const ConstVector& deficits) {
  std::array<Gap, 3> best;
  const auto offer = [&](Gap& gap, double lower, double upper, double sum) {
    if (sum > gap.deficit) gap = {lower, upper, sum};
  };
  double from_below = 0, from_above = 0;
  Index inner_first = 1, inner_end = kProbeBins - 1;
  for (Index count = 1; count < kProbeBins; ++count) {
    offer(best[0], -kInfinity, count, from_below += deficits[count - 1]);
    offer(best[2], kProbeBins - count, kInfinity, from_above += deficits[kProbeBins - count]);
  }
  if (best[0].deficit > 0) inner_first = static_cast<Index>(best[0].upper);
  if (best[2].deficit > 0) inner_end = static_cast<Index>(best[2].lower);
  double run = 0;
  for (Index bin = inner_first, start = bin; bin < inner_end; ++bin) {
    if (run <= 0) run = 0, start = bin;
    offer(best[1], start, bin + 1, run += deficits[bin]);
  }
  return best;
}

}  // namespace gate_detail

/// For each row cost, and within it each probe (a column of Hermite coefficients), the emptiest
/// lower tail, inner range and upper tail. `weights` are the points' shares of the model.
inline std::vector<std::array<Gap, 3>> find_gaps(const Block& rows, const Block& points,
                                                 const ConstArray& weights, const Matrix& probes,
                                                 const std::vector<double>& row_costs,
                                                 const Execution& execution) {
  require(rows.cols() == points.cols() && points.rows() == weights.size() && probes.size() > 0,
          "the rows, points, weights and probes do not match");
  const Selection basis(rows.cols(), {Gate{probes.col(0)}});
  Matrix terms;
  basis.expand(rows.topRows(std::min<Index>(rows.rows(), 1000)), terms);
  require(terms.cols() == probes.rows(), "probes need every term up to their degree");
  // The bins span these first rows and a quarter more on each side.
  const Matrix values = gate_detail::product(terms, probes);
  Vector origins(probes.cols()), widths(probes.cols());
  Matrix scaled = probes;
  for (Index j = 0; j < probes.cols(); ++j) {
    const double least = values.col(j).minCoeff(), range = values.col(j).maxCoeff() - least;
    origins[j] = least - range / 4;
    widths[j] = 1.5 * (range + kEpsilon) / gate_detail::kProbeBins;
    scaled(0, j) -= origins[j];
    scaled.col(j) /= widths[j];
  }
  const Matrix seen =
      gate_detail::probe_histograms(rows, Array::Ones(rows.rows()), scaled, basis, execution);
  const Matrix shares = gate_detail::probe_histograms(points, weights, scaled, basis, execution);
  std::vector<std::array<Gap, 3>> gaps;
  for (const double cost : row_costs) {
    const Matrix deficits = static_cast<double>(rows.rows()) * shares - cost * seen;
    for (Index j = 0; j < probes.cols(); ++j) {
      gaps.push_back(gate_detail::largest_runs(deficits.col(j)));
      for (Gap& gap : gaps.back()) {
        gap.lower = origins[j] + widths[j] * gap.lower;
        gap.upper = origins[j] + widths[j] * gap.upper;
      }
    }
  }
  return gaps;
}

}  // namespace untruncate
