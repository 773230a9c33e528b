"""`midsight.questions`: a model writes questions from a folder of documents."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TypedDict

from midsight.core.errors import InputError
from midsight.core.files import write_text
from midsight.core.model import Model, Request
from midsight.core.types import Dataset, Example
from midsight.data.corpus import writing
from midsight.data.corpus.folder import Corpus, read_folder
from midsight.data.corpus.writing import Fact, Retriever
from midsight.data.generated.tasks import DEFAULT_DOCUMENTS, DEFAULT_QUESTIONS
from midsight.data.load import check_counts, load_examples
from midsight.data.tables.formats.written import APPENDED, MODEL_LABELLED
from midsight.runs.store import FactName, Header, Result, Store, start_run
from midsight.text.chunking import CHUNK_CHARACTERS
from midsight.text.matching import words
from midsight.text.wording import counted
from midsight.workflows.readers import as_reader, on_processor

TRIES = 10
"""The most sentences that are tried for each question asked for."""
PROCESSOR_QUESTIONS = 50
"""On a processor: few enough to write and to tune on in some 250,000 prompt tokens."""
_LOCAL_BATCH = 16
# To write, and to answer. A served model may reason first.
_LOCAL_TOKENS, _SERVED_TOKENS = (48, 40), (2048, 2048)

_FILES = FactName[list[str]]("files")
"""A hash of each file that this command wrote, and so may replace."""

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Written:
    """A file of questions, and what did not reach it."""

    path: Path
    examples: tuple[Example, ...]
    rejected: dict[str, int]
    """How many tries, by reason."""
    corpus: Corpus

    def account(self) -> str:
        tries = len(self.examples) + sum(self.rejected.values())
        kept = counted(
            len(self.examples), f"{MODEL_LABELLED} question was", f"{MODEL_LABELLED} questions were"
        )
        return (
            f"{kept} kept of {counted(tries, 'try', 'tries')}, from "
            f"{counted(len(self.corpus.chunks), 'chunk')} of {counted(self.corpus.files, 'file')}."
        )


def questions(
    model: Any,
    folder: str | os.PathLike[str] | Corpus,
    *,
    questions: int | None = None,
    documents: int | None = None,
    chunk_size: int = CHUNK_CHARACTERS,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Written:
    """Have `model` write `questions` questions from `folder`, each with `documents` documents.

    `model` is a `Reader`, or whatever `midsight.load` takes, with its `options`. `out` is a JSON
    Lines file. Calling again resumes, also with other numbers of questions and documents.
    """
    check_counts(questions, documents)
    corpus = folder if isinstance(folder, Corpus) else read_folder(folder, chunk_size)
    corpus.need(documents or 2)
    reader = as_reader(model, **options)
    if reader.model is None:
        raise InputError("A writer must answer. Load it without scoring_only.")
    texts = (chunk.content for chunk in corpus.chunks)
    settings = {
        "model": reader.describe()["model"],
        "chunks": _digest(*texts),
        "prompts": _digest(writing.WRITE, writing.ANSWER),
        "seed": seed,
    }
    named = f"midsight-runs/questions-{_digest(json.dumps(settings))[:8]}/questions.jsonl"
    path = Path(out or named).expanduser()
    if path.is_dir() or path.suffix.lower() in (".csv", ".tsv"):
        raise InputError(f"The questions are a file of JSON Lines. Name one in place of {path}.")
    work = path.with_name(f".{path.name}.run")
    if path.exists() and not work.exists():
        raise _taken(path)
    header: Header = Header(study="questions", settings=settings, units=0, notes={})
    with start_run(work, header) as store:
        own = store.kept(_FILES) or []
        if path.exists() and _digest(path.read_text("utf-8", "replace")) not in own:
            raise _taken(path)
        writer = _Writer(
            reader.model,
            _LOCAL_TOKENS if reader.is_local else _SERVED_TOKENS,
            2 * reader.concurrency if reader.concurrency else _LOCAL_BATCH,
            store,
        )
        # A small corpus keeps a few chunks spare, since some will hold the answer.
        size = documents or max(2, min(DEFAULT_DOCUMENTS, len(corpus.chunks) * 3 // 4))
        wanted = questions or (PROCESSOR_QUESTIONS if on_processor(reader) else DEFAULT_QUESTIONS)
        retriever = Retriever(corpus.chunks, seed)
        facts = list(islice(writing.facts(retriever.chunks, seed), TRIES * max(wanted, 5)))
        failed = store.numbers() - store.done()
        kept, rejected = _collect(writer, facts, retriever, wanted, size, (), progress)
        if len(kept) < wanted and failed:  # otherwise a resumed audit would get other questions
            kept, rejected = _collect(writer, facts, retriever, wanted, size, failed, progress)
        if not kept:
            reasons = "; ".join(f"{why} ({count:,})" for why, count in rejected.most_common())
            raise InputError(
                f"{reader.model.name} wrote no question that can be kept: "
                f"{reasons or 'the documents hold no sentence'}. Choose a stronger model, or add "
                "documents."
            )
        text = "".join(_line(e, reader.model.name, retriever.missed(e)) for e in kept)
        store.keep(_FILES, sorted({*own, _digest(text)}))
        write_text(path, text)
    return Written(path, tuple(kept), dict(rejected.most_common()), corpus)


def written_examples(
    writer: Any, folder: str | os.PathLike[str], shuffled: bool = False, **options: Any
) -> Dataset:
    """What `questions` writes with these `options`, ready for a study."""
    written = questions(writer, folder, **options)
    size = len(written.examples[0].documents)
    sample = {name: options[name] for name in ("questions", "seed") if name in options}
    data = load_examples(written.path, documents=size, shuffled=shuffled, **sample)
    notes = (f"{written.account()} They are in {written.path}.", *written.corpus.notes())
    return replace(data, name=written.corpus.folder.resolve().name, notes=(*notes, *data.notes))


class _Try(TypedDict):
    written: str
    answered: str
    failure: str | None


@dataclass(frozen=True)
class _Writer:
    model: Model
    tokens: tuple[int, int]
    batch: int
    store: Store[Any, Any, _Try]

    def work(self, facts: dict[int, Fact]) -> None:
        """Writes a question on each sentence, then answers it from the chunk, and saves both."""
        asking = [Request(writing.to_write(fact), stop=_has_question) for fact in facts.values()]
        replies = self.model.complete(asking, self.tokens[0])
        tries: dict[int, _Try] = {}
        answering = {}
        for (number, fact), reply in zip(facts.items(), replies, strict=True):
            tries[number] = {"written": reply.text, "answered": "", "failure": reply.failure}
            if not writing.question_flaw(fact, question := writing.question_in(reply.text)):
                answering[number] = Request(writing.to_answer(fact, question))
        replies = self.model.complete([*answering.values()], self.tokens[1]) if answering else []
        for number, reply in zip(answering, replies, strict=True):
            answered = reply.text if reply.finished else ""  # half a number is no answer
            tries[number] |= {"answered": answered, "failure": reply.failure}
        for number, data in tries.items():
            self.store.put(number, Result(data, complete=not data["failure"]))


def _has_question(reply: str) -> bool:
    return bool(writing.question_in(reply))


def _collect(
    writer: _Writer,
    facts: Sequence[Fact],
    retriever: Retriever,
    wanted: int,
    size: int,
    again: Collection[int],
    progress: Progress | None,
) -> tuple[list[Example], Counter[str]]:
    """The first `wanted` questions that pass, in the order of `facts`. Saved tries are reused."""
    saved = writer.store.numbers().difference(again)
    kept: list[Example] = []
    rejected, seen = Counter[str](), set[object]()
    for number, fact in enumerate(facts):
        if number not in saved:
            if progress:
                progress(len(kept), wanted)
            ahead = (later for later in range(number, len(facts)) if later not in saved)
            batch = {
                n: facts[n] for n in islice(ahead, min(writer.batch, 2 * (wanted - len(kept))))
            }
            writer.work(batch)
            saved.update(batch)
        data = writer.store.unit(number)
        question = writing.question_in(data["written"])
        answer = writing.answer_in(data["answered"], fact, question)
        keys = {tuple(words(question)), (fact.chunk, *words(answer))}
        if data["failure"]:
            rejected[f"the model gave no reply ({data['failure']:.200})"] += 1
        elif flaw := writing.question_flaw(fact, question) or writing.answer_flaw(
            fact, question, answer
        ):
            rejected[flaw] += 1
        elif keys & seen:
            rejected["it repeats another question"] += 1
        elif not (example := retriever.example(fact.chunk, question, answer, size)):
            rejected["too few other chunks lack the answer"] += 1
        else:
            kept.append(example)
            seen |= keys
            if len(kept) == wanted:
                break
    if progress:
        progress(len(kept), len(kept))
    return kept, rejected


def _line(example: Example, writer: str, missed: bool) -> str:
    row = {
        "question": example.question,
        "answers": example.answers,
        "documents": [{"title": d.title, "text": d.text} for d in example.documents],
        "gold": example.gold,
        **({APPENDED: True} if missed else {}),
        "labels": MODEL_LABELLED,
        "writer": writer,
    }
    return json.dumps(row, ensure_ascii=False) + "\n"


def _digest(*texts: str) -> str:
    digest = hashlib.sha256()
    for text in texts:
        digest.update(text.encode() + b"\0")
    return digest.hexdigest()[:16]


def _taken(path: Path) -> InputError:
    return InputError(
        f"{path} was not written by this command, or was changed since. Choose another --out."
    )
