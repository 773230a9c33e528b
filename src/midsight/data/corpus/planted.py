"""Questions for those who have none: invented facts planted in passages of their own text files.

Every document gets a fact about a look-alike person, so the planted sentence's style says nothing
about which document is the gold.
"""

import re
import textwrap
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from random import Random

from midsight.core.errors import InputError
from midsight.core.types import Dataset, Document, Example
from midsight.data.generated.people import FACTS, cast, coin
from midsight.data.generated.tasks import DEFAULT_DOCUMENTS, draw_examples, shuffled
from midsight.data.tables.sources import MAX_BYTES, decode, read_bytes

SUFFIXES = (".txt", ".text", ".md", ".markdown", ".mdx", ".rst", ".adoc", ".org", ".tex")
PASSAGE_CHARACTERS = 500

_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n[ \t\r]*\n")


def plant_facts(
    folder: Path, *, questions: int | None = None, documents: int | None = None, seed: int = 0
) -> Dataset:
    """The files are only read: the facts stand in copies of their passages."""
    files, skipped = _files(folder)
    texts = (decode(read_bytes(path), path) for path in files)
    passages = list(dict.fromkeys(passage for text in texts for passage in _passages(text)))
    if len(passages) < (documents or 2):
        raise InputError(
            f"{folder} gives {len(passages)} passages of about {PASSAGE_CHARACTERS} characters, "
            f"and {documents or 2} are needed. Add text files ({', '.join(SUFFIXES)}), or lower "
            "--documents."
        )

    def make(rng: Random, size: int) -> Example:
        fact, hosts = rng.choice(FACTS), rng.sample(passages, size)
        around = " ".join(" ".join(host) for host in hosts).lower()
        while (answer := coin(rng)).lower() in around:
            pass
        people = list(islice(cast(rng), size))
        planted: list[Document] = []
        for person, host in zip(people, hosts, strict=True):
            value = coin(rng, [answer]) if planted else answer
            sentence = person.says(rng.choice(fact.statements), value, by_name=True)
            place = rng.randint(0, len(host))
            planted.append(Document(" ".join((*host[:place], sentence, *host[place:]))))
        question = rng.choice(fact.questions).format(who=people[0].name)
        return shuffled(rng, question, planted, [answer])

    size = documents or min(DEFAULT_DOCUMENTS, len(passages))
    notes = [f"Invented facts were planted in {len(passages):,} passages of {len(files):,} files."]
    if skipped:
        notes.append(
            f"Files passed over, as their names do not end in .txt or the like: {skipped}."
        )
    examples = draw_examples("corpus", make, questions, size, seed)
    return Dataset(folder.resolve().name, examples, notes=tuple(notes), generated=True)


def _files(folder: Path) -> tuple[list[Path], int]:
    """The text files, and the number of other files. Hidden ones and links are not read."""
    if not folder.is_dir():
        raise InputError(f"The corpus {folder} is not a folder. Name a folder of text files.")
    visible = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts)
    ]
    root = folder.resolve()
    files = [
        p for p in visible if p.suffix.lower() in SUFFIXES and p.resolve().is_relative_to(root)
    ]
    if sum(path.stat().st_size for path in files) > MAX_BYTES:
        raise InputError(f"The text in {folder} passes the limit of 1 GiB. Name a part of it.")
    return files, len(visible) - len(files)


def _passages(text: str) -> Iterator[tuple[str, ...]]:
    """Runs of whole sentences. A sentence longer than a passage is cut between words."""
    passage: list[str] = []
    size = 0
    for sentence in filter(None, (" ".join(part.split()) for part in _BREAK.split(text))):
        # textwrap is quadratic in the length of a run without spaces, so it gets bounded pieces.
        pieces = (sentence[start : start + 20_000] for start in range(0, len(sentence), 20_000))
        short = len(sentence) <= PASSAGE_CHARACTERS
        wrapped = (line for piece in pieces for line in textwrap.wrap(piece, PASSAGE_CHARACTERS))
        for part in [sentence] if short else wrapped:
            if size + len(part) > PASSAGE_CHARACTERS:
                yield tuple(passage)
                passage, size = [], 0
            passage.append(part)
            size += len(part)
    if passage:
        yield tuple(passage)
