"""Choose a device and a dtype, and load a model by id or from a folder."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoTokenizer
from transformers.models.auto import modeling_auto
from transformers.utils import cached_file, is_accelerate_available, logging

from midsight.core.errors import InputError, ModelError
from midsight.engine.cpu import fast_bfloat16
from midsight.engine.design import can_cut, text_config

ALL_LAYERS = "midsight_all_layers"
DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


class OutOfMemory(ModelError):
    """The accelerator is full, which says nothing about the model's design."""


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
        elif device.type == "mps":
            native = torch.backends.mps.is_macos_or_newer(14, 0)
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
    except OutOfMemory:
        raise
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
        raise OutOfMemory(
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
    # Transformers puts each weight straight on a device only where accelerate is installed.
    if device_map is None and place.type != "cpu" and is_accelerate_available():
        device_map = {"": torch.empty(0, device=place).device}
    with loading(name), enough_memory():
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        text = text_config(config)
        if layers and can_cut(text):
            _cut(text, layers(text.num_hidden_layers))
        model, report = auto_class(config).from_pretrained(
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
        if config.sub_configs and not tokenizer.chat_template:
            tokenizer.chat_template = _processor_template(name)
        return (model if device_map else model.to(place)), tokenizer


def auto_class(config: Any) -> Any:
    """The class that generates text from this checkpoint, without its other towers if it can."""
    kinds = [
        modeling_auto.AutoModelForCausalLM,
        modeling_auto.AutoModelForImageTextToText,
        modeling_auto.AutoModelForSeq2SeqLM,
        modeling_auto.AutoModelForMultimodalLM,
    ]
    if config.is_encoder_decoder:  # as a causal model, BART would load its decoder alone
        kinds.insert(0, modeling_auto.AutoModelForSeq2SeqLM)
    for kind in kinds:
        if type(config) in kind._model_mapping:
            return kind
    raise ValueError(f"transformers cannot generate text with a {config.model_type} model.")


def _cut(config: Any, count: int) -> None:
    if count < config.num_hidden_layers:
        setattr(config, ALL_LAYERS, config.num_hidden_layers)
        config.num_hidden_layers = count
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[:count]


def _processor_template(name: str) -> str | None:
    """A checkpoint with a vision tower may keep its chat template where no tokenizer looks."""
    path = cached_file(name, "chat_template.json", _raise_exceptions_for_missing_entries=False)
    return json.loads(Path(path).read_bytes())["chat_template"] if path else None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
