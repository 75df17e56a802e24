#pragma once

#include "untruncate/math/linear.hpp"
#include "untruncate/sets/set.hpp"

namespace untruncate {

/// p(u) >= 0 for u = projection * (x - center), where p(u) is the sum over terms of
/// coefficient * prod_j u_j ^ exponent_j.
class PolynomialSet : public Set {
 public:
  PolynomialSet(Vector coefficients, const Eigen::MatrixXi& exponents, Matrix projection,
                Vector center)
      : coefficients_(std::move(coefficients)),
        projection_(std::move(projection)),
        center_(std::move(center)),
        used_(Vector::Zero(exponents.cols())) {
    require(exponents.rows() == coefficients_.size() && exponents.cols() == projection_.rows() &&
                center_.size() == projection_.cols(),
            "a polynomial's coefficients, exponents, projection and center do not match in size");
    require(exponents.size() > 0 && exponents.minCoeff() >= 0, "exponents cannot be negative");
    degree_ = exponents.maxCoeff();
    factors_.resize(exponents.rows());
    for (Index term = 0; term < exponents.rows(); ++term) {
      for (Index j = 0; j < exponents.cols(); ++j) {
        if (exponents(term, j) == 0 || coefficients_[term] == 0) continue;
        factors_[term].push_back((exponents(term, j) - 1) * exponents.cols() + j);
        used_[j] = 1;
      }
    }
  }

  Index dim() const override { return center_.size(); }

  Array values(const Block& points) const {
    const Index n = points.rows(), k = projection_.rows();
    Matrix powers(n, k * std::max<Index>(degree_, 1));
    apply_affine(points.rowwise() - center_.transpose(), projection_, Vector::Zero(k),
                 powers.leftCols(k));
    const auto power = [&](Index column) { return powers.col(column).array(); };
    for (Index column = k; column < powers.cols(); ++column) {
      power(column) = power(column - k) * power(column % k);
    }
    Array sum = Array::Zero(n), product(n);
    for (Index term = 0; term < coefficients_.size(); ++term) {
      const Indices& factors = factors_[term];
      const double coefficient = coefficients_[term];
      if (factors.empty()) {
        sum += coefficient;
      } else if (factors.size() == 1) {
        sum += coefficient * power(factors[0]);
      } else if (factors.size() == 2) {
        sum += coefficient * power(factors[0]) * power(factors[1]);
      } else {
        product = coefficient * power(factors[1]) * power(factors[2]);
        for (std::size_t f = 3; f < factors.size(); ++f) product *= power(factors[f]);
        sum += product * power(factors[0]);
      }
    }
    return sum;
  }

  void contains(const Block& points, MaskOut inside) const override {
    inside = values(points) >= 0;
  }

  Matrix forms() const override { return used_.asDiagonal() * projection_; }

 private:
  Vector coefficients_;
  Matrix projection_;
  Vector center_, used_;
  Index degree_ = 0;
  /// For each term, the columns of the table of powers that it multiplies.
  std::vector<Indices> factors_;
};

}  // namespace untruncate
