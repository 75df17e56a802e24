#pragma once

#include <map>

#include "untruncate/math/monomials.hpp"
#include "untruncate/solve/gate_blocks.hpp"

namespace untruncate {

/// A polynomial q, in the orthonormal Hermite basis, that is open with probability sigmoid(q).
struct Gate {
  Vector coefficients;
  /// A point is lost when every gate of some hole is shut. Holes are numbered from 0.
  Index hole = 0;
};

/// The selection function: the product over holes of 1 - prod sigmoid(-q). As the coefficients
/// grow it tends to the indicator of a set. One linear gate per hole gives a polytope; two in one
/// hole give a gap or a union.
class Selection {
 public:
  Selection(Index dim, std::vector<Gate> gates)
      : gates_(std::move(gates)),
        monomials_(dim, highest_degree(dim, gates_)),
        hermite_(Recurrence::hermite(dim, monomials_.degree())) {
    for (const Gate& gate : gates_) {
      require(gate.hole >= 0, "holes are numbered from 0");
      n_holes_ = std::max(n_holes_, gate.hole + 1);
      offsets_.push_back(offsets_.back() + gate.coefficients.size());
    }
    tabulate_derivatives();
  }

  Index dim() const { return monomials_.dim(); }
  Index n_gates() const { return static_cast<Index>(gates_.size()); }
  Index n_coefficients() const { return offsets_.back(); }
  const std::vector<Gate>& gates() const { return gates_; }
  /// Where a gate's coefficients start, and how many it has, when all are laid end to end.
  Index offset(Index gate) const { return offsets_[gate]; }
  Index size(Index gate) const { return gates_[gate].coefficients.size(); }

  void move(const ConstVector& step) {
    for (Index g = 0; g < n_gates(); ++g)
      gates_[g].coefficients += step.segment(offset(g), size(g));
  }

  /// The Hermite terms at each point, up to the highest degree of any gate.
  void expand(const Block& points, Matrix& terms) const {
    terms.resize(points.rows(), monomials_.size());
    monomials_.expand(points, hermite_, terms);
  }

  /// One gate's polynomial at each point, given the terms there.
  void polynomial(Index gate, const Matrix& terms, ArrayOut out) const {
    out.matrix().noalias() = terms.leftCols(size(gate)) * gates_[gate].coefficients;
  }

  void evaluate(const Block& points, GateValues& at) const {
    // Beyond this, 1 - sigmoid(q) would lose its digits.
    constexpr double kSaturated = 30;
    const Index n = points.rows();
    at.open.resize(n, n_gates());
    at.slopes.resize(n, n_gates());
    at.kept.setOnes(n);
    expand(points, at.terms);
    Array lost(n), odds(n);
    for (Index hole = 0; hole < n_holes_; ++hole) {
      lost.setOnes();
      for (Index g = 0; g < n_gates(); ++g) {
        if (gates_[g].hole != hole) continue;
        polynomial(g, at.terms, odds);
        odds = odds.max(-kSaturated).min(kSaturated).exp();
        at.open.col(g).array() = odds / (1 + odds);
        lost *= 1 - at.open.col(g).array();
      }
      at.kept *= 1 - lost;
      odds = lost / (1 - lost);
      for (Index g = 0; g < n_gates(); ++g) {
        if (gates_[g].hole == hole) at.slopes.col(g).array() = odds * at.open.col(g).array();
      }
    }
  }

  /// The gradient of one gate's polynomial at each point, given the terms there.
  Matrix gradients(Index gate, const Matrix& terms) const {
    Matrix result = Matrix::Zero(terms.rows(), dim());
    for (const Derivative& part : derivatives_) {
      if (part.term >= size(gate)) break;
      const double factor = part.factor * gates_[gate].coefficients[part.term];
      result.col(part.column) += factor * terms.col(part.lowered);
    }
    return result;
  }

 private:
  /// The derivative of `term` in `column` is `factor` times the term `lowered`.
  struct Derivative {
    Index term, column, lowered;
    double factor;
  };

  static Index highest_degree(Index dim, const std::vector<Gate>& gates) {
    require(dim >= 1, "gates need at least one column");
    Index degree = 0;
    for (const Gate& gate : gates) {
      while (count_monomials(dim, degree) < static_cast<double>(gate.coefficients.size())) ++degree;
    }
    return degree;
  }

  void tabulate_derivatives() {
    const Eigen::MatrixXi exponents = monomials_.exponents();
    std::map<std::vector<int>, Index> position;
    std::vector<int> powers(dim());
    for (Index term = 0; term < exponents.rows(); ++term) {
      for (Index j = 0; j < dim(); ++j) powers[j] = exponents(term, j);
      position[powers] = term;
      for (Index j = 0; j < dim(); ++j) {
        if (powers[j] == 0) continue;
        const double factor = std::sqrt(powers[j]--);
        derivatives_.push_back({term, j, position[powers], factor});
        ++powers[j];
      }
    }
  }

  std::vector<Gate> gates_;
  Monomials monomials_;
  Recurrence hermite_;
  Index n_holes_ = 0;
  Indices offsets_{0};
  std::vector<Derivative> derivatives_;
};

/// Each gate's polynomial at each point, one column per gate.
inline Matrix gate_values(const Selection& selection, const Rows& points,
                          const Execution& execution = Execution()) {
  require(points.cols() == selection.dim(), "the points and the gates differ in dimension");
  Matrix values(points.rows(), selection.n_gates());
  for_each_block(points, execution, [&](Index first, MatrixOut block) {
    Matrix terms;
    selection.expand(block, terms);
    for (Index g = 0; g < selection.n_gates(); ++g) {
      selection.polynomial(g, terms, values.col(g).segment(first, block.rows()).array());
    }
  });
  return values;
}

/// The selection function at each point.
inline Array selection_probability(const Selection& selection, const Rows& points,
                                   const Execution& execution = Execution()) {
  require(points.cols() == selection.dim(), "the points and the gates differ in dimension");
  Array kept(points.rows());
  for_each_block(points, execution, [&](Index first, MatrixOut block) {
    GateValues at;
    selection.evaluate(block, at);
    kept.segment(first, block.rows()) = at.kept;
  });
  return kept;
}

}  // namespace untruncate
