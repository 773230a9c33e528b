"""Text and progress on the terminal."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` with the characters that a terminal would obey written as escapes."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def show(*paragraphs: str) -> None:
    """Print those that are not empty, with a blank line between them."""
    print(printable("\n\n".join(filter(None, paragraphs))))


@contextmanager
def progress(noun: str) -> Iterator[Callable[[int, int], None]]:
    """A callback that shows the count and the time left on stderr: one live line, or a log."""
    live = sys.stderr.isatty()
    first: tuple[int, float] | None = None
    shown, last = -float("inf"), (0, 0)

    def update(done: int, total: int) -> None:
        nonlocal first, shown, last
        now = time.monotonic()
        if first is None or done < last[0] or total != last[1]:  # a new stage has its own rate
            first = (done, now)
        last = (done, total)
        if done < total and now - shown < (0.1 if live else 10):
            return
        shown, line = now, f"{done}/{total} {noun}"
        if first[0] < done < total:
            left = (now - first[1]) / (done - first[0]) * (total - done)
            line += f", {timedelta(seconds=round(left))} left"
        print(f"\r{line}\x1b[K" if live else line, end="" if live else "\n", file=sys.stderr)

    try:
        yield update
    finally:
        if live and first:
            print(file=sys.stderr)
