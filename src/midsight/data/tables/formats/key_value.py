"""Lost in the Middle's key-value task."""

from midsight.core.errors import InputError
from midsight.core.types import Document, Example
from midsight.data.tables.cells import as_list, as_text
from midsight.data.tables.formats.base import Loading
from midsight.data.tables.records import Fields
from midsight.data.tables.rows import Row

MARKS = ("orderedkvrecords",)


def read(fields: Fields, loading: Loading) -> list[Row]:
    loading.template = "kv"
    key, value = (as_text(fields.get(name), f"The {name}") for name in ("key", "value"))
    documents = []
    for pair in map(as_list, as_list(fields["orderedkvrecords"])):
        if len(pair) != 2:
            raise InputError(f"The record {pair!r:.60} is not a pair. Write it as [key, value].")
        documents.append(Document(as_text(pair[1], "A value"), as_text(pair[0], "A key")))
    gold = tuple(index for index, document in enumerate(documents) if document.title == key)
    if [documents[index].text for index in gold] != [value]:
        raise InputError(f"The key {key!r:.60} must stand once in the records, with its 'value'.")
    return [Row(Example(key, tuple(documents), (value,), gold))]
