"""`midsight.load`: find a model, and the profile that goes with it."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from midsight.core.errors import InputError, ModelError
from midsight.core.model import Model
from midsight.core.profile import UNFITTED_SCORER, Profile, shipped_profiles
from midsight.core.prompt import TemplateLike
from midsight.reader import Reader
from midsight.scorers.best_passage import BestPassage
from midsight.scorers.head_features import default_depth

if TYPE_CHECKING:
    from midsight.engine.engine import Engine

DEFAULT_CACHE_BYTES = 512 << 20


def load(
    model: Any,
    tokenizer: Any = None,
    *,
    device: str | None = None,
    dtype: Any = None,
    device_map: Any = None,
    template: TemplateLike | None = None,
    system: str | None = None,
    max_new_tokens: int | None = None,
    profile: Profile | str | os.PathLike[str] | None = None,
    cache_bytes: int = DEFAULT_CACHE_BYTES,
    scoring_only: bool = False,
    base_url: str | None = None,
    scorer_model: str | None = None,
    **endpoint_options: Any,
) -> Reader:
    """A reader for a Hugging Face id, a folder, or a loaded model with its tokenizer.

    With `base_url`, `model` names a model on an OpenAI-compatible server, and `scorer_model` may
    name a local one to score for it. `profile` defaults to the one shipped for these weights.
    `cache_bytes` bounds the cache of documents' keys. `scoring_only` gives a reader that cannot
    answer, and loads only the layers that `heads` reads.
    """
    if isinstance(model, tuple):
        model, tokenizer = model
    if isinstance(model, os.PathLike):
        model = os.fspath(model)
    if base_url is None and (scorer_model or endpoint_options):
        name = min(endpoint_options, default="scorer_model")
        raise InputError(f"{name} is not an option for a local model. An endpoint needs base_url.")
    given = profile if isinstance(profile, Profile | None) else Profile.load(profile)
    placing = {"device": device, "dtype": dtype, "device_map": device_map}

    local = model if base_url is None else scorer_model
    layers = partial(_scoring_depth, local, given) if scoring_only else None
    engine = None if local is None else _engine(local, tokenizer, placing, layers, cache_bytes)
    answering: Model | None = engine
    if base_url is not None:
        from midsight.endpoint.endpoint import Endpoint

        answering = Endpoint(model, base_url, **endpoint_options)
    assert answering is not None

    recipe = None
    if isinstance(model, str) and tokenizer is None:
        recipe = {"model": model, **placing, "cache_bytes": cache_bytes, **endpoint_options}
        recipe |= {"base_url": base_url, "scorer_model": scorer_model}
    start = _profile(given, answering, engine)
    reader = Reader(None if scoring_only else answering, engine, start, recipe)
    reader = reader.with_prompt(template, system, max_new_tokens)
    if given and reader.template != given.template:
        raise InputError(
            "The profile was made for another template or system prompt. Leave those options out "
            "to use the profile's own, or run `midsight fit` with yours."
        )
    return reader


def _engine(
    model: Any,
    tokenizer: Any,
    placing: dict[str, Any],
    layers: Callable[[int], int] | None,
    cache_bytes: int,
) -> "Engine":
    from midsight.engine.engine import Engine
    from midsight.engine.loading import OutOfMemory, load_pretrained

    if isinstance(model, str):
        try:
            loaded, own = load_pretrained(model, layers=layers, **placing)
            return Engine(loaded, tokenizer or own, model, cache_bytes)
        except ModelError as error:
            if layers is None or isinstance(error, OutOfMemory):
                raise
        # In a few families the last layer is unlike the others, so the first ones cannot run alone.
        return _engine(model, tokenizer, placing, None, cache_bytes)
    if tokenizer is None or not hasattr(model, "config"):
        raise InputError("Pass a model's id or folder, or a loaded model and its tokenizer.")
    here = {"device": (str(model.device), model.device.type), "dtype": (str(model.dtype)[6:],)}
    for name, wanted in placing.items():
        if str(wanted).removeprefix("torch.") not in ("None", "auto", *here.get(name, ())):
            raise InputError(
                f"A loaded model is used as it is, so {name}={wanted!r} cannot apply. "
                "Move or convert the model first."
            )
    return Engine(model, tokenizer, None, cache_bytes)


def _scoring_depth(name: Any, given: Profile | None, layers: int) -> int:
    known = [given] if given else [p for p in shipped_profiles() if p.model == name]
    return known[0].probe.depth if known and known[0].probe else default_depth(layers)


def _profile(given: Profile | None, model: Model, engine: "Engine | None") -> Profile:
    """The profile given, once it is known to be this model's; else the shipped or a plain one."""
    cut = bool(engine and engine.layers < engine.all_layers)
    fast = engine if engine and engine.path == "fast" else None
    shipped = next((p for p in shipped_profiles() if fast and p.fits(fast.fingerprint, cut)), None)
    scorer = UNFITTED_SCORER if fast else BestPassage.name if engine else "bm25"
    if engine and model is engine:
        if given and not given.fits(engine.fingerprint, cut):
            raise InputError(
                f"The profile was made for another model ({given.model}): the fingerprint of the "
                f"weights of {model.name} differs. Run `midsight fit` for this model."
            )
        return given or shipped or Profile(model.name, engine.fingerprint, scorer=scorer)
    if given and (given.fingerprint or given.model != model.name):
        raise InputError(
            f"The profile was made for {'the local' if given.fingerprint else 'the'} model "
            f"{given.model}, not for {model.name} at this endpoint. Audit the endpoint to make one."
        )
    if given is None:
        scorer = shipped.scorer if shipped else scorer
        given = Profile(model.name, scorer=scorer, fix="reorder" if engine else "none")
    # Head weights belong to the model that scores, not to the endpoint.
    fitted = shipped or Profile(model.name)
    return replace(given, probe=fitted.probe, fusions=fitted.fusions)
