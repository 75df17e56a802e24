#pragma once

#include <Eigen/Eigenvalues>

#include "untruncate/families/gaussian.hpp"

/// Convex sets of parameters, each given by the Euclidean projection onto it.
namespace untruncate {

/// Moves a point to the nearest point of a convex set, and says whether it had to move.
using Projection = std::function<bool(Vector& theta)>;

/// The entries from `first` on, as many as `centre` has, lie within `radius` of it.
inline Projection ball_projection(Vector centre, double radius, Index first = 0) {
  return [=](Vector& theta) {
    auto part = theta.segment(first, centre.size());
    const double distance = (part - centre).norm();
    if (distance <= radius) return false;
    part = centre + (part - centre) * (radius / distance);
    return true;
  };
}

inline Projection box_projection(double lower, double upper) {
  return [=](Vector& theta) {
    if (theta.minCoeff() >= lower && theta.maxCoeff() <= upper) return false;
    theta = theta.cwiseMax(lower).cwiseMin(upper);
    return true;
  };
}

/// No eigenvalue of the precision is below `floor`. Clipping them is the nearest point because the
/// family's coordinates carry the Frobenius norm.
inline Projection precision_projection(GaussianFamily family, double floor) {
  return [=](Vector& theta) {
    Matrix excess = family.precision(theta);
    excess.diagonal().array() -= floor;
    if (Eigen::LLT<Matrix>(excess).info() == Eigen::Success) return false;
    const Eigen::SelfAdjointEigenSolver<Matrix> spectrum(excess);
    const Matrix root =
        spectrum.eigenvectors() * spectrum.eigenvalues().cwiseMax(0.0).cwiseSqrt().asDiagonal();
    Matrix precision = root * root.transpose();
    precision.diagonal().array() += floor;
    theta = family.natural(theta.head(family.dim()), precision);
    return true;
  };
}

/// Dykstra's (1983) method. Projecting onto each part in turn would reach the intersection, but not
/// its nearest point; giving back each part's last correction first does.
inline Projection intersection_projection(std::vector<Projection> parts) {
  return [parts = std::move(parts)](Vector& theta) {
    constexpr int kMaxSweeps = 1000;
    Vector point = theta;
    if (std::none_of(parts.begin(), parts.end(),
                     [&](const Projection& part) { return part(point); })) {
      return false;
    }
    std::vector<Vector> corrections(parts.size(), Vector::Zero(theta.size()));
    for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
      double change = 0;
      for (std::size_t k = 0; k < parts.size(); ++k) {
        point = theta + corrections[k];
        Vector projected = point;
        parts[k](projected);
        change += (projected - theta).norm();
        corrections[k] = point - projected;
        theta = projected;
      }
      if (change <= 1e-12 * (1 + theta.norm())) break;
    }
    return true;
  };
}

/// The bound b = O(log(1 / alpha) / alpha^2) of Definition 7 of Lee, Mehrotra and Zampetakis. The
/// constants leave a factor of about four over a slab, the set that shrinks a variance most.
inline double parameter_bound(double alpha) { return 4 * (1 - std::log(alpha)) / (alpha * alpha); }

/// Their set Omega for a family with no set of its own: a ball around the starting point.
inline Projection general_parameter_set(const Vector& start, double alpha) {
  return ball_projection(start, parameter_bound(alpha));
}

/// For whitened rows (Algorithm 7): |precision * mean| <= b, |I - precision|_F <= b and cov <= b I.
inline Projection gaussian_parameter_set(Index dim, const Vector& start, double alpha) {
  const GaussianFamily family(dim);
  const double bound = parameter_bound(alpha);
  const Vector identity = family.natural(Gaussian::standard(dim)).tail(family.n_params() - dim);
  return intersection_projection({general_parameter_set(start, alpha),
                                  ball_projection(Vector::Zero(dim), bound),
                                  ball_projection(identity, bound / std::sqrt(2), dim),
                                  precision_projection(family, 1 / bound)});
}

/// For exponential rows scaled to mean 1 (Algorithm 8): rates in [r, 1 / r] and near 1. A set of
/// mass alpha can lower a rate to about alpha / 2.
inline Projection exponential_parameter_set(Index dim, double alpha) {
  const double least_rate = alpha / 8;
  return intersection_projection(
      {ball_projection(Vector::Constant(dim, -1), parameter_bound(alpha)),
       box_projection(-1 / least_rate, -least_rate)});
}

}  // namespace untruncate
