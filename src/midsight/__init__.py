"""Measure, explain and fix a language model's position bias. Names load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from midsight.data.types import Document as Document
    from midsight.data.types import Example as Example
    from midsight.errors import MidsightError as MidsightError
    from midsight.opening import load as load
    from midsight.profile import Profile as Profile
    from midsight.prompt import Template as Template
    from midsight.reader import Answer as Answer
    from midsight.reader import Layout as Layout
    from midsight.reader import Ranking as Ranking
    from midsight.reader import Reader as Reader

_HOMES = {
    "Answer": "reader",
    "Document": "data.types",
    "Example": "data.types",
    "Layout": "reader",
    "MidsightError": "errors",
    "Profile": "profile",
    "Ranking": "reader",
    "Reader": "reader",
    "Template": "prompt",
    "audit": "studies.audit.api",
    "fit": "fitting.api",
    "load": "opening",
    "attention": "studies.attention.api",
    "length": "studies.length.api",
    "probe": "studies.probe.api",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("midsight")
    if name not in _HOMES:
        raise AttributeError(f"module 'midsight' has no attribute {name!r}")
    return getattr(import_module(f"midsight.{_HOMES[name]}"), name)
