"""A long text to chunks, cut at the clearest boundary that keeps each within a size."""

import re
from collections.abc import Iterator
from itertools import pairwise

from midsight.core.types import check_count, check_text

CHUNK_CHARACTERS = 500

_Span = tuple[int, int]
_PARAGRAPH = re.compile(r"\n[^\S\n]*+\n\s*+")
# The dot of "1." in a list, of an initial, or before a small letter ends no sentence.
_SENTENCE = re.compile(
    r"(?<!^\d)(?<!^\d\d)(?<!\b[A-Z])[.!?।؟][\"'”’)]?\s++(?![a-z])|[。！？]++\s*+", re.MULTILINE
)
_BOUNDARIES = (_PARAGRAPH, _SENTENCE, re.compile(r"\n\s*+"), re.compile(r"\s++"))
_HEADING = re.compile(r"#{1,6} .*\s*+")


def split(text: str, size: int = CHUNK_CHARACTERS) -> list[str]:
    """Chunks of at most `size` characters, in order. Only the white space between them is lost.

    A paragraph, list or table that fits stays whole. A longer one is cut between sentences, else
    lines, else words. A Markdown heading stays with the text below it.
    """
    check_count(size, "The size of a chunk")
    text = re.sub(r"\r\n?", "\n", check_text(text, "The text"))
    cuts, headed = [0], 0
    for start, stop in _pieces(text, (0, len(text)), size, 0):
        heading = bool(_HEADING.fullmatch(text, start, stop))
        if stop - cuts[-1] > size:
            cuts.append(headed if headed > cuts[-1] and stop - headed <= size else start)
        elif heading and headed == start and start - cuts[-1] > size // 2:
            cuts.append(start)
        if not heading:
            headed = stop  # where the headings before the next piece begin
    return [chunk for a, b in pairwise([*cuts, len(text)]) if (chunk := text[a:b].strip())]


def sentences(text: str) -> list[str]:
    """The sentences of a text, as they stand in it. A heading, list or table may be one."""
    paragraphs = _between(text, (0, len(text)), _PARAGRAPH)
    spans = (span for paragraph in paragraphs for span in _between(text, paragraph, _SENTENCE))
    return [sentence for start, stop in spans if (sentence := text[start:stop].strip())]


def _between(text: str, span: _Span, boundary: re.Pattern[str]) -> Iterator[_Span]:
    """Spans that cover `span`, each ending after a boundary."""
    start = span[0]
    for found in boundary.finditer(text, *span):
        yield start, found.end()
        start = found.end()
    if start < span[1]:
        yield start, span[1]


def _pieces(text: str, span: _Span, size: int, level: int) -> Iterator[_Span]:
    """Spans that cover `span`, each as large as a boundary allows within `size`."""
    if level == len(_BOUNDARIES):
        yield from pairwise([*range(*span, size), span[1]])
        return
    headings = 0
    for start, stop in _between(text, span, _BOUNDARIES[level]):
        if stop - start + headings <= size:
            yield start, stop
        else:
            yield from _pieces(text, (start, stop), size, level + 1)
        heading = level == 0 and _HEADING.fullmatch(text, start, stop)
        headings = headings + stop - start if heading else 0
