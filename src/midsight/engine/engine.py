"""The local model: prompts in; replies, attention and hidden states out."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from midsight.core.errors import InputError
from midsight.core.model import Need, Reply, Request, Scaling
from midsight.engine import design
from midsight.engine.apart import begin_apart
from midsight.engine.checks import checked_network, fingerprint, provides
from midsight.engine.decoding import Generation, decode
from midsight.engine.isolated import IsolatedDocuments
from midsight.engine.loading import ALL_LAYERS
from midsight.engine.stock import StockNetwork, StockWorkspace
from midsight.engine.tokens import Tokens
from midsight.engine.workspace import Workspace, check_window
from midsight.text.reasoning import UNFINISHED

_BATCH = 32


class Engine:
    """Any model that transformers can generate text with. Thread-safe.

    It runs behind the registered attention function (the fast path) or, where that would be wrong,
    on stock `generate`.
    `name` is given for a model that was loaded for the engine alone.
    """

    def __init__(
        self, model: Any, tokenizer: Any, name: str | None = None, cache_bytes: int = 0
    ) -> None:
        self.name: str = name or model.name_or_path or type(model).__name__
        self.network = checked_network(model, private=name is not None)
        self._stock = self.network if isinstance(self.network, StockNetwork) else None
        self.path: Literal["fast", "stock"] = "stock" if self._stock else "fast"
        self._provides: dict[Need, bool] = {}
        self.tokens = Tokens(tokenizer, closed=model.config.is_encoder_decoder)
        self.layers, self.heads = self.network.layers, self.network.heads
        self.all_layers: int = getattr(self.network.config, ALL_LAYERS, self.layers)
        """More than `layers` where only the first ones were loaded."""
        self.hidden_size: int = getattr(self.network.config, "hidden_size", 0)
        self.window = design.window(self.network.config, shares_prefixes=not self._stock)
        self.isolated = IsolatedDocuments(self.network, self.window, cache_bytes)
        # Only the stop ids: a checkpoint's repetition penalty would punish copying an answer.
        stops = model.generation_config.eos_token_id
        self._stops = {tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])}
        if self._stock:
            logging.getLogger("midsight").warning(
                "%s runs on stock `generate`, with the fixes that need no attention: the fast "
                "engine cannot run a model %s.",
                self.name,
                self._stock.reason,
            )

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.network.model)

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "fingerprint": self.fingerprint,
            "device": self.network.device.type,
            "dtype": str(self.network.dtype).removeprefix("torch."),
            # Stored runs of the fast path have no such key, and must keep their identity.
            **({"path": self.path} if self._stock else {}),
        }

    def lacks(self, need: Need) -> str | None:
        """If the model does not give what is needed, the words that follow "it needs"."""
        if need not in self._provides:
            self._provides[need] = provides(self.workspace(), need)
        if self._provides[need]:
            return None
        if self._stock and need is Need.FAST:
            return f"{need.value}, which cannot run a model {self._stock.reason}"
        return f"{need.value}, which {self.name} does not have"

    def require(self, need: Need, user: str, cure: str = "Use another model.") -> None:
        """Refuse in one line what `user`, such as "The fix steer", cannot do on this model."""
        if lack := self.lacks(need):
            raise InputError(f"{user} needs {lack}. {cure}")

    def seeing_layers(self, length: int) -> list[int]:
        """Layers whose last row sees all of `length` tokens; local ones would fake a recency bias.

        Where no layer does, the blindness is the model's own and every layer counts.
        """
        windows = self._stock.attending if self._stock else dict(enumerate(self.network.windows))
        seeing = [layer for layer, size in windows.items() if size is None or size >= length]
        return seeing or list(windows)

    def workspace(self, scaling: Scaling | None = None) -> Workspace:
        """A place in which prompts share their prefixes. With `scaling`, its rows are edited."""
        if scaling:
            self.require(Need.FAST, "Scaling a channel")
        if self._stock:
            return StockWorkspace(self._stock, self.window)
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
        if any(request != Request(request.message, stop=request.stop) for request in requests):
            self.require(Need.FAST, "An edit inside the model")
        if states:
            self.require(Need.STATES, "This study")
        generations: dict[Request, Generation] = {}
        sent = ""

        def is_finished(generation: Generation) -> bool:
            nonlocal sent
            if on_text and generation is generations.get(requests[0]):
                # A character split over two tokens decodes as U+FFFD until it is whole.
                text = (self._text(generation, arriving=True) or "").rstrip("\ufffd")
                if len(text) > len(sent):
                    on_text(text[len(sent) :])
                    sent = text
            return self._is_finished(generation)

        for place, batch in self._batches(list(dict.fromkeys(requests)), workspace):
            generations |= batch
            self.decode(list(batch.values()), max_new_tokens, is_finished, place, states)
        replies = [self._reply(generations[request]) for request in requests]
        if on_text and len(replies[0].text) > len(sent):
            on_text(replies[0].text[len(sent) :])
        return replies

    def decode(
        self,
        generations: Sequence[Generation],
        max_new_tokens: int,
        is_finished: Callable[[Generation], bool],
        workspace: Workspace | None = None,
        states: bool = False,
    ) -> None:
        """Fill in `generations` greedily, on either path. `is_finished` sees each new token."""
        if not self._stock:
            place = workspace or self.workspace()
            list(decode(place, generations, max_new_tokens, is_finished, states))
            return
        for generation in generations:
            check_window(len(generation.prompt.ids), self.window, max_new_tokens)
        for generation in generations:
            self._stock.generate(generation, max_new_tokens, is_finished, states)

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
