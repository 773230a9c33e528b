"""The user's texts, or generated ones, cut into passages and windows."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path

from midsight.core.errors import InputError
from midsight.core.types import check_text
from midsight.data.generated.tasks import generate

TextLike = str | os.PathLike[str]

CHARACTERS_PER_TOKEN = 12  # more than any prose needs; it bounds what is read and tokenised
MIN_TOKENS = 16
_LONGEST_PATH = 255


def read_texts(sources: TextLike | Iterable[TextLike], characters: int) -> list[str]:
    """The start of each file, or of each .txt and .md file in a folder.

    A string that has a line break, or more than 255 characters and a space, is the text itself.
    """
    texts = []
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        if not isinstance(source, str | os.PathLike):
            raise InputError(f"A text must be a path or a string, not {type(source).__name__}.")
        if isinstance(source, str) and (
            "\n" in source or (len(source) > _LONGEST_PATH and " " in source)
        ):
            texts.append(check_text(source[:characters], "A text"))
        else:
            texts += [_read(path, characters) for path in _files(Path(source))]
    return texts


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = sorted(p for p in path.rglob("*") if p.suffix.lower() in (".txt", ".md"))
    if not found:
        raise InputError(f"The folder {path} holds no .txt or .md file.")
    return found


def _read(path: Path, characters: int) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(characters)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as plain text in UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a text file.") from None


def generated_text(words: int, seed: int) -> str:
    """Invented biographies of at least `words` words, and so at least as many tokens."""
    examples = generate("bios", questions=words // 200 + 1, documents=10, seed=seed).examples
    return "\n\n".join(document.text for example in examples for document in example.documents)


def passages(text: str, words: int, count: int) -> list[str]:
    """Up to `count` consecutive passages of `words` words, or one shorter one."""
    found = list(islice(re.finditer(r"\S+", text), words * count))
    size = min(words, len(found))
    starts = range(0, len(found) - size + 1, size)
    return [text[found[start].start() : found[start + size - 1].end()] for start in starts]


def windows(
    texts: Sequence[str], tokenise: Callable[[str], list[int]], size: int, count: int
) -> list[tuple[int, ...]]:
    """Up to `count` different windows, shared evenly among the texts and taken from their starts.

    A text shorter than `size` is one window. A copy is dropped, as it could not be held out.
    """
    found: dict[tuple[int, ...], None] = {}
    longest = sorted(dict.fromkeys(texts), key=len)[-count:]
    for place, text in enumerate(longest):  # what a short text lacks, the longer ones make up
        share = -(-(count - len(found)) // (len(longest) - place))
        ids = tuple(tokenise(text[: share * size * CHARACTERS_PER_TOKEN]))
        cuts = [ids[start : start + size] for start in range(0, max(1, len(ids) - size + 1), size)]
        new = [cut for cut in dict.fromkeys(cuts) if cut not in found]
        found |= dict.fromkeys(cut for cut in new[:share] if len(cut) >= min(size, MIN_TOKENS))
    return list(found)
