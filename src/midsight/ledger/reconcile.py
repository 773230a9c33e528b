"""Pair a statement's rows with an account's entries: the same amount, on nearby days."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
from beancount.core.account import parents
from beancount.core.getters import get_accounts

from midsight.core.errors import InputError
from midsight.core.types import Document
from midsight.ledger.journal import Entry, Journal, money
from midsight.ledger.periods import Period
from midsight.ledger.statement import Row, Statement, listed
from midsight.ledger.terms import likeness

if TYPE_CHECKING:
    from midsight.reader import Reader

DEFAULT_DAYS = 5
MAX_CANDIDATES = 2_000_000
MOST_TIED = 20
"""More than this stay in date order."""

_Costs = dict[tuple[int, int], int]
"""For each row and move that could pair. Lower is better."""


@dataclass(frozen=True)
class Move:
    """What one entry does to the account, in one currency."""

    entry: Entry
    amount: Decimal
    currency: str

    def to_json(self) -> dict[str, Any]:
        amount = {"amount": f"{self.amount:f}", "currency": self.currency}
        return {**self.entry.citation(), "date": str(self.entry.date), **amount}


@dataclass(frozen=True)
class Reconciliation:
    """`nearby` are unpaired entries just outside the period: another statement may have them."""

    account: str
    period: Period
    matched: tuple[tuple[Row, Move], ...]
    unmatched_rows: tuple[Row, ...]
    unmatched_entries: tuple[Move, ...]
    nearby: tuple[Move, ...] = ()
    notes: tuple[str, ...] = ()
    scorer: str | None = None

    @property
    def text(self) -> str:
        return (
            f"{self.account} {self.period}: {len(self.matched)} matched, "
            f"{len(self.unmatched_rows)} only on the statement, "
            f"{len(self.unmatched_entries)} only in the ledger."
        )

    def to_json(self) -> dict[str, Any]:
        def row_json(row: Row) -> dict[str, Any]:
            return {**vars(row), "date": str(row.date), "amount": f"{row.amount:f}"}

        return {
            "text": self.text,
            "account": self.account,
            "matched": [{"row": row_json(r), "entry": m.to_json()} for r, m in self.matched],
            "unmatched_rows": [row_json(row) for row in self.unmatched_rows],
            "unmatched_entries": [move.to_json() for move in self.unmatched_entries],
            "nearby": [move.to_json() for move in self.nearby],
            "notes": list(self.notes),
            "scorer": self.scorer,
        }


def reconcile(
    journal: Journal,
    statement: Statement,
    account: str,
    reader: "Callable[[], Reader] | None",
    scorer: str | None,
    days: int,
    currency: str | None,
    charges: str | None,
    period: Period | None,
) -> Reconciliation:
    if days < 0 or charges not in (None, "negative", "positive"):
        raise InputError("--days must be 0 or more, and --charges either negative or positive.")
    account = _account(journal, account)
    dates = [row.date for row in statement.rows]
    period = period or Period(min(dates), max(dates))
    first, last = min(period.first, *dates).toordinal(), max(period.last, *dates).toordinal()
    moves = _moves(journal, account, first - days, last + days)
    rows, notes = _with_currency(statement.rows, moves, currency), list(statement.notes)
    held, stated = {move.currency for move in moves}, {row.currency for row in rows}
    if held and not held & stated:
        notes.append(
            f"Nothing can match: the statement is in {' and '.join(sorted(stated))}, and the "
            f"account moves in {' and '.join(sorted(held))}."
        )
    moves = [move for move in moves if move.currency in stated]
    costs = _costs(rows, moves, days)
    if not statement.signed and charges != "negative":
        turned = [replace(row, amount=-row.amount) for row in rows]
        turned_costs = _costs(turned, moves, days)
        better = len({r for r, _ in turned_costs}) > len({r for r, _ in costs})
        if charges or (better and journal.root(account) == "liabilities"):
            rows, costs = turned, turned_costs
            notes.append("Positive amounts were read as charges. --charges negative undoes that.")
    finer, used = {pair: cost * 2 * MOST_TIED for pair, cost in costs.items()}, None
    for question, level in _ties(costs, rows, moves):
        if reader:
            ranking = reader().rank(question, list(level.values()), scorer, prior=None)
            used = ranking.scorer
            for rank, place in enumerate(ranking.order):
                finer[list(level)[place]] += rank
    pairs = _pair(finer, len(rows), len(moves))
    taken = set(pairs.values())
    left = [move for at, move in enumerate(moves) if at not in taken]
    unmatched = [row for at, row in enumerate(rows) if at not in pairs]
    opposite = _costs([replace(row, amount=-row.amount) for row in unmatched], left, days)
    if lines := listed(sorted({unmatched[at].line for at, _ in opposite})):
        if pairs and not statement.signed and len({row.amount > 0 for row in rows}) == 1:
            raise InputError(
                f"{statement.file}: the amounts have one sign, but the ledger has line {lines} "
                "with the other. Mark the debits with a minus, or in a column of D and C."
            )
        cure = "" if statement.signed or charges else ": try --charges positive"
        notes.append(f"Line {lines} would match with the sign reversed{cure}.")
    inside = [period.first <= move.entry.date <= period.last for move in left]
    return Reconciliation(
        account,
        period,
        tuple((rows[row], moves[move]) for row, move in sorted(pairs.items())),
        tuple(unmatched),
        tuple(move for move, within in zip(left, inside, strict=True) if within),
        tuple(move for move, within in zip(left, inside, strict=True) if not within),
        tuple(notes),
        used,
    )


def _account(journal: Journal, name: str) -> str:
    """The account or parent that `name` is, or ends, in any letter case."""
    known = {parent for account in get_accounts(journal.directives) for parent in parents(account)}
    ending = f":{name.strip().casefold()}"
    found = [name] if name in known else [a for a in known if f":{a.casefold()}".endswith(ending)]
    if len(found) != 1:
        funds = [a for a in known if journal.root(a) in ("assets", "liabilities") and ":" in a]
        choices = sorted(found or funds, key=lambda a: (-likeness(a, name), a))[:8]
        raise InputError(
            f"{'Several accounts are' if found else 'No account is'} called {name!r}. "
            f"Name one, such as: {', '.join(choices)}."
        )
    return found[0]


def _moves(journal: Journal, account: str, first: int, last: int) -> list[Move]:
    moves = []
    for entry in journal.entries:
        if entry.kind == "transaction" and first <= entry.date.toordinal() <= last:
            net: dict[str, Decimal] = defaultdict(Decimal)
            for posting in entry.postings:
                if f"{posting.account}:".startswith(f"{account}:"):
                    net[posting.currency] += posting.number
            moves += [Move(entry, amount, currency) for currency, amount in net.items() if amount]
    return moves


def _with_currency(rows: Sequence[Row], moves: list[Move], given: str | None) -> list[Row]:
    held = sorted({move.currency for move in moves})
    if len(held) > 1 and not given and not all(row.currency for row in rows):
        raise InputError(
            f"The account moves in {' and '.join(held)}, and the statement does not say which it "
            f"is in. Pass, for example, --currency {held[0]}."
        )
    usual = given.upper() if given else "".join(held[:1])
    return [replace(row, currency=row.currency or usual) for row in rows]


def _costs(rows: Sequence[Row], moves: list[Move], days: int) -> _Costs:
    """A name that the row shares counts first, and then the days between them."""
    keys = sorted(
        (m.currency, m.amount, m.entry.date.toordinal(), at) for at, m in enumerate(moves)
    )

    def place(row: Row, later: int) -> int:
        return bisect_left(keys, (row.currency, row.amount, row.date.toordinal() + later))

    near = [range(place(row, -days), place(row, days + 1)) for row in rows]
    if sum(map(len, near)) > MAX_CANDIDATES:
        raise InputError("Too many rows share an amount. Lower --days, or split the file.")
    costs = {}
    for at, row in enumerate(rows):
        for other in (keys[place][-1] for place in near[at]):
            entry = moves[other].entry
            shared = max(likeness(row.description, name) for name in (entry.payee, entry.narration))
            costs[at, other] = (
                round(4 * (1 - shared)) * (days + 1) + abs(row.date - entry.date).days
            )
    return costs


def _ties(
    costs: _Costs, rows: Sequence[Row], moves: list[Move]
) -> Iterator[tuple[str, dict[tuple[int, int], Document]]]:
    """Where the best candidates of a row or an entry are level: what to ask a scorer of them."""
    printed = [f"{row.description} {money(abs(row.amount), row.currency)}" for row in rows]
    texts = printed, [move.entry.name for move in moves]
    for side in (0, 1):
        candidates: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for pair in costs:
            candidates[pair[side]].append(pair)
        for own, pairs in candidates.items():
            best = min(costs[pair] for pair in pairs)
            level = {pair: texts[1 - side][pair[1 - side]] for pair in pairs if costs[pair] == best}
            if len(set(level.values())) > 1 and len(level) <= MOST_TIED:
                question = f"Which of these is the same payment as {texts[side][own]!r}?"
                yield question, {pair: Document(text) for pair, text in level.items()}


def _pair(costs: _Costs, rows: int, moves: int) -> dict[int, int]:
    """As many pairs as can be made, and of those pairings the cheapest."""
    from scipy.sparse import coo_array  # slow to import, and no question needs it
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    # Each row has a spare column, dearer than all real pairs together, that leaves it unmatched.
    spare = (max(costs.values(), default=0) + 1) * (rows + 1)
    edges = {pair: cost + 1 for pair, cost in costs.items()}
    edges |= {(row, moves + row): spare for row in range(rows)}
    places = tuple(np.array(list(edges), np.int32).T)
    graph = coo_array((np.array(list(edges.values()), float), places), (rows, moves + rows))
    paired = zip(*min_weight_full_bipartite_matching(graph.tocsr()), strict=True)
    return {int(row): int(move) for row, move in paired if move < moves}
