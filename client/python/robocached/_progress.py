"""A progress bar for the indexing and the statistics."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

WIDTH = 30


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Callable[[int, int], None] | None]:
    """Gives the function that draws it, or None off a terminal. It leaves no trace."""
    stream = sys.stderr
    drawn = False

    def draw(done: int, total: int) -> None:
        nonlocal drawn
        drawn = True
        bar = ("#" * (WIDTH * done // total)).ljust(WIDTH, ".")
        print(
            f"\rrobocached: opening [{bar}] {done}/{total}\x1b[K", end="", file=stream, flush=True
        )

    try:
        yield draw if wanted and stream is not None and stream.isatty() else None
    finally:
        if drawn:
            print("\r\x1b[K", end="", file=stream, flush=True)
