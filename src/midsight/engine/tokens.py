"""A message to token ids and token spans, with users' text kept as text."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import Any

from jinja2 import TemplateError
from tokenizers import Tokenizer

from midsight.core.errors import InputError, ModelError
from midsight.core.prompt import Message, Prompt, Span
from midsight.text.reasoning import answer_so_far, final_answer

_USER, _SYSTEM = "\ue000user\ue000", "\ue000system\ue000"
# Some chat templates print today's date, which would change a run's prompts overnight.
_TODAY = re.compile(r"""strftime_now\((['"])(.*?)\1\)""")
_DATE = date(2025, 1, 1)


class Tokens:
    """Formats and tokenises prompts on a private copy of a fast tokenizer.

    With `closed`, a bare prompt keeps the end mark that the tokenizer adds, as an encoder expects.
    """

    def __init__(self, tokenizer: Any, closed: bool = False) -> None:
        if not getattr(tokenizer, "is_fast", False):
            raise ModelError(
                f"{type(tokenizer).__name__} gives no character offsets. Pass a fast tokenizer."
            )
        self.tokenizer = tokenizer
        self.chat = bool(tokenizer.chat_template)
        self._backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self._backend.no_truncation()
        self._backend.no_padding()
        added = self._backend.get_added_tokens_decoder()
        self._control = {number for number, token in added.items() if token.content.strip()}
        self._special = {number: token.content for number, token in added.items() if token.special}
        self._frames: dict[bool, tuple[str, str]] = {}
        opens_with_bos = tokenizer("a").input_ids[0] == tokenizer.bos_token_id
        self._bos = tokenizer.bos_token if opens_with_bos else ""
        closes = closed and tokenizer("a").input_ids[-1] == tokenizer.eos_token_id
        self._eos = tokenizer.eos_token if closes else ""

    def encode(self, message: Message) -> Prompt:
        """Tokenise the whole prompt once, and give each span the tokens that overlap it."""
        head, tail = self._frame(message.system is not None)
        before, _, after = head.partition(_SYSTEM)
        head = before + (message.system or "") + after
        text = head + message.text + tail
        *spans, question = (
            (start + len(head), stop + len(head))
            for start, stop in (*message.spans, message.question)
        )
        quoted = [(len(before), len(head) - len(after)), (len(head), len(text) - len(tail))]
        ids, offsets = self._tokenise(text, quoted)
        starts, stops = [start for start, _ in offsets], [stop for _, stop in offsets]

        def overlap(span: Span, floor: int = 0) -> Span:
            first = max(floor, bisect_right(stops, span[0]))
            return first, max(first, bisect_left(starts, span[1]))

        token_spans: list[Span] = []
        for span in spans:  # a token that straddles two documents goes to the first
            token_spans.append(overlap(span, token_spans[-1][1] if token_spans else 0))
        return Prompt(text, ids, token_spans, overlap(question))

    def plain(self, text: str) -> list[int]:
        """The ids of bare text: no chat format, no BOS and no control token."""
        return self._tokenise(text, [(0, len(text))])[0]

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._backend.decode(list(ids), skip_special_tokens=True))

    def reply(self, ids: Sequence[int], prompt: Prompt, arriving: bool = False) -> str | None:
        """The final answer in the `ids` that followed `prompt`, or None while the model reasons.

        With `arriving`, what may be the start of a mark is held back, as a stream needs.
        """
        # Only the template's own text can open the reasoning: a document may quote any mark.
        tails = [tail for _, tail in tuple(self._frames.values()) if prompt.text.endswith(tail)]
        opened = any(final_answer(tail) is None for tail in tails)
        marked = self._backend.decode(list(ids), skip_special_tokens=False)
        text = (answer_so_far if arriving else final_answer)(marked, opened)
        if text is None:
            return None
        for number in self._special.keys() & set(ids):
            text = text.replace(self._special[number], "")
        return text.strip()

    def _frame(self, system: bool) -> tuple[str, str]:
        """What stands before and after the user's text."""
        if not self.chat:
            return self._bos + (f"{_SYSTEM}\n\n" if system else ""), self._eos
        if system not in self._frames:
            turns = [("system", _SYSTEM)] * system + [("user", _USER)]
            text = self._render(turns)
            if _USER not in text:  # the template of a model that also takes images may want parts
                text = self._render([(who, [{"type": "text", "text": t}]) for who, t in turns])
            head, found, tail = text.partition(_USER)
            if system and _SYSTEM not in head:
                raise InputError(
                    "This model's chat template takes no system prompt. "
                    "Put that text at the start of the template instead."
                )
            if not found:
                raise ModelError("This model's chat template cannot format a user's message.")
            self._frames[system] = head, tail
        return self._frames[system]

    def _render(self, turns: Sequence[tuple[str, Any]]) -> str:
        """Empty if the chat template rejects the turns."""
        try:
            text: str = self.tokenizer.apply_chat_template(
                [{"role": role, "content": content} for role, content in turns],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
                chat_template=_TODAY.sub(
                    lambda call: repr(_DATE.strftime(call[2])), self.tokenizer.get_chat_template()
                ),
            )
        except (TemplateError, TypeError):
            return ""
        return text

    def _tokenise(self, text: str, quoted: Sequence[Span]) -> tuple[list[int], list[Span]]:
        """Ids and offsets, with control tokens inside `quoted` spelled out as ordinary text."""
        encoding = self._backend.encode(text, add_special_tokens=False)
        ids, offsets = encoding.ids, encoding.offsets
        controls = [place for place, token in enumerate(ids) if token in self._control]
        genuine = [
            place
            for place in controls
            if not any(a <= offsets[place][0] and offsets[place][1] <= b for a, b in quoted)
        ]
        if len(genuine) == len(controls):
            return ids, offsets
        # A tokenizer splits at control tokens first, so the pieces between them stand alone.
        safe_ids: list[int] = []
        safe_offsets: list[Span] = []
        start = 0
        for place in [*genuine, None]:
            stop = len(text) if place is None else offsets[place][0]
            piece = self._without_controls.encode(text[start:stop], add_special_tokens=False)
            safe_ids += piece.ids
            safe_offsets += [(start + a, start + b) for a, b in piece.offsets]
            if place is not None:
                safe_ids.append(ids[place])
                safe_offsets.append(offsets[place])
                start = offsets[place][1]
        return safe_ids, safe_offsets

    @cached_property
    def _without_controls(self) -> Tokenizer:
        definition = json.loads(self._backend.to_str())
        return Tokenizer.from_str(json.dumps({**definition, "added_tokens": []}))
