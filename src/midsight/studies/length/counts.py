"""Ask a model how many words growing prefixes of a passage have."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np

from midsight.core.errors import ModelError
from midsight.core.model import Request
from midsight.core.prompt import Message, Prompt
from midsight.reader import Reader
from midsight.runs.store import Result
from midsight.runs.study import Cost
from midsight.studies import stats
from midsight.studies.length import plateau
from midsight.studies.length.results import Answer, Counted, Counts, Record

if TYPE_CHECKING:
    from midsight.endpoint.endpoint import Endpoint
    from midsight.engine.engine import Engine

SIZES = 12
FUNCTION = {
    "name": "return_length_estimate",
    "description": "Report the estimated length of the passage.",
    "parameters": {
        "type": "object",
        "properties": {"words": {"type": "integer", "description": "The number of words."}},
        "required": ["words"],
    },
}
# The question comes last, so that each prompt continues the one before it.
_QUESTION = (
    '\n\nEstimate how many words the passage above has. Reply in JSON, with the key "words".'
)
_CUE = '{"words":'
"""A local model's reply is begun for it, which does what a forced function call does."""
_NEW_TOKENS = 12

_NUMBER = r"(?<![\w.,-])(\d{1,3}(?:[, ]\d{3}){1,2}|\d{1,9})(?:\.\d+)?(?![.,]?\d)"
_HEDGE = r"(?:\W|about|around|approximately|roughly|approx)*"
_FORMS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"\A{_HEDGE}{_NUMBER}\W*\Z",
        rf"(?<!\d to )(?<!\d and )(?<!\d–){_NUMBER}\W*words\b",
        rf"(?:word count|number of words)[^.\d]*?(?:is|:){_HEDGE}{_NUMBER}(?!\s*(?:-|–|to)\s*\d)",
    )
]
_BEGUN = re.compile(rf'\s*"?{_NUMBER}\s*(?:"|[,}}\n]|words|$)')
_STILL_NUMBER = re.compile(r'\s*"?[\d,.]*')


def read_count(text: str) -> float | None:
    """The one count that a reply states. A year that it quotes, or a range, is no count."""
    found = {match[1] for form in _FORMS for match in form.finditer(text[:2000])}
    return float(re.sub("[, ]", "", found.pop())) if len(found) == 1 else None


