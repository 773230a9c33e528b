"""`midsight report`"""

import argparse

from midsight.cli.terminal import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="DIR", help="a run's folder; several to compare")
    parser.add_argument(
        "--out", metavar="DIR", help="where a comparison goes (default midsight-runs/comparison)"
    )
    parser.add_argument("--metric", help="grade the replies again: answer, match, f1 or paper")


def run(arguments: argparse.Namespace) -> int:
    from midsight.report import pairing
    from midsight.report.account import outcome
    from midsight.workflows.finishing import compare, finish, regrade

    if arguments.metric is not None:
        regrade(arguments.runs, arguments.metric)
    if len(arguments.runs) == 1 and arguments.out is None:
        result = finish(arguments.runs[0])
        path = result.report
        if result.summary["study"] in ("audit", "tune"):
            show(outcome(result.summary))
    else:
        path, pairs = compare(arguments.runs, arguments.out or "midsight-runs/comparison")
        for found in pairs:
            lines = [f"{pairing.headline(found)}.", *pairing.notes(found)]
            show(pairing.table(found).text() if found.rows else "", "\n".join(lines))
    show(f"Report: {path}")
    return 0
