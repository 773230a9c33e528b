"""The methods that the three adapters have in common."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from midsight.core.types import Document, TurnLike
from midsight.integrations.arranger import Arranger
from midsight.reader import Answer


class Adapter:
    """Mixed in ahead of a framework's base class. A subclass converts its framework's documents."""

    _arranger: Arranger

    def __init__(
        self,
        model: Any,
        *,
        fix: str | None = None,
        scorer: str | None = None,
        top_n: int | None = None,
        budget: int | None = None,
        **load_options: Any,
    ) -> None:
        """`model` is a `Reader`, or goes to `midsight.load` with options such as `profile`."""
        super().__init__()
        self._arranger = Arranger(model, fix, scorer, top_n, budget, load_options)
        self._arranger.open()

    @staticmethod
    def convert(documents: Sequence[Any]) -> list[Document]:
        """The framework's documents as Midsight's."""
        raise NotImplementedError

    def answer(
        self,
        question: str,
        documents: Sequence[Any],
        fix: str | None = None,
        *,
        history: Iterable[TurnLike] = (),
        on_text: Callable[[str], None] | None = None,
    ) -> Answer:
        """Answer with the reader's own model, which is how to apply `weigh`."""
        own, converted = self._arranger, self.convert(documents)
        return own.open().answer(
            question, converted, fix or own.fix, history=history, on_text=on_text, **own.options
        )
