"""How many rows the test needs."""

import math

lazy from scipy.special import chdtri, chndtrinc, ndtri

from untruncate._native import core
from untruncate._options import fraction, whole_number
from untruncate.detection.background import DEFAULT_DEGREE, check_degree
from untruncate.detection.columns import as_column


def rows_needed(
    dim: int,
    degree: int,
    *,
    mass: float = 0.5,
    power: float = 0.9,
    level: float = 0.05,
    background: object = "gaussian",
) -> int:
    """About how many rows reveal a polynomial cut of this `degree` that keeps this `mass`.

    The cut is taken to be a threshold on a typical polynomial in all `dim` columns, whose values
    are near normal. The answer grows like dim^(degree / 2). Cuts that leave a tail empty, such as
    balls and boxes, are found sooner.
    """
    dim, degree = whole_number("dim", dim, minimum=1), check_degree(degree)
    mass, power, level = fraction("mass", mass), fraction("power", power), fraction("level", level)
    if power <= level:
        raise ValueError(f"power must exceed level, but is {power} against {level}")
    scales = as_column(background, robust=False).marginal.recurrence(degree)[2]
    n_features = core.detect.sum_by_degree((scales != 0).astype(float).repeat(dim, axis=1))[-1]
    if n_features == 0:
        raise ValueError(f"{dim} columns of this background have no features of degree {degree}")
    # The squared length of the mean feature vector, which is the polynomial's own mean squared.
    signal = math.exp(-(ndtri(mass) ** 2) - 2 * math.log(mass)) / (2 * math.pi)
    # The level is shared among the degrees, the spread and the tails.
    share = level / (max(degree, DEFAULT_DEGREE) + 2)
    if n_features > 1e5:
        shift = (ndtri(power) - ndtri(share)) * math.sqrt(2 * n_features)
    else:
        shift = chndtrinc(chdtri(n_features, share), n_features, 1 - power)
    return max(math.ceil(shift / signal), 2)
