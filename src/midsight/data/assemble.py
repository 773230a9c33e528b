"""Rows to examples: choose questions, find their gold, and give each the same number of documents.

Rows are looked at one by one until enough are usable, so the cost follows the questions chosen.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from random import Random

from midsight.core.errors import InputError
from midsight.core.types import Dataset, Document, Example
from midsight.data.evidence import Leaks, find_gold, mislabelled, traceable
from midsight.data.generated.tasks import DEFAULT_DOCUMENTS
from midsight.data.mining import MAX_POOL, Miner
from midsight.data.tables.rows import Row, Source
from midsight.text.matching import words
from midsight.text.wording import counted

MAX_OWN_DOCUMENTS = 20
"""The most documents that a question keeps when the user names no number."""
ENOUGH = 20
"""A file with this many answered questions is studied on those, however many others it has."""

NOT_HELD = "no document holds the answer"
NOT_TRACEABLE = "no gold label, and the answer (such as yes or no) cannot point to one"
TOO_FEW = "too few answer-free distractors"

_NOTES = {
    "found": "Questions whose gold was found by its answer, for want of a label: {:,}.",
    "added": "Questions whose gold was not among their documents and was added: {:,}.",
    "leaks": "Distractors removed because they hold the answer or copy the gold: {:,}.",
    "spare": "Gold documents removed where a question had many, each enough alone: {:,}.",
    "empty": "Blank or repeated documents removed: {:,}.",
    "cut": "Questions that had more documents and kept the first: {:,}.",
    "mined": "Distractors mined with BM25 from the data's other passages: {:,}.",
}


class Labels(Enum):
    """What every example of one data set has."""

    ANSWERS = auto()
    GOLD = auto()
    NOTHING = auto()


class _Unusable(Exception):
    """A row that a study cannot use, with the reason."""


def for_study(
    source: Source,
    name: str,
    questions: int | None,
    documents: int | None,
    seed: int,
    shuffled: bool = False,
) -> Dataset:
    rows, miner = source.rows, Miner(source, seed)
    if shuffled or (questions is not None and questions < len(rows)):
        rows = Random(seed).sample(rows, len(rows))
    size = documents or _usual_size(source, miner)
    labels, notes = _labels(rows), list(source.notes)
    examples, left_out, counts = _choose(rows, questions, size, labels, miner, seed)
    unfound = left_out[NOT_HELD] + left_out[NOT_TRACEABLE]
    if not examples and 2 * unfound > len(rows) and any(row.listed for row in rows):
        labels = Labels.NOTHING
        examples, left_out, counts = _choose(rows, questions, size, labels, miner, seed)
        notes.append(
            "No answer led to a gold document. Label the gold to measure accuracy by slot."
        )
    if not examples:
        reasons = "; ".join(f"{reason} ({count:,})" for reason, count in left_out.most_common())
        fewer = any(reason.startswith(("too few", "fewer")) for reason in left_out)
        cure = "Lower --documents, or add passages." if fewer else "Check the data and --columns."
        raise InputError(
            f"{name} has no question that can be used with {size} documents: "
            f"{reasons or 'it is empty'}. {cure}"
        )
    if documents is None:
        notes.append(f"Each question has {size} documents. --documents sets another number.")
    if left_out:
        notes.append(
            f"Of {len(examples) + left_out.total():,} questions looked at, {left_out.total():,} "
            "could not be used."
        )
    if questions and len(examples) < questions:
        notes.append(f"The data gives only {counted(len(examples), 'question')}.")
    notes += _notes(counts, miner)
    data = Dataset(name, tuple(examples), dict(left_out), tuple(notes), source.template)
    return replace(data, labelled=source.labelled and not counts["found"])


def as_given(
    source: Source, name: str, questions: int | None, documents: int | None, seed: int
) -> Dataset:
    """The first rows with their own documents. Only a file without any is mined."""
    miner, counts, examples = Miner(source, seed), Counter[str](), []
    gold_only = documents and all(
        0 < len(row.example.gold) == len(row.example.documents) for row in source.rows
    )
    for row in source.rows[:questions]:
        example = row.example
        if gold_only or not row.listed:
            own = [*example.documents, *row.unlisted_gold]
            size = documents or max(DEFAULT_DOCUMENTS, len(own))
            taken = [*own, *row.barred]
            mined = miner.mine(example.question, size - len(own), taken, Leaks(example, own))
            counts["mined"] += len(mined)
            gold = own if row.labelled else [own[i] for i in _found(example)]
            counts["found"] += bool(gold) and not row.labelled
            example = _with(example, _scatter(own[:size], mined, example, seed), gold)
        elif documents and len(example.documents) > documents:
            counts["cut"] += 1
            order = sorted(range(len(example.documents)), key=lambda i: i not in row.example.gold)
            kept = sorted(order[:documents])
            example = replace(
                example,
                documents=tuple(example.documents[index] for index in kept),
                gold=tuple(place for place, index in enumerate(kept) if index in example.gold),
            )
        examples.append(example)
    notes = (*source.notes, *_notes(counts, miner))
    labelled = source.labelled and not counts["found"]
    return Dataset(name, tuple(examples), {}, notes, source.template, labelled=labelled)


def _notes(counts: Counter[str], miner: Miner) -> list[str]:
    notes = [text.format(counts[key]) for key, text in _NOTES.items() if counts[key]]
    return notes + [f"Mining drew on a sample of {MAX_POOL:,} passages."] * miner.sampled


def _labels(rows: Sequence[Row]) -> Labels:
    enough = min(ENOUGH, len(rows) / 2)
    if sum(bool(row.example.answers) for row in rows) >= enough:
        return Labels.ANSWERS
    labelled = sum(row.labelled for row in rows) >= enough
    return Labels.GOLD if labelled or not any(row.listed for row in rows) else Labels.NOTHING


def _usual_size(source: Source, miner: Miner) -> int:
    """The median length of the file's own lists, or the default where it has no distractors."""
    filled = [row for row in source.rows if row.example.documents or row.unlisted_gold]
    sizes = sorted(
        len(row.example.documents)
        for row in filled
        if len(row.example.documents) > max(1, len(row.example.gold))
    )
    if 2 * len(sizes) <= len(filled):
        barred = max((len(row.barred) for row in source.rows), default=0)
        return max(2, min(DEFAULT_DOCUMENTS, len(miner.pool) - barred))
    # Where short rows cannot be filled up they are lost, so take a size that most of them reach.
    return min(MAX_OWN_DOCUMENTS, sizes[len(sizes) // (4 if source.closed else 2)])


def _choose(
    rows: Sequence[Row], questions: int | None, size: int, labels: Labels, miner: Miner, seed: int
) -> tuple[list[Example], Counter[str], Counter[str]]:
    examples: list[Example] = []
    left_out, counts, seen = Counter[str](), Counter[str](), set()
    for row in rows:
        if len(examples) == questions:
            break
        done = Counter[str]()
        try:
            if row in seen:  # copies would pass for independent evidence
                raise _Unusable("a copy of another row")
            seen.add(row)
            examples.append(_fit(row, size, labels, miner, seed, done))
            counts.update(done)
        except _Unusable as reason:
            left_out[str(reason)] += 1
    return examples, left_out, counts


def _fit(
    row: Row, size: int, labels: Labels, miner: Miner, seed: int, done: Counter[str]
) -> Example:
    """The row with exactly `size` documents. `done` counts what that took."""
    example = row.example
    if row.unusable or not example.question:
        raise _Unusable(row.unusable or "no question")
    if example.pinned or example.match == "none":
        if len(example.documents) != size:
            raise _Unusable("a fixed list of documents of another length")
        return example
    own = [d for d in dict.fromkeys((*example.documents, *row.unlisted_gold)) if not d.blank]
    if not own:
        raise _Unusable("no documents" if row.listed else "no gold document")
    done["empty"] = len(example.documents) + len(row.unlisted_gold) - len(own)
    example = replace(example, answers=_answers(example, labels))
    gold = [] if labels is Labels.NOTHING else _gold(row, example, done)
    spare = gold[max(1, size // 4) :] if row.any_gold else []
    gold, done["spare"] = gold[: len(gold) - len(spare)], len(spare)
    if len(gold) >= max(2, size):
        raise _Unusable("as many gold documents as slots, or more")

    leaks, flagged = Leaks(example, gold), {example.documents[i] for i in row.flagged if gold}
    golden, kept, room = set(gold), [], size - len(gold)
    for document in filter(set(own).difference(spare).__contains__, own):
        if document in golden:
            kept.append(document)
        elif not room:
            done["cut"] = 1
        elif document in flagged or leaks(document):
            done["leaks"] += 1
        else:
            kept.append(document)
            room -= 1
    mined = miner.mine(example.question, room, [*own, *row.barred], leaks)
    if len(mined) < room:
        raise _Unusable(TOO_FEW)
    done["mined"] = room
    everything = _scatter(kept, mined, example, seed) if len(kept) == len(gold) else kept + mined
    return _with(example, everything, gold)


def _answers(example: Example, labels: Labels) -> tuple[str, ...]:
    if labels is not Labels.ANSWERS:
        return ()
    answers = tuple(answer for answer in example.answers if words(answer))
    if not answers:
        raise _Unusable("an answer with no letter or digit" if example.answers else "no answer")
    return answers


def _gold(row: Row, example: Example, done: Counter[str]) -> list[Document]:
    indices, unlisted = example.gold, row.unlisted_gold
    if not indices and (found := row.flagged[:1] or _found(example)):
        # A retrieved chunk that holds the answer is better than a reference cut another way.
        indices, unlisted, done["found"] = found, (), 1
    gold = [*(example.documents[index] for index in indices), *unlisted]
    gold = [document for document in dict.fromkeys(gold) if not document.blank]
    done["added"] = bool(unlisted) and row.listed
    if gold and not done["found"] and mislabelled(example, gold):
        raise _Unusable("a distractor holds the answer and the gold does not")
    if gold:
        return gold
    if not example.answers:
        raise _Unusable("no gold document")
    raise _Unusable(NOT_HELD if traceable(example) else NOT_TRACEABLE)


def _found(example: Example) -> tuple[int, ...]:
    return find_gold(example) if traceable(example) else ()


def _scatter(
    own: list[Document], mined: list[Document], example: Example, seed: int
) -> list[Document]:
    """`own` at a random place among `mined`, so that the place does not give the gold away."""
    place = Random(f"{seed} {example.question}").randint(0, len(mined))
    return mined[:place] + own + mined[place:]


def _with(example: Example, documents: list[Document], gold: list[Document]) -> Example:
    golden = set(gold)
    indices = tuple(index for index, document in enumerate(documents) if document in golden)
    return replace(example, documents=tuple(documents), gold=indices)
