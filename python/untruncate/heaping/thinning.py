"""Sets rows aside until each heaped column has one precision."""

from dataclasses import dataclass, replace

import numpy as np

from untruncate._arrays import Floats
from untruncate.heaping.heaps import Heaps, preview_of_limits
from untruncate.sample import Sample

_MOST_CELLS, _MOST_COLUMNS = 5_000_000, 50
#: While the rule is unknown, further columns are thinned only if this share of the rows is left.
_LEAST_LEFT = 0.2
#: A trend in who rounds is offset from this z score, if it moves the share left so much per sd.
_CLEAR, _MATTERS = 3.5, 0.03


@dataclass(frozen=True, eq=False)
class Thinning:
    heaps: tuple[Heaps, ...] = ()
    #: The share of the population that is left, which is then the same for all values.
    share: float = 1.0
    #: If who rounds depends on the row: the share that the heaps leave, as `offset + row @ slopes`.
    slopes: Floats | None = None
    offset: float = 1.0

    @staticmethod
    def of(heaps: tuple[Heaps, ...], sample: Sample, by_row: Floats | None = None) -> Thinning:
        """`by_row` holds the limits of each row on the last columns; see `find_heaps`."""
        if not heaps:
            return Thinning()
        rows = sample.unweighted().preview(most := _MOST_CELLS // sample.dim)
        shares, whole = Thinning(heaps).shares(rows), np.ones(len(rows), dtype=bool)
        for own in heaps:
            cells = rows[:, own.column] = _widest_cells(own, rows[:, own.column])
            low, high = own.uncut
            if by_row is not None:
                limits = preview_of_limits(sample, by_row[..., own.column - sample.dim], most)
                low, high = np.fmax(low, limits[0]), np.fmin(high, limits[1])
            whole &= (cells > low + 0.55 * own.width) & (cells < high - 0.55 * own.width)
        if shares[whole].sum() < 10 * (sample.dim + 1):
            return Thinning(heaps, float(shares.mean()))
        rows, shares = rows[whole], shares[whole]
        share = float(shares.mean())
        coarse = max(own.width**2 / sample.moments.cov[own.column, own.column] for own in heaps)
        if sample.dim > _MOST_COLUMNS or not (slopes := _trend(rows, shares, coarse)).any():
            return Thinning(heaps, share)
        offset = share - rows.mean(axis=0) @ slopes
        least = max(np.quantile(offset + rows @ slopes, 0.005), share / 2)
        return Thinning(heaps, float(least), slopes, float(offset))

    def __bool__(self) -> bool:
        return bool(self.heaps)

    def shares(self, rows: Floats) -> Floats:
        shares = np.ones(len(rows))
        for own in self.heaps:
            shares *= own.shares(rows[:, own.column])
        if self.slopes is not None:
            with np.errstate(invalid="ignore"):
                shares *= self.share / np.fmax(self.offset + rows @ self.slopes, self.share)
        return shares

    def copies(self, rows: Floats, counts: Floats | None = None) -> Floats:
        """How many are left of each row, which stands for `counts` of them."""
        wanted = self.shares(rows) * (1 if counts is None else counts)
        # Going through like rows in turn leaves each value its share, to within one row.
        order = np.lexsort([rows[:, own.column] for own in self.heaps])
        copies = np.empty(len(rows))
        copies[order] = np.diff(np.floor(np.cumsum(wanted[order]) + 0.5), prepend=0)
        return copies if counts is None else np.where(wanted == counts, counts, copies)

    def applied(self, sample: Sample) -> Sample:
        kept, counted = sample.kept, sample.weights is not None and not sample.survey
        copies = np.zeros(len(kept))
        copies[kept] = self.copies(sample.rows, sample.row_weights if counted else None)
        return (replace(sample, weights=copies) if counted else sample).only(copies > 0)


def likely_cut(heaps: tuple[Heaps, ...], sample: Sample) -> tuple[Heaps, ...]:
    """Those of the columns that end most abruptly."""
    rows = sample.unweighted().preview(2048) if heaps else sample.values

    def abruptness(own: Heaps) -> float:
        gaps = np.abs(rows[:, [own.column]] - own.ends)
        near = (gaps < 0.3 * np.ptp(own.ends)).sum(axis=0)
        return float(np.max((gaps < 0.1 * np.ptp(own.ends)).sum(axis=0) / (near + 50)))

    chosen: tuple[Heaps, ...] = ()
    for own in sorted(heaps, key=abruptness, reverse=True):
        if not chosen or Thinning((*chosen, own)).shares(rows).mean() > _LEAST_LEFT:
            chosen += (own,)
    return tuple(sorted(chosen, key=lambda own: own.column))


def _widest_cells(heaps: Heaps, values: Floats) -> Floats:
    """The values under the widest rounding."""
    # A value between two cells belongs to both.
    nudges = np.resize([1e-3, -1e-3], len(values))
    return heaps.anchor + heaps.width * np.rint((values - heaps.anchor) / heaps.width + nudges)


def _trend(rows: Floats, shares: Floats, coarse: float) -> Floats:
    """The slopes of the shares on the columns, or zeros if none is both clear and large.

    Wide cells show a trend by themselves, in proportion to `coarse`, their square in variances.
    """
    sd = np.maximum(rows.std(axis=0), 1e-300)
    terms = (rows - rows.mean(axis=0)) / sd
    inverse = np.linalg.pinv(terms.T @ terms, hermitian=True)
    slopes = inverse @ (terms.T @ shares)
    # Together the columns show a trend that none of them does alone.
    chi2 = slopes @ (terms.T @ shares) / max(shares.var(), 1e-300)
    score = np.sqrt(2 * max(chi2, 0)) - np.sqrt(2 * len(sd) - 1)
    matters = (terms @ slopes).std() > _MATTERS * (1 + 2 * coarse) * shares.mean()
    return slopes / sd * (score > _CLEAR and matters)
