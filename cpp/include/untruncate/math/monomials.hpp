#pragma once

#include <cmath>

#include "untruncate/core/blocks.hpp"
#include "untruncate/core/errors.hpp"

namespace untruncate {

/// The most terms that a table may hold. One block of that many features takes 4 GB.
inline constexpr Index kMaxMonomials = 2'000'000;

/// C(dim + degree, degree): the monomials of degree 0 to `degree`. A double, so it cannot
/// overflow; exact for every count that fits in memory.
inline double count_monomials(Index dim, Index degree) {
  const Index steps = std::min(dim, degree);
  const double larger = static_cast<double>(std::max(dim, degree));
  double count = 1;
  for (Index j = 1; j <= steps && count < kInfinity; ++j) count = count * (larger + j) / j;
  return count;
}

/// A sequence of polynomials for each column: p_0 = 1 and
/// p_{j+1}(x) = ((x - shift) p_j(x) - back p_{j-1}(x)) scale, with entry (j, column) of each table.
struct Recurrence {
  Matrix shift, back, scale;

  Index degree() const { return shift.rows(); }
  Index dim() const { return shift.cols(); }

  /// p_j(x) = x^j.
  static Recurrence powers(Index dim, Index degree) {
    return {Matrix::Zero(degree, dim), Matrix::Zero(degree, dim), Matrix::Ones(degree, dim)};
  }

  /// The Hermite polynomials, orthonormal under the standard normal law.
  static Recurrence hermite(Index dim, Index degree) {
    Recurrence result = powers(dim, degree);
    for (Index j = 0; j < degree; ++j) {
      result.back.row(j).setConstant(std::sqrt(j));
      result.scale.row(j).setConstant(1 / std::sqrt(j + 1));
    }
    return result;
  }

  /// Writes p_order at `count` values of one column, given p_{order-1} (`last`, unread at order 1)
  /// and p_{order-2} (`before`, unread below order 3).
  void step(Index column, Index order, const double* x, const double* last, const double* before,
            Index count, double* __restrict out) const {
    const double a = shift(order - 1, column), b = back(order - 1, column);
    const double c = scale(order - 1, column);
    if (order == 1) {
      for (Index i = 0; i < count; ++i) out[i] = (x[i] - a) * c;
    } else if (order == 2 || b == 0) {
      for (Index i = 0; i < count; ++i) out[i] = ((x[i] - a) * last[i] - b) * c;
    } else {
      for (Index i = 0; i < count; ++i) out[i] = ((x[i] - a) * last[i] - b * before[i]) * c;
    }
  }
};

/// All terms of total degree 0 to `degree` in `dim` columns, in scikit-learn's order:
/// 1, x0, x1, x0^2, x0 x1, x1^2, ... A table of lower degree is a prefix of this one.
class Monomials {
 public:
  /// p_power(x_column) times the earlier term `rest`, which has only later columns (0: the
  /// constant).
  struct Term {
    Index column, power, rest;
  };

  Monomials(Index dim, Index degree) : dim_(dim) {
    require(dim >= 1 && degree >= 0, "monomials need a column and a degree of at least 0");
    const double count = count_monomials(dim, degree);
    if (count > kMaxMonomials) {
      throw std::invalid_argument("degree " + std::to_string(degree) + " in " +
                                  std::to_string(dim) + " columns has " + brief(count) +
                                  " monomials; the limit is " + brief(kMaxMonomials));
    }
    terms_.reserve(static_cast<std::size_t>(count));
    terms_.push_back({dim, 0, 0});
    starts_ = {0, 1};
    pure_.assign(dim, 0);
    for (Index total = 1; total <= degree; ++total) add_degree(total);
  }

