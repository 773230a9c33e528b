"""What the three adapters share. Each adds only the conversion of its framework's documents."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any

from midsight.core.errors import InputError
from midsight.core.profile import Profile
from midsight.core.types import Document, check_count
from midsight.endpoint.access import clean_url
from midsight.opening import load
from midsight.reader import Reader


def as_document(text: str | None, metadata: Mapping[str, Any]) -> Document:
    """The model reads the text and the metadata's `title`. Its `date` feeds a recency prior."""
    title, date = metadata.get("title"), metadata.get("date")
    return Document(
        text or "", str(title) if isinstance(title, str | int) else "", str(date) if date else None
    )


@dataclass(frozen=True)
class Place:
    """Where one document went. `index` counts from 0, and `rank` and `slot` from 1."""

    index: int
    rank: int
    slot: int
    score: float
    fix: str

    @property
    def metadata(self) -> dict[str, Any]:
        return {f"midsight_{name}": value for name, value in vars(self).items() if name != "score"}


class Arranger:
    """A reader, or the arguments that load one on first use, and the fix to apply with it."""

    def __init__(
        self,
        model: Any,
        fix: str | None,
        scorer: str | None,
        top_n: int | None,
        budget: int | None,
        load_options: dict[str, Any],
    ) -> None:
        if isinstance(model, Reader) and load_options:
            raise InputError(
                f"A Reader is used as it is, so {min(load_options)} cannot apply. "
                "Pass that to midsight.load."
            )
        self.fix, self.scorer, self.top_n = fix, scorer, _checked_count(top_n)
        self.budget = budget
        self._model, self._load_options = model, load_options
        self._reader: Reader | None = None
        self._loading = Lock()

    def open(self) -> Reader:
        """The reader. The first call loads it, and refuses a fix or scorer that it cannot run."""
        with self._loading:
            if self._reader is None:
                reader = self._model
                if not isinstance(reader, Reader):
                    options = dict(self._load_options)
                    if isinstance(options.get("profile"), dict):
                        options["profile"] = Profile.from_json(options["profile"])
                    reader = load(reader, **options)
                self._check(reader)
                self._reader = reader
            return self._reader

    def arrange(
        self, question: str, documents: Sequence[Document], top_n: int | None = None
    ) -> list[Place]:
        """The documents that the fix keeps, in slot order; of those, at most the best `top_n`."""
        limit = _checked_count(top_n) or self.top_n
        layout = self.open().arrange(question, documents, self.fix, **self.options)
        ranks = {index: rank for rank, index in enumerate(layout.ranking.order, 1)}
        best = set(sorted(layout.sources, key=ranks.__getitem__)[:limit])
        scores = layout.ranking.relevance
        kept = [index for index in layout.sources if index in best]
        return [
            Place(index, ranks[index], slot, scores[index], layout.fix)
            for slot, index in enumerate(kept, 1)
        ]

    def saved(self) -> dict[str, Any]:
        """The model and its options as plain data, from which it loads again. Never a key."""
        given = {"model": self._model, **self._load_options}
        given = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in given.items()}
        if not all(isinstance(value, str | int | float | dict | None) for value in given.values()):
            reader = self.open()
            if reader.recipe is None:
                raise InputError(
                    "A model that was loaded by hand cannot be saved with a pipeline. "
                    "Name it by its id or folder."
                )
            given = {**reader.recipe, "profile": reader.profile.to_json()}
            for name in ("device", "dtype"):
                given[name] = given[name] and str(given[name]).removeprefix("torch.")
        if given.get("extra_body"):
            raise InputError("extra_body can hold a key, so it is never saved. Leave it out.")
        if given.get("base_url"):
            given["base_url"] = clean_url(given["base_url"])  # refuses one with a password
        return {k: v for k, v in given.items() if v is not None and k != "api_key"}

    @property
    def options(self) -> dict[str, Any]:
        """What goes with each call of the reader."""
        return {"scorer": self.scorer, "budget": self.budget}

    def _check(self, reader: Reader) -> None:
        reader.arrange("?", [], self.fix, **self.options)
        stack = reader.fix(self.fix) if reader.is_local else None
        if stack and not any(fix.without_edit() for fix in stack.fixes):
            warnings.warn(
                f"The profile's fix, {stack}, works inside the model that answers, so documents "
                "pass through in their own order. Call this adapter's `answer` to apply it, or "
                "pass fix='reorder'.",
                stacklevel=4,
            )


def _checked_count(count: int | None) -> int | None:
    if count is not None:
        check_count(count, "The number of documents to keep")
    return count
