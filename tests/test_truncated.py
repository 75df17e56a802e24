"""Truncated Gaussians in several dimensions."""

import numpy as np
import pytest
from scipy import integrate, stats

import untruncate as ut


def equicorrelated(dim, rho):
    return ut.Gaussian(np.zeros(dim), rho + (1 - rho) * np.eye(dim))


def orthant_by_quadrature(dim, rho, limit, inner):
    """E[inner; all x >= limit]. Given their common factor the columns are independent above a."""

    def integrand(factor):
        a = (limit - np.sqrt(rho) * factor) / np.sqrt(1 - rho)
        return stats.norm.pdf(factor) * stats.norm.sf(a) ** dim * inner(factor, a)

    return integrate.quad(integrand, -10, 25, epsabs=0, epsrel=1e-10, points=range(0, 12, 2))[0]


def test_box_moments_match_the_reference(reference):
    right = reference["box_moments"]
    given = right["input"]
    truncated = ut.Truncated(
        ut.Gaussian(given["mean"], given["cov"]),
        ut.Box(np.array(given["lower"], float), given["upper"]),
    )
    # In two dimensions the product rule is good to about 1e-7.
    assert truncated.mass == pytest.approx(right["mass"], rel=1e-6)
    np.testing.assert_allclose(truncated.mean, right["mean"], atol=1e-6)
    np.testing.assert_allclose(truncated.cov, right["cov"], atol=1e-6)


@pytest.mark.parametrize(
    ("dim", "rho", "limit"), [(2, 0.98, 0), (3, 0.5, 5), (8, 0.5, -1), (8, 0.3, 3), (30, 0.5, 1.5)]
)
def test_orthants_at_any_mass(dim, rho, limit):
    truncated = ut.Truncated(equicorrelated(dim, rho), ut.Box(limit), tolerance=1e-4)
    mass = orthant_by_quadrature(dim, rho, limit, lambda factor, a: 1)
    assert abs(truncated.mass - mass) < 6 * truncated.mass_error + 1e-7 * mass  # Errors have 7 df.
    assert truncated.mass_error < 1e-3 * mass

    def column_mean(factor, a):
        return np.sqrt(rho) * factor + np.sqrt(1 - rho) * np.exp(
            stats.norm.logpdf(a) - stats.norm.logsf(a)
        )

    mean = orthant_by_quadrature(dim, rho, limit, column_mean) / mass
    assert np.all(np.abs(truncated.mean - mean) < 8 * truncated.mean_error + 1e-6)
    draws = truncated.sample(40_000, rng=0)
    assert draws.min() >= limit
    # Unrejected tilted proposals miss this by many standard errors.
    assert abs(stats.ttest_1samp(draws.mean(axis=1), mean).statistic) < 4.5


def test_a_far_halfspace_leaves_the_other_directions_alone():
    law, normal = equicorrelated(4, 0.4), np.array([1.0, -2, 0.5, 1])
    sd = np.sqrt(normal @ law.cov @ normal)
    truncated = ut.Truncated(law, ut.Halfspace(normal, 50 * sd))
    assert truncated.log_mass == pytest.approx(stats.norm.logsf(50), rel=1e-13)
    draws = truncated.sample(100_000, rng=0)
    heights, slope = draws @ normal / sd, law.cov @ normal / sd
    assert stats.kstest(heights, stats.truncnorm(50, np.inf).cdf).pvalue > 1e-4
    assert (
        stats.kstest(
            draws[:, 0] - slope[0] * heights, stats.norm(0, np.sqrt(1 - slope[0] ** 2)).cdf
        ).pvalue
        > 1e-4
    )


def test_a_small_distant_ball():
    truncated = ut.Truncated(equicorrelated(3, 0), ut.Ellipsoid([8, 0, 0], radius=0.5))
    assert truncated.mass == pytest.approx(
        stats.ncx2.cdf(0.25, 3, 64), rel=6 * truncated.log_mass_error
    )
    radii = ((truncated.sample(3000, rng=0) - [8, 0, 0]) ** 2).sum(axis=1)
    assert (
        stats.kstest(radii, lambda r: stats.ncx2.cdf(r, 3, 64) / stats.ncx2.cdf(0.25, 3, 64)).pvalue
        > 1e-4
    )


def test_gibbs_agrees_with_exact_draws_in_a_polytope_of_many_faces():
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    normals = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(12)])
    truncated = ut.Truncated(
        equicorrelated(3, 0.5), ut.Polytope(normals, normals @ [4, -1, 0] - 0.5)
    )
    exact, chain = (
        truncated.sample(20_000, rng=0, method=method, thin=5) for method in ("exact", "gibbs")
    )
    assert truncated.survival_set.shrunk(-1e-9, exact).contains(chain).all()
    assert stats.ks_2samp(exact, chain).pvalue.min() > 1e-4


def test_column_order_does_not_matter():
    rng = np.random.default_rng(3)
    root, lower, order = rng.standard_normal((6, 9)), rng.uniform(-3, 0, 6), rng.permutation(6)
    cov = root @ root.T
    first = ut.Truncated(ut.Gaussian(0, cov), ut.Box(lower, lower + 5))
    second = ut.Truncated(
        ut.Gaussian(0, cov[np.ix_(order, order)]), ut.Box(lower[order], lower[order] + 5)
    )
    # Far below the integration error: the very same points are used.
    assert first.mass == pytest.approx(second.mass, rel=1e-10)
    np.testing.assert_allclose(first.mean[order], second.mean, atol=1e-10)


