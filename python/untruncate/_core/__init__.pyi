# Written by cpp/bindings/make_stubs.py.
import collections.abc
import types
import typing

import numpy.typing

from . import detect as detect

class Set:
    def contains(
        self, rows: numpy.typing.NDArray[typing.Any], n_threads: typing.SupportsIndex
    ) -> numpy.typing.NDArray[typing.Any]: ...
    def forms(self) -> numpy.typing.NDArray[typing.Any]: ...

class Box(Set):
    def __init__(self, lower: numpy.typing.ArrayLike, upper: numpy.typing.ArrayLike) -> None: ...

class Polytope(Set):
    def __init__(
        self, normals: numpy.typing.ArrayLike, offsets: numpy.typing.ArrayLike
    ) -> None: ...

class Ellipsoid(Set):
    def __init__(self, center: numpy.typing.ArrayLike, shape: numpy.typing.ArrayLike) -> None: ...

class PolynomialSet(Set):
    def __init__(
        self,
        coefficients: numpy.typing.ArrayLike,
        exponents: numpy.typing.ArrayLike,
        projection: numpy.typing.ArrayLike,
        center: numpy.typing.ArrayLike,
    ) -> None: ...
    def values(
        self, rows: numpy.typing.NDArray[typing.Any]
    ) -> numpy.typing.NDArray[typing.Any]: ...

class Intersection(Set):
    def __init__(self, left: Set, right: Set) -> None: ...

class Union(Set):
    def __init__(self, left: Set, right: Set) -> None: ...

class Complement(Set):
    def __init__(self, inner: Set) -> None: ...

class Oracle(Set):
    @staticmethod
    def compiled(dim: typing.SupportsIndex, capsule: types.CapsuleType) -> Oracle: ...
    def __init__(self, dim: typing.SupportsIndex, test: collections.abc.Callable) -> None: ...

class Moments:
    def __init__(
        self,
        count: typing.SupportsIndex,
        weight: typing.SupportsFloat,
        squared_weight: typing.SupportsFloat,
        mean: numpy.typing.ArrayLike,
        cov: numpy.typing.ArrayLike,
        min: numpy.typing.ArrayLike,
        max: numpy.typing.ArrayLike,
    ) -> None: ...
    def fields(
        self,
    ) -> tuple[
        int,
        float,
        float,
        numpy.typing.NDArray[typing.Any],
        numpy.typing.NDArray[typing.Any],
        numpy.typing.NDArray[typing.Any],
        numpy.typing.NDArray[typing.Any],
    ]: ...
    def merge(self, other: Moments) -> None: ...

class Family:
    def admits(self, theta: numpy.typing.ArrayLike) -> bool: ...
    def log_partition(self, theta: numpy.typing.ArrayLike) -> float: ...
    def match_moments(self, mean: numpy.typing.ArrayLike) -> numpy.typing.NDArray[typing.Any]: ...
    def mean_statistic(self, theta: numpy.typing.ArrayLike) -> numpy.typing.NDArray[typing.Any]: ...
    def statistics(
        self, points: numpy.typing.NDArray[typing.Any]
    ) -> numpy.typing.NDArray[typing.Any]: ...
    @property
    def dim(self) -> int: ...
    @property
    def n_params(self) -> int: ...

class Gaussian:
    def __init__(self, mean: numpy.typing.ArrayLike, cov: numpy.typing.ArrayLike) -> None: ...
    def integrate(
        self,
        set: Set,
        tolerance: typing.SupportsFloat,
        max_work: typing.SupportsFloat,
        with_moments: bool,
        seed: typing.SupportsIndex,
        n_threads: typing.SupportsIndex,
    ) -> tuple[
        float,
        float,
        numpy.typing.NDArray[typing.Any],
        numpy.typing.NDArray[typing.Any],
        numpy.typing.NDArray[typing.Any],
        numpy.typing.NDArray[typing.Any],
    ]: ...
    def log_density(
        self, rows: numpy.typing.NDArray[typing.Any], n_threads: typing.SupportsIndex
    ) -> numpy.typing.NDArray[typing.Any]: ...
    def sample(
        self,
        set: Set,
        out: numpy.typing.NDArray[typing.Any],
        seed: typing.SupportsIndex,
        n_threads: typing.SupportsIndex,
    ) -> None: ...
    def sample_gibbs(
        self,
        set: Set,
        out: numpy.typing.NDArray[typing.Any],
        seed: typing.SupportsIndex,
        burn_in: typing.SupportsIndex,
        thin: typing.SupportsIndex,
        n_threads: typing.SupportsIndex,
    ) -> None: ...
    @property
    def cov(self) -> numpy.typing.NDArray[typing.Any]: ...
    @property
    def mean(self) -> numpy.typing.NDArray[typing.Any]: ...

