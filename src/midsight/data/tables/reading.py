"""Records to rows: through the adapters, then what only the whole file can show."""

from collections.abc import Iterable, Mapping

from midsight.core.errors import InputError
from midsight.core.types import Example
from midsight.data.tables.cells import as_fields, field_name
from midsight.data.tables.columns import NAMES, Columns, paths
from midsight.data.tables.formats.base import Loading
from midsight.data.tables.formats.registry import MARKS, adapted
from midsight.data.tables.numbering import settle_numbers
from midsight.data.tables.pairs import gathered
from midsight.data.tables.plain import example_row, plain_row
from midsight.data.tables.records import Record, located
from midsight.data.tables.rows import Row, Source
from midsight.data.tables.splitting import split_texts
from midsight.data.tables.wrappers import unwrapped

KNOWN = MARKS.union(*NAMES.values(), ("key", "value", "data"))
"""The names by which a table's header is found."""

_ONE_ROW = {"table", "messages", "inputs"}
"""A record with one of these is no wrapper, though it may have a field `questions` or `results`."""


def read_records(
    records: Iterable[Record], name: str, chosen: Mapping[str, str], *, many_reports: bool
) -> Source:
    """`chosen` holds the user's `--columns`."""
    asking = {*NAMES["question"], field_name(chosen.get("question", "question"))}
    starts = {field_name(path.partition(".")[0]) for path in chosen.values()}
    whole = _ONE_ROW | starts
    found = [inner for record in records for inner in unwrapped(record, asking, whole)]
    if not found:
        raise InputError(
            f"{name} holds no questions. Check the file, and its header if it has one."
        )
    present = {path: 0 for _, value in found if isinstance(value, Mapping) for path in paths(value)}
    columns = Columns(present, chosen)
    loading = Loading(columns, many_reports)
    found = [inner for record in found for inner in _plain(record, loading)]
    if names := {key for _, fields in found if isinstance(fields, dict) for key in fields}:
        with located(name):
            columns.settle(names)
    found = gathered(found, columns)
    split_texts(found, columns)
    rows = []
    for place, value in found:
        with located(place):
            rows.append(value if isinstance(value, Row) else plain_row(value, columns))
    rows, numbering = settle_numbers(rows, [place for place, _ in found])
    closed = bool(loading.reports) and not many_reports
    notes = (*columns.notes, *numbering)
    return Source(rows, notes, loading.template, closed=closed, labelled=loading.labelled)


def _plain(record: Record, loading: Loading) -> list[Record]:
    """The record in the plain format, or its finished rows."""
    place, value = record
    with located(place):
        if isinstance(value, Example):
            return [(place, example_row(value))]
        fields = as_fields(value, "A row")
        if isinstance(value, Mapping) and len(fields) < len(value):
            loading.columns.refuse_twins(value)
        loading.columns.choose(fields)
        items = adapted(fields, loading)
        if items and isinstance(items[0], dict):
            loading.columns.choose(items[0])  # among the fields that an adapter brought up
        return [(place, item) for item in items]
