"""The transactions that meet every condition of a query, and the amounts that it asks for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from midsight.ledger.index import Index
from midsight.ledger.journal import Entry
from midsight.ledger.parts import CATEGORIES, Part, in_money, part, totals, whole_parts
from midsight.ledger.periods import Period
from midsight.ledger.question import Query, Word
from midsight.ledger.terms import folded, term, terms
from midsight.ledger.wording import GENERIC, WAGES

_SHAPES = {
    "pay": ("expense", "refund", "transfer", "buy"),
    "buy": ("expense", "refund", "buy"),
    "spend": ("expense", "refund"),
    "receive": ("income", "refund", "sell", "transfer"),
    "earn": ("income",),
    "wage": ("income",),
    "refund": ("refund",),
    "sell": ("sell",),
    "transfer": ("transfer",),
}
_OUTWARD = ("pay", "buy", "spend")
_BLOCK = 4096


@dataclass(frozen=True)
class Match:
    entry: Entry
    parts: list[Part]

    def sizes(self) -> dict[str, Decimal]:
        """The leading verb's total in each currency, by which entries are compared."""
        sums = totals(self.parts)
        lead = next(iter(sums), ("", ""))[0]
        return {key[1]: sum(by.values(), Decimal()) for key, by in sums.items() if key[0] == lead}


@dataclass(frozen=True)
class Search:
    """One reading of a query's words. `mask` holds the entries that fit it, on any date."""

    index: Index
    query: Query
    mask: np.ndarray
    categories: frozenset[str] = frozenset()
    """Terms that choose the postings of income and expense accounts."""
    funds: frozenset[str] = frozenset()
    unused: tuple[Word, ...] = ()

    def numbers(self, newest_first: bool) -> Iterator[int]:
        """A block at a time, so that the latest entry is found without listing all the others."""
        start, stop = within(self.index, self.query.period)
        step = -1 if newest_first else 1
        for block in range(start, stop, _BLOCK)[::step]:
            found = block + self.mask[block : min(stop, block + _BLOCK)].nonzero()[0]
            yield from found[::step]

    def matches(self, newest_first: bool = True) -> Iterator[Match]:
        for number in self.numbers(newest_first):
            entry = self.index.entries[number]
            match = Match(entry, self._parts(entry, self.index.shapes[number]))
            if (match.parts or not entry.postings) and self._has_sum(match):
                yield match

    def _parts(self, entry: Entry, form: str) -> list[Part]:
        index, query = self.index, self.query
        currencies = query.currencies or index.currencies
        funds = [p for p in entry.postings if p.root not in CATEGORIES]
        named = [p for p in funds if self.funds and self.funds <= index.accounts[p.account]]
        if self.categories:
            roots = _roots(query.flow)
            chosen = [
                posting
                for posting in entry.postings
                if posting.root in roots and self.categories <= index.accounts[posting.account]
            ]
            parts = [part(posting) for posting in in_money(chosen, currencies)]
        elif named and form == "transfer":
            parts = [part(posting, "added", "withdrew") for posting in named]
        elif named and form not in ("buy", "sell") and len(named) < len(funds):
            parts = [part(posting) for posting in in_money(named, currencies)]
        elif form == "income" and query.flow in _OUTWARD:
            spent = [posting for posting in entry.postings if posting.root == "expenses"]
            parts = [part(posting) for posting in in_money(spent, currencies)]
        elif form in ("buy", "sell") and query.flow in ("spend", "earn") and not query.words:
            parts = [part(p) for p in entry.postings if p.root in _roots(query.flow)]
        else:
            parts = whole_parts(entry, form, query.flow, index.currencies)
        if query.currencies:
            parts = [found for found in parts if found.currency in query.currencies]
            if not parts and not self.categories:  # bought in one currency, paid in another
                parts = [part(p) for p in funds if p.currency in query.currencies]
        return parts

    def _has_sum(self, match: Match) -> bool:
        wanted = self.query.sum
        if wanted is None:
            return True
        amounts = list(match.sizes().items())
        if wanted.exact and not self.categories:
            amounts += [(posting.currency, abs(posting.number)) for posting in match.entry.postings]
        return any(wanted.admits(number, currency) for currency, number in amounts)


def within(index: Index, period: Period | None) -> tuple[int, int]:
    """The first entry in `period`, and the one after its last."""
    days = period or Period()
    start, stop = np.searchsorted(index.days, (days.first.toordinal(), days.last.toordinal() + 1))
    return int(start), int(stop)


def search(index: Index, query: Query) -> Search:
    """The strictest reading that any entry fits.

    The dates play no part in the choice. Otherwise a month with no payment to a bank would be
    answered with the purchases on its card.
    """
    words = [word for word in query.words if not word.soft]
    soft = [word for word in query.words if word.soft]
    if words or query.instalments:
        soft = [word for word in soft if folded(word.text) not in GENERIC]
    elif soft:
        words = [soft.pop(next((at for at, w in enumerate(soft) if index.knows(w.term)), 0))]
    found, unused = _fitting(index, query, words), []
    for word in soft:
        narrower = _fitting(index, query, [*words, word]) if index.knows(word.term) else None
        if narrower and narrower.mask.any():
            found, words = narrower, [*words, word]
        else:
            unused.append(word)
    return replace(found, unused=tuple(unused))


def _fitting(index: Index, query: Query, words: list[Word]) -> Search:
    found = _read(index, query, words, strict=True)
    return found if found.mask.any() else _read(index, query, words, strict=False)


