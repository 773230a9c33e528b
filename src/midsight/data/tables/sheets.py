"""Tables with a header, as delimited text or as a workbook, to records."""

import csv
import datetime
import io
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any

from midsight.core.errors import InputError
from midsight.data.tables.cells import as_text, field_name
from midsight.data.tables.records import Record, located, unique

HEADER_LINES = 50

_Line = tuple[str, list[str]]
_RULE = re.compile(r"```|[-:]{3,}")
"""What Markdown puts below a table's header, or at the end of a block."""


def text_records(text: str, path: Path, known: Collection[str]) -> Iterator[Record]:
    """The header, and with it the delimiter, is the line with the most `known` field names."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text, newline=None)
    top = [line[:100_000] for line in islice(lines, HEADER_LINES)] or [""]

    def fit(choice: tuple[int, str]) -> tuple[int, int]:
        cells = next(csv.reader([top[choice[0]]], delimiter=choice[1], skipinitialspace=True))
        return _fit(cells, choice[0], known)

    skipped, delimiter = max(((n, mark) for n in range(len(top)) for mark in ",;\t|"), key=fit)
    lines.seek(0)
    cure = f"Put quotation marks around a cell that holds {delimiter!r}, or name the column."
    return _records(_delimited(islice(lines, skipped, None), delimiter, path, skipped), cure)


def workbook_records(raw: bytes, path: Path, known: Collection[str]) -> Iterator[Record]:
    """The first sheet that is not hidden, unless it has no header and a later one has."""
    found: list[tuple[bool, Iterable[_Line]]] = []
    for lines in _sheets(raw, path):
        top = list(islice(lines, HEADER_LINES))
        fits = [_fit(cells, number, known) for number, (_, cells) in enumerate(top)] or [(0, 0)]
        found.append((max(fits)[0] > 1, chain(top[fits.index(max(fits)) :], lines)))
        if found[-1][0]:
            break
    return _records(
        max(found, key=lambda pair: pair[0], default=(False, ()))[1], "Name the column."
    )


def _fit(cells: Sequence[str], number: int, known: Collection[str]) -> tuple[int, int]:
    """How much the line with this `number` looks like a header."""
    named = len({name for cell in cells if (name := field_name(cell)) in known})
    return named, len(cells) if named or number == 0 else 0


def _records(lines: Iterable[_Line], cure: str) -> Iterator[Record]:
    header: list[str] = []
    for place, cells in lines:
        if not header:
            header = _trimmed(cells)
            continue
        with located(place):
            if any(cells[len(header) :]):
                raise InputError(
                    f"The row has {len(cells)} cells but the header has {len(header)}. {cure}"
                )
            cells = (cells + [""] * len(header))[: len(header)]
            fields = unique(pair for pair in zip(header, cells, strict=True) if pair[0])
        if cells != header and not _RULE.fullmatch("".join(cells)):
            yield place, fields


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((place for place, cell in enumerate(cells, 1) if cell), default=0)]


def _delimited(lines: Iterable[str], delimiter: str, path: Path, skipped: int) -> Iterator[_Line]:
    parsed, written = tee(lines)
    reader = csv.reader(parsed, delimiter=delimiter, skipinitialspace=True, strict=True)
    width = 0
    while True:
        start = reader.line_num
        place = f"{path}, line {skipped + start + 1}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise InputError(
                f"{place}: A quotation mark is not closed or not doubled ({error}). Repair the row."
            ) from None
        spanned = list(islice(written, reader.line_num - start))
        if delimiter == "\t" and _are_rows(spanned, width):
            raise InputError(
                f"{place}: A cell opens a quotation mark that is only closed on line "
                f"{skipped + reader.line_num}, so the rows up to there would be one cell. "
                "Remove the mark, or save the file as CSV or JSON Lines."
            )
        width = width or len(_trimmed(cells))
        yield place, cells


def _are_rows(lines: list[str], width: int) -> bool:
    """Whether the lines of one record are each a row. Unlike commas, tabs are rare in prose."""
    filled = [line.rstrip() for line in lines if line.strip()]
    widths = [line.count("\t") + 1 for line in filled]
    if len(filled) < 2 or any(line.startswith("\t") for line in filled):
        return False
    return 1 < min(widths) <= max(widths) <= width


def _sheets(raw: bytes, path: Path) -> list[Iterator[_Line]]:
    import openpyxl

    def lines(sheet: Any) -> Iterator[_Line]:
        with _workbook_errors(path):
            sheet.reset_dimensions()  # some programs state a wrong size
            for number, row in enumerate(sheet.iter_rows(), 1):
                yield f"{path}, sheet {sheet.title!r}, row {number}", [*map(_shown, row)]

    with _workbook_errors(path), warnings.catch_warnings(action="ignore"):  # about styles
        book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
    return [lines(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"]


@contextmanager
def _workbook_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a damaged archive fails in the ways of zip, XML and openpyxl
        raise InputError(
            f"{path} is not a readable Excel workbook ({error!s:.100}). Save its table as .xlsx "
            "or as CSV UTF-8."
        ) from None


def _shown(cell: Any) -> str:
    """What was typed. A spreadsheet keeps 15% as 0.15, 007 as 7 and 21:40 with seconds."""
    from openpyxl.utils.escape import unescape

    value = cell.value
    if isinstance(value, str):
        return str(unescape(value)).replace("\r\n", "\n").strip()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}".removesuffix(":00")
    if isinstance(value, datetime.time):
        clock = value.isoformat("seconds").removesuffix(":00")
        return clock if "hh" in cell.number_format.lower() else clock.removeprefix("0")
    if isinstance(value, int | float):
        number, style = Decimal(f"{value:.15g}"), cell.number_format
        if style.endswith("%"):
            return f"{number.scaleb(2):f}%"
        return f"{number:f}".zfill(0 if style.strip("0") else len(style))
    return as_text(value, "A cell")
