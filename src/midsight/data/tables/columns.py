"""Which of a file's fields holds the question, the answers, the documents and the gold."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from midsight.core.errors import InputError
from midsight.data.tables.cells import blank, field_name, inside, structured
from midsight.data.tables.records import Fields

_LISTS = (
    "ctxs retrieved_contexts retrieval_context retrieved_documents contexts documents passages "
    "docs chunks source_documents retrieved_docs retrieved_chunks"
)
# Each role's usual names, the most specific first.
_USUAL = {
    "question": "question user_input query question_text questions input prompt q",
    "answers": "answers reference ground_truth ground_truths reference_answer reference_answers "
    "gold_answer gold_answers golden_answers expected_answer expected_output correct_answer "
    "ideal truth answer",
    "documents": f"{_LISTS} context document passage",
    "gold": "reference_contexts supporting_facts gold_contexts gold_context gold_documents "
    "gold_document gold_passage gold_indices gold_index gold gold_ids gold_id",
    "history": "history chat_history conversation_history",
    "title": "title",
    "kind": "kind",
}
NAMES = {role: [field_name(name) for name in names.split()] for role, names in _USUAL.items()}
LISTS = frozenset(map(field_name, _LISTS.split()))

_ROLES = {name: role for role, names in NAMES.items() for name in names}
_ROLES |= {"ctx": "documents", "passage": "passage", "lines": "lines"}
_NUMBERED = re.compile(r"(?:retrieved)?(?:context|ctx|document|doc|passage|chunk)(\d{1,4})")
_LIKE_ANSWERS = re.compile(r"answer|expected|truth|target|solution", re.IGNORECASE)
# What is recorded beside a model's reply: RAGAS's contexts, or the particulars of a call.
_BESIDE_A_REPLY = re.compile(
    r"(?:retrieved)?contexts|(?:llm)?model(?:name|id)?|llm|.*latency.*|usage|cost|runtype"
    r"|(?:(?:prompt|completion|input|output|total)?tokens?)(?:used|count|usage|in|out)?"
    r"|(?:elapsed|duration|responsetime)(?:ms|s|seconds)?|(?:finish|stop)reason"
    r"|(?:request|trace)id|timestamp|(?:user)?feedback|linenumber"
)
_ABSENT = object()


def role_key(role: str) -> str:
    """The key of a value that `--columns` or an adapter gave to `role`. No field has this name."""
    return f"={role}"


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
    """The fields that play each role in one file, as `field_name`s.

    What the user chose comes first, then what an adapter put, then the usual names.
    """

    def __init__(self, present: Collection[str], chosen: Mapping[str, str]) -> None:
        self.present = list(present)
        """The file's own names for its fields, and the paths to those one level down."""
        self.chosen = {r if r in NAMES else "documents": name for r, name in chosen.items()}
        self.whole = "passage" in chosen
        """Whether the user said that a text is one passage."""
        self.by_line = "lines" in chosen
        """Or that each of its lines is one."""
        self.notes: list[str] = []
        self.replied = ""
        """A field in which an adapter met a model's reply."""
        self.numbered: list[str] = []
        """One document to a column: context_1, context_2 and so on."""
        self._taken = set(map(field_name, chosen.values()))
        self._roles = {
            role: [role_key(role)]
            + [name for name in usual if role not in self.chosen and name not in self._taken]
            for role, usual in NAMES.items()
        }

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def choose(self, fields: dict[str, Any]) -> None:
        """Copies the fields that the user named to their roles' keys."""
        for role, path in self.chosen.items():
            if (
                path
                and role_key(role) not in fields
                and (value := _follow(fields, path)) is not _ABSENT
            ):
                fields[role_key(role)] = value

    def put(self, fields: Fields, **values: Any) -> dict[str, Any]:
        """`fields` with a value for each role named, unless the user chose a field for it."""
        given = {role_key(role): value for role, value in values.items() if role not in self.chosen}
        return {**fields, **given}

    def find(self, role: str, fields: Fields) -> str | None:
        """The field of this record that plays `role`: one with a value, if there is one."""
        names = [name for name in self._roles[role] if name in fields]
        return min(names, key=lambda name: blank(fields[name]), default=None)

    def get(self, role: str, fields: Fields) -> Any:
        name = self.find(role, fields)
        return fields[name] if name else None

    def called(self, role: str, name: str) -> str:
        """The name that says what a field holds, such as ids or a list. A role's key does not."""
        if name != role_key(role):
            return name
        return field_name(self.chosen.get(role, NAMES[role][0]).rpartition(".")[2])

    def spelled(self, role: str, name: str) -> str:
        """A field's name as the file has it, for a message."""
        if name == role_key(role):
            return self.chosen.get(role, role)
        ends = (path for path in self.present if field_name(path.rpartition(".")[2]) == name)
        return min(ends, key=lambda path: path.count("."), default=name)

    def hint(self, role: str) -> str:
        listed = ", ".join(repr(name[:40]) for name in self.present[:30])
        return f"The data's fields are {listed}. Name the right one with --columns {role}=NAME."

    def refuse_twins(self, record: Mapping[Any, Any]) -> None:
        """Two spellings of a name that plays a role would leave one of them unread."""
        seen: dict[str, Any] = {}
        for name in record:
            twin = seen.setdefault(key := field_name(name), name)
            if twin != name and any(key in names for names in (self._taken, *self._roles.values())):
                raise InputError(f"The fields {twin!r} and {name!r} have one name. Keep one.")

    def settle(self, names: set[str]) -> None:
        """Decides what only the whole file can show. `names` are the fields after the adapters."""
        for role, path in self.chosen.items():
            if path and role_key(role) not in names:
                raise InputError(f"There is no field {path!r} for the {role}. {self.hint(role)}")
        for usual in self._roles.values():
            usual[1:] = [name for name in usual[1:] if name in names]
        if "documents" not in self.chosen:
            self._find_series(names)
        answers = [name for name in self._roles["answers"] if name in names]
        if "answer" in answers:
            self._set_aside_replies(answers)
        elif not answers and "answers" not in self.chosen:
            spare = (name for name in self.present if field_name(name) not in self._taken)
            if likely := next(filter(_LIKE_ANSWERS.search, spare), None):
                self.note(
                    f"No field was read as the answers. If {likely!r:.60} holds them, name it with "
                    "--columns answers=NAME."
                )

    def _find_series(self, names: set[str]) -> None:
        numbered = (found for name in names if (found := _NUMBERED.fullmatch(name)))
        self.numbered = [found[0] for found in sorted(numbered, key=lambda found: int(found[1]))]
        # The first of a series may lack its number, as in pandas' context, context.1.
        stems = {name.rstrip("0123456789") for name in self.numbered} - LISTS
        for name in sorted(stems.intersection(self._roles["documents"])):
            self._roles["documents"].remove(name)
            self.numbered.insert(0, name)

    def _set_aside_replies(self, answers: list[str]) -> None:
        """Beside a reference, or the particulars of a call, `answer` is what a model replied."""
        if set(answers) - {"answer", "answers", role_key("answers")}:
            self._roles["answers"].remove("answer")
            return
        # Inside `inputs`, or in a data set's `outputs`, contexts are no sign of RAGAS.
        signs = (
            path
            for path in self.present
            if _BESIDE_A_REPLY.fullmatch(last := field_name(path.rpartition(".")[2]))
            and not ("." in path and last.endswith("contexts"))
        )
        name = self.spelled("answers", "answer")
        if sign := next(signs, self.replied):
            self._roles["answers"].remove("answer")
            if answers == ["answer"]:
                self.note(
                    f"Beside {sign!r:.60}, {name!r:.60} is taken for a model's reply, and is not "
                    f"used. If it is the truth, pass --columns answers={name:.60}."
                )
        elif "answer" not in map(field_name, self.present):
            self.note(
                "The answers in 'inputs' or 'outputs' were read as the truth. If they are a "
                "model's replies, pass --columns answers=."
            )


def paths(record: Mapping[Any, Any]) -> list[str]:
    """The names of a record's fields, and the dotted paths to those one level down."""
    nested = ((name, value) for name, value in record.items() if isinstance(value, dict))
    return [*map(str, record), *(f"{name}.{key}" for name, value in nested for key in value)]


def _follow(value: Any, path: str) -> Any:
    """What lies at a dotted path. In a list a number picks an item, and a name goes into each."""
    if not path:
        return value
    step, _, rest = path.partition(".")
    if isinstance(value := structured(value), list):
        if not re.fullmatch(r"-?\d{1,9}", step):
            found = [item for one in value if (item := _follow(one, path)) is not _ABSENT]
            return found if found or not value else _ABSENT
        return _follow(value[int(step)], rest) if -len(value) <= int(step) < len(value) else _ABSENT
    fields = inside(value)
    if field_name(path) in fields:  # a flat column, with or without dots in its name
        return fields[field_name(path)]
    return _follow(fields[field_name(step)], rest) if field_name(step) in fields else _ABSENT
