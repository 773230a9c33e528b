"""What is established about a model at load: which path gets it right, and which one it is."""

import hashlib
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from midsight.core.errors import Cancelled, ModelError
from midsight.core.model import Need, Query, Request
from midsight.core.prompt import Message, Prompt
from midsight.engine.decoding import Generation
from midsight.engine.design import other_layers, text_config
from midsight.engine.loading import OutOfMemory, enough_memory
from midsight.engine.network import Network, to_array, view_of
from midsight.engine.stock import StockNetwork, blocks_if_any
from midsight.engine.workspace import Workspace

_SAMPLES = 4096
_IDS = list(range(3, 11))
_QUERY = Query(_IDS, (7, 8), [(0, 4)])


def checked_network(model: Any, private: bool) -> Network:
    """The fast view of `model` if it matches eager attention on a few tokens, else a stock one."""
    reason = _by_design(model)
    if reason is None:
        try:
            with enough_memory():
                network = Network(model, private)
                reason = _by_trial(model, network)
            if reason is None:
                return network
            del network
        except (OutOfMemory, Cancelled):
            raise
        except Exception:  # a model with another design can fail in any way
            reason = "that does not run on a registered attention function"
    try:
        stock = StockNetwork(model, private, reason)
        trial = Generation(Prompt("", _IDS, [], (0, 0)), Request(Message("", None)))
        stock.generate(trial, 2, lambda _: False)
    except (ModelError, Cancelled):
        raise
    except Exception as error:
        raise ModelError(
            f"{type(model).__name__} ({model.config.model_type}) is not supported: stock "
            f"`generate` fails on plain text ({error!r:.200}). Use a model that works on text."
        ) from error
    return stock


def provides(workspace: Workspace, need: Need) -> bool:
    """Whether the model gives what is needed, by a trial on a few tokens."""
    network = workspace.network
    if need is not Need.STATES and not isinstance(network, StockNetwork):
        return True  # it was tried at load
    trials: dict[Need, Callable[[], object]] = {
        Need.FAST: lambda: False,
        Need.ATTENTION: lambda: workspace.read([_QUERY]) and blocks_if_any(network.model),
        Need.LIKELIHOODS: lambda: workspace.log_probabilities([_IDS], [_IDS[:2]]),
        Need.STATES: lambda: (
            workspace.states(_IDS).shape == (network.layers, len(_IDS), network.config.hidden_size)
        ),
    }
    try:
        return bool(trials[need]())
    except (OutOfMemory, Cancelled):
        raise
    except Exception:
        return False


def _by_design(model: Any) -> str | None:
    """What a trial could miss: it may show only in a long prompt, or hide in bfloat16's noise."""
    if model.config.is_encoder_decoder:
        return "with an encoder"
    config = text_config(model.config)
    if kinds := other_layers(config):
        return f"with layers of the kind {', '.join(kinds)}"
    if getattr(config, "attention_chunk_size", None):
        return "that attends in fixed chunks"
    modules = (module for block in blocks_if_any(model) for module in block.modules())
    if any(isinstance(module, nn.Conv1d) for module in modules) or hasattr(config, "rescale_every"):
        return "with recurrent or convolutional layers"
    return None


@torch.inference_mode()
def _by_trial(model: Any, network: Network) -> str | None:
    vocabulary = network.config.vocab_size
    ids = torch.randint(vocabulary, (2, 8), generator=torch.Generator().manual_seed(0))
    ids[1, :3] = ids[0, :3]  # a shared prefix, two branches, and rows behind a cache
    logits = view_of(model, "eager")(ids.to(network.device), use_cache=False).logits[:, -2:]
    expected = to_array(logits.float().log_softmax(-1))
    sample = slice(None, None, max(1, vocabulary // _SAMPLES))
    tokens = [list(range(vocabulary))[sample]] * 2
    found = Workspace(network, None, None).log_probabilities(ids.tolist(), [tokens, tokens])
    if len(network.windows) != network.layers:
        return f"with {len(network.windows)} standard attention steps in {network.layers} layers"
    error = abs(expected[..., sample] - found).mean() / max(expected.std(), 1e-3)
    if error > (1e-3 if network.dtype == torch.float32 else 0.2):
        return "whose output on packed sequences differs from its own"
    Workspace(network, None, None).read([_QUERY])  # fails if the layers differ in their heads
    return None


def fingerprint(model: Any) -> str:
    """Hashes of a sample of every weight: those outside the blocks, then each block's.

    It is the same in float32 and bfloat16. A model loaded with fewer layers gives a prefix of it.
    """
    blocks = blocks_if_any(model)
    inside = {id(weight) for block in blocks for weight in block.parameters()}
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
