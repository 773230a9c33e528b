"""What every format is read into, before gold is found and distractors are mined."""

from dataclasses import dataclass

from midsight.core.types import Document, Example


@dataclass(frozen=True, slots=True)
class Numbers:
    """A gold label in digits, which only the whole file can explain."""

    text: str
    readings: dict[str, tuple[int, ...] | None]
    """Its indices under each numbering that the row allows, or None where it names no document."""


@dataclass(frozen=True, slots=True)
class Row:
    """One question as its file has it. `example.gold` is empty where the file names none."""

    example: Example
    listed: bool = True
    """Whether the file lists documents for the question, as opposed to one source passage."""
    unlisted_gold: tuple[Document, ...] = ()
    """Gold that the retriever missed, such as a reference context of RAGAS."""
    flagged: tuple[int, ...] = ()
    """The documents that hold the answer, according to the file."""
    any_gold: bool = False
    """Whether each gold document is enough alone, so that some may be left out."""
    numbers: Numbers | None = None
    """Gold that is not yet in `example`. No row of a `Source` has any."""
    barred: tuple[Document, ...] = ()
    """Passages that must not be mined for this question."""
    appended: bool = False
    """Whether the gold stands last only because the retriever missed it."""
    unusable: str = ""
    """Why, according to the file, a study cannot use the question."""

    @property
    def labelled(self) -> bool:
        return bool(self.example.gold or self.unlisted_gold)


@dataclass(frozen=True)
class Source:
    """All the rows of one DATA."""

    rows: list[Row]
    notes: tuple[str, ...] = ()
    template: str | None = None
    corpus: tuple[Document, ...] = ()
    """Where to mine distractors, if not in the other rows."""
    closed: bool = False
    """Whether a question must stay among its own documents."""
    labelled: bool = True
    """False if a model wrote the questions and their labels."""
