"""Which of the ledger's names a phrase may mean."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from beancount.core.account import leaf, parent, parents

from midsight.core.errors import ModelError
from midsight.ledger.bql import either, under
from midsight.ledger.catalog import FUNDS, Catalog
from midsight.ledger.grammar import GRAMMAR, THINGS
from midsight.ledger.question import Phrase
from midsight.ledger.terms import humps, term, terms

UNTAGGED = "No tag marks that trip or place, so these may be only some of its entries."
_BRANCH = re.compile(r"(?<=\w)\W++(?:\d|(?:store|inc|llc|ltd|plc|gmbh|corp)\b).*", re.IGNORECASE)
"""What follows the brand in "SHELL #12 AUSTIN"."""
_PARTIES = ("at", "to", "from", "with", "using", "pay", "paid")
"""Leads after which a payee or a card is likelier than a kind of expense."""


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
        parts=parts if len(parts) > 1 else (),
    )


def _each_and_all(names: list[Name], doubt: str = "") -> list[Name]:
    return [*names, any_of(names, doubt)] if len(names) > 1 else names


def _vague(names: list[Name]) -> bool:
    return all(name.doubt or name.kind == "words" for name in names)


class Names(Catalog):
    """`roots` are always the kinds of account that the question is about."""

    def meanings(self, phrase: Phrase, roots: Collection[str]) -> list[list[Name]]:
        """The meanings of a phrase as a whole, or else of each of its parts."""
        whole = self._find(phrase, roots)
        split = self._split(phrase, roots, whole) if phrase.parts and _vague(whole) else []
        return [[replace(name, lead=phrase.lead) for name in names] for names in split or [whole]]

    def _split(self, phrase: Phrase, roots: Collection[str], whole: list[Name]) -> list[list[Name]]:
        said = [name for name in whole if name.kind == "words"]
        if said and not any(self.knows(part.words) for part in phrase.parts):
            return [said]  # a "speeding ticket" is not an airline's
        split = [self._find(part, roots) for part in phrase.parts]
        # "Gym dues" may be all of Gym, and not only the entries that say "dues".
        spare = Name("words", "", doubt=f"No name in the ledger means all of {str(phrase)!r}.")
        kinds = [{name.kind for name in names} for names in split]
        if {"income"} in kinds and {"expenses"} in kinds:  # income tax
            return [split[kinds.index({"expenses"})], [spare]]
        if all(map(_vague, split)):
            return []
        return [[*names, spare] if _vague(names) else names for names in split]

    def _find(self, phrase: Phrase, roots: Collection[str]) -> list[Name]:
        """The meanings of the likeliest kind: exact names, then parts of names, then synonyms."""
        keys = self.keys(phrase.words)
        accounts, held = self.spelled(keys, roots), self._held(keys)
        if held and set(roots) == {"income"}:  # a dividend is paid in money
            return accounts or self._mentions(phrase, keys)
        payee, starting = self._payees(phrase, keys)
        if set(roots) <= set(FUNDS):
            # Leave or an allowance is seldom meant if money goes by the same name.
            counted = accounts and all(self.not_money(name.accounts) for name in accounts)
            if counted and (funded := self._funded(keys)):
                return funded
        elif phrase.lead == "at" and not _vague(payee + starting):
            return payee or starting
        side = self.spelled(keys, (*FUNDS, "income"))
        cards = side if phrase.lead in ("on", "with", "using") and self.is_card(side) else []
        codes = [name for name in held if (term(name.label),) == keys]
        if exact := codes or accounts + payee + self._tagged(keys):
            return list(dict.fromkeys(exact + cards + self._elsewhere(phrase, exact[0])))
        party = phrase.lead in _PARTIES or str(phrase).istitle() or self.is_card(side)
        if party and (starting or side):
            return starting + cards or side
        meant = self._synonyms(phrase, roots)
        if starting:
            return meant + starting + held + self._mentions(phrase, keys)
        if held or not _vague(meant):
            return meant + held
        return side or self._mentions(phrase, keys) + meant

    def _funded(self, keys: Sequence[str]) -> list[Name]:
        """The savings into which income of that name is paid, as Match401k is into a 401k."""
        income = {a for name in self.spelled(keys, ["income"]) for a in name.accounts}
        pairs = ({p.account for p in e.postings} for e in self.transactions if len(e.postings) == 2)
        paid = {a for pair in pairs if pair & income for a in pair - income - self.spending}
        saved = (a for a in paid if self.root(a) == "assets" and not self.not_money([a]))
        whole = {a.removesuffix(":Cash") if a.count(":") > 1 else a for a in saved}
        return _each_and_all([self.named([account]) for account in sorted(whole)])

    def _synonyms(self, phrase: Phrase, roots: Collection[str]) -> list[Name]:
        # The words after "with" name company, and those just after "spend" a place or a manner.
        if phrase.lead in ("with", "spend", "spent") and not phrase.words[0].endswith("ing"):
            return []
        # "Costco gas" is much like Gas, but only in part.
        if any(self._is_proper(part, roots) for part in phrase.parts):
            return []
        doubt = f"No name in the ledger surely means {str(phrase)!r}."
        meant = self._meant(phrase, roots)
        # The models cannot tell "pension pot" from "pension forecast", as they can with expenses.
        if any(self.spelled(self.keys(part.words), FUNDS) for part in phrase.parts):
            meant |= {account: False for account in meant if self.root(account) in FUNDS}
        found = [self.named([account], "" if sure else doubt) for account, sure in meant.items()]
        return _each_and_all(found, doubt)

    def _is_proper(self, phrase: Phrase, roots: Collection[str]) -> bool:
        """Whether it names a payee or a tag, and no account."""
        keys = self.keys(phrase.words)
        named = self._payees(phrase, keys)[0] or self._tagged(keys)
        return bool(named) and not self.spelled(keys, roots)

    def _meant(self, phrase: Phrase, roots: Collection[str], *apart: str) -> dict[str, bool]:
        """Of the accounts under `roots` that do not start with any of `apart`."""
        from midsight.ledger.meaning import meant  # slow to import

        pool = {a: self.root(a) for a in sorted(self.accounts) if self.root(a) in roots}
        pool = {a: root for a, root in pool.items() if not a.startswith(apart)}
        return meant(phrase.gist, pool) if pool and len(phrase.gist) > 2 else {}

    def _elsewhere(self, phrase: Phrase, found: Name) -> list[Name]:
        """Where a word spells Utilities:Gas or Insurance:Home, other branches that it means."""
        if found.kind == "expenses" and len(found.accounts) == len(phrase.words) == 1:
            root, branch, *below = found.accounts[0].split(":")
            with suppress(ModelError):  # offline, the spelling stands
                meant = self._meant(phrase, ["expenses"], f"{root}:{branch}") if below else {}
                return [self.named([other]) for other, sure in meant.items() if sure]
        return []

    def employment(self) -> list[Name]:
        """The salary, and then all the income from those who pay it, such as a bonus."""
        salary = self._find(Phrase(("salary",)), ("income",))
        own = tuple(account for name in salary for account in name.accounts)
        jobs = (uses for uses in self.payees.values() if any(a.startswith(own) for a in uses))
        more = {a for uses in jobs for a in uses if self.root(a) == "income"}
        return [*salary, self.named(sorted(more))] if more - set(own) else salary

    def is_card(self, names: Sequence[Name]) -> bool:
        above = {account for card in self.cards for account in parents(card)}
        return any(above.intersection(name.accounts) for name in names)

    def spelled(self, keys: Sequence[str], roots: Collection[str]) -> list[Name]:
        """The highest accounts whose names hold every term."""
        hits = {account for account, known in self.accounts.items() if known.issuperset(keys)}
        found = []
        for root in roots:
            if tops := sorted(a for a in hits if self.root(a) == root and parent(a) not in hits):
                groups = [[top] for top in tops] if root in FUNDS else _likelier(tops, keys)
                groups = [*(group for group in groups if group != tops), tops]
                found += [self.named(group, self._partial(group, keys)) for group in groups]
        return found

    def _partial(self, accounts: Sequence[str], keys: Sequence[str]) -> str:
        """A doubt, where the terms are a part of a name such as PreTax401k or HomeInsurance."""
        first, head = accounts[0], humps(leaf(accounts[0]) or "")[-1]
        if _spells(keys, *accounts):
            return ""
        if self.root(first) not in FUNDS:
            whole = len(accounts) > 1 or term(head) in keys or head.lower() in GRAMMAR
            return "" if whole else f"{first} may be only a part of what was asked about."
        return self.not_money(accounts)

    def not_money(self, accounts: Sequence[str]) -> str:
        """A doubt, where the accounts count only what has no price, such as hours of leave."""
        units = set().union(*(self.units.get(account, self.money) for account in accounts))
        if units and units.isdisjoint(self.valued):
            return f"{accounts[0]} counts {min(units)}, which is not money. Name the account."
        return ""

    def named(self, accounts: Sequence[str], doubt: str = "") -> Name:
        names = [Name(self.root(a), a, f"account ~ {under([a])}", (a,), doubt) for a in accounts]
        return replace(any_of(names), steady=self.units.keys() >= set(accounts))

    def _tagged(self, keys: Sequence[str]) -> list[Name]:
        tags = sorted(tag for tag, known in self.tags.items() if known.issuperset(keys))
        return _each_and_all([Name("tag", f"#{tag}", f"{tag!r} IN tags") for tag in tags])

    def _held(self, keys: Sequence[str]) -> list[Name]:
        codes = {code for code, known in self.commodities.items() if known.issuperset(keys)}
        return [Name("commodity", c, f"currency = {c!r}") for c in sorted(codes - self.money)]

    def _payees(self, phrase: Phrase, keys: Sequence[str]) -> tuple[list[Name], list[Name]]:
        """The payee that is called just that, with its branches; or else those that start so."""
        key, brands = "".join(keys), defaultdict(list)
        for payee in sorted(self.starts.get(key, ())):
            brands["".join(terms(_BRANCH.sub("", payee))).removeprefix("the")].append(payee)
        if whole := brands.pop(key.removeprefix("the"), []):
            # Tesco Express sells what Tesco does, but Uber Eats is no Uber.
            uses = self._uses(whole)
            longer = [payee for group in brands.values() for payee in group]
            whole += [payee for payee in longer if self.payees[payee] & uses]
            note = next((f" (not {payee})" for payee in longer if payee not in whole), "")
            return [self._payee(phrase, whole, note)], []
        doubt = UNTAGGED if phrase.lead == "in" else ""  # Boston Market is not Boston
        if brands and self._is_kind(phrase, self.starts[key]):
            doubt = f"{str(phrase)!r} may be a kind of payee, and not the name of one."
        starting = [self._payee(phrase, group) for group in brands.values()]
        return [], [replace(name, doubt=doubt) for name in _each_and_all(starting)]

    def _is_kind(self, phrase: Phrase, payees: set[str]) -> bool:
        """Cafe Modagor is not all "cafes", nor the one "cafe" if Franklin Cafe sells the same."""
        key, uses = term(phrase.words[-1]), self._uses(payees)
        alike = (terms(p)[1:] for p in self.payees.keys() - payees if self.payees[p] & uses)
        shared = len(phrase.words) == 1 and any(key in words for words in alike)
        return shared or _plural_of(phrase, payees)

    def _uses(self, payees: Collection[str]) -> set[str]:
        return set().union(*(self.payees[payee] for payee in payees))

    def _payee(self, phrase: Phrase, payees: Sequence[str], note: str = "") -> Name:
        condition, start = f"payee ~ '^{either(payees)}$'", f"^{either([str(phrase)])}\\b"
        if any(re.match(start, text, re.IGNORECASE) for text in self.without_payee):
            condition = f"({condition} OR coalesce(payee, '') = '' AND narration ~ '{start}')"
        shown = [*payees[:3], f"{len(payees) - 3} more"] if len(payees) > 3 else payees
        employer = {"income", "expenses"} <= set(map(self.root, self._uses(payees)))
        entries = [entry for entry in self.transactions if entry.payee in payees and entry.postings]
        steady = 3 * len({entry.postings[0].units for entry in entries}) <= len(entries)
        label = f"the payee {' + '.join(shown)}{note}"
        return Name("payer" if employer else "payee", label, condition, steady=steady)

    def _mentions(self, phrase: Phrase, keys: Sequence[str]) -> list[Name]:
        """Entries with the words in a payee or narration, or else as a link or in metadata."""
        if all(key in self.spellings for key in keys):
            spelled = [self.spellings[key] for key in keys]
            condition = " AND ".join(rf"description ~ '\b{either(ways)}\b'" for ways in spelled)
            said = " ".join(map(min, spelled))
            # Few bills say "bill", and a friend may be called so.
            general = set(map(term, THINGS)).issuperset(keys) and phrase.lead != "with"
            general |= phrase.lead == "at" and _plural_of(phrase, spelled[-1])
            doubt = f"Not every such entry need say {said!r}. Name an account or a payee." * general
            return [Name("words", f"entries that say {said!r}", condition, doubt=doubt)]
        labels: dict[str, str] = {}
        for entry in self.transactions:
            labels |= {link: f"{link!r} IN links" for link in entry.links}
            for meta in (entry.meta, *(posting.meta or {} for posting in entry.postings)):
                for key, text in meta.items():
                    if isinstance(text, str) and key != "filename":
                        labels[text] = f"str(any_meta({key!r})) ~ '^{either([text])}$'"
        hits = (text for text in sorted(labels) if set(keys) <= set(terms(text)))
        return [Name("words", f"entries marked {text!r}", labels[text]) for text in hits]


def _plural_of(phrase: Phrase, texts: Collection[str]) -> bool:
    """Whether it ends in an s that the texts lack."""
    word = phrase.words[-1].lower()
    return bool(re.search(r"\ws$", word)) and word not in re.sub(
        "['’]", "", " ".join(texts).lower()
    )


def _spells(keys: Sequence[str], *accounts: str) -> bool:
    """Whether each term is a whole component: "insurance" is in Car:Insurance, not CarInsurance."""
    return {term(part) for a in accounts for part in [a, *a.split(":")]}.issuperset(keys)


def _likelier(accounts: list[str], keys: Sequence[str]) -> list[list[str]]:
    """Those that may be meant without the rest: the highest, or those that are spelled in full."""
    depth = min(account.count(":") for account in accounts)
    highest = [account for account in accounts if account.count(":") == depth]
    return [[account for account in highest if _spells(keys, account)] or highest]
