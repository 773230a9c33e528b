"""What `rank` and `answer` share: one line of JSON for each question of a file."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from midsight.cli import options
from midsight.cli.terminal import printable, progress
from midsight.core.errors import InputError, MidsightError, ServerUnusable

if TYPE_CHECKING:
    from midsight.core.types import Example
    from midsight.reader import Reader


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser, default=None)
    add = parser.add_argument
    add("--questions", type=options.positive, metavar="N", help="the first N (default: all)")
    add("--documents", type=options.positive, metavar="K", help="per question (default: its own)")
    add("--scorer", help="such as heads, calibrated or bm25 (default: the profile's)")
    add("--out", type=Path, metavar="FILE", help="JSON Lines (default: standard output)")


def read(arguments: argparse.Namespace, **loading: Any) -> tuple["Reader", Sequence["Example"]]:
    """The reader and the examples. The file is read first, since it fails sooner."""
    from midsight.data.load import load_examples
    from midsight.workflows.readers import suited

    out, source = arguments.out, Path(arguments.data)
    if out and out.exists() and source.exists() and out.samefile(source):
        raise InputError("--out names the file being read. Choose another.")
    if out and out.exists() and not out.is_file():
        raise InputError(f"--out names a file to write, and {out} is not one.")
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
    dataset = load_examples(
        arguments.data,
        questions=arguments.questions,
        documents=arguments.documents,
        seed=arguments.seed,
        columns=arguments.columns,
        as_given=True,
    )
    for note in dataset.notes:
        print(f"Note: {printable(note)}", file=sys.stderr)
    reader = options.open_reader(arguments, **loading)
    chosen = arguments.template or arguments.profile
    return reader if chosen else suited(reader, dataset), dataset.examples


def write(
    arguments: argparse.Namespace,
    reader: "Reader",
    examples: Sequence["Example"],
    work: Callable[["Example"], dict[str, Any]],
) -> int:
    """A question that fails gets a line with its `error`, so that the others are not lost."""
    from midsight.runs.lanes import in_order, units_at_once

    def attempt(example: "Example") -> dict[str, Any]:
        try:
            return work(example)
        except ServerUnusable:
            raise
        except MidsightError as error:
            return {"error": str(error)}

    errors, out = [], arguments.out
    # A stopped command leaves its finished lines in FILE.partial, and an older FILE as it was.
    partial = out and out.with_name(f"{out.name}.partial")
    target = partial.open("w", encoding="utf-8") if out else nullcontext(sys.stdout)
    found = in_order(attempt, examples, units_at_once(reader))
    with target as file, progress("questions") as update, closing(found):
        for number, (example, row) in enumerate(zip(examples, found, strict=True), 1):
            if out:
                update(number, len(examples))
            if "error" in row:
                errors.append(f"question {number}: {row['error']}")
            line = json.dumps({"question": example.question, **row}, ensure_ascii=not out)
            print(line, file=file, flush=True)
    if out:
        partial.replace(out)
    if errors:
        summary = f"{len(errors)} of {len(examples)} questions failed. The first is {errors[0]}"
        print(f"midsight: error: {printable(summary)}", file=sys.stderr)
    return 2 if errors else 0
