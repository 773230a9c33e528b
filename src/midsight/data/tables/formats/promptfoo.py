"""promptfoo's tests: an assertion that the output holds a text gives an answer."""

import re
from collections.abc import Iterator

from midsight.data.tables.cells import as_answers, as_fields, as_list, as_text, field_name
from midsight.data.tables.columns import role_key
from midsight.data.tables.formats.base import Loading
from midsight.data.tables.records import Fields

MARKS = ("assert", "expected", *(f"expected{number}" for number in range(1, 21)))
# type:value, type(threshold):value, or a type that needs no value. Any other text means equals.
_ASSERTION = re.compile(
    r"([a-z][a-z\d-]*)(?:\([\d.]+\):?|:)(.*)|((?:is|not|contains|context|answer)-[a-z-]+)",
    re.DOTALL,
)
_HOLDS = re.compile(r"equals|starts-with|i?contains(?:-(any|all))?")
_NOTE = "Only promptfoo's equals and contains assertions give answers. The others were not used."


def read(fields: Fields, loading: Loading) -> Fields | None:
    columns = loading.columns
    names = [field_name(n) for n in columns.present if n.strip().lower().startswith("__expected")]
    if "answers" in columns.chosen:
        names = [name for name in names if name == field_name(columns.chosen["answers"])]
    assertions = list(_assertions(fields, names, listed="answers" not in columns.chosen))
    needed: list[tuple[str, ...]] = []
    for kind, value in assertions:
        if not (holds := _HOLDS.fullmatch(kind)):
            columns.note(_NOTE)
            continue
        texts = as_answers(value.split(",") if holds[1] and isinstance(value, str) else [value])
        needed += [(text,) for text in texts] if holds[1] == "all" else [texts] * bool(texts)
    if not (names or assertions) or not (needed or "answers" in columns.chosen):
        return None
    if len(needed) > 1 and (single := [group[0] for group in needed if len(group) == 1]):
        if len(single) < len(needed):
            columns.note("Beside another assertion, promptfoo's contains-any was not used.")
        return {**fields, role_key("answers"): single, "match": "all" * (len(single) > 1)}
    return {**fields, role_key("answers"): list(needed[0]) if needed else []}


def _assertions(fields: Fields, names: list[str], *, listed: bool) -> Iterator[tuple[str, object]]:
    """Each one's type and value, from the columns of a sheet or the list of a test in JSON."""
    for name in names:
        if text := as_text(fields.get(name), "An assertion").strip():
            found = _ASSERTION.fullmatch(text)
            yield (found[1] or found[3], found[2]) if found else ("equals", text)
    for item in as_list(fields.get("assert")) if listed else ():
        assertion = as_fields(item, "An assertion")
        yield str(assertion.get("type")), assertion.get("value")
