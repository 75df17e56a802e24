#pragma once

#include "untruncate/families/gaussian.hpp"
#include "untruncate/math/normal_rows.hpp"

namespace untruncate {

/// The moments of the values before rounding, given the recorded ones: the E step for normal noise.
/// For rounding it matches the interval likelihood up to terms in step^4.
inline Gaussian unrounded(const Gaussian& recorded, const Gaussian& law, const Matrix& noise) {
  const Matrix gain = noise * invert_positive_definite(law.cov + noise);
  const Matrix keep = Matrix::Identity(law.dim(), law.dim()) - gain;
  return {recorded.mean + gain * (law.mean - recorded.mean),
          keep * recorded.cov * keep.transpose() + keep * noise};
}

/// What changes when the errors of rounding are uniform, not normal. That matters where the density
/// falls steeply across a cell. Each side of the cells is taken in turn, with the others' errors
/// normal, so the result is exact for one side and right up to terms in step^8 for several.
class UniformErrors {
 public:
  /// To be added to the E step's mean, its second moment about the law's mean, and a log density.
  struct Change {
    Vector mean;
    Matrix square;
    double log_density = 0;
  };

  /// `middles` holds a cell a row, with `shares` of the rows; `sides` has a column for each side.
  UniformErrors(Matrix middles, Array shares, Matrix sides)
      : middles_(std::move(middles)), sides_(std::move(sides)), shares_(std::move(shares)) {}

  Change under(const Gaussian& law) const {
    const Index dim = law.dim();
    Change change{Vector::Zero(dim), Matrix::Zero(dim, dim)};
    if (middles_.rows() == 0) return change;
    const Matrix precision = invert_positive_definite(law.cov + sides_ * sides_.transpose() / 12);
    const Matrix offsets = middles_.rowwise() - law.mean.transpose();
    for (Index j = 0; j < sides_.cols(); ++j) {
      Vector pull = precision * sides_.col(j);
      pull /= std::max(1 - pull.dot(sides_.col(j)) / 12, kEpsilon);
      const double weight = pull.dot(sides_.col(j));
      if (!(weight > 1e-6)) continue;
      const Side side = errors(offsets * pull / weight, weight);
      const Vector lever = law.cov * pull;
      const Vector cross = law.cov * (precision * (offsets.transpose() * side.shifts.matrix()));
      change.mean -= side.shifts.sum() * lever;
      change.square +=
          (side.square * lever - cross) * lever.transpose() - lever * cross.transpose();
      change.log_density += side.log_density;
    }
    return change;
  }

  Gaussian corrected(Gaussian moments, const Gaussian& law) const {
    const Change change = under(law);
    const Vector before = moments.mean - law.mean, after = before + change.mean;
    moments.mean += change.mean;
    moments.cov += change.square + before * before.transpose() - after * after.transpose();
    return moments;
  }

 private:
  /// The change in one error's mean, by cell and times its share, and the means of the rest.
  struct Side {
    Array shifts;
    double square = 0, log_density = 0;
  };

  /// The rest of a row puts its error, in steps, at `centres` with the precision `weight`.
  Side errors(const Vector& centres, double weight) const {
    const double root = std::sqrt(weight), trust = weight / (weight + 12);
    Side side{Array(centres.size())};
    NormalRows cells;
    for (Index first = 0; first < centres.size(); first += kBlockRows) {
      const Index n = std::min(kBlockRows, centres.size() - first);
      const Array centre = centres.segment(first, n), share = shares_.segment(first, n);
      const Vector lower = root * (-0.5 - centre), upper = root * (0.5 - centre);
      cells.compute(lower, upper);
      const Array shift = (1 - trust) * centre + cells.mean_z / root;
      side.shifts.segment(first, n) = share * shift;
      side.square += (share * (shift.square() + (cells.var_z - trust) / weight)).sum();
      side.log_density += (share * (cells.log_mass + 6 * trust * centre.square())).sum();
    }
    side.log_density += kLogSqrtTwoPi - std::log(12 * trust) / 2;
    return side;
  }

  Matrix middles_, sides_;
  Array shares_;
};

}  // namespace untruncate
