"""`midsight serve`"""

import argparse
import os
import sys
from dataclasses import fields

from midsight.cli import options
from midsight.integrations.server.keys import KEY_VARIABLE, UPSTREAM_VARIABLE, take_key
from midsight.integrations.server.limits import Limits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "For this command MIDSIGHT_API_KEY is the key that clients must send, and it goes nowhere "
        f"else. The key for --base-url is {UPSTREAM_VARIABLE}."
    )
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="any but loopback needs a key (default 127.0.0.1)")
    add("--port", type=_port, default=8000, help="0 takes a free one (default 8000)")
    add("--scorer", help="such as heads, calibrated or bm25 (default: the profile's)")
    add("--fix", help="for answers, such as weigh or blind (default: the profile's)")
    add("--scoring-only", action="store_true", help="rerank only, and load fewer layers")
    add("--access-log", action="store_true", help="print a line for each request")
    options.add_model(parser)
    add = parser.add_argument_group("limits").add_argument
    for limit in fields(Limits):
        add(
            f"--max-{limit.name.replace('_', '-')}",
            type=options.positive,
            default=limit.default,
            metavar="N",
            help=f"{limit.metadata['meaning']} (default {limit.default:,})",
        )
    add(
        "--max-cache-bytes",
        type=options.positive,
        metavar="N",
        help="bytes in the cache of documents that requests share (default 512 MiB)",
    )


def run(arguments: argparse.Namespace) -> int:
    from midsight.integrations.server.listen import serve

    key = take_key()
    if key and arguments.base_url and UPSTREAM_VARIABLE not in os.environ:
        _say(f"{KEY_VARIABLE} is not sent to --base-url. For a key there, set {UPSTREAM_VARIABLE}.")
    cache = {"cache_bytes": arguments.max_cache_bytes} if arguments.max_cache_bytes else {}
    access = f"clients need the key in {KEY_VARIABLE}" if key else "no key, this machine only"
    serve(
        lambda: options.open_reader(arguments, scoring_only=arguments.scoring_only, **cache),
        arguments.host,
        arguments.port,
        lambda url: _say(f"Serving on {url} ({access}). The API is described at {url}/docs"),
        key=key,
        access_log=arguments.access_log,
        limits=Limits(**{f.name: getattr(arguments, f"max_{f.name}") for f in fields(Limits)}),
        fix=arguments.fix,
        scorer=arguments.scorer,
    )
    return 0


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65_535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
