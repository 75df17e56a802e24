#include <untruncate/families/tabulated.hpp>
#include <untruncate/solve/gate_directions.hpp>
#include <untruncate/solve/gate_fit.hpp>
#include <untruncate/solve/gate_probes.hpp>
#include <untruncate/solve/gate_proposal.hpp>

#include "common.hpp"

namespace untruncate::bindings {
namespace {

/// Gates cross the boundary as (coefficients, hole).
using GateList = std::vector<std::pair<Vector, Index>>;

Selection to_selection(Index dim, const GateList& list) {
  std::vector<Gate> gates;
  for (const auto& [coefficients, hole] : list) gates.push_back({coefficients, hole});
  return Selection(dim, std::move(gates));
}

py::dict fit_gate_model(const Family& family, const Block& rows, const Vector& mean_statistic,
                        const Block& points, const Block& standardised,
                        const ConstArray& log_weights, const Vector& theta, const GateList& gates,
                        const Matrix& directions, double stray_share, double prior_rows,
                        int max_steps, double tolerance, double restraint, bool hold_gates,
                        const Matrix& home, int n_threads) {
  std::optional<py::gil_scoped_release> released(std::in_place);
  const Execution execution = interruptible(n_threads);
  const Proposal proposal{points, standardised, log_weights};
  const GateLikelihood likelihood(family, rows, mean_statistic, proposal, {stray_share, prior_rows},
                                  execution);
  const GateState state =
      fit_gates(likelihood, {theta, to_selection(directions.cols(), gates), directions},
                {max_steps, tolerance, restraint, hold_gates, home});
  std::vector<Edge> edges;
  if (std::isfinite(state.gain)) edges = describe_edges(likelihood, state);
  released.reset();

  py::list fitted;
  for (std::size_t g = 0; g < edges.size(); ++g) {
    fitted.append(py::dict("coefficients"_a = state.model.selection.gates()[g].coefficients,
                           "layer"_a = edges[g].layer, "softness"_a = edges[g].softness,
                           "centre"_a = edges[g].centre, "spread"_a = edges[g].spread));
  }
  return py::dict("theta"_a = state.model.theta, "gates"_a = fitted,
                  "directions"_a = state.model.directions, "gain"_a = state.gain,
                  "mass"_a = state.mass, "evaluations"_a = likelihood.evaluations(),
                  "point_weights"_a = state.point_weights);
}

/// One row per row cost, probe and kind of gap: lower, upper, deficit.
Matrix gap_table(const Block& rows, const Block& points, const ConstArray& weights,
                 const Matrix& probes, const std::vector<double>& row_costs, int n_threads) {
  Matrix table(3 * probes.cols() * row_costs.size(), 3);
  Index row = 0;
  for (const auto& kinds :
       find_gaps(rows, points, weights, probes, row_costs, interruptible(n_threads))) {
    for (const Gap& gap : kinds) table.row(row++) << gap.lower, gap.upper, gap.deficit;
  }
  return table;
}

}  // namespace

void bind_gates(py::module_& module) {
  py::class_<TabulatedFamily, Family, std::shared_ptr<TabulatedFamily>>(module, "TabulatedFamily")
      .def(py::init<const Family&, Matrix, Array, Vector>(), "source"_a, "table"_a, "log_weights"_a,
           "plain"_a, py::keep_alive<1, 2>());
  module.def("fit_gates", &fit_gate_model, "family"_a, "rows"_a, "mean_statistic"_a, "points"_a,
             "standardised"_a, "log_weights"_a, "theta"_a, "gates"_a, "directions"_a,
             "stray_share"_a, "prior_rows"_a, "max_steps"_a, "tolerance"_a, "restraint"_a,
             "hold_gates"_a, "home"_a, "n_threads"_a);
  module.def("find_gaps", &gap_table, WithoutGil());
  module.def(
      "draw_proposal",
      [](const Family& family, const std::vector<Vector>& thetas, Index count, Seed seed,
         int n_threads) {
        return draw_proposal(family, thetas, count, seed, interruptible(n_threads));
      },
      WithoutGil());
  module.def(
      "selection_probability",
      [](const GateList& gates, const Rows& points, int n_threads) {
        return selection_probability(to_selection(points.cols(), gates), points,
                                     interruptible(n_threads));
      },
      WithoutGil());
  module.def(
      "gate_values",
      [](const GateList& gates, const Rows& points, int n_threads) {
        return gate_values(to_selection(points.cols(), gates), points, interruptible(n_threads));
      },
      WithoutGil());
  module.def(
      "pursue_direction",
      [](const Block& rows, const Matrix& known, const Matrix& starts, int max_steps,
         int n_threads) {
        const Execution execution = interruptible(n_threads);
        const Departure best = DirectionPursuit(rows, known, execution).climb(starts, max_steps);
        return std::make_tuple(best.direction, best.statistic, best.terms);
      },
      WithoutGil());
}

}  // namespace untruncate::bindings
