"""Was the data cut at all? `ut.detect`, its parts, and the published tests."""

from untruncate.detection.api import detect, statistic
from untruncate.detection.causes import Cause
from untruncate.detection.edge import Edge
from untruncate.detection.marginals import Finite, bits
from untruncate.detection.planning import rows_needed
from untruncate.detection.published import (
    ConsistentSet,
    TwoHalves,
    consistent_set,
    random_threshold,
    sample_cube,
    two_halves,
)
from untruncate.detection.result import Detection
from untruncate.detection.sums import Sums
from untruncate.detection.witness import Witness

__all__ = [
    "Cause",
    "ConsistentSet",
    "Detection",
    "Edge",
    "Finite",
    "Sums",
    "TwoHalves",
    "Witness",
    "bits",
    "consistent_set",
    "detect",
    "random_threshold",
    "rows_needed",
    "sample_cube",
    "statistic",
    "two_halves",
]
