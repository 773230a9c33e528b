"""Questions that need no model: invented facts planted in chunks of the user's own documents.

Every document gets a fact about a look-alike person, so the planted sentence's style says nothing
about which document is the gold.
"""

import os
from itertools import islice
from random import Random

from midsight.core.types import Dataset, Document, Example
from midsight.data.corpus.folder import read_folder
from midsight.data.generated.people import FACTS, cast, coin
from midsight.data.generated.tasks import DEFAULT_DOCUMENTS, draw_examples, shuffled
from midsight.text.chunking import sentences
from midsight.text.wording import counted


def plant_facts(
    folder: str | os.PathLike[str],
    *,
    questions: int | None = None,
    documents: int | None = None,
    seed: int = 0,
) -> Dataset:
    """The files are only read: the facts stand in copies of their chunks."""
    corpus = read_folder(folder)
    corpus.need(documents or 2)

    def make(rng: Random, size: int) -> Example:
        fact = rng.choice(FACTS)
        hosts = [sentences(chunk.text) for chunk in rng.sample(corpus.chunks, size)]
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

    size = documents or min(DEFAULT_DOCUMENTS, len(corpus.chunks))
    note = (
        f"Invented facts were planted in {counted(len(corpus.chunks), 'chunk')} of "
        f"{counted(corpus.files, 'file')}."
    )
    examples = draw_examples("corpus", make, questions, size, seed)
    return Dataset(
        corpus.folder.resolve().name, examples, notes=(note, *corpus.notes()), generated=True
    )
