"""`midsight answer`"""

import argparse

from midsight.cli import options, rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    rows.add_arguments(parser)
    parser.add_argument(
        "--fix", help="such as none, focus or steer:temperature=1 (default: the profile's)"
    )
    options.add_model(parser)


def run(arguments: argparse.Namespace) -> int:
    reader, examples = rows.read(arguments)
    fix = reader.fix(arguments.fix, scorer=arguments.scorer)
    return rows.write(
        arguments,
        reader,
        examples,
        lambda example: vars(reader.answer(example.question, example.documents, fix)),
    )
