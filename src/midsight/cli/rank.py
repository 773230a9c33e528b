"""`midsight rank`"""

import argparse
from typing import Any

from midsight.cli import options, rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    rows.add_arguments(parser)
    options.add_model(parser, endpoint=False)


def run(arguments: argparse.Namespace) -> int:
    reader, examples = rows.read(
        arguments, scoring_only=arguments.scorer in (None, "heads", "fusion")
    )
    scorer = reader.scorer(arguments.scorer)

    def rank(example: Any) -> dict[str, Any]:
        ranking = reader.rank(example.question, example.documents, scorer)
        return {name: value for name, value in vars(ranking).items() if name != "prompt"}

    return rows.write(arguments, examples, rank)
