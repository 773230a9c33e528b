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
from midsight.ledger.readings import Readings
from midsight.ledger.shapes import Reading
from midsight.ledger.writer import write_query

if TYPE_CHECKING:
    from midsight.reader import Reader

_SHOWN_ROWS = 20
_PRODUCTS = ("worth", "cost", "paid", "added", "withdrawn")
"""Columns that may hold units times a price."""
_ASIDES = ("worth", "before refunds", "refunded")
"""Columns that go unsaid if they are zero, or repeat the figure."""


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
        self._database, self._names = Database(journal), Names(journal)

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
        question = parse(text, self._names, today)
        readings = Readings(question, self._names, today).all()
        if not readings:
            words = " with ".join(repr(str(phrase)) for phrase in question.phrases) or "a salary"
            return LedgerAnswer(f"Nothing matches: no name means {words}.", status="no-match")
        results = {reading: self._database.run(reading.query, own=True) for reading in readings}
        if readings[1:]:
            possible = [r for r in readings if results[r].rows or not r.ever or self._rows(r.ever)]
            readings = possible or readings[:1]
        answers = [self._worded(reading, results[reading]) for reading in readings]
        # A date or a name counts only if it was asked for, so one entry agrees with its total.
        start = 0 if question.cues & {"when", "who", "largest", "smallest"} else -1
        figures = [[_figure(row[:2][start:]) for row in answer.rows] for answer in answers]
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
        if len(self._names.valued) > 1 and len(self._rows(reading.compared)) > 1:
            return "The entries are in currencies that no price compares. Name one."
        rows = self._rows(reading.usual)
        gaps = [(new[0] - old[0]).days for new, old in pairwise(rows)]
        if any(not 20 < gap < 45 for gap in gaps) or (same and len({str(r[1]) for r in rows}) > 1):
            return "There is no regular monthly amount. Ask for the latest, or name a period."
        return ""

    def _rows(self, query: str) -> list[tuple[Any, ...]]:
        return self._database.run(query, own=True).rows if query else []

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
        cells = dict(zip(columns, row, strict=True))
        currency, said = cells.pop("currency", ""), dict[str, str]()
        for name, value in cells.items():
            amount = Amount(value, currency) if isinstance(value, Decimal) else value
            shown = self._database.show(amount, name in _PRODUCTS)
            figure = _figure([shown])
            if name not in _ASIDES or not said or figure not in ("0", *said):
                words = shown if isinstance(value, str | date) else f"{name} {shown}"
                said[figure if figure not in said else name] = words
        return ", ".join(filter(None, said.values()))


def _figure(cells: Sequence[str]) -> str:
    """Cells without what differs between two ways to write one amount."""
    return re.sub(r"\.0+\b|(\.\d*[1-9])0+\b| [A-Z]{3}$", r"\1", " ".join(cells))