class GaussianLine:
    def __init__(self, mean: typing.SupportsFloat, sd: typing.SupportsFloat, set: Set) -> None: ...
    def cdf(
        self, values: numpy.typing.NDArray[typing.Any], n_threads: typing.SupportsIndex
    ) -> numpy.typing.NDArray[typing.Any]: ...
    def quantile(
        self, values: numpy.typing.NDArray[typing.Any], n_threads: typing.SupportsIndex
    ) -> numpy.typing.NDArray[typing.Any]: ...

class GaussianFamily(Family):
    def __init__(self, dim: typing.SupportsIndex) -> None: ...
    def law(self, theta: numpy.typing.ArrayLike) -> Gaussian: ...
    def natural(self, law: Gaussian) -> numpy.typing.NDArray[typing.Any]: ...

class MassConstraint:
    def __init__(self, mass: typing.SupportsFloat, at_least: bool) -> None: ...

class GaussianFitOptions:
    def __init__(
        self,
        mean: numpy.typing.ArrayLike | None,
        cov: numpy.typing.ArrayLike | None,
        diagonal: bool,
        mass: MassConstraint | None,
        rounding: numpy.typing.ArrayLike,
        aligned_rounding: typing.SupportsFloat,
        rows: typing.SupportsFloat | None,
        tolerance: typing.SupportsFloat,
        seed: typing.SupportsIndex,
    ) -> None: ...
    @property
    def cell_shares(self) -> numpy.typing.NDArray[typing.Any]: ...
    @cell_shares.setter
    def cell_shares(self, arg0: numpy.typing.ArrayLike) -> None: ...
    @property
    def cells(self) -> numpy.typing.NDArray[typing.Any]: ...
    @cells.setter
    def cells(self, arg0: numpy.typing.ArrayLike) -> None: ...

class GaussianFit:
    @property
    def center(self) -> numpy.typing.NDArray[typing.Any]: ...
    @property
    def free(self) -> list[int]: ...
    @property
    def law(self) -> Gaussian: ...
    @property
    def lift(self) -> numpy.typing.NDArray[typing.Any]: ...
    @property
    def log_mass(self) -> float: ...
    @property
    def loglik(self) -> float: ...
    @property
    def monte_carlo_share(self) -> float: ...
    @property
    def project(self) -> numpy.typing.NDArray[typing.Any]: ...
    @property
    def reduced(self) -> Gaussian: ...

class Cells:
    def __init__(
        self,
        lower: numpy.typing.ArrayLike,
        upper: numpy.typing.ArrayLike,
        shares: numpy.typing.ArrayLike,
        rough: Gaussian,
        rows: typing.SupportsFloat,
    ) -> None: ...
    def statistics(self, law: Gaussian) -> numpy.typing.NDArray[typing.Any]: ...
    def under(
        self, law: Gaussian, n_threads: typing.SupportsIndex
    ) -> tuple[numpy.typing.NDArray[typing.Any], numpy.typing.NDArray[typing.Any], float]: ...

class CellContest:
    def __init__(
        self,
        places: numpy.typing.ArrayLike,
        terms: numpy.typing.ArrayLike,
        seen: numpy.typing.ArrayLike,
        drawn: numpy.typing.ArrayLike,
        sides: numpy.typing.ArrayLike,
    ) -> None: ...
    def emptiest_caps(
        self,
        tilt: numpy.typing.ArrayLike,
        planes: numpy.typing.ArrayLike,
        softness: numpy.typing.ArrayLike,
        directions: numpy.typing.ArrayLike,
        n_threads: typing.SupportsIndex,
    ) -> tuple[numpy.typing.NDArray[typing.Any], numpy.typing.NDArray[typing.Any]]: ...
    def fit(
        self,
        tilt: numpy.typing.ArrayLike,
        planes: numpy.typing.ArrayLike,
        softness: numpy.typing.ArrayLike,
        max_steps: typing.SupportsIndex,
        n_threads: typing.SupportsIndex,
    ) -> tuple[numpy.typing.NDArray[typing.Any], numpy.typing.NDArray[typing.Any], float]: ...

