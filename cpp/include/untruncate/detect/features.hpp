#pragma once

#include "untruncate/core/blocks.hpp"
#include "untruncate/detect/basis.hpp"
#include "untruncate/math/inner_products.hpp"

/// The feature route: the sum of every feature over the rows, in time linear in the rows.
namespace untruncate::detect {

/// The most features whose sums are kept: 80 MB a thread.
inline constexpr double kMaxFeatures = 1e7;

/// Sums over rows, which add across chunks.
struct FeatureSums {
  Vector features;  ///< Of each feature, in the order of FeaturePlan.
  Vector diagonal;  ///< Of K_d(x, x), for each degree from 1 up.

  void operator+=(const FeatureSums& other) {
    features += other.features;
    diagonal += other.diagonal;
  }
};

/// Splits each feature at the column of its middle variable into (earlier columns) p_j(x_middle)
/// times (later columns). The features that share a middle column then form a matrix product of
/// two factors of at most half the degree, so no row is ever expanded in full.
class FeaturePlan {
 public:
  explicit FeaturePlan(Recurrence basis)
      : basis_(checked(std::move(basis))), halves_(basis_.dim(), basis_.degree() / 2) {
    for (Index middle = 0; middle < basis_.dim(); ++middle) {
      for (Index later = 0; later <= halves_.degree(); ++later) add_panel(middle, later);
    }
  }

  /// The number of sums kept. Those of features that vanish on a finite support stay 0.
  Index size() const { return size_; }
  Index degree() const { return basis_.degree(); }

  FeatureSums accumulate(const Rows& rows, const Execution& execution) const {
    require(rows.cols() == basis_.dim(), "the rows and the basis differ in their columns");
    // Short chunks when rows are dear, so that threads share them and Ctrl-C is seen.
    const Index chunk_rows = size_ > 2000 ? 4 * kBlockRows : kChunkRows;
    const auto work = [&](Index chunk) {
      const Index first = chunk * chunk_rows;
      return sum_chunk(rows, first, std::min(rows.rows(), first + chunk_rows));
    };
    if (rows.rows() <= chunk_rows) return work(0);
    return reduce_chunks(count_chunks(rows.rows(), chunk_rows),
                         execution.threaded_if(worth_threads(0.1 * size_ * rows.rows())), zero(),
                         work, [](FeatureSums& total, const FeatureSums& part) { total += part; });
  }

  /// The feature sums of each batch of `size` consecutive rows, one batch a row.
  Matrix batch_sums(const Rows& rows, Index size, const Execution& execution) const {
    Matrix sums(rows.rows() / size, size_);
    for_each_chunk(sums.rows(), execution, [&](Index batch) {
      sums.row(batch) = sum_chunk(rows, batch * size, (batch + 1) * size).features.transpose();
    });
    return sums;
  }

  /// The sum of K_d over the pairs of distinct rows, for each degree.
  Vector pair_sums(const FeatureSums& sums) const {
    Vector squares = -sums.diagonal;
    visit_degrees([&](Index index, Index degree) {
      squares[degree - 1] += sums.features[index] * sums.features[index];
    });
    return squares / 2;
  }

  /// Calls `visit(index, degree)` for every feature.
  template <class Visit>
  void visit_degrees(Visit visit) const {
    Index index = 0;
    for (const Panel& panel : panels_) {
      for (Index later = 0; later < panel.n_later; ++later) {
        for (const Head& head : panel.heads) visit(index++, head.degree);
      }
    }
  }

  /// The sums of degree 1 as a vector, and those of degree 2 as a symmetric matrix.
  std::pair<Vector, Matrix> low_degrees(const Vector& features) const {
    require(features.size() == size_, "the sums belong to another plan");
    Vector first = Vector::Zero(basis_.dim());
    Matrix second = Matrix::Zero(basis_.dim(), degree() > 1 ? basis_.dim() : 0);
    const double* sum = features.data();
    for (const Panel& panel : panels_) {
      for (Index later = panel.first_later; later < panel.first_later + panel.n_later; ++later) {
        const Index i = panel.middle, j = later == 0 ? i : halves_.term(later).column;
        for (const Head& head : panel.heads) {
          if (head.degree == 1) first[i] = *sum;
          if (head.degree == 2) second(i, j) = second(j, i) = *sum;
          ++sum;
        }
      }
    }
    return {first, second};
  }

  /// The order of each column's polynomial in one feature.
  Indices exponents(Index index) const {
    require(index >= 0 && index < size_, "no feature has this index");
    const Panel* panel = panels_.data();
    for (; index >= panel->size(); ++panel) index -= panel->size();
    const Index n_heads = static_cast<Index>(panel->heads.size());
    const Head& head = panel->heads[index % n_heads];
    Indices powers(basis_.dim(), 0);
    powers[panel->middle] = head.power;
    for (Index part : {head.earlier, panel->first_later + index / n_heads}) {
      for (; part != 0; part = halves_.term(part).rest) {
        powers[halves_.term(part).column] = halves_.term(part).power;
      }
    }
    return powers;
  }

