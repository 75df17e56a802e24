# Written by cpp/bindings/make_stubs.py.
import collections.abc
import typing

import numpy.typing

class Recurrence:
    def __init__(
        self,
        shift: numpy.typing.ArrayLike,
        back: numpy.typing.ArrayLike,
        scale: numpy.typing.ArrayLike,
    ) -> None: ...

class Route:
    __members__: typing.ClassVar[dict[str, Route]]
    cube: typing.ClassVar[Route]
    features: typing.ClassVar[Route]
    gaussian: typing.ClassVar[Route]
    product: typing.ClassVar[Route]
    @typing.overload
    def __eq__(self, other: Route, /) -> bool: ...
    @typing.overload
    def __eq__(self, other: typing.Any, /) -> bool: ...
    def __getstate__(self, /) -> int: ...
    def __hash__(self, /) -> int: ...
    def __index__(self, /) -> int: ...
    def __init__(self, value: typing.SupportsIndex) -> None: ...
    def __int__(self, /) -> int: ...
    @typing.overload
    def __ne__(self, other: Route, /) -> bool: ...
    @typing.overload
    def __ne__(self, other: typing.Any, /) -> bool: ...
    def __repr__(self, /) -> str: ...
    def __setstate__(self, state: typing.SupportsIndex, /) -> None: ...
    def __str__(self, /) -> str: ...
    @property
    def name(self, /) -> str: ...
    @property
    def value(self) -> int: ...

class FeaturePlan:
    def __init__(self, arg0: Recurrence) -> None: ...
    def accumulate(
        self, arg0: numpy.typing.NDArray[typing.Any], arg1: typing.SupportsIndex
    ) -> tuple[numpy.typing.NDArray[typing.Any], numpy.typing.NDArray[typing.Any]]: ...
    def batch_sums(
        self,
        arg0: numpy.typing.NDArray[typing.Any],
        arg1: typing.SupportsIndex,
        arg2: typing.SupportsIndex,
    ) -> numpy.typing.NDArray[typing.Any]: ...
    def degrees(self) -> numpy.typing.NDArray[typing.Any]: ...
    def exponents(self, arg0: typing.SupportsIndex) -> list[int]: ...
    def low_degrees(
        self, arg0: numpy.typing.ArrayLike
    ) -> tuple[numpy.typing.NDArray[typing.Any], numpy.typing.NDArray[typing.Any]]: ...
    def pair_sums(
        self, arg0: numpy.typing.ArrayLike, arg1: numpy.typing.ArrayLike
    ) -> numpy.typing.NDArray[typing.Any]: ...

class Statistic:
    def __init__(self, arg0: Recurrence, arg1: Route) -> None: ...
    def pair_sums(
        self, arg0: numpy.typing.NDArray[typing.Any], arg1: typing.SupportsIndex
    ) -> numpy.typing.NDArray[typing.Any]: ...
    def standardise(
        self, arg0: numpy.typing.ArrayLike, arg1: typing.SupportsIndex
    ) -> numpy.typing.NDArray[typing.Any]: ...
    @property
    def counts(self) -> numpy.typing.NDArray[typing.Any]: ...

class Outline:
    def __init__(
        self,
        arg0: typing.SupportsIndex,
        arg1: numpy.typing.ArrayLike,
        arg2: numpy.typing.ArrayLike,
        arg3: typing.SupportsFloat,
        arg4: typing.SupportsFloat,
        arg5: typing.SupportsFloat,
        arg6: typing.SupportsFloat,
    ) -> None: ...
    def fields(
        self,
    ) -> tuple[
        int,
        numpy.typing.NDArray[typing.Any],
        numpy.typing.NDArray[typing.Any],
        float,
        float,
        float,
        float,
    ]: ...
    def merge(self, arg0: Outline) -> None: ...

class Marginal:
    @typing.overload
    def __init__(self, *, mean: typing.SupportsFloat, sd: typing.SupportsFloat) -> None: ...
    @typing.overload
    def __init__(
        self, *, values: numpy.typing.ArrayLike, levels: numpy.typing.ArrayLike
    ) -> None: ...
    def first_off_atoms(
        self, arg0: numpy.typing.NDArray[typing.Any], arg1: typing.SupportsFloat
    ) -> int: ...

class Background:
    def __init__(
        self, arg0: collections.abc.Sequence[Marginal], arg1: numpy.typing.ArrayLike, arg2: bool
    ) -> None: ...
    def draw(
        self, arg0: typing.SupportsIndex, arg1: typing.SupportsIndex
    ) -> numpy.typing.NDArray[typing.Any]: ...

class Evidence:
    def fields(self) -> tuple[numpy.typing.NDArray[typing.Any], float, int, int, float, float]: ...

class Test:
    def __init__(
        self,
        arg0: Background,
        arg1: Statistic,
        arg2: typing.SupportsIndex,
        arg3: typing.SupportsIndex,
    ) -> None: ...
    def simulate(
        self,
        arg0: typing.SupportsFloat,
        arg1: typing.SupportsIndex,
        arg2: typing.SupportsIndex,
        arg3: typing.SupportsIndex,
    ) -> tuple[float, int]: ...
    def weigh(self, arg0: numpy.typing.ArrayLike, arg1: Outline) -> Evidence: ...

def cheapest_route(
    arg0: Route, arg1: typing.SupportsIndex, arg2: typing.SupportsIndex, arg3: typing.SupportsIndex
) -> Route: ...
def evaluate_basis(
    arg0: numpy.typing.NDArray[typing.Any], arg1: Recurrence
) -> numpy.typing.NDArray[typing.Any]: ...
def orthonormal_basis(
    arg0: numpy.typing.NDArray[typing.Any],
    arg1: numpy.typing.NDArray[typing.Any],
    arg2: typing.SupportsIndex,
) -> tuple[
    numpy.typing.NDArray[typing.Any],
    numpy.typing.NDArray[typing.Any],
    numpy.typing.NDArray[typing.Any],
]: ...
def outline_of(
    arg0: numpy.typing.NDArray[typing.Any], arg1: Recurrence, arg2: typing.SupportsIndex
) -> Outline: ...
def permutation_test(
    arg0: Statistic,
    arg1: numpy.typing.NDArray[typing.Any],
    arg2: numpy.typing.NDArray[typing.Any],
    arg3: numpy.typing.ArrayLike,
    arg4: typing.SupportsIndex,
) -> tuple[Evidence, float]: ...
def relabellings(
    arg0: typing.SupportsIndex,
    arg1: typing.SupportsIndex,
    arg2: typing.SupportsIndex,
    arg3: typing.SupportsIndex,
) -> numpy.typing.NDArray[typing.Any]: ...
def route_cost(
    arg0: Route, arg1: typing.SupportsIndex, arg2: typing.SupportsIndex, arg3: typing.SupportsIndex
) -> float: ...
def simulate_largest_terms(
    arg0: Background,
    arg1: FeaturePlan,
    arg2: typing.SupportsIndex,
    arg3: typing.SupportsIndex,
    arg4: typing.SupportsIndex,
    arg5: typing.SupportsIndex,
) -> numpy.typing.NDArray[typing.Any]: ...
def sum_by_degree(arg0: numpy.typing.ArrayLike) -> numpy.typing.NDArray[typing.Any]: ...

MAX_DEGREE: int = 10
