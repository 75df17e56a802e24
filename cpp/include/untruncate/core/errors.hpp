#pragma once

#include <cstdio>
#include <stdexcept>
#include <string>

namespace untruncate {

/// The input was well formed but has no answer: no finite maximum, no convergence, an empty set.
class EstimationError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws std::invalid_argument, which Python sees as ValueError.
inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

/// A number to three significant digits, for messages.
inline std::string brief(double value) {
  char text[32];
  std::snprintf(text, sizeof text, "%.3g", value);
  return text;
}

}  // namespace untruncate
