"""Files and Python objects to records."""

import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from midsight.core.errors import InputError
from midsight.data.tables.cells import blank, check_depth, too_deep
from midsight.data.tables.records import Record, located, unique
from midsight.data.tables.sheets import text_records, workbook_records

MAX_BYTES = 1 << 30
MAX_RECORDS = 2_000_000
MAX_EXPANSION = 200
FREE_EXPANSION = 64 << 20
"""A compressed file may always expand to this many bytes, however small it is."""

_SPACE = re.compile(r"\s*")
_CURE = "Split the file, or take a sample of it."


def read_bytes(path: Path) -> bytes:
    """The file's bytes, with gzip undone."""
    try:
        with path.open("rb") as file:
            if path.stat().st_size > MAX_BYTES or len(raw := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise InputError(f"{path} is larger than the limit of 1 GiB. {_CURE}")
        if not raw.startswith(b"\x1f\x8b"):
            return raw
        expanded = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(_room(len(raw)) + 1)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}. Check the file.") from None
    _check_expansion(path, len(raw), len(expanded))
    return expanded


def decode(raw: bytes, path: Path) -> str:
    try:
        wide = raw.startswith((b"\xff\xfe", b"\xfe\xff"))  # as Windows tools write "Unicode"
        return raw.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8 "
            "(in a spreadsheet, as CSV UTF-8)."
        ) from None


def file_records(path: Path, known: Collection[str]) -> list[Record]:
    """The records of a file. A table's header is the line with the most `known` field names."""
    raw = read_bytes(path)
    if raw.startswith(b"PAR1"):
        return _bounded(_parquet(raw, path), path)
    if raw.startswith(b"PK\x03\x04"):
        check_archive(raw, path)
        return _bounded(workbook_records(raw, path, known), path)
    if raw.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old or encrypted workbook. Save it as plain .xlsx or CSV.")
    text = decode(raw, path)
    del raw
    if "\0" in text[:1000]:
        raise InputError(
            f"{path} is not UTF-8 text, or holds a NUL. Save it as UTF-8, without any."
        )
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    braced = text.startswith(("{", "["), _skip(text, 0)) and suffix not in (".csv", ".tsv")
    if braced or suffix in (".json", ".jsonl", ".ndjson"):
        return _bounded(_json(text, path), path)
    return _bounded(text_records(text, path, known), path)


def object_records(data: object) -> list[Record]:
    """The rows of a list, a DataFrame, an Arrow table or a Hugging Face dataset."""
    if isinstance(data, Mapping):
        if any(hasattr(part, "column_names") for part in data.values()):
            raise InputError(f"The data has the splits {', '.join(data)}. Pass one of them.")
        data = [data]
    elif hasattr(data, "to_pylist"):
        data = data.to_pylist()
    elif hasattr(data, "to_dicts"):
        data = data.to_dicts()
    elif hasattr(data, "itertuples") and hasattr(data, "to_dict"):
        data = data.to_dict("records")
    if isinstance(data, bytes) or not isinstance(data, Iterable):
        raise InputError(
            f"The data is a {type(data).__name__}. Pass a path, a name such as bios, a list of "
            "dicts, a DataFrame or a Hugging Face dataset."
        )
    rows = ((f"The data, index {index}", item) for index, item in enumerate(data))
    return _bounded(rows, "The data")


def _bounded(records: Iterable[Record], source: object) -> list[Record]:
    """The records that are not empty."""
    kept = []
    for number, (place, value) in enumerate(records):
        if number == MAX_RECORDS:
            raise InputError(f"{source} has more than the limit of {MAX_RECORDS:,} rows. {_CURE}")
        if not (isinstance(value, Mapping) and all(map(blank, value.values()))):
            kept.append((place, value))
    return kept


def _room(stored: int) -> int:
    return min(MAX_BYTES, max(FREE_EXPANSION, MAX_EXPANSION * stored))


def _check_expansion(path: Path, stored: int, expanded: int) -> None:
    if expanded > _room(stored):
        raise InputError(
            f"{path} expands past the limit of {_room(stored) >> 20:,} MiB for a compressed file "
            f"of its size. Store it uncompressed, in at most 1 GiB."
        )


def check_archive(raw: bytes, path: Path) -> None:
    """Refuses a zip file that is damaged, or that expands too far."""
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            expanded = sum(part.file_size for part in archive.infolist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise InputError(f"{path} is damaged or encrypted. Save it again.") from None
    _check_expansion(path, len(raw), expanded)


def _skip(text: str, start: int) -> int:
    return _SPACE.match(text, start).end()  # type: ignore[union-attr]


def _json(text: str, path: Path) -> Iterator[Record]:
    """Values that follow one another, as in JSON Lines, or that stand in an array."""
    decoder = json.JSONDecoder(object_pairs_hook=unique, strict=False)
    at, line, counted, in_array = 0, 1, 0, False
    while (at := _skip(text, at)) < len(text):
        if text[at] == ("]" if in_array else "["):
            at, in_array = at + 1, not in_array
            continue
        line, counted = line + text.count("\n", counted, at), at
        place = f"{path}, line {line}"
        with located(place):
            try:
                value, at = decoder.raw_decode(text, at)
            except RecursionError:
                raise too_deep() from None
            except InputError:
                raise
            except ValueError as error:
                raise InputError(
                    f"The record that starts here is not valid JSON ({error}). Repair or remove it."
                ) from None
            check_depth(value)
        yield place, value
        at = _skip(text, at)
        at += text.startswith(",", at)
    if in_array:
        raise InputError(f"{path}, line {line}: the array never closes. Was the file cut short?")


def _parquet(raw: bytes, path: Path) -> Iterator[Record]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(raw))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        _check_expansion(path, len(raw), sum(group.total_byte_size for group in groups))
        number = size = 0
        for batch in file.iter_batches(64):
            # The sizes above leave dictionary encoding in place, so count again while reading.
            size += batch.nbytes
            _check_expansion(path, len(raw), size)
            for row in batch.to_pylist():
                number += 1
                yield f"{path}, row {number}", row
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None
