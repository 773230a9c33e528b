"""`midsight report`"""

import argparse

from midsight.cli.audit import verdict_lines
from midsight.cli.terminal import printable
from midsight.cli.tune import advice_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="DIR", help="a run's folder; several to compare")
    parser.add_argument(
        "--out", metavar="DIR", help="where a comparison goes (default midsight-runs/comparison)"
    )
    parser.add_argument("--metric", help="grade the replies again: answer, match, f1 or paper")


def run(arguments: argparse.Namespace) -> int:
    from midsight.report import pairing
    from midsight.workflows.finishing import compare_paired, finish, regrade

    if arguments.metric is not None:
        regrade(arguments.runs, arguments.metric)
    if len(arguments.runs) == 1 and arguments.out is None:
        result = finish(arguments.runs[0])
        path = result.report
        if lines := {"audit": verdict_lines, "tune": advice_lines}.get(result.summary["study"]):
            print(printable(lines(result.summary)))
    else:
        path, pairs = compare_paired(arguments.runs, arguments.out or "midsight-runs/comparison")
        for found in pairs:
            table = [pairing.table(found).text(), ""] * bool(found.rows)
            print(
                printable("\n".join([*table, f"{pairing.headline(found)}.", *pairing.notes(found)]))
            )
    print(printable(f"Report: {path}"))
    return 0