@dataclass(frozen=True)
class Passage:
    """A unit of work: one question for each of the prefixes of `text`."""

    number: int
    text: str

    def messages(self, reader: Reader) -> dict[int, Message]:
        """By their words. Sizes grow as squares: few are round, which a guess could hit."""
        ends = [word.end() for word in re.finditer(r"\S+", self.text)]
        sizes = np.ceil(len(ends) * (np.arange(1, SIZES + 1) / SIZES) ** 2).astype(int).tolist()
        return {
            size: Message(
                f"Passage:\n{self.text[: ends[size - 1]]}{_QUESTION}", reader.template.system
            )
            for size in sizes
        }

    def run(self, reader: Reader, earlier: Counted | None) -> Result[Counted]:
        messages, warning = self.messages(reader), None
        records = {r["words"]: r for r in earlier["records"] if not r["failure"]} if earlier else {}
        waiting = {size: message for size, message in messages.items() if size not in records}
        if reader.is_local:
            found = _ask_engine(cast("Engine", reader.engine), list(waiting.values()))
        else:
            found, warning = _ask_endpoint(reader, list(waiting.values()))
        for size, record in zip(waiting, found, strict=True):
            records[size] = {"passage": self.number, "words": size, **record}
        data = Counted(part="counts", records=[records[s] for s in messages], warning=warning)
        return Result(data, complete=not any(r["failure"] for r in records.values()))

    def cost(self, reader: Reader) -> Cost:
        messages = list(self.messages(reader).values())
        if reader.is_local:
            prompts = [p for p in _prompts(cast("Engine", reader.engine), messages) if p]
            return Cost(len(prompts), sum(len(p.ids) for p in prompts), len(prompts) * _NEW_TOKENS)
        # About four characters a token. The check for truncation reads the longest twice more.
        calls, size = len(messages) + 5, sum(len(m.text) for m in [*messages, *messages[-1:] * 2])
        return Cost(calls, size // 4, calls * reader.max_new_tokens)


def _prompts(engine: "Engine", messages: Sequence[Message]) -> list[Prompt | None]:
    """None for one that does not fit the window."""
    cue = engine.tokens.plain(_CUE if engine.tokens.chat else f"\n{_CUE}")
    prompts = [replace(p, ids=p.ids + cue) for p in map(engine.tokens.encode, messages)]
    return [p if len(p.ids) + _NEW_TOKENS <= (engine.window or np.inf) else None for p in prompts]


def _ask_engine(engine: "Engine", messages: Sequence[Message]) -> list[Answer]:
    from midsight.engine.decoding import Generation

    special = set(engine.tokens.tokenizer.all_special_ids)

    def ended(reply: Generation) -> bool:
        ids = reply.ids
        return ids[-1] in special or not _STILL_NUMBER.fullmatch(engine.tokens.decode(ids))

    prompts = _prompts(engine, messages)
    replies = [p and Generation(p, Request(m)) for p, m in zip(prompts, messages, strict=True)]
    engine.decode([r for r in replies if r], _NEW_TOKENS, ended)
    records: list[Answer] = []
    for reply in replies:
        text = engine.tokens.decode(reply.ids) if reply else ""
        number = _BEGUN.match(text) if reply and reply.finished else None
        count = read_count(number[1]) if number else None
        records.append(
            Answer(output=_CUE + text, estimate=count, via="begun", failure=None)
            if reply
            else Answer(output="", estimate=None, via=None, failure=None, too_long=True)
        )
    return records


def _ask_endpoint(reader: Reader, messages: Sequence[Message]) -> tuple[list[Answer], str | None]:
    from midsight.endpoint.truncation import check_truncation

    endpoint = cast("Endpoint", reader.model)
    check = check_truncation(endpoint, messages, reader.max_new_tokens)
    if check["truncated"]:
        raise ModelError(f"{check['message']} Estimates would seem to level off: lower --words.")
    records: list[Answer] = []
    for call in endpoint.call(messages, FUNCTION, reader.max_new_tokens):
        reply, given = call.reply, call.arguments or {}
        if call.arguments is None:  # the digits of a reply that was cut short may be cut too
            text = reply.text if reply.finished else reply.text.rstrip("0123456789,. ")
        else:  # a model may name the one argument in its own way
            text = str(given.get("words", next(iter(given.values())) if len(given) == 1 else ""))
        count = None if reply.failure else read_count(text)
        records.append(
            Answer(output=reply.text, estimate=count, via=call.via, failure=reply.failure)
        )
    return records, check["message"] if check["truncated"] is None else None


def summarize(records: Sequence[Record], warning: str) -> Counts:
    read = [record for record in records if record["estimate"] is not None]
    rows = [(record["words"], record["estimate"], record["passage"]) for record in read]
    truth, estimates, passages = np.array(rows, float).reshape(-1, 3).T
    failures = Counter(r["failure"].partition(":")[0] for r in records if r["failure"])
    too_long = sum("too_long" in record for record in records)
    close = np.abs(estimates - truth) <= 0.25 * truth
    return {
        "asked": len(records) - too_long,
        "readable": len(read),
        "unreadable": len(records) - len(read) - failures.total() - too_long,
        "failures": dict(failures),
        "too_long": too_long,
        **plateau.describe(truth, estimates),
        "spearman": stats.spearman(truth, estimates),
        "within_a_quarter": stats.clustered(close, passages).json() if read else None,
        "words": truth.tolist(),
        "estimates": estimates.tolist(),
        "by_size": [
            {"words": int(size), "median": float(np.median(own)), "n": len(own)}
            for size in np.unique(truth)
            for own in [estimates[truth == size]]
        ],
        "warning": warning,
    }
