"""Numbers and sums as they appear in a printed rule."""

from collections.abc import Iterable


def number(value: float) -> str:
    """Six significant digits, or more where the whole part alone would use them up."""
    whole_digits = len(f"{abs(value):.0f}")
    digits = whole_digits + 2 if 4 < whole_digits < 14 else 6
    return f"{value + 0.0:.{digits}g}"


def weighted_sum(coefficients: Iterable[float], terms: Iterable[str]) -> str:
    """Such as `a - 0.5*b + 2`; the empty term is the constant."""
    text = ""
    for coefficient, term in zip(coefficients, terms, strict=True):
        if coefficient == 0:
            continue
        size = number(abs(coefficient))
        product = size if not term else term if size == "1" else f"{size}*{term}"
        signs = (" + ", " - ") if text else ("", "-")
        text += signs[bool(coefficient < 0)] + product
    return text or "0"


def shifted(name: str, center: float) -> str:
    return name if center == 0 else f"({weighted_sum([1, -center], [name, ''])})"
