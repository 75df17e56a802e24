#pragma once

#include <cmath>

#include "untruncate/sets/set.hpp"

namespace untruncate {

/// A point this close to a flat face, relative to the numbers involved, is on it: 4.3 must pass a
/// limit that was computed as 4.2 + 0.1.
inline constexpr double kRoundoff = 4 * kEpsilon;

/// Adds one to `misses` wherever a value is outside [low, high] or is NaN. Counting in doubles
/// keeps the loop in one vector width.
inline void count_misses(const ConstArray& values, double low, double high, ArrayOut misses) {
  const double* __restrict x = values.data();
  double* __restrict count = misses.data();
  for (Index i = 0, n = values.size(); i < n; ++i) {
    count[i] += (x[i] >= low ? 0.0 : 1.0) + (x[i] <= high ? 0.0 : 1.0);
  }
}

/// A set that equals its envelope.
class LinearSet : public Set {
 public:
  Matrix forms() const override { return envelope().normals; }

  std::vector<double> crossings(const Vector& origin, const Vector& direction) const override {
    const Envelope limits = envelope();
    const Vector at = limits.normals * origin, rate = limits.normals * direction;
    std::vector<double> found;
    for (Index i = 0; i < limits.size(); ++i) {
      for (const double limit : {limits.lower[i], limits.upper[i]}) {
        if (std::isfinite(limit) && rate[i] != 0) found.push_back((limit - at[i]) / rate[i]);
      }
    }
    return found;
  }
};

}  // namespace untruncate
