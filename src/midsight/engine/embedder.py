"""What short phrases mean, by two small encoders.

They run in NumPy, because importing torch takes several times as long as the work.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError
from tokenizers import Tokenizer

from midsight.core.errors import ModelError

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
ENTAILER = "cross-encoder/nli-MiniLM2-L6-H768"
_LAYERS, _HEADS, _MOST_TOKENS = 6, 12, 64


def embed(texts: Sequence[str]) -> np.ndarray:
    """[texts, 384], of unit length."""
    states, real = _encoder(EMBEDDER, 0, 1e-12).states(texts)
    total = (states * real[..., None]).sum(1)
    return total / np.linalg.norm(total, axis=1, keepdims=True)


def entailment(pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """[pairs]: the probability that the second sentence follows from the first."""
    model = _encoder(ENTAILER, 2, 1e-5)
    pooled = np.tanh(model.dense(model.states(pairs)[0][:, 0], "classifier.dense"))
    return _softmax(model.dense(pooled, "classifier.out_proj"))[:, 1]


class _Encoder:
    """BERT or RoBERTa, which counts its positions from 2."""

    def __init__(self, name: str, first_position: int, epsilon: float) -> None:
        self._first, self._epsilon = first_position, epsilon
        self._tokenizer = Tokenizer.from_file(_file(name, "tokenizer.json"))
        self._tokenizer.enable_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        weights = _mapped(_file(name, "model.safetensors"))
        self._weights = {key.removeprefix("roberta."): value for key, value in weights.items()}

    def dense(self, x: np.ndarray, name: str) -> np.ndarray:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return np.tensordot(x, weight, (-1, -1)) + bias

    def _norm(self, x: np.ndarray, name: str) -> np.ndarray:
        weight, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        spread = np.sqrt(x.var(-1, keepdims=True) + self._epsilon)
        return (x - x.mean(-1, keepdims=True)) / spread * weight + bias

    def states(self, texts: Sequence[str | tuple[str, str]]) -> tuple[np.ndarray, np.ndarray]:
        """The last layer, [texts, tokens, hidden], and which tokens are not padding."""
        encoded = self._tokenizer.encode_batch(list(texts))
        ids = np.array([text.ids for text in encoded])
        real = np.array([text.attention_mask for text in encoded], bool)
        word, position, kind = (
            self._weights[f"embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        )
        x = word[ids] + position[np.arange(ids.shape[1]) + self._first] + kind[0]
        x, heads = self._norm(x, "embeddings"), (*ids.shape, _HEADS, -1)
        for layer in (f"encoder.layer.{number}" for number in range(_LAYERS)):
            q, k, v = (  # [texts, heads, tokens, hidden / heads]
                self.dense(x, f"{layer}.attention.self.{part}").reshape(heads).swapaxes(1, 2)
                for part in ("query", "key", "value")
            )
            logits = np.where(real[:, None, None], q @ k.mT / q.shape[-1] ** 0.5, -np.inf)
            mixed = (_softmax(logits) @ v).swapaxes(1, 2).reshape(x.shape)
            out = f"{layer}.attention.output"
            x = self._norm(x + self.dense(mixed, f"{out}.dense"), out)
            wide = self.dense(x, f"{layer}.intermediate.dense")
            wide *= (1 + np.tanh(0.7978846 * wide * (1 + 0.044715 * wide * wide))) / 2  # GELU
            x = self._norm(x + self.dense(wide, f"{layer}.output.dense"), f"{layer}.output")
        return x, real


_encoder = cache(_Encoder)


def _mapped(path: str) -> dict[str, np.ndarray]:
    """A safetensors file's floats, in place. The library's own loader copies every tensor."""
    raw = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    weights = {}
    for name, tensor in json.loads(raw[8:start].tobytes()).items():
        if tensor.get("dtype") == "F32":
            floats = raw[start:][slice(*tensor["data_offsets"])].view("<f4")
            weights[name] = np.require(floats.reshape(tensor["shape"]), requirements="A")
    return weights


def _softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def _file(model: str, name: str) -> str:
    with suppress(LocalEntryNotFoundError):
        return hf_hub_download(model, name, local_files_only=True)
    try:
        return hf_hub_download(model, name)
    except OSError as error:
        raise ModelError(f"Cannot fetch {model}. When online, run: hf download {model}") from error
