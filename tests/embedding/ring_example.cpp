// An extension that defines a survival set in C++ and fits a Gaussian within it.
#include <nanobind/eigen/dense.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/tuple.h>

#include <untruncate/solve/gaussian_fit.hpp>

namespace ut = untruncate;

/// The points of the plane whose distance from the origin is between two radii.
class Ring : public ut::Set {
 public:
  Ring(double inner, double outer) : inner_(inner), outer_(outer) {}

  ut::Index dim() const override { return 2; }

  void contains(const ut::Block& points, ut::MaskOut inside) const override {
    const ut::Array radii = points.rowwise().norm();
    inside = radii >= inner_ && radii <= outer_;
  }

 private:
  double inner_, outer_;
};

NB_MODULE(ring_example, module) {
  module.def(
      "fit_in_ring",
      [](const ut::Rows& rows, double inner, double outer) {
        const ut::GaussianFit fit = ut::fit_gaussian(ut::moments_of(rows), Ring(inner, outer));
        return std::tuple(fit.law.mean, fit.law.cov, std::exp(fit.log_mass));
      },
      nanobind::call_guard<nanobind::gil_scoped_release>());
}
