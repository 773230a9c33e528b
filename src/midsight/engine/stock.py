"""The stock path: a model that the fast engine would get wrong, run by transformers' own code.

Each prompt is a pass of its own. Nothing is padded, since padding changes a recurrent state.
"""

import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from threading import RLock
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor, nn
from transformers import GenerationConfig, LogitsProcessorList

from midsight.core.cancel import raise_if_cancelled
from midsight.core.errors import InputError, ModelError
from midsight.core.model import Need, Query, Reading
from midsight.engine import cpu
from midsight.engine.decoding import Generation
from midsight.engine.design import local_window, text_config
from midsight.engine.loading import enough_memory
from midsight.engine.network import Network, blocks_of, to_array, view_of
from midsight.engine.recording import Recorder
from midsight.engine.threads import on_free_cores
from midsight.engine.workspace import Workspace, check_window, log_probabilities_of

# What a checkpoint needs to start decoding. Its penalties and its sampling are left behind.
_KEPT = ("use_cache", "bos_token_id", "pad_token_id", "decoder_start_token_id")


class _Finished(Exception):
    """Leaves `generate`."""


def blocks_if_any(model: Any) -> list[nn.Module]:
    try:
        return list(blocks_of(model))
    except (ModelError, AttributeError):
        return []


class StockNetwork(Network):
    """A view of a model that cannot run packed sequences, for the `reason` given."""

    def __init__(self, model: Any, private: bool, reason: str) -> None:
        self.reason = reason
        self.config = text_config(model.config)
        if getattr(self.config, "rescale_every", 0) and not private:
            model = copy.deepcopy(model)  # RWKV divides its own weights at its first pass
        self.model = view_of(model, self.config._attn_implementation)
        kept = {name: getattr(model.generation_config, name, None) for name in _KEPT}
        if model.config.is_encoder_decoder:
            kept["forced_bos_token_id"] = model.generation_config.forced_bos_token_id
        self.model.generation_config = GenerationConfig(do_sample=False, **kept)
        self.device, self.dtype = self.model.device, self.model.dtype
        self.layers = getattr(self.config, "num_hidden_layers", 0)
        self.heads = getattr(self.config, "num_attention_heads", 0)
        self._turn = RLock()  # some families keep their state on the modules
        cpu.speed_up(self.model, private=False)

    def forward(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(f"This needs {Need.FAST.value}, which cannot run a model {self.reason}.")

    @cached_property
    def attending(self) -> dict[int, int | None]:
        """The layers whose attention can be read, and how far back each one sees."""
        recorder = self.record(Query(range(3, 11), (7, 8), ()))
        return {layer: local_window(self.config, layer) for layer in recorder.layers}

    def generate(
        self,
        generation: Generation,
        max_new_tokens: int,
        is_finished: Callable[[Generation], bool],
        states: bool = False,
    ) -> None:
        """Fill in `generation` by greedy `generate`. `is_finished` sees each new token."""
        kept: list[Tensor] = []

        def take(_: Tensor, logits: Tensor) -> Tensor:
            if states and not generation.ids:
                generation.states = to_array(torch.cat(kept))
            generation.ids.append(int(logits[0].argmax()))
            generation.log_probability += float(to_array(logits[0].log_softmax(-1).max()))
            generation.finished = is_finished(generation)
            if generation.finished:
                raise _Finished
            return logits

        def keep(_: int, hidden: Tensor) -> None:
            if states and not generation.ids:
                kept.append(hidden[0, -1:].to(self.device, copy=True))

        with self._pass(self.model, keep), suppress(_Finished):
            self.model.generate(
                **self._inputs(generation.prompt.ids),
                max_new_tokens=max_new_tokens,
                logits_processor=LogitsProcessorList([take]),
            )

    def logits(self, ids: Sequence[int], rows: int) -> Tensor:
        """[rows, vocabulary], for the last rows."""
        with self._pass(self.model):
            return self._run(self.model, ids, rows)

    def states(self, ids: Sequence[int]) -> Tensor:
        kept: list[Tensor] = []
        with self._pass(self.model, lambda _, hidden: kept.append(hidden.to("cpu", copy=True))):
            self._run(self.model, ids, 1)
        return torch.cat(kept)

    def record(self, query: Query) -> Recorder:
        recorder = Recorder(query, self.layers)
        with self._pass(self._fused, recorder.leave_block), recorder:
            self._run(self._fused, query.ids[: query.rows[1]], 1)
        return recorder

    @cached_property
    def _fused(self) -> Any:
        """The model on torch's fused attention, if that leaves out nothing that it does."""
        if not self.model._supports_sdpa or getattr(self.config, "attn_logit_softcapping", None):
            raise ModelError("The model does not run on torch's fused attention.")
        with self._turn:
            return view_of(self.model, "sdpa")

    @contextmanager
    def _pass(
        self, model: Any, after_block: Callable[[int, Tensor], None] | None = None
    ) -> Iterator[None]:
        """Take a turn. `after_block` gets each block's number and output."""

        def hook(block: nn.Module, _: Any, output: Any) -> None:
            raise_if_cancelled()
            if after_block and block is not model:
                after_block(blocks.index(block), output[0] if isinstance(output, tuple) else output)

        blocks = blocks_if_any(model)
        with self._turn, torch.inference_mode(), enough_memory(), ExitStack() as hooks:
            for module in (*blocks, model):
                hooks.enter_context(module.register_forward_hook(hook))
            with on_free_cores():
                yield

    def _inputs(self, ids: Sequence[int]) -> dict[str, Tensor]:
        tokens = torch.tensor([list(ids)], device=self.device)
        return {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}

    def _run(self, model: Any, ids: Sequence[int], rows: int) -> Tensor:
        if model.config.is_encoder_decoder:
            raise ModelError("An encoder and a decoder do not read one sequence.")
        wanted = {"use_cache": False, "logits_to_keep": rows}
        taken = wanted.keys() & inspect.signature(model.forward).parameters
        output = model(**self._inputs(ids), **{name: wanted[name] for name in taken})
        logits: Tensor = output.logits[0, -rows:]
        return logits


class StockWorkspace(Workspace):
    """The same work as in any workspace, with nothing kept from one prompt to the next."""

    network: StockNetwork

    def __init__(self, network: StockNetwork, window: int | None) -> None:
        self.network, self.window, self.scaling = network, window, None

    @contextmanager
    def scratch(self) -> Iterator[None]:
        yield

    def prefill(self, *_: Any, **__: Any) -> NoReturn:
        self.network.forward()

    def read(self, queries: Sequence[Query]) -> list[Reading]:
        """A layer with no attention reads as zeros."""
        for query in queries:
            check_window(len(query.ids), self.window)
        return [self.network.record(query).reading() for query in queries]

    def log_probabilities(
        self,
        sequences: Sequence[Sequence[int]],
        targets: Sequence[Sequence[int] | Sequence[Sequence[int]]],
    ) -> list[np.ndarray]:
        result = []
        for ids, target in zip(sequences, targets, strict=True):
            check_window(len(ids), self.window)
            result.append(log_probabilities_of(self.network.logits(ids, len(target)), target))
        return result

    def states(self, ids: Sequence[int]) -> np.ndarray:
        check_window(len(ids), self.window)
        return to_array(self.network.states(ids))
