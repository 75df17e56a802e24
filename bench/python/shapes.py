"""Survival sets of many shapes, under random rotations and covariances."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import untruncate as ut

Rule = Callable[[np.ndarray], np.ndarray]


def _radius(z: np.ndarray) -> np.ndarray:
    """The distance from the origin, centred and scaled alike in any dimension."""
    return (np.linalg.norm(z, axis=1) - np.sqrt(z.shape[1] - 0.5)) / np.sqrt(0.5)


# Each rule sees standard normal coordinates. Those in WHOLE_SPACE read them all, the rest three.
DEVELOPMENT: dict[str, Rule] = {
    "off-centre ball": lambda z: _radius(z - np.eye(z.shape[1])[0]) < 0.2,
    "outside a disc": lambda z: (z[:, 0] - 0.4) ** 2 + z[:, 1] ** 2 > 0.8,
    "above a parabola": lambda z: z[:, 1] > 0.5 * z[:, 0] ** 2 - 0.7,
    "three halfspaces": lambda z: (
        (z[:, 0] > -0.6) & (z[:, 1] + 0.4 * z[:, 0] < 0.9) & (z[:, 2] - 0.5 * z[:, 1] > -0.8)
    ),
    "union of two halfspaces": lambda z: (z[:, 0] > 0.5) | (z[:, 1] > 0.3),
    "above a sine wave": lambda z: z[:, 1] > 0.8 * np.sin(1.5 * z[:, 0]),
    "gap": lambda z: (z[:, 0] < -0.1) | (z[:, 0] > 0.8),
    "shell": lambda z: abs(_radius(z - 0.5 * np.eye(z.shape[1])[0]) - 0.2) < 1.1,
}
HELD_OUT: dict[str, Rule] = {
    "slab": lambda z: (z[:, 0] > -0.7) & (z[:, 0] < 1.4),
    "wedge": lambda z: z[:, 1] + 0.8 > 1.3 * abs(z[:, 0] - 0.2),
    "saddle": lambda z: z[:, 2] > 0.6 * z[:, 0] * z[:, 1] - 0.2,
    "cubic": lambda z: z[:, 1] > 0.3 * z[:, 0] ** 3 - 0.7 * z[:, 0] + 0.2 * z[:, 2] ** 2 - 0.3,
    "two balls": lambda z: (
        (np.linalg.norm(z[:, :3] - [1, 0, 0], axis=1) < 1.4)
        | (np.linalg.norm(z[:, :3] + [1, 0.5, 0], axis=1) < 1.2)
    ),
    "cut cylinder": lambda z: (z[:, 0] ** 2 + (z[:, 1] - 0.3) ** 2 < 3) & (z[:, 2] > -0.4),
    "opposite quadrants": lambda z: (z[:, 0] - 0.3) * (z[:, 1] + 0.2) > 0,
    "best of three": lambda z: z[:, :3].max(axis=1) > 0.8,
}
SIMPLE: dict[str, Rule] = {
    "halfspace": lambda z: z[:, 0] > 0.2,
    "box": lambda z: (z[:, 0] > -0.5) & (z[:, 1] < 0.8) & (z[:, 2] > -1) & (z[:, 2] < 1.5),
}
WHOLE_SPACE = ("off-centre ball", "shell")
SHAPES = DEVELOPMENT | HELD_OUT | SIMPLE


@dataclass(frozen=True)
class Problem:
    """A Gaussian population, a rule on it, and the rows that survived."""

    mean: np.ndarray
    cov: np.ndarray
    #: The rule sees `(x - mean) @ to_rule`.
    to_rule: np.ndarray
    rule: Rule
    rows: np.ndarray

    def oracle(self) -> ut.Gaussian:
        """The maximum-likelihood fit told the true set.

        It is a truncated fit of the coordinates that the rule reads and a regression of the rest.
        """
        z = (self.rows[self.contains(self.rows)] - self.mean) @ self.to_rule
        dim = z.shape[1]
        trial = np.random.default_rng(0).standard_normal((5000, dim))
        k = (
            3
            if dim > 3 and np.array_equal(self.rule(trial), self.rule(trial * (np.arange(dim) < 3)))
            else dim
        )
        read = ut.fit(z[:, :k], within=self.rule, check=False, resolution=None)
        seen = np.cov(z.T, bias=True).reshape(dim, dim)
        lift = seen[:, :k] @ np.linalg.inv(seen[:k, :k])
        mean = z.mean(axis=0) + lift @ (read.mean - z[:, :k].mean(axis=0))
        cov = seen + lift @ (read.cov - seen[:k, :k]) @ lift.T
        back = np.linalg.inv(self.to_rule)
        return ut.Gaussian(self.mean + mean @ back, back.T @ cov @ back)

    def contains(self, x: np.ndarray) -> np.ndarray:
        return self.rule((x - self.mean) @ self.to_rule)


def draw_problem(shape: str, n: int, dim: int, seed: int, *, strays: float = 0) -> Problem:
    """`n` survivors of a random Gaussian; a share `strays` of them skipped the rule."""
    rng = np.random.default_rng([seed, dim, list(SHAPES).index(shape)])
    left, right = (np.linalg.qr(rng.standard_normal((dim, dim)))[0] for _ in range(2))
    root = left * np.exp(rng.uniform(-0.7, 0.7, dim)) @ right
    mean, cov, rule = 3 * rng.standard_normal(dim), root.T @ root, SHAPES[shape]
    to_rule = np.diag(np.diag(cov) ** -0.5) if shape == "box" else np.linalg.inv(root)
    kept = [rng.standard_normal((round(strays * n), dim)) @ root]
    while sum(map(len, kept)) < n:
        centred = rng.standard_normal((n, dim)) @ root
        kept.append(centred[rule(centred @ to_rule)])
    return Problem(mean, cov, to_rule, rule, rng.permutation(mean + np.concatenate(kept)[:n]))