class TabulatedFamily(Family):
    def __init__(
        self,
        source: Family,
        table: numpy.typing.ArrayLike,
        log_weights: numpy.typing.ArrayLike,
        plain: numpy.typing.ArrayLike,
    ) -> None: ...

class Monomials:
    def __init__(self, dim: typing.SupportsIndex, degree: typing.SupportsIndex) -> None: ...
    def __len__(self) -> int: ...
    def expand(
        self,
        arg0: numpy.typing.NDArray[typing.Any],
        arg1: numpy.typing.NDArray[typing.Any],
        arg2: typing.SupportsIndex,
    ) -> None: ...
    def exponents(self) -> numpy.typing.NDArray[typing.Any]: ...

class WeightedIntervals:
    def __init__(
        self,
        lower: numpy.typing.ArrayLike,
        upper: numpy.typing.ArrayLike,
        weights: numpy.typing.ArrayLike,
    ) -> None: ...

class Univariate:
    def fit(
        self,
        values: numpy.typing.NDArray[typing.Any],
        weights: numpy.typing.NDArray[typing.Any],
        cells: WeightedIntervals,
        limits: WeightedIntervals,
        start: numpy.typing.ArrayLike,
        n_threads: typing.SupportsIndex,
    ) -> tuple[bool, numpy.typing.NDArray[typing.Any], float, numpy.typing.NDArray[typing.Any]]: ...
    def guess(
        self, mean: typing.SupportsFloat, variance: typing.SupportsFloat
    ) -> numpy.typing.NDArray[typing.Any]: ...
    def interval_moments(
        self,
        theta: numpy.typing.ArrayLike,
        intervals: WeightedIntervals,
        n_threads: typing.SupportsIndex,
    ) -> tuple[numpy.typing.NDArray[typing.Any], numpy.typing.NDArray[typing.Any]]: ...
    @property
    def logarithmic(self) -> bool: ...
    @property
    def natural(self) -> bool: ...

class Exponential(Univariate):
    def __init__(self) -> None: ...

class Pareto(Univariate):
    def __init__(self) -> None: ...

class Gamma(Univariate):
    def __init__(self) -> None: ...

class Weibull(Univariate):
    def __init__(self) -> None: ...

class Poisson(Univariate):
    def __init__(self) -> None: ...

class Bernoulli(Univariate):
    def __init__(self) -> None: ...

class SoftEdge(Univariate):
    def __init__(self, base: Univariate, side: typing.SupportsFloat) -> None: ...

class Normal(Univariate):
    def __init__(self, logarithmic: bool) -> None: ...

class PolynomialCurve(Univariate):
    def __init__(
        self,
        powers: numpy.typing.ArrayLike,
        lower: typing.SupportsFloat,
        upper: typing.SupportsFloat,
    ) -> None: ...

class Product(Family):
    def __init__(self, margin: Univariate, dim: typing.SupportsIndex) -> None: ...
    def cdf(
        self,
        arg0: numpy.typing.ArrayLike,
        arg1: Set,
        arg2: numpy.typing.NDArray[typing.Any],
        arg3: typing.SupportsIndex,
    ) -> numpy.typing.NDArray[typing.Any]: ...
    def independent_ranges(
        self, theta: numpy.typing.ArrayLike, set: Set
    ) -> list[list[tuple[float, float]]]: ...
    def log_density(
        self,
        theta: numpy.typing.ArrayLike,
        rows: numpy.typing.NDArray[typing.Any],
        n_threads: typing.SupportsIndex,
    ) -> numpy.typing.NDArray[typing.Any]: ...
    def ppf(
        self,
        arg0: numpy.typing.ArrayLike,
        arg1: Set,
        arg2: numpy.typing.NDArray[typing.Any],
        arg3: typing.SupportsIndex,
    ) -> numpy.typing.NDArray[typing.Any]: ...
    @property
    def margin(self) -> Univariate: ...

