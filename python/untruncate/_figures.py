"""What all pictures share: the optional import of Matplotlib, the layout and the colours."""

from typing import Any

SEEN, UNSEEN, POPULATION, EDGE = "#2a6fb0", "#c9ccd1", "#d1495b", "#222222"


def new_figure(panels: int) -> tuple[Any, list[Any]]:
    """A figure and its axes: in a row, or two by two when there are four."""
    try:
        import matplotlib.pyplot as plt
    except ImportError:
        raise ImportError("plots need Matplotlib: install it, or untruncate's plot extra") from None
    rows = 2 if panels == 4 else 1
    columns = panels // rows
    figure, axes = plt.subplots(
        rows, columns, figsize=(5.2 * columns, 4.2 * rows), layout="constrained", squeeze=False
    )
    for own in axes.flat:
        own.spines[["top", "right"]].set_visible(False)
    return figure, list(axes.flat)
