"""The gate likelihood's kernels, against plain NumPy and closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import untruncate as ut
from untruncate._native import core
from untruncate.learners.gates import hermite
from untruncate.learners.gates.directions import extend_directions
from untruncate.learners.gates.holes import HoleFinder
from untruncate.learners.gates.model import Gate, Shapes
from untruncate.learners.gates.rows import LearningRows
from untruncate.learners.gates.space import GaussianSpace
from untruncate.learners.gates.stage import Priors, Stage


def stage_of(rows):
    return Stage(GaussianSpace(rows), LearningRows.exact(rows), seed=0)


@given(dim=st.integers(1, 4), degree=st.integers(1, 5), seed=st.integers(0, 99))
def test_hermite_gates_equal_their_plain_polynomials(dim, degree, seed):
    rng = np.random.default_rng(seed)
    coefficients = rng.standard_normal(hermite.count_terms(dim, degree))
    points = rng.standard_normal((20, dim + 1))
    values = core.gate_values([(coefficients, 0)], points[:, :dim], 1)[:, 0]
    powers = hermite.to_monomials(coefficients, dim, degree)
    np.testing.assert_allclose(ut.monomials(points[:, :dim], degree) @ powers, values, atol=1e-9)
    wider = hermite.embedded(coefficients, dim, dim + 1, degree)
    np.testing.assert_allclose(core.gate_values([(wider, 0)], points, 1)[:, 0], values, atol=1e-9)


def test_spheres_are_squared_distances():
    centres, points = np.split(np.random.default_rng(0).standard_normal((9, 3)), [2])
    values = core.gate_values([(probe, 0) for probe in hermite.spheres(centres).T], points, 1)
    np.testing.assert_allclose(values, np.sum((points[:, None] - centres) ** 2, axis=2))


def test_a_point_is_lost_when_all_gates_of_some_hole_are_shut():
    rng = np.random.default_rng(0)
    planes, points = rng.standard_normal((3, 3)), rng.standard_normal((50, 2))
    shut = special.expit(-(planes[:, 0] + points @ planes[:, 1:].T))
    kept = core.selection_probability(list(zip(planes, [0, 1, 1], strict=True)), points, 1)
    np.testing.assert_allclose(kept, (1 - shut[:, 0]) * (1 - shut[:, 1] * shut[:, 2]))


def test_a_proposal_integrates_other_members():
    family = core.GaussianFamily(2)
    wide, near, target = (
        family.natural(core.Gaussian(np.array(mean), variance * np.eye(2)))
        for mean, variance in (([0.0, 0], 2.0), ([1.0, 0], 1.0), ([0.7, 0.2], 1.2))
    )
    points, log_weights = core.draw_proposal(family, [wide, near], 1 << 13, 0, 1)
    weights = np.exp(
        log_weights + family.statistics(points) @ target - family.log_partition(target)
    )
    # Sobol points on a smooth integrand: far inside the 1e-2 of as many random ones.
    np.testing.assert_allclose([weights.sum(), *weights @ points], [1, 0.7, 0.2], atol=1e-3)


@pytest.fixture(scope="module")
def logistic_stage():
    rng = np.random.default_rng(0)
    draws = rng.standard_normal((8000, 3))
    return stage_of(draws[rng.random(8000) < special.expit((draws[:, 0] + draws[:, 1]) / 0.2)])


def gain_by_quadrature(stage, theta, plane, direction, priors):
    """The likelihood of one linear gate on one direction, written out."""
    law, u = core.GaussianFamily(1).law(theta), stage.rows @ direction
    population = stats.norm(law.mean[0], np.sqrt(law.cov[0, 0]))
    grid = np.linspace(-15, 15, 6001)
    mass = np.trapezoid(population.pdf(grid) * special.expit(plane[0] + plane[1] * grid), grid)
    ratio = special.expit(plane[0] + plane[1] * u) / mass + priors.stray_share
    laws = np.mean(population.logpdf(u) - stats.norm.logpdf(u)) * (stage.n + priors.prior_rows)
    return laws + np.log(ratio / (1 + priors.stray_share)).sum()


def test_the_fit_is_a_maximum_of_the_likelihood_written_out(logistic_stage):
    stage, priors = logistic_stage, Priors(restraint=1e-4)
    start = stage.plain_model(np.array([[0.8], [0.6], [0.0]]))
    model = stage.fit(start.with_gates([Gate(np.array([3.0, 2.0]), 1, 0)]), 1, priors=priors)
    best = np.concatenate([model.theta, model.gates[0].coefficients, model.directions[:, 0]])

    def gain(x):
        return gain_by_quadrature(stage, x[:2], x[2:4], x[4:] / np.linalg.norm(x[4:]), priors)

    # The mass is integrated to about 1e-4, and enters once per row.
    assert model.gain == pytest.approx(gain(best), abs=0.5)
    for nudge in np.diag([0.05, 0.02, 0.4, 0.4, 0.04, 0.04, 0.04]):
        assert max(gain(best + nudge), gain(best - nudge)) < gain(best)


def test_pursuit_finds_the_rules_directions_in_wide_data():
    rng = np.random.default_rng(1)
    draws = rng.standard_normal((30_000, 20))
    stage = stage_of(draws[draws[:, 2] > draws[:, 0] * draws[:, 1]])
    found = extend_directions(stage.rows, np.empty((20, 0)), rng, 1)
    np.testing.assert_allclose(found.T @ found, np.eye(3), atol=1e-9)
    assert np.linalg.svd(found[:3], compute_uv=False).min() > 0.95
    assert extend_directions(stage_of(draws).rows, np.empty((20, 0)), rng, 1).shape == (20, 0)


def test_a_ball_takes_every_direction_though_none_shows_alone():
    rng = np.random.default_rng(2)
    draws = rng.standard_normal((4000, 14))
    stage = stage_of(draws[np.sum(draws**2, axis=1) < 16])
    assert extend_directions(stage.rows, np.empty((14, 0)), rng, 1).shape == (14, 14)


def test_a_new_hole_starts_in_the_gap_and_nowhere_in_complete_rows():
    rng = np.random.default_rng(3)
    draws = rng.standard_normal((10_000, 1))

    def starts(stage):
        return HoleFinder.at(stage, stage.plain_model(np.eye(1)), rng, 1).starts(
            Shapes(max_degree=1)
        )

    assert starts(stage_of(draws)) == []
    stage = stage_of(draws[abs(draws[:, 0] - 0.5) > 0.1])
    (start,) = starts(stage)
    ends = [-gate.coefficients[0] / gate.coefficients[1] for gate in start.gates]
    # To a bin or so.
    np.testing.assert_allclose(
        ends, stage.space.standardise(np.array([[0.4], [0.6]]))[:, 0], atol=0.05
    )
