"""RAGAS's test set generator, which tags each reference context with its hop."""

import re

from midsight.data.tables.cells import as_list
from midsight.data.tables.formats.base import Loading
from midsight.data.tables.records import Fields

MARKS = ("referencecontexts",)
_TAG = re.compile(r"\A\s*<\d+-hop>\s*")


def read(fields: Fields, loading: Loading) -> Fields:
    columns, found = loading.columns, dict(fields)
    for name in filter(None, (columns.find(role, fields) for role in ("gold", "documents"))):
        if "-hop>" in str(fields[name]):
            items = as_list(fields[name])
            found[name] = [_TAG.sub("", item) if isinstance(item, str) else item for item in items]
    return found
