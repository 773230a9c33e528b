"""A report: one HTML file that needs no network and runs no script. All text is escaped."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from jinja2 import Environment, PackageLoader, StrictUndefined

from midsight.core.files import write_text
from midsight.report.charts import Chart

_WHOLE = re.compile(r"(--[a-z][a-z-]{0,24}|\([-+.,\d]{1,12} to [-+.,\d]{1,12}\)|^[.\d]{1,9} s$)")
"""Flags, intervals and times, which a line must not break."""


@dataclass(frozen=True)
class Table:
    columns: Sequence[object]
    rows: Sequence[Sequence[object]]
    caption: str = ""

    def text(self) -> str:
        """In aligned columns, for a terminal."""
        rows = [
            ["–" if cell is None else " ".join(str(cell).split()) for cell in row]
            for row in (self.columns, *self.rows)
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Shaded:
    """Passages as (label, text, weight from 0 to 1), each shaded by its weight."""

    passages: Sequence[tuple[str, str, float]]


@dataclass(frozen=True)
class Details:
    """Blocks that stay folded until `summary` is clicked."""

    summary: str
    blocks: Sequence["Block"]


Block = str | Table | Code | Shaded | Details | Chart


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """`headline` and the paragraphs of `lead` open the page, in the colour of `tone`."""

    title: str
    headline: str
    sections: Sequence[Section]
    tone: Literal["neutral", "good", "bad", "warn"] = "neutral"
    lead: Sequence[str] = ()

    def write(self, folder: Path) -> Path:
        """Write `report.html`, and each chart under `figures/`."""
        environment = Environment(
            loader=PackageLoader("midsight.report", "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        html = environment.get_template("page.html").render(
            page=self,
            kind=lambda block: type(block).__name__,
            pieces=lambda text: _WHOLE.split(str(text)),
            svg=lambda chart: chart.save(folder / "figures"),
        )
        write_text(folder / "report.html", html)
        return folder / "report.html"
