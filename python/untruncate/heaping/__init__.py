"""Columns that mix precisions, as when some people round their weight to 5 and others do not.

A cut keeps a different stretch of each precision's exact values, so no one set describes the rows.
Those of a single precision are a sample of the same population, cut by the same rule.
"""

from untruncate.heaping.heaps import Heaps, find_heaps
from untruncate.heaping.thinned import Thinned, Totals
from untruncate.heaping.thinning import Thinning, likely_cut

__all__ = ["Heaps", "Thinned", "Thinning", "Totals", "find_heaps", "likely_cut"]
