#include <untruncate/families/counts.hpp>
#include <untruncate/families/exponential.hpp>
#include <untruncate/families/gamma.hpp>
#include <untruncate/families/normal.hpp>
#include <untruncate/families/soft_edge.hpp>
#include <untruncate/families/weibull.hpp>
#include <untruncate/solve/interval_likelihood.hpp>

#include "common.hpp"

namespace untruncate::bindings {
namespace {

template <class Derived>
using Margin = py::class_<Derived, Univariate, std::shared_ptr<Derived>>;

/// A row per union of intervals: the log of its mass, and the mean of the score in it.
std::pair<Array, Matrix> interval_moments(const Univariate& family, const Vector& theta,
                                          const WeightedIntervals& terms, int n_threads) {
  Array log_mass = Array::Constant(terms.size(), -family.log_integral(theta, {family.support()}));
  Matrix means(terms.size(), family.n_params());
  for_each_chunk(count_chunks(terms.size(), kBlockRows), interruptible(n_threads),
                 [&](Index chunk) {
                   ScoreMoments moments;
                   for (Index i = chunk * kBlockRows;
                        i < std::min(terms.size(), (chunk + 1) * kBlockRows); ++i) {
                     family.moments(theta, family.pieces_of(terms.row(i)), moments);
                     log_mass[i] += moments.log_integral, means.row(i) = moments.mean;
                   }
                 });
  return {log_mass, means};
}

}  // namespace

void bind_univariate(py::module_& module) {
  py::class_<WeightedIntervals>(module, "WeightedIntervals")
      .def(py::init([](Matrix lower, Matrix upper, Array weights) {
             require(upper.rows() == lower.rows() && upper.cols() == lower.cols() &&
                         weights.size() == lower.rows(),
                     "the intervals' ends and weights do not match in size");
             return WeightedIntervals{std::move(lower), std::move(upper), std::move(weights)};
           }),
           "lower"_a, "upper"_a, "weights"_a);
  py::class_<Univariate, std::shared_ptr<Univariate>>(module, "Univariate")
      .def_property_readonly("natural", &Univariate::natural)
      .def_property_readonly(
          "logarithmic",
          [](const Univariate& family) { return family.scale() == Univariate::Scale::logarithmic; })
      .def("guess", &Univariate::guess, "mean"_a, "variance"_a)
      .def("interval_moments", &interval_moments, "theta"_a, "intervals"_a, "n_threads"_a,
           WithoutGil())
      .def(
          "fit",
          [](const Univariate& family, const Rows& values, const ConstArray& weights,
             const WeightedIntervals& cells, const WeightedIntervals& limits, const Vector& start,
             int n_threads) {
            IntervalLikelihood likelihood(family, values, weights, cells, limits,
                                          interruptible(n_threads));
            const Minimum best = fit_intervals(likelihood, start);
            return std::tuple(best.converged(), best.x, -best.value, best.hessian);
          },
          "values"_a, "weights"_a, "cells"_a, "limits"_a, "start"_a, "n_threads"_a, WithoutGil());
  Margin<Exponential>(module, "Exponential").def(py::init());
  Margin<Pareto>(module, "Pareto").def(py::init());
  Margin<Gamma>(module, "Gamma").def(py::init());
  Margin<Weibull>(module, "Weibull").def(py::init());
  Margin<Poisson>(module, "Poisson").def(py::init());
  Margin<Bernoulli>(module, "Bernoulli").def(py::init());
  Margin<SoftEdge>(module, "SoftEdge").def(py::init<UnivariatePtr, double>(), "base"_a, "side"_a);
  Margin<Normal>(module, "Normal").def(py::init<bool>(), "logarithmic"_a);
  Margin<PolynomialCurve>(module, "PolynomialCurve")
      .def(py::init([](Indices powers, double lower, double upper) {
             return PolynomialCurve(std::move(powers), {lower, upper});
           }),
           "powers"_a, "lower"_a, "upper"_a);
}

}  // namespace untruncate::bindings
