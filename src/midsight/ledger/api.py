"""`open_ledger`: load a ledger once, then ask it questions and reconcile statements."""

import os
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import cache, cached_property
from typing import TYPE_CHECKING

from midsight.core.errors import InputError
from midsight.core.types import check_text
from midsight.ledger.answer import Answerer, LedgerAnswer
from midsight.ledger.journal import Journal, Plugins, read_journal
from midsight.ledger.periods import Period, take_period
from midsight.ledger.reconcile import DEFAULT_DAYS, Reconciliation, reconcile
from midsight.ledger.statement import Statement, read_statement

if TYPE_CHECKING:
    from midsight.reader import Reader

type Model = Reader | Callable[[], Reader] | None
"""A reader, or a function that loads one when it is needed."""

MAX_QUESTION = 1000
"""In characters."""


class Ledger:
    """A loaded ledger. `errors` are Beancount's, each with its file and line."""

    def __init__(self, journal: Journal, reader: Model, scorer: str | None, writer: Model) -> None:
        self.errors = journal.errors
        self._journal, self._scorer = journal, scorer
        self._reader, self._writer = _loader(reader), _loader(writer)
        self._warnings = []
        if journal.errors:
            count = f"{len(journal.errors)} error{'s' * (len(journal.errors) > 1)}"
            self._warnings.append(f"The ledger has {count}, so entries may be missing or wrong.")
        if journal.skipped_plugins:
            self._warnings.append(f"Not run: the plugin {', '.join(journal.skipped_plugins)}.")

    def ask(self, question: str, *, today: date | None = None) -> LedgerAnswer:
        """Answer with citations. `today` is the day that "last month" counts from."""
        if not 0 < len(check_text(question, "The question").strip()) <= MAX_QUESTION:
            raise InputError(f"The question must have from 1 to {MAX_QUESTION:,} characters.")
        return self._warned(self._answerer.ask(question, today or date.today(), self._writer))

    def query(self, query: str) -> LedgerAnswer:
        """Run a SELECT in beanquery's language, and cite the entries behind its rows."""
        return self._warned(self._answerer.run(check_text(query, "The query")))

    def reconcile(
        self,
        statement: Statement | str | os.PathLike[str],
        account: str,
        *,
        days: int = DEFAULT_DAYS,
        currency: str | None = None,
        charges: str | None = None,
        period: str | None = None,
    ) -> Reconciliation:
        """Pair each row with at most one entry of `account`, at most `days` away, and the reverse.

        `charges` is the sign of money going out. `period`, such as "March 2024", says which
        entries the statement should have; the default is from its first row to its last.
        """
        if not isinstance(statement, Statement):
            statement = read_statement(statement)
        covered = _period(period, max(row.date for row in statement.rows)) if period else None
        chosen = self._reader, self._scorer, days, currency, charges, covered
        found = reconcile(self._journal, statement, account, *chosen)
        return replace(found, notes=(*found.notes, *self._warnings))

    @cached_property
    def _answerer(self) -> Answerer:
        return Answerer(self._journal)

    def _warned(self, answer: LedgerAnswer) -> LedgerAnswer:
        return replace(answer, text=" ".join([answer.text, *self._warnings]))


def _loader(reader: Model) -> "Callable[[], Reader] | None":
    return cache(reader) if callable(reader) else None if reader is None else lambda: reader


def open_ledger(
    path: str | os.PathLike[str],
    reader: Model = None,
    *,
    scorer: str | None = None,
    plugins: Plugins = "built-in",
    writer: Model = None,
) -> Ledger:
    """`reader` breaks ties in a statement. `writer` writes the query for a question in doubt."""
    return Ledger(read_journal(path, plugins), reader, scorer, writer)


def _period(text: str, newest: date) -> Period:
    period, rest = take_period(text, date.today(), newest)
    if period == Period() or period.parts or rest.strip():
        raise InputError(f"{text!r} is not a period like 2024-03 or '2024-03-10 to 2024-04-09'.")
    return period
