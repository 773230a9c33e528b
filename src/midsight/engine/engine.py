"""The local model: prompts in; replies, attention and hidden states out."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from midsight.core.errors import InputError
from midsight.core.model import Reply, Request, Scaling
from midsight.engine.apart import begin_apart
from midsight.engine.checks import checked_network, fingerprint
from midsight.engine.decoding import Generation, decode
from midsight.engine.isolated import IsolatedDocuments
from midsight.engine.loading import ALL_LAYERS
from midsight.engine.tokens import Tokens
from midsight.engine.workspace import Workspace
from midsight.text.reasoning import UNFINISHED

_BATCH = 32


class Engine:
    """A stock causal language model behind the registered attention function. Thread-safe.

    `name` is given for a model that was loaded for the engine alone.
    """

    def __init__(
        self, model: Any, tokenizer: Any, name: str | None = None, cache_bytes: int = 0
    ) -> None:
        self.name: str = name or model.name_or_path or type(model).__name__
        self.network = checked_network(model, private=name is not None)
        self.tokens = Tokens(tokenizer)
        self.layers, self.heads = self.network.layers, self.network.heads
        self.all_layers: int = getattr(self.network.config, ALL_LAYERS, self.layers)
        """More than `layers` where only the first ones were loaded."""
        self.hidden_size: int = self.network.config.hidden_size
        self.window = _window(self.network.config)
        self.isolated = IsolatedDocuments(self.network, self.window, cache_bytes)
        # Only the stop ids: a checkpoint's repetition penalty would punish copying an answer.
        stops = model.generation_config.eos_token_id
        self._stops = {tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])}

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.network.model)

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "fingerprint": self.fingerprint,
            "device": self.network.device.type,
            "dtype": str(self.network.dtype).removeprefix("torch."),
        }

    def seeing_layers(self, length: int) -> list[int]:
        """Layers whose last row sees all of `length` tokens; local ones would fake a recency bias.

        Where no layer does, the blindness is the model's own and every layer counts.
        """
        windows = enumerate(self.network.windows)
        seeing = [layer for layer, size in windows if size is None or size >= length]
        return seeing or list(range(self.layers))

    def workspace(self, scaling: Scaling | None = None) -> Workspace:
        """A place in which prompts share their prefixes. With `scaling`, its rows are edited."""
        if scaling and not 0 <= scaling.channel < self.hidden_size:
            raise InputError(f"The channel must lie between 0 and {self.hidden_size - 1}.")
        return Workspace(self.network, self.window, scaling)

    def log_probabilities(
        self, sequences: Sequence[Sequence[int]], targets: Sequence[Any]
    ) -> list[np.ndarray]:
        """As `Workspace.log_probabilities`, a batch at a time so that memory stays bounded."""
        return [
            found
            for start in range(0, len(sequences), _BATCH)
            for found in self.workspace().log_probabilities(
                sequences[start : start + _BATCH], targets[start : start + _BATCH]
            )
        ]

    def complete(
        self,
        requests: Sequence[Request],
        max_new_tokens: int,
        *,
        on_text: Callable[[str], None] | None = None,
        workspace: Workspace | None = None,
        states: bool = False,
    ) -> list[Reply]:
        """Greedy replies, decoded as one batch. Equal requests are decoded once."""
        generations: dict[Request, Generation] = {}
        sent = ""
        for place, batch in self._batches(list(dict.fromkeys(requests)), workspace):
            generations |= batch
            for _ in decode(place, list(batch.values()), max_new_tokens, self._is_finished, states):
                if on_text and requests[0] in batch:
                    # A character split over two tokens decodes as U+FFFD until it is whole.
                    text = (self._text(batch[requests[0]], arriving=True) or "").rstrip("\ufffd")
                    if len(text) > len(sent):
                        on_text(text[len(sent) :])
                        sent = text
        replies = [self._reply(generations[request]) for request in requests]
        if on_text and len(replies[0].text) > len(sent):
            on_text(replies[0].text[len(sent) :])
        return replies

    def _batches(
        self, requests: Sequence[Request], workspace: Workspace | None
    ) -> Iterator[tuple[Workspace, dict[Request, Generation]]]:
        """The requests that can be decoded together, each group with the place for its keys."""
        joint = {r: Generation(self.tokens.encode(r.message), r) for r in requests if not r.apart}
        # Scaled keys are stored beside the plain ones, so unscaled requests can join any batch.
        scalings = list(dict.fromkeys(request.scaling for request in joint))
        scalings = [scaling for scaling in scalings if scaling] or scalings
        for scaling in scalings:
            batch = {r: g for r, g in joint.items() if (r.scaling or scalings[0]) == scaling}
            yield workspace if workspace and not scaling else self.workspace(scaling), batch
        for request in requests:
            if request.apart:
                place = self.workspace()
                place.memory, generation = begin_apart(self.isolated, self.tokens, request)
                yield place, {request: generation}

    def _is_finished(self, generation: Generation) -> bool:
        ids, stop = generation.ids, generation.request.stop
        if ids[-1] in self._stops or (stop and stop(self._text(generation) or "")):
            return True
        # A base model has no end of turn, so its answer ends with its first line.
        return not self.tokens.chat and "\n" in self.tokens.decode(ids).lstrip()

    def _text(self, generation: Generation, arriving: bool = False) -> str | None:
        """The answer so far, without any reasoning. None while that goes on."""
        ids = [token for token in generation.ids if token not in self._stops]
        text = self.tokens.reply(ids, generation.prompt, arriving)
        return text if self.tokens.chat or text is None else text.partition("\n")[0].rstrip()

    def _reply(self, generation: Generation) -> Reply:
        text = self._text(generation)
        return Reply(
            text or "",
            finished=generation.finished and text is not None,
            failure=UNFINISHED if text is None else None,
            prompt_tokens=len(generation.prompt.ids),
            completion_tokens=len(generation.ids),
            log_probability=generation.log_probability,
            states=generation.states,
        )


def _window(config: Any) -> int | None:
    """How many positions the engine may use."""
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        # Past this length every key is rotated differently, so no prefix could be shared.
        return int(rope["original_max_position_embeddings"])
    return getattr(config, "max_position_embeddings", None)
