"""Run a beanquery query, and find the entries that its rows rest on."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any

import beanquery
from beancount.core.amount import Amount
from beancount.core.inventory import Inventory
from beancount.core.position import Position
from beanquery.parser import BQLParser, BQLSemantics, ast
from beanquery.query_compile import EvalAggregator, EvalQuery, EvalTarget, SubqueryTable
from tatsu.exceptions import ParseError

from midsight.core.errors import InputError
from midsight.ledger.journal import Entry, Journal, money

_LITERAL = re.compile(r"""("[^"]*")|'([^']*)'|(\d{4}-\d\d-\d\d)""")


@dataclass(frozen=True)
class Result:
    """`sources` are in the order of the rows, and within a row newest first."""

    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    sources: tuple[Entry, ...]


class Database:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._connection = beanquery.connect(
            "beancount:", entries=journal.directives, errors=[], options=journal.options
        )

    def run(self, query: str, own: bool = False) -> Result:
        """Parsing is slow, so Midsight's `own` queries share one parse if only literals differ."""
        values: dict[str, Any] = {}

        def placeholder(match: re.Match[str]) -> str:
            values[name := f"v{len(values)}"] = (
                date.fromisoformat(match[3]) if match[3] else match[2]
            )
            return match[1] or f"%({name})s"

        statement = parse(_LITERAL.sub(placeholder, query) if own else query)
        try:
            compiled = beanquery.compiler.compile(self._connection, statement, values)
            columns, rows = _rows(compiled)
        except Exception as error:  # a query's functions raise whatever Python does
            raise InputError(f"The query cannot be run: {error}.") from None
        cited = {id(directive): directive for row in rows for directive in reversed(row[-1])}
        entries = tuple(filter(None, map(self._journal.entry, cited.values())))
        rows = [row[:-1] for row in rows]
        if statement.distinct:
            rows = list({repr(row): row for row in rows}.values())
        return Result(tuple(column.name for column in columns[:-1]), rows, entries)

    def show(self, value: Any, rounded: bool = False) -> str:
        """A cell as text. Products of units and prices are `rounded` as the ledger writes money."""
        if isinstance(value, Inventory):
            return " and ".join(self.show(held, rounded) for held in sorted(value)) or "0"
        if isinstance(value, Position) and value.cost is None:
            return self.show(value.units, rounded)
        if isinstance(value, Amount):
            number, currency = value.number or Decimal(0), value.currency
            near = self._journal.options["dcontext"].quantize(number, currency)
            padded = near == number and len(str(near)) < len(str(number))
            close = rounded and abs(near - number) < 0.01
            return money(near if padded or close else number, currency)
        if isinstance(value, set | frozenset | list):
            return ",".join(sorted(map(str, value)))
        text = f"{value:f}" if isinstance(value, Decimal) else "" if value is None else str(value)
        return " ".join(text.split())


@lru_cache(maxsize=256)
def parse(query: str) -> Any:
    """Only a SELECT passes: other statements can open files."""
    # Looking for comments before each token takes a third of the time.
    quick = {} if re.search(r"/\*|;", query) else {"comments": "", "eol_comments": ""}
    try:
        # beanquery's own call has colorama wrap sys.stdout once more each time, until print fails.
        parser = BQLParser(colorize=False, memo_cache_size=1 << 16, **quick)
        statement = parser.parse(query, semantics=BQLSemantics())
    except (ParseError, ValueError, RecursionError) as error:
        fault = f"syntax error at character {error.pos + 1}" if hasattr(error, "pos") else error
        raise InputError(f"The query is not BQL: {fault}.") from None
    if not isinstance(statement, ast.Select) or statement.pivot_by:
        raise InputError("The query must be one SELECT, without PIVOT BY.")
    return statement


def either(texts: Iterable[str]) -> str:
    """A pattern for any of the texts. BQL cannot escape a quote, but its patterns can."""
    special = re.compile(r"[.^$*+?{}\[\]\\|()]")
    escaped = (special.sub(r"\\\g<0>", text) for text in sorted(texts))
    return re.sub(r"['\x00-\x1f]", lambda m: f"\\x{ord(m[0]):02x}", f"({'|'.join(escaped)})")


def under(accounts: Iterable[str]) -> str:
    """A string that matches the accounts and those below them."""
    return f"'^{either(accounts)}(:|$)'"


def _rows(query: EvalQuery) -> tuple[Any, list[tuple[Any, ...]]]:
    """Runs the query with one more column: the directives behind each row."""
    if isinstance(query.table, SubqueryTable):
        query.table = _rows(query.table.subquery)[1]
    grouped = query.group_indexes is not None
    query.c_targets.append(EvalTarget(_Behind(grouped), "sources", grouped))
    if query.distinct:  # rows that differ only in their sources are one row
        query.distinct, limit, query.limit = False, query.limit, None
        columns, rows = query()
        kept = set(list(dict.fromkeys(repr(row[:-1]) for row in rows))[:limit])
        return columns, [row for row in rows if repr(row[:-1]) in kept]
    return query()


class _Behind(EvalAggregator):
    def __init__(self, grouped: bool) -> None:
        super().__init__(None, [], list)
        self.grouped = grouped

    def update(self, store: Any, row: Any) -> None:
        store[self.handle] += _directives(row)

    def __call__(self, row: Any) -> list[Any]:
        return self.value if self.grouped else _directives(row)


def _directives(row: Any) -> list[Any]:
    """Of a posting, of a directive itself, or of a subquery's row."""
    if hasattr(row, "entry") or hasattr(row, "meta"):
        return [getattr(row, "entry", row)]
    return row[-1] if row and isinstance(row[-1], list) else []
