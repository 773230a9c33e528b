"""A question to an answer. Every figure is a cell of the one query that is shown with it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

from beancount.core.amount import Amount

from midsight.core.errors import InputError, ModelError
from midsight.ledger.bql import Database, Result
from midsight.ledger.journal import Entry, Journal
from midsight.ledger.names import Names
from midsight.ledger.periods import Declined
from midsight.ledger.question import parse
from midsight.ledger.readings import Reading, Readings
from midsight.ledger.writer import write_query

if TYPE_CHECKING:
    from midsight.reader import Reader

_SHOWN_ROWS = 20
_PRODUCTS = ("worth", "cost", "paid", "added", "withdrawn")
"""Columns that may hold units times a price."""


@dataclass(frozen=True)
class LedgerAnswer:
    """`rows` are what `query` gives, as text, and `sources` are the entries that they rest on.

    A question that is declined may have `readings`, each with its own figure and query.
    """

    text: str
    sources: tuple[Entry, ...] = ()
    status: Literal["answered", "no-match", "declined"] = "answered"
    scorer: str | None = None
    query: str | None = None
    columns: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    readings: tuple["LedgerAnswer", ...] = ()

    def to_json(self) -> dict[str, Any]:
        sources = [entry.citation() for entry in self.sources]
        return {**vars(self), "sources": sources, "readings": [r.to_json() for r in self.readings]}


class Answerer:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._database, self._names = journal, Database(journal), Names(journal)

    def ask(self, text: str, today: date, writer: "Callable[[], Reader] | None") -> LedgerAnswer:
        try:
            answer = self._understand(text, today)
        except (Declined, ModelError) as reason:
            answer = LedgerAnswer(f"Not answered. {reason}", status="declined")
        if writer is None or answer.query or len(answer.readings) > 1:
            return answer
        model = writer()
        try:
            written = self.run(write_query(model, text, self._names, today))
        except InputError as reason:
            return replace(answer, text=f"{answer.text} The model did not help. {reason}")
        if not written.sources:
            return replace(answer, text=f"{answer.text} The model's query matched no entry.")
        return replace(written, text=f"{written.text}\nThe model wrote the query: check it.")

    def run(self, query: str) -> LedgerAnswer:
        answer = self._answer(query, self._database.run(query))
        table = "\n".join(" | ".join(row) for row in (answer.columns, *answer.rows))
        return replace(answer, text=table if answer.rows else "The query gives no row.")

    def _understand(self, text: str, today: date) -> LedgerAnswer:
        newest = min(today, self._names.newest)
        question = parse(text, self._names.knows, self._names.money, today, newest)
        readings = Readings(question, self._names, self._journal, today).all()
        if not readings:
            words = " with ".join(repr(str(phrase)) for phrase in question.phrases) or "a salary"
            return LedgerAnswer(f"Nothing matches: no name means {words}.", status="no-match")
        if len(readings) > 1:
            possible = [r for r in readings if not r.ever or self._database.run(r.ever).rows]
            readings = possible or readings[:1]
        results = [self._database.run(reading.query) for reading in readings]
        answers = list(map(self._worded, readings, results))
        figures = [[row[:2] for row in result.rows] for result in results]
        doubts = [r.doubt or self._doubt(r, "monthly" in question.cues) for r in readings]
        if any(figure != figures[0] for figure in figures):
            doubt = "The question can be read in ways that give different figures."
        elif all(doubts):
            doubt = doubts[0]
        else:
            return answers[doubts.index(min(doubts))]
        offered = (replace(answer, status="declined") for answer in answers)
        return LedgerAnswer(f"Not answered. {doubt}", (), "declined", readings=tuple(offered))

    def _doubt(self, reading: Reading, same: bool) -> str:
        """The latest entry answers "what is my rent" only if such entries come monthly."""
        if reading.compared and len(self._database.run(reading.compared).rows) > 1:
            return "The entries are in currencies that no price compares. Name one."
        rows = self._database.run(reading.usual).rows if reading.usual else []
        gaps = [(new[0] - old[0]).days for new, old in pairwise(rows)]
        if any(not 20 < gap < 45 for gap in gaps) or (same and len({str(r[1]) for r in rows}) > 1):
            return "There is no regular monthly amount. Ask for the latest, or name a period."
        return ""

    def _answer(self, query: str, result: Result) -> LedgerAnswer:
        rows = tuple(tuple(map(self._database.show, row)) for row in result.rows)
        status: Any = "answered" if rows else "no-match"
        return LedgerAnswer("", result.sources, status, None, query, result.columns, rows)

    def _worded(self, reading: Reading, result: Result) -> LedgerAnswer:
        answer, count = self._answer(reading.query, result), len(result.sources)
        if not result.rows:
            return replace(answer, text=f"Nothing matches. Read as {reading.text}.")
        rows = [self._row(result.columns, row) for row in result.rows[:_SHOWN_ROWS]]
        figures = "; ".join(rows + ["and more"] * (len(result.rows) > _SHOWN_ROWS))
        rests = f"{count} entries" if count > 1 else "1 entry"
        text = f"{figures[0].upper()}{figures[1:]}. Read as {reading.text} ({rests})."
        return replace(answer, text=text)

    def _row(self, columns: Sequence[str], row: Sequence[Any]) -> str:
        """A row in words, without the figures that repeat another or are a zero part of it."""
        cells = dict(zip(columns, row, strict=True))
        currency = cells.pop("currency", "")
        said: dict[str, str] = {}
        for name, value in cells.items():
            if isinstance(value, Decimal) and (value or not said):
                value = Amount(value, currency)
            if not isinstance(value, Decimal):
                shown = self._database.show(value, name in _PRODUCTS)
                said.setdefault(
                    re.sub(r"\.0+ ", " ", shown),
                    shown if isinstance(value, str | date) else f"{name} {shown}",
                )
        return ", ".join(filter(None, said.values()))