class PolynomialFamily(Family):
    def __init__(self, exponents: numpy.typing.ArrayLike, support: Set) -> None: ...
    def guess(self) -> numpy.typing.NDArray[typing.Any]: ...

class SampledFamily(Family):
    def __init__(
        self,
        dim: typing.SupportsIndex,
        start: numpy.typing.ArrayLike,
        statistic: collections.abc.Callable[
            [numpy.typing.NDArray[typing.Any]], numpy.typing.ArrayLike
        ],
        sample: collections.abc.Callable[
            [numpy.typing.NDArray[typing.Any], int, int], numpy.typing.ArrayLike
        ],
        admits: collections.abc.Callable[[numpy.typing.NDArray[typing.Any]], bool],
        log_partition: collections.abc.Callable[
            [numpy.typing.NDArray[typing.Any]], typing.SupportsFloat
        ],
    ) -> None: ...

class AffineView(Set):
    def __init__(
        self, set: Set, origin: numpy.typing.ArrayLike, axes: numpy.typing.ArrayLike
    ) -> None: ...

class LogView(Set):
    def __init__(self, set: Set, set_holds_logs: bool) -> None: ...

class RoundedView(Set):
    def __init__(
        self, set: Set, step: numpy.typing.ArrayLike, origin: numpy.typing.ArrayLike
    ) -> None: ...

class Groups:
    @typing.overload
    def __init__(self, arg0: Set) -> None: ...
    @typing.overload
    def __init__(
        self,
        lower: numpy.typing.ArrayLike,
        upper: numpy.typing.ArrayLike,
        weights: numpy.typing.ArrayLike,
        common: Set | None,
    ) -> None: ...
    def fit(
        self,
        arg0: Family,
        arg1: numpy.typing.NDArray[typing.Any],
        arg2: numpy.typing.NDArray[typing.Any],
        arg3: collections.abc.Callable[[numpy.typing.NDArray[typing.Any]], numpy.typing.ArrayLike],
        arg4: numpy.typing.ArrayLike,
        arg5: typing.SupportsFloat,
        arg6: typing.SupportsIndex,
        arg7: typing.SupportsIndex,
    ) -> tuple[numpy.typing.NDArray[typing.Any], float]: ...
    def moments(
        self,
        arg0: Family,
        arg1: numpy.typing.ArrayLike,
        arg2: typing.SupportsIndex,
        arg3: typing.SupportsIndex,
        arg4: typing.SupportsIndex,
    ) -> tuple[
        numpy.typing.NDArray[typing.Any],
        numpy.typing.NDArray[typing.Any],
        numpy.typing.NDArray[typing.Any],
    ]: ...

class ParameterSet:
    @staticmethod
    def exponential(arg0: typing.SupportsIndex, arg1: typing.SupportsFloat) -> ParameterSet: ...
    @staticmethod
    def gaussian(
        arg0: typing.SupportsIndex, arg1: numpy.typing.ArrayLike, arg2: typing.SupportsFloat
    ) -> ParameterSet: ...
    @staticmethod
    def general(arg0: numpy.typing.ArrayLike, arg1: typing.SupportsFloat) -> ParameterSet: ...
    def nearest(self, arg0: numpy.typing.ArrayLike) -> numpy.typing.NDArray[typing.Any]: ...

class PsgdOptions:
    def __init__(
        self,
        rows: typing.SupportsFloat,
        min_mass: typing.SupportsFloat,
        repeats: typing.SupportsIndex,
        batch_size: typing.SupportsIndex | None,
        step_size: typing.SupportsFloat | None,
        steps: typing.SupportsIndex | None,
        seed: typing.SupportsIndex,
    ) -> None: ...
    def apply_to(self, arg0: GaussianFitOptions) -> None: ...
    @property
    def min_mass(self) -> float: ...
    @property
    def retarget(
        self,
    ) -> collections.abc.Callable[[numpy.typing.ArrayLike], numpy.typing.NDArray[typing.Any]]: ...
    @retarget.setter
    def retarget(
        self,
        arg0: collections.abc.Callable[[numpy.typing.NDArray[typing.Any]], numpy.typing.ArrayLike],
    ) -> None: ...

