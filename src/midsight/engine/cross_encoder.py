"""A Hugging Face cross-encoder, loaded once for each process."""

from collections.abc import Sequence
from functools import lru_cache
from threading import Lock

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from midsight.core.cancel import raise_if_cancelled
from midsight.core.errors import PromptTooLong
from midsight.engine import cpu
from midsight.engine.loading import choose_device, loading
from midsight.engine.network import to_array

_loading = Lock()


class CrossEncoderModel:
    def __init__(self, name: str, device: str | None) -> None:
        place = choose_device(device)
        with loading(name):
            self._tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model, report = AutoModelForSequenceClassification.from_pretrained(
                name,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
            if report["missing_keys"]:
                raise ValueError("it is not a cross-encoder, since it has no scoring head.")
        self._model = model.to(place)
        cpu.speed_up(model, private=True)
        self._window = min(self._tokenizer.model_max_length, model.config.max_position_embeddings)
        self._batch_tokens = 768 if place.type == "cpu" else 32_768
        self._lock = Lock()

    def reads_whole(self, question: str, texts: Sequence[str]) -> bool:
        with self._lock:
            pairs = self._tokenizer(
                [question] * len(texts), list(texts), split_special_tokens=True, verbose=False
            )
        return max(map(len, pairs.input_ids)) <= self._window

    @torch.inference_mode()
    def score(self, question: str, texts: Sequence[str]) -> tuple[np.ndarray, tuple[int, ...]]:
        """The logit of each text, and the places of the texts that had to be cut."""
        with self._lock:
            asked = self._tokenizer(question, split_special_tokens=True, verbose=False).input_ids
            if len(asked) + 8 > self._window:
                raise PromptTooLong(
                    f"The question has {len(asked):,} tokens, and the cross-encoder's window is "
                    f"{self._window}. Shorten it, or use the scorer heads."
                )
            pairs = self._tokenizer(
                [question] * len(texts),
                list(texts),
                truncation="only_second",
                max_length=self._window,
                split_special_tokens=True,
            )
            values = np.zeros(len(texts))
            # Batches of similar length waste little on padding, whatever the caller's order.
            waiting = sorted(range(len(texts)), key=lambda i: (-len(pairs.input_ids[i]), texts[i]))
            while waiting:
                raise_if_cancelled()
                count = max(1, self._batch_tokens // len(pairs.input_ids[waiting[0]]))
                batch, waiting = waiting[:count], waiting[count:]
                inputs = self._tokenizer.pad(
                    {name: [rows[i] for i in batch] for name, rows in pairs.items()},
                    return_tensors="pt",
                )
                logits = to_array(self._model(**inputs.to(self._model.device)).logits)
                values[batch] = logits[:, -1] - (logits[:, 0] if logits.shape[1] > 1 else 0)
        return values, tuple(i for i, pair in enumerate(pairs.encodings) if pair.overflowing)


_cached = lru_cache(maxsize=4)(CrossEncoderModel)


def cross_encoder(name: str, device: str | None = None) -> CrossEncoderModel:
    with _loading:
        return _cached(name, device)
