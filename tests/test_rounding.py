"""Fits to rounded values."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import untruncate as ut
from untruncate.families import Settings
from untruncate.learners.halfspace import best_plane
from untruncate.sample import Sample

LAW = ut.Gaussian([65.3, 11.5], [[6.25, 0.9], [0.9, 0.3]])
STEP = np.array([1, 0.2])


@pytest.mark.parametrize(
    "within", [ut.Box(66), ut.Box(65.5), "box", "halfspace", lambda x: x[:, 0] >= 66]
)
def test_whole_numbers_kept_from_66(within):
    x = np.round(np.random.default_rng(0).normal(65.5, 2.5, 2_000_000))
    fit = ut.fit(x[x >= 66], within=within)
    # Four standard errors. The continuous likelihood gives 65.76 and 2.41.
    assert fit.mean[0] == pytest.approx(65.5, abs=0.05)
    assert fit.cov[0, 0] ** 0.5 == pytest.approx(2.5, abs=0.02)
    assert fit.mass == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("step", [0.1, 0.4, 0.8])
def test_matches_the_exact_interval_likelihood(step):
    cells = np.round(np.random.default_rng(1).normal(0.1, 1, 40_000) / step)
    values, counts = np.unique(cells[cells >= 0] * step, return_counts=True)

    def loss(p):
        cell = stats.norm.sf(values - step / 2, *p) - stats.norm.sf(values + step / 2, *p)
        return -counts @ np.log(cell / stats.norm.sf(-step / 2, *p))

    mean, sd = optimize.minimize(loss, [0, 1], method="Nelder-Mead", tol=1e-9).x
    fit = ut.fit(values, within=ut.Box(0), freq_weights=counts)
    assert fit.resolution[0] == step
    # The fit is exact up to terms in step**4; ignoring the rounding is off by about step**2 / 4.
    np.testing.assert_allclose(fit.params, [mean, sd**2], atol=0.02 * step**4 + 1e-5)


@pytest.mark.parametrize("cut_first", [False, True])
@pytest.mark.parametrize(
    ("shape", "truth"),
    [
        ("box", ut.Box([64.8, 11.15])),
        ("halfspace", ut.Halfspace([1, 3.7], 107.3)),
        ("halfspace", ut.Halfspace([1, 5], 122)),
    ],
)
def test_a_learned_edge_whether_rounding_came_before_or_after_it(shape, truth, cut_first):
    exact = LAW.sample(100_000, rng=0)
    rounded = np.round(exact / STEP) * STEP
    fit = ut.fit(rounded[truth.contains(exact if cut_first else rounded)], within=shape)
    assert np.array_equal(fit.resolution, STEP)
    assert np.all(np.abs(fit.params - LAW.parameters()) < 4 * fit.stderr)
    assert fit.stderr.iloc[0] < 0.1
    assert fit.mass == pytest.approx(
        truth.contains(exact if cut_first else rounded).mean(), abs=0.03
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rows_at_a_computed_limit_are_inside(dtype):
    tenths = np.round(np.random.default_rng(0).normal(44, 5, 3000))
    x = (tenths[tenths >= 43] / 10).astype(dtype)
    fit = ut.fit(x, within=ut.Box(4.2 + 0.1))
    assert fit.n_rows == len(x)
    assert fit.resolution[0] == 0.1


@pytest.mark.filterwarnings("ignore::untruncate.MisfitWarning")
@pytest.mark.parametrize("within", ["auto", None])
@pytest.mark.parametrize(
    "shares", [[0.97, 0.02, 0.007, 0.003], [0.9, 0.07, 0.02, 0.01], [0.01, 0.01, 0.96, 0.01, 0.01]]
)
def test_a_count_of_rare_events_is_not_a_rounded_measure(shares, within):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.choice(len(shares), 5000, p=shares), rng.normal(size=5000)])
    fit = ut.fit(rows, within=within)
    assert not fit.resolution.any()
    np.testing.assert_allclose(fit.cov, np.cov(rows.T, bias=True), atol=1e-12)


def test_exact_values_and_uneven_grids_get_no_step(data_dir):
    scores = pd.read_csv(data_dir / "ucla_achievement.csv").query("in_ucla == 1").achiv
    assert not ut.fit(scores, within=ut.Box(40)).resolution.any()
    assert not ut.fit(LAW.sample(5000, rng=0), within=None).resolution.any()


@pytest.mark.parametrize(
    "rule",
    [
        "height_in >= 66",
        "height_in <= 65",
        "height_in >= 65 and finger_cm >= 11.4",
        "finger_cm >= 11.6",
    ],
)
def test_macdonell_cut_by_an_unknown_box(data_dir, rule):
    whole = pd.read_csv(data_dir / "macdonell.csv")
    kept = whole.query(rule)
    fit = ut.fit(kept, within="box")
    before, after = (
        np.linalg.norm((mean - whole.mean()) / whole.std()) for mean in (kept.mean(), fit.mean)
    )
    assert after < 0.5 * before


@pytest.mark.parametrize("within", ["box", "halfspace", "auto"])
def test_strays_on_a_coarse_grid_do_not_hide_the_edge(within):
    values = np.round(np.random.default_rng(0).normal(size=2_000_000) / 0.35) * 0.35
    recorded = values[(values > 1.2) | (np.arange(len(values)) < 250)]
    fit = ut.fit(np.append(recorded, -999), within=within)
    assert abs(fit.mean[0]) < 4 * fit.stderr.iloc[0] and len(fit.strays) > 200


@pytest.mark.parametrize("seed", range(4))
def test_a_box_cut_before_coarse_rounding_stays_a_box(seed):
    population = np.random.default_rng(seed).normal(size=(20_000, 2))
    fit = ut.fit(np.round(population[(population > 0.45).all(axis=1)] / 0.4) * 0.4)
    assert isinstance(fit.survival_set, ut.Box)
    assert np.abs(fit.mean / fit.stderr.iloc[:2]).max() < 4


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("filled", [0.15, 0.4, 0.7])
def test_auto_finds_a_cut_before_rounding_however_full_its_cell(filled, side):
    population = np.random.default_rng(1).normal(size=(30_000, 2))
    kept = population[side * population[:, 0] > (2.5 - filled) * 0.2]
    fit = ut.fit(np.round(kept / 0.2) * 0.2)
    assert isinstance(fit.survival_set, ut.Box)
    assert np.abs(fit.mean / fit.stderr.iloc[:2]).max() < 4


def test_a_plane_can_rest_on_more_tied_rows_than_it_looks_at():
    # Whether rounding error puts all of them beyond its reach differs from seed to seed.
    for seed in range(60):
        rng = np.random.default_rng(seed)
        sample = Sample.plain(
            0.3 * rng.integers(1, 5, (50_000, 2)) + rng.normal(size=2), ("a", "b")
        )
        for start in ([-1, 1e-14], [1, 1e-14], [-1, 0.0]):
            plane, strays = best_plane(sample, Settings(), np.array(start), first_share=0.005)
            assert strays == 0 and sample.inside(plane.survival_set).all()
