"""Writing files so that a reader never sees half of one, and a failure loses nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A UTF-8 file that takes the place of `path` when the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("w", encoding="utf-8", newline="\n") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)


def cache_folder() -> Path:
    """`MIDSIGHT_CACHE`, or else the user's cache folder."""
    if named := os.environ.get("MIDSIGHT_CACHE"):
        return Path(named)
    from platformdirs import user_cache_path

    return user_cache_path("midsight")
