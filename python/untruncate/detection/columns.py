"""Reading whatever a user may give as the law of one column."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from scipy.special import ndtr

from untruncate._arrays import Floats
from untruncate._options import one_of
from untruncate.detection.marginals import MAX_DEGREE, Finite, Marginal, normal, uniform
from untruncate.detection.quadrature import finite_moments, quantile_nodes

MAX_ATOMS = 1_000_000
_LINE = np.array([-np.inf, np.inf])


@dataclass(frozen=True, eq=False)
class Column:
    """A marginal, with the steps that take a user's values to it."""

    marginal: Marginal
    #: The first row whose value the law cannot give, or -1, allowing this relative rounding.
    first_off_support: Callable[[Floats, float], int]
    #: In robust mode, the law's cdf.
    transform: Callable[[Floats], Floats] | None = None


def as_column(law: Any, robust: bool) -> Column:
    """Accepts a name, a `Finite`, and SciPy's distributions, frozen or of the newer kind."""
    if isinstance(law, str):
        return _named(one_of("background", law, ("gaussian", "normal", "uniform", "cube")), robust)
    if isinstance(law, Finite):
        return _finite_column(law, repr(law), robust)
    if not (hasattr(law, "support") and hasattr(law, "cdf")):
        raise TypeError(
            "background must be a name, a SciPy distribution, a detection.Finite, a list of these "
            f"with one for each column, or a ut.Gaussian; not {type(law).__name__}"
        )
    family = getattr(law, "dist", law)
    if getattr(family, "numargs", 0) and family is law:
        raise TypeError(f"background {family.name} needs its parameters: {family.shapes}")
    ends = np.asarray(law.support(), dtype=float)
    if ends.shape != (2,):
        raise ValueError("a background's parameters must be numbers; give a list, a law a column")
    if np.isnan(ends).any():
        raise ValueError(f"background {_label(law)} has invalid parameters")
    is_discrete = hasattr(law, "pmf") and (not hasattr(law, "pdf") or law.pmf(law.median()) > 0)
    return (_discrete_column if is_discrete else _continuous_column)(law, ends, robust)


def _named(name: str, robust: bool) -> Column:
    if name == "cube":
        return _finite_column(Finite([-1, 1]), "the cube {-1, 1}", robust)
    if name == "uniform":
        return Column(uniform(-1, 1), _within(np.array([-1.0, 1.0])))
    if robust:
        return Column(replace(uniform(0, 1), label=normal().label), _within(_LINE), ndtr)
    return Column(normal(), _within(_LINE))


def _continuous_column(law: Any, ends: Floats, robust: bool) -> Column:
    name = getattr(getattr(law, "dist", law), "name", type(law).__name__).lower()
    if robust:
        return Column(replace(uniform(0, 1), label=_label(law)), _within(ends), law.cdf)
    if name == "uniform":
        return Column(uniform(*ends), _within(ends))
    if name in ("norm", "normal", "standardnormal"):
        sd = law.std() if hasattr(law, "std") else law.standard_deviation()
        return Column(normal(float(law.mean()), float(sd)), _within(ends))
    nodes, weights, levels = quantile_nodes(*_tail_inverses(law))
    # No uniform draw reaches the levels that are left off the table.
    drawn = (levels > 1e-17) & (levels < 1)
    levels = np.concatenate([[0], levels[drawn][1:-1], [1]])
    degree = finite_moments(nodes, weights, MAX_DEGREE)
    marginal = Marginal("continuous", _label(law), nodes, weights, nodes[drawn], levels, degree)
    return Column(marginal, _within(ends))


def _discrete_column(law: Any, ends: Floats, robust: bool) -> Column:
    family = getattr(law, "dist", law)
    if hasattr(family, "xk"):
        return _finite_column(Finite(family.xk + (ends[0] - family.xk[0]), family.pk), "", robust)
    atoms = _atoms(law, ends)
    masses = law.pmf(atoms)
    column = _finite_column(Finite(atoms, masses / masses.sum()), _label(law), robust)
    marginal = column.marginal
    if not robust and not np.isfinite(ends).all():
        # A zero weight at a finite end says that nothing is missing beyond it.
        weights = np.pad(masses, np.isfinite(ends).astype(int))
        nodes = np.pad(atoms, np.isfinite(ends).astype(int), mode="edge")
        marginal = replace(marginal, max_degree=finite_moments(nodes, weights, MAX_DEGREE))

    def first_off_support(x: Floats, epsilon: float) -> int:
        return _first((x < ends[0]) | (x > ends[1]) | (x - atoms[0] != np.rint(x - atoms[0])))

    whole = ends[1] - ends[0] + 1 == len(atoms) and masses.min() > 0
    return column if whole else Column(marginal, first_off_support, column.transform)


def _atoms(law: Any, ends: Floats) -> Floats:
    """The lattice points that carry a law's mass and its moments."""
    centre, reach = float(law.median()), 16
    while True:
        low, high = max(ends[0], centre - reach), min(ends[1], centre + reach)
        outermost = law.pmf(np.array([low, high])) * ([low, high] != ends)
        if outermost.max() < 1e-60 or 2 * reach > MAX_ATOMS:
            break
        reach *= 2
    atoms = np.arange(low, high + 1)
    if law.pmf(atoms).sum() < 1 - 1e-6:
        raise ValueError(f"background {_label(law)} spreads over more than {MAX_ATOMS:,} values")
    return atoms


def _finite_column(law: Finite, label: str, robust: bool) -> Column:
    atoms, masses = law.values, law.probabilities
    levels = np.concatenate([[0], np.minimum(np.cumsum(masses)[:-1], 1), [1]])
    marginal = Marginal("discrete", label or repr(law), atoms, masses, atoms, levels)
    native, size = marginal.native(), np.abs(atoms).max()
    least_gap = np.diff(atoms).min(initial=size)

    def first_off_support(x: Floats, epsilon: float) -> int:
        return native.first_off_atoms(x, max(4 * epsilon * size, 1e-9 * least_gap))

    if not robust:
        return Column(marginal, first_off_support)
    mid_levels = (levels[1:] + levels[:-1]) / 2
    ranked = _finite_column(Finite(mid_levels, masses), marginal.label, robust=False).marginal
    return Column(ranked, first_off_support, lambda x: np.interp(x, atoms, mid_levels))


def _within(ends: Floats) -> Callable[[Floats, float], int]:
    def first_off_support(x: Floats, epsilon: float) -> int:
        if np.isinf(ends).all():
            return -1
        slack = 4 * epsilon * np.abs(ends[np.isfinite(ends)]).max()
        return _first((x < ends[0] - slack) | (x > ends[1] + slack))

    return first_off_support


def _first(flags: Any) -> int:
    return int(flags.argmax()) if flags.any() else -1


def _tail_inverses(law: Any) -> tuple[Any, Any]:
    return (law.ppf, law.isf) if hasattr(law, "ppf") else (law.icdf, law.iccdf)


def _label(law: Any) -> str:
    if not hasattr(law, "dist"):
        return getattr(law, "name", None) or " ".join(str(law).split())
    arguments = [f"{value:g}" for value in law.args] + [f"{k}={v:g}" for k, v in law.kwds.items()]
    return f"{law.dist.name}({', '.join(arguments)})"
