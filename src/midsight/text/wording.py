"""Wording that messages and reports share."""


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """As in "1 file" and "1,200 files"."""
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"
