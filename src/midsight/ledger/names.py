"""The ledger's own names, and which of them a phrase may mean."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import chain

from babel.numbers import is_currency
from beancount.core.account import parents
from beancount.core.data import Commodity, Event, Price, filter_txns

from midsight.ledger.bql import either
from midsight.ledger.journal import Journal
from midsight.ledger.question import Phrase
from midsight.ledger.terms import WORD, folded, humps, term, terms

FUNDS = ("assets", "liabilities")
_BRANCH = re.compile(r"(?<=\w)\W++(?:\d|(?:store|inc|llc|ltd|plc|gmbh|corp)\b).*", re.IGNORECASE)
"""What follows the brand in "SHELL #12 AUSTIN"."""


@dataclass(frozen=True)
class Name:
    """One meaning of a phrase: accounts of the root `kind`, or another `condition` in BQL.

    With a `doubt`, it is offered as a reading and never given as the answer.
    """

    kind: str
    label: str
    condition: str = ""
    accounts: tuple[str, ...] = ()
    doubt: str = ""
    lead: str = ""


class Names:
    def __init__(self, journal: Journal) -> None:
        self.root, self._transactions = journal.root, list(filter_txns(journal.directives))
        self.units: dict[str, set[str]] = defaultdict(set)
        """The commodities that each account with postings has held."""
        self.refunded: set[str] = set()
        self.spending: set[str] = set()
        """Assets and debts from which expenses are paid: bank accounts and cards."""
        self.payers: set[str] = set()
        """Payees with income and expenses in one entry, such as an employer."""
        for entry in self._transactions:
            roots = [self.root(posting.account) for posting in entry.postings]
            for posting, root in zip(entry.postings, roots, strict=True):
                assert posting.units is not None, "booking fills them in"
                assert posting.units.number is not None
                self.units[posting.account].add(posting.units.currency)
                if posting.units.number < 0 and root == "expenses":
                    self.refunded.add(posting.account)
                elif posting.units.number < 0 and len(roots) == 2 and "expenses" in roots:
                    self.spending.add(posting.account)
            if entry.payee and "expenses" in roots and "income" in roots:
                self.payers.add(entry.payee)
        used = set().union(*self.units.values())
        self.money = {*journal.options["operating_currency"], *filter(is_currency, used)} or used
        self.spending = {account for account in self.spending if self.units[account] & self.money}
        self.cards = {account for account in self.spending if self.root(account) == "liabilities"}
        self.newest = (self._transactions or journal.directives)[-1].date
        self.payees = {entry.payee for entry in self._transactions if entry.payee}
        self.tags = {tag for entry in self._transactions for tag in entry.tags}
        self.accounts = {
            account: self._account_terms(account)
            for account in {parent for used in self.units for parent in parents(used)}
            if ":" in account
        }
        priced = {entry.currency for entry in journal.directives if isinstance(entry, Price)}
        self.valued = self.money | priced
        self.commodities = {code: {term(code)} for code in priced | used}
        self.events: list[tuple[str, str]] = []
        for entry in journal.directives:
            if isinstance(entry, Commodity) and entry.currency in self.commodities:
                self.commodities[entry.currency].update(terms(str(entry.meta.get("name", ""))))
            elif isinstance(entry, Event):
                self.events += [("type", entry.type), ("description", entry.description)]

    def _account_terms(self, account: str) -> set[str]:
        """Its words, and those for its use, which names like Chase:Slate do not show."""
        words = [account, *account.split(":"), *humps(account)]
        if account in self.cards:
            words += ["credit", "card"]
        elif account in self.spending and not any("cash" in a.lower() for a in self.spending):
            words.append("cash")  # and not only a broker's
        return set(map(term, words))

    @cached_property
    def _starts(self) -> dict[str, set[str]]:
        """Payees by their first words, run together so that "tmobile" finds T-Mobile."""
        starts = defaultdict(set)
        for payee in self.payees:
            words = terms(payee)
            for first in (0, 1) if words[:1] == ("the",) else (0,):
                for end in range(first + 1, len(words) + 1):
                    starts["".join(words[first:end])].add(payee)
        return starts

    @cached_property
    def _narrations(self) -> set[str]:
        """Those of entries with no payee."""
        return {entry.narration or "" for entry in self._transactions if not entry.payee}

    @cached_property
    def _spellings(self) -> dict[str, set[str]]:
        text = " ".join(self.payees | {entry.narration or "" for entry in self._transactions})
        spellings = defaultdict(set)
        for word in set(WORD.findall(text)):
            spellings[term(word)].add(word.lower())
        return spellings

    def knows(self, words: Sequence[str]) -> bool:
        """Whether the words are all in one account or tag, or start a payee."""
        keys = tuple(map(term, words))
        named = (*self.accounts.values(), *(set(terms(tag)) for tag in self.tags))
        return "".join(keys) in self._starts or any(known.issuperset(keys) for known in named)

    def find(self, phrase: Phrase, roots: Collection[str]) -> list[Name]:
        """The meanings of the likeliest kind. `roots` are the kinds of account asked about."""
        keys = self._corrected(phrase.words)
        own, (whole, partly) = self.spelled(keys, roots), self._payees(phrase, keys)
        tags = [
            Name("tag", f"#{tag}", f"{tag!r} IN tags")
            for tag in sorted(self.tags)
            if set(keys) <= set(terms(tag))
        ]
        held = [
            Name("commodity", code, f"currency = {code!r}")
            for code, known in sorted(self.commodities.items())
            if code not in self.money and known.issuperset(keys)
        ]
        tags += [_any_of(tags)] if tags[1:] else []
        side = self.spelled(keys, (*FUNDS, "income"))
        if phrase.lead == "at" and (whole or partly) and not set(roots) <= set(FUNDS):
            return whole or partly
        cards = side if phrase.lead in ("on", "with", "using") and self.is_card(side) else []
        if found := [name for name in held if (term(name.label),) == keys] or own + whole + tags:
            return list(dict.fromkeys(found + cards))
        person = phrase.lead in ("at", "to", "from", "with", "using", "pay", "paid")
        if (partly or side) and (person or str(phrase).istitle() or self.is_card(side)):
            return partly + cards or side
        doubt = f"No name in the ledger surely means {str(phrase)!r}."
        covered, possible = self._meant(phrase, roots)
        found = [self._accounts([account], doubt * (not all_)) for account, all_ in covered.items()]
        found += [self._accounts(list(covered), doubt)] if found[1:] else []
        if any(covered.values()) or partly or held:
            return found + partly + held + (self._mentions(keys) if partly else [])
        return side or self._mentions(keys) + found + [self._accounts([a], doubt) for a in possible]

    def _meant(self, phrase: Phrase, roots: Collection[str]) -> tuple[dict[str, bool], list[str]]:
        from midsight.ledger.meaning import meant  # most questions need no model

        pool = [a for a in self.accounts if self.root(a) in roots and phrase.lead != "with"]
        return meant(phrase.gist, pool)

    def is_card(self, names: Sequence[Name]) -> bool:
        below = (f"{account}:" for name in names for account in name.accounts)
        return any(f"{card}:".startswith(start) for start in below for card in self.cards)

    def _corrected(self, words: Sequence[str]) -> tuple[str, ...]:
        """Terms, with "social security" cut to an account's "SocSec" and slips of a key mended."""
        keys, plain = list(map(term, words)), list(map(folded, words))
        parts = {part for account in self.accounts for part in account.split(":")}
        for short in ([word.lower() for word in humps(part)] for part in parts):
            for at in range(len(keys) - len(short) + 1) if len(short) > 1 else ():
                if all(len(s) > 2 and plain[at + n].startswith(s) for n, s in enumerate(short)):
                    keys[at : at + len(short)] = map(term, short)
        known = {folded(word) for name in parts | self.payees for word in humps(name)}
        for at, word in enumerate(plain):
            if len(word) > 5 and not self.knows([keys[at]]) and keys[at] not in self._spellings:
                keys[at] = term("".join(get_close_matches(word, known, 1, 0.9)) or keys[at])
        return tuple(keys)

    def spelled(self, keys: Sequence[str], roots: Collection[str]) -> list[Name]:
        """The highest accounts whose names hold every term."""
        hits = {account for account, known in self.accounts.items() if known.issuperset(keys)}
        found = []
        for root in roots:
            tops = sorted(
                a for a in hits if self.root(a) == root and a.rpartition(":")[0] not in hits
            )
            depth = min((account.count(":") for account in tops), default=0)
            highest = [account for account in tops if account.count(":") == depth]
            groups = [highest] * (highest != tops) + [tops] * bool(tops)
            if root in FUNDS and len(tops) > 1:
                groups = [*([account] for account in tops), tops]
            found += [self._accounts(group, self._allowance(group, keys)) for group in groups]
        return found

    def _allowance(self, accounts: Sequence[str], keys: Sequence[str]) -> str:
        """A doubt, where part of a name fits an account that holds nothing with a price."""
        whole = {term(part) for account in accounts for part in account.split(":")}
        units = set().union(*(self.units.get(account, self.money) for account in accounts))
        if self.root(accounts[0]) not in FUNDS or whole.issuperset(keys) or units & self.valued:
            return ""
        return f"{accounts[0]} counts {min(units)}, which is not money. Name the account."

    def _accounts(self, accounts: Sequence[str], doubt: str = "") -> Name:
        return Name(self.root(accounts[0]), " + ".join(accounts), "", tuple(accounts), doubt)

    def _payees(self, phrase: Phrase, keys: Sequence[str]) -> tuple[list[Name], list[Name]]:
        """The payee that is called just that, with its branches; and those that start so."""
        key, brands = "".join(keys), defaultdict(list)
        for payee in sorted(self._starts.get(key, ())):
            brands["".join(terms(_BRANCH.sub("", payee))).removeprefix("the")].append(payee)
        whole = brands.pop(key.removeprefix("the"), None)
        groups = [whole] if whole else list(brands.values())
        found, start = [], f"^{either([str(phrase)])}\\b"
        for group in groups + [list(chain(*groups))] * (len(groups) > 1):
            condition = f"payee ~ '^{either(group)}$'"
            if any(re.match(start, text, re.IGNORECASE) for text in self._narrations):
                condition = f"({condition} OR coalesce(payee, '') = '' AND narration ~ '{start}')"
            label = " + ".join(group[:3]) + f" + {len(group) - 3} more" * (len(group) > 3)
            if whole and brands:
                label += f" (not {min(brands.values())[0]})"
            kind = "payer" if self.payers.intersection(group) else "payee"
            found.append(Name(kind, f"the payee {label}", condition))
        return (found, []) if whole else ([], found)

    def _mentions(self, keys: Sequence[str]) -> list[Name]:
        """Entries with the words in a payee or narration, or else as a link or in metadata."""
        if all(key in self._spellings for key in keys):
            spelled = [self._spellings[key] for key in keys]
            condition = " AND ".join(rf"description ~ '\b{either(ways)}\b'" for ways in spelled)
            return [Name("words", f"entries that say {' '.join(map(min, spelled))!r}", condition)]
        labels: dict[str, str] = {}
        for entry in self._transactions:
            labels |= {link: f"{link!r} IN links" for link in entry.links}
            for meta in (entry.meta, *(posting.meta or {} for posting in entry.postings)):
                for key, text in meta.items():
                    if isinstance(text, str) and key != "filename":
                        labels[text] = f"str(any_meta({key!r})) ~ '^{either([text])}$'"
        hits = (text for text in sorted(labels) if set(keys) <= set(terms(text)))
        return [Name("words", f"entries marked {text!r}", labels[text]) for text in hits]

    def meanings(self, phrase: Phrase, roots: Collection[str]) -> list[list[Name]]:
        """The meanings of a phrase as a whole, or else of each of its parts."""
        found = [self.find(phrase, roots)]
        if phrase.parts and all(name.doubt or name.kind == "words" for name in found[0]):
            split = [self.find(part, roots) for part in phrase.parts]
            loose = [all(n.doubt or n.kind == "words" for n in names) for names in split]
            kinds = [{name.kind for name in names} for names in split]
            # "Gym fees" may be all of Gym, and not only the entries that say "fees".
            spare = Name("words", "", doubt=f"No name in the ledger means all of {str(phrase)!r}.")
            if {"income"} in kinds and {"expenses"} in kinds:  # income tax
                found = [[n for names in split for n in names if n.kind == "expenses"], [spare]]
            elif not all(loose):
                found = [names + [spare] * vague for names, vague in zip(split, loose, strict=True)]
        return [[replace(name, lead=phrase.lead) for name in names] for names in found]


def _any_of(tags: list[Name]) -> Name:
    condition = " OR ".join(tag.condition for tag in tags)
    return Name("tags", " + ".join(tag.label for tag in tags), f"({condition})")
