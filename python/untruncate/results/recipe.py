"""How a fit was made: enough to picture it, and to make it again on other rows."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from untruncate._arrays import Floats, default_names
from untruncate.errors import EstimationError
from untruncate.families import Family, Law, Settings
from untruncate.goodness import recorded_draws
from untruncate.learners import Learner
from untruncate.learners.by_family import learn_set
from untruncate.rounding import Grid
from untruncate.sample import Sample
from untruncate.sets import Set


@dataclass(frozen=True, eq=False)
class Recipe:
    family: Family
    settings: Settings
    grid: Grid
    working_set: Set
    #: A copy of some of the rows in the working set.
    preview: Floats
    learner: Learner | None = None
    #: When limits differ by row, so that no one set describes them: draws within the preview's.
    draws: Floats | None = None
    #: Of the rows in the survival set, the share in the working set.
    share_used: float = 1.0
    #: Of those, the share in each layer of cells that may lack some.
    layer_shares: Floats | float = 0.0
    #: Of the population, the log of the share in the working set.
    log_mass: float = 0.0
    #: Of the rows that were recorded, the share that was left once heaps were thinned.
    share_left: float = 1.0

    def bootstrap(self, law: Law, survival_set: Set, rows: int, count: int, seed: int) -> Floats:
        """The parameters refitted to each of `count` simulated samples; NaN where that fails."""
        learner, rows = self.learner, round(rows * self.share_left)
        if self.grid and learner is not None:
            # Simulated cells would all be full, so the choice of cells cannot be made again.
            learner, survival_set, rows = None, self.working_set, round(rows * self.share_used)
        refits = np.full((count, len(law.parameters())), np.nan)
        for number in range(count):
            settings = replace(self.settings, seed=(seed + 2 * number) % 2**64, edge="sharp")
            values = recorded_draws(law, survival_set, self.grid, rows, settings)
            sample = Sample(values, default_names(law.dim), self.grid, n_threads=settings.n_threads)
            with suppress(EstimationError):
                within = survival_set
                if learner is not None:
                    within = learn_set(learner, sample, self.family, settings).fitted_in
                estimate = self.family.fit_within(sample.within(within), within, settings)
                refits[number] = estimate.law.parameters()
        return refits
