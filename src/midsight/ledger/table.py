"""The table in a statement's file: its delimiter, its header, and rows that fit the header."""

import csv
import io
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bs4 import UnicodeDammit

from midsight.core.errors import InputError
from midsight.ledger import cells, headers

MAX_BYTES = 64 << 20
_DELIMITERS = ",;\t|"
_PREAMBLE_ROWS = 100
_DATED = re.compile(r"(?!\D*(?:tot|bal|sal))\W*(?:\w+\W+){0,2}\d", re.IGNORECASE)
"""Cells that are meant as dates, unlike "Total" or "Balance on 31 March"."""
_CUT = re.compile(r"[^\d;|\t]*(?:\d{1,3},\d{3}(?P<cents>\.\d\d?)?|\d+(?:\.\d{3})*,\d\d)\D*")
"""Two cells that would be one amount, had their comma been quoted."""
_NUMBER = re.compile(r"\W*\d")

_Rows = list[tuple[int, list[str]]]
_Columns = dict[str, list[int]]
_Layout = tuple[int, list[str], _Columns]
"""The first row below the header, the header, and the places of each role."""


@dataclass(frozen=True)
class Table:
    """`rows` are those below the header, each with its line. A missing header is blank."""

    name: str
    header: list[str]
    rows: _Rows
    places: _Columns

    @property
    def money(self) -> list[str]:
        """The roles that hold amounts."""
        return [role for role in ("amount", "debit", "credit") if role in self.places]

    def cell(self, row: list[str], role: str) -> str:
        found = (row[at] for at in self.places.get(role, ()) if at < len(row))
        return " ".join(" ".join(found).split()) if role == "description" else next(found, "")

    def column(self, role: str) -> list[cells.Cell]:
        return [(line, self.cell(row, role)) for line, row in self.rows]

    def title(self, role: str) -> str:
        return self._title(self.places[role][0]) if role in self.places else ""

    def _title(self, at: int) -> str:
        return f"column {at + 1}" + f" ({self.header[at]})" * bool(self.header[at])

    @cached_property
    def spare(self) -> dict[str, list[str]]:
        """The cells of each column that is not the date or an amount, by its title."""
        used = {self.places[role][0] for role in ("date", *self.money)}
        places = (at for at in range(len(self.header)) if at not in used)
        return {
            self._title(at): ["".join(row[at : at + 1]) for _, row in self.rows] for at in places
        }

    def dated(self, row: list[str]) -> bool:
        return bool(_DATED.match(self.cell(row, "date")))

    def currency(self, row: list[str]) -> str:
        """What stands beside or above the amount counts first: a column may name a foreign one."""
        used = [role for role in self.money if re.search("[1-9]", self.cell(row, role))]
        texts = [self.cell(row, role) for role in self.money]
        texts += [headers.unit(self.cell(self.header, role)) for role in used + self.money]
        own = self.cell(row, "currency")
        code = own if re.fullmatch("[A-Z]{3,}", own) else ""  # such as BTC
        return next(filter(None, map(cells.currency, [*texts, own])), code)


def read_table(path: Path, given: dict[str, str], name: str) -> Table:
    """The rows below the header, under the delimiter that shows one; else rows with no header."""
    text = _text(path)
    for find in (_below_header, _without_header):
        for delimiter in _DELIMITERS:
            if found := find(_split(text, delimiter, name, _PREAMBLE_ROWS), given):
                start, header, places = found
                if len(amounts := [str(at + 1) for at in places.get("amount", ())]) > 1:
                    raise InputError(
                        f"{name}: columns {' and '.join(amounts)} are each an amount. Name the "
                        f"account's own, as in --columns amount={amounts[0]}."
                    )
                table = Table(name, header, _split(text, delimiter, name)[start:], places)
                if long := _shifted(table, delimiter):
                    raise InputError(
                        f"{name}:{min(long)}: the row has more cells than the table has columns. "
                        f"Put quotes around an amount or a text that holds {delimiter!r}."
                    )
                return table
    raise InputError(
        f"{name} is not a CSV file with columns for the date and the amount (or debit and credit). "
        "Export it as CSV, or name them, as in --columns date=Booked,amount=4,description=Text."
    )


