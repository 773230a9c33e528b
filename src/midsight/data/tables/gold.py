"""One row's gold label: indices, flags, ids, titles or texts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from midsight.core.errors import InputError
from midsight.core.types import Document
from midsight.data.tables import cells
from midsight.data.tables.cells import as_list, as_passage, as_text
from midsight.data.tables.numbering import FROM_ONE, FROM_ZERO, IDS, OR_ANSWERS
from midsight.data.tables.rows import Numbers

_IDS = ("id", "docid", "documentid", "passageid", "chunkid", "pid", "idx")
_OVERLAP = 40
"""A reference context this long, in characters, matches a document that holds it or lies in it."""


class Gold(NamedTuple):
    indices: tuple[int, ...] = ()
    unlisted: tuple[Document, ...] = ()
    """Gold texts that are not among the documents."""
    numbers: Numbers | None = None


def read_gold(
    value: Any, name: str, passages: Sequence[tuple[Document, Mapping[str, Any]]]
) -> Gold:
    """`name` is the label's field, and `passages` are the documents with their other fields."""
    documents = [document for document, _ in passages]
    ids = [_key(next((fields[n] for n in _IDS if n in fields), None)) for _, fields in passages]
    if name in ("goldid", "goldids") and not any(ids):
        return Gold()
    value = cells.structured(value)
    if name == "supportingfacts":
        facts = value.get("title") if isinstance(value, Mapping) else value
        titles = {as_text((as_list(fact) or [None])[0], "A title") for fact in as_list(facts)}
        gold = tuple(i for i, document in enumerate(documents) if document.title in titles)
        # Part of a chain of evidence is no gold: the fullwiki setting often lacks a link.
        return Gold(gold if {documents[i].title for i in gold} == titles else ())
    if isinstance(value, str) and not value.strip("0123456789,;. -"):
        value = value.replace(",", " ").replace(";", " ").split()
    labels = [label for label in as_list(value) if not cells.placeholder(label)]
    if any(cells.as_number(label) is None for label in labels):
        return _named(labels, name, documents, ids)
    flagged = _flagged(labels, len(documents)) if labels else ()
    return Gold(numbers=_numbers(labels, name, ids)) if flagged is None else Gold(flagged)


def _named(
    labels: Sequence[Any], name: str, documents: Sequence[Document], ids: Sequence[str]
) -> Gold:
    texts = [" ".join(document.text.split()) for document in documents]
    indices, unlisted = set(), []
    for reference, _ in map(as_passage, labels):
        if not (wanted := " ".join(reference.text.split())):
            continue
        same = [
            i for i, text in enumerate(texts) if wanted in (text, documents[i].title, ids[i])
        ] or [
            index
            for index, text in enumerate(texts)
            if min(len(text), len(wanted)) >= _OVERLAP and (wanted in text or text in wanted)
        ]
        if same:
            indices.add(same[0])
        elif name != "referencecontexts" and len(wanted) < _OVERLAP:
            raise InputError(
                f"The gold {wanted!r} is not the index, id, title or text of a document. "
                + OR_ANSWERS
            )
        else:
            unlisted.append(reference)
    return Gold(tuple(sorted(indices)), tuple(unlisted))


def as_indices(labels: Sequence[Any], size: int) -> tuple[int, ...]:
    """The gold of an `Example`, which always counts from 0."""
    for indices in (_flagged(labels, size), _counted(labels, size, 0)):
        if indices is not None:
            return indices
    raise InputError(
        f"The gold {labels!r:.40} is not an index into the row's {size} documents. Indices count "
        "from 0."
    )


def _numbers(labels: Sequence[Any], name: str, ids: Sequence[str]) -> Numbers:
    """`ids` has an item for each document. The field's `name` may rule a numbering out."""
    readings = {}
    if not name.endswith(("id", "ids")) or not any(ids):
        readings[FROM_ZERO] = _counted(labels, len(ids), 0)
        readings[FROM_ONE] = _counted(labels, len(ids), 1)
    keys = list(map(_key, labels))
    if any(ids) and not name.endswith(("index", "indices")):
        found = tuple(index for index, key in enumerate(ids) if key in keys)
        readings[IDS] = found if set(keys) <= set(ids) else None
    return Numbers(", ".join(keys), readings)


def _flagged(labels: Sequence[Any], size: int) -> tuple[int, ...] | None:
    """One flag to a document. Of two documents, [0, 1] is read as indices."""
    numbers = list(map(cells.as_number, labels))
    flags = size > 2 or any(isinstance(label, bool) for label in labels)
    if flags and len(numbers) == size and set(numbers) <= {0, 1}:
        return tuple(index for index, flag in enumerate(numbers) if flag)
    return None


def _counted(labels: Sequence[Any], size: int, first: int) -> tuple[int, ...] | None:
    numbers = set(map(cells.as_number, labels))
    indices = tuple(index for index in range(size) if index + first in numbers)
    return indices if len(indices) == len(numbers) else None


def _key(value: object) -> str:
    """An id as text. A DataFrame turns 7 into 7.0."""
    return "" if cells.missing(value) else str(value).strip().removesuffix(".0")
