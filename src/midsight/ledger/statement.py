"""A bank's CSV statement, as banks write it."""

import csv
import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

from babel.numbers import is_currency
from bs4 import UnicodeDammit

from midsight.errors import InputError
from midsight.ledger import cells, headers
from midsight.ledger.terms import folded

MAX_BYTES = 64 << 20
_DELIMITERS = ",;\t|"
_PREAMBLE_ROWS = 100
_DATED = re.compile(r"(?!\D*(?:tot|bal|sal))\W*(?:\w+\W+){0,2}\d", re.IGNORECASE)
"""Cells that are meant as dates, unlike "Total" or "Balance on 31 March"."""

_Table = list[tuple[int, list[str]]]
_Columns = dict[str, list[int]]


@dataclass(frozen=True)
class Row:
    """`amount` is negative for a debit. `currency` is empty unless the statement names it."""

    line: int
    date: date
    amount: Decimal
    description: str = ""
    currency: str = ""


@dataclass(frozen=True)
class Statement:
    file: str
    rows: tuple[Row, ...]
    skipped: tuple[int, ...] = ()
    """Lines below the header that have no date or no amount, such as totals."""
    signed: bool = False
    """Whether the statement itself says which rows are debits."""


def read_statement(
    path: str | os.PathLike[str],
    *,
    date_order: str | None = None,
    decimal: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Statement:
    """`columns` maps roles such as "date" to a header's name, or to a number from 1."""
    name, given = os.fspath(path), dict(columns or {})
    if unknown := given.keys() - headers.NAMES.keys():
        raise InputError(f"--columns takes {', '.join(headers.NAMES)}, not {min(unknown)!r}.")
    table, places = _find_table(_text(Path(path).expanduser()), given, name)

    def cell(row: list[str], role: str) -> str:
        found = (row[at] for at in places.get(role, ()) if at < len(row))
        return " ".join(filter(None, found)) if role == "description" else next(found, "")

    roles: list[str] = [role for role in ("amount", "debit", "credit") if role in places]
    kept, skipped = [], []
    for line, row in table:
        if _DATED.match(cell(row, "date")) and any(
            re.search(r"\w", cell(row, role)) for role in roles
        ):
            kept.append((line, row))
        else:
            skipped.append(line)
    if not kept:
        raise InputError(f"{name} has no row with both a date and an amount below its header.")
    days = cells.read_dates([(line, cell(row, "date")) for line, row in kept], date_order, name)
    texts = [(line, cell(row, role)) for role in roles for line, row in kept]
    numbers = cells.read_amounts(
        [(n, t if t.strip("-–") else "0") for n, t in texts], decimal, name
    )
    by_role = {role: numbers[at * len(kept) :][: len(kept)] for at, role in enumerate(roles)}
    if "amount" in by_role:
        sides = [(line, cells.side(cell(row, "amount"))) for line, row in kept]
        directions = [(line, cell(row, "direction")) for line, row in kept]
        amounts, signed = _marked(by_role["amount"], sides, directions, name)
    else:
        amounts, signed = _netted(by_role), True
    rows = []
    for (line, row), day, amount in zip(kept, days, amounts, strict=True):
        written = " ".join(cell(row, role) for role in ("currency", *roles))
        currency = next(filter(is_currency, re.findall("[A-Z]{3}", written.upper())), "")
        rows.append(Row(line, day, amount, " ".join(cell(row, "description").split()), currency))
    return Statement(name, tuple(rows), tuple(skipped), signed)


def _text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"The statement {path} does not exist, or is not a file.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"The statement {path} is over {MAX_BYTES >> 20} MiB. Split it by year.")
    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def _find_table(text: str, given: dict[str, str], name: str) -> tuple[_Table, _Columns]:
    """The rows below the header, under the delimiter that shows one; else rows with no header."""
    for find in (_below_header, _without_header):
        for delimiter in _DELIMITERS:
            if found := find(_split(text, delimiter, name, _PREAMBLE_ROWS), given):
                start, width, places = found
                if len(amounts := [str(at + 1) for at in places.get("amount", ())]) > 1:
                    raise InputError(
                        f"{name}: columns {' and '.join(amounts)} are each an amount. Name the "
                        f"account's own, as in --columns amount={amounts[0]}."
                    )
                table = _split(text, delimiter, name)[start:]
                for line, row in table:
                    if any(row[width:]):
                        raise InputError(
                            f"{name}:{line}: the row has more cells than the table has columns. "
                            f"Put quotes around a cell that holds {delimiter!r}."
                        )
                return table, places
    raise InputError(
        f"{name} is not a CSV file with columns for the date and the amount (or debit and credit). "
        "Export it as CSV, or name them, as in --columns date=Booked,amount=4,description=Text."
    )


def _split(text: str, delimiter: str, name: str, limit: int | None = None) -> _Table:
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


def _below_header(table: _Table, given: dict[str, str]) -> tuple[int, int, _Columns] | None:
    for at, (_, row) in enumerate(table):
        places = headers.find_columns(row, given)
        has_amount = "amount" in places or {"debit", "credit"} <= places.keys() or "debit" in given
        if "date" in places and has_amount and not any(map(_is_date, row)):
            below = (cell for _, later in table[at + 1 : at + 3] for cell in later)
            if not given.get("date", "").isdecimal() or any(map(_is_date, below)):
                return at + 1, len(row), places
    return None


def _without_header(table: _Table, given: dict[str, str]) -> tuple[int, int, _Columns] | None:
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
    return (0, len(row), places) if found else None


def _marked(
    amounts: list[Decimal], sides: list[cells.Cell], directions: list[cells.Cell], name: str
) -> tuple[list[Decimal], bool]:
    """Amounts with debits negative, and whether the statement said which they are."""
    if any(amount < 0 and not side for amount, (_, side) in zip(amounts, sides, strict=True)):
        return amounts, False
    marks = sides if any(side for _, side in sides) else directions
    signs = [headers.SIGNS.get(folded(mark), 0) for _, mark in marks]
    known = set(signs) - {0}
    unknown = [mark for mark, sign, a in zip(marks, signs, amounts, strict=True) if a and not sign]
    doubtful = [(line, text) for line, text in unknown if text or len(known) > 1]
    if doubtful and -1 in known:
        raise InputError(
            f"{name}:{doubtful[0][0]}: the row is marked as neither a debit nor a credit, and its "
            "amount has no sign. Mark it as the other rows are."
        )
    if doubtful or not known:
        return amounts, False
    # Where one side alone is marked, as a card's few credits are, the bare rows are the other.
    return [abs(a) * (sign or -min(known)) for a, sign in zip(amounts, signs, strict=True)], True


def _netted(by_role: dict[str, list[Decimal]]) -> list[Decimal]:
    """Each row's credit less its debit."""
    net = [Decimal()] * max(map(len, by_role.values()))
    for role, column in by_role.items():
        # Some banks write every debit with a minus. A sign against the column's habit reverses.
        habit = -1 if sum(n < 0 for n in column) > sum(n > 0 for n in column) else 1
        sign = -habit if role == "debit" else habit
        net = [so_far + sign * n if n else so_far for so_far, n in zip(net, column, strict=True)]
    return net
