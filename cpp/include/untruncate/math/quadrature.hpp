#pragma once

#include <array>
#include <cmath>

namespace untruncate {

/// The N-point Gauss-Legendre rule on [0, 1], exact for polynomials of degree below 2N.
template <int N>
struct GaussLegendre {
  std::array<double, N> nodes, weights;

  static const GaussLegendre& rule() {
    static const GaussLegendre instance;
    return instance;
  }

 private:
  GaussLegendre() {
    for (int i = 0; i < N; ++i) {
      double x = -std::cos(std::acos(-1.0) * (i + 0.75) / (N + 0.5)), slope = 1;
      for (int step = 0; step < 6; ++step) {
        double previous = 1, value = x;
        for (int j = 2; j <= N; ++j) {
          const double next = ((2 * j - 1) * x * value - (j - 1) * previous) / j;
          previous = value, value = next;
        }
        slope = N * (x * value - previous) / (x * x - 1);
        x -= value / slope;
      }
      nodes[i] = (x + 1) / 2;
      weights[i] = 1 / ((1 - x * x) * slope * slope);
    }
  }
};

}  // namespace untruncate
