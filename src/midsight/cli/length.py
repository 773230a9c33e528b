"""`midsight length`"""

import argparse

from midsight.cli import options
from midsight.cli.terminal import progress, show


def _rope_window(text: str) -> int | str:
    return "model" if text.strip().lower() == "model" else options.positive(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, count = parser.add_argument, {"type": options.positive, "metavar": "N"}
    add("text", nargs="*", metavar="TEXT", help="text files or folders (default: generated text)")
    add(
        "--parts",
        type=lambda text: options.names(text.lower()),
        help="some of position,counts,rope (default: all that the model allows)",
    )
    add("--seed", type=int, help="chooses the held-out windows (default 0)")
    for title, sizes in {
        "position regression": {
            "--window": "tokens in a window (default 1000)",
            "--windows": "the most windows to read (default 60, or 20 of generated text)",
            "--positions": "states stored for each window (default 200)",
        },
        "word counts": {
            "--words": "the longest prefix (default 2000)",
            "--passages": "passages, each asked about at 12 lengths (default 3)",
        },
        "RoPE test": {
            "--rope-layers": "run only the first N layers (default: a fifth)",
            "--rope-texts": "held-out texts (default 4)",
        },
    }.items():
        group = parser.add_argument_group(title)
        for flag, text in sizes.items():
            group.add_argument(flag, help=text, **count)  # type: ignore[arg-type]
    group.add_argument(
        "--rope-window",
        type=_rope_window,
        metavar="N|model",
        help="the window that scaling stretches (default: --window; the model's own is slow)",
    )
    group.add_argument("--rope-factor", type=float, metavar="X", help="the stretch (default 2)")
    options.add_model(parser)
    options.add_price(parser)
    options.add_run(parser)


def run(arguments: argparse.Namespace) -> int:
    from midsight.report.length import findings
    from midsight.runs.study import Cost
    from midsight.studies.length.plan import Options
    from midsight.workflows.length import length

    given = options.given(arguments, length, Options)
    reader = options.open_reader(arguments)
    with progress("passes") as update:
        result = length(reader, arguments.text, progress=update, **given)
    if isinstance(result, Cost):
        show(options.cost_text(result, arguments.price))
    else:
        show(*findings(result.summary), f"Report: {result.report}")
    return 0
