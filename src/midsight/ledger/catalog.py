"""The names that a ledger has, and what its entries show of each."""

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property

from babel.numbers import is_currency
from beancount.core.account import parents
from beancount.core.data import Commodity, Event, Price, Transaction, filter_txns

from midsight.ledger.bql import either
from midsight.ledger.journal import Journal
from midsight.ledger.terms import WORD, folded, humps, term, terms

FUNDS = ("assets", "liabilities")


class Catalog:
    def __init__(self, journal: Journal) -> None:
        self.root, self.transactions = journal.root, list(filter_txns(journal.directives))
        self.tops = {root: name for name, root in journal.roots.items()}
        """What the ledger calls each type of account."""
        self.units: dict[str, set[str]] = defaultdict(set)
        """The commodities that each account with postings has held."""
        self.payees: dict[str, set[str]] = defaultdict(set)
        """The accounts of income and expenses in each payee's entries."""
        self.refunded: set[str] = set()
        self.spending: set[str] = set()
        """Assets and debts from which expenses are paid: bank accounts and cards."""
        for entry in self.transactions:
            self._count(entry)
        used, operating = set().union(*self.units.values()), journal.options["operating_currency"]
        self.main: str = operating[0] if operating else ""
        self.money: set[str] = {*operating, *filter(is_currency, used)} or used
        priced = {entry.currency for entry in journal.directives if isinstance(entry, Price)}
        self.valued = self.money | priced
        self.spending = {account for account in self.spending if self.units[account] & self.money}
        self.cards = {account for account in self.spending if self.root(account) == "liabilities"}
        dated = self.transactions or journal.directives
        self.oldest, self.newest = dated[0].date, dated[-1].date

        # Each name with its terms
        self.accounts = {a: self._terms(a) for one in self.units for a in parents(one) if ":" in a}
        self.tags = {tag: set(terms(tag)) for entry in self.transactions for tag in entry.tags}
        self.commodities = {code: {term(code)} for code in priced | used}
        self.events: list[tuple[str, str]] = []
        for entry in journal.directives:
            if isinstance(entry, Commodity) and entry.currency in self.commodities:
                self.commodities[entry.currency].update(terms(str(entry.meta.get("name", ""))))
            elif isinstance(entry, Event):
                self.events += [("type", entry.type), ("description", entry.description)]

    def _count(self, entry: Transaction) -> None:
        roots = [self.root(posting.account) for posting in entry.postings]
        uses = self.payees[entry.payee] if entry.payee else set()
        for posting, root in zip(entry.postings, roots, strict=True):
            assert posting.units is not None, "booking fills them in"
            number, currency = posting.units
            self.units[posting.account].add(currency)
            if root not in FUNDS:
                uses.add(posting.account)
            if number and number < 0 and root == "expenses":
                self.refunded.add(posting.account)
            elif number and number < 0 and len(roots) == 2 and "expenses" in roots:
                self.spending.add(posting.account)

    def _terms(self, account: str) -> set[str]:
        """Its words, and those for its use, which names like Chase:Slate do not show."""
        words = [account, *account.split(":"), *humps(account)]
        if account in self.cards:
            words += ["credit", "card"]
        elif account in self.spending:  # so that "cash" is not only a broker's
            taken = " ".join(self.spending).lower()
            bank = [] if re.search("cash|wallet", account.lower()) else ["checking", "chequing"]
            words += [use for use in ["cash", *bank] if use not in taken]
        elif self.root(account) == "liabilities" and account in self.units:
            words.append("principal")
        elif "wallet" in account.lower():
            words.append("cash")
        return set(map(term, words))

    @cached_property
    def starts(self) -> dict[str, set[str]]:
        """Payees by their first terms, run together so that "tmobile" finds T-Mobile."""
        starts = defaultdict(set)
        for payee in self.payees:
            words = terms(payee)
            for first in (0, 1) if words[:1] == ("the",) else (0,):
                for end in range(first + 1, len(words) + 1):
                    starts["".join(words[first:end])].add(payee)
        return starts

    @cached_property
    def _narrations(self) -> str:
        return "\n".join({entry.narration or "" for entry in self.transactions}).lower()

    @cached_property
    def spellings(self) -> dict[str, set[str]]:
        """The words of payees and narrations, by their terms."""
        spellings = defaultdict(set)
        for word in set(WORD.findall(" ".join([*self.payees, self._narrations]))):
            spellings[term(word)].add(word.lower())
        return spellings

    @cached_property
    def without_payee(self) -> set[str]:
        """The narrations of entries that have no payee."""
        return {entry.narration or "" for entry in self.transactions if not entry.payee}

    @cached_property
    def _parts(self) -> list[list[str]]:
        """The words of each tag, and of each part of an account's name."""
        parts = {part for name in (*self.accounts, *self.tags) for part in name.split(":")}
        return [humps(part) for part in sorted(parts)]

    @cached_property
    def _words(self) -> set[str]:
        """Those of accounts, tags and payees."""
        return {folded(word) for name in (*self._parts, *map(humps, self.payees)) for word in name}

    def knows(self, words: Sequence[str]) -> bool:
        """Whether the words are all in one account or tag, or start a payee."""
        keys = tuple(map(term, words))
        named = (*self.accounts.values(), *self.tags.values())
        return "".join(keys) in self.starts or any(known.issuperset(keys) for known in named)

    def is_narration(self, words: Sequence[str]) -> bool:
        ways = [self.spellings.get(term(word), set()) for word in words]
        whole = f"(?m)^{' '.join(map(either, ways))}$"
        return all(ways) and bool(re.search(whole, self._narrations))

    def keys(self, words: Sequence[str]) -> tuple[str, ...]:
        """The terms of the words as the ledger has them, with slips of a key mended."""
        keys = []
        for word in _abbreviated(words, self._parts):
            strange = len(word) > 5 and not self.knows([word]) and term(word) not in self.spellings
            near = get_close_matches(folded(word), self._words, 1, 0.9) if strange else []
            keys.append(term(near[0] if near else word))
        if len(keys) > 1 and not self.knows(keys):
            return tuple(get_close_matches("".join(keys), self.starts, 1, 0.92) or keys)
        return tuple(keys)


def _abbreviated(words: Sequence[str], names: Sequence[list[str]]) -> list[str]:
    """With "social security" cut to an account's SocSec, and "NI" spelled NationalInsurance."""
    words = list(words)
    for name in (name for name in names if len(name) > 1):
        if words == ["".join(word[0] for word in name).upper()] and words not in names:
            return name
        for at in range(len(words) - len(name) + 1):
            pairs = zip(words[at:], name, strict=False)
            if all(len(cut) > 2 and folded(word).startswith(cut.lower()) for word, cut in pairs):
                words[at : at + len(name)] = name
    return words
