"""The ledger's own names, and which of them a phrase may mean."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

from babel.numbers import is_currency
from beancount.core.account import leaf, parent, parents
from beancount.core.data import Commodity, Event, Price, filter_txns

from midsight.core.errors import ModelError
from midsight.ledger.bql import either, under
from midsight.ledger.journal import Journal
from midsight.ledger.question import GRAMMAR, Phrase
from midsight.ledger.terms import WORD, folded, humps, term, terms

FUNDS = ("assets", "liabilities")
UNTAGGED = "No tag marks that trip or place, so these may be only some of its entries."
_BRANCH = re.compile(r"(?<=\w)\W++(?:\d|(?:store|inc|llc|ltd|plc|gmbh|corp)\b).*", re.IGNORECASE)
"""What follows the brand in "SHELL #12 AUSTIN"."""


@dataclass(frozen=True)
class Name:
    """One meaning of a phrase, as a `condition` in BQL. The `kind` of accounts is their root.

    With a `doubt`, it is offered as a reading and never given as the answer. A `steady` name is
    one kind of charge: a single account, or a payee whose amounts repeat.
    """

    kind: str
    label: str
    condition: str = ""
    accounts: tuple[str, ...] = ()
    doubt: str = ""
    lead: str = ""
    parts: tuple["Name", ...] = ()
    steady: bool = False


def any_of(names: Sequence[Name], doubt: str = "") -> Name:
    """One name for all of them. Its `parts` each get a figure."""
    parts = tuple(dict.fromkeys(part for name in names for part in name.parts or [name]))
    if len({name.kind for name in names}) > 1:
        doubt = "The list mixes kinds of name. Ask about one at a time."
    accounts = tuple(account for name in parts for account in name.accounts)
    condition = f"({' OR '.join(name.condition for name in parts)})"
    return replace(
        names[0],
        label=" + ".join(name.label for name in parts),
        condition=f"account ~ {under(accounts)}" if accounts and not doubt else condition,
        accounts=accounts,
        doubt=doubt or max(name.doubt for name in names),
        parts=parts if parts[1:] else (),
    )


def _and_all(names: list[Name], doubt: str = "") -> list[Name]:
    return [*names, any_of(names, doubt)] if names[1:] else names


class Names:
    def __init__(self, journal: Journal) -> None:
        self.root, self._transactions = journal.root, list(filter_txns(journal.directives))
        self.units: dict[str, set[str]] = defaultdict(set)
        """The commodities that each account with postings has held."""
        self.payees: dict[str, set[str]] = defaultdict(set)
        """The accounts of income and expenses in each payee's entries."""
        self.refunded: set[str] = set()
        self.spending: set[str] = set()
        """Assets and debts from which expenses are paid: bank accounts and cards."""
        for entry in self._transactions:
            roots = [self.root(posting.account) for posting in entry.postings]
            uses = self.payees[entry.payee] if entry.payee else set()
            for posting, root in zip(entry.postings, roots, strict=True):
                assert posting.units is not None, "booking fills them in"
                number, currency = posting.units
                self.units[posting.account].add(currency)
                uses.update([posting.account] * (root not in FUNDS))
                if number and number < 0 and root == "expenses":
                    self.refunded.add(posting.account)
                elif number and number < 0 and len(roots) == 2 and "expenses" in roots:
                    self.spending.add(posting.account)
        used = set().union(*self.units.values())
        self.main = "".join(journal.options["operating_currency"][:1])
        self.money = {*journal.options["operating_currency"], *filter(is_currency, used)} or used
        self.spending = {account for account in self.spending if self.units[account] & self.money}
        self.cards = {account for account in self.spending if self.root(account) == "liabilities"}
        dated = self._transactions or journal.directives
        self.oldest, self.newest = dated[0].date, dated[-1].date
        self.tags = {tag for entry in self._transactions for tag in entry.tags}
        self.accounts = {a: self._terms(a) for one in self.units for a in parents(one) if ":" in a}
        priced = {entry.currency for entry in journal.directives if isinstance(entry, Price)}
        self.valued = self.money | priced
        self.commodities = {code: {term(code)} for code in priced | used}
        self.events: list[tuple[str, str]] = []
        for entry in journal.directives:
            if isinstance(entry, Commodity) and entry.currency in self.commodities:
                self.commodities[entry.currency].update(terms(str(entry.meta.get("name", ""))))
            elif isinstance(entry, Event):
                self.events += [("type", entry.type), ("description", entry.description)]

    def _terms(self, account: str) -> set[str]:
        """Its words, and those for its use, which names like Chase:Slate do not show."""
        words = [account, *account.split(":"), *humps(account)]
        if account in self.cards:
            words += ["credit", "card"]
        elif account in self.spending:  # so that "cash" is not only a broker's
            taken = " ".join(self.spending).lower()
            bank = ["checking", "chequing"] * (not re.search("cash|wallet", account.lower()))
            words += [use for use in ["cash", *bank] if use not in taken]
        elif self.root(account) == "liabilities" and account in self.units:
            words.append("principal")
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
        text = " ".join({*self.payees, *(entry.narration or "" for entry in self._transactions)})
        spellings = defaultdict(set)
        for word in set(WORD.findall(text)):
            spellings[term(word)].add(word.lower())
        return spellings

    def knows(self, words: Sequence[str]) -> bool:
        """Whether the words are all in one account or tag, or start a payee."""
        keys = tuple(map(term, words))
        named = (*self.accounts.values(), *(set(terms(tag)) for tag in self.tags))
        return "".join(keys) in self._starts or any(known.issuperset(keys) for known in named)

    def meanings(self, phrase: Phrase, roots: Collection[str]) -> list[list[Name]]:
        """The meanings of a phrase as a whole, or else of each of its parts."""
        found = [self.find(phrase, roots)]
        if phrase.parts and all(name.doubt or name.kind == "words" for name in found[0]):
            split = [self.find(part, roots) for part in phrase.parts]
            loose = [all(n.doubt or n.kind == "words" for n in names) for names in split]
            kinds = [{name.kind for name in names} for names in split]
            # "Gym dues" may be all of Gym, and not only the entries that say "dues".
            spare = Name("words", "", doubt=f"No name in the ledger means all of {str(phrase)!r}.")
            said = [name for name in found[0] if name.kind == "words"]
            if said and not any(self.knows(part.words) for part in phrase.parts):
                found = [said]  # a "speeding ticket" is not an airline's
            elif {"income"} in kinds and {"expenses"} in kinds:  # income tax
                found = [[n for names in split for n in names if n.kind == "expenses"], [spare]]
            elif not all(loose):
                found = [names + [spare] * vague for names, vague in zip(split, loose, strict=True)]
        return [[replace(name, lead=phrase.lead) for name in names] for names in found]

    def find(self, phrase: Phrase, roots: Collection[str]) -> list[Name]:
        """The meanings of the likeliest kind. `roots` are the kinds of account asked about."""
        keys = self._corrected(phrase.words)
        own, (whole, partly) = self.spelled(keys, roots), self._payees(phrase, keys)
        tags = [tag for tag in sorted(self.tags) if set(keys) <= set(terms(tag))]
        tagged = _and_all([Name("tag", f"#{tag}", f"{tag!r} IN tags") for tag in tags])
        held = [
            Name("commodity", code, f"currency = {code!r}")
            for code, known in sorted(self.commodities.items())
            if code not in self.money and known.issuperset(keys)
        ]
        side = self.spelled(keys, (*FUNDS, "income"))
        if held and set(roots) == {"income"}:  # a dividend is paid in money
            return own or self._mentions(keys)
        if phrase.lead == "in":  # Boston Market is not Boston
            partly = [replace(name, doubt=UNTAGGED) for name in partly]
        if phrase.lead == "at" and (whole or partly) and not set(roots) <= set(FUNDS):
            return whole or partly
        cards = side if phrase.lead in ("on", "with", "using") and self.is_card(side) else []
        if found := [name for name in held if (term(name.label),) == keys] or own + whole + tagged:
            return list(dict.fromkeys(found + cards + self._elsewhere(phrase, found)))
        person = phrase.lead in ("at", "to", "from", "with", "using", "pay", "paid")
        if (partly or side) and (person or str(phrase).istitle() or self.is_card(side)):
            return partly + cards or side
        # The words after "with" name company, and those just after "spend" a place or a manner.
        manner = phrase.lead in ("with", "spend", "spent") and not phrase.words[0].endswith("ing")
        meant = {} if manner else self._meant(phrase, roots)
        doubt = f"No name in the ledger surely means {str(phrase)!r}."
        found = _and_all([self.named([a], doubt * (not sure)) for a, sure in meant.items()], doubt)
        if any(meant.values()) or partly or held:
            return found + partly + held + (self._mentions(keys) if partly else [])
        return side or self._mentions(keys) + found

    def _meant(self, phrase: Phrase, roots: Collection[str], *apart: str) -> dict[str, bool]:
        """Of the accounts under `roots` that do not start with any of `apart`."""
        from midsight.ledger.meaning import meant  # slow to import

        pool = {a: self.root(a) for a in sorted(self.accounts) if self.root(a) in roots}
        pool = {a: root for a, root in pool.items() if not a.startswith(apart)}
        return meant(phrase.gist, pool) if pool and len(phrase.gist) > 2 else {}

    def _elsewhere(self, phrase: Phrase, found: list[Name]) -> list[Name]:
        """Where a word spells Utilities:Gas or Insurance:Home, other branches that it means."""
        account, *more = found[0].accounts or [""]
        if (
            found[0].kind == "expenses"
            and account.count(":") > 1
            and not [*more, *phrase.words[1:]]
        ):
            with suppress(ModelError):  # offline, the spelling stands
                meant = self._meant(phrase, ["expenses"], ":".join(account.split(":")[:2]))
                return [self.named([other]) for other, sure in meant.items() if sure]
        return []

    def employment(self) -> list[Name]:
        """The salary, and then all the income from those who pay it, such as a bonus."""
        salary = self.find(Phrase(("salary",)), ("income",))
        own = tuple(account for name in salary for account in name.accounts)
        jobs = (uses for uses in self.payees.values() if any(a.startswith(own) for a in uses))
        more = {a for uses in jobs for a in uses if self.root(a) == "income"}
        return salary + [self.named(sorted(more)) for _ in salary[:1] if more - set(own)]

    def is_card(self, names: Sequence[Name]) -> bool:
        above = {account for card in self.cards for account in parents(card)}
        return any(above.intersection(name.accounts) for name in names)

    def _corrected(self, words: Sequence[str]) -> tuple[str, ...]:
        """Terms, with "social security" cut to an account's "SocSec" and slips of a key mended."""
        keys, plain = list(map(term, words)), list(map(folded, words))
        parts = {part for name in (*self.accounts, *self.tags) for part in name.split(":")}
        for short in ([word.lower() for word in humps(part)] for part in parts):
            for at in range(len(keys) - len(short) + 1) if len(short) > 1 else ():
                if all(len(s) > 2 and plain[at + n].startswith(s) for n, s in enumerate(short)):
                    keys[at : at + len(short)] = map(term, short)
        known = {folded(word) for name in {*parts, *self.payees} for word in humps(name)}
        for at, word in enumerate(plain):
            if len(word) > 5 and not self.knows([keys[at]]) and keys[at] not in self._spellings:
                keys[at] = term("".join(get_close_matches(word, known, 1, 0.9)) or keys[at])
        if keys[1:] and not self.knows(keys):
            return tuple(get_close_matches("".join(keys), self._starts, 1, 0.92) or keys)
        return tuple(keys)

    def spelled(self, keys: Sequence[str], roots: Collection[str]) -> list[Name]:
        """The highest accounts whose names hold every term."""
        hits = {account for account, known in self.accounts.items() if known.issuperset(keys)}
        found = []
        for root in roots:
            tops = sorted(a for a in hits if self.root(a) == root and parent(a) not in hits)
            highest = [a for a in tops if a.count(":") == min(top.count(":") for top in tops)]
            groups = [highest] * (highest != tops) + [tops] * bool(tops)
            if root in FUNDS and len(tops) > 1:
                groups = [*([account] for account in tops), tops]
            found += [self.named(group, self._partial(group, keys)) for group in groups]
        return found

    def _partial(self, accounts: Sequence[str], keys: Sequence[str]) -> str:
        """A doubt, where the terms are a part of a name such as PreTax401k or HomeInsurance."""
        first, head = accounts[0], humps(leaf(accounts[0]) or "")[-1]
        if {term(part) for a in accounts for part in [a, *a.split(":")]}.issuperset(keys):
            return ""
        if self.root(first) not in FUNDS:
            said = accounts[1:] or term(head) in keys or head.lower() in GRAMMAR
            return f"{first} may be only a part of what was asked about." * (not said)
        units = set().union(*(self.units.get(account, self.money) for account in accounts))
        doubt = f"{first} counts {min(units)}, which is not money. Name the account."
        return doubt * units.isdisjoint(self.valued)

    def named(self, accounts: Sequence[str], doubt: str = "") -> Name:
        names = [Name(self.root(a), a, f"account ~ {under([a])}", (a,), doubt) for a in accounts]
        return replace(any_of(names), steady=self.units.keys() >= set(accounts))

    def _payees(self, phrase: Phrase, keys: Sequence[str]) -> tuple[list[Name], list[Name]]:
        """The payee that is called just that, with its branches; and those that start so."""
        key, brands = "".join(keys), defaultdict(list)
        for payee in sorted(self._starts.get(key, ())):
            brands["".join(terms(_BRANCH.sub("", payee))).removeprefix("the")].append(payee)
        if whole := brands.pop(key.removeprefix("the"), []):
            # Tesco Express sells what Tesco does, but Uber Eats is no Uber.
            uses, longer = (
                self._uses(whole),
                [payee for group in brands.values() for payee in group],
            )
            whole += [payee for payee in longer if self.payees[payee] & uses]
            others = [f" (not {payee})" for payee in longer if payee not in whole]
            return [self._payee(phrase, whole, "".join(others[:1]))], []
        return [], _and_all([self._payee(phrase, group) for group in brands.values()])

    def _uses(self, payees: Sequence[str]) -> set[str]:
        return set().union(*(self.payees[payee] for payee in payees))

    def _payee(self, phrase: Phrase, payees: Sequence[str], note: str = "") -> Name:
        condition, start = f"payee ~ '^{either(payees)}$'", f"^{either([str(phrase)])}\\b"
        if any(re.match(start, text, re.IGNORECASE) for text in self._narrations):
            condition = f"({condition} OR coalesce(payee, '') = '' AND narration ~ '{start}')"
        label = " + ".join(payees[:3]) + f" + {len(payees) - 3} more" * (len(payees) > 3)
        pays = {"income", "expenses"} <= set(map(self.root, self._uses(payees)))  # an employer
        amounts = [
            e.postings[0].units for e in self._transactions if e.payee in payees and e.postings
        ]
        steady = 3 * len(set(amounts)) <= len(amounts)
        kind = "payer" if pays else "payee"
        return Name(kind, f"the payee {label}{note}", condition, steady=steady)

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
