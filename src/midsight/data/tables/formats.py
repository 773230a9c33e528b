"""Records to rows. Formats are told apart by their fields, never by the name of the file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from midsight.core.errors import InputError
from midsight.core.types import Document, Example, as_documents, check_text
from midsight.data.tables import cells, tatqa
from midsight.data.tables.cells import as_answers, as_fields, as_flag, as_list, as_passage, as_text
from midsight.data.tables.columns import LISTS, NAMES, Columns
from midsight.data.tables.gold import Gold, as_indices, read_gold
from midsight.data.tables.numbering import settle_numbers
from midsight.data.tables.pairs import gathered
from midsight.data.tables.rows import Row, Source
from midsight.data.tables.sources import Record, located

Fields = Mapping[str, Any]

KNOWN = frozenset(name for names in NAMES.values() for name in names) | {
    *("orderedkvrecords", "key", "value", "positivectxs", "paragraphs", "qas", "table", "data")
}
_WRAPPERS = ("data", "examples", "rows", "records", "items", "samples", "questions", "results")
_ONE_TEXT = (
    "Where the documents are one text and not a list, that text is read as one document. Write "
    'several as ["first", "second"].'
)


def read_records(
    records: Iterable[Record], name: str, chosen: Mapping[str, str], *, many_reports: bool
) -> Source:
    """`chosen` holds the user's `--columns`."""
    asking = {*NAMES["question"], cells.field_name(chosen.get("question", "question"))}
    found = [inner for record in records for inner in _unwrapped(record, asking)]
    if not found:
        raise InputError(
            f"{name} holds no questions. Check the file, and its header if it has one."
        )
    present = {str(key): 0 for _, value in found if isinstance(value, Mapping) for key in value}
    with located(name):
        columns = Columns(present, chosen)
    rows: list[Row] = []
    places: dict[int, str] = {}
    template, reports = None, 0
    for place, value in gathered(found, columns):
        with located(place):
            if isinstance(value, Example):
                rows.append(_example(value))
                continue
            fields = as_fields(value, "A row")
            if isinstance(value, Mapping) and len(fields) < len(value):
                columns.refuse_twins(value)
            if "orderedkvrecords" in fields:
                rows.append(_key_value(fields))
                template = "kv"
            elif fields.keys() >= {"table", "paragraphs", "questions"}:
                reports += 1
                rows += tatqa.report_rows(fields, f"R{reports:03}" if many_reports else "")
            elif "qas" in fields or ("paragraphs" in fields and not asking & fields.keys()):
                rows += _squad(fields)
            else:
                places[len(rows)] = place
                rows.append(_row(fields, columns))
    rows, numbering = settle_numbers(rows, places)
    notes = columns.notes + numbering + [tatqa.MANY if many_reports else tatqa.ONE] * bool(reports)
    return Source(rows, tuple(notes), template, closed=bool(reports) and not many_reports)


def _unwrapped(record: Record, asking: set[str]) -> Iterator[Record]:
    """The rows inside `{"data": [...]}`, or inside a mapping of whole columns; else the record."""
    place, value = record
    inner = None
    if isinstance(value, Mapping):
        fields = as_fields(value, "A row")
        asked = next((fields[name] for name in sorted(asking) if name in fields), None)
        wrapper = next((name for name in _WRAPPERS if name in fields), None)
        with located(place):
            if isinstance(asked, list | dict) and _equally_long(value.values(), asked):
                keys = asked if isinstance(asked, dict) else range(len(asked))
                inner = [{name: column[key] for name, column in value.items()} for key in keys]
            elif wrapper and not isinstance(asked, str) and "table" not in fields:
                inner = as_list(fields[wrapper])
    if inner is None:
        yield record
    else:
        yield from ((f"{place}, item {number}", item) for number, item in enumerate(inner, 1))


def _equally_long(values: Iterable[Any], asked: Any) -> bool:
    questions = asked.values() if isinstance(asked, dict) else asked
    return not any(isinstance(question, Mapping) for question in questions) and all(
        type(column) is type(asked)
        and (column.keys() == asked.keys() if type(asked) is dict else len(column) == len(asked))
        for column in values
    )


def _example(example: Example) -> Row:
    documents = as_documents(example.documents)
    answers = (example.answers,) if isinstance(example.answers, str) else example.answers
    return Row(
        replace(
            example,
            question=check_text(example.question, "The question"),
            documents=documents,
            answers=as_answers(list(answers)),
            gold=as_indices(as_list(example.gold), len(documents)),
        )
    )


