"""A run: one SQLite file with a header and one row for each finished unit of work."""

import json
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import safetensors.numpy
from filelock import FileLock, Timeout

from midsight.core.errors import InputError

FILE, VERSION = "run.sqlite", 2
"""Version 1 has the same tables, but an audit's units hold their scores. Writing makes it 2."""

_OUTPUTS = ("summary.json", "records.jsonl", "report.html", "profile.json")
_HEADER = {"study": str, "settings": dict, "units": int}
_SCHEMA = """
CREATE TABLE header (json TEXT NOT NULL);
CREATE TABLE units (number INTEGER PRIMARY KEY, complete INTEGER NOT NULL, json TEXT NOT NULL);
CREATE TABLE arrays (number INTEGER PRIMARY KEY, safetensors BLOB NOT NULL);
CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
"""


class Header[Settings, Notes](TypedDict):
    """`settings` are the run's identity, and `notes` are no part of it. `units` is how many."""

    study: str
    settings: Settings
    units: int
    notes: Notes


@dataclass(frozen=True)
class Result[Data]:
    """What one unit of work gave. One that is not `complete` is kept, and run again on resume."""

    data: Data
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    complete: bool = True


class FactName[T](str):
    """Names a fact about a whole run, and gives its type."""


class Store[Settings, Notes, Data]:
    """A study names the types of its header's parts, and of its units' data."""

    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder = folder
        self._db = connection
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if not 1 <= version <= VERSION:
            raise InputError(
                f"The run in {folder} has format version {version}, and this release reads "
                f"up to version {VERSION}. Upgrade Midsight, or choose another folder."
            )
        self.header: Header[Settings, Notes] = self._object(
            connection.execute("SELECT min(json) FROM header").fetchone()[0], "its header"
        )
        if not all(isinstance(self.header.get(key), kind) for key, kind in _HEADER.items()):
            raise self.damaged("its header is not whole")

    def damaged(self, detail: str) -> InputError:
        return InputError(
            f"{self.folder / FILE} is damaged: {detail}. Restore it from a copy, or run again "
            "with another --out."
        )

    def numbers(self) -> set[int]:
        """Of the units that are saved, complete or not."""
        return {row[0] for row in self._db.execute("SELECT number FROM units")}

    def done(self) -> set[int]:
        return {row[0] for row in self._db.execute("SELECT number FROM units WHERE complete")}

    def put(self, number: int, result: Result[Data]) -> None:
        """Save a unit whole or not at all."""
        text = json.dumps(result.data, allow_nan=False)
        with self._writing():
            self._db.execute("REPLACE INTO units VALUES (?, ?, ?)", (number, result.complete, text))
            if result.arrays:
                arrays = {name: np.ascontiguousarray(a) for name, a in result.arrays.items()}
                blob = safetensors.numpy.save(arrays)
                self._db.execute("REPLACE INTO arrays VALUES (?, ?)", (number, blob))

    def keep[T](self, name: FactName[T], value: T | None) -> None:
        """Save a fact about the whole run, in place of any of that name."""
        with self._writing():
            self._db.execute("REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    def replace_header(self, header: Header[Settings, Notes]) -> None:
        with self._writing():
            self._db.execute("UPDATE header SET json = ?", (json.dumps(header),))
        self.header = header

    def kept[T](self, name: FactName[T]) -> T | None:
        row = self._db.execute("SELECT json FROM facts WHERE name = ?", (name,)).fetchone()
        return self._parsed(row[0], f"its {name}") if row else None

    def results(self, among: range | None = None) -> Iterator[tuple[int, Data]]:
        """Each saved unit's number and data, in order."""
        query = "SELECT number, json FROM units WHERE number >= ? AND number < ? ORDER BY number"
        span = (0, sys.maxsize) if among is None else (among.start, among.stop)
        for number, text in self._db.execute(query, span):
            yield number, self._object(text, f"unit {number}")

    def data(self, number: int) -> Data | None:
        row = self._db.execute("SELECT json FROM units WHERE number = ?", (number,)).fetchone()
        return self._object(row[0], f"unit {number}") if row else None

    def unit(self, number: int) -> Data:
        """The data of a unit that is known to be saved."""
        if (found := self.data(number)) is None:
            raise self.damaged(f"unit {number} is missing")
        return found

    def arrays(self, number: int) -> dict[str, np.ndarray]:
        query = "SELECT safetensors FROM arrays WHERE number = ?"
        row = self._db.execute(query, (number,)).fetchone()
        try:
            return safetensors.numpy.load(row[0]) if row else {}
        except (safetensors.SafetensorError, TypeError):
            raise self.damaged(f"the arrays of unit {number} cannot be read") from None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._db:
            yield
            self._db.execute(f"PRAGMA user_version = {VERSION}")

    def _parsed(self, text: Any, what: str) -> Any:
        try:
            return json.loads(text)
        except (ValueError, TypeError):
            raise self.damaged(f"{what} cannot be read") from None

    def _object(self, text: Any, what: str) -> Any:
        if not isinstance(found := self._parsed(text, what), dict):
            raise self.damaged(f"{what} cannot be read")
        return found


@contextmanager
def open_run(folder: Path) -> Iterator[Store]:
    """An existing run."""
    if not (folder / FILE).is_file():
        raise InputError(f"{folder} holds no run: it has no {FILE}.")
    try:
        with closing(sqlite3.connect(folder / FILE, timeout=60)) as connection:
            yield Store(folder, connection)
    except sqlite3.DatabaseError as error:
        raise InputError(f"Cannot use {folder / FILE}: {error}.") from None


@contextmanager
def start_run(
    folder: Path, header: Header, continues: Callable[[Store], bool] | None = None
) -> Iterator[Store]:
    """A new run, or the one in `folder` if it has the same study and settings. One writer only.

    A run with other settings takes the new header if `continues` says that its work still holds.
    """
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another process is writing to {folder}. Wait for it to end.") from None
    try:
        if not (folder / FILE).exists():
            for name in _OUTPUTS:
                if (folder / name).exists():
                    raise InputError(
                        f"A run would overwrite {folder / name}. Choose another --out."
                    )
            _create(folder, header)
        elif _is_abandoned(folder, json.loads(json.dumps(header)), continues):
            _create(folder, header)
        with open_run(folder) as store:
            yield store
    finally:
        lock.release()


def _is_abandoned(folder: Path, header: Header, continues: Callable[[Store], bool] | None) -> bool:
    """Whether the run there has other settings and holds no work. If it holds some, refuse."""
    with open_run(folder) as store:
        changes = list(differences(store.header["study"], header["study"], "study"))
        changes = changes or list(
            differences(store.header["settings"], header["settings"], "settings")
        )
        if changes and continues and continues(store):
            store.replace_header(header)
            return False
        if changes and (store.numbers() or any((folder / n).exists() for n in _OUTPUTS)):
            raise InputError(
                f"{folder} holds a run with different settings: {'; '.join(changes[:5])}. "
                "Choose another --out, or repeat the first command to resume."
            )
    return bool(changes)


def _create(folder: Path, header: Header) -> None:
    draft = folder / f".{FILE}.tmp"  # renamed when whole, so that a kill leaves no empty run
    draft.unlink(missing_ok=True)
    with closing(sqlite3.connect(draft)) as connection, connection:
        connection.executescript(f"{_SCHEMA} PRAGMA user_version = {VERSION};")
        connection.execute("INSERT INTO header VALUES (?)", (json.dumps(header),))
    draft.replace(folder / FILE)


def differences(old: Any, new: Any, name: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key), new.get(key), key)
    elif old != new:
        yield f"{name} was {old!r:.60} and is now {new!r:.60}"
