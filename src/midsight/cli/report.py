"""`midsight report`"""

import argparse

from midsight.cli.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="DIR", help="a run's folder; several to compare")
    parser.add_argument(
        "--out", metavar="DIR", help="where a comparison goes (default midsight-runs/comparison)"
    )


def run(arguments: argparse.Namespace) -> int:
    from midsight.workflows.finishing import compare, finish

    if len(arguments.runs) == 1 and arguments.out is None:
        path = finish(arguments.runs[0]).report
    else:
        path = compare(arguments.runs, arguments.out or "midsight-runs/comparison")
    print(printable(f"Report: {path}"))
    return 0
