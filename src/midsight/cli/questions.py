"""`midsight questions`"""

import argparse
import shlex
import sys

from midsight.cli import options
from midsight.cli.terminal import printable, progress, show
from midsight.text.chunking import CHUNK_CHARACTERS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="PDF, DOCX, HTML, Markdown and text files, at any depth")
    add(
        "--questions",
        type=options.positive,
        metavar="N",
        help="how many (default 100; 50 on a CPU)",
    )
    add("--documents", type=options.positive, metavar="K", help="for each question (default 10)")
    add(
        "--chunk-size",
        type=options.positive,
        default=CHUNK_CHARACTERS,
        metavar="CHARACTERS",
        help="the longest chunk (default %(default)s)",
    )
    add("--seed", type=int, default=0, help="of every random choice (default 0)")
    add("--out", default="questions.jsonl", metavar="FILE", help="(default %(default)s)")
    options.add_model(parser)


def run(arguments: argparse.Namespace) -> int:
    from midsight.data.corpus.folder import read_folder
    from midsight.workflows.questions import questions

    with progress("files") as update:
        corpus = read_folder(arguments.folder, arguments.chunk_size, update)
    for name, reason in corpus.passed_over.items():
        print(printable(f"Passed over {name}: {reason}."), file=sys.stderr)
    corpus.need(arguments.documents or 2)  # before a model is loaded
    reader = options.open_reader(arguments)
    given = options.given(arguments, questions)
    with progress("questions") as update:
        written = questions(reader, corpus, progress=update, **given)
    lines = [written.account()]
    lines += [f"  {count:>5,} left out: {reason}" for reason, count in written.rejected.items()]
    if len(written.examples) < (arguments.questions or 0):
        lines.append("That is fewer than were asked for. More documents or a stronger model help.")
    model = ["--model", arguments.model] if arguments.model else []
    server = " --base-url URL" * bool(arguments.base_url)  # which may hold a password
    following = shlex.join(["midsight", "tune", str(written.path), *model])
    lines.append(f"Read some of them, then run: {following}{server}")
    show("\n".join(lines))
    return 0