def _key_value(fields: Fields) -> Row:
    key, value = (as_text(fields.get(name), f"The {name}") for name in ("key", "value"))
    documents = []
    for pair in map(as_list, as_list(fields["orderedkvrecords"])):
        if len(pair) != 2:
            raise InputError(f"The record {pair!r:.60} is not a pair. Write it as [key, value].")
        documents.append(Document(as_text(pair[1], "A value"), as_text(pair[0], "A key")))
    gold = tuple(index for index, document in enumerate(documents) if document.title == key)
    if [documents[index].text for index in gold] != [value]:
        raise InputError(f"The key {key!r:.60} must stand once in the records, with its 'value'.")
    return Row(Example(key, tuple(documents), (value,), gold))


def _squad(article: Fields) -> Iterator[Row]:
    title = as_text(article.get("title"), "The title").replace("_", " ")
    for item in [article] if "qas" in article else as_list(article["paragraphs"]):
        paragraph = as_fields(item, "A paragraph")
        if not paragraph.keys() >= {"context", "qas"}:
            raise InputError("A paragraph of a SQuAD file needs a 'context' and its 'qas'.")
        passage = (Document(as_text(paragraph["context"], "A context"), title),)
        for asked in (as_fields(entry, "A question") for entry in as_list(paragraph["qas"])):
            question = check_text(asked.get("question"), "A question").strip()
            answers = as_answers(asked.get("answers"))
            gold = () if as_flag(asked.get("isimpossible")) else (0,)
            yield Row(Example(question, passage, answers, gold), listed=False)


def _row(fields: Fields, columns: Columns) -> Row:
    """One question to a record: Lost in the Middle, DPR, RAGAS, HotpotQA, SynthWiki, a sheet."""
    if not columns.find("question", fields):
        raise InputError(f"The row has no question. {columns.hint('question')}")
    match = fields.get("match")
    example = Example(
        as_text(columns.get("question", fields), "The question").strip(),
        (),
        as_answers(columns.get("answers", fields)),
        kind=as_text(columns.get("kind", fields), "The kind").strip(),
        match=match if isinstance(match, str) and match in ("all", "number") else "",
    )
    holder, labels = columns.find("documents", fields), columns.find("gold", fields)
    if "positivectxs" in fields and not holder:
        groups = ("positivectxs", "hardnegativectxs", "negativectxs")
        positive, hard, easy = (as_list(fields.get(group)) for group in groups)
        documents = tuple(as_passage(item)[0] for item in positive + hard + easy)
        first = tuple(range(len(positive)))
        return Row(replace(example, documents=documents, gold=first), any_gold=True)
    if holder:
        value = cells.structured(fields[holder])
    elif columns.numbered:
        value = [fields.get(name) for name in columns.numbered]
        while value and cells.blank(value[-1]):
            value.pop()
    elif labels:
        value = []
    else:
        raise InputError(f"The row has no documents. {columns.hint('documents')}")

    if isinstance(value, Mapping) and "sentences" in value:  # HotpotQA on the Hugging Face hub
        value = list(zip(as_list(value.get("title")), as_list(value["sentences"]), strict=False))
    if isinstance(value, str) and value.strip():
        title = as_text(columns.get("title", fields), "The title").replace("_", " ")
        passages: list[tuple[Document, Fields]] = [(Document(as_text(value, "A text"), title), {})]
    else:
        passages = [as_passage(item) for item in as_list(value)]
    documents = tuple(document for document, _ in passages)
    gold = read_gold(fields[labels], labels, passages) if labels else Gold()
    # One text under a singular name is the passage that the question was written from.
    source = isinstance(value, str) and holder not in LISTS
    if isinstance(value, str) and documents and not source and _ONE_TEXT not in columns.notes:
        columns.notes.append(_ONE_TEXT)
    if source and documents and not (example.answers or labels):
        gold = Gold((0,))
    indices = gold.indices or _marked(passages, "isgold", "gold")
    return Row(
        replace(example, documents=documents, gold=indices),
        listed=not source and bool(holder or columns.numbered),
        unlisted_gold=gold.unlisted,
        numbers=gold.numbers,
        flagged=_marked(passages, "hasanswer"),
    )


def _marked(passages: Sequence[tuple[Document, Fields]], *names: str) -> tuple[int, ...]:
    return tuple(
        index
        for index, (_, fields) in enumerate(passages)
        if fields and any(as_flag(fields[name]) for name in names if name in fields)
    )
