#pragma once

#include <vector>

namespace untruncate {

struct Interval {
  double lower, upper;
};

/// Disjoint, in rising order.
using Intervals = std::vector<Interval>;

}  // namespace untruncate
