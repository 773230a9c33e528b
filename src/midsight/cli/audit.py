"""`midsight audit`"""

import argparse
from textwrap import indent
from typing import TYPE_CHECKING

from midsight.cli import options
from midsight.cli.terminal import progress, show

if TYPE_CHECKING:
    from midsight.studies.audit.results import Summary
    from midsight.workflows.finishing import Run

TOO_BIASED, INVALID, UNDECIDED = 1, 3, 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser, default="bios")
    add = parser.add_argument
    add("--corpus", metavar="FOLDER", help="have the model write questions from these documents")
    add("--writer-model", dest="writer", metavar="MODEL", help="write them with this model")
    add("--plant", action="store_true", help="plant generated facts in the documents instead")
    add("--questions", type=options.positive, metavar="N", help="how many (default: all of a file)")
    add(
        "--documents",
        type=options.numbers,
        metavar="K",
        help="in a prompt; 5,10,20 sweeps length too",
    )
    add(
        "--slots",
        type=options.slots,
        help="how many, or which, as 1,5,10 (default 5, spread evenly)",
    )
    add("--fixes", help="such as steer,reorder,focus (default: the profile's); none always runs")
    add(
        "--scorers",
        help="to rank with, besides the fixes' (default attention,null-query,bm25 on the fast "
        "engine, else bm25)",
    )
    add("--no-gap", dest="gap", action="store_false", help="fit no probe on the model's states")
    add = parser.add_argument_group("grading and the verdict").add_argument
    add("--measure", help="answers, ranking or changes (default: the first that the data allows)")
    options.add_grading(add)
    add("--margin", type=options.points, metavar="POINTS", help="the bias to rule out (default 15)")
    add("--until-sure", action="store_true", help="ask in rounds, and stop once it is settled")
    add("--trust-context", action="store_true", help="if truncation cannot be checked, assume none")
    add(
        "--fail-on-bias",
        type=options.points,
        metavar="POINTS",
        help=f"exit {TOO_BIASED} on a bias this large, {UNDECIDED} if too few questions to tell",
    )
    options.add_model(parser)
    options.add_run(parser)
    options.add_price(parser)


def run(arguments: argparse.Namespace) -> int:
    from midsight.runs.study import Cost
    from midsight.workflows.audit import audit

    given, reader = options.given(arguments, audit), options.open_reader(arguments)
    opening = "If every question is needed" if arguments.until_sure else "Ahead"
    announce = options.announcer(opening, arguments.price)
    with progress("questions" + " at most" * arguments.until_sure) as update:
        result = audit(reader, arguments.data, progress=update, announce=announce, **given)
    if isinstance(result, Cost):
        show(options.cost_text(result, arguments.price))
        return 0
    _print(result)
    return _exit_code(result.summary, arguments.fail_on_bias)


def _exit_code(summary: "Summary", limit: float | None) -> int:
    from midsight.studies.stats import Interval

    if summary["verdict"] == "invalid":
        return INVALID
    if limit is None:
        return 0
    size = Interval.of(summary["bias"]["size"]) if summary["bias"] else None
    if summary["verdict"] == "biased" and size and round(100 * size.value, 6) >= limit:
        return TOO_BIASED
    ruled_out = size and 100 * size.high < limit
    return UNDECIDED if summary["verdict"] == "too-few-questions" and not ruled_out else 0


def _print(result: "Run[Summary]") -> None:
    from midsight.report import audit_tables as tables
    from midsight.report.account import account, apply_lines, outcome

    summary = result.summary
    shown = (
        (tables.accuracy, summary["accuracy_by_slot"]),
        (tables.recall, summary["recall"]),
        (tables.fixes, len(summary["fixes"]) > 1),
        (tables.kinds, summary["by_kind"] and summary["fixes"]),
        (tables.lengths, summary["by_length"]),
    )
    parts = ["\n".join(account(summary))]
    parts += [make(summary).text() for make, wanted in shown if wanted and summary["questions"]]
    parts += [*tables.searched(summary), outcome(summary)]
    if summary["choice"]:
        parts.append(summary["choice"]["reason"])
        if len(summary["fixes"]) > 1:
            parts.append(indent(apply_lines(summary, str(result.folder / "profile.json")), "    "))
    show(*parts, f"Report: {result.report}")
