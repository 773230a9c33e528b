"""A retriever's results for known questions, as a file that `midsight audit` reads."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from midsight.core.errors import InputError
from midsight.core.files import replacing
from midsight.core.types import Document, as_documents, check_text

Questions = Mapping[str, str | Sequence[str]]
"""Each question with its answer, or with several of which any is right."""


def write_audit_data(
    retrieve: Callable[[str], Sequence[Document]],
    questions: Questions,
    path: str | os.PathLike[str],
) -> None:
    """One line for each question. The audit finds the gold documents from the answers."""
    if not isinstance(questions, Mapping):
        raise InputError("Pass the questions as a dict: {question: answer, or a list of answers}.")
    rows = [
        (check_text(question, "A question"), _answers(question, answers))
        for question, answers in questions.items()
    ]
    with replacing(Path(path)) as file:
        for question, answers in rows:
            found = [
                {"title": d.title, "text": d.text} | ({"date": d.date} if d.date else {})
                for d in as_documents(retrieve(question))
            ]
            row = {"question": question, "answers": answers, "ctxs": found}
            print(json.dumps(row, ensure_ascii=False), file=file)


def _answers(question: str, given: object) -> list[str]:
    answers = given if isinstance(given, list | tuple) else [given]
    return [
        check_text(str(a) if isinstance(a, int | float) else a, f"The answer to {question!r}")
        for a in answers
    ]
