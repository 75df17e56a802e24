#include <untruncate/sets/box.hpp>
#include <untruncate/sets/combined.hpp>
#include <untruncate/sets/ellipsoid.hpp>
#include <untruncate/sets/oracle.hpp>
#include <untruncate/sets/polynomial_set.hpp>
#include <untruncate/sets/polytope.hpp>

#include "common.hpp"

namespace untruncate::bindings {
namespace {

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// `test` takes an array of points and returns a checked boolean array.
Oracle python_oracle(Index dim, py::function test) {
  // The last owner may be a thread that does not hold the GIL.
  const std::shared_ptr<py::function> held(new py::function(std::move(test)), [](py::function* f) {
    py::gil_scoped_acquire gil;
    delete f;
  });
  const auto call = [held](const Block& points, MaskOut inside) {
    py::gil_scoped_acquire gil;
    inside = (*held)(py::cast(Matrix(points))).cast<Mask>();
  };
  return Oracle(dim, call, false);
}

/// The capsule holds `int test(double* point, intptr_t dim, void* user_data)`.
Oracle compiled_oracle(Index dim, const py::capsule& capsule) {
  using Test = int (*)(double*, std::intptr_t, void*);
  const auto test = reinterpret_cast<Test>(capsule.get_pointer());
  void* user_data = PyCapsule_GetContext(capsule.ptr());
  return Oracle(dim, [=](const Block& points, MaskOut inside) {
    RowMajor rows = points;
    for (Index i = 0; i < rows.rows(); ++i) inside[i] = test(&rows(i, 0), dim, user_data) != 0;
  });
}

template <class Derived>
using Subset = py::class_<Derived, Set, std::shared_ptr<Derived>>;

}  // namespace

void bind_sets(py::module_& module) {
  py::class_<Set, std::shared_ptr<Set>>(module, "Set")
      .def(
          "contains",
          [](const Set& set, const Rows& rows, int n_threads) {
            return contains(set, rows, interruptible(n_threads));
          },
          "rows"_a, "n_threads"_a, WithoutGil())
      .def("forms", &Set::forms);
  Subset<Box>(module, "Box").def(py::init<Vector, Vector>(), "lower"_a, "upper"_a);
  Subset<Polytope>(module, "Polytope").def(py::init<Matrix, Vector>(), "normals"_a, "offsets"_a);
  Subset<Ellipsoid>(module, "Ellipsoid").def(py::init<Vector, Matrix>(), "center"_a, "shape"_a);
  Subset<PolynomialSet>(module, "PolynomialSet")
      .def(py::init<Vector, Eigen::MatrixXi, Matrix, Vector>(), "coefficients"_a, "exponents"_a,
           "projection"_a, "center"_a)
      .def(
          "values",
          [](const PolynomialSet& set, const Rows& rows) {
            require(rows.cols() == set.dim(), "the rows and the set differ in dimension");
            Array values(rows.rows());
            for_each_block(rows, interruptible(1), [&](Index first, MatrixOut block) {
              values.segment(first, block.rows()) = set.values(block);
            });
            return values;
          },
          "rows"_a, WithoutGil());
  Subset<Intersection>(module, "Intersection").def(py::init<SetPtr, SetPtr>(), "left"_a, "right"_a);
  Subset<Union>(module, "Union").def(py::init<SetPtr, SetPtr>(), "left"_a, "right"_a);
  Subset<Complement>(module, "Complement").def(py::init<SetPtr>(), "inner"_a);
  Subset<Oracle>(module, "Oracle")
      .def(py::init(&python_oracle), "dim"_a, "test"_a)
      .def_static("compiled", &compiled_oracle, "dim"_a, "capsule"_a);
}

}  // namespace untruncate::bindings
