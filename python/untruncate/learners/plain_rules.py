"""Rules that take few numbers to state, and the rows that each would account for.

They are limits on a total, on a weighted sum, product or quadratic of two columns, and on any of a
few.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import combinations
from math import comb, log
from operator import or_

import numpy as np

from untruncate._arrays import Floats, Ints
from untruncate._native import core
from untruncate.learners import conics
from untruncate.learners.faces import both
from untruncate.sample import Moments, transformed
from untruncate.sets import Box, Halfspace, PolynomialSet, Set
from untruncate.sets.log_scale import OnLogScale

_FEWEST_ROWS, MOST_ROWS, _MOST_COLUMNS = 100, 20_000, 50
#: With more rows than these, a Gaussian's moments point to the columns of any rule that matters.
_GAUSSIAN_ROWS, _GAUSSIAN_ROWS_PER_COLUMN = 2000, 100
_BINS, _STARTS, _ANGLES, _ZOOMS, _PAIRS, _MOST_PAIRS, _HOPEFUL = 32, 6, 32, 2, 4, 200, 3
#: The log of the number of separate chances that each free number gives an empty place.
_FACE_COST = 2.0
#: A rule must lack this many times more than a face on one of its columns, which was judged before.
_PAST_A_FACE = 1.3
#: A quadratic is sought on so many pairs, where a plainer rule lacks so much past its cost.
_CONIC_PAIRS, _HINT = 2, 1.5
_SUMS_AND_GAPS = np.array([[1.0, 1, -1, -1], [1, -1, 1, -1]])
_EITHER_WAY = np.array([[1.0, -1]])


@dataclass(frozen=True)
class PlainRule:
    name: str
    columns: Ints
    as_set: Callable[[], Set]
    #: How far inside the edge each of some points is.
    heights: Callable[[Floats], Floats]
    #: The rows that the fit expects beyond the edge, less the cost of any strays.
    lacking: float
    n_params: int
    #: The log of the number of such rules.
    cost: float


def is_worth_a_look(n: int, dim: int, *, gaussian: bool) -> bool:
    most = _GAUSSIAN_ROWS + _GAUSSIAN_ROWS_PER_COLUMN * dim if gaussian else MOST_ROWS
    return _FEWEST_ROWS <= n <= most and 1 < dim <= _MOST_COLUMNS


def only_approximates(gain: float, n_params: int) -> bool:
    """Whether an earlier set adds no more to a rule than its numbers would by chance."""
    return gain < 2 + 1.5 * n_params


@dataclass(frozen=True)
class _Terms:
    """Some columns, their logs, their squares or their product."""

    kind: str
    columns: Ints

    def of(self, points: Floats) -> Floats:
        own = points[:, self.columns]
        if self.kind == "logs":
            return np.log(np.maximum(own, 1e-300))
        if self.kind == "product":
            return own.prod(axis=1, keepdims=True)
        return own**2 if self.kind == "squares" else own

    def heights(self, weights: Floats, level: float, points: Floats) -> Floats:
        return self.of(points) @ weights - level

    def at_least(self, weights: Floats, level: float, dim: int) -> Set:
        chosen, count = np.eye(dim)[self.columns], len(self.columns)
        if self.kind in ("values", "logs"):
            plane = Halfspace(weights @ chosen, level)
            return OnLogScale(plane) if self.kind == "logs" else plane
        powers = 2 * np.eye(count) if self.kind == "squares" else np.ones((1, count))
        exponents = np.vstack([powers, np.zeros(count)])
        return PolynomialSet(np.append(weights, -level), exponents, projection=chosen)


@dataclass(frozen=True)
class _Conic(_Terms):
    """The monomials of two columns up to degree 2, about the rows' own centre."""

    centre: Floats
    scale: Floats

    def of(self, points: Floats) -> Floats:
        return conics.monomials((points[:, self.columns] - self.centre) / self.scale)

    def at_least(self, weights: Floats, level: float, dim: int) -> Set:
        chosen = np.eye(dim)[self.columns]
        return PolynomialSet(
            np.append(weights, -level),
            np.vstack([conics.POWERS, [0, 0]]),
            projection=chosen / self.scale[:, None],
            center=self.centre @ chosen,
        )


def _hinted_pairs(rules: list[PlainRule]) -> list[Ints]:
    """Those in which a plainer rule finds more lacking than chance would, the best first."""
    hints = [rule for rule in rules if len(rule.columns) == 2 and rule.lacking > rule.cost + _HINT]
    hints.sort(key=lambda rule: rule.cost - rule.lacking)
    pairs = dict.fromkeys(tuple(rule.columns.tolist()) for rule in hints)
    return [np.array(pair) for pair in pairs][:_CONIC_PAIRS]


