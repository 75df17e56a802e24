"""Checks of the options that many functions share."""

import operator
import os
from collections.abc import Collection
from typing import Any

import numpy as np

type RandomState = int | np.random.Generator | None


def resolve_seed(rng: RandomState) -> int:
    """The 64-bit seed of the C++ generators. A Generator is advanced, as a draw would."""
    if type(rng) is int and 0 <= rng < 2**64:
        return rng
    try:
        generator = np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"rng must be a non-negative integer, a NumPy Generator or None, not {rng!r}"
        ) from None
    if isinstance(rng, np.integer):
        return int(rng)
    return int(generator.integers(2**64, dtype=np.uint64))


def resolve_threads(n_threads: int | None) -> int:
    """The thread count, by default the cores that this process may use."""
    if n_threads is not None:
        return whole_number("n_threads", n_threads, minimum=1)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def whole_number(name: str, value: Any, *, minimum: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {value!r}") from None
    if number < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {number}")
    return number


def fraction(name: str, value: Any) -> float:
    """A number strictly between 0 and 1."""
    if not isinstance(value, int | float | np.number):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value}")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value
