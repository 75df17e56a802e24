"""A second look at a learned set, for rules that are too plain for the search to pay for.

The search charges a rule for every column, so with few rows it cannot afford one on two of many.
"""

from dataclasses import replace
from operator import itemgetter

import numpy as np

from untruncate._arrays import Floats, Ints
from untruncate._native import core
from untruncate.errors import EstimationError
from untruncate.families import Family, Gaussian, GaussianFamily, Settings
from untruncate.goodness import FitCheck, recorded_draws
from untruncate.learners.base import LearnedSet, with_winner
from untruncate.learners.faces import both, is_allowed
from untruncate.learners.gates.model import NO_TRUNCATION
from untruncate.learners.gates.rows import tied_columns
from untruncate.learners.plain_rules import PlainRule, RuleScan, is_worth_a_look, only_approximates
from untruncate.learners.rounded_edges import settle_rounded_edges
from untruncate.learners.scales import short_scales
from untruncate.learners.second_look import MENDED, mend
from untruncate.learners.skew import abrupt_start_gain, gradual_start_gain
from untruncate.sample import Sample
from untruncate.sets import Everything, Set

_FEWEST_ROWS, _FEWEST_DRAWS, _MOST_DRAWS = 50, 4000, 12_000
#: By how much skew may beat an edge, if the shape or another edge vouches for it.
_FAVOUR = 3.0


def with_missed_rules(
    learned: LearnedSet,
    sample: Sample,
    family: Family,
    settings: Settings,
    *,
    most_faces: int | None,
) -> LearnedSet:
    """`learned`, or a set that accounts for what it leaves empty. `most_faces` keeps it flat.

    A rule that is plainly there but cannot be believed, or does not mend the fit, is declined.
    """
    (n, dim), gaussian = sample.values.shape, isinstance(family, GaussianFamily)
    if not is_worth_a_look(n, dim, gaussian=gaussian) or learned.selection:
        return learned
    if len(columns := _comparable_columns(sample, family)) < 2:
        return learned
    best, lead = mend(
        learned, lambda own: _Look(own, sample, family, settings, columns, most_faces)
    )
    return replace(best, declined_lead=lead) if lead > best.declined_lead else best


def _leads(learned: LearnedSet) -> bool:
    """Whether it also beats the rivals that have no edge, such as the lognormal."""
    rivals = (own for own in learned.candidates if own.name.endswith(NO_TRUNCATION))
    return all(own.score < learned.candidates[0].score for own in rivals)


def _comparable_columns(sample: Sample, family: Family) -> Ints:
    """Those whose draws can be like the rows: not codes, ratings or values on an uneven grid."""
    unlike = sample.moments.min == sample.moments.max
    if not family.discrete:
        unlike |= tied_columns(sample.preview(2000)) & (sample.grid.step == 0)
    return np.flatnonzero(~(unlike | (short_scales(sample) & family.replaceable)))


class _Comparison:
    """The rows of a set beside draws from their fit."""

    def __init__(
        self, learned: LearnedSet, sample: Sample, family: Family, settings: Settings
    ) -> None:
        survivors = sample.within(learned.survival_set)
        used = survivors.within(learned.fitted_in)
        if used.moments.rows < _FEWEST_ROWS or (used.moments.min == used.moments.max).any():
            raise EstimationError("too few rows are left")
        law = family.fit_within(used, learned.fitted_in, replace(settings, tolerance=0.3)).law
        count = int(np.clip(4 * used.moments.rows, _FEWEST_DRAWS, _MOST_DRAWS))
        self._survivors, self._rows = survivors.rows, used.rows
        draws = recorded_draws(law, learned.fitted_in, sample.grid, count, settings)
        if sample.grid:  # A Gaussian's draws along an oblique edge follow its cells only roughly.
            draws = sample.grid.round(draws)
            draws = draws[learned.fitted_in.contains(draws)]
        self._draws, self._draw_weight = draws, len(self._rows) / len(draws)

    def lacking_outside(self, within: Set) -> float:
        expected = self._draw_weight * np.count_nonzero(~within.contains(self._draws))
        return expected - core.STRAY_COST * np.count_nonzero(~within.contains(self._rows))