def _roots(flow: str) -> Sequence[str]:
    if flow in (*_OUTWARD, "refund"):
        return ("expenses",)
    if flow == "wage":
        return ()  # a paycheck is told whole, both before and after deductions
    return ("income",) if flow in ("receive", "earn") else CATEGORIES


def _read(index: Index, query: Query, words: list[Word], strict: bool) -> Search:
    """Strictly, each word has one role. Loosely, it may stand anywhere in an entry."""
    mask = index.mask(("kind", "transaction"))
    if query.instalments:
        mask &= query.instalments.mask
    roots = _roots(query.flow)
    categories, funds = set(), set()
    as_payee = _payee_terms(index, query, words) if strict else []
    if as_payee:
        mask &= _payee_mask(index, query, words, as_payee)
    for word in (word for word in words if word.term not in as_payee):
        key = word.term
        side = word.after if word.after in ("from", "to") else "funds"
        in_category = [(root, key) for root in roots if index.has(root, key)]
        as_funds = index.has("funds", key) and (
            side != "funds" or not index.has("text", key) or _is_means(index, query, word)
        )
        if strict and in_category and not (as_funds and query.flow == "transfer"):
            mask &= index.mask(*in_category)
            categories.add(key)
        elif strict and as_funds:
            mask &= index.mask((side, key))
            funds.add(key)
        elif strict:
            mask &= index.mask(("text", key))
        else:
            earlier = mask.copy()
            mask &= index.mask(("text", key), (side, key), *in_category)
            if in_category and not (earlier & index.mask(("text", key), (side, key))).any():
                categories.add(key)
            elif index.has("funds", key):
                funds.add(key)
    mask &= _flow_mask(index, query, bool(categories), bool(words))
    asked = {key for word in query.words for key in terms(word.text)}
    if (words or query.flow) and not asked & {term("opening"), term("equity")}:
        # An opening balance looks like a transfer, but no money moved.
        mask &= ~(index.mask(("root", "equity")) & index.mask(("funds", term("opening"))))
    if query.currencies:
        mask &= index.mask(*(("currency", currency) for currency in query.currencies))
    if query.sum and query.sum.exact and not categories:
        mask &= index.mask(("amount", query.sum.low))
    return Search(index, query, mask, frozenset(categories), frozenset(funds))


def _payee_terms(index: Index, query: Query, words: list[Word]) -> list[str]:
    """The words that name a payee: a whole name, or words that name no expense."""
    found = []
    for word in words:
        whole = word.term in query.payee
        expense = index.has("expenses", word.term) and not (whole and len(query.payee) > 1)
        income = index.has("income", word.term) and not whole and not index.has("funds", word.term)
        means = index.has("funds", word.term) and _is_means(index, query, word)
        if index.has("payee", word.term) and not (expense or income or means):
            found.append(word.term)
    return found


def _payee_mask(index: Index, query: Query, words: list[Word], keys: list[str]) -> np.ndarray:
    """The entries of the payee, and those without one whose narration starts with its name."""
    named, narrated = ~index.mask(), index.mask(("opening", keys[0]))
    for key in keys:
        named &= index.mask(("payee", key))
        narrated &= index.mask(("text", key))
    longer = any(index.has("payee", w.term) and w.term not in query.payee for w in words)
    if query.payee and set(keys) >= set(query.payee) and not longer:
        named &= index.mask(("name", query.payee))
    return named | narrated


def _is_means(index: Index, query: Query, word: Word) -> bool:
    """Whether a card is the means ("on my Chase card"), or the payee ("Chase card payment")."""
    card = any(other.term == term("card") for other in query.words)
    card |= word.mine and word.after in ("on", "with") and index.is_card(word.term)
    return card and (not query.pays or (query.refunds and word.after in ("on", "with", "from")))


def _flow_mask(index: Index, query: Query, by_category: bool, worded: bool) -> np.ndarray:
    """The entries in which money goes the way that the question's verb says."""
    flow, keys = query.flow, [word.term for word in query.words]
    by_card = any(_is_means(index, query, word) for word in query.words)
    if term("card") in keys and not by_card and all(index.has("funds", key) for key in keys):
        return index.mask(("shape", "transfer"))  # paying the card itself
    if not flow:
        refunds = query.refunds or not query.pick
        return ~index.mask() if refunds else ~index.mask(("shape", "refund"))
    shapes = set(_SHAPES[flow])
    if by_category and flow not in ("refund", "sell"):
        shapes = {shape for choices in _SHAPES.values() for shape in choices}
    elif not worded and not query.sum and not query.pick and flow in ("pay", "spend", "earn"):
        return index.mask(("root", _roots(flow)[0]))
    elif not worded and not query.sum and flow in ("pay", "receive"):
        shapes -= {"transfer"}
    elif flow == "pay" and by_card:
        shapes -= {"transfer"}  # a charge on a card, not the card's own bill
    if flow == "spend" and any(w.after == "at" and w.term in query.payee for w in query.words):
        shapes.add("transfer")
    if flow in _OUTWARD and query.pick:
        shapes -= {"refund"}
    mask = index.mask(*(("shape", shape) for shape in shapes))
    if flow == "spend" and any(word.text.upper() in index.commodities for word in query.words):
        mask |= index.mask(("shape", "buy"))
    if flow == "wage":
        mask &= index.mask(*((field, term(w)) for field in ("text", "income") for w in WAGES))
    if flow == "transfer" and not worded and index.has("text", term(flow)):
        return index.mask(("text", term(flow)))
    if flow in ("refund", "sell", "transfer"):
        mask |= index.mask(("text", term(flow)))
    return mask