def _shifted(table: Table, delimiter: str) -> list[int]:
    """Lines on which a delimiter without quotes moves cells on, also into an empty last column."""
    long = [line for line, row in table.rows if any(row[len(table.header) :])]
    rows = {line: row for line, row in table.rows if table.dated(row)}
    for at in (table.places[role][0] for role in table.money):
        spilled = [n for n, row in rows.items() if _NUMBER.match("".join(row[at + 1 : at + 2]))]
        cuts = ((line, _CUT.fullmatch(delimiter.join(rows[line][at : at + 2]))) for line in spilled)
        cut = {line: match["cents"] for line, match in cuts if match and match[0].count(",") == 1}
        # Some banks end every row with a delimiter.
        usual = min((len(row) for line, row in rows.items() if line not in cut), default=0)
        long += [line for line in spilled if len(rows[line]) > max(len(table.header), usual)]
        if len(spilled) == len(cut) and at + 1 not in table.places.get("balance", ()):
            long += [line for line, cents in cut.items() if cents]
    return long


def _text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"The statement {path} does not exist, or is not a file.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"The statement {path} is over {MAX_BYTES >> 20} MiB. Split it by year.")
    raw = path.read_bytes() or b" "  # Beautiful Soup logs a warning about no bytes
    return UnicodeDammit(raw, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def _split(text: str, delimiter: str, name: str, limit: int | None = None) -> _Rows:
    """Rows that are not empty, each with its first line."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    table, line = [], 1
    try:
        for row in reader:
            if any(stripped := [re.sub(r'^="(.*)"$', r"\1", cell.strip()) for cell in row]):
                table.append((line, stripped))
                if not limit and _swallows_rows(row, delimiter):
                    raise csv.Error("a quote is not closed")
            if len(table) == limit:
                break
            line = reader.line_num + 1
    except csv.Error as error:
        if not limit:
            raise InputError(f"{name}:{line}: {error}. Correct the row.") from None
    return table


def _swallows_rows(row: list[str], delimiter: str) -> bool:
    inner = (line for cell in row for line in cell.splitlines()[1:])
    return any(_is_date(line.partition(delimiter)[0]) and delimiter in line for line in inner)


def _is_date(text: str) -> bool:
    return any(cells.as_date(text, order) for order in cells.DATE_ORDERS)


def _below_header(table: _Rows, given: dict[str, str]) -> _Layout | None:
    for at, (_, row) in enumerate(table):
        places = headers.find_columns(row, given)
        has_amount = "amount" in places or {"debit", "credit"} <= places.keys() or "debit" in given
        if "date" in places and has_amount and not any(map(_is_date, row)):
            below = (cell for _, later in table[at + 1 : at + 3] for cell in later)
            if not given.get("date", "").isdecimal() or any(map(_is_date, below)):
                return at + 1, row, places
    return None


def _without_header(table: _Rows, given: dict[str, str]) -> _Layout | None:
    """The first row must show the columns: one date and one amount, or numbers that were given."""
    if not table:
        return None
    row = table[0][1]
    dates = [at for at, cell in enumerate(row) if _is_date(cell)]
    amounts = [
        at
        for at, cell in enumerate(row)
        if at not in dates
        and any(cells.as_amount(cell, m) is not None for m in cells.DECIMAL_MARKS)
    ]
    words = [at for at in range(len(row)) if at not in dates + amounts]
    places = {"date": dates, "description": words}
    if len(amounts) == 1 and not {"debit", "credit"} & given.keys():
        places["amount"] = amounts
    places |= headers.find_columns([""] * len(row), given) if given else {}
    found = dates and {"amount", "debit"} & places.keys()
    return (0, [""] * len(row), places) if found else None