class RuleScan:
    """Compares rows with draws from a fit, each of which stands for `draw_weight` rows."""

    def __init__(self, rows: Floats, draws: Floats, draw_weight: float, columns: Ints) -> None:
        self._rows, self._draws = np.asfortranarray(rows), np.asfortranarray(draws)
        self._draw_weight, self._columns, self._dim = draw_weight, columns, rows.shape[1]
        self._spread = self._rows.std(axis=0)
        self._pair_cost = 1 + log(comb(len(columns), 2))

    def hopeful(self, needed: float, *, flat: bool, logs: bool) -> list[PlainRule]:
        """The few that could gain `needed` past their cost."""
        faces = np.zeros(self._dim)
        for j in self._columns:
            faces[j] = self._sides(self._rows[:, [j]], self._draws[:, [j]], _EITHER_WAY)[1]
        rules = list(self._rules(flat, ["values", *["logs"] * logs, *["squares"] * (not flat)]))
        if not flat:
            rules += map(self._conic, _hinted_pairs(rules))
        rules = [
            rule
            for rule in rules
            # A refit gains up to three times what is lacking.
            if rule.lacking
            > max((rule.cost + needed) / 3, _PAST_A_FACE * faces[rule.columns].max())
        ]
        return sorted(rules, key=lambda rule: rule.cost / 2 - rule.lacking)[:_HOPEFUL]

    def _rules(self, flat: bool, kinds: list[str]) -> Iterator[PlainRule]:
        if len(self._columns) > 2:
            units = np.column_stack([np.ones(self._dim), 1 / self._spread])[self._columns]
            for kind in kinds:
                totals = units if kind == "values" else units[:, :1]
                yield self._fixed(_Terms(kind, self._columns), np.hstack([totals, -totals]), 1.0)
        boxes = sorted(self._boxes(), key=lambda box: box.cost / 2 - box.lacking)
        for pair in self._pairs(boxes):
            for kind in kinds:
                yield from self._turned(_Terms(kind, pair))
                yield self._fixed(_Terms(kind, pair), _SUMS_AND_GAPS, self._pair_cost)
            if not flat:
                yield self._fixed(_Terms("product", pair), _EITHER_WAY, self._pair_cost)
        yield from () if flat else boxes

    def _pairs(self, boxes: list[PlainRule]) -> list[Ints]:
        """Those with the emptiest sides, if there are not too many to try, and boxes."""
        pairs = list(combinations(self._columns.tolist(), 2))
        if len(pairs) > _PAIRS:
            tried = pairs if len(pairs) <= _MOST_PAIRS else []
            lacking = {pair: self._round(_Terms("values", np.array(pair)), 0)[1] for pair in tried}
            pairs = sorted(tried, key=lambda pair: -lacking[pair])[: _PAIRS - 1]
            boxed = [tuple(box.columns.tolist()) for box in boxes if len(box.columns) == 2]
            pairs = list(dict.fromkeys([*pairs, *boxed]))[:_PAIRS]
        return [np.array(pair) for pair in pairs]

    def _sides(self, seen: Floats, drawn: Floats, normals: Floats) -> tuple[int, float, float]:
        """The best of the normals, the rows that it lacks, and a level just under its rows."""
        tie = 1e-10 * float(np.abs(seen[:20] @ normals).max()) + 1e-300
        table = core.emptiest_sides(seen, drawn, normals, self._draw_weight, tie)
        best = int(table[:, 0].argmax())
        return best, float(table[best, 0]), float(table[best, 1] - tie)

    def _fixed(self, terms: _Terms, normals: Floats, cost: float, size: int = 1) -> PlainRule:
        best, lacking, level = self._sides(terms.of(self._rows), terms.of(self._draws), normals)
        scale = np.abs(normals[:, best]).max()
        weights, level = normals[:, best] / scale, level / scale
        return PlainRule(
            f"limit on the {terms.kind} of {len(terms.columns)} columns",
            terms.columns,
            partial(terms.at_least, weights, level, self._dim),
            partial(terms.heights, weights, level),
            lacking,
            size,
            cost + log(normals.shape[1]),
        )

    def _round(self, terms: _Terms, zooms: int) -> tuple[Floats, float]:
        """The weights of a pair that lack most, as a column, and the rows that they lack."""
        seen, drawn, whitener = self._whitened(terms)
        angles = (gap := 2 * np.pi / _ANGLES) * np.arange(_ANGLES)
        for _ in range(1 + zooms):
            normals = np.array([np.cos(angles), np.sin(angles)])
            best, lacking, _ = self._sides(seen, drawn, normals)
            angles = angles[best] + (gap := gap / 4) * np.arange(-3, 4)
        return whitener.T @ normals[:, [best]], lacking

    def _turned(self, terms: _Terms) -> Iterator[PlainRule]:
        """The best weighted sum with one limit, and with two."""
        weights, cost = self._round(terms, _ZOOMS)[0], self._pair_cost + 2 * _FACE_COST
        yield (first := self._fixed(terms, weights, cost, 2))
        second = self._fixed(terms, -weights, cost, 2)
        if second.lacking > 2 * _FACE_COST:
            yield replace(
                first,
                name=first.name.replace("limit", "two limits"),
                as_set=lambda: both(first.as_set(), second.as_set(), self._dim),
                heights=lambda points: np.minimum(first.heights(points), second.heights(points)),
                lacking=first.lacking + second.lacking,
                n_params=3,
                cost=cost + _FACE_COST,
            )

    def _conic(self, pair: Ints) -> PlainRule:
        terms = _Conic("quadratic", pair, self._rows[:, pair].mean(axis=0), self._spread[pair])
        seen, drawn, whitener = self._whitened(terms)
        start = np.linalg.solve(whitener.T, conics.own_ellipse(terms.of(self._rows))).astype(
            np.float64
        )
        normals = conics.conics_to_try(seen, drawn, self._draw_weight, start)
        weights = whitener.T @ normals[:, [self._sides(seen, drawn, normals)[0]]]
        return self._fixed(terms, weights, self._pair_cost + len(start) * _FACE_COST, len(start))

    def _whitened(self, terms: _Terms) -> tuple[Floats, Floats, Floats]:
        """The terms of the rows and of the draws, whitened like the rows, and the whitener."""
        seen, drawn = terms.of(self._rows), terms.of(self._draws)
        moments = Moments.of(seen)
        cov = moments.cov
        whitener = np.linalg.inv(np.linalg.cholesky(cov + np.diag(1e-9 * cov.diagonal() + 1e-300)))
        seen, drawn = (transformed(own, moments.mean, whitener.T) for own in (seen, drawn))
        return seen, drawn, whitener

    def _boxes(self) -> Iterator[PlainRule]:
        columns = self._columns
        rows, draws = self._rows[:, columns], self._draws[:, columns]
        # Rounded draws tie with the rows only up to the last digits.
        edges = np.sort(rows, axis=0)[np.arange(1, _BINS) * len(rows) // _BINS]
        edges -= 1e-7 * self._spread[columns]
        found = core.emptiest_boxes(rows, draws, edges, self._draw_weight, _FACE_COST, _STARTS)
        for limits in found[:_PAIRS]:
            which, upper = np.nonzero(np.isfinite(limits))
            if len(set(which)) > 1:
                yield self._outside(columns[which], 2.0 * upper - 1, limits[which, upper])

    def _outside(self, faces: Ints, signs: Floats, limits: Floats) -> PlainRule:
        """Each face of an empty box is moved out in turn until it meets the rows."""
        seen, drawn = self._rows[:, faces] * signs, self._draws[:, faces] * signs
        levels, lacking, used = limits * signs, 0.0, np.unique(faces)
        for face, others in enumerate(~np.eye(len(faces), dtype=bool)):
            rows, draws = (
                own[(own < levels)[:, others].all(axis=1), face] for own in (seen, drawn)
            )
            if len(rows):
                _, lacking, levels[face] = self._sides(rows[:, None], draws[:, None], np.eye(1))

        # A box that is closed on both sides of a column can lie anywhere along it.
        places = log(len(seen) / 20) * (len(used) < len(faces))

        def beyond(face: int) -> Set:
            ends = np.full((2, self._dim), [[-np.inf], [np.inf]])
            ends[int(signs[face] < 0), faces[face]] = levels[face] * signs[face]
            return Box(*ends)

        return PlainRule(
            f"any of {len(faces)} limits",
            used,
            lambda: reduce(or_, map(beyond, range(len(faces)))),
            lambda points: ((points[:, faces] * signs - levels) / self._spread[faces]).max(axis=1),
            lacking,
            len(faces),
            log(comb(len(self._columns), len(used))) + 1.5 * _FACE_COST * len(faces) + places - 1,
        )
