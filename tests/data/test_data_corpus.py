import random
import shutil
import sys
from pathlib import Path

import pytest
from pdfs import pdf

import midsight
from midsight.core.errors import InputError
from midsight.data.corpus.folder import read_folder
from midsight.data.tables.sources import MAX_BYTES

DOCUMENTS = Path(__file__).parent / "documents"
HANDBOOK = DOCUMENTS / "handbook"


def text_of(corpus):
    return "\n".join(chunk.text for chunk in corpus.chunks)


def test_four_formats_give_their_text_and_none_of_its_furniture():
    corpus = read_folder(HANDBOOK)
    assert (corpus.files, corpus.passed_over) == (4, {})
    for wanted in (
        "at least 12 days before departure",  # a PDF's wrapped line
        "| 6 to 11 | 31 | 10 weeks |",  # a Word table
        "extension 2323",
        "| P2 | One person cannot work | 50 minutes | 9 hours |",
        "each valid for ten hours",  # in <details>
        "| Laser bay | 19 °C | 3 | LS-4 |",
    ):
        assert wanted in text_of(corpus)
    for furniture in ("Page 2 of", "Revision 6", "cookie", "Sign out", "expires in", "owner:", "<"):
        assert furniture not in text_of(corpus)


def test_split_gives_the_chunks_of_a_file(tmp_path):
    text = (HANDBOOK / "site-and-safety.md").read_text(encoding="utf-8").rpartition("---\n")[2]
    (tmp_path / "sub").mkdir()
    for name in ("sub/a.MD", "sub/copy.txt"):
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read_folder(tmp_path).chunks == tuple(
        midsight.Document(chunk, "sub/a") for chunk in midsight.split(text)
    )


@pytest.mark.parametrize(
    ("old", "new"), [("\n", "\r"), ("\n", " \n"), ("## ", "##\xa0"), ("é", "e\u0301")]
)
def test_how_a_text_was_typed_does_not_change_its_chunks(tmp_path, old, new):
    text = (HANDBOOK / "site-and-safety.md").read_text(encoding="utf-8") + "\nThe café is open.\n"
    (tmp_path / "a.md").write_bytes(text.encode())
    usual = read_folder(tmp_path).chunks
    (tmp_path / "a.md").write_bytes(text.replace(old, new).encode())
    assert read_folder(tmp_path).chunks == usual


def test_every_file_that_gives_no_text_is_named_and_the_rest_go_on(tmp_path):
    folder = tmp_path / "docs"
    (folder / ".git").mkdir(parents=True)
    shutil.copy(DOCUMENTS / "encrypted.pdf", folder)
    (tmp_path / "outside.txt").write_text("Secret.")
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    files = {
        "good.txt": "The mill opens at six.".encode("utf-16"),
        "half.pdf": pdf([["The river floods."], []]),
        "scan.pdf": pdf([[]]),
        "broken.pdf": b"%PDF-1.4 and no more",
        "broken.docx": (HANDBOOK / "leave-and-working-time.docx").read_bytes()[:500],
        "deep.html": b"<div>" * 5000,
        "empty.md": b"\n",
        "latin.txt": "Zoë".encode("cp1252"),
        "photo.png": b"",
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    corpus = read_folder(folder)
    assert text_of(corpus) == "The mill opens at six.\nThe river floods."
    reasons = {
        **{".git": "hidden", "encrypted.pdf": "encrypted", "link.txt": "link"},
        **{"half.pdf": "1 of 2 pages", "scan.pdf": "OCR", "broken.pdf": "damaged"},
        **{"broken.docx": "damaged", "deep.html": "damaged", "empty.md": "no text"},
        **{"latin.txt": "UTF-8", "photo.png": "not PDF"},
    }
    assert corpus.passed_over.keys() == reasons.keys()
    for name, reason in reasons.items():
        assert reason in corpus.passed_over[name]
        assert name in " ".join(corpus.notes())


@pytest.mark.parametrize("path", sorted(HANDBOOK.iterdir()), ids=lambda path: path.suffix)
def test_a_file_with_any_damage_is_read_or_named(tmp_path, path):
    rng = random.Random(0)
    for number in range(8):
        raw = bytearray(path.read_bytes()[: rng.choice([None, rng.randrange(3000)])])
        for place in rng.sample(range(len(raw)), len(raw) // 500):
            raw[place] = rng.randrange(256)
        (folder := tmp_path / str(number)).mkdir()
        (folder / path.name).write_bytes(raw)
        corpus = read_folder(folder)
        assert corpus.chunks or path.name in corpus.passed_over


def test_a_page_without_main_or_end_tags_in_its_own_encoding(tmp_path):
    page = (
        "<head><meta charset=cp1252><title>T</title><body><nav>Home</nav><p>Zoë\nrows.<footer>Bye"
    )
    (tmp_path / "a.htm").write_bytes(page.encode("cp1252"))
    assert text_of(read_folder(tmp_path)) == "Zoë rows."


def test_without_the_extra_text_is_still_read_and_the_cure_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    corpus = read_folder(HANDBOOK)
    assert corpus.files == 3
    assert "[documents]" in corpus.passed_over["travel-and-expenses.pdf"]


def test_a_folder_past_the_limit_is_refused_before_any_file_is_read(tmp_path):
    for name in ("a.pdf", "b.pdf"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(MAX_BYTES // 2 + 1)
    with pytest.raises(InputError, match="limit of 1 GiB"):
        read_folder(tmp_path, progress=lambda *_: pytest.fail("A file was read."))
