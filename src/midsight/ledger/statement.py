"""A bank's CSV statement, as banks write it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from pathlib import Path

from midsight.core.errors import InputError
from midsight.ledger import cells, headers
from midsight.ledger.balances import Column, best_fit
from midsight.ledger.table import Table, read_table
from midsight.ledger.terms import folded

_AMOUNT = re.compile(r"\W*\d+(?:[ ,.']\d{3})*[.,]\d+(?:[Ee][-+]?\d+)?\W*|[-−]\W?\d[\d ,.']*")
"""A cell that is meant as an amount, unlike a date or a reference number."""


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
    """Lines below the header that moved no money, such as totals and reverted rows."""
    signed: bool = False
    """Whether the statement itself says which rows are debits."""
    notes: tuple[str, ...] = ()


def read_statement(
    path: str | os.PathLike[str],
    *,
    date_order: str | None = None,
    decimal: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Statement:
    """`columns` maps roles such as "date" to a header's name, a number from 1, or "none"."""
    name, given = os.fspath(path), dict(columns or {})
    if unknown := given.keys() - headers.NAMES.keys():
        raise InputError(f"--columns takes {', '.join(headers.NAMES)}, not {min(unknown)!r}.")
    whole = read_table(Path(path).expanduser(), given, name)
    table, notes = _posted(whole)
    days = cells.read_column(table.column("date"), "date", date_order, name)
    amounts, signed = _amounts(table, decimal)
    checked = _checked(table, amounts, decimal, given, notes)
    rows = tuple(
        Row(line, day, amount, table.cell(row, "description"), table.currency(row))
        for (line, row), day, amount in zip(table.rows, days, checked, strict=True)
        if amount is not None
    )
    skipped = sorted({line for line, _ in whole.rows} - {row.line for row in rows})
    if skipped:
        notes.append(f"Skipped, as undated, empty or not posted: line {listed(skipped)}.")
    return Statement(name, rows, tuple(skipped), signed, tuple(notes))


def listed(lines: Sequence[int]) -> str:
    return ", ".join(map(str, lines[:20])) + ", ..." * (len(lines) > 20)


def _posted(table: Table) -> tuple[Table, list[str]]:
    """The rows with a date and an amount that the bank did not call off."""
    rows = [
        (line, row)
        for line, row in table.rows
        if table.dated(row) and any(re.search(r"\w", table.cell(row, r)) for r in table.money)
    ]
    states: dict[str, list[int]] = {}
    for line, row in rows:
        states.setdefault(table.cell(row, "status"), []).append(line)
    rows = [(line, row) for line, row in rows if not headers.VOID.match(table.cell(row, "status"))]
    if not rows:
        raise InputError(
            f"{table.name} has no row with both a date and an amount below its header."
        )
    unusual = sorted(
        states, key=lambda state: (bool(headers.VOID.match(state)), -len(states[state]))
    )
    notes = [f"The status is {state!r} on line {listed(states[state])}." for state in unusual[1:]]
    return replace(table, rows=rows), notes


def _amounts(table: Table, decimal: str | None) -> tuple[list[Decimal], bool]:
    """Amounts with debits negative, and whether the statement said which they are."""
    texts = [(n, t if t.strip("-–") else "0") for r in table.money for n, t in table.column(r)]
    numbers, count = cells.read_column(texts, "amount", decimal, table.name), len(table.rows)
    if table.money == ["amount"]:
        return _marked(numbers, table)
    net = [Decimal()] * count
    for at, role in enumerate(table.money):
        column = numbers[at * count :][:count]
        # Some banks write every debit with a minus. A sign against the column's habit reverses.
        habit = -1 if sum(n < 0 for n in column) > sum(n > 0 for n in column) else 1
        sign = -habit if role == "debit" else habit
        net = [so_far + sign * n if n else so_far for so_far, n in zip(net, column, strict=True)]
    return net, True


