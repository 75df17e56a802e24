"""Pictures of a fit. Matplotlib is an optional extra, imported only when one is drawn."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from untruncate._arrays import Floats
from untruncate._figures import EDGE, POPULATION, SEEN, UNSEEN, new_figure
from untruncate._options import one_of
from untruncate.errors import EstimationError
from untruncate.goodness import recorded_draws
from untruncate.sample import Sample
from untruncate.sets import Box, Everything
from untruncate.truncated import Truncated
lazy from untruncate.results.fit import Fit

_POPULATION_DRAWS = 200_000
_SCATTERED = 1200


def plot_fit(fit: Fit, kind: str, columns: Sequence[str] | None) -> Any:
    one_of("kind", kind, ("population", "quantiles", "shrinkage", "all"))
    scene = _Scene(fit, columns)
    one_rule = scene.recipe.draws is None
    population = [scene.plane] * (len(scene.shown) > 1 and one_rule) + [scene.margin]
    checks = {"quantiles": [scene.quantiles], "shrinkage": [scene.shrinkage]}
    sharp = fit.selection is None and not isinstance(fit.survival_set, Everything)
    movable = one_rule and sharp and not scene.recipe.working_set.opaque
    if kind == "shrinkage" and not movable:
        raise ValueError("this fit has no edge that can be moved")
    panels = {
        **checks,
        "population": population,
        "all": [*population, scene.quantiles] + [scene.shrinkage] * movable,
    }[kind]
    figure, axes = new_figure(len(panels))
    for panel, own in zip(panels, axes, strict=False):
        panel(own)
    return figure


class _Scene:
    """The recorded rows beside draws from the recovered population."""

    def __init__(self, fit: Fit, columns: Sequence[str] | None) -> None:
        if fit._recipe is None:
            raise ValueError("a loaded fit keeps no rows to plot; fit them again")
        self.fit, self.recipe, self.rows = fit, fit._recipe, fit._recipe.preview
        self.population = fit.law.sample(min(_POPULATION_DRAWS, 10**7 // fit.law.dim), rng=0)
        self.within = self.recipe.grid.align(fit.survival_set)[0]
        self.seen = self.within.contains(self.population)
        if fit.selection is not None:
            self.seen &= np.random.default_rng(0).random(len(self.seen)) < fit.selection(
                self.population
            )
        self.share = self.seen.mean() if np.isnan(fit.mass) else fit.mass
        self.shown = self._most_changed() if columns is None else self._named(columns)

    def _named(self, columns: Sequence[str]) -> list[int]:
        columns = [columns] if isinstance(columns, str) else list(columns)
        if not 1 <= len(columns) <= 2 or not set(columns) <= set(self.fit.names):
            raise ValueError(f"columns must be one or two of {', '.join(self.fit.names)}")
        return [self.fit.names.index(name) for name in columns]

    def _most_changed(self) -> list[int]:
        levels = [0.05, 0.5, 0.95]
        before, after = (
            np.quantile(points, levels, axis=0) for points in (self.rows, self.population)
        )
        change = np.abs(after - before).sum(axis=0) / self.rows.std(axis=0)
        return [int(j) for j in np.argsort(-change)[:2]]

    def _label(self, axes: Any, title: str, x: str, y: str) -> None:
        axes.set_title(title, loc="left", fontsize="medium")
        axes.set_xlabel(x, parse_math=False)
        axes.set_ylabel(y, parse_math=False)
        for text in axes.legend(fontsize="small", edgecolor="none", framealpha=0.9).get_texts():
            text.set_parse_math(False)

    def _span(self, j: int) -> tuple[float, float]:
        ends = np.array(
            [np.quantile(points[:, j], [0.001, 0.999]) for points in (self.rows, self.population)]
        )
        return ends.min(), ends.max()

    def plane(self, axes: Any) -> None:
        i, j = sorted(self.shown)
        # As many unseen points per recorded one as there were, within reason.
        count = min(len(self.rows), int(_SCATTERED * min(1, 3 * max(self.seen.mean(), 0.1))))
        unseen = self.population[~self.seen][: int(count * (1 / max(self.seen.mean(), 0.02) - 1))]
        axes.scatter(
            unseen[:, i],
            unseen[:, j],
            s=7,
            color=UNSEEN,
            linewidths=0,
            label="never seen (simulated)",
        )
        rows = self.rows[np.linspace(0, len(self.rows) - 1, count).astype(int)]
        axes.scatter(rows[:, i], rows[:, j], s=7, color=SEEN, linewidths=0, label="recorded")
        self._draw_edge(axes, i, j)
        axes.plot(
            *self.rows.mean(axis=0)[[i, j]],
            "o",
            color="white",
            markeredgecolor="black",
            label="recorded mean",
        )
        axes.plot(
            *self.fit.mean[[i, j]],
            "X",
            color=POPULATION,
            markeredgecolor="white",
            markersize=11,
            label="recovered mean",
        )
        self._label(axes, "The rows and the population", self.fit.names[i], self.fit.names[j])

    def _draw_edge(self, axes: Any, i: int, j: int) -> None:
        """The edge in the slice through the recorded mean."""
        across, up = np.meshgrid(*(np.linspace(*self._span(column), 400) for column in (i, j)))
        points = np.tile(self.rows.mean(axis=0), (across.size, 1))
        points[:, i], points[:, j] = across.ravel(), up.ravel()
        chance = self.within.contains(points) * (
            1.0 if self.fit.selection is None else self.fit.selection(points)
        )
        if chance.min() < 0.5 < chance.max():
            axes.contour(
                across, up, chance.reshape(across.shape), [0.5], colors=EDGE, linewidths=1.3
            )
            whole = self.fit.law.dim == 2 or isinstance(self.within, Box)
            axes.plot(
                [], [], color=EDGE, label="edge" if whole else "edge, other columns at their means"
            )

    def margin(self, axes: Any) -> None:
        j = self.shown[0]
        (low, high), population, shown = self._span(j), self.population, 1.0
        if self.share < 0.02:
            # The rows would vanish beside the whole, so show their neighbourhood on a log scale.
            sd = self.rows[:, j].std()
            low, high = self.rows[:, j].min() - 1.5 * sd, self.rows[:, j].max()
            ends = np.where(
                np.arange(self.fit.law.dim) == j,
                [[low - sd / 2], [high + sd / 2]],
                [[-np.inf], [np.inf]],
            )
            nearby = Truncated(self.fit.law, Box(*ends))
            population, shown = nearby.sample(len(population), rng=0), nearby.mass
            axes.set_yscale("log")
        width = float((high - low) / np.clip(np.sqrt(len(self.rows)), 15, 50))
        step = 1 if self.recipe.family.discrete else self.recipe.grid.step[j]
        if step > 0:
            width, anchor = step * max(1, round(width / step)), self.rows[:, j].min() - step / 2
        else:
            anchor = self.rows[:, j].min()
        bins = np.arange(anchor - width * np.ceil((anchor - low) / width), high + width, width)

        def density(values: Floats, total: float) -> Floats:
            return np.histogram(values, bins)[0] / total / width

        everyone = density(population[:, j], len(population)) * shown
        axes.stairs(everyone, bins, fill=True, color=UNSEEN, label="never seen")
        recorded = density(self.rows[:, j], len(self.rows)) * self.share
        axes.stairs(recorded, bins, fill=True, color=SEEN, label="recorded")
        axes.plot(
            (bins[1:] + bins[:-1]) / 2, everyone, color=POPULATION, label="recovered population"
        )
        self._label(
            axes,
            f"{100 * self.share:.3g}% of the population was recorded",
            self.fit.names[j],
            "density",
        )

    def quantiles(self, axes: Any) -> None:
        recipe, levels = self.recipe, (np.arange(200) + 0.5) / 200
        model = recipe.draws
        if model is None:
            model = recorded_draws(
                self.fit.law,
                recipe.working_set,
                recipe.grid,
                20_000,
                recipe.settings,
                self.fit.selection,
            )
        for j in self.shown:
            centre, scale = model[:, j].mean(), model[:, j].std()
            expected, found = (
                (np.quantile(points[:, j], levels) - centre) / scale
                for points in (model, self.rows)
            )
            axes.plot(expected, found, ".", markersize=4, label=self.fit.names[j])
        axes.axline((0, 0), slope=1, color=EDGE, linewidth=0.8)
        self._label(
            axes, "Quantiles of the recorded rows", "fitted, standardised", "observed, standardised"
        )

    def shrinkage(self, axes: Any) -> None:
        """Under the right family and set, the estimate stays level as the edge moves inward."""
        recipe = self.recipe
        settings = dataclasses.replace(recipe.settings, mass=None, solver="newton", tolerance=0.05)
        sample, path = Sample(self.rows, self.fit.names, recipe.grid), []
        for depth in np.linspace(0, 0.6, 9):
            try:
                inner = recipe.working_set.shrunk(depth, self.rows)
                inside = sample.within(inner)
                recipe.family.validate(inside, settings)
                estimate = recipe.family.fit_within(inside, inner, settings)
            except EstimationError, ValueError:
                break
            path.append(
                (depth, estimate.law.parameters(), np.sqrt(estimate.uncertainty.variances()))
            )
        labels = self.fit.law.labels(self.fit.names)
        for j in self.shown if path else ():
            depths, values, errors = (np.array(part) for part in zip(*path, strict=True))
            scale = errors[0, j] or 1.0
            moves, band = (
                (values[:, j] - values[0, j]) / scale,
                2 * np.sqrt(np.maximum(errors[:, j] ** 2 / scale**2 - 1, 0)),
            )
            (line,) = axes.plot(depths, moves, ".-", label=labels[j])
            axes.fill_between(depths, -band, band, color=line.get_color(), alpha=0.12, linewidth=0)
        axes.axhline(0, color=EDGE, linewidth=0.8, label="no change (shaded: chance)")
        self._label(
            axes,
            f"Refits on {len(self.rows):,} rows in a shrunken set",
            "edge moved inward, in sd",
            "change, in standard errors",
        )
