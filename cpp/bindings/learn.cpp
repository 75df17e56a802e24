#include <pybind11/functional.h>

#include <untruncate/learn/blurred_faces.hpp>
#include <untruncate/learn/box.hpp>
#include <untruncate/learn/columns.hpp>
#include <untruncate/learn/empty_places.hpp>
#include <untruncate/learn/halfspace.hpp>
#include <untruncate/learn/misfit.hpp>

#include "common.hpp"

namespace untruncate::bindings {
namespace {

void bind_contest(py::module_& module) {
  py::class_<CellContest>(module, "CellContest")
      .def(py::init<Matrix, Matrix, Array, Array, Matrix>(), "places"_a, "terms"_a, "seen"_a,
           "drawn"_a, "sides"_a)
      .def(
          "fit",
          [](const CellContest& self, Vector tilt, Matrix planes, Vector softness, int max_steps,
             int n_threads) {
            BlurredFaces model{std::move(tilt), std::move(planes), std::move(softness)};
            const double loglik = self.fit(model, max_steps, interruptible(n_threads));
            return std::tuple(model.tilt, model.planes, loglik);
          },
          "tilt"_a, "planes"_a, "softness"_a, "max_steps"_a, "n_threads"_a, WithoutGil())
      .def(
          "emptiest_caps",
          [](const CellContest& self, const Vector& tilt, const Matrix& planes,
             const Vector& softness, const Matrix& directions, int n_threads) {
            const Caps caps =
                self.emptiest_caps({tilt, planes, softness}, directions, interruptible(n_threads));
            return std::pair(caps.offsets, caps.scores);
          },
          "tilt"_a, "planes"_a, "softness"_a, "directions"_a, "n_threads"_a, WithoutGil());
}

}  // namespace

void bind_learn(py::module_& module) {
  bind_contest(module);
  module.attr("STRAY_COST") = kStrayCost;
  module.def(
      "spread_positions",
      [](Index count, Index most) {
        const Indices positions = spread_positions(count, most);
        return py::array_t<Index>(positions.size(), positions.data());
      },
      "count"_a, "most"_a);
  module.def("spread_rows", &spread_rows, "rows"_a, "most"_a);
  module.def("edge_window", &edge_window, "n"_a);
  module.def("count_strays", &count_strays, "lowest"_a, "n"_a, "step"_a);
  module.def("emptiest_sides", &emptiest_sides, "rows"_a, "draws"_a, "normals"_a, "draw_weight"_a,
             "tie"_a, WithoutGil());
  module.def(
      "emptiest_boxes",
      [](const Matrix& rows, const Matrix& draws, const Matrix& edges, double draw_weight,
         double face_cost, Index starts) {
        return EmptyBoxes(rows, draws, edges, draw_weight, face_cost).search(starts);
      },
      "rows"_a, "draws"_a, "edges"_a, "draw_weight"_a, "face_cost"_a, "starts"_a, WithoutGil());
  module.def("shape_misfit", &shape_misfit, "rows"_a, "draws"_a, WithoutGil());
  module.def(
      "profile_columns",
      [](const Rows& rows, double epsilon, Index fewest_values) {
        Matrix table(6, rows.cols());
        Index j = 0;
        for (const ColumnProfile& p : profile_columns(rows, epsilon, fewest_values)) {
          table.col(j++) << p.median, p.spread, p.step, p.origin, p.low_pile, p.high_pile;
        }
        return table;
      },
      "rows"_a, "epsilon"_a, "fewest_values"_a, WithoutGil());
  module.def(
      "learn_box",
      [](const Rows& rows, const Vector& steps, const ExpectedBeyond& expected_beyond,
         int n_threads) {
        const LearnedBox learned =
            learn_box(rows, steps, expected_beyond, interruptible(n_threads));
        return std::pair(learned.limits, learned.support);
      },
      "rows"_a, "steps"_a, "expected_beyond"_a, "n_threads"_a, WithoutGil());
  module.def(
      "learn_halfspace",
      [](const Rows& rows, const Moments& moments, const Vector& start, int n_threads,
         double first_share) {
        const LearnedHalfspace found =
            learn_halfspace(rows, moments, start, interruptible(n_threads), first_share);
        return std::tuple(found.normal, found.offset, found.inward_offset, found.strays);
      },
      "rows"_a, "moments"_a, "start"_a, "n_threads"_a, "first_share"_a = 1.0 / 12, WithoutGil());
}

}  // namespace untruncate::bindings