  Index dim() const { return dim_; }
  Index degree() const { return static_cast<Index>(starts_.size()) - 2; }
  /// The number of terms, the constant included.
  Index size() const { return static_cast<Index>(terms_.size()); }
  /// Terms of degree `total` are [start(total), start(total + 1)).
  Index start(Index total) const { return starts_[total]; }
  const Term& term(Index index) const { return terms_[index]; }
  /// The index of the term x_column^power.
  Index pure(Index column, Index power) const { return pure_[power * dim_ + column]; }

  /// One row per term, one column per variable.
  Eigen::MatrixXi exponents() const {
    Eigen::MatrixXi table = Eigen::MatrixXi::Zero(size(), dim_);
    for (Index index = 1; index < size(); ++index) {
      for (Index part = index; part != 0; part = terms_[part].rest) {
        table(index, terms_[part].column) = static_cast<int>(terms_[part].power);
      }
    }
    return table;
  }

  /// Fills `out` with the first out.cols() terms at each point, as products of the polynomials of
  /// `basis`. Each costs one multiplication a point.
  void expand(const Block& points, const Recurrence& basis, MatrixOut out) const {
    const Index n = points.rows();
    if (n == 0) return;
    out.col(0).setOnes();
    for (Index index = 1; index < out.cols(); ++index) {
      const auto [column, power, rest] = terms_[index];
      double* __restrict target = &out(0, index);
      if (rest == 0) {
        basis.step(column, power, points.col(column).data(), &out(0, pure(column, power - 1)),
                   &out(0, pure(column, std::max<Index>(power - 2, 0))), n, target);
      } else {
        const double *factor = &out(0, pure(column, power)), *others = &out(0, rest);
        for (Index i = 0; i < n; ++i) target[i] = factor[i] * others[i];
      }
    }
  }

  /// The same for plain monomials. Here a run of terms shares one earlier term and takes the last
  /// factor from `points`, so that on long columns both are still in cache.
  void expand(const Block& points, MatrixOut out) const {
    out.col(0).setOnes();
    Indices last_column{0};
    for (Index stem = 0, index = 1; index < out.cols(); ++stem) {
      for (Index j = last_column[stem]; j < dim_ && index < out.cols(); ++j, ++index) {
        out.col(index) = out.col(stem).cwiseProduct(points.col(j));
        last_column.push_back(j);
      }
    }
  }

 private:
  /// Each column times every term of one degree less that has no earlier column.
  void add_degree(Index total) {
    Index first = start(total - 1);
    const Index end = start(total);
    for (Index column = 0; column < dim_; ++column) {
      while (terms_[first].column < column) ++first;
      pure_.push_back(size());
      for (Index parent = first; parent < end; ++parent) {
        const Term old = terms_[parent];
        terms_.push_back(old.column == column ? Term{column, old.power + 1, old.rest}
                                              : Term{column, 1, parent});
      }
    }
    starts_.push_back(size());
  }

  Index dim_;
  std::vector<Term> terms_;
  Indices starts_, pure_;
};

/// Fills `out` with the plain monomials of every row.
inline void expand_rows(const Monomials& terms, const Rows& rows, MatrixOut out,
                        const Execution& execution = Execution()) {
  require(rows.cols() == terms.dim() && out.rows() == rows.rows() && out.cols() == terms.size(),
          "the rows, the monomials and the output differ in size");
  // The time goes into first touching the output. Whole columns are written while their fresh
  // pages are still in cache.
  const Execution shared = execution.threaded_if(worth_threads(out.size()));
  const Index length = std::clamp<Index>(count_chunks(rows.rows(), shared.n_threads()), 1, 1 << 18);
  for_each_chunk(count_chunks(rows.rows(), length), shared, [&](Index chunk) {
    const Index first = chunk * length, n = std::min(length, rows.rows() - first);
    Matrix points(n, rows.cols());
    for (Index done = 0; done < n; done += kBlockRows) {
      copy_rows(rows, first + done, points.middleRows(done, std::min(kBlockRows, n - done)));
    }
    terms.expand(points, out.middleRows(first, n));
  });
}

}  // namespace untruncate
