"""Balances, prices and events: values that hold from one day until another entry replaces them."""

from bisect import bisect_left
from decimal import Decimal

import numpy as np

from midsight.ledger.index import Index
from midsight.ledger.journal import Entry, money
from midsight.ledger.periods import Declined, Period
from midsight.ledger.question import BEANQUERY, Query
from midsight.ledger.search import within

Found = tuple[str, list[Entry]]
"""The answer's text, and the entries that it rests on."""

_MOST_ACCOUNTS = 12


def balance(index: Index, query: Query) -> Found | None:
    """The balance of each account named, at the end of the period."""
    if query.sum or query.pick not in ("", "latest") or query.count > 1:
        raise Declined(f"A balance is given for one day only. {BEANQUERY}")
    hard = {word.term for word in query.words if not word.soft}
    every = {word.term for word in query.words}
    for wanted in (every, hard or every):
        keys = [
            (account, currency)
            for account, currency in index.balances
            if wanted <= index.accounts[account] | {currency.casefold()}
            and (not query.currencies or currency in query.currencies)
        ]
        if keys:
            break
    if not keys and hard and all(index.has("category", word) for word in hard):
        raise Declined("Income and expenses have no balance. Ask how much was earned or spent.")
    if len(keys) > _MOST_ACCOUNTS:
        raise Declined(f"The question fits {len(keys)} balances. Name one account. {BEANQUERY}")
    stop = within(index, query.period)[1]
    found = [one for key in keys if (one := _balance(index, *key, stop))]
    if not found:
        return None
    when = f" at the end of {query.period.last}" if query.period and stop < len(index.days) else ""
    cited = dict.fromkeys(entry for _, entries in found for entry in entries)
    return f"The balance{when}: {'; '.join(text for text, _ in found)}.", list(cited)


def _balance(index: Index, account: str, currency: str, stop: int) -> Found | None:
    """It cites the last assertion that is exact, and every entry since."""
    numbers, running = index.balances[account, currency]
    moves = bisect_left(numbers, stop)
    if not moves:
        return None
    text = f"{account} has {money(running[moves - 1], currency)}"
    asserted = index.mask(("balance", account)) & index.mask(("currency", currency))
    for number in np.flatnonzero(asserted[:stop])[::-1]:
        assertion, before = index.entries[number], bisect_left(numbers, number)
        stated = assertion.postings[0].number
        if stated == (running[before - 1] if before else Decimal()):
            since = [index.entries[later] for later in numbers[before:moves][::-1]]
            text += f" ({money(stated, currency)} asserted on {assertion.date}"
            return f"{text}{f', and {len(since)} later' * bool(since)})", [assertion, *since]
    entries = [index.entries[number] for number in numbers[:moves][::-1]]
    return f"{text} (the sum of its entries up to {entries[0].date})", entries


def price(index: Index, query: Query) -> Found | None:
    named = [word.text.removesuffix("'s").upper() for word in query.words if not word.soft]
    if query.sum or not index.has("price", named[0] if named else ""):
        return None
    quoted = query.currencies or frozenset(named[1:2])
    if len(named) > 2 or not (quoted <= index.commodities or query.currencies):
        raise Declined("Ask for the price of one commodity at a time.")
    mask = index.mask(("price", named[0]))
    if quoted:
        mask &= index.mask(*(("currency", currency) for currency in quoted))
    return _standing(index, query, mask, "price")


def event(index: Index, query: Query) -> Found | None:
    """The value of an event, such as the location, if the question's words are its type."""
    if not query.words or query.flow or query.sum:
        return None
    mask = index.mask(("kind", "event"))
    for word in query.words:
        mask &= index.mask(("payee", word.term))
    return _standing(index, query, mask, "event") if mask.any() else None


def _standing(index: Index, query: Query, mask: np.ndarray, noun: str) -> Found | None:
    period, pick = query.period or Period(), query.pick or "latest"
    start, stop = within(index, period)
    if period.first == period.last:
        start = 0  # the value of that day was set on it, or before
    numbers = start + np.flatnonzero(mask[start:stop])
    if pick in ("largest", "smallest"):
        if noun != "price" or len({index.entries[n].postings[0].currency for n in numbers}) > 1:
            raise Declined(f"Those values cannot be compared. Name a currency. {BEANQUERY}")
        numbers = np.array(sorted(numbers, key=lambda n: index.entries[n].postings[0].number))
    numbers = numbers[:: -1 if pick in ("latest", "largest") else 1]
    entries = [index.entries[number] for number in numbers[: query.count]]
    if not entries:
        return None
    when = f" up to {period.last}" if period.first == period.last else f" {period}".rstrip()
    return f"The {pick} {noun}{when}: {'; '.join(entry.text for entry in entries)}.", entries
