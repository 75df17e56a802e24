"""Where new gates start: places where a model has mass and the rows have little.

A probe is a polynomial. The rows and the model are binned along it, and a run of bins is a gap
if it lacks enough rows to pay for a gate.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from untruncate._arrays import Floats
from untruncate._native import core
from untruncate.expansion import monomials
from untruncate.learners.gates import hermite
from untruncate.learners.gates.model import Gate, Model, Shapes, coefficient_penalty
from untruncate.learners.gates.stage import Stage
from untruncate.sample import Moments

#: An empty range has under a third of its rows, a thin one under two thirds.
_ROW_COSTS = (3.0, 1.5)
#: Chance makes thin ranges more often, so they must lack this many times more rows.
_THIN_DOUBT = 3.0
_LOWER, _MIDDLE, _UPPER = range(3)
_START_SOFTNESS, _PATCH_SOFTNESS = 0.15, 0.02
#: The rows that a ball must lack to be left out of the working set.
_LEAST_PATCH = 5.0
#: In up to this many directions, a few dozen random planes include one near any face.
_COVERED_DIRECTIONS = 3


@dataclass(frozen=True)
class _Scan:
    """The gaps along some probes of one kind."""

    degree: int
    #: Planes' normals or spheres' centres, to tell similar probes apart.
    places: Floats
    probes: Floats
    #: By row cost, probe and part of the range: lower end, upper end and rows lacking.
    gaps: Floats
    #: Whether the probes are squared distances. Otherwise their gradients are about one.
    radial: bool = False

    def distance(self, level: float) -> float:
        return float(np.sqrt(max(level, 0.01)) if self.radial else level)


def distinct_leaders(deficits: Floats, places: Floats, least: float, count: int) -> list[int]:
    """Up to `count` of the largest deficits, of at least `least`, whose places lie apart."""
    chosen: list[int] = []
    for index in np.argsort(-deficits, kind="stable"):
        if deficits[index] < least or len(chosen) == count:
            break
        if all(np.linalg.norm(places[index] - places[other]) > 0.8 for other in chosen):
            chosen.append(index)
    return chosen


def _side(scan: _Scan, probe: int, level: float, softness: float, hole: int) -> Gate:
    """Open where the probe is above `level`, or below it if `softness` is negative."""
    coefficients = scan.probes[:, probe] - level * np.eye(len(scan.probes), 1)[:, 0]
    steepness = 2 * scan.distance(level) if scan.radial else 1
    return Gate(coefficients / (steepness * softness), scan.degree, hole)


def _gates_around(scan: _Scan, gaps: Floats, least: float, hole: int) -> Iterator[list[Gate]]:
    """A gate for each of the emptiest tails, and a pair for the emptiest middle."""
    side = partial(_side, scan, hole=hole)
    # A plane's upper tail is its mirror image's lower tail; a sphere's two tails are unrelated.
    mirrored = np.vstack([scan.places, scan.places + 10 if scan.radial else -scan.places])
    for index in distinct_leaders(gaps[:, [_LOWER, _UPPER], 2].T.ravel(), mirrored, least, 3):
        upper, probe = divmod(index, len(scan.places))
        if upper:
            yield [side(probe, gaps[probe, _UPPER, 0], -_START_SOFTNESS)]
        else:
            yield [side(probe, gaps[probe, _LOWER, 1], _START_SOFTNESS)]
    for probe in distinct_leaders(gaps[:, _MIDDLE, 2], scan.places, least, 1):
        low, high = gaps[probe, _MIDDLE, :2]
        softness = float(np.clip((scan.distance(high) - scan.distance(low)) / 6, 1e-3, 0.1))
        yield [side(probe, low, -softness), side(probe, high, softness)]


class HoleFinder:
    """Compares one model with the rows. A gap must lack `doubt` more rows than a gate costs."""

    def __init__(
        self,
        model: Model,
        rows: Floats,
        cloud: tuple[Floats, Floats],
        rng: np.random.Generator,
        n_threads: int,
        doubt: float = 0,
    ) -> None:
        """`cloud` holds points and weights for the model's law, placed as `rows` are."""
        self._model, self._rng, self._n_threads = model, rng, n_threads
        self._rows, (self._points, self._weights) = rows, cloud
        self._least = coefficient_penalty(len(rows)) * (model.dim + 1) / 2 + 5 + doubt

    @staticmethod
    def at(
        stage: Stage, model: Model, rng: np.random.Generator, n_threads: int, doubt: float = 0
    ) -> HoleFinder:
        cloud = stage.cloud(model, n_threads)
        return HoleFinder(model, stage.inputs(model), cloud, rng, n_threads, doubt)

    def starts(self, shapes: Shapes) -> list[Model]:
        """Models with one more hole, flat or curved."""
        model, dim, rng = self._model, self._model.dim, self._rng
        if len(model.gates) >= shapes.max_gates:
            return []
        scans = []
        if shapes.allows_gate(1, dim):
            normals = rng.standard_normal((min(16 * (dim - 1), 64), dim))
            normals = np.vstack([np.eye(dim), normals])
            if dim > _COVERED_DIRECTIONS:
                normals = np.vstack([normals[:dim], self._towards_missing_mass(normals[dim:])])
            scans.append(self._zoomed(self._scan(normals, radial=False)))
        if shapes.allows_gate(2, dim):
            radii = rng.uniform(0.5, 2, (min(16 * dim, 64), 1)) * min(1, np.sqrt(3 / dim))
            centres = np.vstack([np.zeros(dim), radii * rng.standard_normal((len(radii), dim))])
            scans.append(self._zoomed(self._scan(centres, radial=True)))
            scans += [self._scan_quadrics()] if dim > 1 else []
        starts = []
        for scan in scans:
            empty, thin = scan.gaps
            holes = list(_gates_around(scan, empty, self._least, model.n_holes))
            holes = holes or list(
                _gates_around(scan, thin, _THIN_DOUBT * self._least, model.n_holes)
            )
            faces = [gates[0] for gates in holes if len(gates) == 1 and scan.degree == 1]
            if len(faces) > 1 and dim > _COVERED_DIRECTIONS:
                # Many faces are found sooner a few at a time.
                holes.append([replace(face, hole=face.hole + at) for at, face in enumerate(faces)])
            starts += [model.with_gates([*model.gates, *gates]) for gates in holes]
        return starts

    def patches(self) -> list[Gate]:
        """Gates that shut the empty balls too small to pay for one, and all beyond the rows.

        A polynomial that only approximates an edge is most wrong in the tails, where few rows hold
        it in place. A working set can do without such places at almost no cost.
        """
        # Centres spread evenly over the set, rather than where its mass is.
        evenness = self._weights * np.exp(np.minimum(np.sum(self._points**2, axis=1), 16) / 2)
        centres = self._points[self._rng.choice(len(evenness), 256, p=evenness / evenness.sum())]
        scan = self._scan(centres, radial=True)
        _, radii_squared, deficits = scan.gaps[0, :, _LOWER].T
        balls = [
            _side(scan, probe, radii_squared[probe], _PATCH_SOFTNESS, self._model.n_holes + 1 + at)
            for at, probe in enumerate(distinct_leaders(deficits, centres, _LEAST_PATCH, 6))
            if radii_squared[probe] > 0
        ]
        # Beyond the furthest rows, a place that lacks only a few would still pull the fit far.
        furthest = np.partition(np.sum(self._rows**2, axis=1), -3)[-3]
        centred = self._scan(np.zeros((1, self._model.dim)), radial=True)
        return [_side(centred, 0, furthest, -_PATCH_SOFTNESS, self._model.n_holes), *balls]

    def _gaps(self, probes: Floats) -> Floats:
        table = core.find_gaps(
            self._rows, self._points, self._weights, probes, _ROW_COSTS, self._n_threads
        )
        return np.reshape(table, (len(_ROW_COSTS), -1, 3, 3))

    def _scan(self, places: Floats, *, radial: bool) -> _Scan:
        if not radial:
            places = places / np.linalg.norm(places, axis=1, keepdims=True)
        probes = hermite.spheres(places) if radial else hermite.planes(places)
        return _Scan(2 if radial else 1, places, probes, self._gaps(probes), radial)

    def _zoomed(self, scan: _Scan) -> _Scan:
        """A narrow gap seen askew is only thin, so this looks again around the thinnest ranges."""
        for spread in (0.25, 0.1):
            empty, thin = scan.gaps[..., 2].max(axis=2)
            leaders = distinct_leaders(thin, scan.places, 2 * self._least, 2)
            if empty.max() > self._least or not leaders:
                break
            centres = np.repeat(scan.places[leaders], 16, axis=0)
            nudges = spread * self._rng.standard_normal(centres.shape) / np.sqrt(centres.shape[1])
            places = np.vstack([scan.places[leaders], centres + nudges])
            scan = self._scan(places, radial=scan.radial)
        return scan

    def _thinned(self, most: int) -> tuple[Floats, Floats, Floats]:
        """Up to `most` rows, a like share of the points, and those points' weights."""
        stride = 1 + len(self._rows) // most
        # Whole runs of points are kept: a stride would spoil a quasi-random sequence.
        runs = np.arange(len(self._points)) // 64 % stride == 0
        return (
            self._rows[::stride],
            self._points[runs],
            self._weights[runs] / self._weights[runs].sum(),
        )

    def _towards_missing_mass(self, normals: Floats) -> Floats:
        """Turns each normal to the centre of what its cap holds in the model but not the rows."""
        rows, points, weights = self._thinned(13_000)
        masses = weights[:, None] * points
        for _ in range(4):
            normals = normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12)
            heights = normals @ rows.T
            levels = np.quantile(heights[:, :2000], 0.99, axis=1, keepdims=True)
            missing = (normals @ points.T > levels) @ masses - (heights > levels) @ rows / len(rows)
            # A cap with nothing missing stays about where it is.
            normals = missing + 0.005 * normals
        return normals

    def _scan_quadrics(self) -> _Scan:
        """The quadrics whose variance differs most between the rows and the model.

        The fit matches every quadric's mean, so a cut along one shows first in its variance.
        """
        dim, (rows, points, weights) = self._model.dim, self._thinned(8000)
        # A heavy tail would leave the covariances too few digits for a Cholesky factor.
        rows, points = np.clip(rows, -30, 30), np.clip(points, -30, 30)
        seen = Moments.of(monomials(rows, 2, include_bias=False)).cov
        expected = Moments.of(monomials(points, 2, include_bias=False), weights).cov
        whitener = np.linalg.inv(np.linalg.cholesky(seen + expected + 1e-9 * np.eye(len(seen))))
        axes = np.linalg.eigh(whitener @ seen @ whitener.T)[1][:, [0, 1, 2, -2, -1]]
        probes = hermite.quadrics(np.vstack([np.zeros(axes.shape[1]), whitener.T @ axes]), dim)
        probes /= np.sqrt(hermite.exponents(dim, 2).sum(axis=1) @ probes**2)
        return _Scan(2, axes.T, probes, self._gaps(probes))
