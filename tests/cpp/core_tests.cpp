// The core as an embedder uses it, with no Python. One file, since each costs a minute to compile.
#include <iostream>
#include <map>
#include <untruncate/untruncate.hpp>

namespace {

using namespace untruncate;

int failures = 0;

void expect_near(double found, double right, double tolerance, const char* what) {
  if (std::abs(found - right) <= tolerance) return;
  std::cerr << what << ": found " << found << ", expected " << right << " +- " << tolerance << '\n';
  ++failures;
}

void expect(bool holds, const char* what) { expect_near(holds, 1, 0, what); }

Rows view(const Draws& draws) { return row_major(draws.data(), draws.rows(), draws.cols()); }

Gaussian correlated(Index dim) {
  return {Vector::LinSpaced(dim, -1, 1),
          Matrix::Constant(dim, dim, 0.4) + 0.6 * Matrix::Identity(dim, dim)};
}

void normal() {
  const Array x = Array::LinSpaced(3001, -36, 5);
  Array p(x.size()), back(x.size());
  normal_cdf(x, p);
  normal_quantile(p, back);
  for (Index i = 0; i < x.size(); ++i) {
    // The exponent x^2 / 2 carries a rounding error of its own size times epsilon.
    const double digits = 16 * kEpsilon * (1 + x[i] * x[i]);
    expect_near(p[i] / (std::erfc(-x[i] / std::sqrt(2)) / 2), 1, digits, "cdf against erfc");
    expect_near(back[i], x[i], 1e-9, "quantile of cdf");  // 1 - p keeps nine digits at x = 5.
    expect_near(quick_exp(19 * x[i]) / std::exp(19 * x[i]), 1, 4 * kEpsilon, "quick_exp");
    expect_near(quick_log(p[i]) / std::log(p[i]), 1, 4 * kEpsilon, "quick_log");
  }
}

void generators() {
  // Counts beyond each cut, out past the ziggurat's last layer at 4.04; five Poisson errors.
  Generator generator(1);
  Array draws(1 << 16);
  const double cuts[] = {0.5, 1, 2, 3, 3.7, 4.04, 4.5};
  const int batches = 160;
  Array above = Array::Zero(7), below = Array::Zero(7);
  for (int batch = 0; batch < batches; ++batch) {
    fill_normal(generator, draws.data(), draws.size());
    for (const double draw : draws) {
      for (int c = 0; c < 7 && std::abs(draw) > cuts[c]; ++c) ++(draw > 0 ? above : below)[c];
    }
  }
  for (int c = 0; c < 7; ++c) {
    const double expected = batches * draws.size() * std::erfc(cuts[c] / std::sqrt(2)) / 2;
    expect_near(above[c], expected, 5 * std::sqrt(expected), "upper tail count");
    expect_near(below[c], expected, 5 * std::sqrt(expected), "lower tail count");
  }
  // Every axis of 256 Sobol points has exactly one point in each of 256 cells.
  Matrix points(256, 256);
  Sobol(256, 7).fill_uniform(512, points);
  for (Index j = 0; j < points.cols(); ++j) {
    Array cells = (256 * points.col(j).array()).floor();
    std::sort(cells.begin(), cells.end());
    expect((cells == Array::LinSpaced(256, 0, 255)).all(), "Sobol strata");
  }
}

void threads() {
  const Gaussian law = correlated(6);
  const Box box(law.mean.array() - 1, law.mean.array() + 2);
  Draws one(30000, 6), four(30000, 6);
  sample_truncated(law, box, one, 3);
  sample_truncated(law, box, four, 3, Execution(4));
  expect(one == four, "draws at any thread count");
  GaussianFitOptions options;
  options.tolerance = 0.05;
  const auto fit = [&](int count) {
    return fit_gaussian(moments_of(view(one), Array(), Mask(), Execution(count)), box, options,
                        Execution(count))
        .law.cov;
  };
  expect(fit(1) == fit(4), "a fit at any thread count");
  bool stopped = false;
  try {
    for_each_chunk(1000, Execution(4), [](Index chunk) { require(chunk != 500, "stop"); });
  } catch (const std::invalid_argument&) {
    stopped = true;
  }
  expect(stopped, "an exception crosses threads");
}

class AboveParabola : public Set {
 public:
  Index dim() const override { return 2; }
  void contains(const Block& points, MaskOut inside) const override {
    inside = points.col(1).array() >= points.col(0).array().square() - 1;
  }
};

void own_set() {
  const Gaussian law = correlated(2);
  Draws rows(20000, 2);
  sample_truncated(law, AboveParabola(), rows, 0);
  const Moments moments = moments_of(view(rows));
  const GaussianFit fit = fit_gaussian(moments, AboveParabola());
  expect((moments.mean - law.mean).norm() > 0.3, "the cut biases the mean");
  expect_near((fit.law.mean - law.mean).norm(), 0, 0.08, "mean");  // Four standard errors.
  expect_near((fit.law.cov - law.cov).norm(), 0, 0.12, "covariance");
}

/// The density (1 + theta) x^theta on (0, 1).
class PowerLaw : public Family {
 public:
  Index dim() const override { return 1; }
  Index n_params() const override { return 1; }
  void statistic(const Block& points, MatrixOut out) const override { out = points.array().log(); }
  bool admits(const Vector& theta) const override { return theta[0] > -1; }
  double log_partition(const Vector& theta) const override { return -std::log1p(theta[0]); }
  Vector mean_statistic(const Vector& theta) const override {
    return -(1 + theta.array()).inverse();
  }
  Vector match_moments(const Vector& mean) const override { return -1 - mean.array().inverse(); }
  void sample(const Vector& theta, Generator& generator, MatrixOut out) const override {
    for (Index i = 0; i < out.rows(); ++i)
      out(i, 0) = std::pow(generator.uniform(), 1 / (1 + theta[0]));
  }
};

void own_family() {
  const PowerLaw family;
  const Box below_half(Vector::Zero(1), Vector::Constant(1, 0.5));
  Draws rows(5000, 1);
  sample_by_rejection(family, Vector::Ones(1), below_half, rows, 0);
  const Vector target = family.statistics(rows).colwise().mean();
  // Below one half the law is the same power law of 2 x, whose fit has a closed form.
  const double exact = -1 - 1 / (target[0] + std::log(2));
  const double stderr_of_exact = (1 + exact) / std::sqrt(5000);
  const Execution execution;
  ReweightingOptions options;
  options.rows = 5000;
  const Vector start = family.match_moments(target);
  const Vector newton =
      fit_by_reweighting(family, clouds_of(family, below_half, execution), target, start, options)
          .theta;
  expect_near(newton[0], exact, 0.3 * stderr_of_exact, "Newton");  // It aims at 0.06 of the error.
  PsgdOptions descent;
  descent.rows = 5000;
  const Projection project = box_projection(-0.9, 5);
  expect_near(fit_by_psgd(family, below_half, target, start, project, descent).theta[0], exact,
              stderr_of_exact, "PSGD");
}

void learners() {
  const Gaussian law = correlated(3);
  const Halfspace halfspace(Vector::LinSpaced(3, 1, 2), 0.5);
  Draws rows(25000, 3);
  sample_truncated(law, halfspace, rows, 0);
  const LearnedHalfspace plane =
      learn_halfspace(view(rows), moments_of(view(rows)), Vector(), Execution(2));
  // The edge is placed to a few rows in 25,000.
  expect_near((plane.normal / plane.normal[0] - halfspace.normal()).norm(), 0, 0.005, "normal");
  expect_near(plane.offset / plane.normal[0], 0.5, 0.005, "offset");

  Vector lower = Vector::Constant(3, -kInfinity);
  lower[1] = 0;
  sample_truncated(law, Box(lower, Vector::Constant(3, kInfinity)), rows, 0);
  const LearnedBox box = learn_gaussian_box(view(rows), Vector(), 0, Execution(2));
  expect(box.limits.array().isFinite().count() == 1, "one face");
  expect_near(box.limits(1, 0), 0, 0.001, "its limit");
}

void features() {
  Matrix rows(300, 4);
  Generator generator(2);
  fill_normal(generator, rows);
  const Monomials terms(4, 3);
  const Recurrence hermite = Recurrence::hermite(4, 3);
  Matrix expanded(rows.rows(), terms.size());
  terms.expand(rows, hermite, expanded);
  const Eigen::VectorXi degrees = terms.exponents().rowwise().sum();
  Vector right = Vector::Zero(3);
  for (Index t = 0; t < terms.size(); ++t) {
    if (degrees[t] > 0)
      right[degrees[t] - 1] +=
          (std::pow(expanded.col(t).sum(), 2) - expanded.col(t).squaredNorm()) / 2;
  }
  for (const auto route :
       {detect::Route::kFeatures, detect::Route::kGaussian, detect::Route::kProduct}) {
    const Vector sums = detect::Statistic(hermite, route).pair_sums(rows, Execution(3));
    expect_near((sums - right).norm() / right.norm(), 0, 1e-10,
                "pair sums against explicit features");
  }
}

}  // namespace

int main(int count, char** names) {
  const std::map<std::string, void (*)()> tests = {
      {"normal", normal},    {"generators", generators}, {"threads", threads},
      {"own_set", own_set},  {"own_family", own_family}, {"learners", learners},
      {"features", features}};
  if (count != 2 || tests.count(names[1]) == 0) return std::cerr << "usage: core_tests NAME\n", 2;
  tests.at(names[1])();
  return failures > 0;
}
