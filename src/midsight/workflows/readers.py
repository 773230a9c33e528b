"""The reader that a study runs on."""

from typing import Any

from midsight.core.errors import InputError
from midsight.core.prompt import TEMPLATES, as_template
from midsight.core.types import Dataset
from midsight.opening import load
from midsight.reader import Reader


def as_reader(model: Any, **options: Any) -> Reader:
    """`model` is a reader, whose prompt `options` may change, or what `midsight.load` takes."""
    if not isinstance(model, Reader):
        return load(model, **options)
    if unknown := options.keys() - {"template", "system", "max_new_tokens"}:
        raise InputError(f"There is no option {min(unknown)!r} for a reader that is loaded.")
    return model.with_prompt(**options)


def beside(model: Reader | str, reader: Reader) -> Reader:
    """A second model. One given by name stands where the reader's does: on its server, or here."""
    if isinstance(model, Reader):
        return model
    if reader.is_local and model == reader.profile.model:
        return reader
    recipe = reader.recipe or {}
    shared = ("device", "dtype", "base_url", "concurrency", "retries", "timeout", "api_key")
    return load(model, **{key: recipe[key] for key in shared if key in recipe})


def suited(reader: Reader, dataset: Dataset) -> Reader:
    """The reader under the task's own template, unless it has one of the user's."""
    system = reader.template.system
    for usual, own in ((None, dataset.template), ("question-both", f"{dataset.template}-both")):
        if own in TEMPLATES and reader.template == as_template(usual, system):
            return reader.with_prompt(own)
    return reader


def on_processor(reader: Reader) -> bool:
    """Whether the model that answers runs on a CPU, where defaults ask fewer questions."""
    return reader.is_local and reader.describe()["model"]["device"] == "cpu"
