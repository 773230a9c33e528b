"""A folder of documents to chunks, with an account of every file that gave none."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from midsight.core.errors import InputError, MidsightError, needs_extra
from midsight.core.types import Document
from midsight.data.corpus.markup import docx_text, html_text, plain_text
from midsight.data.corpus.pdf import pdf_text
from midsight.data.tables.sources import MAX_BYTES
from midsight.text.chunking import CHUNK_CHARACTERS, split
from midsight.text.wording import counted

_TEXTS = (".txt", ".text", ".md", ".markdown", ".mdx", ".rst", ".adoc", ".org", ".tex")
READERS: dict[str, Callable[[Path, Callable[[str], None]], str]] = {
    ".pdf": pdf_text,
    ".docx": docx_text,
    **dict.fromkeys((".html", ".htm", ".xhtml"), html_text),
    **dict.fromkeys(_TEXTS, plain_text),
}
"""Each takes a file, and a function to which it tells what it could not read of it."""

_NAMED = 20
"""How many files a note names for one reason."""


@dataclass(frozen=True)
class Corpus:
    folder: Path
    chunks: tuple[Document, ...]
    """Each text once. The title is the file's path within the folder, without its ending."""
    files: int
    """How many gave text."""
    passed_over: dict[str, str]
    """Why, for each file that was not read, or not all of it."""

    def notes(self) -> list[str]:
        names = defaultdict(list)
        for name, reason in self.passed_over.items():
            names[reason].append(name)
        return [
            f"Passed over {', '.join(files[:_NAMED])}"
            + f" and {len(files) - _NAMED:,} more" * (len(files) > _NAMED)
            + f": {reason}."
            for reason, files in names.items()
        ]

    def need(self, count: int) -> None:
        if len(self.chunks) < count:
            raise InputError(
                f"{self.folder} gives {counted(len(self.chunks), 'chunk')} of text, and {count:,} "
                "are needed. Add PDF, DOCX, HTML, Markdown or text files, or lower --documents. "
                + " ".join(self.notes())
            )


def read_folder(
    folder: str | os.PathLike[str],
    size: int = CHUNK_CHARACTERS,
    progress: Callable[[int, int], None] | None = None,
) -> Corpus:
    """A file that cannot be read is named, and the rest go on."""
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise InputError(f"The corpus {root} is not a folder. Name a folder of documents.")
    passed_over: dict[str, str] = {}

    def pass_over(path: Path, reason: str) -> None:
        passed_over[_name(path, root)] = reason

    paths, total = [], 0
    for path in _readable(root, pass_over):
        paths.append(path)
        if (total := total + path.stat().st_size) > MAX_BYTES:
            raise InputError(f"The documents in {root} pass the limit of 1 GiB. Name a part of it.")
    chunks: dict[str, Document] = {}
    files = 0
    for done, path in enumerate(paths, 1):
        texts = split(_text(path, partial(pass_over, path)), size)
        title = _name(path.with_suffix(""), root)
        for text in texts:
            chunks.setdefault(text, Document(text, title))
        files += bool(texts)
        if progress:
            progress(done, len(paths))
    return Corpus(root, tuple(chunks.values()), files, dict(sorted(passed_over.items())))


def _name(path: Path, root: Path) -> str:
    return os.fsencode(path.relative_to(root).as_posix()).decode(errors="replace")


def _readable(root: Path, pass_over: Callable[[Path, str], None]) -> Iterator[Path]:
    def unlisted(error: OSError) -> None:
        pass_over(Path(error.filename), f"it cannot be listed ({error.strerror})")

    inside = root.resolve()
    for parent, folders, names in root.walk(on_error=unlisted):  # a link is among the names
        hidden = {name for name in (*folders, *names) if name.startswith(".")}
        folders[:] = sorted(set(folders) - hidden)
        for path in (parent / name for name in sorted(hidden.union(names))):
            if path.name in hidden:
                pass_over(path, "it is hidden")
            elif not (path.is_file() and path.resolve().is_relative_to(inside)):
                pass_over(path, "it is no plain file, or a link that leads out of the folder")
            elif path.suffix.lower() not in READERS:
                pass_over(path, "it is not PDF, DOCX, HTML, Markdown or text")
            else:
                yield path


def _text(path: Path, pass_over: Callable[[str], None]) -> str:
    try:
        with needs_extra("documents"):
            text = READERS[path.suffix.lower()](path, pass_over)
        if "\0" in text:
            raise InputError("it is not UTF-8 text, or holds a NUL: save it as UTF-8, without any")
        text.encode()
    except MidsightError as error:
        pass_over(str(error).replace(f"{path}, ", "").replace(str(path), "it").rstrip("."))
    except Exception as error:  # parsers fail on a damaged file in ways of their own
        pass_over(f"it is damaged ({error!s:.100})")
    else:
        if text.strip():
            return unicodedata.normalize("NFC", text)
        pass_over("it holds no text")
    return ""
