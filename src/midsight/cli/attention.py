"""`midsight attention`"""

import argparse

from midsight.cli import options
from midsight.cli.terminal import progress, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser, default="bios")
    add = parser.add_argument
    add("--questions", type=options.positive, metavar="N", help="how many (default 20)")
    add("--documents", type=options.positive, metavar="K", help="for each; the cost grows as K²")
    add("--metric", help="what counts as a right answer: answer (default), match, paper or f1")
    add("--no-answers", dest="answers", action="store_false", help="only read attention")
    options.add_model(parser, endpoint=False)
    options.add_run(parser)


def run(arguments: argparse.Namespace) -> int:
    from midsight.report.attention import findings
    from midsight.runs.study import Cost
    from midsight.workflows.attention import attention

    given = options.given(arguments, attention)
    reader = options.open_reader(arguments)
    with progress("questions") as update:
        result = attention(reader, arguments.data, progress=update, **given)
    if isinstance(result, Cost):
        show(options.cost_text(result))
    else:
        show(*findings(result.summary), f"Report: {result.report}")
    return 0
