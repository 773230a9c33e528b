"""The text of a PDF, in paragraphs, without its running headers and footers."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from midsight.core.errors import InputError

_EDGE = 2
"""How many lines at the top and at the bottom of a page may be a header or a footer."""
_FULL = 0.75
"""A line with this share of its page's longest was wrapped."""


def pdf_text(path: Path, note: Callable[[str], None]) -> str:
    pages = list(_pages(path))
    if not any(pages):
        raise InputError("it holds no text: if it is a scan, run OCR on it first")
    if empty := pages.count([]):
        note(f"no text on {empty:,} of {len(pages):,} pages, which may be scans")
    edges = [list(_edges(lines, number)) for number, lines in enumerate(pages, 1)]
    counts = Counter(key for page in edges for key in {key for _, key in page})
    parts: list[str] = []
    for lines, page in zip(pages, edges, strict=True):
        running = {at for at, key in page if counts[key] > max(1, len(pages) / 3)}
        parts += _unwrapped([line for at, line in enumerate(lines) if at not in running])
    return "".join(parts)


def _pages(path: Path) -> Iterator[list[str]]:
    import pypdfium2

    try:
        with closing(pypdfium2.PdfDocument(path)) as document:
            for page in document:
                with closing(page):
                    text = page.get_textpage().get_text_bounded()
                # PDFium marks a hyphen at which a line was broken.
                lines = re.sub("[\x02\ufffe]", "", text).splitlines()
                yield [line.strip() for line in lines if line.strip()]
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower():
            raise InputError("it is encrypted: save a copy without its password") from None
        raise


def _edges(lines: list[str], number: int) -> Iterator[tuple[int, str]]:
    """The lines at a page's edges by their index: as they are, and without the page's number."""
    if len(lines) > 4 * _EDGE:
        for at in (*range(_EDGE), *range(len(lines) - _EDGE, len(lines))):
            yield at, lines[at]
            yield at, re.sub(rf"\b{number}\b", "#", lines[at], count=1)


def _unwrapped(lines: list[str]) -> Iterator[str]:
    full = _FULL * max(map(len, lines), default=0)
    for line, following in pairwise([*lines, ""]):
        if line.endswith((".", "!", "?", "。")) and not following[:1].islower():
            yield line + "\n\n"
        else:
            yield line + (" " if len(line) >= full or following[:1].islower() else "\n")
