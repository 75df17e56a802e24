"""Rules that take one or two numbers to state, and the rows that each would account for.

They are limits on a total, on a weighted sum or a product of two columns, and on either of two.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import comb, log

import numpy as np

from untruncate._arrays import Floats, Ints
from untruncate._native import core
from untruncate.learners.faces import finite_faces, flat_set
from untruncate.sets import Box, Everything, Halfspace, PolynomialSet, Polytope, Set
from untruncate.sets.log_scale import OnLogScale

#: In log likelihood, past a rule's cost: chance gains as much once in a thousand.
CLEAR = 7.0
MOST_RULES = 3
_FEWEST_ROWS, _MOST_ROWS, _MOST_COLUMNS = 100, 20_000, 50
#: With more rows than these, a Gaussian's moments point to the columns of any rule that matters.
_GAUSSIAN_ROWS, _GAUSSIAN_ROWS_PER_COLUMN = 1500, 200
_BINS, _PAIRS, _ANGLES, _ZOOMS, _HOPEFUL = 32, 4, 32, 2, 5
#: The log of the number of separate chances that a second free number gives an empty place.
_FREE_NUMBER = 4.0
#: A rule must lack this many times more than a face on one of its columns, which was judged before.
_PAST_A_FACE = 1.3
_SUMS_AND_GAPS = np.array([[1.0, 1, -1, -1], [1, -1, 1, -1]])
_EITHER_WAY = np.array([[1.0, -1]])


@dataclass(frozen=True)
class PlainRule:
    name: str
    within: Set
    #: How far inside the edge each of some points is.
    heights: Callable[[Floats], Floats]
    #: The rows that the fit expects beyond the edge, less the cost of any strays.
    lacking: float
    n_params: int
    #: The log of the number of such rules.
    cost: float


def is_worth_a_look(n: int, dim: int, *, gaussian: bool) -> bool:
    most = _GAUSSIAN_ROWS + _GAUSSIAN_ROWS_PER_COLUMN * dim if gaussian else _MOST_ROWS
    return _FEWEST_ROWS <= n <= most and 1 < dim <= _MOST_COLUMNS


def only_approximates(gain: float, n_params: int) -> bool:
    """Whether an earlier set adds no more to a rule than its numbers would by chance."""
    return gain < 2 + 1.5 * n_params


def both(old: Set, new: Set, dim: int) -> Set:
    """Their intersection, as the simplest kind of set."""
    if isinstance(old, Everything):
        return new
    if not (isinstance(old, Box | Polytope) and isinstance(new, Polytope)):
        return old & new
    normals, offsets = zip(finite_faces(old, dim), finite_faces(new, dim), strict=True)
    return flat_set(np.vstack(normals), np.concatenate(offsets))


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


class RuleScan:
    """Compares rows with draws from a fit, each of which stands for `draw_weight` rows."""

    def __init__(self, rows: Floats, draws: Floats, draw_weight: float, columns: Ints) -> None:
        self._rows, self._draws = np.asfortranarray(rows), np.asfortranarray(draws)
        self._draw_weight, self._columns, self._dim = draw_weight, columns, rows.shape[1]
        self._pair_cost = log(comb(len(columns), 2))
        self._by_a_face = {
            j: self._sides(rows[:, [j]], draws[:, [j]], _EITHER_WAY)[1] for j in columns.tolist()
        }

    def hopeful(self, *, flat: bool, logs: bool) -> list[PlainRule]:
        """The few that could pay their cost: a refit gains up to three times what is lacking."""
        rules = [own for own in self._rules(flat, logs) if 3 * own.lacking > own.cost + CLEAR]
        return sorted(rules, key=lambda rule: rule.cost / 2 - rule.lacking)[:_HOPEFUL]

    def _rules(self, flat: bool, logs: bool) -> Iterator[PlainRule]:
        """The best of each kind. A cut across two columns also empties a corner of them."""
        kinds = ["values", *["logs"] * logs, *["squares"] * (not flat)]
        found = []
        if len(self._columns) > 2:
            units = np.column_stack([np.ones(len(self._columns)), 1 / self._spread(self._columns)])
            for kind in kinds:
                totals = units if kind == "values" else units[:, :1]
                terms = _Terms(kind, self._columns)
                found.append((self._fixed(terms, np.hstack([totals, -totals]), 1.0), self._columns))
        for corner in self._corners():
            pair = self._columns[corner[1:3].astype(np.intp)]
            own = [self._turned(_Terms(kind, pair)) for kind in kinds]
            own += [
                self._fixed(_Terms(k, pair), _SUMS_AND_GAPS, 1 + self._pair_cost) for k in kinds
            ]
            if not flat:
                own.append(self._fixed(_Terms("product", pair), _EITHER_WAY, 1 + self._pair_cost))
                own.append(self._either(pair, corner[3:5], corner[5:]))
            found += [(rule, pair) for rule in own]
        for rule, columns in found:
            if rule.lacking > _PAST_A_FACE * max(self._by_a_face[j] for j in columns.tolist()):
                yield rule

    def _spread(self, columns: Ints) -> Floats:
        return self._rows[:, columns].std(axis=0)

    def _sides(self, seen: Floats, drawn: Floats, normals: Floats) -> tuple[int, float, float]:
        """The best of the normals, the rows that it lacks, and a level just under its rows."""
        tie = 1e-10 * float(np.abs(seen[:100] @ normals).max()) + 1e-300
        table = core.emptiest_sides(seen, drawn, normals, self._draw_weight, tie)
        best = int(table[:, 0].argmax())
        return best, float(table[best, 0]), float(table[best, 1] - tie)

    def _fixed(self, terms: _Terms, normals: Floats, cost: float) -> PlainRule:
        best, lacking, level = self._sides(terms.of(self._rows), terms.of(self._draws), normals)
        return self._rule(terms, normals[:, best], level, lacking, 1, cost + log(normals.shape[1]))

    def _turned(self, terms: _Terms) -> PlainRule:
        seen, drawn = terms.of(self._rows), terms.of(self._draws)
        spread, gap = np.abs(seen - seen.mean(axis=0)).mean(axis=0) + 1e-300, 2 * np.pi / _ANGLES
        angles = gap * np.arange(_ANGLES)
        for _ in range(1 + _ZOOMS):
            normals = np.array([np.cos(angles), np.sin(angles)]) / spread[:, None]
            best, lacking, level = self._sides(seen, drawn, normals)
            gap /= 4
            angles = angles[best] + gap * np.arange(-3, 4)
        cost = 1 + self._pair_cost + _FREE_NUMBER
        return self._rule(terms, normals[:, best], level, lacking, 2, cost)

    def _rule(
        self, terms: _Terms, weights: Floats, level: float, lacking: float, size: int, cost: float
    ) -> PlainRule:
        scale = np.abs(weights).max()
        within = terms.at_least(weights / scale, level / scale, self._dim)
        name = f"limit on the {terms.kind} of {len(terms.columns)} columns"
        return PlainRule(name, within, partial(terms.heights, weights, level), lacking, size, cost)

    def _corners(self) -> Floats:
        rows, draws = self._rows[:, self._columns], self._draws[:, self._columns]
        ranks = np.arange(1, _BINS) * len(rows) // _BINS
        # Rounded draws tie with the rows only up to the last digits.
        edges = np.sort(rows, axis=0)[ranks] - 1e-7 * self._spread(self._columns)
        table = core.emptiest_corners(rows, draws, edges, self._draw_weight)
        return table[np.argsort(-table[:, 0], kind="stable")[:_PAIRS]]

    def _either(self, pair: Ints, signs: Floats, limits: Floats) -> PlainRule:
        """Each side of an empty corner is moved out in turn until it meets the rows."""
        seen, drawn = self._rows[:, pair] * signs, self._draws[:, pair] * signs
        levels, lacking, spread = limits * signs, 0.0, self._spread(pair)
        for side, other in ((0, 1), (1, 0)):
            rows, draws = (own[own[:, other] < levels[other]][:, [side]] for own in (seen, drawn))
            if len(rows):
                _, lacking, levels[side] = self._sides(rows, draws, np.ones((1, 1)))

        def face(side: int) -> Box:
            ends = np.full((2, self._dim), [[-np.inf], [np.inf]])
            ends[int(signs[side] < 0), pair[side]] = levels[side] * signs[side]
            return Box(*ends)

        def heights(points: Floats) -> Floats:
            return ((points[:, pair] * signs - levels) / spread).max(axis=1)

        cost = 1 + self._pair_cost + _FREE_NUMBER
        return PlainRule(
            "limit on either of 2 columns", face(0) | face(1), heights, lacking, 2, cost
        )
