#include <pybind11/functional.h>

#include <untruncate/learn/box.hpp>
#include <untruncate/learn/columns.hpp>
#include <untruncate/learn/halfspace.hpp>
#include <untruncate/learn/misfit.hpp>

#include "common.hpp"

namespace untruncate::bindings {

void bind_learn(py::module_& module) {
  module.attr("STRAY_COST") = kStrayCost;
  module.def("spread_rows", &spread_rows, "rows"_a, "most"_a);
  module.def("edge_window", &edge_window, "n"_a);
  module.def("count_strays", &count_strays, "lowest"_a, "n"_a, "step"_a);
  module.def("shape_misfit", &shape_misfit, "rows"_a, "draws"_a, WithoutGil());
  module.def(
      "profile_columns",
      [](const Rows& rows, double epsilon) {
        Matrix table(6, rows.cols());
        Index j = 0;
        for (const ColumnProfile& p : profile_columns(rows, epsilon)) {
          table.col(j++) << p.median, p.spread, p.step, p.origin, p.low_pile, p.high_pile;
        }
        return table;
      },
      "rows"_a, "epsilon"_a, WithoutGil());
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
