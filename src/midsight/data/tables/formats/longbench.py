"""LongBench: one text, in which a line `Passage N:` and then a title open each document."""

import re

from midsight.core.types import Document
from midsight.data.tables.formats.base import Loading
from midsight.data.tables.records import Fields

MARKS = ("input",)
_OPENER = re.compile(r"^Passage \d+:[ \t\r]*\n", re.MULTILINE)


def read(fields: Fields, loading: Loading) -> Fields | None:
    holder = loading.columns.find("documents", fields)
    text = fields[holder] if holder and not loading.columns.whole else None
    if not (holder and isinstance(text, str) and _OPENER.match(text.lstrip())):
        return None
    documents = []
    for passage in _OPENER.split(text.lstrip())[1:]:
        title, _, body = passage.strip().partition("\n")
        documents.append(Document(body.strip(), title.strip()) if body else Document(title))
    return {**fields, holder: documents}
