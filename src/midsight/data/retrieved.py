"""Rows to examples whose documents stay as a retriever gave them, with or without the gold."""

from collections import Counter
from dataclasses import dataclass, replace
from random import Random

from midsight.core.errors import InputError
from midsight.core.types import Dataset, Example
from midsight.data.evidence import find_gold, traceable
from midsight.data.generated.tasks import DEFAULT_DOCUMENTS
from midsight.data.mining import MAX_POOL, Miner
from midsight.data.tables.rows import Row, Source
from midsight.text.matching import words
from midsight.text.wording import counted

_NOTES = {
    "found": "Questions whose gold was looked for by its answer, for want of a label: {:,}.",
    "searched": "Questions that list no documents, for which BM25 retrieved some: {:,}.",
}


@dataclass(frozen=True)
class Retrieved(Dataset):
    """An example with no `gold` is among the `missed`, or else its evidence is unknown."""

    missed: frozenset[Example] = frozenset()
    """Those whose documents lack some or all of the evidence."""


def as_retrieved(
    source: Source, name: str, questions: int | None, documents: int | None, seed: int
) -> Retrieved:
    """Questions with answers. No document is added, moved or removed, however many there are.

    Only a question that lists none gets some: the `documents` nearest by BM25.
    """
    rows, miner = source.rows, Miner(source, seed)
    if questions is not None and questions < len(rows):
        rows = Random(seed).sample(rows, len(rows))
    found: dict[Example, bool] = {}
    left_out, counts = Counter[str](), Counter[str]()
    for row in rows:
        if len(found) == questions:
            break
        if reason := _unusable(row):
            left_out[reason] += 1
            continue
        listed = row if row.listed else _searched(row, miner, documents or DEFAULT_DOCUMENTS)
        example, missed = _with_evidence(listed)
        if not example.documents:
            left_out["no documents"] += 1
        elif example in found:  # copies would pass for independent evidence
            left_out["a copy of another row"] += 1
        else:
            found[example] = missed
            counts.update(found=not listed.labelled and traceable(example), searched=not row.listed)
    if not found:
        reasons = "; ".join(f"{reason} ({count:,})" for reason, count in left_out.most_common())
        raise InputError(
            f"{name} has no question with an answer and documents: {reasons or 'it is empty'}. "
            "Check the data and --columns, or write questions with `midsight questions`."
        )
    notes = [*source.notes, *(text.format(counts[k]) for k, text in _NOTES.items() if counts[k])]
    if questions and len(found) < questions:
        notes.append(f"The data gives only {counted(len(found), 'question')}.")
    return Retrieved(
        name,
        tuple(found),
        dict(left_out),
        tuple(notes),
        source.template,
        labelled=source.labelled,
        missed=frozenset(example for example, missed in found.items() if missed),
    )


def _unusable(row: Row) -> str:
    example = row.example
    if row.unusable or not example.question:
        return row.unusable or "no question"
    return "" if example.match == "none" or any(map(words, example.answers)) else "no answer"


def _searched(row: Row, miner: Miner, size: int) -> Row:
    """The row as BM25 would list it from all the data's passages."""
    own = row.example
    found = miner.mine(own.question, size, row.barred, lambda document: False)
    if miner.sampled:
        raise InputError(
            f"The questions list no documents, and there are over {MAX_POOL:,} passages to search. "
            "Give each question the documents that your retriever finds for it."
        )
    gold = [*(own.documents[index] for index in own.gold), *row.unlisted_gold]
    places = tuple(place for place, document in enumerate(found) if document in gold)
    example = replace(own, documents=tuple(found), gold=places)
    return Row(example, True, tuple(d for d in gold if d not in found), any_gold=row.any_gold)


def _with_evidence(row: Row) -> tuple[Example, bool]:
    """The example with its gold, and whether the retriever missed some."""
    own = row.example
    example = replace(own, answers=tuple(filter(words, own.answers)), gold=())
    if row.appended and own.gold == (len(own.documents) - 1,):
        return replace(example, documents=own.documents[:-1]), True
    if own.gold:
        if row.unlisted_gold and not row.any_gold:
            return example, True
        return replace(example, gold=(min(own.gold),) if row.any_gold else own.gold), False
    # A retrieved chunk that holds the answer will do for a reference that was cut another way.
    gold = row.flagged[:1] or (find_gold(example) if traceable(example) else ())
    return replace(example, gold=gold), not gold and (traceable(example) or row.labelled)
