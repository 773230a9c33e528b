"""A bank's CSV statement, as banks write it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

from midsight.core.errors import InputError
from midsight.ledger import cells, headers
from midsight.ledger.table import read_table
from midsight.ledger.terms import folded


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
    table = read_table(Path(path).expanduser(), given, name)
    cell, roles = table.cell, table.money
    kept, skipped = [], []
    for line, row in table.rows:
        if table.dated(row) and any(re.search(r"\w", cell(row, role)) for role in roles):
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
        description = " ".join(cell(row, "description").split())
        rows.append(Row(line, day, amount, description, table.currency(row)))
    return Statement(name, tuple(rows), tuple(skipped), signed)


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
