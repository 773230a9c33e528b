"""`midsight answer`"""

import argparse
from typing import Any

from midsight.cli import options, rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    rows.add_arguments(parser)
    parser.add_argument(
        "--fix", help="such as none, blind or focus:keep=3 (default: the profile's)"
    )
    parser.add_argument(
        "--budget",
        type=options.positive,
        metavar="TOKENS",
        help="keep only the best documents that fit in this many tokens",
    )
    options.add_model(parser)


def run(arguments: argparse.Namespace) -> int:
    reader, examples = rows.read(arguments)
    reader.fix(arguments.fix, scorer=arguments.scorer)  # one refusal, not one for each question
    chosen = {name: getattr(arguments, name) for name in ("fix", "scorer", "budget")}

    def answer(example: Any) -> dict[str, Any]:
        asked = example.question, example.documents
        return vars(reader.answer(*asked, history=example.history, **chosen))

    return rows.write(arguments, reader, examples, answer)
