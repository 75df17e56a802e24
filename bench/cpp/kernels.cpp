// Each kernel on one thread, after the three limits that bound them: the generator, GEMM and
// memory.
#include <benchmark/benchmark.h>

#include <untruncate/untruncate.hpp>

namespace {

using namespace untruncate;
using benchmark::State;

/// Runs `work`, and reports `amount` per run under `unit` as a rate.
template <class Work>
void measure(State& state, const char* unit, double amount, Work work) {
  for (auto _ : state) work(), benchmark::ClobberMemory();
  state.counters[unit] = benchmark::Counter(amount, benchmark::Counter::kIsIterationInvariantRate);
}

Matrix normals(Index rows, Index cols) {
  Matrix values(rows, cols);
  Generator generator(0);
  fill_normal(generator, values);
  return values;
}

Gaussian banded(Index dim) {
  Gaussian law = Gaussian::standard(dim);
  for (Index i = 0; i < law.cov.size(); ++i)
    law.cov(i) = std::pow(0.5, std::abs(i % dim - i / dim));
  return law;
}

/// Cuts every column on both sides, keeping about `mass`.
Box box_of_mass(Index dim, double mass) {
  const double reach = normal_quantile(0.5 + std::pow(mass, 1.0 / dim) / 2);
  return Box(Vector::Constant(dim, -reach), Vector::Constant(dim, reach));
}

Moments moments_in(const Gaussian& law, const Set& set, Index count) {
  Draws rows(count, law.dim());
  sample_truncated(law, set, rows, 0);
  return moments_of(row_major(rows.data(), count, law.dim()));
}

void LimitGenerator(State& state) {
  Matrix out(kBlockRows, 10);
  Generator generator(0);
  measure(state, "normals", out.size(), [&] { fill_normal(generator, out); });
}

void LimitGemm(State& state) {
  const Matrix a = normals(384, 384);
  Matrix product(384, 384);
  measure(state, "flops", 2 * std::pow(384.0, 3), [&] { product.noalias() = a * a; });
}

void LimitMemory(State& state) {
  const Matrix from = normals(1000000, 20);
  Matrix to = from;
  measure(state, "bytes", 8.0 * from.size(), [&] { to = from; });
}

void RejectionSampling(State& state) {
  const Index dim = state.range(0);
  const Gaussian law = banded(dim);
  const Box box = box_of_mass(dim, 0.3);
  Draws out(20000, dim);
  const double mass = std::exp(truncated_moments(law, box, {1e-3}).log_mass);
  measure(state, "normals", out.size() / mass, [&] { sample_truncated(law, box, out, 0); });
}

void TiltedSampling(State& state) {
  const Index dim = state.range(0);
  const Gaussian law = banded(dim);
  const Box box = box_of_mass(dim, 1e-6);
  Draws out(20000, dim);
  measure(state, "draws", out.rows(), [&] { sample_truncated(law, box, out, 0); });
}

void SufficientStatistics(State& state) {
  const Index dim = state.range(0), rows = 20000000 / dim;
  const Matrix transposed = normals(dim, rows);
  measure(state, "bytes", 8.0 * transposed.size(), [&] {
    benchmark::DoNotOptimize(moments_of(row_major(transposed.data(), rows, dim)).weight);
  });
}

void Gradient(State& state) {
  const Index dim = state.range(0), points = 32768;
  const GaussianFamily family(dim);
  const TiltedCloud cloud(
      family, Cloud::from_log_weights(normals(points, dim), Array::Zero(points)), Execution());
  const Vector move = 0.01 * normals(family.n_params(), 1);
  Vector gradient;
  measure(state, "flops", 3.0 * points * dim * dim,
          [&] { cloud.cumulant(move, gradient, nullptr); });
}

void NewtonFit(State& state) {
  const Index dim = state.range(0);
  const Box box = box_of_mass(dim, 0.3);
  const Moments moments = moments_in(banded(dim), box, 10000);
  measure(state, "fits", 1, [&] { benchmark::DoNotOptimize(fit_gaussian(moments, box).loglik); });
}

void PsgdLoop(State& state) {
  const Index dim = state.range(0);
  const GaussianFamily family(dim);
  const Halfspace set(Vector::Ones(dim), 0);
  const Moments moments = moments_in(Gaussian::standard(dim), set, 10000);
  const Vector target = family.statistic_of({moments.mean, moments.cov()}),
               start = family.match_moments(target);
  PsgdOptions options;
  options.rows = 10000, options.repeats = 1, options.batch_size = 128, options.steps = 500;
  const Projection project = gaussian_parameter_set(dim, start, options.min_mass);
  measure(state, "steps", 500, [&] {
    benchmark::DoNotOptimize(fit_by_psgd(family, set, target, start, project, options).steps);
  });
}

void HalfspaceLearner(State& state) {
  const Index dim = state.range(0);
  Draws draws(200000, dim);
  sample_truncated(banded(dim), Halfspace(Vector::Ones(dim), 0), draws, 0);
  const Rows rows = row_major(draws.data(), draws.rows(), dim);
  const Moments moments = moments_of(rows);
  measure(state, "rows", rows.rows(),
          [&] { benchmark::DoNotOptimize(learn_halfspace(rows, moments).strays); });
}

void MonomialExpansion(State& state) {
  const Monomials terms(state.range(0), state.range(1));
  const Matrix rows = normals(10000, terms.dim());
  Matrix out(rows.rows(), terms.size());
  measure(state, "bytes", 8.0 * out.size(), [&] { expand_rows(terms, rows, out, Execution()); });
}

void UStatistic(State& state, detect::Route route) {
  const Index dim = state.range(0), degree = state.range(1);
  const Matrix rows = normals(3000, dim);
  const detect::Statistic statistic(Recurrence::hermite(dim, degree), route);
  // A multiply and an add per feature and row, or per column and pair of rows.
  const double flops = route == detect::Route::kFeatures ? 2 * 3000 * count_monomials(dim, degree)
                                                         : 3000.0 * 3000 * dim;
  measure(state, "flops", flops,
          [&] { benchmark::DoNotOptimize(statistic.pair_sums(rows, Execution()).sum()); });
}

BENCHMARK(LimitGenerator);
BENCHMARK(LimitGemm);
BENCHMARK(LimitMemory);
BENCHMARK(RejectionSampling)->Arg(10)->Arg(50);
BENCHMARK(TiltedSampling)->Arg(10)->Arg(50);
BENCHMARK(SufficientStatistics)->Arg(2)->Arg(20)->Arg(200);
BENCHMARK(Gradient)->Arg(10)->Arg(50);
BENCHMARK(NewtonFit)->Arg(2)->Arg(5)->Arg(10);
BENCHMARK(PsgdLoop)->Arg(2)->Arg(10);
BENCHMARK(HalfspaceLearner)->Arg(5)->Arg(50);
BENCHMARK(MonomialExpansion)->Args({20, 3});
BENCHMARK_CAPTURE(UStatistic, features, detect::Route::kFeatures)->Args({50, 3});
BENCHMARK_CAPTURE(UStatistic, gaussian_pairs, detect::Route::kGaussian)->Args({30, 4});

}  // namespace
