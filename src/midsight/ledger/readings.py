"""The ways to read a question, each as one query."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import product
from math import prod

from midsight.ledger.bql import either, under
from midsight.ledger.journal import Journal
from midsight.ledger.names import FUNDS, Name, Names
from midsight.ledger.periods import Declined, Period
from midsight.ledger.question import Phrase, Question
from midsight.ledger.terms import term, terms

MOST_READINGS = 12
_ROOTS = {
    "paycheck": ("expenses", *FUNDS),
    "refund": ("expenses",),
    "owe": ("liabilities",),
    "balance": FUNDS,
    "sell": ("assets",),
    "transfer": FUNDS,
    "contribute": FUNDS,
    "deposit": FUNDS,
    "withdraw": FUNDS,
    "earn": ("income",),
    "pay": ("expenses", "liabilities"),
    "spend": ("expenses",),
    "": ("expenses", "income", *FUNDS),
}
"""What a question may be about, the strongest cue first, and the accounts that it would name."""
_TOGETHER = (
    {"pay", "spend", "refund"},
    {"refund", "earn"},
    {"owe", "balance", "pay"},
    {"paycheck", "earn"},
    {"transfer", "contribute", "deposit", "withdraw"},
)
_ORDERS = {"largest": "DESC", "smallest": "ASC", "latest": "DESC", "earliest": "ASC"}
_ENTRY = "date, description, entry_meta('filename'), entry_meta('lineno')"


@dataclass(frozen=True)
class Reading:
    """`ever` has a row if the names go together at any date. `usual` lists the last amounts.

    `compared` lists the currencies of amounts that are put in order.
    """

    text: str
    query: str
    doubt: str = ""
    ever: str = ""
    usual: str = ""
    compared: str = ""


@dataclass(frozen=True)
class _Sum:
    """The postings to add up. `noun` heads their column."""

    noun: str
    where: tuple[str, ...]
    amount: str = "units(position)"
    doubt: str = ""
    extra: tuple[str, ...] = ()
    apart: bool = False
    """Whether to give each entry, and no total."""


class Readings:
    def __init__(self, question: Question, names: Names, journal: Journal, today: date) -> None:
        self.question, self.cues, self.names = question, question.cues, names
        self.today, self.main = today, journal.options["operating_currency"][:1]
        self.roots = {root: name for name, root in journal.roots.items()}
        self.pick = next((pick for pick in _ORDERS if pick in self.cues), "")
        flows = [flow for flow in _ROOTS if flow in self.cues]
        deducted = "paycheck" in flows and question.phrases
        if not deducted and not any(set(flows) <= group for group in (*_TOGETHER, set(flows[:1]))):
            raise Declined(f"The question is about both {flows[0]!r} and {flows[1]!r}.")
        if len(self.cues & _ORDERS.keys()) > 1:
            raise Declined("Ask for one of the latest, the first, the largest or the smallest.")
        if not (flows or question.phrases or question.size or self.pick or "entry" in self.cues):
            flows = ["earn"] if "get" in self.cues else ["spend"] * bool(question.period)
            if not flows:
                raise Declined("Name a payee, an account, a date or an amount.")
        self.flow = flows[0] if flows else ""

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
        if len(phrases) > 1 and (joined := self.names.spelled(words, roots)):
            choices = [joined]  # "interest on my mortgage"
        else:
            choices = [names for p in phrases for names in self.names.meanings(p, roots)]
        if self.flow == "pay":  # of a loan and its interest, the payment is the loan's
            for names in choices:
                if any(name.kind == "liabilities" and name.lead != "for" for name in names):
                    names[:] = [name for name in names if name.kind != "expenses"]
        if self.flow == "paycheck":
            choices.append(self.names.find(Phrase(("salary",)), ("income",)))
        year = self._year()
        return [
            [n for n in c if n.kind == "tag" and year and year in n.label] or c for c in choices
        ]

    def _year(self) -> str:
        first, last, _ = vars(self.question.period or Period()).values()
        whole = (first, last) == (date(first.year, 1, 1), date(first.year, 12, 31))
        return str(first.year) if whole else ""

    def _dated(self, names: Sequence[Name]) -> Iterator[tuple[list[Name], Period]]:
        """A year is the entries' date, or part of a name: taxes for 2015 are also paid in 2016."""
        period, year = self.question.period or Period(), self._year()
        named = list(names)
        for at, name in enumerate(names):
            below = [a for a in self.names.accounts if year and a.endswith(year)]
            own = [a for a in name.accounts if year and year in a] or [
                a for a in sorted(below) if a.startswith(tuple(f"{top}:" for top in name.accounts))
            ]
            if own:
                named[at] = replace(name, label=" + ".join(own), accounts=tuple(own))
        by_name = year and any(year in name.label for name in named if name.kind != "payee")
        lead = self.question.period_lead
        if by_name and lead not in ("in", "during"):
            yield named, Period()
        if not by_name or lead != "for":
            yield list(names), period

    def _event(self) -> Reading | None:
        """When an event such as a location had a value, or which value it had."""
        words = {term(word) for phrase in self.question.phrases for word in phrase.words}
        for column, text in self.names.events if not self.flow else ():
            if words == set(terms(text)) and (column == "type" or "when" in self.cues):
                period = self.question.period or Period()
                dates = self._dates(Period(last=period.last) if column == "type" else period)
                where = " AND ".join([f"{column} ~ '^{either([text])}$'", *dates])
                order = f"ORDER BY date {_ORDERS.get(self.pick, 'DESC')}"
                order += " LIMIT 1" * bool(self.pick or column == "type")
                query = f"SELECT date, type, description FROM #events WHERE {where} {order}"
                return Reading(f"events: {text}", query)
        return None

    def _dates(self, period: Period) -> list[str]:
        """Entries after today are plans, unless the question is about them."""
        last = min(period.last, self.today) if period.first <= self.today else period.last
        return [f"date >= {period.first}"] * (period.first > date.min) + [f"date <= {last}"]

    def _read(self, names: list[Name], period: Period) -> Iterator[Reading]:
        kinds, flow = {name.kind for name in names}, self.flow
        if "price" in self.cues and kinds == {"commodity"}:
            order = "amount.number" if self.pick in ("largest", "smallest") else "date"
            dates = self._dates(period if self.pick else Period(last=period.last))
            where = " AND ".join([names[0].condition, *dates])
            query = f"SELECT date, amount AS price FROM #prices WHERE {where} ORDER BY {order}"
            limit = f"{_ORDERS.get(self.pick, 'DESC')} LIMIT {self.question.count}"
            doubt = "That may be the price of a trade." * bool(flow not in ("", "balance"))
            yield Reading("the price", f"{query} {limit}", doubt)
            return
        holding = bool(kinds) and kinds <= {*FUNDS, "commodity"}
        moment = period.closing or period.first in (date.min, period.last)
        listing = self.pick or self.question.size or self.cues & {"entry", "count", "when"}
        if flow in ("balance", "owe") or (not flow and holding and moment and not listing):
            yield self._balance(names, period)
            return
        for found in self._sums(names):
            conditions = (name.condition for name in names if name.condition)
            found = replace(found, where=(*found.where, *conditions))
            if (
                kinds in ({"tag"}, {"tags"})
                and self.pick
                and not self.cues & {"when", "entry", "spend"}
            ):
                found = replace(found, doubt="That may be one entry, or the whole of a trip.")
            if kinds == {"words"} and not any(name.lead for name in names):  # the bike, or its lock
                found = replace(found, apart=period == Period() and "total" not in self.cues)
            if currency := self.question.currency:
                if [currency] == self.main and not self.question.size:
                    amount = self._converted(found.amount)
                    yield self._select(replace(found, amount=amount, extra=()), period)
                found = replace(found, where=(*found.where, f"currency = {currency!r}"))
            yield self._select(found, period)

    def _converted(self, amount: str) -> str:
        """In the first operating currency: as the entry has it, or else at its day's price."""
        weight = amount.replace("units(position)", "weight")
        return f"convert({weight}, {self.main[0]!r}, date)" if self.main else amount

    def _under(self, *roots: str) -> str:
        return under(self.roots[root] for root in roots)

    def _balance(self, names: list[Name], period: Period) -> Reading:
        if any(name.kind not in (*FUNDS, "commodity") for name in names):
            raise Declined("A balance needs the name of an asset, a debt or a commodity.")
        if self.cues & {"when", "count", "largest", "smallest", "earliest"} or self.question.size:
            raise Declined("A balance is given for one day. Name the day.")
        owed = self.flow == "owe" or {name.kind for name in names} == {"liabilities"}
        roots = ("liabilities",) if owed else FUNDS if "networth" in self.cues else ("assets",)
        where = [name.condition or f"account ~ {under(name.accounts)}" for name in names]
        if not any(name.accounts for name in names):
            where.append(f"account ~ {self._under(*roots)}")
        if self.question.currency and [self.question.currency] != self.main:
            where.append(f"currency = {self.question.currency!r}")
        day = min(period.last, self.today)
        held = "neg(sum(position))" if owed else "sum(position)"
        worth = (
            f"convert({held}, {self.main[0]!r}, {day})" if self.main else f"value({held}, {day})"
        )
        query = f"SELECT units({held}) AS {'owed' if owed else 'held'}, {worth} AS worth"
        doubt = "Name the account." * (not names and not self.cues & {"networth", "owe"})
        where.append(f"date <= {day}")
        return Reading(f"the balance on {day}", f"{query} WHERE {' AND '.join(where)}", doubt)

    def _sums(self, names: list[Name]) -> Iterator[_Sum]:
        """Which postings the question is about, given the kinds of account that it names."""
        by = {root: [name for name in names if name.kind == root] for root in self.roots}
        funds, flow = by["assets"] + by["liabilities"], self.flow
        kinds = {name.kind for name in names}
        beside = [f"has_account({under(name.accounts)})" for name in funds]
        wages = [f"has_account({under(name.accounts)})" for name in by["income"]]
        assets = f"has_account({self._under('assets')})"
        no_income = f"NOT has_account({self._under('income')})"

        def own(root: str) -> list[str]:
            named = [f"account ~ {under(name.accounts)}" for name in by[root]]
            return named or [f"account ~ {self._under(root)}"]

        if not flow and "get" in self.cues and all(name.lead == "from" for name in names):
            flow = "earn"
        if "commodity" in kinds and flow in ("", "spend", "pay", "contribute", "sell"):
            traded = (*own("assets"), "number < 0" if flow == "sell" else "number > 0")
            if "units" in self.cues and "many" in self.cues:
                yield _Sum("sold" if flow == "sell" else "bought", traded)
            else:
                doubt = "Units bought and sold are counted at cost." * (flow in ("", "sell"))
                yield _Sum("cost", traded, "cost(position)", doubt * ("when" not in self.cues))
        elif flow == "paycheck" and not by["expenses"]:
            got = (*own("assets"), *wages, "number > 0")
            if not funds:  # what reaches a bank, and not a pension or a count of leave
                banks = [a for a in self.names.spending if self.names.root(a) == "assets"]
                got += (f"account ~ {under(banks)}",) * bool(banks)
            yield _Sum("received", got)
        elif _ROOTS[flow] == FUNDS or (not flow and funds and not by["expenses"] + by["income"]):
            if by["expenses"] or not funds:
                raise Declined("Name the account that the money went into or came out of.")
            yield self._movement(funds, flow, wages, FUNDS)
            if flow in ("deposit", "withdraw"):  # also interest, or purchases
                yield self._movement(funds, flow, wages, (*FUNDS, "income", "expenses"))
        elif flow == "earn" or (not flow and by["income"] and not by["expenses"]):
            yield _Sum("earned", (*own("income"), *beside), "neg(units(position))")
        elif flow == "pay" and not by["expenses"] and any(map(_repaid, funds)):
            yield _Sum("paid", (*own("assets"), "number < 0", *beside), "neg(units(position))")
            if "payoff" in self.cues:  # without interest
                yield _Sum("repaid", (*own("liabilities"), "number > 0", assets))
        elif not flow and not names and (self.question.size or "entry" in self.cues):
            yield _Sum("amount", ("number > 0",), "weight")
        elif flow == "sell":
            raise Declined("Name the commodity that was sold.")
        else:
            where = (*own("expenses"), *beside, *wages, *[no_income] * bool(funds and not wages))
            yield self._spending(where, names, bool(by["expenses"]))
            if not flow and not by["expenses"]:
                yield _Sum("earned", tuple(own("income")), "neg(units(position))")

    def _spending(self, where: tuple[str, ...], names: list[Name], named: bool) -> _Sum:
        kinds, doubt = {name.kind for name in names}, ""
        if self.flow == "refund":
            return _Sum("refunded", (*where, "number < 0"), "neg(units(position))")
        tops = [account for name in names if name.kind == "expenses" for account in name.accounts]
        starts = tuple(f"{top}:" for top in tops)
        if not named and kinds & {"payer", "income"}:
            doubt = "These are deductions from income."
        elif not named and any(n.kind in FUNDS and not self._pays(n) for n in names):
            doubt = "This counts expenses, and not all the money that moved."
        elif "payment" in self.cues and sum(a.startswith(starts) for a in self.names.units) > 1:
            doubt = "The payment may be an instalment, and these are several kinds of expense."
        if self.flow != "spend" and not named and kinds & {"payee", "payer", "words"}:
            debt = (
                f"account ~ {self._under('liabilities')} AND has_account({self._under('assets')})"
            )
            where = (f"({where[0]} OR number > 0 AND ({debt} OR cost_number > 0))", *where[1:])
            return _Sum("paid", where, "cost(position)", doubt)
        extra = [
            f'sum(number * int(account ~ {under([top])})) AS "{top}"' for top in tops if tops[1:]
        ]
        if any(f"{account}:".startswith(starts or "") for account in self.names.refunded):
            extra.append('sum(number * int(number > 0)) AS "before refunds"')
            extra.append("-sum(number * int(number < 0)) AS refunded")
        return _Sum("spent", where, doubt=doubt, extra=tuple(extra))

    def _pays(self, name: Name) -> bool:
        return name.lead in ("with", "using", "in") or self.names.is_card([name])

    def _movement(
        self, funds: list[Name], flow: str, wages: list[str], roots: Sequence[str]
    ) -> _Sum:
        """Money that crosses an account's edge. Moves within it and opening balances do not."""
        out = flow == "withdraw" or all(name.lead == "from" for name in funds)
        funds = sorted(funds, key=lambda name: (name.lead in ("from", "of")) != out)
        own, others = under(funds[0].accounts), [under(name.accounts) for name in funds[1:]]
        where = [f"account ~ {own}", *(f"has_account({other})" for other in others), *wages]
        if not flow:
            doubt = "That may be the balance, or the money that moved." * (not self.pick)
            return _Sum("change", tuple(where), doubt=doubt * ("count" not in self.cues))
        where += [
            "number < 0" if out else "number > 0",
            f"NOT has_account({self._under('equity')})",
        ]
        where.append(f"has_account('^(?!{own[2:-1]}){self._under(*roots)[2:]})")
        where += [f"NOT has_account({self._under('income')})"] * (flow == "transfer")
        directed = flow == "contribute" or any(name.lead for name in funds)
        doubt = "Say to or from which account." * (not directed)
        if flow == "contribute" and self.names.is_card(funds):
            doubt = "That may be what was charged to the card, or what was paid off."
        amount = "neg(cost(position))" if out else "cost(position)"
        return _Sum("withdrawn" if out else "added", tuple(where), amount, doubt)

    def _select(self, found: _Sum, period: Period) -> Reading:
        """One figure for all the postings, or one for each of some entries."""
        noun, amount, size, cues = found.noun, found.amount, self.question.size, self.cues
        pick, count, doubt, usual, compared = self.pick, self.question.count, found.doubt, "", ""
        number, currency = f"number({amount})", f"currency({amount})"
        if amount == "units(position)":
            number, currency = "number", "currency"
        ever = f"SELECT date WHERE {' AND '.join(found.where)} LIMIT 1"
        where = " AND ".join([*found.where, *self._dates(period)])
        having = f" HAVING sum({number}) {size}" if size else ""
        each = f"SELECT date, sum({amount}) AS {noun}, description WHERE {where}"
        group = f" GROUP BY {_ENTRY}{having}"
        one = "present" in cues or (cues & {"bill", "payment"} and "spend" not in cues)
        habit = one and not self.question.period and not cues & {"total", "count", "many", "when"}
        if habit and noun == "earned" and not pick and "monthly" not in cues:
            doubt = doubt or "Name a period, or ask for the latest."
        if not pick and not size and (habit or "monthly" in cues):
            pick, usual = (
                "latest",
                f"{each}{group} HAVING sum({number}) > 0 ORDER BY date DESC LIMIT 3",
            )
        if pick in ("latest", "earliest") and noun in ("spent", "paid") and "entry" not in cues:
            group += f"{' AND' if size else ' HAVING'} sum({number}) > 0"  # a refund is no bill
        if "many" in cues and not cues & {"count", "entry", "units", "pay"}:
            doubt = doubt or "The ledger counts entries, and not things."
        if "count" in cues or ("many" in cues and "units" not in cues):
            what, query = "the count of entries", f"SELECT count(*) AS entries FROM ({each}{group})"
        elif pick in ("largest", "smallest"):
            group = f" GROUP BY {_ENTRY} HAVING sum({number}) {size or '> 0'}"
            worth = self._converted(amount)
            compared = f"SELECT DISTINCT currency({worth}) WHERE {where}"
            what = f"the {pick} {'entry' if count == 1 else f'{count} entries'}"
            query = f"{each}{group} ORDER BY sum(number({worth})) {_ORDERS[pick]} LIMIT {count}"
        elif pick:  # with every other entry of the last day
            days = f"SELECT date WHERE {where}{group} ORDER BY date {_ORDERS[pick]} LIMIT {count}"
            what = f"the {pick} {'entry' if count == 1 else f'{count} entries'}"
            query = f"{each} AND date IN ({days}){group} ORDER BY date {_ORDERS[pick]}"
        elif "when" in cues or size.startswith("=") or found.apart:
            what, query = "each entry", f"{each}{group} ORDER BY date DESC"
        elif size:
            what, query = "the total", f"SELECT sum({noun}) AS {noun} FROM ({each}{group})"
        else:
            columns = ", ".join(
                [f"{currency} AS currency", f"sum({number}) AS {noun}", *found.extra]
            )
            what, query = "the total", f"SELECT {columns} WHERE {where} GROUP BY 1"
        what += f" {noun}" * (what == "the total") + f", each {size}" * bool(size)
        return Reading(
            what, query.replace("currency AS currency", "currency"), doubt, ever, usual, compared
        )


def _repaid(name: Name) -> bool:
    return name.kind == "liabilities" and name.lead not in ("with", "using", "by")
