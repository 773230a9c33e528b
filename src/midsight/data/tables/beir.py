"""A BEIR folder: a corpus, queries, and judgements of pairs."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from midsight.core.errors import InputError
from midsight.core.types import Document, Example
from midsight.data.tables.cells import as_fields, as_number, as_passage, as_text
from midsight.data.tables.records import located
from midsight.data.tables.rows import Row, Source
from midsight.data.tables.sources import file_records

_KNOWN = ("id", "text", "title", "queryid", "corpusid", "score")
_JUDGEMENTS = ("qrels/test.*", "qrels/dev.*", "qrels/*.*", "qrels.*")


def is_beir(folder: Path) -> bool:
    return any(folder.glob("corpus.*"))


def read_beir(folder: Path) -> Source:
    """The queries that have judgements. Gold is what scores above 0, the best first.

    As in BEIR's own evaluation, the document with the query's id is no distractor: in Quora and
    ArguAna it is the query itself.
    """
    qrels = _first(folder, *_JUDGEMENTS)
    queries = {
        key: document.text.strip() for key, document in _by_id(_first(folder, "queries.*")).items()
    }
    corpus = _by_id(_first(folder, "corpus.*"))
    scores: defaultdict[str, dict[str, float]] = defaultdict(dict)
    unknown = 0
    for place, fields in _records(qrels, "query-id", "corpus-id", "score"):
        with located(place):
            query, key = (as_text(fields[name], "An id") for name in ("queryid", "corpusid"))
            if (score := as_number(fields["score"])) is None:
                raise InputError(f"The score {fields['score']!r:.40} must be a number.")
        if query in queries and key in corpus:
            scores[query][key] = score
        else:
            unknown += 1
    rows = []
    for query in filter(scores.__contains__, queries):
        own = (corpus[query],) if query in corpus else ()
        best = sorted(scores[query].items(), key=lambda pair: -pair[1])
        gold = tuple(corpus[key] for key, score in best if score > 0)
        example = Example(queries[query], gold, gold=tuple(range(len(gold))))
        rows.append(Row(example, listed=False, any_gold=True, barred=own))
    if not rows:
        raise InputError(f"No line of {qrels} names a known query and document. Check the ids.")
    notes = [f"The judgements are those of {qrels.relative_to(folder).as_posix()}."]
    if unknown:
        notes.append(f"Judgements left out for naming an unknown query or document: {unknown:,}.")
    return Source(rows, tuple(notes), corpus=tuple(corpus.values()))


def _first(folder: Path, *patterns: str) -> Path:
    for pattern in patterns:
        if found := sorted(path for path in folder.glob(pattern) if path.name[0] != "."):
            return found[0]
    raise InputError(
        f"{folder} has no {patterns[0]}. A BEIR folder holds corpus.jsonl, queries.jsonl and "
        "qrels/test.tsv. For a folder of documents, use `midsight questions` or --corpus."
    )


def _records(path: Path, *needed: str) -> Iterator[tuple[str, dict[str, Any]]]:
    names = as_fields(dict.fromkeys(needed), "The fields").keys()
    for place, value in file_records(path, _KNOWN):
        with located(place):
            fields = as_fields(value, "A row")
            if not fields.keys() >= names:
                raise InputError(f"A row of this file needs the fields {', '.join(needed)}.")
        yield place, fields


def _by_id(path: Path) -> dict[str, Document]:
    found: dict[str, Document] = {}
    for place, fields in _records(path, "_id", "text"):
        with located(place):
            key, (document, _) = as_text(fields["id"], "An id"), as_passage(fields)
            if found.setdefault(key, document) != document:
                raise InputError(f"The id {key!r:.60} is used twice. Give each text its own.")
    return found
