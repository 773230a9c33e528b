"""Reading takes time linear in a file's questions and a folder's pages."""

import json
import random
import sys
import tempfile
from pathlib import Path

import pypdfium2
from harness import QUICK, compare, measure, note

from midsight.data.corpus.folder import read_folder
from midsight.data.load import load_examples

sys.path.append(str(Path(__file__).parents[1] / "tests" / "data"))
from pdfs import pdf

LARGE = 2_000 if QUICK else 100_000
SMALL = LARGE // 10
PAGES = 20 if QUICK else 1_000


def write(path, questions, documents):
    """Rows with no gold labels, whose documents are 30 words from a vocabulary of 20,000."""
    rng, vocabulary = random.Random(0), [f"w{n}" for n in range(20_000)]
    with path.open("w", encoding="utf-8") as file:
        for n in range(questions):
            texts = [" ".join(rng.choices(vocabulary, k=30)) for _ in range(documents)]
            question = " ".join(texts[0].split()[:6])
            texts[0] += f" code{n}"
            row = {"question": question, "answers": [f"code{n}"], "documents": texts}
            print(json.dumps(row), file=file)
    return path


def write_pages(folder, pages):
    """A folder with one PDF, of 45 lines of 14 words to a page."""
    rng, vocabulary = random.Random(0), [f"w{n}" for n in range(20_000)]

    def line():
        return " ".join(rng.choices(vocabulary, k=14)).capitalize() + rng.choice([".", ""])

    folder.mkdir()
    (folder / "a.pdf").write_bytes(pdf([[line() for _ in range(45)] for _ in range(pages)]))
    return folder


def parse(folder):
    pages = pypdfium2.PdfDocument(folder / "a.pdf")
    return [page.get_textpage().get_text_bounded() for page in pages]


def same_words(corpus, pages):
    assert [w for c in corpus.chunks for w in c.text.split()] == " ".join(pages).split()


def same_count(ours, theirs):
    assert len(ours) == sum(map(len, theirs)) == LARGE


with tempfile.TemporaryDirectory() as folder:
    large, small, bare = (
        write(Path(folder, f"{questions}-{documents}.jsonl"), questions, documents)
        for questions, documents in ((LARGE, 4), (SMALL, 4), (LARGE, 1))
    )
    compare(
        f"read {LARGE:,} questions of 4 documents",
        lambda _: load_examples(large, as_given=True).examples,
        f"{SMALL:,} questions, ten times",
        lambda _: [load_examples(small, as_given=True).examples for _ in range(10)],
        target="linear: about 1×",
        check=same_count,
    )
    sample = measure(lambda: load_examples(bare, questions=100, documents=10))
    note(f"Choosing 100 of {LARGE:,} questions and mining for them: {sample.seconds:.2g} s.")
    few, many = (write_pages(Path(folder, str(pages)), pages) for pages in (PAGES, 10 * PAGES))
    compare(
        f"read and chunk {PAGES:,} pages of PDF",
        lambda _: read_folder(few),
        "the parser alone",
        lambda _: parse(few),
        target="under a minute more",
        check=same_words,
    )
    compare(
        f"read and chunk {10 * PAGES:,} pages",
        lambda _: read_folder(many),
        f"{PAGES:,} pages, ten times",
        lambda _: [read_folder(few) for _ in range(10)],
        target="linear: about 1×",
    )
