"""`midsight tune`"""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from midsight.cli import options
from midsight.cli.audit import INVALID
from midsight.cli.terminal import printable

if TYPE_CHECKING:
    from midsight.runs.study import Cost

_AT_MOST = "If no setting is dropped"
_PASSED_ON = (
    *("questions", "documents", "fixes", "metric", "margin", "trust_questions", "seed"),
    *("columns", "template", "price", "out", "dry_run"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser, default=None)
    add = parser.add_argument
    add("--questions", type=options.positive, metavar="N", help="how many (default: all of a file)")
    add(
        "--documents",
        type=options.numbers,
        metavar="K",
        help="the numbers to try, as 2,4,8, or the most (default 1,2,3,5,10,20 and so on to all)",
    )
    add("--fixes", help="to try (default: the profile's, or else reorder); none always runs")
    add = parser.add_argument_group("grading and the advice").add_argument
    options.add_grading(add)
    add("--margin", type=options.points, metavar="POINTS", help="the loss to rule out (default 10)")
    add(
        "--trust-questions",
        action="store_true",
        help="let model-written, generated or public questions choose to drop documents",
    )
    options.add_model(parser)
    options.add_run(parser)
    options.add_price(parser)


def run(arguments: argparse.Namespace) -> int:
    from midsight.report import tune_tables as tables
    from midsight.report.audit_tables import account
    from midsight.studies.audit.advice import apply_lines
    from midsight.workflows.finishing import Run
    from midsight.workflows.tune import tune

    given = {name: getattr(arguments, name) for name in _PASSED_ON}
    given = {name: value for name, value in given.items() if value is not None}
    reader = options.open_reader(arguments)

    def announce(cost: "Cost") -> None:
        if cost.calls:
            print(options.cost_text(_AT_MOST, cost, arguments.price), file=sys.stderr)

    with options.execution(arguments) as execution:
        given |= {"judge": arguments.judge_model, "announce": announce, **vars(execution)}
        result = tune(reader, arguments.data, **given)
    if not isinstance(result, Run):
        print(options.cost_text(f"Dry run. {_AT_MOST}", result, arguments.price))
        return 0
    summary, profile = result.summary, str(result.folder / "profile.json")
    parts = ["\n".join(account(summary))]
    if summary["questions"]:
        parts += [tables.tried(summary).text(), tables.effective_length(summary)]
    parts.append(advice_lines(summary))
    parts.append("\n".join(f"    {line}" for line in apply_lines(summary, profile).split("\n")))
    parts.append(f"Report: {result.report}")
    print(printable("\n\n".join(filter(None, parts))))
    return INVALID if summary["advice"]["status"] == "invalid" else 0


def advice_lines(summary: dict[str, Any]) -> str:
    advice, notes = summary["advice"], "".join(f"\nNote: {note}" for note in summary["warnings"])
    return f"{advice['headline']}. [{advice['status']}]\n{advice['reason']}\n{notes}".rstrip()
