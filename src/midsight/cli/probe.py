"""`midsight probe`"""

import argparse

from midsight.cli import options
from midsight.cli.terminal import progress, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser, default="kv")
    add, positive = parser.add_argument, options.positive
    add("--documents", type=positive, metavar="K", help="documents or pairs a prompt (default 10)")
    add("--questions", type=positive, metavar="N", help="questions or dictionaries (default 100)")
    add("--slots", type=options.slots, help="how many gold slots, or a list as 1,5,10 (default 11)")
    add("--move-pair", action="store_true", help="move one pair through the slots: a prefill each")
    add("--generate", type=int, metavar="N", help="answer only the first N questions (default all)")
    add("--controls", type=int, metavar="N", help="questions for each control (default a quarter)")
    add("--metric", help="how answers are judged: answer (default), match, paper or f1")
    add = parser.add_argument_group("the fit (a change extracts nothing again)").add_argument
    add("--repeats", type=positive, metavar="N", help="fresh splits into five folds (default 3)")
    add("--penalty", type=float, help="the L2 penalty, scikit-learn's 1/C (default 10)")
    options.add_model(parser, endpoint=False)
    options.add_run(parser)


def run(arguments: argparse.Namespace) -> int:
    from midsight.report.probe_tables import cautions, controls, headline
    from midsight.runs.study import Cost
    from midsight.workflows.probe import probe

    given = options.given(arguments, probe)
    reader = options.open_reader(arguments)
    with progress("questions") as extracting, progress("layers fitted") as fitting:
        found = probe(reader, arguments.data, progress=extracting, fit_progress=fitting, **given)
    if isinstance(found, Cost):
        show(options.cost_text(found))
        return 0
    summary = found.summary
    notes = "\n".join([*cautions(summary), f"Report: {found.report}"])
    show(headline(summary), controls(summary).text(), notes)
    return 0
