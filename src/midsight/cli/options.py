"""Options that several commands share, and the objects made from them."""

import argparse
import json
import math
import sys
from collections.abc import Callable
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Any

from midsight.cli.lasting import lasting

if TYPE_CHECKING:
    from midsight.reader import Reader
    from midsight.runs.study import Cost

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

_LOAD = ("device", "dtype", "device_map", "template", "system", "max_new_tokens", "profile")
_ENDPOINT = ("base_url", "scorer_model", "concurrency", "retries", "timeout", "extra_body")


def positive(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def names(text: str) -> list[str]:
    """A list separated by commas."""
    return [name.strip() for name in text.split(",") if name.strip()]


def numbers(text: str) -> list[int]:
    return [positive(part) for part in names(text) or [text]]


def slots(text: str) -> int | list[int]:
    """How many, or with commas, which."""
    return numbers(text) if "," in text else positive(text)


def points(text: str) -> float:
    try:
        if 0 <= (value := float(text)) <= 100:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of points from 0 to 100")


def price(text: str) -> tuple[float, float]:
    try:
        prompt, new = map(float, text.split(","))
    except ValueError:
        prompt = new = math.nan
    if not (0 <= prompt < math.inf and 0 <= new < math.inf):
        raise argparse.ArgumentTypeError(f"{text!r} is not two prices, such as 0.15,0.60")
    return prompt, new


def json_object(text: str) -> dict[str, Any]:
    try:
        return {**json.loads(text)}
    except (ValueError, TypeError, RecursionError):
        raise argparse.ArgumentTypeError('give a JSON object, such as {"seed": 1}') from None


def add_model(parser: argparse.ArgumentParser, *, endpoint: bool = True) -> None:
    add = parser.add_argument_group("model and prompt").add_argument
    add("--model", help=f"a Hugging Face id, a folder, or a served name (default {DEFAULT_MODEL})")
    add("--device", help="cpu, cuda, cuda:1 or mps (default: the best available)")
    add("--dtype", help="float32, bfloat16 or float16 (default: bfloat16 where it is fast)")
    add("--device-map", help="spread the model over several GPUs, for example auto")
    add(
        "--template",
        help="question-after, question-both, or a text or file with {documents} and {question}",
    )
    add("--system", help="the system prompt")
    add("--max-new-tokens", type=positive, metavar="N", help="the longest reply (default 64)")
    add("--profile", metavar="FILE", help="a profile from `midsight fit` or an audit")
    if endpoint:
        add = parser.add_argument_group("served model").add_argument
        add("--base-url", metavar="URL", help="an OpenAI-compatible server; key: MIDSIGHT_API_KEY")
        add("--scorer-model", metavar="MODEL", help="a local model that scores for the served one")
        add("--concurrency", type=positive, metavar="N", help="requests at once (default 8)")
        add("--retries", type=int, metavar="N", help="further tries after a fault (default 4)")
        add("--timeout", type=float, metavar="SECONDS", help="the wait for a reply (default 300)")
        add("--extra-body", type=json_object, metavar="JSON", help="fields for every request")


def add_grading(add: Callable[..., object]) -> None:
    add("--metric", help="answer (the default), match, f1, paper, or judge for every reply")
    add(
        "--judge-model",
        dest="judge",
        metavar="MODEL",
        help="settles unsure replies; on --base-url if given",
    )


def add_price(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--price", type=price, metavar="IN,OUT", help="of a million prompt and a million new tokens"
    )


def open_reader(arguments: argparse.Namespace, **extra: Any) -> "Reader":
    from midsight.core.errors import InputError
    from midsight.opening import load

    found = {name: getattr(arguments, name, None) for name in _LOAD + _ENDPOINT}
    if found["base_url"] and not arguments.model:
        raise InputError("--base-url needs --model, the name that the server knows the model by.")
    for name in _ENDPOINT:
        if found[name] is not None and found["base_url"] is None:
            raise InputError(f"--{name.replace('_', '-')} is for a served model. Add --base-url.")
    options = {name: value for name, value in found.items() if value is not None}
    with lasting():
        return load(arguments.model or DEFAULT_MODEL, **options, **extra)


def add_data(parser: argparse.ArgumentParser, *, default: str | None) -> None:
    """DATA, `--columns` and `--seed`. With no `default`, DATA is required."""
    text = (
        "a file of questions, a ledger, a public set (nq, synthwiki, xquad, tatqa), or a generated "
        "one (bios, kv, lists, comparisons)"
    )
    if default:
        parser.add_argument("data", nargs="?", metavar="DATA", help=f"{text} (default {default})")
    else:
        parser.add_argument("data", metavar="DATA", help=text)
    parser.add_argument(
        "--columns", help="your names for the fields, as question=q,answers=truth,documents=ctx"
    )
    parser.add_argument("--seed", type=int, default=0, help="of every random choice (default 0)")


def add_run(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the run").add_argument
    add("--out", metavar="DIR", help="the run's folder (default: one under midsight-runs/)")
    add("--dry-run", action="store_true", help="print the calls and tokens ahead, and stop")
    add("--workers", type=positive, metavar="N", help="processes on this machine, a model in each")
    add("--scheduler", metavar="ADDRESS", help="a Dask cluster to run on")


def given(arguments: argparse.Namespace, *takers: Callable[..., object]) -> dict[str, Any]:
    """The options that were given and that `takers` have keyword-only parameters for."""
    parameters = (found for taker in takers for found in signature(taker).parameters.values())
    wanted = (found.name for found in parameters if found.kind is Parameter.KEYWORD_ONLY)
    return {name: value for name in wanted if (value := getattr(arguments, name, None)) is not None}


def announcer(opening: str, price: tuple[float, float] | None) -> Callable[["Cost"], None]:
    def announce(cost: "Cost") -> None:
        if cost.calls:
            print(cost_text(cost, price, opening), file=sys.stderr)

    return announce


def cost_text(
    cost: "Cost", price: tuple[float, float] | None = None, opening: str = "Dry run"
) -> str:
    from midsight.runs.study import charge

    def priced(new_tokens: int) -> str:
        if not price:
            return ""
        return f" At your prices, about {charge(price, cost.prompt_tokens, new_tokens):,.2f}."

    text = (
        f"{opening}: {cost.calls:,} calls, {cost.prompt_tokens:,} prompt tokens before prefixes "
        f"are shared, and at most {cost.new_tokens:,} new tokens.{priced(cost.new_tokens)}"
    )
    if cost.room:
        text += (
            f"\nA reply that is cut is asked for once more, with room for {cost.room:,} tokens. "
            f"If all were, that would add as many calls and prompt tokens, and "
            f"{cost.calls * cost.room:,} new tokens.{priced(cost.calls * cost.room)}"
        )
    return text
