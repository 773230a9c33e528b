"""What is established about a model at load: that the engine gets it right, and which one it is."""

import hashlib
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from midsight.core.errors import MidsightError, ModelError
from midsight.engine.loading import enough_memory
from midsight.engine.network import Network, blocks_of, to_array, view_of
from midsight.engine.workspace import Workspace

_SAMPLES = 4096


def checked_network(model: Any, private: bool) -> Network:
    """The engine's view of `model`, once it has matched eager attention on a few tokens."""
    try:
        with enough_memory():
            network = Network(model, private)
            problem = _problem(model, network)
    except MidsightError:
        raise
    except Exception as error:  # a model with another design can fail in any way
        problem = f"it does not run on a registered attention function ({error!r})"
    if problem:
        raise ModelError(
            f"{type(model).__name__} ({model.config.model_type}) is not supported: {problem}. Use "
            "Llama, Mistral, Qwen or Gemma, for example, or serve this one and pass --base-url."
        )
    return network


@torch.inference_mode()
def _problem(model: Any, network: Network) -> str | None:
    if getattr(network.config, "attention_chunk_size", None):
        return "it attends in fixed chunks"
    vocabulary = network.config.vocab_size
    ids = torch.randint(vocabulary, (2, 8), generator=torch.Generator().manual_seed(0))
    ids[1, :3] = ids[0, :3]  # a shared prefix, two branches, and rows behind a cache
    logits = view_of(model, "eager")(ids.to(network.device), use_cache=False).logits[:, -2:]
    expected = to_array(logits.float().log_softmax(-1))
    sample = slice(None, None, max(1, vocabulary // _SAMPLES))
    tokens = [list(range(vocabulary))[sample]] * 2
    found = Workspace(network, None, None).log_probabilities(ids.tolist(), [tokens, tokens])
    if len(network.windows) != network.layers:
        return f"only {len(network.windows)} of its {network.layers} layers use standard attention"
    error = abs(expected[..., sample] - found).mean() / max(expected.std(), 1e-3)
    if error > (1e-3 if network.dtype == torch.float32 else 0.2):
        return "its output differs from that of eager attention"
    return None


def fingerprint(model: Any) -> str:
    """Hashes of a sample of every weight: those outside the blocks, then each block's.

    It is the same in float32 and bfloat16. A model loaded with fewer layers gives a prefix of it.
    """
    blocks = blocks_of(model)
    inside = {id(weight) for weight in blocks.parameters()}
    outside = [weight for weight in model.parameters() if id(weight) not in inside]
    return "-".join([_digest(outside), *(_digest(block.parameters()) for block in blocks)])


def _digest(weights: Iterable[Tensor]) -> str:
    digest = hashlib.blake2b(digest_size=4)
    for weight in weights:
        if not weight.is_meta:  # an offloaded weight has no values to read
            flat = weight.detach().flatten()
            sample = flat[:: len(flat) // _SAMPLES | 1].bfloat16().half()
            digest.update(sample.cpu().numpy().tobytes())
    return digest.hexdigest()
