"""A question to an answer with citations. Every amount is read or summed from the entries cited."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from difflib import get_close_matches
from itertools import islice, takewhile
from typing import Any, Literal

from midsight.ledger import holdings
from midsight.ledger.index import Index
from midsight.ledger.journal import Entry
from midsight.ledger.parts import describe
from midsight.ledger.periods import Declined
from midsight.ledger.question import BEANQUERY, Query, parse
from midsight.ledger.search import Match, Search, search
from midsight.ledger.terms import brand, terms
from midsight.ledger.ties import TieBreaker

_DATE_PRIOR = 2.0
_SUGGESTION_POOL = 100


@dataclass(frozen=True)
class LedgerAnswer:
    """`sources` are best first, and hold every entry that an amount in `text` rests on."""

    text: str
    sources: tuple[Entry, ...] = ()
    status: Literal["answered", "no-match", "declined"] = "answered"
    scorer: str | None = None
    """The scorer that broke a tie, if there was one."""

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "sources": [citation(entry) for entry in self.sources]}


def citation(entry: Entry) -> dict[str, Any]:
    return {"file": entry.file, "line": entry.line, "text": entry.text}


def answer(index: Index, question: str, ties: TieBreaker, today: date) -> LedgerAnswer:
    try:
        query = parse(question, index, today)
        if unknown := [w for w in query.words if not w.soft and not index.knows(w.term)]:
            return LedgerAnswer(_unknown(index, unknown[0].text, unknown[0].term), (), "no-match")
        if query.subject == "balance":
            found = holdings.balance(index, query)
        elif query.subject == "price":
            found = holdings.price(index, query)
        else:
            found = holdings.event(index, query) or _transactions(index, query, question, ties)
    except Declined as reason:
        return LedgerAnswer(f"Not answered. {reason}", (), "declined")
    if found is None:
        what = "entry" if query.subject == "transaction" else query.subject
        text = f"Nothing matches: there is no {what}{_asked(query)}."
        return LedgerAnswer(text + _other_payees(index, query, []), (), "no-match")
    return LedgerAnswer(found[0], tuple(found[1]), "answered", ties.used)


def _unknown(index: Index, word: str, key: str) -> str:
    alike = index.spellings.get(key[:2], {})
    close = get_close_matches(key, list(islice(alike, _SUGGESTION_POOL)), 1, 0.8)
    hint = f" Did you mean {alike[close[0]]!r}?" if close else ""
    return f"Nothing matches: no entry mentions {word!r}, and it is no known condition.{hint}"


def _asked(query: Query) -> str:
    """The conditions as they were understood."""
    named = [query.instalments.text] if query.instalments else []
    words = " ".join([*named, *(word.text for word in query.words)])
    ways = {"refund": "of a refund", "sell": "of a sale", "transfer": "of a transfer"}
    ways |= dict.fromkeys(("receive", "earn", "wage"), "of money coming in")
    conditions = (
        ways.get(query.flow),
        words and f"for {words!r}",
        query.sum,
        len(query.currencies) == 1 and f"in {min(query.currencies)}",
        query.period,
    )
    return "".join(f" {condition}" for condition in conditions if condition)


def _transactions(
    index: Index, query: Query, question: str, ties: TieBreaker
) -> holdings.Found | None:
    if not any((query.words, query.instalments, query.period, query.sum, query.pick, query.flow)):
        raise Declined("Name a payee, an account, a date or an amount.")
    found = search(index, query)
    matches = _picked(query, found) if query.pick else list(found.matches())
    if not matches:
        return None
    if query.periodic and not query.pick and len(matches) > 1 and found.unused:
        raise Declined(f"Amounts are not split by month or year. Name one period. {BEANQUERY}")
    if query.count == 1 and _wording_decides(query, matches):
        newness = [-_DATE_PRIOR * place / (len(matches) - 1) for place in range(len(matches))]
        order = ties.order(question, [match.entry.document() for match in matches], newness)
        matches = [matches[place] for place in order]
    text = _text(query, matches)
    if found.unused:
        text += f" Not used to narrow the search: {', '.join(w.text for w in found.unused)}."
    return text + _other_payees(index, query, matches), [match.entry for match in matches]


def _wording_decides(query: Query, matches: list[Match]) -> bool:
    """Whether the entries share a day, so that only their words can tell which was meant."""
    entries = [match.entry for match in matches]
    return entries[0].date == entries[-1].date and len({entry.name for entry in entries}) > 1


def _picked(query: Query, found: Search) -> list[Match]:
    """The first `query.count` matches, and by date any others of the last one's day."""
    matches = found.matches(newest_first=query.pick != "earliest")
    if query.pick in ("latest", "earliest"):
        first = list(islice(matches, query.count))
        return first + list(takewhile(lambda m: m.entry.date == first[-1].entry.date, matches))
    every = list(matches)
    sizes = {id(match): match.sizes() for match in every}
    currencies = {currency for size in sizes.values() for currency in size}
    currencies = currencies & found.index.currencies or currencies
    if len(currencies) > 1:
        raise Declined(f"The entries are in {' and '.join(sorted(currencies))}. Name a currency.")
    every = [match for match in every if currencies & sizes[id(match)].keys()]
    every.sort(key=lambda match: sizes[id(match)][min(currencies)], reverse=query.pick == "largest")
    return every[: query.count]


def _text(query: Query, matches: list[Match]) -> str:
    asked = _asked(query)
    if len(matches) == 1:
        lead = f"The {query.pick} entry" if query.pick else "One entry"
        return f"{lead}{asked}: {_one(matches[0])}."
    total = describe(part for match in matches for part in match.parts)
    if query.pick:
        lead = f"The {len(matches)} {query.pick} entries{asked}"
        each = "".join(f"{_one(match)}. " for match in matches[:10])
        return f"{lead}: {each}Together: {total}."
    payees = Counter(match.entry.payee for match in matches if match.entry.payee)
    whose = f" They are from {len(payees)} payees." if len(payees) > 1 else ""
    return f"{len(matches)} entries{asked}. In total: {total}.{whose}"


def _one(match: Match) -> str:
    return f"{match.entry.heading}: {describe(match.parts)}"


def _other_payees(index: Index, query: Query, matches: list[Match]) -> str:
    """A note where "Uber" was taken to mean Uber, and the ledger also has Uber Eats."""
    payees = {match.entry.payee for match in matches} - {""}
    if not query.payee or any(query.payee not in (terms(name), brand(name)) for name in payees):
        return ""
    longer = index.mask(("kind", "transaction")) & ~index.mask(("name", query.payee))
    for word in query.payee:
        longer &= index.mask(("payee", word))
    other = index.entries[int(longer.argmax())].payee
    return f" Payees with longer names, such as {other}, are left out." if longer.any() else ""
