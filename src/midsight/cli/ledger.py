"""`midsight ledger`"""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from midsight.cli import options
from midsight.cli.lasting import lasting
from midsight.cli.terminal import printable
from midsight.core.errors import InputError

if TYPE_CHECKING:
    from midsight.ledger import LedgerAnswer, Reconciliation
    from midsight.ledger.journal import Entry
    from midsight.ledger.statement import Row

_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("ledger", metavar="LEDGER", help="a Beancount file")
    # With nargs="?", a question that follows an option would be refused.
    question = add("question", metavar="[QUESTION]", help="such as 'What was my last phone bill?'")
    question.required = False
    add("--query", metavar="BQL", help="run a beanquery SELECT, and cite its entries")
    add("--json", action="store_true", help="print JSON, with every source")
    add("--scorer", help="the scorer that breaks ties (default: the profile's)")
    add(
        "--plugins",
        choices=("built-in", "skip", "run"),
        default="built-in",
        help="skip or run plugins that are not Beancount's own (default: refuse them)",
    )
    add = parser.add_argument_group("reconciling").add_argument
    add("--statement", metavar="FILE", help="a bank's CSV statement")
    add("--account", metavar="NAME", help="the statement's account in the ledger")
    add("--days", type=int, default=5, metavar="N", help="the most days between a pair (default 5)")
    add("--period", help="what the statement covers, such as 2024-03 (default: its rows' dates)")
    add("--date-order", choices=("dmy", "mdy", "ymd"), help="for dates such as 01/02/2024")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--currency", help="the statement's currency, if the account has several")
    add("--charges", choices=("negative", "positive"), help="the sign of money going out")
    add("--columns", help="names or numbers, as date=Booked,amount=4,description=Text")
    options.add_model(parser)


def run(arguments: argparse.Namespace) -> int:
    if bool(arguments.statement) != bool(arguments.account):
        raise InputError("--statement and --account go together.")
    if [arguments.question, arguments.query, arguments.statement].count(None) != 2:
        raise InputError("Give either a question, --query BQL, or --statement FILE --account NAME.")
    from midsight.ledger import open_ledger, read_statement

    if arguments.scorer:
        from midsight.scorers.registry import as_scorer

        as_scorer(arguments.scorer)
    statement = arguments.statement and read_statement(
        arguments.statement,
        date_order=arguments.date_order,
        decimal=arguments.decimal,
        columns=_columns(arguments.columns or ""),
    )
    reader = partial(options.open_reader, arguments)
    with lasting():
        ledger = open_ledger(
            arguments.ledger,
            reader,
            writer=reader if arguments.model or arguments.base_url else None,
            scorer=arguments.scorer,
            plugins=arguments.plugins,
        )
    for error in ledger.errors[:_SHOWN]:
        print(printable(f"midsight: ledger error: {error}"), file=sys.stderr)
    if len(ledger.errors) > _SHOWN:
        print(f"midsight: and {len(ledger.errors) - _SHOWN} more errors", file=sys.stderr)
    if statement:
        chosen = {key: vars(arguments)[key] for key in ("days", "currency", "charges", "period")}
        paired = ledger.reconcile(statement, arguments.account, **chosen)
        result, lines = paired.to_json, _reconciliation(paired)
    else:
        asked = arguments.query is None
        answer = ledger.ask(arguments.question) if asked else ledger.query(arguments.query)
        result, lines = answer.to_json, _answer(answer)
    if arguments.json:
        print(json.dumps({"version": 1, **result(), "errors": list(map(vars, ledger.errors))}))
    else:
        print(printable("\n".join(lines)))
    return 0


def _columns(text: str) -> dict[str, str]:
    pairs = [item.partition("=") for item in options.names(text)]
    if not all(name.strip() for _, _, name in pairs):
        raise InputError(f"--columns {text!r} is not like date=Booked,amount=4.")
    return {role.strip().lower(): name.strip() for role, _, name in pairs}


def _cite(entry: "Entry") -> str:
    return f"{entry.file.removeprefix(os.getcwd() + os.sep)}:{entry.line}"


def _answer(answer: "LedgerAnswer") -> Iterator[str]:
    yield answer.text
    for reading in answer.readings:
        yield from (f"- {reading.text}", f"    {reading.query}")
    if answer.query:
        yield f"  {answer.query}"
    yield from (f"  {_cite(entry)}  {entry.text}" for entry in answer.sources[:_SHOWN])
    if len(answer.sources) > _SHOWN:
        yield f"  and {len(answer.sources) - _SHOWN} more; --json lists them all"


def _row(row: "Row") -> str:
    return f"  line {row.line:<4} {row.date} {row.amount:>12f} {row.currency}  {row.description}"


def _reconciliation(paired: "Reconciliation") -> Iterator[str]:
    yield paired.text
    yield from paired.notes
    sections = {
        "Matched": [
            f"{_row(row)}  =  {_cite(move.entry)} {move.entry.heading}"
            for row, move in paired.matched
        ],
        "Only on the statement": list(map(_row, paired.unmatched_rows)),
    }
    for title, moves in (
        ("Only in the ledger", paired.unmatched_entries),
        ("In the ledger, just outside the statement's dates", paired.nearby),
    ):
        sections[title] = [
            f"  {_cite(m.entry)}  {m.entry.date} {m.amount:>12f} {m.currency}  {m.entry.name}"
            for m in moves
        ]
    for title, lines in sections.items():
        yield from (f"\n{title}:", *lines) if lines else ()