@pytest.mark.parametrize(
    "within", [ut.Box(-1, 1.5), ut.Box(2), ut.Halfspace(np.ones(5), 3), ~ut.Ellipsoid(np.zeros(5))]
)
def test_threads_do_not_change_results(within):
    one, many = (
        ut.Truncated(equicorrelated(5, 0.3), within, tolerance=1e-4, n_threads=count)
        for count in (1, 3)
    )
    assert np.array_equal(one.sample(30_000, rng=7), many.sample(30_000, rng=7))
    assert np.array_equal(one.cov, many.cov)
    assert not np.array_equal(one.sample(5, rng=7), one.sample(5, rng=8))


@pytest.mark.parametrize(
    "within",
    [
        ut.Halfspace([1, 0], 1) & ut.Halfspace([-1, 0], 1),
        ut.Polytope([[1, 0], [0, 1], [-1, -1]], [1, 1, 0]),
        ut.Oracle(lambda x: x[:, 0] > 9),
        ut.PolynomialSet({(0, 0): -1}),
    ],
)
def test_an_unreachable_set_ends_in_an_error(within):
    truncated = ut.Truncated(equicorrelated(2, 0), within, tolerance=1e-3)
    for use in (lambda: truncated.sample(10, rng=0), lambda: truncated.mass):
        with pytest.raises(ut.EstimationError, match="acceptance rate"):
            use()


def test_log_density_matches_scipy():
    law, points = equicorrelated(3, 0.5), np.array([[0.1, 0.2, 2.0], [-0.1, 1, 1]])
    right = stats.multivariate_normal(law.mean, law.cov).logpdf(points[0]) + np.log(
        4
    )  # Mass 1/(d+1).
    np.testing.assert_allclose(
        ut.Truncated(law, ut.Box(0)).logpdf(points), [right, -np.inf], rtol=1e-5
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ut.Gaussian([0, 0], np.diag([1, -1])), "not positive definite"),
        (lambda: ut.Gaussian([0, 0], [[1, 0.5], [0, 1]]), "not symmetric"),
        (
            lambda: ut.Truncated(ut.Gaussian([0, 0]), ut.Box([0, 0, 0])),
            "dimension 2, but the set has dimension 3",
        ),
        (lambda: ut.Gaussian().sample(-1), "n must be at least 0"),
        (lambda: ut.Gaussian().sample(10**12), "exceed the limit"),
        (lambda: ut.Truncated(ut.Gaussian([0, 0]), ut.Box(0)).cdf(0), "one-dimensional"),
        (
            lambda: ut.Truncated(ut.Gaussian([0, 0]), ut.Ellipsoid([0, 0])).sample(
                1, method="gibbs"
            ),
            "flat faces",
        ),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("shape", ["box", "polytope"])
@pytest.mark.parametrize("reach", [1.2, 2.0], ids=["tilted", "plain"])
@pytest.mark.parametrize("banded", [True, False])
def test_draws_made_in_stages_agree_with_numpy_rejection(shape, reach, banded):
    rng, dim, faces = np.random.default_rng(0), 22, 19
    lags, factor = np.abs(np.subtract.outer(*[np.arange(dim)] * 2)), rng.normal(size=(dim, 2 * dim))
    law = ut.Gaussian(rng.normal(size=dim), 0.6**lags if banded else factor @ factor.T)
    points = rng.multivariate_normal(law.mean, law.cov, 300_000)
    normals = np.eye(faces, dim) if shape == "box" else rng.normal(size=(faces, dim))
    forms = points @ normals.T
    lower, upper = forms.mean(axis=0) + np.outer([-reach, reach + 0.5], forms.std(axis=0))
    within = ut.Polytope(np.vstack([normals, -normals]), np.append(lower, -upper))
    expected = points[((forms >= lower) & (forms <= upper)).all(axis=1)][:20_000]
    draws = ut.Truncated(law, within).sample(20_000, rng=0)
    views = np.vstack([normals, rng.normal(size=(10, dim))]).T
    # The 8 cases make 232 comparisons, so a sound sampler fails once in 400.
    assert stats.ks_2samp(draws @ views, expected @ views, method="asymp").pvalue.min() > 1e-5


@pytest.mark.parametrize("tilt", [1e-6, 1e-4, 1e-2])
def test_nearly_parallel_faces_are_fitted_like_a_slab(tilt):
    law, wedge = equicorrelated(2, 0), ut.Polytope([[1, 0], [-1, tilt]], [-0.7, -1.5])
    rows = ut.Truncated(law, wedge).sample(3000, rng=0)
    rows = rows[rows[:, 0] < 1.5]
    slab = ut.fit(rows, within=ut.Box([-0.7, None], [1.5, None]))
    fit = ut.fit(rows, within=wedge)
    # The Monte Carlo error is under 0.07 standard errors, and the tilt moves a fit by under 0.15.
    assert (np.abs(fit.params - slab.params) < 0.3 * slab.stderr).all()
    exact = stats.norm.cdf(1.5 / np.hypot(1, tilt)) - stats.norm.cdf(-0.7)
    assert ut.Truncated(law, wedge).mass == pytest.approx(exact, rel=1e-4)
