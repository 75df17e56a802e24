#pragma once

#include "untruncate/math/monomials.hpp"

/// Orthonormal bases of product laws. A column with s atoms has p_j = 0 for j >= s, which its
/// Recurrence records as a scale of 0.
namespace untruncate::detect {

/// Beyond this the features of any continuous law have tails too heavy to average.
inline constexpr Index kMaxDegree = 10;

/// The orthonormal polynomials of the law with these distinct atoms or quadrature nodes, by the
/// Stieltjes procedure. Returns a Recurrence of one column.
inline Recurrence orthonormal_basis(const ConstArray& nodes, const ConstArray& weights,
                                    Index degree) {
  require(nodes.size() == weights.size() && nodes.size() > 0, "each node needs one weight");
  Recurrence basis{Matrix::Zero(degree, 1), Matrix::Zero(degree, 1), Matrix::Zero(degree, 1)};
  const Array share = weights / weights.sum();
  const double centre = (share * nodes).sum();
  const Array x = nodes - centre;
  // Values carry the root of their weight, so that far nodes cannot overflow.
  Array last = share.sqrt(), before = Array::Zero(x.size());
  double back = 0;
  for (Index j = 0; j < std::min(degree, nodes.size() - 1); ++j) {
    const double shift = (x * last.square()).sum();
    before = (x - shift) * last - back * before;
    basis.shift(j) = centre + shift;
    basis.back(j) = back;
    back = std::sqrt(before.square().sum());
    basis.scale(j) = 1 / back;
    before /= back;
    last.swap(before);
  }
  return basis;
}

/// Entry d - 1 is the coefficient of t^d in the product over columns c of
/// 1 + sum_j terms(j - 1, c) t^j: a sum over the features of degree d.
inline Vector sum_by_degree(const Matrix& terms) {
  Vector series = Vector::Unit(terms.rows() + 1, 0);
  for (Index c = 0; c < terms.cols(); ++c) {
    for (Index d = terms.rows(); d >= 1; --d) {
      for (Index j = 1; j <= d; ++j) series[d] += terms(j - 1, c) * series[d - j];
    }
  }
  return series.tail(terms.rows());
}

/// The number of features of each degree from 1 up.
inline Vector count_features(const Recurrence& basis) {
  return sum_by_degree((basis.scale.array() != 0).cast<double>());
}

/// Points that the kernels keep in registers together.
inline constexpr Index kLaneCount = 8;
using Lanes = Eigen::Array<double, kLaneCount, 1>;

inline Lanes load_lanes(const double* first) { return Eigen::Map<const Lanes>(first); }
inline Index pad_to_lanes(Index count) {
  return (count + kLaneCount - 1) / kLaneCount * kLaneCount;
}

/// Column c * degree + j - 1 of `out` is p_j of column c. Rows are padded with zeros to whole
/// lanes.
inline void evaluate_basis(const Block& points, const Recurrence& basis, Matrix& out) {
  const Index n = points.rows(), degree = basis.degree();
  out.resize(pad_to_lanes(n), basis.dim() * degree);
  for (Index c = 0; c < basis.dim(); ++c) {
    for (Index j = 0; j < degree; ++j) {
      const auto order = [&](Index lower) {
        return &out(0, c * degree + std::max<Index>(lower, 0));
      };
      basis.step(c, j + 1, points.col(c).data(), order(j - 1), order(j - 2), n, order(j));
    }
  }
  out.bottomRows(out.rows() - n).setZero();
}

namespace detail {

/// `Degree` is 0 when it is known only at run time.
template <Index Degree, class Term>
void add_products(Index dim, Index run_time_degree, const Lanes& weight, Term term, Lanes* totals) {
  const Index degree = Degree > 0 ? Degree : run_time_degree;
  Lanes series[(Degree > 0 ? Degree : kMaxDegree) + 1];
  series[0] = weight;
  for (Index d = 1; d <= degree; ++d) series[d].setZero();
  for (Index c = 0; c < dim; ++c) {
#pragma GCC unroll 4
    for (Index d = degree; d >= 1; --d) {
#pragma GCC unroll 4
      for (Index j = 1; j <= d; ++j) series[d] += term(c * degree + j - 1) * series[d - j];
    }
  }
  for (Index d = 1; d <= degree; ++d) totals[d - 1] += series[d];
}

}  // namespace detail

/// Adds weight * K_d(x, y) to totals[d - 1] for a lane of pairs, where `term(i)` is the product of
/// column i of evaluate_basis at x and at y. This is sum_by_degree, on lanes.
template <class Term>
void add_kernels(const Recurrence& basis, const Lanes& weight, Term term, Lanes* totals) {
  const auto add = basis.degree() == 4   ? detail::add_products<4, Term>
                   : basis.degree() == 3 ? detail::add_products<3, Term>
                                         : detail::add_products<0, Term>;
  add(basis.dim(), basis.degree(), weight, term, totals);
}

/// One running sum of lanes for each degree.
struct LaneTotals {
  Lanes by_degree[kMaxDegree];

  LaneTotals() {
    for (Lanes& lanes : by_degree) lanes.setZero();
  }

  void add_to(Vector& sums) const {
    for (Index d = 0; d < sums.size(); ++d) sums[d] += by_degree[d].sum();
  }
};

}  // namespace untruncate::detect
