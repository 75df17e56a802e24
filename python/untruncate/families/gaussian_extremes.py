"""How far each mean and covariance ranges over a convex region of natural parameters."""

from collections.abc import Callable

import numpy as np

from untruncate._arrays import Floats, Ints

_MOST_ROUNDS = 30
#: A climb ends when what is left of it is under this share of the way that it has come.
_SETTLED = 5e-3
#: A smaller part of a unit vector is rounding error, as where a parameter is held fixed.
_NONE = 1e-7


def gaussian_extremes(mean: Floats, cov: Floats, push: Callable[[Floats], Floats]) -> Floats:
    """See `Law.extremes`. Each bound is a climb by the method of Frank and Wolfe (1956)."""
    space = _Moves(mean, cov)
    size = len(space.origin)
    bounds = np.array([-space.origin, space.origin])  # The lower ones are negated.
    side, which = np.divmod(np.arange(2 * size), size)
    sign, stride, risen = 2.0 * side - 1, np.ones(2 * size), np.zeros(2 * size)
    slopes = np.vstack([-np.eye(size), np.eye(size)])
    places, live = np.zeros_like(slopes), np.arange(2 * size)
    for _ in range(_MOST_ROUNDS):
        steps = (push(slopes[live]) - places[live]) * stride[live, None]
        going = np.einsum("np,np->n", steps, slopes[live]) > _SETTLED * risen[live]
        going &= np.isfinite(bounds.ravel()[live])
        if not going.any():
            break
        live = live[going]
        trials = places[live] + steps[going]
        values, gradients = space.visit(trials, which[live])
        bounds = np.fmax(bounds, [np.fmax.reduce(-values), np.fmax.reduce(values)])
        rises = sign[live] * (values[np.arange(len(live)), which[live]] - space.origin[which[live]])
        better = rises > risen[live]
        moved = live[better]
        places[moved], risen[moved] = trials[better], rises[better]
        slopes[moved] = sign[moved, None] * gradients[better]
        stride[live[~better]] /= 2
    return bounds.T * [-1, 1]


class _Moves:
    """Whitened, the law is N(0, I), and its natural parameters change by (shift, -stretch)."""

    def __init__(self, mean: Floats, cov: Floats) -> None:
        self._dim, self._pairs = len(mean), np.triu_indices(len(mean))
        self._root = np.linalg.cholesky(cov)
        self._whitener = np.linalg.inv(self._root)
        self.origin = np.concatenate([mean, cov[self._pairs]])

    def visit(self, changes: Floats, which: Ints) -> tuple[Floats, Floats]:
        """The parameters after each change, and the gradient of one of them in the change.

        If a change leaves the family they are infinite, or NaN for those that stay finite.
        """
        dim, (i, j), whitener = self._dim, self._pairs, self._whitener
        stretch = np.empty((len(changes), dim, dim))
        stretch[:, i, j] = stretch[:, j, i] = changes[:, dim:]
        shift, stretch = changes[:, :dim] @ whitener.T, whitener @ stretch @ whitener.T
        large = np.flatnonzero(np.einsum("nij,nij->n", stretch, stretch) > 0.99)
        sizes, axes = np.linalg.eigh(stretch[large])
        out = sizes[:, -1] > 1 - _NONE
        stretch[large[out]] = 0
        spread = self._root @ np.linalg.inv(np.eye(dim) - stretch)
        gaps = np.einsum("nij,nj->ni", spread, shift)
        values = np.hstack([self.origin[:dim] + gaps, (spread @ self._root.T)[:, i, j]])
        values[large[out]] = self._at_the_border(axes[out, :, -1], shift[large[out]])
        return values, self._gradients(spread @ whitener, gaps @ whitener.T @ whitener, which)

    def _at_the_border(self, axes: Floats, shifts: Floats) -> Floats:
        """There the variance along an axis is infinite, and the mean runs off along it."""
        parts = axes @ self._root.T / np.linalg.norm(self._root, axis=1)
        along = np.einsum("ni,ni->n", axes, shifts)[:, None]
        parts, along = (np.where(np.abs(v) > _NONE, np.sign(v), np.nan) for v in (parts, along))
        return np.inf * np.hstack(
            [parts * along, parts[:, self._pairs[0]] * parts[:, self._pairs[1]]]
        )

    def _gradients(self, carriers: Floats, pulls: Floats, which: Ints) -> Floats:
        """With A a carrier, the mean moves by A (shift + stretch pull) and cov by A stretch A'."""
        (i, j), each, of_mean = self._pairs, np.arange(len(which)), which[:, None] < self._dim
        first, second = (
            carriers[each, np.append(np.arange(self._dim), index)[which]] for index in (i, j)
        )
        second = np.where(of_mean, pulls, second)
        products = (first[:, i] * second[:, j] + first[:, j] * second[:, i]) / (1 + (i == j))
        return np.hstack([first * of_mean, products])
