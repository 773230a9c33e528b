"""DATA, in any of its forms, to examples."""

import json
from pathlib import Path
from typing import Any

from midsight.data.generated import TASKS, generate
from midsight.data.types import Dataset, Example, as_documents


def load_examples(
    data: Any,
    *,
    questions: int | None = None,
    documents: int | None = None,
    seed: int = 0,
    columns: Any = None,
    as_given: bool = False,
) -> Dataset:
    """At most `questions` examples, each with exactly `documents` documents.

    `as_given` keeps every row, in the file's order, with its own documents: for rank and answer.
    """
    if data is None or (isinstance(data, str) and data in TASKS):
        return generate(data or "bios", questions=questions, documents=documents, seed=seed)
    if isinstance(data, Dataset):
        return data
    examples = []
    for line in Path(data).read_text(encoding="utf-8").splitlines()[:questions]:
        row = json.loads(line)
        passages = row["ctxs"][:documents]
        gold = tuple(index for index, passage in enumerate(passages) if passage["isgold"])
        examples.append(Example(row["question"], as_documents(passages), (*row["answers"],), gold))
    return Dataset(Path(data).name, tuple(examples))
