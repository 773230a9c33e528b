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
from midsight.engine.threads import on_free_cores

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

    def has_words_for(self, question: str) -> bool:
        """False if its vocabulary leaves a quarter of the letters unknown or spelled one by one."""
        with self._lock:
            found = self._tokenizer(question, add_special_tokens=False, verbose=False)
        spelled = sum(
            sum(map(str.isalpha, question[start:stop]))
            for token, (start, stop) in zip(found.tokens(), found.encodings[0].offsets, strict=True)
            if token == self._tokenizer.unk_token or not token.isascii()
        )
        return 4 * spelled <= sum(map(str.isalpha, question))

    def has_room_after(self, question: str) -> bool:
        with self._lock:
            asked = self._tokenizer(question, split_special_tokens=True, verbose=False).input_ids
        return 2 * len(asked) <= self._window

    @torch.inference_mode()
    def score(
        self, question: str, texts: Sequence[str], whole: bool = False
    ) -> tuple[np.ndarray, tuple[int, ...]]:
        """The logit of each text, and the places of the texts that had to be cut.

        With `whole`, a long text is read in overlapping passages, and its best one counts.
        """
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
                return_overflowing_tokens=whole,
                stride=whole * self._window // 8,
            )
            owners = pairs.pop("overflow_to_sample_mapping", range(len(texts)))
            ids, values = pairs.input_ids, np.full(len(texts), -np.inf)
            # Batches of similar length waste little on padding, whatever the caller's order.
            waiting = sorted(range(len(ids)), key=lambda i: (-len(ids[i]), ids[i]))
            while waiting:
                raise_if_cancelled()
                count = max(1, self._batch_tokens // len(ids[waiting[0]]))
                batch, waiting = waiting[:count], waiting[count:]
                inputs = self._tokenizer.pad(
                    {name: [rows[i] for i in batch] for name, rows in pairs.items()},
                    return_tensors="pt",
                )
                with on_free_cores():
                    logits = to_array(self._model(**inputs.to(self._model.device)).logits)
                found = logits[:, -1] - (logits[:, 0] if logits.shape[1] > 1 else 0)
                np.maximum.at(values, [owners[i] for i in batch], found)
        cut = (place for place, pair in enumerate(pairs.encodings) if pair.overflowing)
        return values, () if whole else tuple(cut)


_cached = lru_cache(maxsize=4)(CrossEncoderModel)


def cross_encoder(name: str, device: str | None = None) -> CrossEncoderModel:
    with _loading:
        return _cached(name, device)
