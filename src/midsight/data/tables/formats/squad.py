"""SQuAD and XQuAD: an article's paragraphs, each with its questions."""

from collections.abc import Iterator

from midsight.core.errors import InputError
from midsight.core.types import Document, Example, check_text
from midsight.data.tables.cells import as_answers, as_fields, as_flag, as_list, as_text
from midsight.data.tables.formats.base import Loading
from midsight.data.tables.records import Fields
from midsight.data.tables.rows import Row

MARKS = ("qas", "paragraphs")


def read(fields: Fields, loading: Loading) -> list[Row] | None:
    if "qas" not in fields and loading.columns.find("question", fields):
        return None
    return list(_rows(fields))


def _rows(article: Fields) -> Iterator[Row]:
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
