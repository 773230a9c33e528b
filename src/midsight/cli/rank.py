"""`midsight rank`"""

import argparse
from typing import Any

from midsight.cli import options, rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    rows.add_arguments(parser)
    options.add_model(parser, endpoint=False)


def run(arguments: argparse.Namespace) -> int:
    from midsight.scorers.registry import as_scorer

    wanted = as_scorer(arguments.scorer or "fusion")
    reader, examples = rows.read(
        arguments, scoring_only=wanted.stops_early or not wanted.needs_engine
    )
    scorer = reader.scorer(arguments.scorer)

    def rank(example: Any) -> dict[str, Any]:
        ranking = reader.rank(example.question, example.documents, scorer, history=example.history)
        return {name: value for name, value in vars(ranking).items() if name != "prompt"}

    return rows.write(arguments, reader, examples, rank)
