"""Files and Python objects to records: mappings of fields, each with the place it came from."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice, tee
from pathlib import Path
from typing import Any

from midsight.core.errors import InputError
from midsight.data.tables.cells import blank, check_depth, field_name, too_deep

MAX_BYTES = 1 << 30
MAX_RECORDS = 2_000_000
MAX_EXPANSION = 200
FREE_EXPANSION = 64 << 20
"""A compressed file may always expand to this many bytes, however small it is."""
HEADER_LINES = 50

Record = tuple[str, Any]
"""Where it stands, as `FILE, line 3`, and what it holds."""

_SPACE = re.compile(r"\s*")
_RULE = re.compile(r"```|[-:]{3,}")
"""What Markdown puts below a table's header, or at the end of a block."""
_CURE = "Split the file, or take a sample of it."


@contextmanager
def located(place: str) -> Iterator[None]:
    """Puts `place` before the message of an `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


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
        return raw.decode("utf-8-sig")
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
        raise InputError(f"{path} is a workbook or an archive. Save its table as CSV UTF-8.")
    text = decode(raw, path)
    del raw
    if "\0" in text[:1000]:
        raise InputError(f"{path} is not UTF-8 text. Save the file as UTF-8.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    braced = text.startswith(("{", "["), _skip(text, 0)) and suffix not in (".csv", ".tsv")
    if braced or suffix in (".json", ".jsonl", ".ndjson"):
        return _bounded(_json(text, path), path)
    return _bounded(_table(text, path, known), path)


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


def _skip(text: str, start: int) -> int:
    return _SPACE.match(text, start).end()  # type: ignore[union-attr]


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for name, value in pairs:
            if value is not fields[name] and value != fields[name]:
                raise InputError(f"The field {name!r:.60} is given twice. Keep one.")
    return fields


def _json(text: str, path: Path) -> Iterator[Record]:
    """Values that follow one another, as in JSON Lines, or that stand in an array."""
    decoder = json.JSONDecoder(object_pairs_hook=_unique, strict=False)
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


def _table(text: str, path: Path, known: Collection[str]) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    lines = io.StringIO(text, newline=None)
    top = [line[:100_000] for line in islice(lines, HEADER_LINES)]

    def fit(choice: tuple[int, str]) -> tuple[int, int]:
        cells = next(csv.reader([top[choice[0]]], delimiter=choice[1], skipinitialspace=True))
        named = len({name for cell in cells if (name := field_name(cell)) in known})
        return named, len(cells) if named or choice[0] == 0 else 0

    if not top:
        return
    skipped, delimiter = max(((n, mark) for n in range(len(top)) for mark in ",;\t|"), key=fit)
    lines.seek(0)
    parsed, written = tee(islice(lines, skipped, None))
    reader = csv.reader(parsed, delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    while True:
        start = reader.line_num
        place = f"{path}, line {skipped + start + 1}"
        with located(place):
            try:
                cells = [cell.strip() for cell in next(reader)]
            except StopIteration:
                return
            except csv.Error as error:
                raise InputError(
                    f"A quotation mark is not closed or not doubled ({error}). Repair the row."
                ) from None
            spanned = list(islice(written, reader.line_num - start))
            if delimiter == "\t" and _are_rows(spanned, len(header)):
                raise InputError(
                    "A cell opens a quotation mark that is only closed on line "
                    f"{skipped + reader.line_num}, so the rows up to there would be one cell. "
                    "Remove the mark, or save the file as CSV or JSON Lines."
                )
            if not header:
                header = cells
                while header and not header[-1]:
                    header.pop()
                continue
            if any(cells[len(header) :]):
                raise InputError(
                    f"The row has {len(cells)} cells but the header has {len(header)}. Put "
                    f"quotation marks around a cell that holds {delimiter!r}, or name the column."
                )
            cells = (cells + [""] * len(header))[: len(header)]
            pairs = zip(header, cells, strict=True)
            fields = _unique([pair for pair in pairs if pair[0]])
        if cells != header and not _RULE.fullmatch("".join(cells)):
            yield place, fields


def _are_rows(lines: list[str], width: int) -> bool:
    """Whether the lines of one record are each a row. Unlike commas, tabs are rare in prose."""
    filled = [line.rstrip() for line in lines if line.strip()]
    widths = [line.count("\t") + 1 for line in filled]
    if len(filled) < 2 or any(line.startswith("\t") for line in filled):
        return False
    return 1 < min(widths) <= max(widths) <= width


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
