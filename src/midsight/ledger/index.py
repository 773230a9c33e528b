"""Which entries have a term, a shape or an amount. Built once, so that questions are quick."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from decimal import Decimal
from itertools import accumulate, chain

import numpy as np
from babel.numbers import list_currencies

from midsight.ledger.journal import Journal
from midsight.ledger.parts import CATEGORIES, FUNDS, shape
from midsight.ledger.terms import WORD, account_terms, brand, term

Key = tuple[str, Hashable]

LONGEST_NAME = 12
"""In words. Longer narrations are still found word by word."""

_CARD = {term("credit"), term("card")}
_NO_CARD = {term(word) for word in ("loan", "mortgage", "payable", "tax")}
_WORD_FIELDS = ("payee", "text", "category", "funds")


class Index:
    """Entries are numbered in date order. A key is a field and a value, such as ("payee", term).

    Terms are filed under payee, text (with the payee's), category (income and expense accounts),
    and funds (other accounts), which splits into "from" and "to" by the posting's sign. Where
    there is no payee, the narration's first word is also filed under opening.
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
        self.spellings: dict[str, dict[str, str]] = defaultdict(dict)
        """A word of the ledger for each term, filed under its first two letters."""
        self._numbers = self._file_entries()
        self.commodities = {str(value) for field, value in self._numbers if field == "currency"}
        # A common key is kept as a mask, which takes less time and room than its list.
        self._masks = {
            key: np.bincount(found, minlength=len(self.entries)) > 0
            for key, found in self._numbers.items()
            if len(found) > max(64, len(self.entries) // 64)
        }
        self.balances = self._running_balances()

    def has(self, field: str, value: Hashable) -> bool:
        return (field, value) in self._numbers

    def knows(self, word: str) -> bool:
        return any(self.has(field, word) for field in _WORD_FIELDS)

    def is_card(self, word: str) -> bool:
        return any(words >= {word, *_CARD} for words in self.accounts.values())

    def mask(self, *keys: Key) -> np.ndarray:
        """[entries]: whether each has any of `keys`."""
        mask = np.zeros(len(self.entries), bool)
        for key in keys:
            if key in self._masks:
                mask |= self._masks[key]
            elif key in self._numbers:
                mask[self._numbers[key]] = True
        return mask

    def _name_cards(self) -> None:
        """A liability that pays for expenses is a "credit card", whatever it is called."""
        for entry, form in zip(self.entries, self.shapes, strict=True):
            for posting in entry.postings if form == "expense" else ():
                words = self.accounts[posting.account]
                if posting.root == "liabilities" and posting.number < 0 and not words & _NO_CARD:
                    words |= _CARD

    def _file_entries(self) -> dict[Key, list[int]]:
        """The entries of each key. Texts and accounts repeat, so each is read only once."""
        numbers: dict[Key, list[int]] = defaultdict(list)
        texts: dict[tuple[str, str, str], list[int]] = defaultdict(list)
        legs: dict[tuple[str, bool, str], list[int]] = defaultdict(list)
        for number, entry in enumerate(self.entries):
            numbers["kind", entry.kind].append(number)
            numbers["shape", self.shapes[number]].append(number)
            texts[entry.kind, "payee", entry.payee].append(number)
            if not entry.payee and (opening := WORD.search(entry.narration)):
                numbers["opening", term(opening[0])].append(number)
            for text in (entry.narration, *entry.labels):
                texts[entry.kind, "text", text].append(number)
            for posting in entry.postings:
                numbers["currency", posting.currency].append(number)
                numbers["amount", abs(posting.number)].append(number)
                if entry.kind != "price":
                    held = posting.currency * posting.at_cost
                    legs[posting.account, posting.number > 0, held].append(number)
        filed = chain(
            ((self._text_keys(*text), members) for text, members in texts.items()),
            ((self._account_keys(*leg), members) for leg, members in legs.items()),
        )
        for keys, members in filed:
            for key in keys:
                numbers[key] += members
        return dict(numbers)

    def _text_keys(self, kind: str, field: str, text: str) -> Iterator[Key]:
        found = self._spell(text)
        yield from ((name, word) for name in {field, "text"} for word in found)
        if field == "payee":
            yield kind, text
        if kind == "transaction" and field == "payee":
            yield from (("name", name) for name in {found, brand(text)})
            self.payees.setdefault(found, text)
        elif kind == "transaction":
            self.narrations.add(found)

    def _account_keys(self, account: str, rises: bool, held: str) -> Iterator[Key]:
        root = self.roots[account]
        fields = ("category", root) if root in CATEGORIES else ("funds", "to" if rises else "from")
        self._spell(account)
        yield "root", root
        yield from ((field, word) for field in fields for word in self.accounts[account])
        if held:
            yield "funds", term(held)

    def _spell(self, text: str) -> tuple[str, ...]:
        """The terms of `text`, whose spellings are kept."""
        words = WORD.findall(text)
        found = tuple(map(term, words))
        for key, word in zip(found, words, strict=True):
            if key.isalpha():
                self.spellings[key[:2]].setdefault(key, word)
        return found

    def _running_balances(self) -> dict[tuple[str, str], tuple[list[int], list[Decimal]]]:
        """For each account and currency: the entries that move it, and the balance after each."""
        moves: dict[tuple[str, str], dict[int, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
        for number, entry in enumerate(self.entries):
            for posting in entry.postings if entry.kind in ("transaction", "pad") else ():
                if posting.root in FUNDS:
                    moves[posting.account, posting.currency][number] += posting.number
        return {key: (list(by), list(accumulate(by.values()))) for key, by in moves.items()}
