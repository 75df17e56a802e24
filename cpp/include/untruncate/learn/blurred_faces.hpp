#pragma once

#include "untruncate/math/normal.hpp"
#include "untruncate/solve/gate_blocks.hpp"
#include "untruncate/solve/minimize.hpp"

// Flat faces that were applied before the rows were rounded. A cell then keeps the share of itself
// that lies inside them, so each face is a ramp of known shape, and the likelihood is smooth.
//
// The rows are told from draws that were rounded alike, by logistic regression. Its log odds are a
// tilt of the draws' law plus the log of each face's share, and it needs no normalising constant.

namespace untruncate {

/// The rounding error of a height: its widest uniform part, and a normal for all the rest.
struct Blur {
  double width, sd;
  /// Of both in the face's normal.
  Vector width_gradient, sd_gradient;

  /// `sides` has a column for each side of a cell; `least_sd` is for a normal of length one.
  Blur(const Vector& normal, const Matrix& sides, double least_sd) {
    constexpr double kLeastWidth = 1e-4;
    Vector parts = sides.transpose() * normal;
    Index widest = 0;
    width = parts.cwiseAbs().maxCoeff(&widest) + kLeastWidth * normal.norm();
    width_gradient =
        std::copysign(1.0, parts[widest]) * sides.col(widest) + kLeastWidth * normal.normalized();
    parts[widest] = 0;
    sd = std::sqrt(parts.squaredNorm() / 12 + least_sd * least_sd * normal.squaredNorm());
    sd_gradient = (sides * parts / 12 + least_sd * least_sd * normal) / sd;
  }
};

/// The share of each cell that lies above a face, and its derivatives.
struct Ramp {
  Array share, by_height, by_width, by_sd;

  Ramp(const Array& heights, const Blur& blur) {
    const double reach = blur.width / 2 + 7 * blur.sd;
    const Array near = heights.max(-reach).min(reach);
    const Array upper = (near + blur.width / 2) / blur.sd, lower = upper - blur.width / blur.sd;
    Array upper_cdf(near.size()), lower_cdf(near.size());
    normal_cdf(upper, upper_cdf);
    normal_cdf(lower, lower_cdf);
    by_sd.resize(near.size());
    for (Index i = 0; i < near.size(); ++i) {
      by_sd[i] = quick_exp(-upper[i] * upper[i] / 2) - quick_exp(-lower[i] * lower[i] / 2);
    }
    by_sd *= kInverseSqrtTwoPi / blur.width;
    share = blur.sd * ((upper * upper_cdf - lower * lower_cdf) / blur.width + by_sd);
    by_height = (upper_cdf - lower_cdf) / blur.width;
    by_width = ((upper_cdf + lower_cdf) / 2 - share) / blur.width;
  }
};

struct BlurredFaces {
  /// The coefficients of the terms.
  Vector tilt;
  /// A column per face: its normal, and then the offset that the heights must reach.
  Matrix planes;
  /// Blur that each face has beyond the rounding's, as a standard deviation.
  Vector softness;
};

/// The emptiest cap along each of some directions.
struct Caps {
  Array offsets;
  /// Their shortfalls in standard errors, net of what the model could absorb.
  Array scores;
};

/// Cells with counts of rows and of draws.
class CellContest {
 public:
  /// `places` are the cells' middles, about white; `terms` start with a constant.
  CellContest(Matrix places, Matrix terms, Array seen, Array drawn, Matrix sides)
      : places_(std::move(places)),
        terms_(std::move(terms)),
        sides_(std::move(sides)),
        seen_(std::move(seen)),
        drawn_(std::move(drawn)) {
    const Index n = places_.rows();
    require(terms_.rows() == n && seen_.size() == n && drawn_.size() == n,
            "each cell needs terms and both counts");
    require(sides_.rows() == places_.cols() && sides_.cols() > 0, "a cell needs at least one side");
  }

  /// Climbs to a local maximum, and returns the log likelihood there.
  double fit(BlurredFaces& model, int max_steps, const Execution& execution) const {
    check(model);
    const Index p = model.tilt.size(), rest = model.planes.size();
    const auto place = [&](const Vector& x) {
      model.tilt = x.head(p);
      std::copy_n(x.data() + p, rest, model.planes.data());
    };
    const auto objective = [&](const Vector& x, Vector& gradient, Matrix* hessian) {
      place(x);
      const Matrix sums = derivatives(model, execution);
      gradient = -sums.col(x.size()).head(x.size());
      *hessian = sums.topLeftCorner(x.size(), x.size());
      return -sums(x.size(), x.size());
    };
    Vector start(p + rest);
    start.head(p) = model.tilt;
    std::copy_n(model.planes.data(), rest, start.data() + p);
    const Minimum found = newton(objective, start, {max_steps, kTolerance});
    place(found.x);
    return -found.value;
  }

