"""Charts, drawn without pyplot so that no window opens and no figure stays behind."""

import io
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from midsight.core.files import write_text
from midsight.studies.results import Estimate

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333"]
_MARKERS = "osD^vPX*"
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 11,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "legend.fontsize": 10,
}
_UNFIT_FOR_XML = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Chart:
    """`name` is the stem of its files. `size` is in inches."""

    name: str
    caption: str
    draw: Callable[[Axes], object]
    size: tuple[float, float] = (6.8, 4.0)

    def save(self, folder: Path) -> str:
        """Write the SVG and the PNG, and return the SVG element."""
        stem = re.sub(r"[^\w-]+", "-", self.name)
        svg = io.StringIO()
        with style.context(["default", _STYLE, {"svg.hashsalt": stem}]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has the fonts
            figure = Figure(self.size, layout="constrained")
            self.draw(figure.add_subplot())
            figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
            write_text(folder / f"{stem}.svg", svg.getvalue())
            figure.set_layout_engine("none")
            figure.savefig(folder / f"{stem}.png", dpi=150)
        return svg.getvalue()[svg.getvalue().index("<svg") :]


@dataclass(frozen=True)
class Series:
    label: str
    x: ArrayLike
    y: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None

    @classmethod
    def of(cls, label: str, x: ArrayLike, estimates: Sequence[Estimate]) -> "Series":
        rows = [(e["value"], e["low"], e["high"]) for e in estimates]
        y, low, high = np.array(rows, float).reshape(-1, 3).T
        return cls(label, x, y, low, high)


def plain(text: object, longest: int = 48) -> str:
    """Users' text, short enough for a label and fit for an SVG file."""
    clean = _UNFIT_FOR_XML.sub(" ", str(text))
    half = longest // 2
    return clean if len(clean) <= longest else f"{clean[: half - 1]}…{clean[-half:]}"


def line_chart(
    name: str,
    caption: str,
    series: Sequence[Series],
    x_label: str,
    y_label: str,
    *,
    levels: Mapping[str, float | None] | None = None,
    percent: bool = True,
    ring: tuple[float | None, float | None] | None = None,
) -> Chart:
    """Lines with their intervals as bands, `levels` as grey lines, and a `ring` round a point."""
    shown = {label: level for label, level in (levels or {}).items() if level is not None}
    labels = [plain(label) for label in (*(line.label for line in series), *shown)]
    columns = int(np.clip(64 // (max(map(len, labels), default=0) + 6), 1, 4))

    def draw(axes: Axes) -> None:
        handles, ticks = [], set()
        for number, line in enumerate(series):
            x, y = np.asarray(line.x, float), np.asarray(line.y, float)
            marker = _MARKERS[number % len(_MARKERS)] if len(x) <= 24 else None
            handles += axes.plot(x, y, marker=marker, markersize=5, linewidth=2)
            ticks |= set(x.tolist())
            if line.low is not None:
                low, high = np.asarray(line.low, float), np.asarray(line.high, float)
                axes.fill_between(x, low, high, color=handles[-1].get_color(), alpha=0.12, lw=0)
        for number, level in enumerate(shown.values()):
            dashes = ("--", ":", "-.")[number % 3]
            handles.append(axes.axhline(level, color="#555555", linestyle=dashes, linewidth=1.2))
        if ring and None not in ring:
            axes.plot(*np.array(ring), "o", ms=15, mfc="none", mec="#222222", clip_on=False)
        if all(tick.is_integer() for tick in ticks):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            if 1 < len(ticks) <= 12 and np.diff(sorted(ticks)).min() * 30 > max(ticks):
                axes.set_xticks(sorted(ticks))
        if percent:
            axes.set_ylim(-0.02, 1.02)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set(xlabel=plain(x_label, 70), ylabel=plain(y_label))
        if len(handles) > 1:
            axes.figure.legend(handles, labels, loc="outside upper center", ncols=columns)

    return Chart(name, caption, draw, (6.8, 3.7 + 0.22 * -(-len(labels) // columns)))


def stacked_bars(
    name: str, caption: str, labels: Sequence[str], parts: Mapping[str, Sequence[float]]
) -> Chart:
    """A bar for each label, shared out among the `parts`. One keeps its colour if others are 0."""
    shares = np.array(list(parts.values()), float)
    shares /= shares.sum(0)

    def draw(axes: Axes) -> None:
        places = np.arange(len(labels))
        for part, own, end, colour in zip(parts, shares, shares.cumsum(0), COLOURS, strict=False):
            if own.any():
                axes.barh(places, own, left=end - own, color=colour, label=plain(part))
        axes.set_yticks(places, [plain(label, 24) for label in labels])
        axes.set(xlim=(0, 1), ylim=(len(labels) - 0.4, -0.6))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(False)
        axes.figure.legend(loc="outside upper center", ncols=3)

    return Chart(name, caption, draw, (6.8, 1.2 + 0.28 * len(labels)))


def heat_map(
    name: str,
    caption: str,
    values: ArrayLike,
    x_label: str,
    y_label: str,
    value_label: str,
    *,
    x_ticks: Sequence[object] | None = None,
    y_ticks: Sequence[object] | None = None,
    percent: bool = False,
    diverging: bool = False,
    limit: float | None = None,
) -> Chart:
    """`values` is [rows, columns], with the first row lowest. A missing value stays blank.

    A `diverging` scale is centred on 0, and ends at `limit` or at the largest value.
    """
    grid = np.asarray(values, float)

    def draw(axes: Axes) -> None:
        scale: dict[str, Any] = {"vmin": 0, "vmax": 1} if percent else {}
        colours = {"cmap": "RdBu_r", "norm": CenteredNorm(halfrange=limit)} if diverging else scale
        image = axes.imshow(grid, aspect="auto", origin="lower", interpolation="none", **colours)
        layout = PercentFormatter(1) if percent else None
        axes.figure.colorbar(image, ax=axes, label=plain(value_label), format=layout)
        for axis, ticks, count in zip(
            (axes.yaxis, axes.xaxis), (y_ticks, x_ticks), grid.shape, strict=True
        ):
            places = range(0, count, -(-count // 16))
            axis.set_ticks(places, [plain(p if ticks is None else ticks[p], 16) for p in places])
        if percent and max(grid.shape) <= 12:
            for row, column in np.argwhere(~np.isnan(grid)).tolist():
                value = grid[row, column]
                ink = "black" if value > 0.6 else "white"
                axes.text(column, row, f"{value:.0%}", ha="center", va="center", color=ink)
        axes.set(xlabel=plain(x_label, 70), ylabel=plain(y_label))
        axes.grid(False)

    return Chart(name, caption, draw)
