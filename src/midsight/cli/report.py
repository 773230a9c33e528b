"""`midsight report`"""

import argparse

from midsight.cli.audit import verdict_lines
from midsight.cli.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="DIR", help="a run's folder; several to compare")
    parser.add_argument(
        "--out", metavar="DIR", help="where a comparison goes (default midsight-runs/comparison)"
    )
    parser.add_argument("--metric", help="grade an audit again: answer, match, f1 or paper")


def run(arguments: argparse.Namespace) -> int:
    from midsight.workflows.finishing import compare, finish, regrade

    if arguments.metric is not None:
        regrade(arguments.runs, arguments.metric)
    if len(arguments.runs) == 1 and arguments.out is None:
        result = finish(arguments.runs[0])
        path = result.report
        if result.summary["study"] == "audit":
            print(printable(verdict_lines(result.summary)))
    else:
        path = compare(arguments.runs, arguments.out or "midsight-runs/comparison")
    print(printable(f"Report: {path}"))
    return 0
