"""The truncation test: speed, false alarms, power beside rivals, and rows against dimension."""

import functools
import itertools
import tempfile
from pathlib import Path

import numpy as np
from harness import seconds, seconds_in_turn, unit
from scipy import stats
from scipy.spatial.distance import cdist, pdist
from sklearn.preprocessing import PolynomialFeatures

import untruncate as ut
from untruncate import detection

GAUSSIAN, UNIFORM, CUBE = (
    stats.norm(),
    stats.uniform(-1, 2),
    stats.rv_discrete(values=([-1, 1], [0.5, 0.5])),
)
BACKGROUNDS = {
    "Gaussian": GAUSSIAN,
    "uniform": UNIFORM,
    "cube": CUBE,
    "bits(0.1)": stats.bernoulli(0.1),
    "Poisson(2)": stats.poisson(2),
    "exponential": stats.expon(),
}


def run(report):
    speed(report)
    false_alarms(report)
    power(report)
    rows_against_dimension(report)


def draw(law, shape, rng):
    if law is CUBE:
        return 2.0 * rng.integers(2, size=shape) - 1
    return law.rvs(shape, random_state=rng)


def chunked_features(X, degree):
    expansion = PolynomialFeatures(degree).fit(X)
    return sum(expansion.transform(rows).sum(axis=0) for rows in np.array_split(X, len(X) // 250))


def speed(report):
    report.section("Detection: speed on one thread")
    rng, score = (
        np.random.default_rng(report.first_seed),
        functools.partial(detection.statistic, n_threads=1),
    )
    X = rng.normal(size=(100_000, 20))
    for order, target in (("C", 3), ("F", 1)):
        peer, ours = seconds_in_turn(
            functools.partial(PolynomialFeatures(3, order=order).fit_transform, X),
            functools.partial(ut.monomials, X, 3, n_threads=1),
        )
        report.row(
            f"monomials: times PolynomialFeatures(order={order!r})", peer / ours, at_least=target
        )
    for dim, degree in ((50, 3), (30, 4)):
        X = rng.uniform(-1, 1, size=(3000, dim))
        for name in ("gaussian", "uniform"):
            peer, ours = seconds_in_turn(
                functools.partial(chunked_features, X, degree),
                functools.partial(score, X, background=name, degree=degree),
            )
            report.row(
                f"statistic, {name} ({dim}, {degree}, 3000): times chunked features",
                peer / ours,
                at_least=30,
            )
    cube = functools.partial(score, draw(CUBE, (20_000, 256), rng), background="cube", degree=3)
    report.row("statistic, cube (256, 3, 20000): units", seconds(cube) / unit(), at_most=0.3)
    X = rng.normal(size=(10**6, 20))
    for name, law in (("stated", GAUSSIAN), ("unknown", None)):
        whole = functools.partial(ut.detect, X, background=law, degree=3, n_threads=1)
        report.row(
            f"whole test (20, 3, 1e6), {name} Gaussian: units", seconds(whole) / unit(), at_most=5
        )


def null_pvalues(mode, n_rows, dim, degree, n_runs, rng):
    law = BACKGROUNDS.get(mode, GAUSSIAN)
    for _ in range(n_runs):
        options = {"background": BACKGROUNDS.get(mode)}
        if mode == "reference":
            options = {"reference": draw(law, (n_rows, dim), rng)}
        yield ut.detect(
            draw(law, (n_rows, dim), rng), degree=degree, rng=rng, n_threads=1, **options
        ).pvalue


def false_alarms(report):
    """Pools a grid of sizes for each background, so that a few runs a size test the level well."""
    report.section("Detection: false alarms (limit: the level plus three standard errors)")
    rng = np.random.default_rng(report.first_seed)
    sizes = [(10, 2), (10, 100), (100, 20), (1000, 5), (1000, 100), (10_000, 2), (10_000, 20)]
    sizes += [(10_000, 100)] * report.full
    for mode in [*BACKGROUNDS, "unknown Gaussian", "reference"]:
        pvalues = []
        for (n_rows, dim), degree in itertools.product(sizes, (1, 2, 3, 4)):
            if mode == "unknown Gaussian" and (degree < 3 or n_rows < dim + 3):
                continue
            n_runs = (30 if n_rows <= 100 else 3) * (10 if report.full else 1)
            pvalues += null_pvalues(mode, n_rows, dim, degree, n_runs, rng)
        for level in (0.05, 0.01):
            limit = round(level + 3 * np.sqrt(level * (1 - level) / len(pvalues)), 3)
            rate = np.mean(np.array(pvalues) <= level)
            report.row(f"{mode} at {level}", rate, at_most=limit, note=f"{len(pvalues)} runs")


def along_a_direction(keep):
    def make(dim, rng):
        direction = stats.uniform_direction(dim).rvs(random_state=rng)
        return lambda x: keep(x @ direction)

    return make


def threshold(degree):
    return lambda dim, rng: detection.random_threshold(dim, degree, rng=rng).contains


def fixed(keep):
    return lambda dim, rng: keep


RADIUS, SIDE, LIMIT = (
    stats.chi2.ppf(0.9, 20),
    stats.norm.ppf(0.5 + 0.9**0.05 / 2),
    stats.norm.ppf(0.9),
)
#: Name, background, columns, rows, the mass removed, and a maker of the cut.
CUTS = [
    ("halfspace", "Gaussian", 20, 50, 0.5, along_a_direction(lambda u: u > 0)),
    ("halfspace", "Gaussian", 160, 120, 0.5, along_a_direction(lambda u: u > 0)),
    ("degree 2", "Gaussian", 20, 160, 0.5, threshold(2)),
    ("degree 3", "Gaussian", 20, 460, 0.5, threshold(3)),
    ("slab", "Gaussian", 20, 240, 0.5, along_a_direction(lambda u: np.abs(u) < 0.6745)),
    ("degree 3", "cube", 32, 620, 0.5, threshold(3)),
    ("degree 2", "uniform", 20, 150, 0.5, threshold(2)),
    ("ball", "Gaussian", 20, 100, 0.1, fixed(lambda x: (x**2).sum(axis=1) < RADIUS)),
    ("box", "Gaussian", 20, 100, 0.1, fixed(lambda x: np.abs(x).max(axis=1) < SIDE)),
    ("one column", "Gaussian", 20, 100, 0.1, fixed(lambda x: x[:, 0] < LIMIT)),
]


def cut_sample(law, shape, keep, rng):
    rows = draw(law, (3 * shape[0] + 50, shape[1]), rng)
    return rows[keep(rows)][: shape[0]]


def rival_scores(X, law, reference, epsilon):
    """Kolmogorov-Smirnov on the worst column, the energy distance, and the two-halves statistic."""
    ordered, steps = np.sort(X, axis=0), np.arange(len(X))[:, None] / len(X)
    if law is CUBE:
        distance = np.abs(X.mean(axis=0)).max()
    else:
        distance = np.abs(law.cdf(ordered) - steps - 0.5 / len(X)).max()
    energy = 2 * cdist(X, reference).mean() - pdist(X).mean()
    halves = detection.two_halves(X, background=law, degree=4, epsilon=epsilon, n_threads=1)
    return distance, energy, halves.statistic


def power(report):
    report.section("Detection: power at 0.05, degree 4 (rivals at simulated critical values)")
    rng, n_runs = np.random.default_rng(report.first_seed), 1000 if report.full else 100
    for name, background, dim, n_rows, epsilon, make_cut in CUTS:
        law, shape = BACKGROUNDS[background], (n_rows, dim)
        rivals = functools.partial(
            rival_scores, law=law, reference=draw(law, (1000, dim), rng), epsilon=epsilon
        )
        critical = np.quantile([rivals(draw(law, shape, rng)) for _ in range(n_runs)], 0.95, axis=0)
        rejections = []
        for _ in range(n_runs):
            X = cut_sample(law, shape, make_cut(dim, rng), rng)
            test = ut.detect(X, background=law, degree=4, rng=rng, n_threads=1)
            rejections.append([test.pvalue <= 0.05, *(rivals(X) > critical)])
        ours, *others = np.mean(rejections, axis=0)
        note = "KS {:.2f}, energy {:.2f}, two halves {:.2f}".format(*others)
        report.row(
            f"{background}, {name}, {dim} columns, {n_rows} rows", ours, at_least=0.9, note=note
        )


def measured_rows(dim, degree, n_runs, rng):
    """The rows at which the median z of the cut's degree is 3. It grows in step with the rows."""
    n_rows, scores = detection.rows_needed(dim, degree, power=0.5, background="cube"), []
    for _ in range(n_runs):
        X = detection.sample_cube(detection.random_threshold(dim, degree, rng=rng), n_rows, rng=rng)
        scores.append(detection.statistic(X, background="cube", degree=degree)[-1])
    return n_rows * 3 / np.median(scores)


def rows_against_dimension(report):
    from matplotlib.figure import Figure

    report.section("Detection: rows needed on the lower bound's random thresholds")
    rng, figure = np.random.default_rng(report.first_seed), Figure(layout="constrained")
    axes = figure.subplots()
    for degree, dims in (
        (1, [32, 128, 512]),
        (2, [16, 32, 64, 128]),
        (3, [16, 32, 64]),
        (4, [16, 24, 32]),
    ):
        rows = [measured_rows(dim, degree, 100 if report.full else 30, rng) for dim in dims]
        slope = np.polyfit(np.log(dims), np.log(rows), 1)[0]
        note = f"law {degree / 2}; rows " + ", ".join(f"{n:.0f}" for n in rows)
        report.row(f"degree {degree}: exponent over columns {dims}", slope, note=note)
        (points,) = axes.loglog(dims, rows, "o", label=f"degree {degree}")
        axes.loglog(
            dims, rows[-1] * (np.array(dims) / dims[-1]) ** (degree / 2), c=points.get_color()
        )
    axes.set(xlabel="columns n", ylabel="rows for a median z of 3", title="Lines: $n^{k/2}$")
    axes.legend()
    path = Path(tempfile.gettempdir(), "untruncate_rows_needed.png")
    figure.savefig(path)
    print(f"  plot: {path}")
