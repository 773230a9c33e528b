"""DATA, in any of its forms, to examples."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from midsight.core.errors import InputError
from midsight.core.types import Dataset, check_count
from midsight.data import assemble
from midsight.data.corpus.planted import plant_facts
from midsight.data.generated.tasks import TASKS, generate
from midsight.data.retrieved import as_retrieved
from midsight.data.tables.beir import is_beir, read_beir
from midsight.data.tables.cells import field_name
from midsight.data.tables.columns import parse_columns
from midsight.data.tables.downloads import PUBLIC, download
from midsight.data.tables.reading import KNOWN, read_records
from midsight.data.tables.sources import file_records, object_records

DEMO_FIXES = ("focus:scorer=cross-encoder:keep=1", "focus:scorer=cross-encoder:keep=3")


def load_examples(
    data: Any = None,
    *,
    questions: int | None = None,
    documents: int | None = None,
    seed: int = 0,
    columns: Any = None,
    as_given: bool = False,
    retrieved: bool = False,
    shuffled: bool = False,
    corpus: str | os.PathLike[str] | None = None,
) -> Dataset:
    """At most `questions` examples, all with the same number of documents.

    That number is `documents`, or else what suits the data. `data` is a path, the name of a public
    set or a generated task, or rows in memory; `corpus` is a folder to plant facts in instead.
    `as_given` keeps every row, in the file's order, with its own documents: for rank and answer.
    `retrieved` keeps the rows with answers, each with its own list whole: for tune.
    `shuffled` gives even a whole file in the order in which its samples are drawn.
    """
    check_counts(questions, documents)
    if corpus is not None:
        if data is not None:
            raise InputError("Both DATA and --corpus were given. Pass one of them.")
        return plant_facts(corpus, questions=questions, documents=documents, seed=seed)
    if data is None:
        demo = generate("bios", questions=questions, documents=documents, seed=seed)
        return replace(demo, fixes=DEMO_FIXES)
    if (task := _known_name(data)) in TASKS:
        return generate(task, questions=questions, documents=documents, seed=seed)

    chosen, many = parse_columns(columns), documents is not None and not as_given
    build = assemble.as_given if as_given else partial(assemble.for_study, shuffled=shuffled)
    if retrieved:
        build, many = as_retrieved, False
    if isinstance(data, Dataset):
        sizes = set() if retrieved else {len(example.documents) for example in data.examples}
        if sizes and (documents is None or sizes == {documents}) and (as_given or len(sizes) == 1):
            taken = data.examples[:questions]
            drawn = Random(seed).sample(taken, len(taken)) if shuffled else taken
            return replace(data, examples=tuple(drawn))
        source = read_records(object_records(data.examples), data.name, {}, many_reports=False)
        source = replace(source, template=data.template, labelled=data.labelled)
        built = build(source, data.name, questions, documents, seed)
        return replace(built, fixes=data.fixes, generated=data.generated)
    if not isinstance(data, str | os.PathLike):
        source = read_records(object_records(data), "The data", chosen, many_reports=many)
        return replace(build(source, "The data", questions, documents, seed), name="data")

    path = download(task) if task else Path(data).expanduser()
    if not os.path.exists(path):
        raise InputError(
            f"There is no file {str(path)!r:.300}. Give the path of a file, or one of the names "
            f"{', '.join([*TASKS, *PUBLIC])}."
        )
    if path.suffix.lower() in (".beancount", ".bean"):
        from midsight.data.ledger_questions import ledger_dataset

        return ledger_dataset(path, questions=questions, documents=documents, seed=seed)
    if path.is_dir():
        source = read_beir(path)
    else:
        records = file_records(path, KNOWN.union(map(field_name, filter(None, chosen.values()))))
        source = read_records(records, str(path), chosen, many_reports=many)
    return build(source, task or path.absolute().name, questions, documents, seed)


def check_counts(questions: int | None, documents: int | None) -> None:
    for what, count in (("questions", questions), ("documents", documents)):
        if count is not None:
            check_count(count, f"The number of {what}")


def _known_name(data: object) -> str:
    """The task or public set that `data` names, unless the user has data at that path."""
    if not isinstance(data, str) or (name := data.lower()) not in TASKS.keys() | PUBLIC.keys():
        return ""
    return "" if Path(data).is_file() or is_beir(Path(data)) else name