 private:
  /// The term `earlier` of halves_ times p_power of the middle column, in features of `degree`.
  struct Head {
    Index earlier, power, degree;
  };

  /// Each head times each of a run of terms of halves_.
  struct Panel {
    Index middle, first_later, n_later;
    std::vector<Head> heads;
    Index size() const { return n_later * static_cast<Index>(heads.size()); }
  };

  static Recurrence checked(Recurrence basis) {
    const double count = count_monomials(basis.dim(), basis.degree()) - 1;
    if (count > kMaxFeatures) {
      throw std::invalid_argument("the sums of " + brief(count) + " features would not fit in " +
                                  "memory; the limit is " + brief(kMaxFeatures));
    }
    return basis;
  }

  Index last_column(Index term) const {
    Index column = -1;
    for (; term != 0; term = halves_.term(term).rest) column = halves_.term(term).column;
    return column;
  }

  void add_panel(Index middle, Index later_degree) {
    Index first = halves_.start(later_degree);
    const Index end = halves_.start(later_degree + 1);
    while (first < end && halves_.term(first).column <= middle) ++first;
    Panel panel{middle, first, end - first, {}};
    for (Index degree = std::max<Index>(2 * later_degree, 1); degree <= basis_.degree(); ++degree) {
      for (Index earlier_degree = 0; earlier_degree < (degree + 1) / 2; ++earlier_degree) {
        const Index power = degree - later_degree - earlier_degree;
        if (basis_.scale(power - 1, middle) == 0) continue;
        for (Index t = halves_.start(earlier_degree); t < halves_.start(earlier_degree + 1); ++t) {
          if (last_column(t) < middle) panel.heads.push_back({t, power, degree});
        }
      }
    }
    if (panel.size() == 0) return;
    size_ += panel.size();
    if (first > 0) most_heads_ = std::max(most_heads_, static_cast<Index>(panel.heads.size()));
    panels_.push_back(std::move(panel));
  }

  FeatureSums zero() const { return {Vector::Zero(size_), Vector::Zero(basis_.degree())}; }

  FeatureSums sum_chunk(const Rows& rows, Index first, Index end) const {
    FeatureSums sums = zero();
    LaneTotals diagonal;
    const Index room = pad_to_lanes(std::min(kBlockRows, end - first));
    // Kept between chunks, since first touching this memory takes a tenth as long as using it.
    thread_local Matrix halves, heads, values;
    halves.resize(room, halves_.size()), heads.resize(room, most_heads_);
    Matrix block(room, rows.cols());
    for (; first < end; first += kBlockRows) {
      const Index n = std::min(kBlockRows, end - first), padded = pad_to_lanes(n);
      copy_rows(rows, first, block.topRows(n));
      evaluate_basis(block.topRows(n), basis_, values);
      halves_.expand(block.topRows(n), basis_, halves.topRows(n));
      halves.middleRows(n, padded - n).setZero();
      add_panels(values, halves.topRows(padded), heads.topRows(padded), sums.features.data());
      for (Index i = 0; i < n; i += kLaneCount) {
        const auto square = [&](Index term) -> Lanes {
          return load_lanes(&values(i, term)).square();
        };
        add_kernels(basis_, Lanes::Ones(), square, diagonal.by_degree);
      }
    }
    diagonal.add_to(sums.diagonal);
    return sums;
  }

  void add_panels(const Matrix& values, const Block& halves, MatrixOut scratch, double* out) const {
    for (const Panel& panel : panels_) {
      Index n_heads = 0;
      for (const Head& head : panel.heads) {
        const double* middle = &values(0, panel.middle * basis_.degree() + head.power - 1);
        const double* earlier = halves.col(head.earlier).data();
        if (panel.first_later == 0) {
          *out++ += Vector::Map(middle, halves.rows()).dot(halves.col(head.earlier));
          continue;
        }
        double* __restrict product = &scratch(0, n_heads++);
        for (Index i = 0; i < halves.rows(); ++i) product[i] = middle[i] * earlier[i];
      }
      if (panel.first_later == 0) continue;  // The constant term needs no products to be kept.
      const Block heads = scratch.leftCols(n_heads);
      const Block later = halves.middleCols(panel.first_later, panel.n_later);
      if (n_heads == 1) {
        add_inner_products<1, 6>(heads, later, out);
      } else if (panel.n_later == 1) {
        add_inner_products<1, 6>(later, heads, out);
      } else {
        add_inner_products<3, 4>(heads, later, out);
      }
      out += panel.size();
    }
  }

  Recurrence basis_;
  Monomials halves_;
  std::vector<Panel> panels_;
  Index size_ = 0, most_heads_ = 0;
};

}  // namespace untruncate::detect