def _marked(amounts: list[Decimal], table: Table) -> tuple[list[Decimal], bool]:
    sides = [cells.side(text) for _, text in table.column("amount")]
    if any(amount < 0 and not side for amount, side in zip(amounts, sides, strict=True)):
        return amounts, False
    unnamed = (c for c in table.spare.values() if {*map(folded, c)} <= {"", *headers.SIGNS})
    directions = [text for _, text in table.column("direction")]
    for marks in (sides, *unnamed, directions):
        signs = [headers.SIGNS.get(folded(mark), 0) for mark in marks]
        if known := set(signs) - {0}:
            break
    rows = zip(table.rows, marks, signs, amounts, strict=True)
    doubtful = [n for (n, _), mark, sign, a in rows if a and not sign and (mark or len(known) > 1)]
    if doubtful and -1 in known and "balance" not in table.places:
        raise InputError(
            f"{table.name}:{doubtful[0]}: the row is marked as neither a debit nor a credit, and "
            "its amount has no sign. Mark it as the other rows are."
        )
    if doubtful or not known:
        return amounts, False
    # Where one side alone is marked, as a card's few credits are, the bare rows are the other.
    return [abs(a) * (sign or -min(known)) for a, sign in zip(amounts, signs, strict=True)], True


def _checked(
    table: Table, amounts: list[Decimal], mark: str | None, given: dict[str, str], notes: list[str]
) -> Column:
    """The amounts as a running balance shows them to be. Adds to `notes` what it changed."""
    numbers, unread = _spare_numbers(table, mark)
    notes += [f"The numbers in {title} were not used: {why}" for title, why in unread.items()]
    own, fee, balance = (table.title(role) for role in (table.money[0], "fee", "balance"))
    if fee in numbers and "fee" in given:
        amounts = [a - abs(f or Decimal(0)) for a, f in zip(amounts, numbers.pop(fee), strict=True)]
    columns = numbers | {own: amounts}
    tried = [balance] if balance in numbers else [] if "balance" in given else list(columns)
    fit = best_fit(amounts, columns, tried, "amount" not in given)
    lines = [table.rows[at][0] for at in sorted(fit.misses)] if fit else []
    if fit and fit.holds:
        notes += [f"The running balance in {fit.balance} shows that {fit.note}."] * bool(fit.note)
        notes += [f"The running balance does not follow on line {listed(lines)}."] * bool(lines)
        return _signed(table, amounts, fit.amounts) if fit.unsettled else fit.amounts
    rival = next((title for title in unread if title not in map(table.title, table.places)), "")
    if rival and table.money == ["amount"] and "amount" not in given:
        raise InputError(
            f"{unread[rival]} Or, if the amounts are in {own} and not in {rival}, pass --columns "
            f"amount={table.places['amount'][0] + 1}."
        )
    if fit and balance in numbers:
        raise InputError(
            f"{table.name}:{lines[0]}: the amounts do not add up to the balance in {balance}. Name "
            "their column with --columns, or if rows are left out, pass --columns balance=none."
        )
    if fee in numbers:
        raise InputError(
            f"{table.name}: no running balance shows whether the amounts include the fees in "
            f"{fee}. Pass --columns fee={table.places['fee'][0] + 1} to take them off, or fee=none."
        )
    if unused := [t for t, c in numbers.items() if t != balance and any(n and n % 1 for n in c)]:
        notes.append(f"The amounts are from {own}. Not used: {', '.join(unused)}.")
    return amounts


def _spare_numbers(table: Table, mark: str | None) -> tuple[dict[str, Column], dict[str, str]]:
    """The other columns of numbers, and the fault in each that cannot be read."""
    numbers: dict[str, Column] = {}
    unread = {}
    for title, texts in table.spare.items():
        column = [(line, text) for (line, _), text in zip(table.rows, texts, strict=True)]
        filled = [(line, text) for line, text in column if text.strip("-–")]
        try:
            values = cells.read_column(filled, "amount", mark, table.name)
        except InputError as error:
            if any(map(_AMOUNT.fullmatch, texts)):
                if title == table.title("fee"):
                    raise
                unread[title] = str(error)
            continue
        if any(values):
            read = dict(zip(dict(filled), values, strict=True))
            numbers[title] = [read.get(line) for line, _ in column]
    return numbers, unread


def _signed(table: Table, amounts: list[Decimal], signed: Column) -> Column:
    """No balance comes before the first row, so it takes the sign of the rows marked as it is."""
    for marks in table.spare.values():
        seen = {(mark, a > 0) for mark, a in zip(marks, signed, strict=True) if a}
        credit = dict(seen)
        if len(credit) == len(seen) and set(marks) <= credit.keys():
            return [a if credit[mark] else -a for mark, a in zip(marks, amounts, strict=True)]
    raise InputError(
        f"{table.name}:{table.rows[signed.index(None)][0]}: the running balance shows that some "
        "amounts are debits, but not whether this one is. Write debits with a minus."
    )
