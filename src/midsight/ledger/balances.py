"""Check a statement's amounts against its running balance, whatever the columns are called."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise, product

Column = Sequence[Decimal | None]


@dataclass(frozen=True)
class Fit:
    """`amounts` is None for a row that left the balance alone, or whose sign is `unsettled`."""

    amounts: Column
    note: str
    balance: str
    steps: int
    misses: list[int]
    """The rows at which the balance does not follow."""
    unsettled: bool = False

    @property
    def holds(self) -> bool:
        return self.steps > 2 * len(self.misses)


def best_fit(
    amounts: Sequence[Decimal], columns: Mapping[str, Column], balances: Sequence[str], free: bool
) -> Fit | None:
    """The reading that one of `balances` follows most often; of equals, the plainest.

    `columns` are all that hold numbers. If `free`, another of them may be the amount.
    """
    fits = []
    for name, order in product(balances, (1, -1)):  # oldest first, or newest
        rows = range(len(amounts))[::order]
        marked = [at for at in rows if columns[name][at] is not None]
        steps = [(rows[rows.index(a) + 1 : rows.index(b) + 1], a, b) for a, b in pairwise(marked)]
        moves = [(span, columns[name][b] - columns[name][a]) for span, a, b in steps]  # type: ignore[operator]
        for rank, (tried, note, unsettled) in enumerate(_ways(amounts, columns, name, moves, free)):
            sums = [sum(tried[at] or 0 for at in span) for span, _ in moves]
            for sign in (1, -1):  # a card's balance may be what is owed
                pairs = zip(moves, sums, strict=True)
                misses = [span[-1] for (span, move), total in pairs if move * sign != total]
                fit = Fit(tried, note, name, len(moves), misses, unsettled)
                fits += [(len(misses) - len(moves), rank, fit)] * any(sums)
    return min(fits, key=lambda ranked: ranked[:2])[2] if fits else None


def _ways(
    amounts: Sequence[Decimal],
    columns: Mapping[str, Column],
    balance: str,
    moves: list[tuple[range, Decimal]],
    free: bool,
) -> Iterator[tuple[Column, str, bool]]:
    """What the rows' amounts may be."""
    others = {name: column for name, column in columns.items() if name != balance}
    ways: list[tuple[Column, str]] = [(amounts, "")]
    for name, column in others.items():
        less = [
            amount - abs(fee or Decimal(0)) for amount, fee in zip(amounts, column, strict=True)
        ]
        ways.append((less, f"{name} is taken off each amount"))
        ways += [(column, f"the amounts are in {name}")] * free
    for way, note in ways:
        yield way, note, False
        posted = [None if b is None else a for a, b in zip(way, columns[balance], strict=True)]
        yield posted, " and ".join(filter(None, [note, "rows without one did not post"])), False
    if min(amounts) >= 0:
        signs = {span[0]: move for span, move in moves if len(span) == 1}
        signed = [a.copy_sign(signs[at]) if at in signs else None for at, a in enumerate(amounts)]
        yield signed, "some amounts are debits", True
