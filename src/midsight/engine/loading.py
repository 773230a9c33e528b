"""Choose a device and a dtype, and load a model by id or from a folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from midsight.core.errors import InputError, ModelError
from midsight.engine.cpu import fast_bfloat16

ALL_LAYERS = "midsight_all_layers"
DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def choose_device(device: str | None) -> torch.device:
    if device in (None, "auto"):
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"The device {device!r} cannot be used ({_first_line(error)}). Try cpu, cuda or mps."
        ) from None


def choose_dtype(dtype: Any, device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively, else float32. float16 overflows."""
    if dtype in (None, "auto"):
        if device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = device.type == "cpu" and fast_bfloat16()
        return torch.bfloat16 if native else torch.float32
    name = str(dtype).removeprefix("torch.")
    if name not in DTYPES:
        raise InputError(f"Unknown dtype {dtype!r}. Choose from auto, {', '.join(DTYPES)}.")
    return DTYPES[name]


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Keep transformers quiet while it loads `name`, and turn its failures into one message."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # the hub, safetensors and transformers each have their own kinds
        raise ModelError(
            f"Cannot load the model {name!r}: {_first_line(error)} Give a Hugging Face id or a "
            "folder that holds its config, tokenizer and safetensors weights."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def enough_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise ModelError(
            "The GPU is out of memory. Use fewer or shorter documents, dtype bfloat16, "
            "or device_map auto to spread the model over several GPUs."
        ) from None


def load_pretrained(
    name: str,
    *,
    device: str | None = None,
    dtype: Any = None,
    device_map: Any = None,
    layers: Callable[[int], int] | None = None,
) -> tuple[Any, Any]:
    """A model and its tokenizer. `layers` says how many of its layers to load."""
    place = choose_device(device)
    precision = choose_dtype(dtype, place)
    with loading(name):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        text = config.get_text_config()
        if layers and (count := layers(text.num_hidden_layers)) < text.num_hidden_layers:
            setattr(text, ALL_LAYERS, text.num_hidden_layers)
            text.num_hidden_layers = count
            if getattr(text, "layer_types", None):
                text.layer_types = text.layer_types[:count]
        model, report = AutoModelForCausalLM.from_pretrained(
            name,
            config=config,
            dtype=precision,
            device_map=device_map,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
        if report["missing_keys"]:
            raise ValueError(f"it has no weights for {min(report['missing_keys'])}.")
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    with enough_memory():
        return (model if device_map else model.to(place)), tokenizer


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
