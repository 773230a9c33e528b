"""Measure, explain and fix a language model's position bias. Names load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from midsight.core.errors import MidsightError as MidsightError
    from midsight.core.profile import Profile as Profile
    from midsight.core.prompt import Template as Template
    from midsight.core.types import Document as Document
    from midsight.core.types import Example as Example
    from midsight.core.types import Turn as Turn
    from midsight.opening import load as load
    from midsight.reader import Answer as Answer
    from midsight.reader import Layout as Layout
    from midsight.reader import Ranking as Ranking
    from midsight.reader import Reader as Reader
    from midsight.text.chunking import split as split

_HOMES = {
    "Answer": "reader",
    "Document": "core.types",
    "Example": "core.types",
    "Layout": "reader",
    "MidsightError": "core.errors",
    "Profile": "core.profile",
    "Ranking": "reader",
    "Reader": "reader",
    "Template": "core.prompt",
    "Turn": "core.types",
    "audit": "workflows.audit",
    "fit": "workflows.fit",
    "load": "opening",
    "attention": "workflows.attention",
    "length": "workflows.length",
    "probe": "workflows.probe",
    "questions": "workflows.questions",
    "split": "text.chunking",
    "tune": "workflows.tune",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("midsight")
    if name not in _HOMES:
        raise AttributeError(f"module 'midsight' has no attribute {name!r}")
    return getattr(import_module(f"midsight.{_HOMES[name]}"), name)
