"""The query for some postings, in the shape that a question asks for: a total, a count, a list."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

from midsight.ledger.periods import Declined, Period
from midsight.ledger.question import Question

ORDERS = {"largest": "DESC", "smallest": "ASC", "latest": "DESC", "earliest": "ASC"}
GROUPS = {
    "month": ["substr(str(date), 0, 7)"],
    "year": ["str(year)"],
    "account": ["account", "root(account, 2)"],
    "payee": ["coalesce(payee, narration)"],
}
_ONE = {"thing", "fee", "trip", "bill", "entry", "payment", "paycheck"}
"""Cues that speak of single entries."""
_ENTRY = "date, description, entry_meta('filename'), entry_meta('lineno')"


@dataclass(frozen=True)
class Reading:
    """`ever` has a row if the names go together at any date. `usual` lists amounts that recur.

    `compared` lists the currencies of amounts that are put in order.
    """

    text: str
    query: str
    doubt: str = ""
    ever: str = ""
    usual: str = ""
    compared: str = ""


@dataclass(frozen=True)
class Postings:
    """`noun` heads their column. A total has a further column for each `(title, condition)`."""

    noun: str
    where: tuple[str, ...]
    amount: str = "units(position)"
    doubt: str = ""
    parts: tuple[tuple[str, str], ...] = ()
    apart: bool = False
    """Whether to give each entry, and no total."""


@dataclass(frozen=True)
class Shapes:
    """`pick` is a key of ORDERS, or empty. `main` is the first operating currency, if any."""

    question: Question
    pick: str
    main: str
    oldest: date
    today: date

    def dates(self, period: Period) -> str:
        """Entries after today are plans, unless the question is about them."""
        if period.parts:
            return f"({' OR '.join(map(self.dates, period.parts))})"
        last = min(period.last, self.today) if period.first <= self.today else period.last
        return f"date >= {period.first} AND " * (period.first > date.min) + f"date <= {last}"

    def converted(self, amount: str) -> str:
        """In the first operating currency: as the entry has it, or else at its day's price."""
        weight = amount.replace("units(position)", "weight")
        return f"convert({weight}, {self.main!r}, date)" if self.main else amount

    def select(self, found: Postings, period: Period) -> list[Reading]:
        cues, where = self.question.cues, " AND ".join([*found.where, self.dates(period)])
        doubt = "Of a list, ask for the totals." if self.question.listed or period.parts else ""
        if "average" in cues:
            readings = self._averages(found, where, period)
        elif cues & {"breakdown", *GROUPS} or ("who" in cues and not self.pick):
            readings = self._groups(found, where)
        elif reading := self._entries(found, where):
            readings = [reading]
        else:
            readings, doubt = [self._total(found, where, period)], ""
        ever = f"SELECT date WHERE {' AND '.join(found.where)} LIMIT 1"
        return [replace(r, doubt=found.doubt or r.doubt or doubt, ever=ever) for r in readings]

    def _total(self, found: Postings, where: str, period: Period) -> Reading:
        number, currency = _split(found.amount)
        columns = [f"{currency} AS currency".removeprefix("currency AS ")]
        columns.append(f"sum({number}) AS {found.noun}")
        for title, condition in (*((str(p), self.dates(p)) for p in period.parts), *found.parts):
            sign, quoted = "-" if title == "refunded" else "", title.replace('"', "'")
            columns.append(f'{sign}sum({number} * int({condition})) AS "{quoted}"')
        query = f"SELECT {', '.join(columns)} WHERE {where} GROUP BY 1"
        return Reading(f"the total {found.noun}", query)

    def _averages(self, found: Postings, where: str, period: Period) -> list[Reading]:
        """Of an entry or of a month, or both if the question does not say which."""
        cues, (number, currency), readings = self.question.cues, _split(found.amount), []
        if (
            self.pick
            or self.question.size
            or cues & {"breakdown", "count", "many", "when", *GROUPS}
        ):
            raise Declined("An average is of an entry or of a month.")
        if "monthly" not in cues:
            each = f"SELECT {currency} AS unit, sum({number}) AS one WHERE {where}"
            query = (
                f"SELECT unit AS currency, round(sum(one) / count(*), 2) AS {found.noun} FROM "
                f"({each} GROUP BY 1, {_ENTRY} HAVING sum({number}) > 0) GROUP BY 1"
            )
            readings.append(Reading("the average of an entry", query))
        if "monthly" in cues or not cues & _ONE:
            first, last = period.first, min(period.last, self.today)
            whole = first.day == (last + timedelta(1)).day == 1
            if not whole or first < self.oldest.replace(day=1):
                raise Declined("For a monthly average, name whole months that the ledger covers.")
            months = 12 * (last.year - first.year) + last.month - first.month + 1
            mean = f"round(sum({number}) / {months}, 2) AS {found.noun}"
            query = f"SELECT {currency} AS currency, {mean} WHERE {where} GROUP BY 1"
            readings.append(Reading(f"the average of {months} months", query))
        return readings

    def _groups(self, found: Postings, where: str) -> list[Reading]:
        """A total for each month, year, account or payee, or for the largest of them."""
        cues, by_size = self.question.cues, self.pick in ("largest", "smallest")
        by, *more = [*cues & GROUPS.keys()] or ["payee" if "who" in cues else "account"]
        beyond = cues & {"count", "many", "when", "entry", "latest", "earliest", "monthly"}
        if more or beyond or self.question.size or not (by_size or cues & {"breakdown", "who"}):
            raise Declined("Ask for a total by month, by year, by category or by payee.")
        worth = self.converted(found.amount)
        order = f"sum(number({worth})) {ORDERS[self.pick or 'largest']}"
        order = "1" if by in ("month", "year") and not by_size else order
        rest = f"sum({found.amount}) AS {found.noun} WHERE {where} GROUP BY 1 ORDER BY {order}"
        rest += f" LIMIT {self.question.count}" * by_size
        text = f"the {self.pick} by {by}" if by_size else f"the totals by {by}"
        compared = f"SELECT DISTINCT currency({worth}) WHERE {where}" * by_size
        unnamed = "which" in cues and not cues & GROUPS.keys()
        doubt = "Say which month, year, category or payee." * unnamed
        keys = GROUPS[by][: 1 if self.question.phrases else None]
        queries = (f"SELECT {key} AS {by}, {rest}" for key in keys)
        return [Reading(text, query, doubt, compared=compared) for query in queries]

    def _entries(self, found: Postings, where: str) -> Reading | None:
        """A count of entries, or a figure for each of some. None if a plain total is asked for."""
        noun, size, cues = found.noun, self.question.size, self.question.cues
        if "count" in cues or ("many" in cues and "units" not in cues):
            return self._count(found, where)
        if self.pick:
            by_size = self.pick in ("largest", "smallest")
            some = (
                self._by_size(found, where) if by_size else self._by_date(found, where, self.pick)
            )
            return _summed(some, noun) if self.question.count > 1 and "sum" in cues else some
        one = "present" in cues or (cues & {"bill", "payment"} and "spend" not in cues)
        habit = one and self.question.period == Period() and not cues & {"total", "many", "when"}
        if not size and (habit or "monthly" in cues):  # "what is my rent"
            usual = f"{self._each(found, where, positive=True)} ORDER BY date DESC"
            if self.question.period == Period():
                usual += " LIMIT 3"
            unsure = self.question.listed or (noun == "earned" and "monthly" not in cues)
            doubt = "Name a period, or ask for the latest." if unsure else ""
            return replace(self._by_date(found, where, "latest"), doubt=doubt, usual=usual)
        each = self._each(found, where, positive=False)
        if cues & {"when", "which"} or size[:1] == "=" or found.apart or (size and "entry" in cues):
            doubt = "Say which entry." if "which" in cues and not (size or "entry" in cues) else ""
            return Reading(self._text("each entry"), f"{each} ORDER BY date DESC", doubt)
        return _summed(Reading(self._text("the entries"), each), noun) if size else None

    def _each(self, found: Postings, where: str, positive: bool, columns: str = "") -> str:
        """A row for each entry of the size that was asked for."""
        tests = filter(None, [self.question.size, "> 0" if positive else ""])
        having = " AND ".join(f"sum({_split(found.amount)[0]}) {test}" for test in tests)
        columns = columns or f"date, sum({found.amount}) AS {found.noun}, description"
        query = f"SELECT {columns} WHERE {where} GROUP BY {_ENTRY}"
        return f"{query} HAVING {having}" if having else query

    def _bills(self, found: Postings) -> bool:
        """Whether to pass over refunds."""
        return found.noun in ("spent", "paid") and "entry" not in self.question.cues

    def _text(self, text: str) -> str:
        return f"{text}, each {self.question.size}" if self.question.size else text

    def _picked(self, pick: str) -> str:
        count = self.question.count
        return self._text(f"the {pick} entry" if count == 1 else f"the {pick} {count} entries")

    def _count(self, found: Postings, where: str) -> Reading:
        cues, doubt = self.question.cues, ""
        if not (self.question.size or cues & {"count", "pay", "refund", *_ONE}):
            doubt = "The ledger counts entries, and not things."
        elif self.pick or "monthly" in cues:
            doubt = "A count is of all the entries in one period."
        query = f"SELECT count(*) AS entries FROM ({self._each(found, where, self._bills(found))})"
        return Reading(self._text("the count of entries"), query, doubt)

    def _by_size(self, found: Postings, where: str) -> Reading:
        cues, worth, doubt = self.question.cues, self.converted(found.amount), ""
        if ("topmost" if self.question.phrases else "expense") in cues and not cues & _ONE:
            doubt = "Say whether of transactions, of payees or of categories."
        elif "monthly" in cues and not cues & _ONE:
            doubt = "That may be one entry, or the total of a month. Ask which month."
        order = f"ORDER BY sum(number({worth})) {ORDERS[self.pick]} LIMIT {self.question.count}"
        query = f"{self._each(found, where, positive=True)} {order}"
        compared = f"SELECT DISTINCT currency({worth}) WHERE {where}"
        return Reading(self._picked(self.pick), query, doubt, compared=compared)

    def _by_date(self, found: Postings, where: str, pick: str) -> Reading:
        """The latest or earliest, with every other entry of the same day."""
        order, bills = f"ORDER BY date {ORDERS[pick]}", self._bills(found)
        days = f"{self._each(found, where, bills, 'date')} {order} LIMIT {self.question.count}"
        each = self._each(found, f"{where} AND date IN ({days})", bills)
        return Reading(self._picked(pick), f"{each} {order}")


def _summed(entries: Reading, noun: str) -> Reading:
    query = f"SELECT sum({noun}) AS {noun} FROM ({entries.query})"
    return replace(entries, text=f"the total of {entries.text}", query=query)


def _split(amount: str) -> tuple[str, str]:
    """The number and the currency of an amount."""
    plain = amount == "units(position)"
    return ("number", "currency") if plain else (f"number({amount})", f"currency({amount})")
