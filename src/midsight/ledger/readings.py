"""The ways to read a question: which names it means, and which postings of theirs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import product
from math import prod

from midsight.ledger.bql import either, under
from midsight.ledger.journal import Journal
from midsight.ledger.names import FUNDS, UNTAGGED, Name, Names, any_of
from midsight.ledger.periods import Declined, Period
from midsight.ledger.question import Phrase, Question
from midsight.ledger.shapes import GROUPS, ORDERS, Postings, Reading, Shapes
from midsight.ledger.terms import term, terms

MOST_READINGS = 12
_MOVES = {"transfer", "contribute", "deposit", "withdraw"}
_ROOTS = {
    "paycheck": ("expenses", *FUNDS),
    "refund": ("expenses",),
    "owe": ("liabilities",),
    "balance": FUNDS,
    "sell": ("assets",),
    **dict.fromkeys(("transfer", "contribute", "deposit", "withdraw"), FUNDS),
    "earn": ("income",),
    "pay": ("expenses", "liabilities"),
    "spend": ("expenses",),
    "": ("expenses", "income", *FUNDS),
}
"""What a question may be about, the strongest cue first, and the accounts that it would name."""
_TOGETHER = ({"pay", "spend", "refund"}, {"refund", "earn"}, {"owe", "balance", "pay"}, _MOVES)
_OVER_TIME = {"when", "count", "average", "monthly", "breakdown", "compare", "who", *GROUPS}
_TRADES = ("", "spend", "pay", "contribute", "sell")
_NEGATED = "neg(units(position))"


class Readings:
    def __init__(self, question: Question, names: Names, journal: Journal, today: date) -> None:
        self.question, self.cues, self.names, self.today = question, question.cues, names, today
        self.main = names.main
        self.roots = {root: under([name]) for name, root in journal.roots.items()}
        self.pick = next((pick for pick in ORDERS if pick in self.cues), "")
        self.shapes = Shapes(question, self.pick, self.main, names.oldest, today)
        self.listed = any(phrase.link == "and" for phrase in question.phrases)
        first, last, flows = question.period.first, question.period.last, self._flows()
        whole = (first, last) == (date(first.year, 1, 1), date(first.year, 12, 31))
        self.year = str(first.year) * (whole and not question.period.parts)
        self.flow = flows[0] if flows else ""
        if len(self.cues & ORDERS.keys()) > 1:
            raise Declined("Ask for one of the latest, the first, the largest or the smallest.")
        if "compare" in self.cues and not (self.listed or question.period.parts):
            raise Declined("Name the two things to compare.")

    def _flows(self) -> list[str]:
        question, flows = self.question, [flow for flow in _ROOTS if flow in self.cues]
        deducted = "paycheck" in flows and (question.phrases or set(flows) <= {"paycheck", "earn"})
        if flows[1:] and not deducted and not any(set(flows) <= group for group in _TOGETHER):
            raise Declined(f"The question is about both {flows[0]!r} and {flows[1]!r}.")
        if flows or question.phrases or question.size or self.pick or "entry" in self.cues:
            return flows
        if self.cues & {"who", "when"} or ("get" not in self.cues and question.period == Period()):
            raise Declined("Name a payee, an account, a date or an amount.")
        return ["earn" if "get" in self.cues else "spend"]

    def all(self) -> list[Reading]:
        if event := self._event():
            return [event]
        choices = self._choices()
        if prod(map(len, choices)) > MOST_READINGS:
            raise Declined("The question can be read in too many ways. Name an account or payee.")
        readings, refusal = [], None
        for names, period in (way for chosen in product(*choices) for way in self._dated(chosen)):
            said = ", ".join(filter(None, [*(name.label for name in names), str(period)]))
            doubt = next((name.doubt for name in names if name.doubt), "")
            try:
                for reading in self._read(names, period):
                    if unused := [name.label for name in names if not _uses(reading, name)]:
                        raise Declined(f"{unused[0]} has no part in {reading.text}.")
                    text = f"{reading.text}: {said}" if said else reading.text
                    readings.append(replace(reading, text=text, doubt=doubt or reading.doubt))
            except Declined as reason:  # such as the balance of a payee
                refusal = reason
        if refusal and not readings:
            raise refusal
        return list(dict.fromkeys(readings))

    def _choices(self) -> list[list[Name]]:
        """The meanings of each phrase. An empty list is a phrase that names nothing."""
        phrases, roots = self.question.phrases, _ROOTS[self.flow]
        words = [term(word) for phrase in phrases for word in phrase.words]
        if phrases[1:] and not any(p.link for p in phrases) and self.names.spelled(words, roots):
            choices = [self.names.spelled(words, roots)]  # "interest on my mortgage"
        else:
            choices = self._linked(phrases, roots)
        for names in choices:  # of a loan and its interest, the payment is the loan's
            if self.flow == "pay" and any(
                n.kind == "liabilities" and n.lead != "for" for n in names
            ):
                names[:] = [name for name in names if name.kind != "expenses"]
            dated = [n for n in names if n.kind == "tag" and self.year in n.label and not n.parts]
            every = [n for n in names if n.kind in FUNDS and n.parts and self._plural(n)]
            names[:] = (self.year and dated) or every or names
        if self.flow == "paycheck":
            jobs = self.names.employment()
            choices.append(jobs[:-1] if self.pick and jobs[1:] and jobs[-1].parts else jobs)
        return choices

    def _plural(self, name: Name) -> bool:
        """Whether all of its accounts are meant, as in "my cards" and "card debt"."""
        last = [phrase.words[-1].lower() for phrase in self.question.phrases]
        many = any(word.endswith("s") and word not in name.label.lower() for word in last)
        return self.flow in ("balance", "owe") and bool(many or self.cues & {"debt", "total"})

    def _linked(self, phrases: Sequence[Phrase], roots: Sequence[str]) -> list[list[Name]]:
        """Phrases after "and" join the one before them, and those after "excluding" are negated."""
        choices: list[list[Name]] = []
        excluded = []
        for phrase in phrases:
            found = self.names.meanings(phrase, roots)
            if phrase.link and found[1:]:
                raise Declined(f"No name in the ledger means all of {str(phrase)!r}.")
            if phrase.link == "and":
                pairs = product(choices.pop(), found[0])
                found = [[any_of(pair, self._shared(pair[0], phrase)) for pair in pairs]]
            excluded += [len(choices)] * (phrase.link == "excluding")
            choices += found
        for at in excluded:
            choices[at] = list(map(self._without, choices[at]))
        return choices

    def _shared(self, first: Name, second: Phrase) -> str:
        """In "home and car insurance", the first name is not all of Home."""
        whole = second.words[1:] and not self.names.units.keys() >= set(first.accounts)
        return f"That may be all of {first.label}, or a part of it." * bool(whole)

    def _without(self, name: Name) -> Name:
        held = (name.kind in FUNDS) != (self.flow in ("balance", "owe"))
        doubt = name.doubt or f"{name.label} cannot be left out of that." * held
        return Name("", f"without {name.label}", f"NOT ({name.condition})", doubt=doubt)

    def _dated(self, names: Sequence[Name]) -> Iterator[tuple[list[Name], Period]]:
        """A year is the entries' date, or part of a name: taxes for 2015 are also paid in 2016."""
        named, year, lead = list(names), self.year, self.question.period_lead
        below = sorted(
            account for account in self.names.accounts if year and account.endswith(year)
        )
        for at, name in enumerate(names):
            starts = tuple(f"{top}:" for top in name.accounts)
            own = [a for a in name.accounts if year and year in a]
            if own := own or [account for account in below if account.startswith(starts)]:
                named[at] = replace(self.names.named(own, name.doubt), lead=name.lead)
        by_name = year and any(year in name.label for name in named if name.kind != "payee")
        if by_name and lead not in ("in", "during"):
            yield named, Period()
        if not by_name or lead != "for":
            yield list(names), self.question.period

    def _event(self) -> Reading | None:
        """When an event such as a location had a value, or which value it had."""
        words = {term(word) for phrase in self.question.phrases for word in phrase.words}
        for column, text in self.names.events if not self.flow else ():
            if words == set(terms(text)) and (column == "type" or "when" in self.cues):
                period = self.question.period
                dates = self.shapes.dates(Period(last=period.last) if column == "type" else period)
                query = (
                    f"SELECT date, type, description FROM #events WHERE {dates} AND {column} ~ "
                    f"'^{either([text])}$' ORDER BY date {ORDERS.get(self.pick, 'DESC')}"
                )
                one = self.pick or column == "type"
                return Reading(f"events: {text}", query + " LIMIT 1" * bool(one))
        return None

    def _read(self, names: list[Name], period: Period) -> Iterator[Reading]:
        kept = [name for name in names if name.kind]
        kinds, flow, currency = {name.kind for name in kept}, self.flow, self.question.currency
        holding = bool(kinds) and kinds <= {*FUNDS, "commodity"}
        moment = period.closing or period.first in (date.min, period.last)
        listing = self.pick or self.question.size or self.cues & {"entry", "count", "when", "get"}
        if "price" in self.cues and kinds == {"commodity"}:
            yield self._price(kept[0], period)
        elif flow in ("balance", "owe") or (not flow and holding and moment and not listing):
            yield self._balance(names, period)
        elif period.closing:
            raise Declined("The end of a period is a day for a balance. Name the days.")
        else:
            conditions = [name.condition for name in names if name.condition and not name.accounts]
            if not kept and self.pick:  # hours of leave are not put in order with money
                conditions.append(f"currency ~ '^{either(self.names.valued)}$'")
            for found in self._postings(kept):
                found = self._qualified(found, kept, period)
                found = replace(found, where=(*found.where, *conditions))
                if currency and currency == self.main and not self.question.size:
                    converted = replace(found, amount=self.shapes.converted(found.amount))
                    yield from self.shapes.select(converted, period, self.listed)
                where = (*found.where, *[f"currency = {currency!r}"] * bool(currency))
                yield from self.shapes.select(replace(found, where=where), period, self.listed)

    def _qualified(self, found: Postings, names: list[Name], period: Period) -> Postings:
        """With what the kinds of name add: a figure for each of a list, and doubts."""
        cues, kinds, doubt = self.cues, {name.kind for name in names}, ""
        parts = [(p.label, p.condition) for n in names if n.kind not in FUNDS for p in n.parts]
        one = self.pick and not cues & {"when", "entry", "spend"}
        if kinds == {"tag"} and (one or cues & {"count", "many"}) and "entry" not in cues:
            doubt = "That may be one entry, or the whole of a trip."
        elif any(n.kind == "words" and n.lead == "in" for n in names) or (
            "trip" in cues and kinds == {"words"}
        ):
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
        if self.cues & (_OVER_TIME - {"when"}) or self.listed or period.parts:
            raise Declined("A price is given for one commodity on one day.")
        order = "amount.number" if self.pick in ("largest", "smallest") else "date"
        dates = self.shapes.dates(period if self.pick else Period(last=period.last))
        query = (
            f"SELECT date, amount AS price FROM #prices WHERE {name.condition} AND {dates} "
            f"ORDER BY {order} {ORDERS.get(self.pick, 'DESC')} LIMIT {self.question.count}"
        )
        trade = self.flow not in ("", "balance")
        return Reading("the price", query, "That may be the price of a trade." * trade)

    def _balance(self, names: list[Name], period: Period) -> Reading:
        kinds, currency = {name.kind for name in names} - {""}, self.question.currency
        if kinds - {*FUNDS, "commodity"}:
            raise Declined("A balance needs the name of an asset, a debt or a commodity.")
        over_time = self.cues & {*_OVER_TIME, "largest", "smallest", "earliest", "which"}
        if (
            over_time
            or self.question.size
            or period.parts
            or date.min < period.first < period.last == date.max
        ):
            raise Declined("A balance is given for one day. Name the day.")
        owed = self.flow == "owe" or kinds == {"liabilities"}
        where, day = [name.condition for name in names], min(period.last, self.today)
        if not any(name.accounts for name in names):
            roots = ("liabilities",) if owed else FUNDS if "networth" in self.cues else ("assets",)
            where.append(f"({' OR '.join(f'account ~ {self.roots[root]}' for root in roots)})")
        foreign = currency not in ("", self.main)
        where += [f"currency = {currency!r}"] * foreign + [f"date <= {day}"]
        held = "neg(sum(position))" if owed else "sum(position)"
        worth = f"convert({held}, {self.main!r}, {day})" if self.main else f"value({held}, {day})"
        query = f"SELECT units({held}) AS {'owed' if owed else 'held'}, {worth} AS worth"
        doubt = "Name the account." * (not (kinds or foreign or self.cues & {"networth", "owe"}))
        doubt += "The ledger says only what has happened." * (period.first > self.today)
        return Reading(f"the balance on {day}", f"{query} WHERE {' AND '.join(where)}", doubt)

    def _postings(self, names: list[Name]) -> Iterator[Postings]:
        """Which postings the question is about, given the kinds of account that it names."""
        by = {root: [name for name in names if name.kind == root] for root in self.roots}
        own = {r: [n.condition for n in by[r]] or [f"account ~ {self.roots[r]}"] for r in by}
        has = {root: f"has_account({pattern})" for root, pattern in self.roots.items()}
        funds, flow = by["assets"] + by["liabilities"], self.flow
        beside, wages = _beside(funds), _beside(by["income"])
        repaid = [name for name in by["liabilities"] if name.lead not in ("with", "using", "by")]
        if not flow and "get" in self.cues and all(name.lead == "from" for name in names):
            flow = "earn"
        if any(n.kind == "commodity" for n in names) and flow in _TRADES:
            traded = (*own["assets"], "number < 0" if flow == "sell" else "number > 0")
            if "units" in self.cues and "many" in self.cues:
                yield Postings("sold" if flow == "sell" else "bought", traded)
            else:
                doubt = "Units bought and sold are counted at cost." * (flow in ("", "sell"))
                yield Postings("cost", traded, "cost(position)", doubt * ("when" not in self.cues))
        elif flow == "paycheck" and not by["expenses"]:
            # What reaches a bank, and not a pension or a count of leave.
            banks = [f"account ~ {under(self.names.spending)}"] * bool(self.names.spending)
            if "gross" not in self.cues:
                where = (*own["assets"], *wages, "number > 0", *banks * (not funds))
                yield Postings("received", where)
            if "gross" in self.cues or ("wagepay" in self.cues and "when" not in self.cues):
                yield Postings("earned", (*own["income"], *beside), _NEGATED)
        elif flow in _MOVES or (not flow and funds and not by["expenses"] + by["income"]):
            if by["expenses"] or not funds:
                raise Declined("Name the account that the money went into or came out of.")
            yield self._movement(funds, flow, wages, FUNDS)
            if flow in ("deposit", "withdraw"):  # also interest, or purchases
                yield self._movement(funds, flow, wages, (*FUNDS, "income", "expenses"))
        elif flow == "earn" or (not flow and by["income"] and not by["expenses"]):
            yield Postings("earned", (*own["income"], *beside), _NEGATED)
        elif flow == "pay" and not by["expenses"] and repaid:
            # What left the assets, with the interest; or, from a paycheck, what reached the debt.
            lowered = (*own["liabilities"], "number > 0", has["assets"])
            paid = (
                f"(account ~ {self.roots['assets']} AND number < 0 AND NOT {has['income']} OR "
                f"{repaid[0].condition} AND {has['income']})"
            )
            payments = f"id IN (SELECT id WHERE {' AND '.join(lowered)})"
            if "principal" not in self.cues:
                yield Postings("paid", (paid, *beside, payments), "units(abs(position))")
            if self.cues & {"payoff", "principal"}:  # without interest
                yield Postings("repaid", lowered)
        elif not flow and not names and (self.question.size or "entry" in self.cues):
            yield Postings("amount", ("number > 0",), "weight")
        elif flow == "sell":
            raise Declined("Name the commodity that was sold.")
        else:
            # A paycheck's deductions are not paid from an account, and are no purchase.
            bought = (funds and not wages) or (
                self.pick and not names and not self.cues & GROUPS.keys()
            )
            where = (*own["expenses"], *beside, *wages, *[f"NOT {has['income']}"] * bool(bought))
            yield self._spending(where, names, has["assets"])
            if not flow and not by["expenses"] and (names or not self.cues & GROUPS.keys()):
                yield Postings("earned", tuple(own["income"]), _NEGATED)

    def _spending(self, where: tuple[str, ...], names: list[Name], assets: str) -> Postings:
        kinds, doubt = {name.kind for name in names}, ""
        if self.flow == "refund":
            return Postings("refunded", (*where, "number < 0"), _NEGATED)
        tops = tuple(f"{a}:" for name in names if name.kind == "expenses" for a in name.accounts)
        payer = (name for name in names if name.kind in FUNDS and not self.names.is_card([name]))
        if not tops and kinds & {"payer", "income"}:
            doubt = "These are deductions from income."
        elif not tops and any(name.lead not in ("with", "using", "in") for name in payer):
            doubt = "This counts expenses, and not all the money that moved."
        elif "payment" in self.cues and sum(a.startswith(tops) for a in self.names.units) > 1:
            doubt = "The payment may be an instalment, and these are several kinds of expense."
        if self.flow != "spend" and not tops and kinds & {"payee", "payer", "words"}:
            debt = f"account ~ {self.roots['liabilities']} AND {assets}"
            where = (f"({where[0]} OR number > 0 AND ({debt} OR cost_number > 0))", *where[1:])
            return Postings("paid", where, "cost(position)", doubt)
        refunds = any(f"{account}:".startswith(tops or "") for account in self.names.refunded)
        parts = (("before refunds", "number > 0"), ("refunded", "number < 0")) * refunds
        return Postings("spent", where, doubt=doubt, parts=parts)

    def _movement(
        self, funds: list[Name], flow: str, wages: list[str], roots: Sequence[str]
    ) -> Postings:
        """Money that crosses an account's edge. Moves within it and opening balances do not."""
        out = flow == "withdraw" or all(name.lead == "from" for name in funds)
        own, *others = sorted(funds, key=lambda name: (name.lead in ("from", "of")) != out)
        where = [own.condition, *_beside(others), *wages]
        if not flow:
            doubt = "That may be the balance, or the money that moved." * (not self.pick)
            return Postings("change", tuple(where), doubt=doubt * ("count" not in self.cues))
        across = "|".join(self.roots[root][2:-1] for root in roots)
        where += [
            "number < 0" if out else "number > 0",
            f"NOT has_account({self.roots['equity']})",
            f"has_account('^(?!{under(own.accounts)[2:-1]})({across})')",
        ]
        where += [f"NOT has_account({self.roots['income']})"] * (flow == "transfer")
        directed = flow == "contribute" or any(name.lead for name in funds)
        doubt = "Say to or from which account." * (not directed)
        if flow == "contribute" and self.names.is_card(funds):
            doubt = "That may be what was charged to the card, or what was paid off."
        amount = "neg(cost(position))" if out else "cost(position)"
        return Postings("withdrawn" if out else "added", tuple(where), amount, doubt)


def _uses(reading: Reading, name: Name) -> bool:
    return name.condition in reading.query or under(name.accounts) in reading.query


def _beside(names: Sequence[Name]) -> list[str]:
    return [f"has_account({under(name.accounts)})" for name in names]
