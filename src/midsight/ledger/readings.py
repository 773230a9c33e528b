"""The ways to read a question: each choice of names and days, with its query."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import product
from math import prod

from midsight.ledger.bql import either, under
from midsight.ledger.catalog import FUNDS
from midsight.ledger.flows import MOVES, Flows
from midsight.ledger.names import UNTAGGED, Name, Names, any_of
from midsight.ledger.periods import Declined, Period
from midsight.ledger.question import Phrase, Question
from midsight.ledger.shapes import GROUPS, ORDERS, Postings, Reading, Shapes
from midsight.ledger.terms import terms

MOST_READINGS = 12
_ROOTS = {
    "paycheck": ("expenses", *FUNDS),
    "refund": ("expenses",),
    "owe": ("liabilities",),
    "worth": ("assets",),
    "balance": FUNDS,
    "sell": ("assets",),
    **dict.fromkeys(("transfer", "contribute", "deposit", "withdraw"), FUNDS),
    "earn": ("income",),
    "pay": ("expenses", "liabilities"),
    "spend": ("expenses",),
    "": ("expenses", "income", *FUNDS),
}
"""What a question may be about, the strongest cue first, and the accounts that it would name."""
_STANDING = {"owe", "worth", "balance"}
_TOGETHER = ({"pay", "spend", "refund"}, {"refund", "earn"}, {"pay", *_STANDING}, MOVES)
_OVER_TIME = {"count", "average", "monthly", "breakdown", "compare", "who", *GROUPS}


class Readings:
    def __init__(self, question: Question, ledger: Names, today: date) -> None:
        self.question, self.cues, self.ledger, self.today = question, question.cues, ledger, today
        self.pick = next((pick for pick in ORDERS if pick in self.cues), "")
        self.shapes = Shapes(question, self.pick, ledger.main, ledger.oldest, today)
        self.flow = self._flow()
        if len(self.cues & ORDERS.keys()) > 1:
            raise Declined("Ask for one of the latest, the first, the largest or the smallest.")
        if "compare" in self.cues and not (question.listed or question.period.parts):
            raise Declined("Name the two things to compare.")

    def _flow(self) -> str:
        question, flows = self.question, [flow for flow in _ROOTS if flow in self.cues]
        deducted = "paycheck" in flows and (question.phrases or set(flows) <= {"paycheck", "earn"})
        if len(flows) > 1 and not deducted and not any(set(flows) <= one for one in _TOGETHER):
            raise Declined(f"The question is about both {flows[0]!r} and {flows[1]!r}.")
        if flows:
            return flows[0]
        if question.phrases or question.size or self.pick or "entry" in self.cues:
            return ""
        if self.cues & {"who", "when"} or ("get" not in self.cues and question.period == Period()):
            raise Declined("Name a payee, an account, a date or an amount.")
        return "earn" if "get" in self.cues else "spend"

    def all(self) -> list[Reading]:
        if event := self._event():
            return [event]
        choices = self._choices()
        if prod(map(len, choices)) > MOST_READINGS:
            raise Declined("The question can be read in too many ways. Name an account or payee.")
        readings, refusal = [], None
        for chosen in product(*choices):
            for names, period in self._dated(chosen):
                try:
                    for reading in self._read(names, period):
                        readings.append(_labelled(reading, names, period))
                except Declined as reason:  # such as the balance of a payee
                    refusal = reason
        if refusal and not readings:
            raise refusal
        return list(dict.fromkeys(readings))

    def _choices(self) -> list[list[Name]]:
        """The meanings of each phrase. An empty list is a phrase that names nothing."""
        phrases, roots = self.question.phrases, _ROOTS[self.flow]
        together = []
        if len(phrases) > 1 and not any(phrase.link for phrase in phrases):
            together = self.ledger.spelled(self.question.terms, roots)  # "interest on my mortgage"
        choices = list(map(self._likeliest, [together] if together else self._linked(roots)))
        if self.flow == "paycheck":
            jobs = self.ledger.employment()
            one_kind = self.pick or self.cues & {"count", "many"}  # a bonus is no paycheck
            choices.append(jobs[:-1] if one_kind and len(jobs) > 1 and jobs[-1].parts else jobs)
        return choices

    def _likeliest(self, names: list[Name]) -> list[Name]:
        if self.flow == "pay" and any(n.kind == "liabilities" and n.lead != "for" for n in names):
            names = [n for n in names if n.kind != "expenses"]  # the loan, and not its interest
        year = self.question.period.year
        dated = [n for n in names if n.kind == "tag" and year and year in n.label and not n.parts]
        every = [n for n in names if n.kind in FUNDS and n.parts and self._plural(n)]
        return dated or every or names

    def _plural(self, name: Name) -> bool:
        """Whether all of its accounts are meant, as in "my cards" and "card debt"."""
        last = [phrase.words[-1].lower() for phrase in self.question.phrases]
        many = any(word.endswith("s") and word not in name.label.lower() for word in last)
        return self.flow in _STANDING and bool(many or self.cues & {"debt", "total"})

    def _linked(self, roots: Sequence[str]) -> list[list[Name]]:
        """Phrases after "and" join the one before them, and those after "excluding" are negated."""
        choices: list[list[Name]] = []
        excluded = []
        for phrase in self.question.phrases:
            found = self.ledger.meanings(phrase, roots)
            if phrase.link and len(found) > 1:
                raise Declined(f"No name in the ledger means all of {str(phrase)!r}.")
            if phrase.link == "and":
                found = [[self._both(*pair, phrase) for pair in product(choices.pop(), found[0])]]
            elif phrase.link == "excluding":
                excluded.append(len(choices))
            choices += found
        for at in excluded:
            choices[at] = list(map(self._without, choices[at]))
        return choices

    def _both(self, first: Name, second: Name, phrase: Phrase) -> Name:
        """In "home and car insurance", the first name is not all of Home."""
        if len(phrase.words) > 1 and not self.ledger.units.keys() >= set(first.accounts):
            return any_of([first, second], f"That may be all of {first.label}, or a part of it.")
        return any_of([first, second])

    def _without(self, name: Name) -> Name:
        apt = (name.kind in FUNDS) == (self.flow in _STANDING)
        doubt = name.doubt if apt else f"{name.label} cannot be left out of that."
        return Name("", f"without {name.label}", f"NOT ({name.condition})", doubt=doubt)

    def _dated(self, names: Sequence[Name]) -> Iterator[tuple[list[Name], Period]]:
        """A year is the entries' date, or part of a name: taxes for 2015 are also paid in 2016."""
        year, lead = self.question.period.year, self.question.period.lead
        named = [self._of_year(name, year) for name in names] if year else []
        by_name = any(year in name.label for name in named if name.kind != "payee")
        if by_name and lead not in ("in", "during"):
            yield named, Period()
        if not by_name or lead != "for":
            yield list(names), self.question.period

    def _of_year(self, name: Name, year: str) -> Name:
        tops = tuple(f"{top}:" for top in name.accounts)
        below = sorted(a for a in self.ledger.accounts if a.startswith(tops) and a.endswith(year))
        own = [account for account in name.accounts if year in account] or below
        return replace(self.ledger.named(own, name.doubt), lead=name.lead) if own else name

    def _event(self) -> Reading | None:
        """When an event such as a location had a value, or which value it had."""
        words, period = set(self.question.terms), self.question.period
        for column, text in self.ledger.events if not self.flow else ():
            if words == set(terms(text)) and (column == "type" or "when" in self.cues):
                dates = self.shapes.dates(Period(last=period.last) if column == "type" else period)
                query = (
                    f"SELECT date, type, description FROM #events WHERE {dates} AND {column} ~ "
                    f"'^{either([text])}$' ORDER BY date {ORDERS.get(self.pick, 'DESC')}"
                )
                one = self.pick or column == "type"
                return Reading(f"events: {text}", f"{query} LIMIT 1" if one else query)
        return None

    def _read(self, names: list[Name], period: Period) -> list[Reading]:
        kinds = {name.kind for name in names} - {""}
        holding = bool(kinds) and kinds <= {*FUNDS, "commodity"}
        moment = period.closing or period.first in (date.min, period.last)
        listing = self.pick or self.question.size or self.cues & {"entry", "count", "when", "get"}
        if ("price" in self.cues or self.cues >= {"share", "worth"}) and kinds == {"commodity"}:
            return [self._price(next(name for name in names if name.kind), period)]
        if self.flow in _STANDING or (not self.flow and holding and moment and not listing):
            return [self._balance(names, kinds, period)]
        if period.closing:
            raise Declined("The end of a period is a day for a balance. Name the days.")
        return list(self._amounts(names, period))

    def _amounts(self, names: list[Name], period: Period) -> Iterator[Reading]:
        kept, currency = [name for name in names if name.kind], self.question.currency
        conditions = [name.condition for name in names if name.condition and not name.accounts]
        if not kept and self.pick:  # hours of leave are not put in order with money
            conditions.append(f"currency ~ '^{either(self.ledger.valued)}$'")
        for found in Flows(self.question, self.flow, kept, self.ledger).postings():
            found = self._qualified(found, kept, period)
            found = replace(found, where=(*found.where, *conditions))
            if currency and currency == self.ledger.main and not self.question.size:
                converted = replace(found, amount=self.shapes.converted(found.amount))
                yield from self.shapes.select(converted, period)
            if currency:
                found = replace(found, where=(*found.where, f"currency = {currency!r}"))
            yield from self.shapes.select(found, period)

    def _qualified(self, found: Postings, names: list[Name], period: Period) -> Postings:
        """With what the kinds of name add: a figure for each of a list, and doubts."""
        cues, kinds, doubt = self.cues, {name.kind for name in names}, ""
        parts = [(p.label, p.condition) for n in names if n.kind not in FUNDS for p in n.parts]
        one = self.pick and not cues & {"when", "entry", "spend"}
        place = any(name.kind == "words" and name.lead == "in" for name in names)
        if kinds == {"tag"} and (one or cues & {"count", "many"}) and "entry" not in cues:
            doubt = "That may be one entry, or the whole of a trip."
        elif place or ("trip" in cues and kinds == {"words"}):
            doubt = UNTAGGED
        elif "fee" in cues and not any(n.steady and n.kind not in FUNDS for n in names):
            doubt = "These may be more than the fee that was asked about."
        elif "price" in cues and not (kinds == {"words"} or self.pick):
            doubt = "The ledger has prices only for commodities."
        elif "compare" in cues and not parts and not period.parts:
            doubt = "Ask about one account at a time."
        # The bike, or its lock?
        apart = kinds == {"words"} and period == Period() and not any(n.lead for n in names)
        apart = apart and "total" not in cues
        return replace(found, doubt=found.doubt or doubt, parts=(*parts, *found.parts), apart=apart)

    def _price(self, name: Name, period: Period) -> Reading:
        if self.cues & _OVER_TIME or self.question.listed or period.parts:
            raise Declined("A price is given for one commodity on one day.")
        order = "amount.number" if self.pick in ("largest", "smallest") else "date"
        dates = self.shapes.dates(period if self.pick else Period(last=period.last))
        query = (
            f"SELECT date, amount AS price FROM #prices WHERE {name.condition} AND {dates} "
            f"ORDER BY {order} {ORDERS.get(self.pick, 'DESC')} LIMIT {self.question.count}"
        )
        trade = self.flow not in ("", "worth", "balance")
        return Reading("the price", query, "That may be the price of a trade." if trade else "")

    def _balance(self, names: list[Name], kinds: set[str], period: Period) -> Reading:
        if kinds - {*FUNDS, "commodity"}:
            raise Declined("A balance needs the name of an asset, a debt or a commodity.")
        # What is owed on a house is not its value, and a car's worth is not its loan.
        if self.flow in ("owe", "worth") and kinds & set(FUNDS) - set(_ROOTS[self.flow]):
            raise Declined(f"Name the {'debt' if self.flow == 'owe' else 'asset'}.")
        over_time = self.cues & {*_OVER_TIME, "when", "largest", "smallest", "earliest", "which"}
        since = date.min < period.first < period.last == date.max
        if over_time or since or period.parts or self.question.size:
            raise Declined("A balance is given for one day. Name the day.")
        owed, main = self.flow == "owe" or kinds == {"liabilities"}, self.ledger.main
        where, day = [name.condition for name in names], min(period.last, self.today)
        if not any(name.accounts for name in names):
            roots = ("liabilities",) if owed else FUNDS if "networth" in self.cues else ("assets",)
            where.append(f"account ~ {under(self.ledger.tops[root] for root in roots)}")
        doubt = ""
        if self.question.currency not in ("", main):
            where.append(f"currency = {self.question.currency!r}")
        elif not (kinds or self.cues & {"networth", "owe"}):
            doubt = "Name the account."
        if period.first > self.today:
            doubt = "The ledger says only what has happened."
        noun, held = ("owed", "neg(sum(position))") if owed else ("held", "sum(position)")
        worth = f"convert({held}, {main!r}, {day})" if main else f"value({held}, {day})"
        query = (
            f"SELECT units({held}) AS {noun}, {worth} AS worth "
            f"WHERE {' AND '.join(where)} AND date <= {day}"
        )
        return Reading(f"the balance on {day}", query, doubt)


def _labelled(reading: Reading, names: list[Name], period: Period) -> Reading:
    """With the names and days that it took. No name may be dropped in silence."""
    for name in names:
        if name.condition not in reading.query and under(name.accounts) not in reading.query:
            raise Declined(f"{name.label} has no part in {reading.text}.")
    said = ", ".join(filter(None, [*(name.label for name in names), str(period)]))
    doubt = next((name.doubt for name in names if name.doubt), reading.doubt)
    return replace(reading, text=f"{reading.text}: {said}" if said else reading.text, doubt=doubt)
