"""Which entries have a term, a shape or an amount. Built once, so that questions are quick."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from decimal import Decimal
from itertools import accumulate

import numpy as np
from babel.numbers import list_currencies

from midsight.data.ledger import Entry, Journal, Posting
from midsight.ledger.parts import CATEGORIES, FUNDS, shape
from midsight.ledger.terms import WORD, account_terms, term, terms

LONGEST_NAME = 12
"""In words. Longer narrations are still found word by word."""

_CARD = {term("credit"), term("card")}
_NO_CARD = {term(word) for word in ("loan", "mortgage", "payable", "tax")}
_WORD_FIELDS = ("payee", "text", "category", "funds")


class Index:
    """Entries are numbered in date order. A key is a field and a value, such as ("payee", term).

    Terms are filed under payee, text (with the payee's), category (income and expense accounts),
    and funds (other accounts), which splits into "from" and "to" by the posting's sign.
    """

    def __init__(self, journal: Journal) -> None:
        self.entries = journal.entries
        self.currencies = frozenset(list_currencies()) | frozenset(journal.currencies)
        self.days = np.array([entry.date.toordinal() for entry in self.entries], np.int64)
        self.shapes = [
            shape(entry, self.currencies) if entry.kind == "transaction" else entry.kind
            for entry in self.entries
        ]
        self.roots = {
            posting.account: posting.root
            for entry in self.entries
            if entry.kind != "price"
            for posting in entry.postings
        }
        self.accounts = {account: account_terms(account) for account in self.roots}
        self._name_cards()
        self.payees: dict[tuple[str, ...], str] = {}
        self.narrations: set[tuple[str, ...]] = set()
        self.spellings: dict[str, str] = {}
        """A word of the ledger for each term."""
        self.commodities: set[str] = set()
        numbers: dict[tuple[str, Hashable], list[int]] = defaultdict(list)
        for number, entry in enumerate(self.entries):
            for key in {*self._keys(entry), ("shape", self.shapes[number])}:
                numbers[key].append(number)
        self._numbers = {key: np.array(found) for key, found in numbers.items()}
        for account in self.accounts:
            self.spellings |= {term(word): word for word in WORD.findall(account)}
        self.balances = self._running_balances()

    def has(self, field: str, value: Hashable) -> bool:
        return (field, value) in self._numbers

    def knows(self, word: str) -> bool:
        return any(self.has(field, word) for field in _WORD_FIELDS)

    def mask(self, *keys: tuple[str, Hashable]) -> np.ndarray:
        """[entries]: whether each has any of `keys`."""
        mask = np.zeros(len(self.entries), bool)
        for key in keys:
            if key in self._numbers:
                mask[self._numbers[key]] = True
        return mask

    def _name_cards(self) -> None:
        """A liability that pays for expenses is a "credit card", whatever it is called."""
        for entry, form in zip(self.entries, self.shapes, strict=True):
            for posting in entry.postings if form == "expense" else ():
                words = self.accounts[posting.account]
                if posting.root == "liabilities" and posting.number < 0 and not words & _NO_CARD:
                    words |= _CARD

    def _keys(self, entry: Entry) -> Iterator[tuple[str, Hashable]]:
        payee = terms(entry.payee)
        yield "kind", entry.kind
        yield entry.kind, entry.payee
        yield from (("payee", word) for word in payee)
        for word in WORD.findall(" ".join((entry.name, *entry.labels))):
            self.spellings.setdefault(term(word), word)
            yield "text", term(word)
        if entry.kind == "transaction":
            yield "name", payee
            self.payees.setdefault(payee, entry.payee)
            self.narrations |= {terms(text) for text in (entry.narration, *entry.labels)}
        for posting in entry.postings:
            self.commodities.add(posting.currency)
            yield "currency", posting.currency
            yield "amount", abs(posting.number)
            if entry.kind != "price":
                yield from self._account_keys(posting)

    def _account_keys(self, posting: Posting) -> Iterator[tuple[str, Hashable]]:
        fields = ("category", posting.root)
        if posting.root not in CATEGORIES:
            fields = ("funds", "to" if posting.number > 0 else "from")
        if posting.at_cost:
            yield "funds", term(posting.currency)
        yield "root", posting.root
        yield from ((field, word) for field in fields for word in self.accounts[posting.account])

    def _running_balances(self) -> dict[tuple[str, str], tuple[list[int], list[Decimal]]]:
        """For each account and currency: the entries that move it, and the balance after each."""
        moves: dict[tuple[str, str], dict[int, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
        for number, entry in enumerate(self.entries):
            for posting in entry.postings if entry.kind in ("transaction", "pad") else ():
                if posting.root in FUNDS:
                    moves[posting.account, posting.currency][number] += posting.number
        return {key: (list(by), list(accumulate(by.values()))) for key, by in moves.items()}