class _Look(_Comparison):
    def __init__(
        self,
        learned: LearnedSet,
        sample: Sample,
        family: Family,
        settings: Settings,
        columns: Ints,
        most_faces: int | None,
    ) -> None:
        super().__init__(learned, sample, family, settings)
        self._learned, self._columns, self._most_faces = learned, columns, most_faces
        self._sample, self._family, self._settings = sample, family, settings
        self._rng = np.random.default_rng(settings.seed)

    def strongest_lead(self, needed: float) -> float:
        flat = self._most_faces is not None
        logs = self._family.of_logs is not None and bool(self._sample.moments.min.min() > 0)
        scan = RuleScan(self._survivors, self._draws, self._draw_weight, self._columns)
        rules = scan.hopeful(needed, flat=flat, logs=logs and not flat)
        if not rules:
            return 0.0
        self._strongest = max(((*self._weigh(rule), rule) for rule in rules), key=itemgetter(0))
        return self._strongest[0]

    def with_strongest(self) -> LearnedSet | None:
        lead, scores, rule = self._strongest
        vouched = self._most_faces is not None or self._learned.n_params
        over_skew = -_FAVOUR if vouched else self._family.replaceable * (rule.n_params + 1)
        if abrupt_start_gain(scores) - gradual_start_gain(scores) < over_skew:
            return None
        found = _with_rule(self._learned, rule, lead, self._sample, self._family, self._settings)
        return found if is_allowed(found.survival_set, self._sample.dim, self._most_faces) else None

    def is_mended(self) -> bool:
        check = FitCheck.comparing(self._rows, self._draws, [""] * self._sample.dim)
        return check.pvalue > MENDED and _leads(self._learned)

    def _weigh(self, rule: PlainRule) -> tuple[float, Floats]:
        """Its lead on the normal scores of the rows' heights among the draws', and those scores."""
        seen, drawn = (np.sort(rule.heights(own)) for own in (self._rows, self._draws))
        strays, seen = np.count_nonzero(seen < 0), seen[seen >= 0]
        tie = 1e-9 * np.abs(seen).mean()
        below, up_to = (np.searchsorted(drawn, seen + gap) for gap in (-tie, tie))
        ranks = below + self._rng.uniform(1e-3, 1 - 1e-3, len(seen)) * (up_to - below + 1)
        scores = Gaussian()._ppf_within(Everything(), ranks / (len(drawn) + 1), 1)
        # The draws' own scatter adds to what chance can gain.
        gain = abrupt_start_gain(scores) / (1 + self._draw_weight) - core.STRAY_COST * strays
        return gain - rule.cost, scores


def _with_rule(
    old: LearnedSet,
    rule: PlainRule,
    lead: float,
    sample: Sample,
    family: Family,
    settings: Settings,
) -> LearnedSet:
    """The rule alone if the old set only approximated it, and otherwise both."""
    ranked = with_winner(old.candidates, rule.name, lead)
    alone = LearnedSet(rule.as_set(), n_params=rule.n_params, candidates=ranked)
    alone = settle_rounded_edges(alone, sample, family, settings)
    if isinstance(old.survival_set, Everything):
        return alone
    still_lacking = _Comparison(alone, sample, family, settings).lacking_outside(old.survival_set)
    if only_approximates(still_lacking, old.n_params):
        return alone
    joined = LearnedSet(
        both(old.survival_set, rule.as_set(), sample.dim),
        both(old.fitted_in, rule.as_set(), sample.dim),
        old.n_params + rule.n_params,
        with_winner(old.candidates, f"earlier choice & {rule.name}", lead),
    )
    return settle_rounded_edges(joined, sample, family, settings)
