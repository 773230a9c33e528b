"""`midsight tune`"""

import argparse
from textwrap import indent

from midsight.cli import options
from midsight.cli.audit import INVALID
from midsight.cli.terminal import progress, show

_AT_MOST = "If no setting is dropped"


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
    from midsight.report.account import account, apply_lines, outcome
    from midsight.runs.study import Cost
    from midsight.workflows.tune import tune

    given, reader = options.given(arguments, tune), options.open_reader(arguments)
    announce = options.announcer(_AT_MOST, arguments.price)
    with progress("questions") as update:
        result = tune(reader, arguments.data, progress=update, announce=announce, **given)
    if isinstance(result, Cost):
        show(options.cost_text(result, arguments.price, f"Dry run. {_AT_MOST}"))
        return 0
    summary, profile = result.summary, str(result.folder / "profile.json")
    parts = ["\n".join(account(summary))]
    if summary["questions"]:
        parts += [tables.tried(summary).text(), tables.effective_length(summary)]
    lines = indent(apply_lines(summary, profile), "    ")
    show(*parts, outcome(summary), lines, f"Report: {result.report}")
    return INVALID if summary["advice"]["status"] == "invalid" else 0
