"""A progress bar for long fits, shown only to someone who is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm import tqdm

#: Seconds before the bar appears, so that quick fits stay silent.
DELAY = 1.5


def _in_notebook() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return hasattr(shell, "kernel")


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the share of the work that is done."""
    if not (_in_notebook() or (sys.stderr is not None and sys.stderr.isatty())):
        yield lambda share: None
        return
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(desc=description, total=100, delay=DELAY, leave=False, bar_format=layout) as bar:

        def report(share: float) -> None:
            bar.update(int(100 * share) - bar.n)

        yield report