  /// For each column of `directions`, the lower tail in which the rows fall furthest short.
  Caps emptiest_caps(const BlurredFaces& model, const Matrix& directions,
                     const Execution& execution) const {
    constexpr Index kBins = 34;
    constexpr double kLowest = -3.8, kBinWidth = 0.1;
    check(model);
    require(directions.rows() == places_.cols(), "the directions and the cells differ in length");
    const Index size = n_params(model), count = directions.cols();
    const auto add = [&](Matrix& part, Index first, Index rows, GateValues&) {
      const Linearised at = linearised(model, first, rows);
      Matrix pulls(size + 1, rows);
      pulls.topRows(size) = gate_detail::weighted(at.jacobian, at.variances.matrix()).transpose();
      pulls.row(size) = at.residuals;
      const Matrix heights = gate_detail::product(places_.middleRows(first, rows), directions);
      for (Index j = 0; j < count; ++j) {
        for (Index i = 0; i < rows; ++i) {
          const double bin = std::max((heights(i, j) - kLowest) / kBinWidth, 0.0);
          if (bin < kBins) part.col(j * kBins + static_cast<Index>(bin)) += pulls.col(i);
        }
      }
    };
    Matrix sums = gate_detail::sum_spans(places_.rows(), count * size, execution,
                                         Matrix::Zero(size + 1, count * kBins), add);
    for (Index at = 0; at < sums.cols(); ++at) {
      if (at % kBins > 0) sums.col(at) += sums.col(at - 1);
    }
    const Matrix root =
        invert_lower(cholesky(derivatives(model, execution).topLeftCorner(size, size)));
    const Matrix absorbed = gate_detail::product(root, sums.topRows(size));
    Caps caps{Array::Zero(count), Array::Zero(count)};
    for (Index at = 0; at < sums.cols(); ++at) {
      const double left = std::max(sums(0, at) - absorbed.col(at).squaredNorm(), 0.0);
      const double score = -sums(size, at) / std::sqrt(left + 1);
      if (const Index j = at / kBins; score > caps.scores[j]) {
        caps.offsets[j] = kLowest + (at % kBins + 1) * kBinWidth, caps.scores[j] = score;
      }
    }
    return caps;
  }

 private:
  /// The chance that a row passes a face all the same.
  static constexpr double kLeak = 1e-3;
  /// Added to the information of a plane, so that one which no row holds moves in short steps.
  static constexpr double kDamping = 10;
  static constexpr double kTolerance = 0.2;

  struct Linearised {
    Array log_odds, residuals, variances;
    Matrix jacobian;
    double loglik = 0;
  };

  static Index n_params(const BlurredFaces& model) {
    return model.tilt.size() + model.planes.size();
  }

  void check(const BlurredFaces& model) const {
    require(model.tilt.size() == terms_.cols() && model.planes.rows() == places_.cols() + 1 &&
                model.softness.size() == model.planes.cols() && (model.softness.array() > 0).all(),
            "the model does not match the cells");
  }

  Linearised linearised(const BlurredFaces& model, Index first, Index count) const {
    const Index dim = places_.cols();
    const Block places = places_.middleRows(first, count);
    Linearised at;
    at.jacobian.resize(count, n_params(model));
    at.jacobian.leftCols(terms_.cols()) = terms_.middleRows(first, count);
    at.log_odds = terms_.middleRows(first, count) * model.tilt;
    for (Index face = 0; face < model.planes.cols(); ++face) {
      const Vector normal = model.planes.col(face).head(dim);
      const Blur blur(normal, sides_, model.softness[face]);
      const Ramp ramp((places * normal).array() - model.planes(dim, face), blur);
      const Array kept = ramp.share + kLeak, inverse = kept.inverse();
      for (Index i = 0; i < count; ++i) at.log_odds[i] += quick_log(kept[i]);
      const Index column = terms_.cols() + face * (dim + 1);
      for (Index j = 0; j < dim; ++j) {
        at.jacobian.col(column + j).array() =
            inverse * (ramp.by_height * places.col(j).array() +
                       ramp.by_width * blur.width_gradient[j] + ramp.by_sd * blur.sd_gradient[j]);
      }
      at.jacobian.col(column + dim).array() = -inverse * ramp.by_height;
    }
    Array chances(count), costs(count);
    for (Index i = 0; i < count; ++i) {
      const double odds = at.log_odds[i], small = quick_exp(-std::abs(odds));
      chances[i] = (odds > 0 ? 1 : small) / (1 + small);
      costs[i] = std::max(odds, 0.0) + quick_log(1 + small);
    }
    const Array seen = seen_.segment(first, count), both = seen + drawn_.segment(first, count);
    at.loglik = (seen * at.log_odds - both * costs).sum();
    at.residuals = seen - both * chances;
    at.variances = both * chances * (1 - chances);
    return at;
  }

  /// The damped information's lower triangle, with the gradient and then the log likelihood in one
  /// more column.
  Matrix derivatives(const BlurredFaces& model, const Execution& execution) const {
    const Index size = n_params(model);
    const auto add = [&](Matrix& part, Index first, Index count, GateValues&) {
      const Linearised at = linearised(model, first, count);
      const Matrix rooted = gate_detail::weighted(at.jacobian, at.variances.sqrt().matrix());
      part.topLeftCorner(size, size).selfadjointView<Eigen::Lower>().rankUpdate(rooted.transpose());
      part.col(size).head(size) += at.jacobian.transpose() * at.residuals.matrix();
      part(size, size) += at.loglik;
    };
    Matrix sums = gate_detail::sum_spans(places_.rows(), size * size, execution,
                                         Matrix::Zero(size + 1, size + 1), add);
    sums.diagonal().head(terms_.cols()).array() += 1e-3;
    sums.diagonal().segment(terms_.cols(), model.planes.size()).array() += kDamping;
    return sums;
  }

  Matrix places_, terms_, sides_;
  Array seen_, drawn_;
};

}  // namespace untruncate
