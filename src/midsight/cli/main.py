"""The `midsight` command."""

import argparse
import io
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

from midsight.cli.terminal import printable
from midsight.core.errors import MidsightError

# Each is a module of this package with `add_arguments(parser)` and `run(arguments) -> int`.
COMMANDS = {
    "audit": "measure position bias, and compare the fixes",
    "tune": "find how many documents to send, and with which fix",
    "questions": "write questions with answers from a folder of documents",
    "rank": "rank each question's documents",
    "answer": "answer each question from its documents",
    "fit": "fit a profile: the head weights, and the fix to use",
    "probe": "probe each layer for the gold's slot",
    "attention": "show attention by slot, layer and head",
    "length": "test what a model knows of length and position",
    "report": "redraw a run's report, or compare several runs",
    "ledger": "answer from a Beancount ledger, or reconcile a statement",
    "serve": "serve reranking and answers over HTTP",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Python exits with 1 on an error that nothing catches, and here 1 means biased."""
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:
        sys.stdout = None  # the reader has gone, so there is nothing left to flush
        return 141
    except (MidsightError, OSError) as error:
        print(f"midsight: error: {printable(str(error))}", file=sys.stderr)
    except KeyboardInterrupt:
        print("\nmidsight: stopped. A study resumes when you repeat its command.", file=sys.stderr)
        return 130
    except Exception as error:
        if os.environ.get("MIDSIGHT_DEBUG"):
            traceback.print_exc()
        found = " ".join(f"{type(error).__name__}: {error}".split())
        print(
            f"midsight: error: {printable(found):.500}. A file that it read may be damaged, or "
            "this is a fault in Midsight. MIDSIGHT_DEBUG=1 shows where.",
            file=sys.stderr,
        )
    return 2


def _run(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="midsight", description="Measure, explain and fix a language model's position bias."
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        sentence = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=sentence)
        if name in argv[:1]:
            module = import_module(f"midsight.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    if arguments.version:
        print("midsight", import_module("midsight").__version__)
        return 0
    if arguments.command is None:
        parser.error("name a command, such as audit")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    return int(arguments.run(arguments))