def count_monomials(arg0: typing.SupportsIndex, arg1: typing.SupportsIndex) -> float: ...
def count_strays(
    lowest: numpy.typing.ArrayLike, n: typing.SupportsIndex, step: typing.SupportsFloat
) -> int: ...
def draw_proposal(
    arg0: Family,
    arg1: collections.abc.Sequence[numpy.typing.ArrayLike],
    arg2: typing.SupportsIndex,
    arg3: typing.SupportsIndex,
    arg4: typing.SupportsIndex,
) -> tuple[numpy.typing.NDArray[typing.Any], numpy.typing.NDArray[typing.Any]]: ...
def edge_window(n: typing.SupportsIndex) -> int: ...
def emptiest_boxes(
    rows: numpy.typing.ArrayLike,
    draws: numpy.typing.ArrayLike,
    edges: numpy.typing.ArrayLike,
    draw_weight: typing.SupportsFloat,
    face_cost: typing.SupportsFloat,
    starts: typing.SupportsIndex,
) -> list[numpy.typing.NDArray[typing.Any]]: ...
def emptiest_sides(
    rows: numpy.typing.ArrayLike,
    draws: numpy.typing.ArrayLike,
    normals: numpy.typing.ArrayLike,
    draw_weight: typing.SupportsFloat,
    tie: typing.SupportsFloat,
) -> numpy.typing.NDArray[typing.Any]: ...
def find_gaps(
    arg0: numpy.typing.NDArray[typing.Any],
    arg1: numpy.typing.NDArray[typing.Any],
    arg2: numpy.typing.NDArray[typing.Any],
    arg3: numpy.typing.ArrayLike,
    arg4: numpy.typing.ArrayLike,
    arg5: typing.SupportsIndex,
) -> numpy.typing.NDArray[typing.Any]: ...
def fit_by_psgd(
    arg0: Family,
    arg1: Set,
    arg2: numpy.typing.ArrayLike,
    arg3: numpy.typing.ArrayLike,
    arg4: ParameterSet,
    arg5: PsgdOptions,
    arg6: typing.SupportsIndex,
) -> tuple[numpy.typing.NDArray[typing.Any], float]: ...
def fit_by_reweighting(
    arg0: Family,
    arg1: Set,
    arg2: numpy.typing.ArrayLike,
    arg3: numpy.typing.ArrayLike,
    arg4: typing.SupportsFloat,
    arg5: typing.SupportsFloat,
    arg6: MassConstraint | None,
    arg7: collections.abc.Callable[[numpy.typing.NDArray[typing.Any]], numpy.typing.ArrayLike],
    arg8: typing.SupportsIndex,
    arg9: typing.SupportsIndex,
) -> tuple[numpy.typing.NDArray[typing.Any], float]: ...
def fit_gates(
    family: Family,
    rows: numpy.typing.NDArray[typing.Any],
    mean_statistic: numpy.typing.ArrayLike,
    points: numpy.typing.NDArray[typing.Any],
    standardised: numpy.typing.NDArray[typing.Any],
    log_weights: numpy.typing.NDArray[typing.Any],
    theta: numpy.typing.ArrayLike,
    gates: collections.abc.Sequence[tuple[numpy.typing.ArrayLike, typing.SupportsIndex]],
    directions: numpy.typing.ArrayLike,
    stray_share: typing.SupportsFloat,
    prior_rows: typing.SupportsFloat,
    max_steps: typing.SupportsIndex,
    tolerance: typing.SupportsFloat,
    restraint: typing.SupportsFloat,
    hold_gates: bool,
    home: numpy.typing.ArrayLike,
    n_threads: typing.SupportsIndex,
) -> dict: ...
def fit_gaussian(
    moments: Moments, set: Set, options: GaussianFitOptions, n_threads: typing.SupportsIndex
) -> GaussianFit: ...
def fit_l1_polynomial(
    rows: numpy.typing.NDArray[typing.Any],
    targets: numpy.typing.NDArray[typing.Any],
    degree: typing.SupportsIndex,
    tolerance: typing.SupportsFloat,
    n_threads: typing.SupportsIndex,
) -> numpy.typing.NDArray[typing.Any]: ...
def fit_regression(
    arg0: collections.abc.Callable,
    arg1: numpy.typing.ArrayLike,
    arg2: typing.SupportsFloat,
    arg3: typing.SupportsFloat,
) -> tuple[
    numpy.typing.NDArray[typing.Any],
    float,
    tuple[
        float,
        float,
        numpy.typing.NDArray[typing.Any],
        numpy.typing.NDArray[typing.Any],
        float,
        float,
        numpy.typing.NDArray[typing.Any],
    ],
]: ...
def gate_values(
    arg0: collections.abc.Sequence[tuple[numpy.typing.ArrayLike, typing.SupportsIndex]],
    arg1: numpy.typing.NDArray[typing.Any],
    arg2: typing.SupportsIndex,
) -> numpy.typing.NDArray[typing.Any]: ...
def gaussian_expected_beyond(
    rows: numpy.typing.NDArray[typing.Any],
    limits: numpy.typing.ArrayLike,
    candidates: numpy.typing.ArrayLike,
    options: GaussianFitOptions,
    n_threads: typing.SupportsIndex,
) -> numpy.typing.NDArray[typing.Any]: ...
def gaussian_information(
    reduced: Gaussian,
    set: Set,
    center: numpy.typing.ArrayLike,
    lift: numpy.typing.ArrayLike,
    seed: typing.SupportsIndex,
    n_threads: typing.SupportsIndex,
) -> tuple[numpy.typing.NDArray[typing.Any], numpy.typing.NDArray[typing.Any]]: ...
def gaussian_sample_information(
    points: numpy.typing.ArrayLike, n_threads: typing.SupportsIndex
) -> numpy.typing.NDArray[typing.Any]: ...
def integrate_family(
    arg0: Family,
    arg1: numpy.typing.ArrayLike,
    arg2: Set,
    arg3: typing.SupportsFloat,
    arg4: typing.SupportsFloat,
    arg5: bool,
    arg6: typing.SupportsIndex,
    arg7: typing.SupportsIndex,
) -> tuple[
    float,
    float,
    numpy.typing.NDArray[typing.Any],
    numpy.typing.NDArray[typing.Any],
    numpy.typing.NDArray[typing.Any],
    numpy.typing.NDArray[typing.Any],
]: ...
def learn_box(
    rows: numpy.typing.NDArray[typing.Any],
    steps: numpy.typing.ArrayLike,
    expected_beyond: collections.abc.Callable[
        [numpy.typing.NDArray[typing.Any], numpy.typing.NDArray[typing.Any]], numpy.typing.ArrayLike
    ],
    n_threads: typing.SupportsIndex,
) -> tuple[numpy.typing.NDArray[typing.Any], numpy.typing.NDArray[typing.Any]]: ...
def learn_halfspace(
    rows: numpy.typing.NDArray[typing.Any],
    moments: Moments,
    start: numpy.typing.ArrayLike,
    n_threads: typing.SupportsIndex,
    first_share: typing.SupportsFloat = 0.08333333333333333,
) -> tuple[numpy.typing.NDArray[typing.Any], float, float, int]: ...
def least_squares(
    arg0: collections.abc.Callable, arg1: typing.SupportsIndex, arg2: typing.SupportsFloat
) -> tuple[numpy.typing.NDArray[typing.Any], float]: ...
def lognormal_moments(
    arg0: Gaussian,
    arg1: Set,
    arg2: typing.SupportsFloat,
    arg3: typing.SupportsFloat,
    arg4: typing.SupportsIndex,
    arg5: typing.SupportsIndex,
) -> tuple[
    float,
    float,
    numpy.typing.NDArray[typing.Any],
    numpy.typing.NDArray[typing.Any],
    numpy.typing.NDArray[typing.Any],
    numpy.typing.NDArray[typing.Any],
]: ...
def lower_frontier(
    features: numpy.typing.NDArray[typing.Any],
    heights: numpy.typing.NDArray[typing.Any],
    pull: numpy.typing.ArrayLike,
) -> tuple[numpy.typing.NDArray[typing.Any], list[int]]: ...
def moments_of(
    rows: numpy.typing.NDArray[typing.Any],
    weights: numpy.typing.NDArray[typing.Any],
    keep: numpy.typing.NDArray[typing.Any],
    n_threads: typing.SupportsIndex,
) -> Moments: ...
def normal_rows(
    lower: numpy.typing.NDArray[typing.Any], upper: numpy.typing.NDArray[typing.Any]
) -> tuple[
    numpy.typing.NDArray[typing.Any],
    numpy.typing.NDArray[typing.Any],
    numpy.typing.NDArray[typing.Any],
]: ...
def profile_columns(
    rows: numpy.typing.NDArray[typing.Any],
    epsilon: typing.SupportsFloat,
    fewest_values: typing.SupportsIndex,
) -> numpy.typing.NDArray[typing.Any]: ...
def pursue_direction(
    arg0: numpy.typing.NDArray[typing.Any],
    arg1: numpy.typing.ArrayLike,
    arg2: numpy.typing.ArrayLike,
    arg3: typing.SupportsIndex,
    arg4: typing.SupportsIndex,
) -> tuple[numpy.typing.NDArray[typing.Any], float, int]: ...
def regression_scores(
    arg0: numpy.typing.NDArray[typing.Any],
    arg1: numpy.typing.NDArray[typing.Any],
    arg2: numpy.typing.NDArray[typing.Any],
    arg3: numpy.typing.NDArray[typing.Any],
    arg4: numpy.typing.NDArray[typing.Any],
    arg5: numpy.typing.ArrayLike,
    arg6: bool,
    arg7: typing.SupportsFloat,
    arg8: numpy.typing.ArrayLike,
    arg9: typing.SupportsFloat,
    arg10: typing.SupportsIndex,
) -> numpy.typing.NDArray[typing.Any]: ...
def regression_sums(
    arg0: numpy.typing.NDArray[typing.Any],
    arg1: numpy.typing.NDArray[typing.Any],
    arg2: numpy.typing.NDArray[typing.Any],
    arg3: numpy.typing.NDArray[typing.Any],
    arg4: numpy.typing.NDArray[typing.Any],
    arg5: numpy.typing.ArrayLike,
    arg6: bool,
    arg7: typing.SupportsFloat,
    arg8: numpy.typing.ArrayLike,
    arg9: typing.SupportsFloat,
    arg10: typing.SupportsIndex,
) -> tuple[
    float,
    float,
    numpy.typing.NDArray[typing.Any],
    numpy.typing.NDArray[typing.Any],
    float,
    float,
    numpy.typing.NDArray[typing.Any],
]: ...
def sample_family(
    arg0: Family,
    arg1: numpy.typing.ArrayLike,
    arg2: Set,
    arg3: numpy.typing.NDArray[typing.Any],
    arg4: typing.SupportsIndex,
    arg5: typing.SupportsIndex,
) -> None: ...
def scores_of(
    family: Family, theta: numpy.typing.ArrayLike, points: numpy.typing.NDArray[typing.Any]
) -> numpy.typing.NDArray[typing.Any]: ...
def sections_of(
    Set: Set,
    rows: numpy.typing.NDArray[typing.Any],
    scale: typing.SupportsFloat,
    n_threads: typing.SupportsIndex,
) -> tuple[numpy.typing.NDArray[typing.Any], numpy.typing.NDArray[typing.Any]]: ...
def selection_probability(
    arg0: collections.abc.Sequence[tuple[numpy.typing.ArrayLike, typing.SupportsIndex]],
    arg1: numpy.typing.NDArray[typing.Any],
    arg2: typing.SupportsIndex,
) -> numpy.typing.NDArray[typing.Any]: ...
def shape_misfit(
    rows: numpy.typing.NDArray[typing.Any], draws: numpy.typing.NDArray[typing.Any]
) -> numpy.typing.NDArray[typing.Any]: ...
def spread_positions(
    count: typing.SupportsIndex, most: typing.SupportsIndex
) -> numpy.typing.NDArray[numpy.int64]: ...
def spread_rows(
    rows: numpy.typing.NDArray[typing.Any], most: typing.SupportsIndex
) -> numpy.typing.NDArray[typing.Any]: ...
def transform_rows(
    rows: numpy.typing.NDArray[typing.Any],
    centre: numpy.typing.ArrayLike,
    map: numpy.typing.ArrayLike,
    out: numpy.typing.NDArray[typing.Any],
    n_threads: typing.SupportsIndex,
) -> None: ...

MAX_L1_TERMS: int = 3100
STRAY_COST: float = 7.0
