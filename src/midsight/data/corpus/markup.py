"""Web pages and Word documents as Markdown, and Markdown without its front matter."""

import io
import re
import warnings
from collections.abc import Callable
from pathlib import Path

from midsight.core.errors import InputError
from midsight.data.tables.sources import check_archive, decode, read_bytes

MAX_MARKUP = 32 << 20
"""Bytes of HTML. Its parsed tree takes tens of times as much memory."""

_FRONT_MATTER = re.compile(r"\A---\n(?=[\w-]+:).*?^---\s*$", re.DOTALL | re.MULTILINE)
_NOT_SHOWN = "head, script, style, template, noscript, svg, nav, button, [role=navigation]"
_INLINE = ["a", "img", "b", "strong", "i", "em", "code"]


def plain_text(path: Path, note: Callable[[str], None]) -> str:
    lines = re.split(r"\r\n?|\n", decode(read_bytes(path), path).replace("\xa0", " "))
    return _FRONT_MATTER.sub("", "\n".join(line.rstrip(" \t") for line in lines))


def html_text(path: Path, note: Callable[[str], None]) -> str:
    return _markdown(read_bytes(path) or "")  # no bytes would log a decoding fault


def docx_text(path: Path, note: Callable[[str], None]) -> str:
    import mammoth

    check_archive(raw := read_bytes(path), path)
    converted = mammoth.convert_to_html(
        io.BytesIO(raw), style_map="p.Title => h1:fresh", convert_image=lambda image: []
    )
    return _markdown(converted.value)


def _markdown(html: str | bytes) -> str:
    """The page's main part if it marks one, and else all but its menus, sidebars and footer."""
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    if len(html) > MAX_MARKUP:
        raise InputError(f"its markup passes the limit of {MAX_MARKUP >> 20} MiB: split it")
    with warnings.catch_warnings(action="ignore"):  # about text that looks like a path, or XML
        page = BeautifulSoup(html, "html.parser")
    main = page.select_one("main, [role=main]") or page
    if page.head and page.head.body:  # the end tag of <head> is optional
        page.head.unwrap()
    for tag in main.select(f"title, {_NOT_SHOWN}" + ", aside, footer" * (main is page)):
        tag.extract()
    converter = MarkdownConverter(
        heading_style="atx",
        bullets="-",
        strip=_INLINE,
        table_infer_header=True,
        escape_asterisks=False,
        escape_underscores=False,
        wrap=True,
        wrap_width=None,
    )
    return str(converter.convert_soup(main)).replace("\xa0", " ")
