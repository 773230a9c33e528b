"""Which of a file's fields holds the question, the answers, the documents and the gold."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from midsight.core.errors import InputError
from midsight.data.tables.cells import blank, field_name

_LISTS = (
    "ctxs retrieved_contexts retrieval_context retrieved_documents contexts documents passages "
    "docs chunks"
)
# Each role's usual names, the most specific first.
_USUAL = {
    "question": "question user_input query question_text questions input prompt q",
    "answers": "answers reference ground_truth ground_truths reference_answer reference_answers "
    "gold_answer gold_answers golden_answers expected_answer expected_output correct_answer "
    "truth answer",
    "documents": f"{_LISTS} context document passage",
    "gold": "reference_contexts supporting_facts gold_contexts gold_context gold_documents "
    "gold_document gold_passage gold_indices gold_index gold gold_ids gold_id",
    "title": "title",
    "kind": "kind",
}
NAMES = {role: [field_name(name) for name in names.split()] for role, names in _USUAL.items()}
LISTS = frozenset(map(field_name, _LISTS.split()))
_ROLES = {name: role for role, names in NAMES.items() for name in names} | {"ctx": "documents"}
_NUMBERED = re.compile(r"(?:retrieved)?(?:context|ctx|document|doc|passage|chunk)(\d{1,4})")
_LIKE_ANSWERS = re.compile(r"answer|expected|truth|target|solution", re.IGNORECASE)
_RAGAS = {"contexts", "retrievedcontexts"}


def parse_columns(columns: object) -> dict[str, str]:
    """`question=q,answers=truth`, or the same as a mapping. An empty name turns a role off."""
    if isinstance(columns, str):
        pairs = [part.partition("=") for part in columns.split(",") if part.strip()]
        if all(sign for _, sign, _ in pairs):
            columns = {role: name for role, _, name in pairs}
    if not isinstance(columns, Mapping | None):
        raise InputError(
            f"Cannot read the columns {columns!r:.80}. Write ROLE=NAME pairs, such as "
            "question=q,answers=truth,documents=ctx."
        )
    chosen = {}
    for role, name in (columns or {}).items():
        if field_name(role) not in _ROLES:
            raise InputError(
                f"{role!r} is not a role that a column can have. Write ROLE=NAME, with a role "
                f"from {', '.join(NAMES)}."
            )
        chosen[_ROLES[field_name(role)]] = str(name or "").strip()
    return chosen


class Columns:
    """The fields that play each role in one file, as `field_name`s."""

    def __init__(self, present: Collection[str], chosen: Mapping[str, str]) -> None:
        self.present = list(present)
        names = {field_name(name) for name in present}
        taken = {field_name(name) for name in chosen.values()}
        self.notes: list[str] = []
        self.roles = {
            role: [name for name in usual if name in names and name not in taken]
            for role, usual in NAMES.items()
        }
        if "answers" not in chosen:
            self._set_aside_outputs(names)
        for role, name in chosen.items():
            if name and field_name(name) not in names:
                raise InputError(f"There is no field {name!r} for the {role}. {self.hint(role)}")
            self.roles[role] = [field_name(name)] if name else []
        numbered = (found for name in names if (found := _NUMBERED.fullmatch(name)))
        self.numbered = [found[0] for found in sorted(numbered, key=lambda found: int(found[1]))]
        """One document to a column: context_1, context_2 and so on."""
        if "documents" not in chosen:
            self._join_first_column()
        if not self.roles["answers"] and "answers" not in chosen and not self.notes:
            self._mention_likely_answers(taken)

    def _join_first_column(self) -> None:
        """The first of a series may lack its number, as in pandas' context, context.1."""
        stems = {name.rstrip("0123456789") for name in self.numbered} - LISTS
        for name in sorted(stems.intersection(self.roles["documents"])):
            self.roles["documents"].remove(name)
            self.numbered.insert(0, name)

    def _mention_likely_answers(self, taken: set[str]) -> None:
        spare = (name for name in self.present if field_name(name) not in taken)
        if likely := next(filter(_LIKE_ANSWERS.search, spare), None):
            self.notes.append(
                f"No field was read as the answers. If {likely!r:.60} holds them, name it with "
                "--columns answers=NAME."
            )

    def refuse_twins(self, record: Mapping[Any, Any]) -> None:
        """Two spellings of a name that plays a role would leave one of them unread."""
        seen: dict[str, Any] = {}
        for name in record:
            twin = seen.setdefault(field_name(name), name)
            if twin != name and any(field_name(name) in names for names in self.roles.values()):
                raise InputError(f"The fields {twin!r} and {name!r} have one name. Keep one.")

    def _set_aside_outputs(self, names: set[str]) -> None:
        """Beside a reference, or beside RAGAS's contexts, `answer` is what some model replied."""
        found = self.roles["answers"]
        if "answer" in found and (set(found) - {"answer", "answers"} or names & _RAGAS):
            found.remove("answer")
            if not found:
                self.notes.append(
                    "Beside 'contexts', 'answer' is taken for a model's reply, as in RAGAS, and "
                    "is not used. If it is the truth, pass --columns answers=answer."
                )

    def find(self, role: str, fields: Mapping[str, Any]) -> str | None:
        """The field of this record that plays `role`: one with a value, if there is one."""
        names = [name for name in self.roles[role] if name in fields]
        return min(names, key=lambda name: blank(fields[name]), default=None)

    def get(self, role: str, fields: Mapping[str, Any]) -> Any:
        name = self.find(role, fields)
        return fields[name] if name else None

    def hint(self, role: str) -> str:
        listed = ", ".join(repr(name[:40]) for name in self.present[:30])
        return f"The data's fields are {listed}. Name the right one with --columns {role}=NAME."
