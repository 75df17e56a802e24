#include <untruncate/integrate/gaussian_in_cells.hpp>
#include <untruncate/integrate/gaussian_moments.hpp>
#include <untruncate/learn/gaussian_box.hpp>
#include <untruncate/sample/gaussian.hpp>
#include <untruncate/sample/gibbs.hpp>

#include "common.hpp"

namespace untruncate::bindings {
namespace {

using Elementwise = std::function<void(const ConstArray& values, ArrayOut out)>;

Array map_values(const Rows& values, int n_threads, const Elementwise& function) {
  Array out(values.rows());
  for_each_block(values, interruptible(n_threads), [&](Index first, MatrixOut block) {
    function(block.col(0).array(), out.segment(first, block.rows()));
  });
  return out;
}

Array line_cdf(const GaussianLine& line, const Rows& values, int n_threads) {
  return map_values(values, n_threads, [&](const ConstArray& x, ArrayOut out) {
    for (Index i = 0; i < x.size(); ++i) out[i] = line.cdf(x[i]);
  });
}

Array line_quantile(const GaussianLine& line, const Rows& levels, int n_threads) {
  return map_values(levels, n_threads,
                    [&](const ConstArray& p, ArrayOut out) { line.quantiles(p, out); });
}

void bind_law(py::module_& module) {
  py::class_<Gaussian>(module, "Gaussian")
      .def(py::init<Vector, Matrix>(), "mean"_a, "cov"_a)
      .def_readonly("mean", &Gaussian::mean)
      .def_readonly("cov", &Gaussian::cov)
      .def(
          "log_density",
          [](const Gaussian& law, const Rows& rows, int n_threads) {
            return log_density(law, rows, interruptible(n_threads));
          },
          "rows"_a, "n_threads"_a, WithoutGil())
      .def(
          "sample",
          [](const Gaussian& law, const Set& set, DrawsOut out, Seed seed, int n_threads) {
            sample_truncated(law, set, out, seed, interruptible(n_threads));
          },
          "set"_a, "out"_a, "seed"_a, "n_threads"_a, WithoutGil())
      .def(
          "sample_gibbs",
          [](const Gaussian& law, const Set& set, DrawsOut out, Seed seed, Index burn_in,
             Index thin, int n_threads) {
            sample_gibbs(law, set, out, seed, {burn_in, thin}, interruptible(n_threads));
          },
          "set"_a, "out"_a, "seed"_a, "burn_in"_a, "thin"_a, "n_threads"_a, WithoutGil())
      .def(
          "integrate",
          [](const Gaussian& law, const Set& set, double tolerance, double max_work,
             bool with_moments, Seed seed, int n_threads) {
            const TruncatedMoments found = truncated_moments(
                law, set, {tolerance, max_work, with_moments, seed}, interruptible(n_threads));
            return std::tuple(found.log_mass, found.log_mass_error, found.moments.mean,
                              found.moments.cov, found.errors.mean, found.errors.cov);
          },
          "set"_a, "tolerance"_a, "max_work"_a, "with_moments"_a, "seed"_a, "n_threads"_a,
          WithoutGil());
  py::class_<GaussianLine>(module, "GaussianLine")
      .def(py::init(&gaussian_line), "mean"_a, "sd"_a, "set"_a)
      .def("cdf", &line_cdf, "values"_a, "n_threads"_a, WithoutGil())
      .def("quantile", &line_quantile, "values"_a, "n_threads"_a, WithoutGil());
  py::class_<GaussianFamily, Family, std::shared_ptr<GaussianFamily>>(module, "GaussianFamily")
      .def(py::init<Index>(), "dim"_a)
      .def("natural", py::overload_cast<const Gaussian&>(&GaussianFamily::natural, py::const_),
           "law"_a)
      .def("law", &GaussianFamily::law, "theta"_a);
}

void bind_fit(py::module_& module) {
  py::class_<MassConstraint>(module, "MassConstraint")
      .def(py::init<double, bool>(), "mass"_a, "at_least"_a);
  py::class_<GaussianFitOptions>(module, "GaussianFitOptions")
      .def(py::init<std::optional<Vector>, std::optional<Matrix>, bool,
                    std::optional<MassConstraint>, Vector, double, std::optional<double>, double,
                    Seed>(),
           "mean"_a, "cov"_a, "diagonal"_a, "mass"_a, "rounding"_a, "aligned_rounding"_a, "rows"_a,
           "tolerance"_a, "seed"_a)
      .def_readwrite("cells", &GaussianFitOptions::cells)
      .def_readwrite("cell_shares", &GaussianFitOptions::cell_shares);
  py::class_<GaussianFit>(module, "GaussianFit")
      .def_readonly("law", &GaussianFit::law)
      .def_readonly("log_mass", &GaussianFit::log_mass)
      .def_readonly("loglik", &GaussianFit::loglik)
      .def_readonly("monte_carlo_share", &GaussianFit::monte_carlo_share)
      .def_readonly("reduced", &GaussianFit::reduced)
      .def_readonly("free", &GaussianFit::free)
      .def_property_readonly("center",
                             [](const GaussianFit& fit) { return fit.reduction.anchor.mean; })
      .def_property_readonly("project",
                             [](const GaussianFit& fit) { return fit.reduction.project; })
      .def_property_readonly("lift", [](const GaussianFit& fit) { return fit.reduction.lift; });
  module.def(
      "fit_gaussian",
      [](const Moments& moments, const Set& set, const GaussianFitOptions& options, int n_threads) {
        return fit_gaussian(moments, set, options, interruptible(n_threads));
      },
      "moments"_a, "set"_a, "options"_a, "n_threads"_a, WithoutGil());
  module.def(
      "gaussian_information",
      [](const Gaussian& reduced, const Set& set, const Vector& center, const Matrix& lift,
         Seed seed, int n_threads) {
        const GaussianInformation found =
            gaussian_information(reduced, set, center, lift, seed, interruptible(n_threads));
        return std::pair(found.information, found.log_mass_gradient);
      },
      "reduced"_a, "set"_a, "center"_a, "lift"_a, "seed"_a, "n_threads"_a, WithoutGil());
  py::class_<Cells>(module, "Cells")
      .def(py::init<Matrix, Matrix, Vector, const Gaussian&, double>(), "lower"_a, "upper"_a,
           "shares"_a, "rough"_a, "rows"_a, WithoutGil())
      .def(
          "under",
          [](const Cells& cells, const Gaussian& law, int n_threads) {
            const Cells::Expected found = cells.under(law, interruptible(n_threads));
            return std::tuple(found.moments.mean, found.moments.cov, found.log_mass);
          },
          "law"_a, "n_threads"_a, WithoutGil())
      .def("statistics", &Cells::statistics, "law"_a, WithoutGil());
  module.def(
      "gaussian_sample_information",
      [](Matrix points, int n_threads) {
        const GaussianFamily family(points.cols());
        const Array equal = Array::Zero(points.rows());
        return information(family, Cloud::from_log_weights(std::move(points), equal),
                           interruptible(n_threads));
      },
      "points"_a, "n_threads"_a, WithoutGil());
  module.def(
      "gaussian_expected_beyond",
      [](const Rows& rows, const PerFace& limits, const PerFace& candidates,
         const GaussianFitOptions& options, int n_threads) {
        return gaussian_expected_beyond(rows, limits, candidates, options,
                                        interruptible(n_threads));
      },
      "rows"_a, "limits"_a, "candidates"_a, "options"_a, "n_threads"_a, WithoutGil());
}

}  // namespace

void bind_gaussian(py::module_& module) {
  bind_law(module);
  bind_fit(module);
}

}  // namespace untruncate::bindings
